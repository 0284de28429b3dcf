//! Files that hold pixels as they are.

use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use cuda_video::{Frame, Ratio};

use super::shot::Uploader;
use super::walk::Walkable;
use super::{Clip, Rate};

/// One kind of file that holds pixels.
pub(crate) trait Pixels: Send {
    fn clip(&self) -> Clip;

    /// How many frames it has, or a few more, if its length tells.
    fn estimate(&self) -> Option<u64>;

    /// Finds its frames, which may take a pass over the file, and goes back to its start. None for a pipe.
    fn survey(&mut self) -> Result<Option<Census>>;

    /// Goes to just before one of the frames that the survey found.
    fn go_to(&mut self, index: u64) -> Result<()>;

    /// Tells which frames will be read after the next one, if they may not be those that follow it.
    fn foresee(&mut self, _indices: &mut dyn Iterator<Item = u64>) {}

    /// Moves to the next frame, if there is one. If the reader has `finished`, it only checks that one may start here.
    fn advance(&mut self, finished: bool) -> Result<bool>;

    /// Reads that frame, without any padding. It need not be read.
    fn read(&mut self, pixels: &mut [u8]) -> Result<()>;
}

#[derive(Clone, Copy)]
pub(crate) struct Census {
    /// How many whole frames there are.
    pub(crate) frames: u64,
    /// Whether nothing else follows them.
    pub(crate) is_sound: bool,
}

/// Such a file, whose frames come at a constant rate.
pub(super) struct Timed {
    pixels: Box<dyn Pixels>,
    rate: Ratio,
    count: u64,
}

impl Timed {
    pub(super) fn new(pixels: Box<dyn Pixels>, rate: Ratio) -> Self {
        Self { pixels, rate, count: 0 }
    }
}

impl Walkable for Timed {
    fn advance(&mut self) -> Result<Option<Range<Duration>>> {
        self.count += 1;
        Ok(self.pixels.advance(false)?.then(|| self.rate.span_of(self.count - 1)))
    }

    fn take(&mut self, uploader: &Uploader) -> Result<Frame> {
        uploader.upload(|bytes| self.pixels.read(bytes))
    }

    fn finish(&mut self) -> Result<()> {
        self.pixels.advance(true).map(drop)
    }
}
