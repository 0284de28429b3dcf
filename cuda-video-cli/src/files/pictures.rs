//! Reads one PNG picture, or a numbered sequence of them, as a clip.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use cuda_video::Tags;

use super::pattern::Pattern;
use super::pixels::Pixels;
use super::png::Picture;
use super::{Clip, Ratio};

pub(super) struct Pictures {
    clip: Clip,
    paths: Vec<PathBuf>,
    /// How many of them have been reached.
    reached: usize,
    is_sequence: bool,
    overrides: Tags,
}

impl Pictures {
    /// No number may be missing among the first `wanted` pictures of a sequence.
    pub(super) fn open(name: &Path, rate: Ratio, overrides: Tags, wanted: u64) -> Result<Self> {
        let pattern = Pattern::find(name).filter(|_| !name.exists());
        let is_sequence = pattern.is_some();
        let paths = pattern.map_or(Ok(vec![name.to_owned()]), |it| list(&it, wanted))?;
        let first = naming(&paths[0], is_sequence, Picture::open(&paths[0], overrides))?;
        let clip = Clip { rate: Some(rate), ..first.clip };
        Ok(Self { clip, paths, reached: 0, is_sequence, overrides })
    }

    /// Its regular files.
    pub(super) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.paths.iter().filter(|path| path.is_file())
    }
}

/// A sequence's files, of which there is at least one. It starts at 0 or 1.
fn list(pattern: &Pattern, wanted: u64) -> Result<Vec<PathBuf>> {
    let numbers = pattern.existing()?;
    ensure!(!numbers.is_empty(), "there is no {}", pattern.path(1).display());
    let first = u64::from(!numbers.contains(&0));
    let gap = (first..).zip(&numbers).find(|&(expected, &found)| expected != found);
    if let Some((missing, &next)) = gap.filter(|(missing, _)| missing - first < wanted) {
        bail!(
            "the sequence has a gap: {} is missing, and {} is there",
            pattern.path(missing).display(),
            pattern.path(next).display()
        );
    }
    Ok(numbers.into_iter().map(|number| pattern.path(number)).collect())
}

/// An error has the input's name already, which for a sequence does not say which picture is at fault.
fn naming<T>(path: &Path, is_sequence: bool, result: Result<T>) -> Result<T> {
    if is_sequence { result.with_context(|| path.display().to_string()) } else { result }
}

impl Pixels for Pictures {
    fn clip(&self) -> Clip {
        self.clip
    }

    fn count(&self) -> Option<u64> {
        Some(self.paths.len() as u64)
    }

    fn advance(&mut self, finished: bool) -> Result<bool> {
        let has_more = !finished && self.reached < self.paths.len();
        self.reached += usize::from(has_more);
        Ok(has_more)
    }

    fn read(&mut self, pixels: &mut [u8]) -> Result<()> {
        let path = &self.paths[self.reached - 1];
        let read = Picture::open(path, self.overrides).and_then(|picture| {
            let (found, first) = (picture.clip.info, self.clip.info);
            ensure!(
                (found.format(), found.width(), found.height())
                    == (first.format(), first.width(), first.height()),
                "its size or format differs from the first picture's: {found} against {first}"
            );
            ensure!(
                found == first,
                "its colour differs from the first picture's; give --in-primaries and --in-transfer"
            );
            picture.read(pixels)
        });
        naming(path, self.is_sequence, read)
    }

    fn rewind(&mut self) -> Result<()> {
        self.reached = 0;
        Ok(())
    }
}
