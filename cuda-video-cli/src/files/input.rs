//! The selected frames of a clip, whatever its kind. They are fetched if the input can go to any frame and the
//! selection gains by that, and otherwise the input is walked.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use cuda_video::decode::{
    Backend, Damage, Demuxer, FileOptions, Losses, Reader, ReaderOptions, Track, VideoFile,
};
use cuda_video::{Context, Ratio, Tags, VideoInfo};

use super::fetch::{Fetch, Seek};
use super::fields::{Deinterlacing, Fields};
use super::indexer::Indexer;
use super::originals::Originals;
use super::pixels::{Pixels, Timed};
use super::shot::{Shot, Uploader};
use super::straight::Straight;
use super::walk::Walk;
use super::{Clip, Contents, DEFAULT_RATE, Location, Opened, Rate, rate};
use crate::device::DeviceChoice;
use crate::selection::Selection;
use crate::source::Description;

/// A player has no use for more than a few groups ahead.
const PLAYER_MEMORY: usize = 1 << 30;

/// What the frames are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// The caller applies the [track](Input::track)'s crop and turn.
    Convert,
    /// They come upright.
    Play,
}

pub(crate) struct Input {
    location: Location,
    pub(super) originals: Originals,
    selection: Selection,
    start: Start,
    compressed: Option<Compressed>,
    /// The user's, which every frame takes.
    overrides: Tags,
    deinterlacing: Option<Deinterlacing>,
}

/// An input, ready to give its first selected frame.
struct Start {
    feed: Feed,
    /// With the rate of all its frames there, selected or not.
    clip: Clip,
    /// The most frames that will come, if that is known.
    expected: Option<u64>,
    /// Where that frame was decoded.
    backend: Option<Backend>,
}

enum Feed {
    Walk(Box<Walk>),
    Fetch(Fetch),
}

struct Compressed {
    track: Track,
    reader: Reader,
    indexer: Indexer,
}

impl Input {
    /// Only compressed video needs the device so soon.
    pub(crate) fn new(
        opened: Opened,
        given: &Description,
        purpose: Purpose,
        device: DeviceChoice,
    ) -> Result<Self> {
        let Opened { location, originals, contents, selection } = opened;
        let (mut start, compressed) = match contents {
            Contents::Pixels(pixels) => (start_pixels(pixels, &selection, purpose)?, None),
            Contents::Compressed(input, demuxer) => {
                let gpu = device.open()?.context()?;
                let reader = match purpose {
                    Purpose::Convert => Reader::new(gpu),
                    Purpose::Play => Reader::with_options(
                        gpu,
                        ReaderOptions { memory: Some(PLAYER_MEMORY), cpu_cores: 0 },
                    ),
                }?;
                let (backend, damage) =
                    (given.compressed.backend(), given.compressed.damage(&location));
                let options = FileOptions {
                    backend,
                    damage,
                    tags: given.tags(),
                    upright: purpose == Purpose::Play,
                };
                let (track, rate) = (*demuxer.track(), given.raw.in_rate);
                let indexer = Indexer {
                    input,
                    track: track.index,
                    options,
                    selection: selection.clone(),
                    rate,
                };
                let compressed = Compressed { track, reader, indexer };
                (compressed.start(*demuxer)?, Some(compressed))
            }
        };
        if let Some(Compressed { track, .. }) =
            compressed.as_ref().filter(|_| purpose == Purpose::Convert)
        {
            start.clip = start
                .clip
                .cropped_and_turned(&track.upright(start.clip.info, &Default::default())?)?;
        }
        start.expected = start.expected.into_iter().chain(selection.most_frames()).min();
        Ok(Self {
            location,
            originals,
            selection,
            start,
            compressed,
            overrides: given.tags(),
            deinterlacing: None,
        })
    }

    /// Has its frames deinterlaced. They follow one another.
    pub(crate) fn deinterlace(&mut self, asked: Deinterlacing) {
        self.deinterlacing = Some(asked);
    }

    /// How many frames it gives for each that is selected.
    fn pictures(&self) -> u32 {
        self.deinterlacing.map_or(1, Deinterlacing::pictures)
    }

