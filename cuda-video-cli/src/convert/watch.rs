//! Follows the frames of a conversion, to tell the user where the output falls short of the input.

use std::time::Duration;

use anyhow::{Error, Result, anyhow};
use cuda_video::decode::Losses;
use cuda_video::{Ratio, VideoInfo};

use crate::files::{Shot, Shots};

/// Shapes and lengths that differ by no more than this share count as the same.
const TOLERANCE: f64 = 0.01;

/// What the output takes from the input's start, and later frames may not keep to.
#[derive(Clone, Copy)]
pub(super) struct Assumptions {
    /// Whether a frame of another shape is stretched to the first one's.
    pub(super) shape: bool,
    /// Whether a frame with other fields than the first one's loses its second field.
    pub(super) fields: bool,
    /// The output's rate, if that is the one at the input's start.
    pub(super) rate: Option<Ratio>,
}

/// What the user is to be told once the output is written.
#[derive(Default)]
pub(super) struct Report {
    pub(super) notes: Vec<String>,
    /// Why a URL's recording is incomplete. It cannot be made again, so what there is of it is kept.
    pub(super) failure: Option<Error>,
}

pub(super) struct Watch {
    shots: Shots,
    /// Each is dropped once its failure has been noted.
    assumed: Assumptions,
    /// The first frame's description and time.
    first: Option<(VideoInfo, Duration)>,
    /// How many frames have passed, and the time from the first to the latest.
    count: u64,
    span: Duration,
    report: Report,
}

impl Watch {
    pub(super) fn new(shots: Shots, assumed: Assumptions) -> Self {
        Self {
            shots,
            assumed,
            first: None,
            count: 0,
            span: Duration::ZERO,
            report: Report::default(),
        }
    }

    pub(super) fn finish(self) -> Report {
        let Losses { skipped, gaps, early_end, .. } = self.shots.losses();
        let (is_recording, location) = (self.is_recording(), self.shots.location());
        let Report { mut notes, mut failure } = self.report;
        if skipped > 0 {
            notes.push(format!("skipped {}", counted(skipped, "damaged frame")));
        }
        if gaps > 0 {
            notes.push(format!("frames are missing from the input in {}", counted(gaps, "place")));
        }
        if let Some(rate) = self.assumed.rate {
            let written = rate.time_of(self.count.saturating_sub(1));
            if written.abs_diff(self.span) > rate.time_of(1).max(self.span.mul_f64(TOLERANCE)) {
                notes.push(format!(
                    "the input is uneven, and frames that span {:.3} s are written as {:.3} s; --fps keeps the length",
                    self.span.as_secs_f64(),
                    written.as_secs_f64()
                ));
            }
        }
        match (early_end, self.shots.short_length()) {
            (Some(why), _) if is_recording => {
                failure = Some(anyhow!("{location} ended early: {why}"))
            }
            (Some(why), _) => notes.push(format!("the input ended early: {why}")),
            (None, Some(length)) if is_recording => {
                failure = Some(anyhow!(
                    "{location} ended after {:.3} s, before --duration or --frames was reached",
                    length.as_secs_f64()
                ));
            }
            (None, _) => {}
        }
        Report { notes, failure }
    }

    fn follow(&mut self, info: VideoInfo, time: Duration) {
        let (first, start) = *self.first.get_or_insert((info, time));
        (self.count, self.span) = (self.count + 1, time.saturating_sub(start));
        let [(width, height), (first_width, first_height)] =
            [info, first].map(|it| it.size_as_shown(None, None, 1));
        let stretch = f64::from(width) * f64::from(first_height)
            / (f64::from(height) * f64::from(first_width));
        if self.assumed.shape && (stretch - 1.0).abs() > TOLERANCE {
            self.assumed.shape = false;
            self.report.notes.push(format!(
                "frame {} is shown as {width}x{height}, and is stretched to the shape of the first; --fit contain keeps its own",
                self.count
            ));
        }
        if self.assumed.fields
            && info.tags().is_interlaced()
            && info.tags().field_order != first.tags().field_order
        {
            self.assumed.fields = false;
            self.report.notes.push(format!(
                "frame {} is interlaced unlike the first, and gives only its first field; --deinterlace uses both",
                self.count
            ));
        }
    }

    fn is_recording(&self) -> bool {
        self.shots.location().url().is_some() && self.count > 0
    }
}

impl Iterator for Watch {
    type Item = Result<Shot>;

    fn next(&mut self) -> Option<Self::Item> {
        match self.shots.next()? {
            Ok(shot) => {
                self.follow(shot.frame.info(), shot.time);
                Some(Ok(shot))
            }
            Err(error) if self.is_recording() => {
                self.report.failure = Some(error);
                None
            }
            Err(error) => Some(Err(error)),
        }
    }
}

/// As in `1 frame` and `2 frames`.
pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
