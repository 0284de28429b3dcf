//! A clip that is read a frame at a time.

use std::io;
use std::num::NonZeroU64;

use anyhow::{Context, Result, ensure};
use same_file::Handle;

use super::packed::Packed;
use super::pictures::Pictures;
use super::{Clip, Kind, Location, RawOptions};

/// One kind of file.
pub(super) trait Frames: Send {
    fn clip(&self) -> Clip;

    /// If it is known beforehand.
    fn count(&self) -> Option<u64>;

    /// Moves to the next frame, if there is one and the reader has not `finished`.
    fn advance(&mut self, finished: bool) -> Result<bool>;

    /// Reads that frame, without any padding.
    fn read(&mut self, pixels: &mut [u8]) -> Result<()>;
}

pub(crate) struct Input {
    location: Location,
    identity: Handle,
    frames: Box<dyn Frames>,
    /// How many more are wanted.
    left: u64,
}

impl Input {
    pub(crate) fn open(location: &Location, raw: &RawOptions) -> Result<Self> {
        ensure!(location.kind != Kind::Npy, "arrays are written, but not read");
        raw.check(location.kind)?;
        let (identity, frames): (_, Box<dyn Frames>) = match &location.path {
            Some(name) if location.kind == Kind::Png => {
                let pictures = Pictures::open(name, raw.rate())?;
                (Handle::from_path(pictures.path())?, Box::new(pictures))
            }
            path => {
                let identity = path.as_ref().map_or_else(Handle::stdin, Handle::from_path)?;
                let file = identity.as_file().try_clone()?;
                ensure!(!file.metadata()?.is_dir(), "it is a folder");
                (identity, Box::new(Packed::open(file, location.kind, raw)?))
            }
        };
        Ok(Self { location: location.clone(), identity, frames, left: u64::MAX })
    }

    pub(crate) fn clip(&self) -> Clip {
        self.frames.clip()
    }

    pub(crate) fn identity(&self) -> io::Result<Handle> {
        Handle::from_file(self.identity.as_file().try_clone()?)
    }

    pub(crate) fn limit(&mut self, frames: Option<NonZeroU64>) {
        self.left = frames.map_or(u64::MAX, NonZeroU64::get);
    }

    pub(crate) fn expected_frames(&self) -> Option<u64> {
        self.frames.count().map(|count| count.min(self.left))
    }

    /// Moves to the next frame, if there is one.
    pub(crate) fn advance(&mut self) -> Result<bool> {
        let finished = self.left == 0;
        self.left = self.left.saturating_sub(1);
        self.frames.advance(finished).with_context(|| format!("cannot read {}", self.location))
    }

    /// Reads that frame straight into the caller's memory.
    pub(crate) fn read(&mut self, pixels: &mut [u8]) -> Result<()> {
        self.frames.read(pixels).with_context(|| format!("cannot read {}", self.location))
    }
}
