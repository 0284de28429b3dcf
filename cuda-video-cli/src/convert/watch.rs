//! Follows the frames of a conversion, to tell the user where the output falls short of the input.

use anyhow::{Error, Result, anyhow};
use cuda_video::decode::Losses;

use crate::files::{Shot, Shots};

/// What the user is to be told once the output is written.
#[derive(Default)]
pub(super) struct Report {
    pub(super) notes: Vec<String>,
    /// Why a URL's recording is incomplete. It cannot be made again, so what there is of it is kept.
    pub(super) failure: Option<Error>,
}

pub(super) struct Watch {
    shots: Shots,
    /// How many frames have passed.
    count: u64,
    report: Report,
}

impl Watch {
    pub(super) fn new(shots: Shots) -> Self {
        Self { shots, count: 0, report: Report::default() }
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

    fn is_recording(&self) -> bool {
        self.shots.location().url().is_some() && self.count > 0
    }
}

impl Iterator for Watch {
    type Item = Result<Shot>;

    fn next(&mut self) -> Option<Self::Item> {
        match self.shots.next()? {
            Ok(shot) => {
                self.count += 1;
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
