//! The selected frames of a clip, whatever its kind.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use cuda_video::decode::{
    Backend, Demuxer, FileOptions, Reader, ReaderOptions, Track, Video, VideoFile,
};
use cuda_video::{Context, ErrorKind, Tags, VideoInfo};

use super::compressed::{Indexed, Indexer, Straight};
use super::originals::Originals;
use super::pixels::{Timed, count_selected};
use super::shot::{Shot, Uploader};
use super::walk::Walk;
use super::{Clip, Contents, DEFAULT_RATE, Location, Opened, Ratio};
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
    feed: Feed,
    /// As it is stored, whatever is selected.
    clip: Clip,
    /// The most frames that will come, if that is known.
    expected: Option<u64>,
    compressed: Option<Compressed>,
    /// The user's, which every frame takes.
    overrides: Tags,
}

struct Compressed {
    track: Track,
    backend: Option<Backend>,
    reader: Reader,
    indexer: Indexer,
    /// That of the selected part, if the index has been made.
    mean_rate: Option<Ratio>,
}

enum Feed {
    Walk(Box<Walk>),
    Indexed(Box<Indexed>),
    /// After a seek that failed.
    Ended,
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
        let (feed, clip, expected, compressed) = match contents {
            Contents::Pixels(pixels) => {
                let (clip, expected) = (pixels.clip(), count_selected(&*pixels, &selection)?);
                let rate = clip.rate.unwrap_or(DEFAULT_RATE);
                let walk = Walk::new(Box::new(Timed::new(pixels, rate)), &selection, rate);
                (Feed::Walk(Box::new(walk)), clip, expected, None)
            }
            Contents::Compressed(input, demuxer) => {
                let gpu = device.open()?.context()?;
                let reader = match purpose {
                    Purpose::Convert => Reader::new(gpu),
                    Purpose::Play => Reader::with_options(
                        gpu,
                        ReaderOptions { memory: Some(PLAYER_MEMORY), cpu_cores: 0 },
                    ),
                }?;
                let (backend, damage) = (given.compressed.backend(), given.compressed.damage());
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
                let mut compressed =
                    Compressed { track, backend, reader, indexer, mean_rate: None };
                let (feed, mut clip, expected) = compressed.open(*demuxer)?;
                if purpose == Purpose::Convert {
                    clip =
                        clip.cropped_and_turned(&track.upright(clip.info, &Default::default())?)?;
                }
                (feed, clip, expected, Some(compressed))
            }
        };
        Ok(Self {
            location,
            originals,
            selection,
            feed,
            clip,
            expected,
            compressed,
            overrides: given.tags(),
        })
    }

    /// The right way up, and with the selected frames' rate at the start.
    pub(crate) fn clip(&self) -> Clip {
        Clip { rate: self.selection.rate(self.clip.rate), ..self.clip }
    }

    /// The rate at which the selected frames last as long as they should. This may go through the whole file.
    pub(crate) fn mean_rate(&self) -> Option<Ratio> {
        let measure = |Compressed { indexer, mean_rate, .. }: &Compressed| {
            let is_whole = indexer.rate.is_none() && self.selection.is_everything();
            mean_rate.or_else(|| is_whole.then(|| indexer.whole_rate()).flatten())
        };
        self.selection.rate(self.compressed.as_ref().and_then(measure).or(self.clip.rate))
    }

    pub(crate) fn track(&self) -> Option<Track> {
        self.compressed.as_ref().map(|it| it.track)
    }

    /// Where its first frame was decoded.
    pub(crate) fn backend(&self) -> Option<Backend> {
        self.compressed.as_ref()?.backend
    }

    /// No output may replace these either.
    pub(crate) fn protect(&mut self, others: &Arc<Originals>) {
        self.originals.extend(others);
    }

    /// The most frames that will come, if that is known. Fewer may, as not every packet holds one.
    pub(crate) fn expected_frames(&self) -> Option<u64> {
        self.expected
    }

    /// Counts the frames that will come, which may take a pass over the file.
    pub(crate) fn counter(&self) -> impl FnOnce() -> Option<u64> + Send + use<> {
        let indexer = self.compressed.as_ref().map(|it| it.indexer.clone());
        move || indexer.and_then(|it| it.shots(&it.video()?).ok()).map(|shots| shots.len() as u64)
    }

    /// The frames on the GPU, where the first is `info`.
    pub(crate) fn shots(self, gpu: &Context, info: VideoInfo) -> Result<Shots> {
        let uploader = Uploader::new(gpu, info, self.overrides)?;
        Ok(Shots { input: self, uploader })
    }
}

