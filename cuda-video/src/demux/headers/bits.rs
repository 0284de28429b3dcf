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
        if bits == 0 { Some(0) } else { self.0.read_var(bits, "").ok() }
    }

    /// An Exp-Golomb code. Signed ones have the same length.
    pub(super) fn code(&mut self) -> Option<u32> {
        self.0.read_ue("").ok()
    }

    /// The width of one of the counters that H.264 and HEVC wrap, from 4 to 16.
    pub(super) fn counter_bits(&mut self) -> Option<u32> {
        self.code().filter(|&extra| extra <= 12).map(|extra| extra + 4)
    }

    pub(super) fn skip(&mut self, bits: u32) -> Option<()> {
        self.0.skip(bits, "").ok()
    }

    pub(super) fn skip_codes(&mut self, count: u32) -> Option<()> {
        (0..count).try_for_each(|_| self.code().map(drop))
    }
}
