//! A frame rate, from the times at which frames are shown.
//!
//! Containers round times, often to milliseconds, so no single duration gives the rate. A rate fits if every
//! frame is within a millisecond of where that rate would put it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::ratio;

/// No codec shows a picture more than this many packets away from where it is stored.
pub(super) const MOST_REORDERED: usize = 16;
/// A millisecond, with room for the rounding of nanoseconds.
const TOLERANCE_SECONDS: f64 = 0.001_001;
const WHOLE_RATES: [u32; 19] =
    [1, 2, 5, 6, 8, 10, 12, 15, 20, 24, 25, 30, 48, 50, 60, 90, 100, 120, 240];
/// The rates that also have an NTSC form, slower by 1000/1001.
const NTSC_RATES: [u32; 6] = [15, 24, 30, 48, 60, 120];

/// Takes the times in decoding order, and needs no more memory for more of them.
pub(super) struct RateMeter {
    stated: Option<(u32, u32)>,
    /// The stated rate and then the usual ones, while they fit. Each has its worst error so far, in seconds.
    candidates: Vec<((u32, u32), f64)>,
    /// The times that have yet to be put in display order. These, `first` and `last_two` are in nanoseconds.
    unsorted: BinaryHeap<Reverse<i128>>,
    first: i128,
    last_two: [i128; 2],
    frames: u64,
    is_rising: bool,
}

impl RateMeter {
    /// `stated` is what the container's header says.
    pub(super) fn new(stated: Option<(u32, u32)>) -> Self {
        let usual =
            WHOLE_RATES.map(|it| (it, 1)).into_iter().chain(NTSC_RATES.map(|it| (1000 * it, 1001)));
        Self {
            stated,
            candidates: stated.into_iter().chain(usual).map(|rate| (rate, 0.0)).collect(),
            unsorted: BinaryHeap::new(),
            first: 0,
            last_two: [0; 2],
            frames: 0,
            is_rising: true,
        }
    }

    pub(super) fn add(&mut self, nanoseconds: i128) {
        self.unsorted.push(Reverse(nanoseconds));
        if self.unsorted.len() > MOST_REORDERED {
            self.take_earliest();
        }
    }

    /// The rate that fits, or else the mean. Unless the video `has_ended`, the latest times are left out, as
    /// frames between them may be still to come.
    pub(super) fn finish(mut self, has_ended: bool) -> Option<(u32, u32)> {
        while has_ended && !self.unsorted.is_empty() {
            self.take_earliest();
        }
        let [before, last] = self.last_two;
        if !self.is_rising || last == self.first {
            return self.stated;
        }
        let mut fitting = self.candidates.iter();
        let best = fitting.clone().min_by(|a, b| a.1.total_cmp(&b.1));
        if let Some((rate, _)) = fitting.find(|(rate, _)| Some(*rate) == self.stated).or(best) {
            return Some(*rate);
        }
        // The last frame is taken to last as long as the one before.
        let milliseconds = ((2 * last - before - self.first) as f64 / 1e6).round().max(1.0);
        ratio(1000 * self.frames, milliseconds as u64).or(self.stated)
    }

    fn take_earliest(&mut self) {
        let Some(Reverse(time)) = self.unsorted.pop() else { return };
        if self.frames == 0 {
            (self.first, self.last_two) = (time, [time; 2]);
        }
        self.is_rising &= time >= self.last_two[1];
        self.last_two = [self.last_two[1], time];
        let (elapsed, frames) = ((time - self.first) as f64 / 1e9, self.frames as f64);
        self.candidates.retain_mut(|((count, seconds), worst)| {
            let due = frames * f64::from(*seconds) / f64::from(*count);
            *worst = worst.max((elapsed - due).abs());
            *worst <= TOLERANCE_SECONDS
        });
        self.frames += 1;
    }
}
