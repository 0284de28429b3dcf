//! AV1's open bitstream units: its sequence header, and the start of each frame's (5.3, 5.5 and 5.9).

use super::bits::Bits;
use super::{Headers, Picture, Sampling, Sequence};
use crate::demux::colour::Colour;
use crate::demux::peaks;

/// The kinds of unit.
const SEQUENCE_HEADER: u8 = 1;
const FRAME_HEADER: u8 = 3;
const METADATA: u8 = 5;
const FRAME: u8 = 6;
/// The kinds of metadata (6.7.1).
const LIGHT_LEVELS: u8 = 1;
const MASTERING_DISPLAY: u8 = 2;
/// The bits of a unit's first byte.
const HAS_EXTENSION: u8 = 0x04;
const HAS_SIZE: u8 = 0x02;

#[derive(Default)]
pub(super) struct Stream {
    /// None before the first sequence header.
    syntax: Option<FrameSyntax>,
}

/// What the sequence header says about the fields at the start of a frame's header.
#[derive(Default)]
struct FrameSyntax {
    /// Whether every frame is a key frame with a reduced header.
    is_still: bool,
    /// `allow_screen_content_tools`, if frames do not state it.
    screen_content: Option<bool>,
    /// Whether a frame of screen content has `force_integer_mv`.
    chooses_integer_motion: bool,
    /// The bits of the frame's ID and of its order hint.
    number_bits: u32,
    /// With a decoder model, the bits of the base layer's removal times.
    removal_bits: Option<u32>,
}

impl FrameSyntax {
    /// Whether nothing after this frame refers to anything before it (5.9.2).
    fn is_clean_start(&self, bits: &mut Bits<'_>) -> Option<bool> {
        // `show_existing_frame` is 0, and `frame_type` is KEY_FRAME.
        let is_key = bits.number(3)? == 0;
        if self.is_still || !is_key || bits.flag()? {
            return Some(self.is_still || is_key);
        }
        // A hidden key frame is a start if it replaces every reference. One that is sent ahead replaces only one.
        bits.skip(3)?;
        let is_screen_content = self.screen_content.or_else(|| bits.flag())?;
        bits.skip(u32::from(is_screen_content && self.chooses_integer_motion))?;
        bits.skip(self.number_bits + 1)?;
        if let Some(removal_bits) = self.removal_bits
            && bits.flag()?
        {
            bits.skip(removal_bits)?;
        }
        Some(bits.number(8)? == 0xff)
    }
}

impl Stream {
    /// A temporal unit has one frame that is shown, after any that are not.
    pub(super) fn scan(&mut self, headers: &mut Headers, mut data: &[u8]) -> Option<Picture> {
        while !data.is_empty() {
            let start = data;
            let Some((kind, body)) = take_unit(&mut data) else { return Some(Picture::PLAIN) };
            if kind == SEQUENCE_HEADER
                && let Some((syntax, sequence)) = read_sequence(&mut Bits::new(body))
            {
                (self.syntax, headers.sequence) = (Some(syntax), sequence);
                headers.store((0, 0), [&[], &start[..start.len() - data.len()]]);
            }
            if let (METADATA, [which @ (LIGHT_LEVELS | MASTERING_DISPLAY), record @ ..]) =
                (kind, body)
            {
                match *which {
                    LIGHT_LEVELS => headers.peaks[1] = peaks::max_cll(record),
                    _ => headers.peaks[0] = peaks::mastering_peak(record, peaks::AOM_UNIT),
                }
                headers.store(
                    (Headers::PEAKS, (*which).into()),
                    [&[], &start[..start.len() - data.len()]],
                );
            }
            if matches!(kind, FRAME_HEADER | FRAME) {
                let is_start = |it: &FrameSyntax| it.is_clean_start(&mut Bits::new(body));
                return Some(Picture::key_if(
                    self.syntax.as_ref().and_then(is_start) == Some(true),
                ));
            }
        }
        None
    }
}

/// Takes a unit off `data`, and returns its kind and its body.
fn take_unit<'a>(data: &mut &'a [u8]) -> Option<(u8, &'a [u8])> {
    let header = *data.split_off_first()?;
    data.split_off(..usize::from(header & HAS_EXTENSION != 0))?;
    let mut size = data.len();
    if header & HAS_SIZE != 0 {
        // The size is in LEB128: seven bits a byte, the lowest first.
        let length = data.iter().take(8).position(|byte| byte >> 7 == 0)? + 1;
        let bytes = data.split_off(..length)?.iter();
        size = bytes.rfold(0u64, |sum, byte| sum << 7 | u64::from(byte & 0x7f)).try_into().ok()?;
    }
    Some((header >> 3 & 0xf, data.split_off(..size)?))
}