    /// From a count of selected frames to one of those that it gives.
    fn multiplier(&self) -> impl Fn(u64) -> u64 + use<> {
        let (pictures, limit) =
            (self.pictures(), self.deinterlacing.map_or(u64::MAX, |it| it.limit));
        move |frames| frames.saturating_mul(pictures.into()).min(limit)
    }

    /// The right way up, and with the selected frames' rate at the start.
    pub(crate) fn clip(&self) -> Clip {
        let rate = self.selection.rate(self.start.clip.rate);
        Clip { rate: rate.map(|it| it.scaled(self.pictures(), 1)), ..self.start.clip }
    }

    /// The rate at which the selected frames last as long as they should. This may go through the whole file.
    pub(crate) fn mean_rate(&self) -> Option<Ratio> {
        let limit = self
            .deinterlacing
            .map_or(self.selection.limit(), |it| it.limit.div_ceil(it.pictures().into()));
        let prefix = self.compressed.as_ref().filter(|_| self.selection.is_prefix());
        prefix
            .and_then(|it| match self.selection.frames {
                Some(_) => it.indexer.rate_of_first(limit),
                None => it.indexer.whole_rate(),
            })
            .map(|it| it.scaled(self.pictures(), 1))
            .or(self.clip().rate)
    }

    /// The rate of compressed video that is read through, which is only that of its start.
    pub(crate) fn assumed_rate(&self) -> Option<Ratio> {
        self.compressed
            .as_ref()
            .filter(|_| matches!(self.start.feed, Feed::Walk(_)))
            .and(self.clip().rate)
    }

    pub(crate) fn track(&self) -> Option<Track> {
        self.compressed.as_ref().map(|it| it.track)
    }

    /// Where its first frame was decoded.
    pub(crate) fn backend(&self) -> Option<Backend> {
        self.start.backend
    }

    /// No output may replace these either.
    pub(crate) fn protect(&mut self, others: &Arc<Originals>) {
        self.originals.others = Some(Arc::clone(others));
    }

    /// The most frames that will come, if that is known.
    pub(crate) fn expected_frames(&self) -> Option<u64> {
        self.start.expected.map(self.multiplier())
    }

    /// Counts the frames that will come, which may take a pass over the file.
    pub(crate) fn counter(&self) -> impl FnOnce() -> Option<u64> + Send + use<> {
        let indexer = self.compressed.as_ref().map(|it| it.indexer.clone());
        let given = self.multiplier();
        move || {
            indexer
                .and_then(|it| it.picks(&it.video()?).ok())
                .map(|picks| given(picks.len() as u64))
        }
    }

    /// The frames on the GPU, where the first is `info`.
    pub(crate) fn shots(self, gpu: &Context, info: VideoInfo) -> Result<Shots> {
        let rate = self.clip().rate.unwrap_or(DEFAULT_RATE.scaled(self.pictures(), 1));
        let fields = self.deinterlacing.map(|asked| Fields::new(gpu, asked, rate)).transpose()?;
        Ok(Shots { uploader: Uploader::new(gpu, info, self.overrides)?, fields, input: self })
    }
}

fn start_pixels(
    mut pixels: Box<dyn Pixels>,
    selection: &Selection,
    purpose: Purpose,
) -> Result<Start> {
    let (clip, needs_census) = (pixels.clip(), purpose == Purpose::Play || !selection.is_prefix());
    let rate = clip.rate.unwrap_or(DEFAULT_RATE);
    let census = needs_census.then(|| pixels.survey()).transpose()?.flatten();
    let (expected, feed) = match census.filter(|it| it.is_sound) {
        Some(census) => {
            let picks =
                selection.picks(rate, (0..census.frames).map(|index| rate.span_of(index)))?;
            (Some(picks.len() as u64), Feed::Fetch(Fetch::of_pixels(pixels, picks)))
        }
        None => {
            let expected = pixels.estimate().filter(|_| selection.is_prefix());
            (expected, Feed::Walk(Box::new(Walk::new(Timed::new(pixels, rate), selection, rate))))
        }
    };
    Ok(Start { feed, clip, expected, backend: None })
}

