//! Frame rates, and the times that they give.

use std::ops::Range;
use std::time::Duration;

use cuda_video::Ratio;

const NANOSECONDS: u128 = 1_000_000_000;

/// A ratio as frames a second.
pub(crate) trait Rate: Copy {
    /// When the frame with this index is on show.
    fn span_of(self, index: u64) -> Range<Duration>;

    /// How many frames begin before `time`.
    fn frames_before(self, time: Duration) -> u64;

    /// The rate that is left when only every `step`th frame is taken.
    fn divided(self, step: u64) -> Self;
}

impl Rate for Ratio {
    fn span_of(self, index: u64) -> Range<Duration> {
        self.time_of(index)..self.time_of(index + 1)
    }

    fn frames_before(self, time: Duration) -> u64 {
        let (frames, seconds) = self.terms();
        let count = time
            .as_nanos()
            .saturating_mul(frames.into())
            .div_ceil(u128::from(seconds) * NANOSECONDS);
        count.try_into().unwrap_or(u64::MAX)
    }

    fn divided(self, step: u64) -> Self {
        let (frames, seconds) = self.terms();
        Self::nearest(frames.into(), u64::from(seconds).saturating_mul(step), Self::MAX_TERM)
    }
}

/// A ratio that a container or a stream states, as the library gives those.
pub(crate) fn stated(rate: Option<(u32, u32)>) -> Option<Ratio> {
    rate.and_then(|(frames, seconds)| Ratio::new(frames, seconds))
}
