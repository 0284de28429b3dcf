//! Which of the input's frames are taken.

use std::num::NonZeroU64;
use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, ensure};

use cuda_video::Ratio;
use cuda_video::decode::Video;

use crate::files::Rate;

/// `--fps` repeats a frame at most so often, and a list of picks holds at most so many.
const MOST_REPEATS: usize = 1 << 20;
const MOST_PICKS: usize = 1 << 26;

#[derive(clap::Args, Clone, Default)]
#[command(about = None, long_about = None)]
pub(crate) struct Selection {
    /// Begin so long after the first frame, in seconds or as h:m:s
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    start: Option<Duration>,
    /// Take only so long
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    duration: Option<Duration>,
    /// Take every Nth frame
    #[arg(long, value_name = "N")]
    every: Option<NonZeroU64>,
    /// Take the frames that are on show at this rate, such as 2, 0.5 or 30000/1001
    #[arg(long, value_name = "RATE", conflicts_with = "every")]
    fps: Option<Ratio>,
    /// Take the frames with these indices, from 0, in the order given
    #[arg(long, value_name = "I,J,...", value_delimiter = ',', conflicts_with_all = ["start", "duration", "every", "fps"])]
    select: Vec<u64>,
    /// Stop after N frames
    #[arg(long, value_name = "N")]
    pub(crate) frames: Option<NonZeroU64>,
}

impl Selection {
    /// Whether it takes the first frames, whatever their times.
    pub(crate) fn is_prefix(&self) -> bool {
        self.start.unwrap_or_default().is_zero() && self.duration.is_none() && !self.counts_frames()
    }

    /// Whether leaving out one frame would change which others it takes.
    pub(crate) fn counts_frames(&self) -> bool {
        self.every.is_some() || self.fps.is_some() || !self.select.is_empty()
    }

    /// The step in index between the frames that it takes, if that is constant.
    pub(crate) fn step(&self) -> Option<u64> {
        (self.fps.is_none() && self.select.is_empty())
            .then(|| self.every.map_or(1, NonZeroU64::get))
    }

    /// The same selection without `--frames`.
    pub(crate) fn unlimited(&self) -> Self {
        Self { frames: None, ..self.clone() }
    }

    /// The most frames that it gives of any input.
    pub(crate) fn most_frames(&self) -> Option<u64> {
        let by_rate =
            self.fps.zip(self.duration).map(|(rate, duration)| rate.frames_before(duration));
        let listed = Some(self.select.len() as u64).filter(|&count| count > 0);
        [self.frames.map(NonZeroU64::get), by_rate, listed].into_iter().flatten().min()
    }

    /// Whether it stops by itself.
    pub(crate) fn has_end(&self) -> bool {
        self.duration.is_some() || self.most_frames().is_some()
    }

    /// The most frames that `--frames` allows.
    pub(crate) fn limit(&self) -> u64 {
        self.frames.map_or(u64::MAX, NonZeroU64::get)
    }

    /// The indices of `--select`, if that was given.
    pub(crate) fn listed(&self) -> &[u64] {
        &self.select[..self.select.len().min(self.limit().try_into().unwrap_or(usize::MAX))]
    }

    /// The rate of the frames that it gives, from that of the input.
    pub(crate) fn rate(&self, input: Option<Ratio>) -> Option<Ratio> {
        self.fps.or(input.map(|rate| rate.divided(self.step().unwrap_or(1))))
    }

    /// Whether a frame's end must be known before it can be taken.
    pub(crate) fn needs_ends(&self) -> bool {
        self.fps.is_some()
    }

    pub(crate) fn picker(&self) -> Picker {
        Picker { selection: self.clone(), passed: 0, given: 0 }
    }

