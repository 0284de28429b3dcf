//! When each frame is shown.

use std::time::Duration;

use super::nanoseconds;
use crate::demux::rate::RateMeter;

/// For a stream that has neither times nor a rate.
const DEFAULT_RATE: (u32, u32) = (25, 1);
/// Containers round times to milliseconds, so a frame counts as on show from this long before its time.
const ROUNDING: Duration = Duration::from_micros(500);
/// In place of a timestamp.
pub(super) const UNTIMED: u64 = u64::MAX;

pub(crate) struct Timeline {
    /// The file's own, in nanoseconds.
    timestamps: Vec<u64>,
    /// Likewise, but from the first frame, and never falling.
    times: Vec<u64>,
    /// So many frames in so many seconds.
    pub(crate) rate: (u32, u32),
}

impl Timeline {
    /// The `timestamps` are in display order. They are `misplaced` if the file has them in the order of decoding.
    /// `stated` is the container's rate, and `fallback` any other that is known.
    pub(super) fn new(
        timestamps: Vec<u64>,
        misplaced: bool,
        stated: Option<(u32, u32)>,
        fallback: Option<(u32, u32)>,
    ) -> Self {
        let mut times = timestamps.clone();
        if misplaced {
            times.sort_unstable();
        }
        let usual = fallback.unwrap_or(DEFAULT_RATE);
        let mut meter = RateMeter::new(stated.or(Some(usual)));
        // The last frame whose own time could be used, as its timestamp, its number and its time.
        let (mut anchor, mut latest) = ((UNTIMED, 0, 0), 0);
        for (number, slot) in (0..).zip(&mut times) {
            let (timestamp, (last_timestamp, last_number, last_time)) = (*slot, anchor);
            // Where streams were joined the clock may go back, and then it goes on at the usual rate.
            let step = timestamp.checked_sub(last_timestamp).filter(|_| timestamp != UNTIMED);
            let step = step.unwrap_or_else(|| nanoseconds(length_of(number - last_number, usual)));
            latest = step.saturating_add(last_time).max(latest);
            if timestamp != UNTIMED {
                anchor = (timestamp, number, latest);
            }
            meter.add(latest.into());
            *slot = latest;
        }
        Self { timestamps, times, rate: meter.finish(true).unwrap_or(usual) }
    }

    pub(crate) fn timestamp(&self, frame: usize) -> Option<Duration> {
        Some(self.timestamps[frame]).filter(|&it| it != UNTIMED).map(Duration::from_nanos)
    }

    pub(crate) fn times(
        &self,
    ) -> impl DoubleEndedIterator<Item = Duration> + ExactSizeIterator + Clone {
        self.times.iter().copied().map(Duration::from_nanos)
    }

    /// To the end of the last frame.
    pub(crate) fn duration(&self) -> Duration {
        let last = self.times().next_back().unwrap_or_default();
        length_of(self.times.len() as u64, self.rate).max(last + Duration::from_nanos(1))
    }

    /// The frames that are on show at each tick of `rate`.
    pub(crate) fn sampled(&self, rate: (u32, u32)) -> impl Iterator<Item = usize> {
        // A tick that only rounding puts before the end is not counted.
        let end = self.duration().saturating_sub(ROUNDING).max(Duration::from_nanos(1));
        let ticks =
            (0..).map(move |tick| length_of(tick, rate)).take_while(move |&time| time < end);
        ticks.map_while(|time| self.frame_at(time))
    }

    /// The frame that is on show at `time`.
    pub(crate) fn frame_at(&self, time: Duration) -> Option<usize> {
        let latest = nanoseconds(time.saturating_add(ROUNDING));
        let shown = self.times.partition_point(|&it| it <= latest);
        shown.checked_sub(1).filter(|_| time < self.duration())
    }
}

fn length_of(frames: u64, (count, seconds): (u32, u32)) -> Duration {
    let nanoseconds = u128::from(frames) * u128::from(seconds) * 1_000_000_000 / u128::from(count);
    Duration::from_nanos(nanoseconds.try_into().unwrap_or(u64::MAX))
}
