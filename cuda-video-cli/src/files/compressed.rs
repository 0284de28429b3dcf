//! Compressed video: straight through, or by its index.

use std::iter::Peekable;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use cuda_video::Frame;
use cuda_video::decode::{self, Damage, Demuxer, FileOptions, Frames, Reader, Video, VideoFile};

use super::Ratio;
use super::clip::MAX_TERM;
use super::shot::{Shot, Uploader};
use super::walk::Sequence;
use crate::selection::Selection;

/// A timestamp that goes back further starts a new stream. Some files have theirs in the order of decoding.
const MOST_REORDERED: Duration = Duration::from_millis(500);

/// What makes a file's index, and finds the selected frames in it.
#[derive(Clone)]
pub(super) struct Indexer {
    pub(super) input: decode::Input,
    pub(super) track: usize,
    pub(super) options: FileOptions,
    pub(super) selection: Selection,
    /// The user's, which overrides the frames' own times.
    pub(super) rate: Option<Ratio>,
}

impl Indexer {
    /// None if the file has no index, as a pipe has not. One that is cut off is read as far as it goes.
    pub(super) fn video(&self) -> Option<Video> {
        let demuxer = self.demuxer()?;
        let lenient = || Video::new(&demuxer, FileOptions { damage: Damage::Skip, ..self.options });
        Video::new(&demuxer, self.options).or_else(|_| lenient()).ok()
    }

    /// By the times of all its frames.
    pub(super) fn whole_rate(&self) -> Option<Ratio> {
        self.demuxer()?.frame_rate().map(Ratio::from)
    }

    fn demuxer(&self) -> Option<Demuxer> {
        self.input.is_seekable().then(|| Demuxer::new(self.input.clone(), Some(self.track)).ok())?
    }

    /// Each selected frame's index and time. There is at least one.
    pub(super) fn shots(&self, video: &Video) -> Result<Vec<(u64, Duration)>> {
        let spans = self.spans(video);
        let length = spans.last().map(|span| span.end);
        let shots =
            self.selection.shots(self.rate.unwrap_or(video.frame_rate().into()), spans.into_iter());
        if shots.is_empty() {
            bail!(self.selection.why_empty(length));
        }
        Ok(shots)
    }

    /// The rate at which the frames that the `shots` are taken from last as long as they do in the file.
    pub(super) fn mean_rate(&self, video: &Video, shots: &[(u64, Duration)]) -> Ratio {
        let rate = self.rate.unwrap_or(video.frame_rate().into());
        let (Some(&(first, _)), Some(&(last, _)), true) =
            (shots.first(), shots.last(), self.selection.keeps_times())
        else {
            return rate;
        };
        let (spans, count) = (self.spans(video), last - first + 1);
        let length = spans[last as usize].end - spans[first as usize].start;
        let fits = length.abs_diff(rate.time_of(count)) < Duration::from_millis(2);
        if fits {
            rate
        } else {
            Ratio::nearest(1000 * count, length.as_millis().max(1) as u64, MAX_TERM)
        }
    }

    fn spans(&self, video: &Video) -> Vec<Range<Duration>> {
        match self.rate {
            Some(rate) => (0..video.len() as u64).map(|index| rate.span_of(index)).collect(),
            None => video
                .times()
                .zip(video.times().skip(1).chain([video.duration()]))
                .map(|(a, b)| a..b)
                .collect(),
        }
    }
}

/// The selected frames, fetched by the index.
pub(super) struct Indexed {
    reader: Reader,
    video: Video,
    shots: Vec<(u64, Duration)>,
    pub(super) frames: Frames,
    /// Taken early, to describe the clip.
    first: Option<Frame>,
}

