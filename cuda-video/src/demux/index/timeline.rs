//! When each frame is shown.

use std::sync::OnceLock;
use std::time::Duration;

use super::nanoseconds;
use crate::demux::rate::{MOST_REORDERED, Measures, RateMeter};
use crate::video::Ratio;

/// The rate assumed for a stream that has neither times nor a rate.
const DEFAULT_RATE: (u32, u32) = (25, 1);
/// Containers round times to milliseconds, so a frame counts as on show from this long before its time.
pub(crate) const ROUNDING: Duration = Duration::from_micros(500);
/// Stands for the timestamp of a frame that has none.
pub(super) const UNTIMED: u64 = u64::MAX;

pub(crate) struct Timeline {
    /// The file's own timestamps, in nanoseconds.
    timestamps: Vec<u64>,
    /// The key frames at which the clock goes back, as streams were joined.
    joints: Vec<usize>,
    /// The rate that the container states. `usual_rate` spaces the frames that have no timestamps.
    stated_rate: Option<(u32, u32)>,
    usual_rate: (u32, u32),
    is_reordered: bool,
    /// The last frame's nanoseconds, if the container states them.
    last_duration: Option<i128>,
    /// Fetching by index has no need of it, so it is worked out on first use.
    schedule: OnceLock<Schedule>,
}

struct Schedule {
    /// Each frame's nanoseconds from the first. They never fall.
    times: Vec<u64>,
    rate: Ratio,
    duration: Duration,
}

impl Timeline {
    /// The `timestamps` are in display order.
    pub(super) fn new(
        timestamps: Vec<u64>,
        joints: Vec<usize>,
        stated_rate: Option<(u32, u32)>,
        usual_rate: Option<(u32, u32)>,
        is_reordered: bool,
        last_duration: Option<i128>,
    ) -> Self {
        let usual_rate = usual_rate.unwrap_or(DEFAULT_RATE);
        Self {
            timestamps,
            joints,
            stated_rate,
            usual_rate,
            is_reordered,
            last_duration,
            schedule: OnceLock::new(),
        }
    }

    /// Frames a second.
    pub(crate) fn rate(&self) -> Ratio {
        self.schedule().rate
    }

    fn schedule(&self) -> &Schedule {
        self.schedule.get_or_init(|| self.work_out())
    }

    fn work_out(&self) -> Schedule {
        let (mut times, stated, usual) =
            (self.timestamps.clone(), self.stated_rate, self.usual_rate);
        // Some files have their frames' times in the order of decoding.
        let reach = nanoseconds(rate_of(usual).time_of(MOST_REORDERED as u64));
        let are_close = |&a: &u64, &b: &u64| a.max(b) != UNTIMED && a <= b.saturating_add(reach);
        let ends = self.joints.iter().copied().chain([times.len()]);
        for (start, end) in [0].iter().chain(&self.joints).zip(ends) {
            times[*start..end].chunk_by_mut(are_close).for_each(<[_]>::sort_unstable);
        }
        let mut meter = RateMeter::new(stated.or(Some(usual)));
        meter.is_reordered = self.is_reordered;
        // The last frame whose own time could be used, as its timestamp, its number and its time.
        let (mut anchor, mut latest, mut gap) = ((UNTIMED, 0, 0u64), 0, 0);
        for (number, slot) in (0..).zip(&mut times) {
            let (timestamp, (last_timestamp, last_number, last_time)) = (*slot, anchor);
            let step = match timestamp.checked_sub(last_timestamp).filter(|_| timestamp != UNTIMED)
            {
                Some(step) => step,
                // The clock has gone back, and the frame before lasts as long as the one before that.
                None if timestamp != UNTIMED && number == last_number + 1 && gap > 0 => gap,
                None => nanoseconds(rate_of(usual).time_of(number - last_number)),
            };
            gap = step.saturating_add(last_time).saturating_sub(latest);
            latest += gap;
            if timestamp != UNTIMED {
                anchor = (timestamp, number, latest);
            }
            meter.add(latest.into());
            *slot = latest;
        }
        let Measures { rate, end } = meter.finish(self.last_duration);
        let rate = rate_of(rate.unwrap_or(usual));
        let (even, end) = (
            rate.time_of(times.len() as u64),
            Duration::from_nanos(end.try_into().unwrap_or(u64::MAX)),
        );
        // The rate is exact, where the last frame's time and its duration may each be rounded.
        let duration = if end.saturating_sub(even) > 4 * ROUNDING { end } else { even };
        let duration = duration.max(Duration::from_nanos(latest) + Duration::from_nanos(1));
        Schedule { times, rate, duration }
    }

    pub(crate) fn timestamp(&self, frame: usize) -> Option<Duration> {
        Some(self.timestamps[frame]).filter(|&it| it != UNTIMED).map(Duration::from_nanos)
    }

    pub(crate) fn times(
        &self,
    ) -> impl DoubleEndedIterator<Item = Duration> + ExactSizeIterator + Clone {
        self.schedule().times.iter().copied().map(Duration::from_nanos)
    }

    /// The time from the first frame to the end of the last.
    pub(crate) fn duration(&self) -> Duration {
        self.schedule().duration
    }

    /// The frames that are on show at each tick of `rate`.
    pub(crate) fn sampled(&self, rate: Ratio) -> impl Iterator<Item = usize> {
        // A tick that only rounding puts before the end is not counted.
        let end = self.duration().saturating_sub(ROUNDING).max(Duration::from_nanos(1));
        let ticks = (0..).map(move |tick| rate.time_of(tick)).take_while(move |&time| time < end);
        ticks.map_while(|time| self.frame_at(time))
    }

    /// The frame that is on show at `time`.
    pub(crate) fn frame_at(&self, time: Duration) -> Option<usize> {
        let latest = nanoseconds(time.saturating_add(ROUNDING));
        let shown = self.schedule().times.partition_point(|&it| it <= latest);
        shown.checked_sub(1).filter(|_| time < self.duration())
    }
}

fn rate_of((frames, seconds): (u32, u32)) -> Ratio {
    Ratio::nearest(frames.into(), seconds.into(), Ratio::MAX_TERM)
}
