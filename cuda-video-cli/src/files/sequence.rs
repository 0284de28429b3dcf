//! Writes numbered pictures, so that they never join those of an earlier clip.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::pattern::Pattern;
use super::staging::Staging;

/// What to do about pictures of an earlier sequence that the new one does not overwrite.
#[derive(Clone, Copy)]
pub(crate) enum Leftovers {
    Refuse,
    Remove,
}

pub(super) struct Sequence {
    pattern: Pattern,
    staging: Staging,
    leftovers: Leftovers,
}

impl Sequence {
    /// With `most_frames`, a refusal comes before the work and not after it.
    pub(super) fn new(
        pattern: Pattern,
        staging: Staging,
        leftovers: Leftovers,
        most_frames: Option<u64>,
    ) -> Result<Self> {
        let sequence = Self { pattern, staging, leftovers };
        sequence.to_remove(most_frames.unwrap_or(u64::MAX))?;
        Ok(sequence)
    }

    /// Pictures count from 1.
    pub(super) fn create(&self, number: u64) -> Result<File> {
        self.staging.create(&self.pattern.path(number))
    }

    /// Puts the pictures in place, and returns their names.
    pub(super) fn commit(self, frames: u64) -> Result<String> {
        let leftovers = self.to_remove(frames)?;
        let written: Vec<_> = (1..=frames).map(|number| self.pattern.path(number)).collect();
        self.staging.commit(written.iter().cloned(), &leftovers)?;
        if !leftovers.is_empty() {
            note!("removed {}", names_of(&leftovers));
        }
        Ok(names_of(&written))
    }

    /// The files that would continue a sequence of `frames` pictures, at either end. Fails unless they may
    /// all go. A file whose number is further off, such as a date, is nobody's leftover.
    fn to_remove(&self, frames: u64) -> Result<Vec<PathBuf>> {
        let existing = self.pattern.existing()?;
        let after = (frames..u64::MAX).map(|it| it + 1).take_while(|it| existing.contains(it));
        let left = existing.contains(&0).then_some(0).into_iter().chain(after);
        let left: Vec<_> = left.map(|number| self.pattern.path(number)).collect();
        for path in &left {
            self.staging.require_replaceable(path)?;
        }
        if matches!(self.leftovers, Leftovers::Refuse) && !left.is_empty() {
            bail!(
                "{} of an earlier sequence would become part of this one: choose another name, or \
                 give `convert` --replace-sequence to remove what is left of that",
                names_of(&left)
            );
        }
        Ok(left)
    }
}

fn names_of(paths: &[PathBuf]) -> String {
    match paths {
        [] => "no file".to_owned(),
        [only] => only.display().to_string(),
        [first, .., last] => format!("{} … {}", first.display(), last.display()),
    }
}
