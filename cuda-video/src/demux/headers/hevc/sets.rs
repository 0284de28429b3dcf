//! HEVC's parameter sets (H.265, 7.3.2), as far as we need them.

use super::references::ReferenceSet;
use crate::demux::Codec;
use crate::demux::headers::bits::Bits;
use crate::demux::headers::shared::{colour, cropped, frame_rate, subsampling};
use crate::demux::headers::{Sampling, Sequence, nal};
use crate::video::FieldOrder;

/// The bits of a profile, before its level.
const PROFILE_BITS: u32 = 88;
const MOST_REFERENCE_SETS: u32 = 64;

pub(in crate::demux::headers) struct Sps {
    pub(in crate::demux::headers) sequence: Sequence,
    pub(super) id: u32,
    /// How many temporal layers there are.
    pub(super) layers: u8,
    pub(super) has_separate_planes: bool,
    /// None if the set is malformed after its bit depth.
    pub(super) ordering: Option<Ordering>,
}

/// How slices name pictures.
pub(super) struct Ordering {
    pub(super) count_bits: u32,
    /// How many decoded pictures wait to be shown.
    pub(super) reordered: u32,
    pub(super) reference_sets: Vec<ReferenceSet>,
}

#[derive(Clone, Copy)]
pub(super) struct Pps {
    pub(super) id: u32,
    pub(super) sps: u32,
    pub(super) has_output_flag: bool,
    pub(super) extra_bits: u32,
}

impl Sps {
    pub(in crate::demux::headers) fn parse(unit: &[u8]) -> Option<Self> {
        let payload = nal::payload(Codec::Hevc, unit)?;
        let bits = &mut Bits::new(&payload);
        bits.skip(4)?;
        let further_layers = bits.number(3)?;
        bits.skip(1)?;
        bits.skip_profiles(further_layers)?;
        let (id, chroma_format) = (bits.code().filter(|&id| id < 16)?, bits.code()?);
        let has_separate_planes = chroma_format == 3 && bits.flag()?;
        let size = (bits.code()?, bits.code()?);
        let visible = Some(cropped(bits, size, subsampling(chroma_format)?)?);
        let sampling = Sampling { chroma_format, depth: bits.code()?.checked_add(8)? };
        let ordering = read_coding_tools(bits, further_layers);
        let mut sequence = Sequence { visible, sampling, ..Sequence::default() };
        if let Some(ordering) = &ordering {
            sequence.is_in_order = ordering.reordered == 0;
            // Decoders overlook a fault from here on.
            let _ = read_usability(bits, &mut sequence);
        }
        Some(Self { sequence, id, layers: further_layers as u8 + 1, has_separate_planes, ordering })
    }
}

impl Pps {
    pub(super) fn parse(unit: &[u8]) -> Option<Self> {
        let payload = nal::payload(Codec::Hevc, unit)?;
        let bits = &mut Bits::new(&payload);
        let (id, sps) = (bits.code().filter(|&id| id < 64)?, bits.code()?);
        bits.skip(1)?;
        Some(Self { id, sps, has_output_flag: bits.flag()?, extra_bits: bits.number(3)? })
    }
}

/// Reads the video usability information (E.2.1).
fn read_usability(bits: &mut Bits<'_>, sequence: &mut Sequence) -> Option<()> {
    let is_present;
    (sequence.colour, is_present) = colour(bits)?;
    is_present.then_some(())?;
    bits.skip(1)?;
    // With `field_seq_flag` each picture is one field. Decoders call it interlaced, but its rows are all of one time.
    sequence.colour.tags.field_order = bits.flag()?.then_some(FieldOrder::Progressive);
    bits.skip(1)?;
    if bits.flag()? {
        bits.skip_codes(4)?; // The default window.
    }
    bits.flag().filter(|&has_clock| has_clock)?;
    sequence.frame_rate = frame_rate(bits, 1);
    Some(())
}

fn read_coding_tools(bits: &mut Bits<'_>, further_layers: u32) -> Option<Ordering> {
    bits.skip_codes(1)?; // The chroma's depth.
    let count_bits = bits.counter_bits()?;
    let orderings = if bits.flag()? { further_layers + 1 } else { 1 };
    bits.skip_codes(3 * orderings - 2)?;
    let reordered = bits.code()?;
    bits.skip_codes(7)?; // The latency, and the sizes of blocks.
    if bits.flag()? && bits.flag()? {
        bits.skip_scaling_lists()?;
    }
    bits.skip(2)?;
    if bits.flag()? {
        // The depths and sizes of raw samples.
        bits.skip(8)?;
        bits.skip_codes(2)?;
        bits.skip(1)?;
    }
    let mut reference_sets = Vec::new();
    for _ in 0..bits.code().filter(|&count| count <= MOST_REFERENCE_SETS)? {
        reference_sets.push(ReferenceSet::read(bits, &reference_sets, false)?);
    }
    if bits.flag()? {
        let long_term_pictures = bits.code()?;
        bits.skip(long_term_pictures.checked_mul(count_bits + 1)?)?;
    }
    bits.skip(2).map(|()| Ordering { count_bits, reordered, reference_sets })
}

impl Bits<'_> {
    fn skip_profiles(&mut self, further_layers: u32) -> Option<()> {
        self.skip(PROFILE_BITS + 8)?;
        let mut rest = if further_layers == 0 { 0 } else { 2 * (8 - further_layers) };
        for _ in 0..further_layers {
            rest += self.number(1)? * PROFILE_BITS + self.number(1)? * 8;
        }
        self.skip(rest)
    }

    fn skip_scaling_lists(&mut self) -> Option<()> {
        for (lists, coefficients) in [(6, 16), (6, 64), (6, 65), (2, 65)] {
            for _ in 0..lists {
                let codes = if self.flag()? { coefficients } else { 1 };
                self.skip_codes(codes)?;
            }
        }
        Some(())
    }
}
