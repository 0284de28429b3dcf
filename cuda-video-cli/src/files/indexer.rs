//! Finds the selected frames of compressed video by its index.

use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use cuda_video::decode::{self, Demuxer, FileOptions, Video};

use super::{Rate, rate};
use crate::selection::{Pick, Selection};
use cuda_video::Ratio;

/// A rate fits if it puts a frame within this of its own time.
const RATE_TOLERANCE: Duration = Duration::from_millis(2);
/// No codec shows a picture more than this many packets away from where it is stored.
const MOST_REORDERED: usize = 16;

#[derive(Clone)]
pub(super) struct Indexer {
    pub(super) input: decode::Input,
    pub(super) track: usize,
    pub(super) options: FileOptions,
    pub(super) selection: Selection,
    /// The user's, which overrides the frames' own times.
    pub(super) rate: Option<Ratio>,
}

impl Indexer {
    /// None if the file has no index, as a pipe has not, or is cut off. Walking it then comes to any fault in its turn.
    pub(super) fn video(&self) -> Option<Video> {
        Video::new(&self.demuxer()?, self.options).ok()
    }

    pub(super) fn picks(&self, video: &Video) -> Result<Vec<Pick>> {
        self.selection.picks(self.nominal_rate(video), self.spans(video).into_iter())
    }

    /// The rate at the file's start.
    pub(super) fn nominal_rate(&self, video: &Video) -> Ratio {
        self.rate.or(rate::stated(video.track().frame_rate)).unwrap_or(video.frame_rate())
    }

    /// The rate at which the `picks`, and the frames that are passed over after each, last as long as in the file.
    pub(super) fn rate_over(&self, video: &Video, picks: &[Pick]) -> Ratio {
        let (nominal, spans) = (self.nominal_rate(video), self.spans(video));
        let (Some(first), Some(last), Some(step)) =
            (picks.first(), picks.last(), self.selection.step())
        else {
            return nominal;
        };
        let frames = first.index..last.index.saturating_add(step).min(spans.len() as u64);
        if self.rate.is_none() && frames == (0..spans.len() as u64) {
            return video.frame_rate();
        }
        let Range { start, mut end } = spans[frames.end as usize - 1];
        // A last frame that is held must not slow the others down.
        if self.rate.is_none() && frames.end == spans.len() as u64 {
            let rate = video.frame_rate();
            end = end.min(rate.time_of(frames.end).max(start + rate.time_of(1)));
        }
        let length = end - spans[frames.start as usize].start;
        let count = frames.end - frames.start;
        let mut usual = [nominal, video.frame_rate()].into_iter();
        let fitting = usual.find(|rate| length.abs_diff(rate.time_of(count)) < RATE_TOLERANCE);
        fitting
            .or_else(|| Ratio::approximating(count as f64 / length.as_secs_f64()))
            .unwrap_or(nominal)
    }

    /// The mean rate of the whole file. It needs an index only if the packets' times are uneven.
    pub(super) fn whole_rate(&self) -> Option<Ratio> {
        let demuxer = self.demuxer().filter(|_| self.rate.is_none())?;
        let is_even = demuxer.frame_rate() == rate::stated(demuxer.track().frame_rate);
        let by_index = (!is_even).then(|| self.video()).flatten().map(|video| video.frame_rate());
        by_index.or(demuxer.frame_rate())
    }

    /// The mean rate of the first `count` frames, if their packets have times that stray from the rate at the start.
    /// Only then is the whole file indexed.
    pub(super) fn rate_of_first(&self, count: u64) -> Option<Ratio> {
        let mut demuxer = self.demuxer().filter(|_| self.rate.is_none())?;
        let (nominal, count) =
            (rate::stated(demuxer.track().frame_rate)?, usize::try_from(count).ok()?);
        let mut times = Vec::new();
        while times.len() <= count.saturating_add(MOST_REORDERED)
            && let Ok(Some(packet)) = demuxer.next_packet()
        {
            if !packet.is_hidden {
                times.push(packet.timestamp?);
            }
        }
        times.sort_unstable();
        times.truncate(count.saturating_add(1));
        let fits = |(index, &time): (u64, &Duration)| {
            (time - times[0]).abs_diff(nominal.time_of(index)) < RATE_TOLERANCE
        };
        if (0..).zip(&times).all(fits) {
            return None;
        }
        let video = self.video()?;
        let picks = self.picks(&video).ok()?;
        Some(self.rate_over(&video, &picks[..picks.len().min(count)]))
    }

    fn demuxer(&self) -> Option<Demuxer> {
        self.input.is_seekable().then(|| Demuxer::new(self.input.clone(), Some(self.track)).ok())?
    }

    /// When each frame is on show.
    fn spans(&self, video: &Video) -> Vec<Range<Duration>> {
        match self.rate {
            Some(rate) => (0..video.len() as u64).map(|index| rate.span_of(index)).collect(),
            None => video
                .times()
                .zip(video.times().skip(1).chain([video.duration()]))
                .map(|(a, b)| a..b)
                .collect(),
        }
    }
}
