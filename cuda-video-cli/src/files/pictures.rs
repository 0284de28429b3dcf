//! Reads one PNG picture, or a numbered sequence of them, as a clip.

use std::iter;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::input::Frames;
use super::pattern::Pattern;
use super::png::Picture;
use super::{Clip, Ratio};

pub(super) struct Pictures {
    clip: Clip,
    path: PathBuf,
    /// With the number of `path`.
    sequence: Option<(Pattern, u64)>,
    started: bool,
}

impl Pictures {
    /// A sequence starts at 0 or 1, and ends before the first number that is missing.
    pub(super) fn open(name: &Path, rate: Ratio) -> Result<Self> {
        let sequence = Pattern::find(name).filter(|_| !name.exists()).map(|pattern| {
            let first = u64::from(!pattern.path(0).exists());
            (pattern, first)
        });
        let path =
            sequence.as_ref().map_or(name.to_owned(), |(pattern, first)| pattern.path(*first));
        let mut clip = Picture::open(&path).map(|picture| picture.clip);
        if sequence.is_some() {
            clip = clip.with_context(|| path.display().to_string());
        }
        Ok(Self { clip: Clip { rate: Some(rate), ..clip? }, path, sequence, started: false })
    }

    /// The regular files that are still to be read.
    pub(super) fn files(&self) -> impl Iterator<Item = PathBuf> {
        let later = self.sequence.iter().flat_map(|(pattern, number)| {
            (number + 1..).map(|number| pattern.path(number)).take_while(|path| path.exists())
        });
        iter::once(self.path.clone()).chain(later).filter(|path| path.is_file())
    }
}

impl Frames for Pictures {
    fn clip(&self) -> Clip {
        self.clip
    }

    fn count(&self) -> Option<u64> {
        self.sequence.is_none().then_some(1)
    }

    fn advance(&mut self, finished: bool) -> Result<bool> {
        if !std::mem::replace(&mut self.started, true) {
            return Ok(true);
        }
        let Some((pattern, number)) = self.sequence.as_mut().filter(|_| !finished) else {
            return Ok(false);
        };
        *number += 1;
        self.path = pattern.path(*number);
        Ok(self.path.try_exists()?)
    }

    fn read(&mut self, pixels: &mut [u8]) -> Result<()> {
        let read = Picture::open(&self.path).and_then(|picture| {
            let (found, first) = (picture.clip.info, self.clip.info);
            ensure!(
                found == first,
                "its size, format or tags differ from the first picture's: {found} against {first}"
            );
            picture.read(pixels)
        });
        match self.sequence {
            Some(_) => read.with_context(|| self.path.display().to_string()),
            None => read,
        }
    }
}
