//! Compressed video, walked from its start.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result};
use cuda_video::Frame;
use cuda_video::decode::{Losses, VideoFile};

use super::shot::Uploader;
use super::walk::Walkable;
use cuda_video::Ratio;

/// A timestamp that goes back further starts a new stream. Some files have theirs in the order of decoding.
const MOST_REORDERED: Duration = Duration::from_millis(500);

/// A file's frames from its start, with times from the first.
pub(super) struct Straight {
    file: VideoFile,
    /// What follows the current frame, if that has been looked at.
    upcoming: Option<cuda_video::Result<Frame>>,
    current: Option<Frame>,
    /// For frames that have no timestamps, and for all if the rate is the user's.
    rate: Ratio,
    ignores_timestamps: bool,
    /// Whether each frame waits for the next, which says when it ends.
    looks_ahead: bool,
    /// How many frames there have been, and the last one's time.
    count: u64,
    time: Duration,
    anchor: Anchor,
}

/// The frame with the highest timestamp since the last break, from which later frames' times count.
#[derive(Clone, Copy, Default)]
struct Anchor {
    timestamp: Option<Duration>,
    index: u64,
    time: Duration,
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
            file,
            upcoming: None,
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
        let Anchor { timestamp: highest, index, time } = self.anchor;
        let timestamp = timestamp.filter(|_| !self.ignores_timestamps);
        let (time, is_anchor) = match highest.zip(timestamp) {
            Some((highest, now)) if now >= highest => (time.saturating_add(now - highest), true),
            Some((highest, now)) if highest - now < MOST_REORDERED => (time, false),
            _ => (time.saturating_add(self.rate.time_of(self.count - index)), timestamp.is_some()),
        };
        (time.max(self.time), is_anchor)
    }
}

impl Walkable for Straight {
    fn advance(&mut self) -> Result<Option<Range<Duration>>> {
        self.current = self.upcoming.take().or_else(|| self.file.next()).transpose()?;
        let Some(timestamp) = self.current.as_ref().map(Frame::timestamp) else { return Ok(None) };
        let (start, is_anchor) = self.time_of(timestamp);
        if is_anchor {
            self.anchor = Anchor { timestamp, index: self.count, time: start };
        }
        // Unless the container says otherwise, the last frame lasts as long as the one before.
        let usual =
            Some(start - self.time).filter(|gap| !gap.is_zero()).unwrap_or(self.rate.time_of(1));
        (self.count, self.time) = (self.count + 1, start);
        self.upcoming = self.looks_ahead.then(|| self.file.next()).flatten();
        let next = self.upcoming.as_ref().and_then(|it| it.as_ref().ok()).map(Frame::timestamp);
        let stated = self.file.last_duration().filter(|_| !self.ignores_timestamps);
        let own_end = start.saturating_add(stated.unwrap_or(usual));
        let end = next.map_or(own_end, |next| self.time_of(next).0);
        Ok(Some(start..end))
    }

    fn losses(&self) -> Losses {
        self.file.losses().clone()
    }

    fn take(&mut self, uploader: &Uploader) -> Result<Frame> {
        uploader.tag(self.current.take().context("there is no frame to take")?)
    }
}
