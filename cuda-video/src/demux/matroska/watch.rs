//! Walks a file that another demuxer reads, to see where that passes over damage.

use super::DAMAGED_END;
use super::elements::Elements;
use crate::demux::{Parsed, Reader};

/// The most bytes that an element's ID and size take.
const MOST_HEADER_BYTES: u64 = 12;

pub(in crate::demux) struct Watch(Elements);

impl Watch {
    pub(in crate::demux) fn new(reader: Reader) -> Self {
        Self(Elements::new(reader))
    }

    /// Moves to the block whose body is at `position`, and returns whether damage was passed over on the way. An error
    /// is left for [`finish`](Self::finish) to meet again.
    pub(in crate::demux) fn skips_before(&mut self, position: u64) -> bool {
        while self.0.start() + MOST_HEADER_BYTES < position && matches!(self.0.next(), Ok(Some(_)))
        {
        }
        std::mem::take(&mut self.0.has_skipped)
    }

    pub(in crate::demux) fn finish(mut self) -> Parsed<()> {
        while self.0.next()?.is_some() {}
        if self.0.has_skipped { Err(DAMAGED_END.into()) } else { Ok(()) }
    }
}
