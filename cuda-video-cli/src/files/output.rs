//! Writes a clip as Y4M, raw frames, PNG pictures or a NumPy array.

use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Seek, Write};
use std::iter;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use cuda_video::VideoInfo;
use same_file::Handle;

use super::originals::Originals;
use super::pattern::Pattern;
use super::staging::Staging;
use super::{Clip, Kind, Location, npy, png, y4m};

const MAX_LINKS: usize = 40;

pub(crate) struct Output {
    location: Location,
    clip: Clip,
    target: Target,
    frames: u64,
}

enum Target {
    /// A pipe or a device, which has no earlier contents to protect.
    Stream(BufWriter<File>),
    File(BufWriter<File>, PathBuf, Staging),
    Sequence(Pattern, Staging),
}

impl Output {
    pub(crate) fn create(location: &Location, clip: Clip, input: Originals) -> Result<Self> {
        let target = Target::open(location, input)?;
        ensure!(
            location.kind != Kind::Npy || matches!(target, Target::File(..)),
            "an array starts with its length, so it needs a regular file"
        );
        Ok(Self { location: location.clone(), clip, target, frames: 0 })
    }

    pub(crate) fn info(&self) -> VideoInfo {
        self.clip.info
    }

    pub(crate) fn write(&mut self, pixels: &[u8]) -> Result<()> {
        self.frames += 1;
        self.try_write(pixels).with_context(|| format!("cannot write {}", self.location))
    }

    /// Until this succeeds, no existing file has changed.
    pub(crate) fn finish(self) -> Result<()> {
        match self.target {
            Target::Stream(_) => Ok(()),
            Target::File(mut file, path, staging) => {
                if self.location.kind == Kind::Npy {
                    file.rewind()?;
                    file.write_all(&npy::header(self.clip.info, self.frames))?;
                }
                drop(file.into_inner()?);
                staging.commit(iter::once(path))
            }
            Target::Sequence(pattern, staging) => {
                staging.commit((1..=self.frames).map(|frame| pattern.path(frame)))
            }
        }
        .with_context(|| format!("cannot write {}", self.location))
    }

    fn try_write(&mut self, pixels: &[u8]) -> Result<()> {
        let file = match &mut self.target {
            Target::Stream(file) | Target::File(file, ..) => {
                ensure!(
                    self.location.kind != Kind::Png || self.frames == 1,
                    "a PNG holds one frame, and the input has more: put %04d in the name, or give --frames 1"
                );
                file
            }
            Target::Sequence(pattern, staging) => {
                &mut BufWriter::new(staging.create(&pattern.path(self.frames))?)
            }
        };
        match self.location.kind {
            Kind::Png => png::write(&mut *file, &self.clip, pixels)?,
            Kind::Compressed => unreachable!("`Kind::format_for` has no format for it"),
            Kind::Raw => file.write_all(pixels)?,
            Kind::Npy => {
                if self.frames == 1 {
                    file.write_all(&npy::header(self.clip.info, 0))?;
                }
                file.write_all(pixels)?;
            }
            Kind::Y4m => {
                if self.frames == 1 {
                    file.write_all(y4m::header(&self.clip).as_bytes())?;
                }
                writeln!(file, "{}", y4m::FRAME)?;
                file.write_all(pixels)?;
            }
        }
        Ok(file.flush()?)
    }
}

impl Target {
    fn open(location: &Location, input: Originals) -> Result<Self> {
        let Some(path) = &location.path else {
            ensure!(
                !io::stdout().is_terminal(),
                "standard output is a terminal; pipe or redirect it"
            );
            let stdout = Handle::stdout()?;
            input.require_distinct(&stdout)?;
            return Ok(Self::Stream(BufWriter::new(stdout.as_file().try_clone()?)));
        };
        if let Some(pattern) = Pattern::find(path).filter(|_| location.kind == Kind::Png) {
            return Ok(Self::Sequence(pattern, Staging::beside(path, input)?));
        }
        if fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
            return Ok(Self::Stream(BufWriter::new(File::options().write(true).open(path)?)));
        }
        // A symbolic link stays, and what it points to is written, whether or not that exists yet.
        let links = iter::successors(Some(path.clone()), |link| {
            Some(link.with_file_name("").join(link.read_link().ok()?))
        });
        let path = links.take(MAX_LINKS).last().unwrap_or_default();
        let staging = Staging::beside(&path, input)?;
        Ok(Self::File(BufWriter::new(staging.create(&path)?), path, staging))
    }
}
