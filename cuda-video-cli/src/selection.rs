//! Which of the input's frames are taken.

use std::num::NonZeroU64;
use std::ops::Range;
use std::time::Duration;

use crate::files::Ratio;

/// Containers round times to milliseconds, so a frame may begin this much before or after its time.
const ROUNDING: Duration = Duration::from_micros(500);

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
    /// Whether it takes the first frames, and leaves none of them out.
    pub(crate) fn is_prefix(&self) -> bool {
        let Self { start, every, fps, select, .. } = self;
        start.unwrap_or_default().is_zero() && every.is_none() && fps.is_none() && select.is_empty()
    }

    pub(crate) fn is_everything(&self) -> bool {
        self.is_prefix() && self.duration.is_none() && self.frames.is_none()
    }

    pub(crate) fn has_duration(&self) -> bool {
        self.duration.is_some()
    }

    /// Whether it keeps the frames' own times, as far as it takes them.
    pub(crate) fn keeps_times(&self) -> bool {
        self.fps.is_none() && self.select.is_empty()
    }

    /// The most frames that it gives.
    pub(crate) fn limit(&self) -> u64 {
        self.frames.map_or(u64::MAX, NonZeroU64::get)
    }

    /// How many of the input's frames it may need, at this constant rate.
    pub(crate) fn reach(&self, rate: Ratio) -> u64 {
        let by_count = match self.listed() {
            [] if self.is_prefix() => self.limit(),
            listed => listed.iter().max().map_or(u64::MAX, |last| last.saturating_add(1)),
        };
        by_count.min(self.end().map_or(u64::MAX, |end| rate.frames_before(end)))
    }

    /// The indices of `--select`, if that was given.
    pub(crate) fn listed(&self) -> &[u64] {
        &self.select[..self.select.len().min(self.limit().try_into().unwrap_or(usize::MAX))]
    }

    /// The rate of the frames that it gives, from that of the input.
    pub(crate) fn rate(&self, input: Option<Ratio>) -> Option<Ratio> {
        self.fps.or(input.map(|rate| rate.divided(self.every.map_or(1, NonZeroU64::get))))
    }

    /// Whether a frame's end must be known before it can be taken.
    pub(crate) fn needs_ends(&self) -> bool {
        self.fps.is_some()
    }

    pub(crate) fn picker(&self) -> Picker {
        Picker { selection: self.clone(), passed: 0, given: 0 }
    }

    /// Each frame that it gives as its index and its time, of frames that are on show for these `spans`.
    pub(crate) fn shots(
        &self,
        rate: Ratio,
        spans: impl Iterator<Item = Range<Duration>>,
    ) -> Vec<(u64, Duration)> {
        if !self.select.is_empty() {
            return self
                .listed()
                .iter()
                .zip(0..)
                .map(|(&index, position)| (index, rate.time_of(position)))
                .collect();
        }
        let (mut picker, mut shots) = (self.picker(), Vec::new());
        for (index, span) in (0..).zip(spans) {
            if picker.is_over(span.start) {
                break;
            }
            shots.extend(picker.pick(span).into_iter().map(|time| (index, time)));
        }
        shots
    }

    /// Why it gives nothing, of an input that lasts so long.
    pub(crate) fn why_empty(&self, length: Option<Duration>) -> String {
        let start = self.start.unwrap_or_default();
        match length.filter(|&length| length <= start + ROUNDING) {
            Some(length) => {
                format!("--start is past its end, which is at {:.3} s", length.as_secs_f64())
            }
            None => "no frame begins within --start and --duration".to_owned(),
        }
    }

    fn end(&self) -> Option<Duration> {
        Some(self.start.unwrap_or_default().saturating_add(self.duration?).saturating_sub(ROUNDING))
    }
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
    pub(crate) fn pick(&mut self, span: Range<Duration>) -> Vec<Duration> {
        let Selection { start, every, fps, .. } = self.selection;
        let mut times = Vec::new();
        if let Some(rate) = fps {
            while self.tick(rate).saturating_add(ROUNDING) < span.end && !self.is_over(span.start) {
                times.push(self.tick(rate));
                self.given += 1;
            }
        } else if span.start.saturating_add(ROUNDING) >= start.unwrap_or_default() {
            times.extend(
                every.is_none_or(|it| self.passed.is_multiple_of(it.get())).then_some(span.start),
            );
            (self.passed, self.given) = (self.passed + 1, self.given + times.len() as u64);
        }
        times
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
