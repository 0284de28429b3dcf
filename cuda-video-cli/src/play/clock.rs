//! When each frame is due.

use std::time::{Duration, Instant};

use crate::files::Ratio;

/// Later than this, as after a stalled pipe, play goes on from now rather than racing to catch up.
const MOST_LATE: Duration = Duration::from_millis(500);
/// A longer one is taken for a break in the timestamps.
const LONGEST_GAP: Duration = Duration::from_secs(60);

pub(super) struct Clock {
    period: Duration,
    /// When the current frame was due.
    shown: Instant,
    /// Of the timestamps since the last break.
    highest: Option<Duration>,
    paused_at: Option<Instant>,
}

impl Clock {
    pub(super) fn new(Ratio(frames, seconds): Ratio) -> Self {
        Self {
            period: Duration::from_secs(seconds.into()) / frames,
            shown: Instant::now(),
            highest: None,
            paused_at: None,
        }
    }

    /// When the frame with this timestamp is due, unless play is paused.
    pub(super) fn due(&self, timestamp: Option<Duration>) -> Option<Instant> {
        self.paused_at.is_none().then(|| self.shown + self.gap(timestamp).unwrap_or(self.period))
    }

    /// That frame has been taken.
    pub(super) fn advance(&mut self, timestamp: Option<Duration>) {
        let gap = self.gap(timestamp);
        self.highest = timestamp.max(self.highest.filter(|_| gap.is_some()));
        self.shown += gap.unwrap_or(self.period);
        if self.shown.elapsed() > MOST_LATE {
            self.restart();
        }
    }

    /// None where the timestamps are missing or broken. Some files have them in decoding order.
    fn gap(&self, timestamp: Option<Duration>) -> Option<Duration> {
        let (from, to) = self.highest.zip(timestamp)?;
        Some(to.saturating_sub(from))
            .filter(|&gap| gap < LONGEST_GAP && from.saturating_sub(to) < MOST_LATE)
    }

    pub(super) fn restart(&mut self) {
        self.shown = Instant::now();
    }

    pub(super) fn toggle_pause(&mut self) {
        match self.paused_at.take() {
            Some(since) => self.shown += since.elapsed(),
            None => self.paused_at = Some(Instant::now()),
        }
    }
}