impl Compressed {
    fn start(&self, demuxer: Demuxer) -> Result<Start> {
        let Indexer { selection, options, rate, .. } = &self.indexer;
        // Only decoding shows which frames are skipped as damaged, and so which index each of the others has.
        let skips = options.damage == Damage::Skip;
        let is_walked = selection.is_prefix() || (skips && selection.counts_frames());
        if let Some(video) = (!is_walked).then(|| self.indexer.video()).flatten() {
            let picks = match skips {
                true => Indexer { selection: selection.unlimited(), ..self.indexer.clone() }
                    .picks(&video),
                false => self.indexer.picks(&video),
            }?;
            let limited =
                &picks[..picks.len().min(selection.limit().try_into().unwrap_or(usize::MAX))];
            let (rate, expected) =
                (Some(self.indexer.rate_over(&video, limited)), Some(picks.len() as u64));
            let mut fetch = Fetch::of_video(&self.reader, video, picks, selection.limit());
            let (first, frames) = fetch.peek()?.context("it has no frame")?;
            let (clip, backend) = (Clip { info: first.info(), rate }, frames.backend());
            return Ok(Start { feed: Feed::Fetch(fetch), clip, expected, backend });
        }
        let file = VideoFile::with_reader(&self.reader, demuxer, *options)?;
        let own_rate = || rate::stated(self.track.frame_rate.or_else(|| file.frame_rate()));
        let clip = Clip { info: file.info(), rate: rate.or_else(own_rate) };
        let (backend, usual) = (Some(file.backend()), clip.rate.unwrap_or(DEFAULT_RATE));
        let walk = Walk::new(
            Straight::new(file, usual, rate.is_some(), selection.needs_ends()),
            selection,
            usual,
        );
        let expected = self.track.packets.filter(|_| selection.is_prefix());
        Ok(Start { feed: Feed::Walk(Box::new(walk)), clip, expected, backend })
    }
}

/// An input's selected frames.
pub(crate) struct Shots {
    input: Input,
    uploader: Uploader,
    fields: Option<Fields>,
}

impl Shots {
    pub(crate) fn location(&self) -> &Location {
        &self.input.location
    }

    /// What has been passed over so far.
    pub(crate) fn losses(&self) -> Losses {
        match &self.input.start.feed {
            Feed::Walk(walk) => walk.losses(),
            Feed::Fetch(fetch) => fetch.losses(),
        }
    }

    /// The length of an input that is read through, if it has ended before `--duration` or `--frames` was reached.
    pub(crate) fn short_length(&self) -> Option<Duration> {
        let Feed::Walk(walk) = &self.input.start.feed else { return None };
        walk.short_length().filter(|_| !self.fields.as_ref().is_some_and(Fields::is_full))
    }

    /// Returns whether it could. Compressed video is indexed for the first seek.
    pub(crate) fn seek(&mut self, to: Seek) -> bool {
        let Input { start: Start { feed, .. }, compressed, .. } = &mut self.input;
        if let (Feed::Walk(_), Some(Compressed { reader, indexer, .. })) = (&feed, compressed)
            && let Some(video) = indexer.video()
            && let Ok(picks) = indexer.picks(&video)
        {
            *feed = Feed::Fetch(Fetch::of_video(reader, video, picks, u64::MAX));
        }
        let Feed::Fetch(fetch) = feed else { return false };
        fetch.seek(to);
        self.fields.iter_mut().for_each(Fields::reset);
        true
    }
}

impl Iterator for Shots {
    type Item = Result<Shot>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut read = || match &mut self.input.start.feed {
            Feed::Walk(walk) => walk.next(&self.uploader),
            Feed::Fetch(fetch) => fetch.next(&self.uploader),
        };
        let shot = match &mut self.fields {
            Some(fields) => fields.next(read),
            None => read(),
        };
        shot.with_context(|| format!("cannot read {}", self.input.location)).transpose()
    }
}
