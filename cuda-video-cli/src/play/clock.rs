//! When each frame is due.

use std::time::{Duration, Instant};

use crate::files::Ratio;

/// Later than this, as after a stalled pipe, play goes on from now rather than racing to catch up.
const MOST_LATE: Duration = Duration::from_millis(500);

pub(super) struct Clock {
    period: Duration,
    due: Instant,
    paused_at: Option<Instant>,
}

impl Clock {
    pub(super) fn new(Ratio(frames, seconds): Ratio) -> Self {
        Self {
            period: Duration::from_secs(seconds.into()) / frames,
            due: Instant::now(),
            paused_at: None,
        }
    }

    /// When the next frame is due, unless play is paused.
    pub(super) fn due(&self) -> Option<Instant> {
        self.paused_at.is_none().then_some(self.due)
    }

    /// A frame has been taken.
    pub(super) fn advance(&mut self) {
        if self.due.elapsed() > MOST_LATE {
            self.restart();
        }
        self.due += self.period;
    }

    pub(super) fn restart(&mut self) {
        self.due = Instant::now();
    }

    pub(super) fn toggle_pause(&mut self) {
        match self.paused_at.take() {
            Some(since) => self.due += since.elapsed(),
            None => self.paused_at = Some(Instant::now()),
        }
    }
}
