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
        self.staging.commit((1..=frames).map(|number| self.pattern.path(number)), &leftovers)?;
        let [first, last] = [1, frames].map(|it| self.pattern.path(it).display().to_string());
        Ok(match frames {
            0 => "no file".to_owned(),
            1 => first,
            _ => format!("{first} … {last}"),
        })
    }

    /// The files that would be left beside a sequence of `frames` pictures. Fails unless they may all go.
    fn to_remove(&self, frames: u64) -> Result<Vec<PathBuf>> {
        let left = self.pattern.existing()?.into_iter().filter(|it| !(1..=frames).contains(it));
        let left: Vec<_> = left.map(|number| self.pattern.path(number)).collect();
        for path in &left {
            self.staging.require_replaceable(path)?;
        }
        if let (Leftovers::Refuse, Some(first)) = (self.leftovers, left.first()) {
            bail!(
                "{} is of an earlier sequence, and would become part of this one: choose another \
                 name, or give `convert` --replace-sequence to remove that sequence",
                first.display()
            );
        }
        Ok(left)
    }
}