impl Compressed {
    /// Returns what gives the frames, what the first is, and how many there may be.
    fn open(&mut self, demuxer: Demuxer) -> Result<(Feed, Clip, Option<u64>)> {
        let Indexer { selection, rate, options, .. } = &self.indexer;
        let video =
            match (!selection.is_prefix()).then(|| Video::new(&demuxer, *options)).transpose() {
                // What cannot be indexed, such as a pipe, is gone through.
                Err(error) if error.kind() == ErrorKind::Unsupported => None,
                video => video?,
            };
        if let Some(video) = video {
            let shots = self.indexer.shots(&video)?;
            let (rate, expected) = (self.indexer.mean_rate(&video, &shots), shots.len() as u64);
            let mut indexed = Indexed::new(self.reader.clone(), video, shots, Duration::ZERO)?;
            let info = indexed.first()?.info();
            (self.backend, self.mean_rate) = (indexed.frames.backend(), Some(rate));
            let clip = Clip {
                info,
                rate: Some(rate),
                aspect: indexed.frames.pixel_aspect().map(Ratio::from),
            };
            return Ok((Feed::Indexed(Box::new(indexed)), clip, Some(expected)));
        }
        let file = VideoFile::with_reader(&self.reader, demuxer, *options)?;
        let own_rate = || self.track.frame_rate.or_else(|| file.frame_rate()).map(Ratio::from);
        let clip = Clip {
            info: file.info(),
            rate: rate.or_else(own_rate),
            aspect: file.pixel_aspect().map(Ratio::from),
        };
        let is_counted = selection.is_prefix() && !selection.has_duration();
        let expected =
            self.track.packets.filter(|_| is_counted).map(|count| count.min(selection.limit()));
        self.backend = Some(file.backend());
        let usual = clip.rate.unwrap_or(DEFAULT_RATE);
        let straight = Straight::new(file, usual, rate.is_some(), selection.needs_ends());
        Ok((Feed::Walk(Box::new(Walk::new(Box::new(straight), selection, usual))), clip, expected))
    }
}

/// An input's selected frames.
pub(crate) struct Shots {
    input: Input,
    uploader: Uploader,
}

impl Shots {
    /// Goes on from `time`. A pipe can only go forward.
    pub(crate) fn seek(&mut self, time: Duration) -> Result<()> {
        let Input { feed, compressed, .. } = &mut self.input;
        *feed = match std::mem::replace(feed, Feed::Ended) {
            Feed::Indexed(indexed) => Feed::Indexed(Box::new(indexed.seek(time)?)),
            Feed::Walk(mut walk) => {
                match compressed.as_ref().and_then(|it| Some((it, it.indexer.video()?))) {
                    Some((Compressed { reader, indexer, .. }, video)) => {
                        drop(walk);
                        let shots = indexer.shots(&video)?;
                        Feed::Indexed(Box::new(Indexed::new(reader.clone(), video, shots, time)?))
                    }
                    None => walk.seek(time).map(|()| Feed::Walk(walk))?,
                }
            }
            Feed::Ended => Feed::Ended,
        };
        Ok(())
    }

    fn read(&mut self) -> Result<Option<Shot>> {
        match &mut self.input.feed {
            Feed::Walk(walk) => walk.next(&self.uploader),
            Feed::Indexed(indexed) => indexed.next(&self.uploader),
            Feed::Ended => Ok(None),
        }
    }
}

impl Iterator for Shots {
    type Item = Result<Shot>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().with_context(|| format!("cannot read {}", self.input.location)).transpose()
    }
}
