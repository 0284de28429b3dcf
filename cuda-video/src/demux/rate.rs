//! A frame rate, from the times at which frames are shown.
//!
//! Containers round times, often to milliseconds, so no single duration gives the rate. A rate fits if every
//! frame is within a millisecond of where that rate would put it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::ratio;

/// No codec shows a picture more than this many packets away from where it is stored.
pub(super) const MOST_REORDERED: usize = 16;
/// The levels in a pyramid of that many pictures. A cut leaves at most one picture of each after a gap.
const MOST_LEVELS: u64 = 5;
const SECOND: i128 = 1_000_000_000;
/// A millisecond, with room for the rounding of nanoseconds.
const TOLERANCE_SECONDS: f64 = 0.001_001;
const WHOLE_RATES: [u32; 19] =
    [1, 2, 5, 6, 8, 10, 12, 15, 20, 24, 25, 30, 48, 50, 60, 90, 100, 120, 240];
/// The rates that also have an NTSC form, slower by 1000/1001.
const NTSC_RATES: [u32; 6] = [15, 24, 30, 48, 60, 120];

pub(super) struct Measures {
    /// The rate that fits, or else the mean.
    pub(super) rate: Option<(u32, u32)>,
    /// The video lasts for at least these nanoseconds. That is more than the rate gives if its last frame is held or
    /// late.
    pub(super) end: i128,
}

/// Takes the times in decoding order, and needs no more memory for more of them.
pub(super) struct RateMeter {
    stated: Option<(u32, u32)>,
    /// The stated rate and then the usual ones, while they fit. Each has its worst error so far, in seconds.
    candidates: Vec<((u32, u32), f64)>,
    /// The last rate that fitted, and how many frames it did.
    last_fit: Option<((u32, u32), u64)>,
    /// The times that have yet to be put in display order. These, `first` and `latest` are in nanoseconds.
    unsorted: BinaryHeap<Reverse<i128>>,
    first: i128,
    latest: [i128; 3],
    frames: u64,
    is_rising: bool,
    /// Whether some picture is shown before one that is stored earlier. Set it if the times are given in display order.
    pub(super) is_reordered: bool,
    /// The time that was added last.
    added: i128,
}

impl RateMeter {
    /// `stated` is what the container's header says.
    pub(super) fn new(stated: Option<(u32, u32)>) -> Self {
        let usual =
            WHOLE_RATES.map(|it| (it, 1)).into_iter().chain(NTSC_RATES.map(|it| (1000 * it, 1001)));
        Self {
            stated,
            candidates: stated.into_iter().chain(usual).map(|rate| (rate, 0.0)).collect(),
            last_fit: None,
            unsorted: BinaryHeap::new(),
            first: 0,
            latest: [0; 3],
            frames: 0,
            is_rising: true,
            is_reordered: false,
            added: i128::MIN,
        }
    }

    pub(super) fn add(&mut self, nanoseconds: i128) {
        self.is_reordered |= nanoseconds < std::mem::replace(&mut self.added, nanoseconds);
        self.unsorted.push(Reverse(nanoseconds));
        if self.unsorted.len() > MOST_REORDERED {
            self.take_earliest();
        }
    }

    /// As [`measure`](Self::measure), for a video that has ended.
    pub(super) fn finish(mut self, last_duration: Option<i128>) -> Measures {
        while !self.unsorted.is_empty() {
            self.take_earliest();
        }
        self.measure(last_duration)
    }

    /// The latest times are left out, as frames between them may be still to come. `last_duration` is in nanoseconds.
    pub(super) fn measure(&self, last_duration: Option<i128>) -> Measures {
        let [earlier, before, last] = self.latest.map(|time| time - self.first);
        let stated_duration = last_duration.filter(|&it| it > 0);
        let fitting = self.fit();
        let rate = if !self.is_rising || last == 0 {
            self.stated
        } else {
            fitting.or_else(|| {
                // Of the last two gaps, one may be a pause.
                let gaps = [last - before, before - earlier].into_iter().filter(|&it| it > 0);
                let end = last.saturating_add(stated_duration.or(gaps.min()).unwrap_or(0));
                ratio(1000 * self.frames, (end as f64 / 1e6).round().max(1.0) as u64)
                    .or(self.stated)
            })
        };
        let period = |(count, seconds)| SECOND * i128::from(seconds) / i128::from(count);
        let duration =
            stated_duration.or(rate.filter(|_| rate == fitting).map(period)).unwrap_or(0);
        Measures { rate, end: last.saturating_add(duration) }
    }

    /// The stated rate if it fits, and otherwise the usual one that fits best.
    fn best_fit(&self) -> Option<(u32, u32)> {
        let mut fitting = self.candidates.iter();
        let best = fitting.clone().min_by(|a, b| a.1.total_cmp(&b.1));
        fitting.find(|(rate, _)| Some(*rate) == self.stated).or(best).map(|it| it.0)
    }

    /// The rate that fits. A clip that is cut without decoding may lack the B-frames before its last few pictures, and
    /// still keeps its rate.
    fn fit(&self) -> Option<(u32, u32)> {
        let (rate @ (count, seconds), even) = self.last_fit?;
        let elapsed = (self.latest[2] - self.first) as f64 / SECOND as f64;
        let lacking = elapsed * f64::from(count) / f64::from(seconds) - (self.frames - 1) as f64;
        let is_cut = self.is_reordered
            && even >= MOST_REORDERED as u64
            && self.frames - even <= MOST_LEVELS
            && (0.0..=MOST_REORDERED as f64).contains(&lacking);
        (even == self.frames || is_cut).then_some(rate)
    }

    fn take_earliest(&mut self) {
        let Some(Reverse(time)) = self.unsorted.pop() else { return };
        if self.frames == 0 {
            (self.first, self.latest) = (time, [time; 3]);
        }
        self.is_rising &= time >= self.latest[2];
        self.latest = [self.latest[1], self.latest[2], time];
        let (elapsed, frames) = ((time - self.first) as f64 / SECOND as f64, self.frames as f64);
        self.candidates.retain_mut(|((count, seconds), worst)| {
            let due = frames * f64::from(*seconds) / f64::from(*count);
            *worst = worst.max((elapsed - due).abs());
            *worst <= TOLERANCE_SECONDS
        });
        self.frames += 1;
        self.last_fit = self.best_fit().map(|rate| (rate, self.frames)).or(self.last_fit);
    }
}
