//! H.264's parameter sets (7.3.2), as far as we need them.

use crate::demux::Codec;
use crate::demux::headers::bits::Bits;
use crate::demux::headers::shared::{colour, cropped, frame_rate, subsampling};
use crate::demux::headers::{Sampling, Sequence, nal};

/// The profiles whose sequence parameter sets state the chroma format and the bit depth.
const HIGH_PROFILES: [u32; 13] = [44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244];
const MACROBLOCK: u32 = 16;

#[derive(Clone, Copy, Default)]
pub(in crate::demux::headers) struct Sps {
    pub(in crate::demux::headers) sequence: Sequence,
    pub(super) id: u32,
    pub(super) has_chroma: bool,
    pub(super) has_separate_planes: bool,
    pub(super) frame_num_bits: u32,
    pub(super) order: OrderCount,
    pub(super) allows_gaps: bool,
    pub(super) has_fields: bool,
    /// Whether each pair of macroblocks says if it is coded as fields.
    pub(super) has_adaptive_pairs: bool,
    pub(super) is_444: bool,
    /// How many macroblocks a frame has.
    pub(super) macroblocks: u64,
}

/// How slices give their place in display order: `pic_order_cnt_type`.
#[derive(Clone, Copy, Default)]
pub(super) enum OrderCount {
    LowBits(u32),
    Deltas,
    #[default]
    Implied,
}

#[derive(Clone, Copy)]
pub(super) struct Pps {
    pub(super) sps: u32,
    pub(super) has_bottom_order: bool,
    /// The length of each of the two reference lists, unless a slice overrides it.
    pub(super) references: [u32; 2],
    /// Whether P slices, and B slices, have a table of weights.
    pub(super) is_weighted: [bool; 2],
    pub(super) has_redundant_count: bool,
}

impl Sps {
    pub(in crate::demux::headers) fn parse(unit: &[u8]) -> Option<Self> {
        let payload = nal::payload(Codec::H264, unit)?;
        let bits = &mut Bits::new(&payload);
        let profile = bits.number(8)?;
        bits.skip(16)?;
        let mut sps =
            Self { id: bits.code().filter(|&id| id < 32)?, has_chroma: true, ..Self::default() };
        let (across, down) =
            if HIGH_PROFILES.contains(&profile) { sps.read_high_profile(bits)? } else { (2, 2) };
        sps.frame_num_bits = bits.counter_bits()?;
        let order_type = bits.code()?;
        sps.order = read_order_count(bits, order_type)?;
        sps.sequence.is_in_order = order_type == 2;
        bits.skip_codes(1)?;
        sps.allows_gaps = bits.flag()?;
        let (columns, rows) = (bits.code()?.checked_add(1)?, bits.code()?.checked_add(1)?);
        sps.has_fields = !bits.flag()?;
        let fields = 1 + u32::from(sps.has_fields);
        sps.has_adaptive_pairs = sps.has_fields && bits.flag()?;
        bits.skip(1)?;
        sps.macroblocks = u64::from(columns) * u64::from(rows.checked_mul(fields)?);
        let size = (columns.checked_mul(MACROBLOCK)?, rows.checked_mul(MACROBLOCK * fields)?);
        sps.sequence.visible = Some(cropped(bits, size, (across, down * fields))?);
        sps.sequence.may_hide_pictures = sps.has_fields;
        // Decoders overlook a fault from here on.
        let _ = sps.read_usability(bits);
        Some(sps)
    }

    /// Reads the video usability information (E.1.1).
    fn read_usability(&mut self, bits: &mut Bits<'_>) -> Option<()> {
        let is_present;
        (self.sequence.colour, is_present) = colour(bits)?;
        is_present.then_some(())?;
        if bits.flag()? {
            self.sequence.frame_rate = frame_rate(bits, 2);
            bits.skip(1)?;
        }
        let has_buffer_model = skip_buffer_model(bits)? | skip_buffer_model(bits)?;
        bits.skip(u32::from(has_buffer_model) + 1)?;
        bits.flag().filter(|&has_restrictions| has_restrictions)?;
        bits.skip(1)?;
        bits.skip_codes(4)?;
        let reordered_frames = bits.code()?;
        self.sequence.is_in_order |= reordered_frames == 0;
        Some(())
    }