impl Indexed {
    /// It starts at the first of the `shots` from `time` on, or else at the last.
    pub(super) fn new(
        reader: Reader,
        video: Video,
        shots: Vec<(u64, Duration)>,
        time: Duration,
    ) -> Result<Self> {
        let position =
            shots.partition_point(|shot| shot.1 < time).min(shots.len().saturating_sub(1));
        let indices = shots[position..].iter().map(|shot| shot.0.try_into().unwrap_or(usize::MAX));
        Ok(Self { frames: reader.frames(&video, indices)?, reader, video, shots, first: None })
    }

    pub(super) fn first(&mut self) -> Result<&Frame> {
        let first = self.frames.next().context("every selected frame is damaged")??;
        Ok(self.first.insert(first))
    }

    pub(super) fn next(&mut self, uploader: &Uploader) -> Result<Option<Shot>> {
        let Some(frame) = self.first.take().map(Ok).or_else(|| self.frames.next()).transpose()?
        else {
            return Ok(None);
        };
        // Frames that are damaged may have been left out.
        let given = self.shots.len() - self.frames.size_hint().1.unwrap_or(0);
        Ok(Some(Shot { frame: Arc::new(uploader.tag(frame)?), time: self.shots[given - 1].1 }))
    }

    pub(super) fn seek(self, time: Duration) -> Result<Self> {
        drop(self.frames);
        Self::new(self.reader, self.video, self.shots, time)
    }
}

/// A file's frames from its start, with times from the first.
pub(super) struct Straight {
    frames: Peekable<VideoFile>,
    current: Option<Frame>,
    /// For frames that have no timestamps, and for all if the rate is the user's.
    rate: Ratio,
    ignores_timestamps: bool,
    /// Whether each frame waits for the next, which says when it ends.
    looks_ahead: bool,
    /// How many frames there have been, and the last one's time.
    count: u64,
    time: Duration,
    /// The highest timestamp since the last break, with its frame's index and time.
    anchor: (Option<Duration>, u64, Duration),
}

impl Straight {
    pub(super) fn new(
        file: VideoFile,
        rate: Ratio,
        ignores_timestamps: bool,
        looks_ahead: bool,
    ) -> Self {
        let (count, time, anchor) = Default::default();
        Self {
            frames: file.peekable(),
            current: None,
            rate,
            ignores_timestamps,
            looks_ahead,
            count,
            time,
            anchor,
        }
    }

    /// The time of the next frame, and whether its `timestamp` is the one to count from afterwards.
    fn time_of(&self, timestamp: Option<Duration>) -> (Duration, bool) {
        let (highest, index, time) = self.anchor;
        let timestamp = timestamp.filter(|_| !self.ignores_timestamps);
        let (time, is_anchor) = match highest.zip(timestamp) {
            Some((highest, now)) if now >= highest => (time.saturating_add(now - highest), true),
            Some((highest, now)) if highest - now < MOST_REORDERED => (time, false),
            _ => (time.saturating_add(self.rate.time_of(self.count - index)), timestamp.is_some()),
        };
        (time.max(self.time), is_anchor)
    }
}

impl Sequence for Straight {
    fn advance(&mut self, finished: bool) -> Result<Option<Range<Duration>>> {
        self.current = if finished { None } else { self.frames.next().transpose()? };
        let Some(timestamp) = self.current.as_ref().map(Frame::timestamp) else { return Ok(None) };
        let (start, is_anchor) = self.time_of(timestamp);
        if is_anchor {
            self.anchor = (timestamp, self.count, start);
        }
        (self.count, self.time) = (self.count + 1, start);
        let next = self
            .looks_ahead
            .then(|| self.frames.peek()?.as_ref().ok().map(Frame::timestamp))
            .flatten();
        let end =
            next.map_or(start.saturating_add(self.rate.time_of(1)), |next| self.time_of(next).0);
        Ok(Some(start..end))
    }

    fn take(&mut self, uploader: &Uploader) -> Result<Frame> {
        uploader.tag(self.current.take().context("there is no frame to take")?)
    }

    fn can_rewind(&self) -> bool {
        false
    }

    fn rewind(&mut self) -> Result<()> {
        bail!("it cannot go back")
    }
}
