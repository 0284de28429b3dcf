//! When each frame is due.

use std::time::{Duration, Instant};

use cuda_video::Ratio;

/// If a frame is later than this, as after a stalled pipe, play goes on from now rather than racing to catch up.
const MOST_LATE: Duration = Duration::from_millis(500);
/// A longer gap between frames is taken for a break in the timestamps.
const LONGEST_GAP: Duration = Duration::from_secs(60);

pub(super) struct Clock {
    period: Duration,
    /// When the current frame was due, and its time in the clip.
    shown: Instant,
    time: Duration,
    paused_at: Option<Instant>,
}

impl Clock {
    pub(super) fn new(rate: Ratio) -> Self {
        Self {
            period: rate.time_of(1),
            shown: Instant::now(),
            time: Duration::ZERO,
            paused_at: None,
        }
    }

    /// The current frame's time in the clip.
    pub(super) fn time(&self) -> Duration {
        self.time
    }

    /// When the frame at `time` is due, or with no `time`, when the clip ends. Returns `None` while play is paused.
    pub(super) fn due(&self, time: Option<Duration>) -> Option<Instant> {
        self.paused_at.is_none().then(|| self.shown + self.gap(time))
    }

    /// Makes the frame at `time` the current one, keeping to the schedule unless play is too late.
    pub(super) fn advance(&mut self, time: Duration) {
        (self.shown, self.time) = (self.shown + self.gap(Some(time)), time);
        if self.shown.elapsed() > MOST_LATE {
            self.restart(time);
        }
    }

    /// The frame with this time is on show from now. If play is paused, it stays so.
    pub(super) fn restart(&mut self, time: Duration) {
        (self.shown, self.time) = (Instant::now(), time);
        self.paused_at = self.paused_at.map(|_| self.shown);
    }

    pub(super) fn toggle_pause(&mut self) {
        match self.paused_at.take() {
            Some(since) => self.shown += since.elapsed(),
            None => self.paused_at = Some(Instant::now()),
        }
    }

    fn gap(&self, time: Option<Duration>) -> Duration {
        time.map(|time| time.saturating_sub(self.time))
            .filter(|&gap| gap < LONGEST_GAP)
            .unwrap_or(self.period)
    }
}