    /// What it takes of frames that are on show for these `spans`. Fails if that is nothing, or one that is not there.
    pub(crate) fn picks(
        &self,
        rate: Ratio,
        spans: impl Iterator<Item = Range<Duration>>,
    ) -> Result<Vec<Pick>> {
        if !self.select.is_empty() {
            let count = spans.count() as u64;
            let pick = |(&index, position)| {
                ensure!(index < count, past_the_end(index, count));
                Ok(Pick { index, time: rate.time_of(position) })
            };
            return self.listed().iter().zip(0..).map(pick).collect();
        }
        let (mut picker, mut picks, mut length) = (self.picker(), Vec::new(), Some(Duration::ZERO));
        for (index, span) in (0..).zip(spans) {
            length = (!picker.is_over(span.start)).then_some(span.end);
            if length.is_none() {
                break;
            }
            picks.extend(picker.pick(span)?.into_iter().map(|time| Pick { index, time }));
            ensure!(picks.len() <= MOST_PICKS, "a selection has at most {MOST_PICKS} frames");
        }
        ensure!(!picks.is_empty(), self.why_empty(length));
        Ok(picks)
    }

    /// Why it gives nothing, of an input that lasts so long.
    pub(crate) fn why_empty(&self, length: Option<Duration>) -> String {
        let start = self.start.unwrap_or_default();
        match length.filter(|&length| length <= start + Video::ROUNDING) {
            Some(length) => {
                format!("--start is past its end, which is at {:.3} s", length.as_secs_f64())
            }
            None => "no frame begins within --start and --duration".to_owned(),
        }
    }

    fn end(&self) -> Option<Duration> {
        Some(
            self.start
                .unwrap_or_default()
                .saturating_add(self.duration?)
                .saturating_sub(Video::ROUNDING),
        )
    }
}

/// A frame that is taken, and when it is to be shown.
#[derive(Clone, Copy)]
pub(crate) struct Pick {
    pub(crate) index: u64,
    pub(crate) time: Duration,
}

/// The error for an input of `count` frames.
pub(crate) fn past_the_end(index: u64, count: u64) -> String {
    format!("there is no frame {index}, as its last is {}", count.saturating_sub(1))
}

/// Goes through the frames in order, for any selection but a list.
pub(crate) struct Picker {
    selection: Selection,
    /// How many frames have begun since the start.
    passed: u64,
    given: u64,
}

impl Picker {
    /// Whether nothing is taken from `time` on.
    pub(crate) fn is_over(&self, time: Duration) -> bool {
        let next = self.selection.fps.map_or(time, |rate| self.tick(rate));
        self.is_full() || self.selection.end().is_some_and(|end| next >= end)
    }

    pub(crate) fn is_full(&self) -> bool {
        self.given >= self.selection.limit()
    }

    /// The times at which to give the next frame, which is on show for `span`.
    pub(crate) fn pick(&mut self, span: Range<Duration>) -> Result<Vec<Duration>> {
        let Selection { start, every, fps, .. } = self.selection;
        let mut times = Vec::new();
        if let Some(rate) = fps {
            while self.tick(rate).saturating_add(Video::ROUNDING) < span.end
                && !self.is_over(span.start)
            {
                ensure!(
                    times.len() < MOST_REPEATS,
                    "--fps would repeat a frame over {MOST_REPEATS} times"
                );
                times.push(self.tick(rate));
                self.given += 1;
            }
        } else if span.start.saturating_add(Video::ROUNDING) >= start.unwrap_or_default() {
            times.extend(
                every.is_none_or(|it| self.passed.is_multiple_of(it.get())).then_some(span.start),
            );
            (self.passed, self.given) = (self.passed + 1, self.given + times.len() as u64);
        }
        Ok(times)
    }

    fn tick(&self, rate: Ratio) -> Duration {
        self.selection.start.unwrap_or_default().saturating_add(rate.time_of(self.given))
    }
}

fn parse_time(text: &str) -> Result<Duration, &'static str> {
    let parse = || {
        let mut parts = text.rsplitn(3, ':');
        let seconds = parts
            .next()
            .filter(|it| it.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.'))?;
        let mut time = Duration::try_from_secs_f64(seconds.parse().ok()?).ok()?;
        for (part, unit) in parts.zip([60, 3600]) {
            // What follows a larger unit is less than one of that.
            let larger = u64::from(part.parse::<u32>().ok().filter(|_| time.as_secs() < unit)?);
            time += Duration::from_secs(larger * unit);
        }
        Some(time)
    };
    parse().ok_or("expected seconds or h:m:s, such as 90, 1.5 or 1:02:30")
}
