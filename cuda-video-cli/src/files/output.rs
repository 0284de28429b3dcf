//! Writes a clip as Y4M, raw frames, PNG or JPEG pictures or a NumPy array.

use std::fs::{self, File};
use std::io::{BufWriter, IsTerminal, Seek, Write};
use std::iter;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, ensure};
use cuda_video::VideoInfo;
use same_file::Handle;

use super::originals::Originals;
use super::sequence::{Leftovers, Sequence};
use super::staging::Staging;
use super::{Clip, Input, Kind, Location, jpeg, npy, png, y4m};

const MAX_LINKS: usize = 40;

/// The user's choices of how files are written.
#[derive(Clone, Copy)]
pub(crate) struct Writing {
    pub(crate) leftovers: Leftovers,
    /// Whether the input cannot be read again, so that a refusal at the end would lose it.
    pub(crate) is_recording: bool,
    /// JPEG's, from 1 to 100.
    pub(crate) quality: u8,
}

impl Default for Writing {
    fn default() -> Self {
        Self { leftovers: Leftovers::Refuse, is_recording: false, quality: 90 }
    }
}

pub(crate) struct Output {
    quality: u8,
    location: Location,
    clip: Clip,
    target: Target,
    /// How many have been written.
    frames: AtomicU64,
}

enum Target {
    /// A pipe, a device, or a file that the caller has opened. It is written as it comes.
    Stream(File),
    File(File, PathBuf, Staging),
    Sequence(Sequence),
}

impl Output {
    pub(crate) fn create(
        location: &Location,
        clip: Clip,
        input: &Input,
        writing: Writing,
    ) -> Result<Self> {
        let target = Target::open(location, input, writing)?;
        ensure!(
            location.kind != Kind::Npy || matches!(target, Target::File(..)),
            "an array starts with its length, so it needs a regular file"
        );
        Ok(Self {
            quality: writing.quality,
            location: location.clone(),
            clip,
            target,
            frames: AtomicU64::new(0),
        })
    }

    pub(crate) fn info(&self) -> VideoInfo {
        self.clip.info
    }

    /// Whether each frame has a file of its own, so that threads can write several at once and in any order.
    pub(crate) fn is_sequence(&self) -> bool {
        matches!(self.target, Target::Sequence(_))
    }

    /// Frames are numbered from 1.
    pub(crate) fn write(&self, number: u64, pixels: &[u8]) -> Result<()> {
        self.frames.fetch_add(1, Relaxed);
        self.try_write(number, pixels).with_context(|| format!("cannot write {}", self.location))
    }

    pub(crate) fn frames(&self) -> u64 {
        self.frames.load(Relaxed)
    }

    /// Until this succeeds, no existing file has changed. Returns the names that were written.
    pub(crate) fn finish(self) -> Result<String> {
        let frames = self.frames();
        match self.target {
            Target::Stream(_) => Ok(self.location.to_string()),
            Target::File(mut file, path, staging) => {
                if self.location.kind == Kind::Npy {
                    file.rewind()?;
                    file.write_all(&npy::header(self.clip.info, frames))?;
                }
                drop(file);
                staging.commit(iter::once(path), &[]).map(|()| self.location.to_string())
            }
            Target::Sequence(sequence) => sequence.commit(frames),
        }
        .with_context(|| format!("cannot write {}", self.location))
    }

    fn try_write(&self, number: u64, pixels: &[u8]) -> Result<()> {
        let file = match &self.target {
            Target::Stream(file) | Target::File(file, ..) => {
                ensure!(
                    !self.location.kind.is_picture() || number == 1,
                    "a picture holds one frame, and the input has more: put %04d in the name, or give --frames 1"
                );
                file
            }
            Target::Sequence(sequence) => &sequence.create(number)?,
        };
        let file = &mut BufWriter::new(file);
        match self.location.kind {
            Kind::Png => png::write(&mut *file, self.clip.info, pixels)?,
            Kind::Jpeg => jpeg::write(&mut *file, self.clip.info, pixels, self.quality)?,
            Kind::Compressed => unreachable!("`Location::format_for` has no format for it"),
            Kind::Raw => file.write_all(pixels)?,
            Kind::Npy => {
                if number == 1 {
                    file.write_all(&npy::header(self.clip.info, 0))?;
                }
                file.write_all(pixels)?;
            }
            Kind::Y4m => {
                if number == 1 {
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
    fn open(location: &Location, input: &Input, writing: Writing) -> Result<Self> {
        let originals = input.originals.clone();
        let Some(path) = &location.path else {
            return Self::stream(&Handle::stdout()?, &originals);
        };
        if let Some(pattern) = location.pattern.clone() {
            let staging = Staging::beside(path, originals)?;
            // A recording may end after any frame.
            let frames = if writing.is_recording { Some(0) } else { input.expected_frames() };
            return Sequence::new(pattern, staging, writing.leftovers, frames).map(Self::Sequence);
        }
        // A symbolic link stays, and what it points to is written, whether or not that exists yet.
        let links = iter::successors(Some(path.clone()), |link| {
            Some(link.with_file_name("").join(link.read_link().ok()?))
        });
        let mut links: Vec<_> = links.take(MAX_LINKS).collect();
        if links.iter().any(|link| is_descriptor(link)) {
            // Standard output's own descriptor shares the shell's position, and may not open by name.
            let file = match is_stdout(path) {
                true => Handle::stdout()?,
                false => Handle::from_file(File::options().append(true).open(path)?)?,
            };
            return Self::stream(&file, &originals);
        }
        if fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
            return Ok(Self::Stream(File::options().write(true).open(path)?));
        }
        let path = links.pop().unwrap_or_default();
        let staging = Staging::beside(&path, originals)?;
        Ok(Self::File(staging.create(&path)?, path, staging))
    }

    fn stream(output: &Handle, input: &Originals) -> Result<Self> {
        ensure!(!output.as_file().is_terminal(), "the output is a terminal; pipe or redirect it");
        input.require_distinct(output)?;
        Ok(Self::Stream(output.as_file().try_clone()?))
    }
}

/// Whether it names a file that a process has open, as `/dev/stdout` comes to.
fn is_descriptor(path: &Path) -> bool {
    let folder = path.with_file_name("").canonicalize();
    folder
        .is_ok_and(|it| it == Path::new("/dev/fd") || it.starts_with("/proc") && it.ends_with("fd"))
}

#[cfg(unix)]
fn is_stdout(path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;

    let identity = |path: &Path| fs::metadata(path).ok().map(|it| (it.dev(), it.ino()));
    identity(path) == identity(Path::new("/dev/stdout"))
}

#[cfg(not(unix))]
fn is_stdout(_: &Path) -> bool {
    false
}
