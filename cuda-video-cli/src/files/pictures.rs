//! Reads one PNG or JPEG picture, or a numbered sequence of them, as a clip.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use cuda_video::{Ratio, Tags, VideoInfo};

use super::ahead::Ahead;
use super::pattern::Pattern;
use super::pixels::{Census, Pixels};
use super::{Clip, Rate, jpeg, png};
use crate::selection::Selection;

/// Fills a frame with no padding.
type ReadPixels = Box<dyn FnOnce(&mut [u8]) -> Result<()>>;

/// A picture whose header has been read.
pub(super) struct Picture {
    pub(super) info: VideoInfo,
    /// Why its colour cannot be converted, if it cannot.
    pub(super) lacking: Option<String>,
    pub(super) read: ReadPixels,
}

impl Picture {
    /// `overrides` are the user's tags, which excuse a colour that cannot be understood.
    fn open(path: &Path, overrides: Tags) -> Result<Self> {
        ensure!(path.metadata()?.is_file(), "it is not a regular file");
        let mut start = Vec::new();
        File::open(path)?.take(jpeg::SIGNATURE.len() as u64).read_to_end(&mut start)?;
        if start == jpeg::SIGNATURE {
            jpeg::open(path, overrides)
        } else {
            png::open(path, overrides)
        }
    }
}

pub(super) struct Pictures {
    clip: Clip,
    paths: Vec<PathBuf>,
    /// How many of them have been reached.
    reached: usize,
    is_sequence: bool,
    overrides: Tags,
    ahead: Ahead<Result<Vec<u8>>>,
    /// The indices that will be read after the next, if they have been told.
    foreseen: Option<Vec<usize>>,
}

impl Pictures {
    /// No number may be missing in a sequence, as far as the `selection` goes.
    pub(super) fn open(
        name: &Path,
        rate: Ratio,
        overrides: Tags,
        selection: &Selection,
    ) -> Result<Self> {
        let pattern = Pattern::find(name).filter(|_| !name.exists());
        let is_sequence = pattern.is_some();
        let paths = pattern.map_or(Ok(vec![name.to_owned()]), |it| list(&it, rate, selection))?;
        let first = naming(&paths[0], is_sequence, Picture::open(&paths[0], overrides))?;
        let clip = Clip { info: first.info, rate: Some(rate) };
        Ok(Self {
            clip,
            paths,
            reached: 0,
            is_sequence,
            overrides,
            foreseen: None,
            ahead: Ahead::new(first.info.packed_size()),
        })
    }

    /// Its regular files.
    pub(super) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.paths.iter().filter(|path| path.is_file())
    }
}

/// A sequence's files, of which there is at least one. It starts at 0 or 1.
fn list(pattern: &Pattern, rate: Ratio, selection: &Selection) -> Result<Vec<PathBuf>> {
    let numbers = pattern.existing()?;
    ensure!(!numbers.is_empty(), "there is no {}", pattern.path(1).display());
    let first = u64::from(!numbers.contains(&0));
    let gap = (first..).zip(&numbers).find(|&(expected, &found)| expected != found);
    let is_reached = |index| {
        let picks =
            selection.picks(rate, (0..numbers.len() as u64).map(|index| rate.span_of(index)));
        !picks.is_ok_and(|picks| picks.iter().all(|pick| pick.index < index))
    };
    if let Some((missing, &next)) = gap.filter(|(missing, _)| is_reached(missing - first)) {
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

    fn estimate(&self) -> Option<u64> {
        Some(self.paths.len() as u64)
    }

    fn survey(&mut self) -> Result<Option<Census>> {
        Ok(Some(Census { frames: self.paths.len() as u64, is_sound: true }))
    }

    fn go_to(&mut self, index: u64) -> Result<()> {
        self.reached = index as usize;
        Ok(())
    }

    fn foresee(&mut self, indices: &mut dyn Iterator<Item = u64>) {
        self.foreseen = Some(indices.take(self.ahead.most_reach).map(|it| it as usize).collect());
    }

    fn advance(&mut self, finished: bool) -> Result<bool> {
        let has_more = !finished && self.reached < self.paths.len();
        self.reached += usize::from(has_more);
        Ok(has_more)
    }

    fn read(&mut self, pixels: &mut [u8]) -> Result<()> {
        let (paths, first, overrides, is_sequence) =
            (&self.paths, self.clip.info, self.overrides, self.is_sequence);
        let job = |index: usize| {
            let path = paths[index].clone();
            move || naming(&path, is_sequence, decode(&path, overrides, first))
        };
        let following = || (self.reached..paths.len()).take(self.ahead.most_reach).collect();
        let upcoming = self.foreseen.take().unwrap_or_else(following);
        let decoded = self.ahead.get(self.reached - 1, upcoming.into_iter(), job);
        decoded.map(|decoded| pixels.copy_from_slice(&decoded))
    }
}

/// A picture's pixels with no padding. It must be like the `first`.
fn decode(path: &Path, overrides: Tags, first: VideoInfo) -> Result<Vec<u8>> {
    let Picture { info: found, lacking, read } = Picture::open(path, overrides)?;
    ensure!(
        (found.format(), found.width(), found.height())
            == (first.format(), first.width(), first.height()),
        "its size or format differs from the first picture's: {found} against {first}"
    );
    ensure!(
        Tags { pixel_aspect: first.tags().pixel_aspect, ..found.tags() } == first.tags(),
        "its colour differs from the first picture's; give --in-primaries and --in-transfer"
    );
    if let Some(why) = lacking {
        bail!(why);
    }
    let mut pixels = vec![0; first.packed_size()];
    read(&mut pixels).map(|()| pixels)
}
