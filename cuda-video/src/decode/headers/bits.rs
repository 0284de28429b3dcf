//! Reads fields of any number of bits, and gives nothing past the end.

use h264_reader::rbsp::{BitRead, BitReader};

pub(super) struct Bits<'a>(BitReader<&'a [u8]>);

impl<'a> Bits<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self(BitReader::new(bytes))
    }

    pub(super) fn flag(&mut self) -> Option<bool> {
        self.0.read_bit("").ok()
    }

    pub(super) fn number(&mut self, bits: u32) -> Option<u32> {
        self.0.read_var(bits, "").ok()
    }

    /// An Exp-Golomb code. Signed ones have the same length.
    pub(super) fn code(&mut self) -> Option<u32> {
        self.0.read_ue("").ok()
    }

    pub(super) fn skip(&mut self, bits: u32) -> Option<()> {
        self.0.skip(bits, "").ok()
    }

    pub(super) fn skip_codes(&mut self, count: u32) -> Option<()> {
        (0..count).try_for_each(|_| self.code().map(drop))
    }
}
