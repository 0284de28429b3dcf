//! Files that hold pixels as they are.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, bail};
use cuda_video::Frame;

use super::shot::Uploader;
use super::walk::Sequence;
use super::{Clip, DEFAULT_RATE, Ratio};
use crate::selection::Selection;

/// One kind of file that holds pixels.
pub(crate) trait Pixels: Send {
    fn clip(&self) -> Clip;

    /// How many frames it has, or a few more, if that is known beforehand. Only such a file can go back.
    fn count(&self) -> Option<u64>;

    /// As [`count`](Self::count), but exact, which may take a pass over the file.
    fn exact_count(&mut self) -> Result<Option<u64>> {
        Ok(self.count())
    }

    /// Moves to the next frame, if there is one and the reader has not `finished`.
    fn advance(&mut self, finished: bool) -> Result<bool>;

    /// Reads that frame, without any padding. It need not be read.
    fn read(&mut self, pixels: &mut [u8]) -> Result<()>;

    /// Goes back to before the first frame.
    fn rewind(&mut self) -> Result<()>;
}

/// A file of pixels, whose frames come at a constant rate.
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

impl Sequence for Timed {
    fn advance(&mut self, finished: bool) -> Result<Option<Range<Duration>>> {
        self.count += 1;
        Ok(self.pixels.advance(finished)?.then(|| self.rate.span_of(self.count - 1)))
    }

    fn take(&mut self, uploader: &Uploader) -> Result<Frame> {
        uploader.upload(|bytes| self.pixels.read(bytes))
    }

    fn can_rewind(&self) -> bool {
        self.pixels.count().is_some()
    }

    fn rewind(&mut self) -> Result<()> {
        self.count = 0;
        self.pixels.rewind()
    }
}

/// How many frames will come, if the file's length tells. Fails if it shows that the selection is wrong.
pub(super) fn count_selected(pixels: &dyn Pixels, selection: &Selection) -> Result<Option<u64>> {
    let (Some(count), rate) = (pixels.count(), pixels.clip().rate.unwrap_or(DEFAULT_RATE)) else {
        return Ok(None);
    };
    if let Some(index) = selection.listed().iter().find(|&&index| index >= count) {
        bail!("there is no frame {index}, as its last is {}", count.saturating_sub(1));
    }
    match selection.shots(rate, (0..count).map(|index| rate.span_of(index))).len() {
        0 if count > 0 => bail!(selection.why_empty(Some(rate.time_of(count)))),
        selected => Ok(Some(selected as u64)),
    }
}