/// Reads a sequence header (5.5).
fn read_sequence(bits: &mut Bits<'_>) -> Option<(FrameSyntax, Sequence)> {
    let profile = bits.number(3)?;
    bits.skip(1)?;
    let is_reduced = bits.flag()?;
    let mut syntax = FrameSyntax { is_still: is_reduced, ..FrameSyntax::default() };
    if is_reduced { bits.skip(5) } else { read_operating_points(bits, &mut syntax) }?;
    let size_bits = (bits.number(4)? + 1, bits.number(4)? + 1);
    let largest = (bits.number(size_bits.0)? + 1, bits.number(size_bits.1)? + 1);
    if !is_reduced && bits.flag()? {
        syntax.number_bits = bits.number(4)? + bits.number(3)? + 3;
    }
    bits.skip(3)?;
    if !is_reduced {
        read_inter_tools(bits, &mut syntax)?;
    }
    bits.skip(3)?;
    let is_deep = bits.flag()?;
    let is_twelve_bit = is_deep && profile == 2 && bits.flag()?;
    let depth = 8 + 2 * (u32::from(is_deep) + u32::from(is_twelve_bit));
    let sampling = Sampling { chroma_format: if profile == 0 { 1 } else { 3 }, depth };
    let colour = read_colour(bits, profile, is_twelve_bit)?;
    Some((
        syntax,
        Sequence {
            largest: Some(largest),
            colour,
            sampling,
            is_in_order: true,
            ..Sequence::default()
        },
    ))
}

fn read_operating_points(bits: &mut Bits<'_>, syntax: &mut FrameSyntax) -> Option<()> {
    /// The first spatial and temporal layers, in an operating point's mask.
    const BASE_LAYER: u32 = 0x101;
    let (mut delay_bits, mut time_bits) = (None, 0);
    if bits.flag()? {
        bits.skip(64)?; // The clock.
        let is_constant_rate = bits.flag()?;
        bits.skip_codes(is_constant_rate.into())?;
        if bits.flag()? {
            delay_bits = Some(bits.number(5)? + 1);
            bits.skip(32)?;
            (time_bits, syntax.removal_bits) = (bits.number(5)? + 1, Some(0));
            bits.skip(5)?;
        }
    }
    let has_display_delays = bits.flag()?;
    for _ in 0..=bits.number(5)? {
        let layers = bits.number(12)?;
        let has_tier = bits.number(5)? > 7;
        bits.skip(has_tier.into())?;
        if let Some(delay_bits) = delay_bits
            && bits.flag()?
        {
            bits.skip(2 * delay_bits + 1)?;
            if layers == 0 || layers & BASE_LAYER == BASE_LAYER {
                *syntax.removal_bits.as_mut()? += time_bits;
            }
        }
        if has_display_delays && bits.flag()? {
            bits.skip(4)?;
        }
    }
    Some(())
}

fn read_inter_tools(bits: &mut Bits<'_>, syntax: &mut FrameSyntax) -> Option<()> {
    bits.skip(4)?;
    let has_order_hints = bits.flag()?;
    bits.skip(if has_order_hints { 2 } else { 0 })?;
    syntax.screen_content = if bits.flag()? { None } else { Some(bits.flag()?) };
    if syntax.screen_content != Some(false) {
        syntax.chooses_integer_motion = bits.flag()?;
        bits.skip((!syntax.chooses_integer_motion).into())?;
    }
    syntax.number_bits += if has_order_hints { bits.number(3)? + 1 } else { 0 };
    Some(())
}

fn read_colour(bits: &mut Bits<'_>, profile: u32, is_twelve_bit: bool) -> Option<Colour> {
    const UNSPECIFIED: [u32; 3] = [2; 3];
    const SRGB: [u32; 3] = [1, 13, 0];
    let is_grey = profile != 1 && bits.flag()?;
    let codes = if bits.flag()? {
        [bits.number(8)?, bits.number(8)?, bits.number(8)?]
    } else {
        UNSPECIFIED
    };
    let colour = Colour::from_codes(codes[0], codes[1], codes[2]);
    if codes == SRGB && !is_grey {
        return Some(colour);
    }
    let colour = colour.with_range(Some(bits.flag()?));
    let is_420 = !is_grey && (profile == 0 || is_twelve_bit && bits.flag()? && bits.flag()?);
    // `chroma_sample_position` names two sitings, left and top-left, which are 0 and 2 in H.273.
    let siting =
        if is_420 { [None, Some(0), Some(2), None][bits.number(2)? as usize] } else { None };
    Some(colour.with_siting(siting))
}