    /// Reads the fields that only [`HIGH_PROFILES`] have, and returns the chroma subsampling across and down.
    fn read_high_profile(&mut self, bits: &mut Bits<'_>) -> Option<(u32, u32)> {
        let chroma_format = bits.code()?;
        self.is_444 = chroma_format == 3;
        self.has_separate_planes = self.is_444 && bits.flag()?;
        self.has_chroma = chroma_format != 0 && !self.has_separate_planes;
        self.sequence.sampling = Sampling { chroma_format, depth: bits.code()?.checked_add(8)? };
        bits.skip_codes(1)?; // The chroma's depth.
        self.sequence.beyond_nvdec = bits.flag()?.then_some("lossless H.264");
        if bits.flag()? {
            for list in 0..if chroma_format == 3 { 12 } else { 8 } {
                if bits.flag()? {
                    skip_scaling_list(bits, if list < 6 { 16 } else { 64 })?;
                }
            }
        }
        subsampling(chroma_format)
    }
}

impl Pps {
    /// Returns the set's ID, and the set itself unless it is malformed or has slice groups, which nothing uses.
    pub(super) fn parse(unit: &[u8]) -> Option<(u32, Option<Self>)> {
        let payload = nal::payload(Codec::H264, unit)?;
        let bits = &mut Bits::new(&payload);
        Some((bits.code().filter(|&id| id < 256)?, Self::read(bits)))
    }

    fn read(bits: &mut Bits<'_>) -> Option<Self> {
        let sps = bits.code()?;
        bits.skip(1)?;
        let has_bottom_order = bits.flag()?;
        bits.code().filter(|&further_groups| further_groups == 0)?;
        let references = [bits.code()?.checked_add(1)?, bits.code()?.checked_add(1)?];
        let is_weighted = [bits.flag()?, bits.number(2)? == 1];
        bits.skip_codes(3)?;
        bits.skip(2)?;
        Some(Self {
            sps,
            has_bottom_order,
            references,
            is_weighted,
            has_redundant_count: bits.flag()?,
        })
    }
}

/// Skips a scaling list, which a scale of zero ends early.
fn skip_scaling_list(bits: &mut Bits<'_>, length: u32) -> Option<()> {
    let mut scale = 8u8;
    for _ in 0..length {
        let code = bits.code()?;
        let step = code.div_ceil(2) as u8;
        scale = if code % 2 == 1 { scale.wrapping_add(step) } else { scale.wrapping_sub(step) };
        if scale == 0 {
            break;
        }
    }
    Some(())
}

/// Skips the hypothetical reference decoder's parameters (E.1.2). Returns whether they were present.
fn skip_buffer_model(bits: &mut Bits<'_>) -> Option<bool> {
    if !bits.flag()? {
        return Some(false);
    }
    let further_buffers = bits.code()?;
    bits.skip(8)?;
    for _ in 0..=further_buffers {
        bits.skip_codes(2)?;
        bits.skip(1)?;
    }
    bits.skip(20).map(|()| true)
}

fn read_order_count(bits: &mut Bits<'_>, order_type: u32) -> Option<OrderCount> {
    match order_type {
        0 => bits.counter_bits().map(OrderCount::LowBits),
        1 => {
            let are_deltas_zero = bits.flag()?;
            bits.skip_codes(2)?;
            let cycle = bits.code()?;
            bits.skip_codes(cycle)?;
            Some(if are_deltas_zero { OrderCount::Implied } else { OrderCount::Deltas })
        }
        2 => Some(OrderCount::Implied),
        _ => None,
    }
}
