//! The edit list, which says what parts of a track are shown, and when.

use mp4_atom::ElstEntry;

use crate::demux::{Parsed, Showing, for_ffmpeg, nanoseconds_in};

const ENDLESS: i128 = i128::MAX;

pub(super) struct Edits {
    /// The parts that are shown, in order and with no overlap.
    parts: Vec<Part>,
    ticks_per_second: u32,
}

/// A span of the track that is shown, and when it starts to be. All are in the track's ticks.
struct Part {
    start: i128,
    end: i128,
    shown_at: i128,
}

impl Edits {
    /// The entries' durations are in the movie's ticks. A fragmented file `grows` after they are written, so its last
    /// entry has no end.
    pub(super) fn new(
        entries: &[ElstEntry],
        movie_rate: u32,
        track_rate: u32,
        grows: bool,
    ) -> Parsed<Self> {
        let (mut parts, mut shown_at) = (Vec::<Part>::new(), 0);
        // Lengths are rounded to the movie's ticks, so parts that touch may seem to overlap.
        let slack = i128::from(track_rate.div_ceil(movie_rate.max(1)));
        for (index, entry) in entries.iter().enumerate() {
            let length = i128::from(entry.segment_duration) * i128::from(track_rate);
            let length = (length + i128::from(movie_rate / 2)) / i128::from(movie_rate.max(1));
            if let Some(start) = entry.media_time.map(i128::from) {
                let is_plain = (entry.media_rate.integer(), entry.media_rate.decimal()) == (1, 0);
                if !is_plain
                    || parts
                        .last()
                        .is_some_and(|last| start < last.start || start + slack < last.end)
                {
                    return Err(for_ffmpeg("an edit list that goes back or changes the speed"));
                }
                if let Some(last) = parts.last_mut() {
                    last.end = last.end.min(start);
                }
                let is_endless = index + 1 == entries.len() && (grows || length == 0);
                parts.push(Part {
                    start,
                    end: if is_endless { ENDLESS } else { start + length },
                    shown_at,
                });
            }
            shown_at += length;
        }
        if parts.is_empty() {
            parts.push(Part {
                start: i64::MIN.into(),
                end: ENDLESS,
                shown_at: shown_at + i128::from(i64::MIN),
            });
        }
        Ok(Self { parts, ticks_per_second: track_rate })
    }

    pub(super) fn showing(&self, ticks: i128) -> Parsed<Showing> {
        match self.part_at(ticks) {
            Some(part) => Showing::after(ticks - part.start + part.shown_at, self.ticks_per_second),
            None => Ok(Showing::Hidden),
        }
    }

    /// The nanoseconds from `ticks` to the end of its part, or of `duration` if that is sooner. None if neither is known.
    pub(super) fn shown_for(&self, ticks: i128, duration: Option<i128>) -> Option<i128> {
        let left =
            Some(self.part_at(ticks)?.end).filter(|&end| end < ENDLESS).map(|end| end - ticks);
        nanoseconds_in(left.into_iter().chain(duration).min()?, self.ticks_per_second).ok()
    }

    fn part_at(&self, ticks: i128) -> Option<&Part> {
        let part = self.parts.get(self.parts.partition_point(|part| part.end <= ticks));
        part.filter(|part| part.start <= ticks)
    }
}
