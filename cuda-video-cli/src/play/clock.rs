//! When each frame is due.

use std::time::{Duration, Instant};

use cuda_video::Frame;

use crate::files::Ratio;

/// Later than this, as after a stalled pipe, play goes on from now rather than racing to catch up.
const MOST_LATE: Duration = Duration::from_millis(500);
/// A longer one is taken for a break in the timestamps.
const LONGEST_GAP: Duration = Duration::from_secs(60);

pub(super) struct Clock {
    period: Duration,
    /// When the current frame was due.
    shown: Instant,
    paused_at: Option<Instant>,
}

impl Clock {
    pub(super) fn new(Ratio(frames, seconds): Ratio) -> Self {
        Self {
            period: Duration::from_secs(seconds.into()) / frames,
            shown: Instant::now(),
            paused_at: None,
        }
    }

    /// When `next` is due, unless play is paused: by the timestamps, or else by the frame rate.
    pub(super) fn due(&self, current: Option<&Frame>, next: Option<&Frame>) -> Option<Instant> {
        let Some(current) = current else { return Some(self.shown) };
        let gap =
            || next?.timestamp()?.checked_sub(current.timestamp()?).filter(|it| *it < LONGEST_GAP);
        self.paused_at.is_none().then(|| self.shown + gap().unwrap_or(self.period))
    }

    /// The frame that was `due` has been taken.
    pub(super) fn advance(&mut self, due: Instant) {
        self.shown = if due.elapsed() > MOST_LATE { Instant::now() } else { due };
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
