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
    /// Whether every frame is a key frame with a reduced header. None before the first sequence header.
    is_still: Option<bool>,
}

impl Stream {
    /// A temporal unit has one frame that is shown, after any that are not.
    pub(super) fn scan(&mut self, headers: &mut Headers, mut data: &[u8]) -> Option<Picture> {
        while !data.is_empty() {
            let start = data;
            let Some((kind, body)) = take_unit(&mut data) else { return Some(Picture::PLAIN) };
            if kind == SEQUENCE_HEADER
                && let Some((is_still, sequence)) = read_sequence(&mut Bits::new(body))
            {
                (self.is_still, headers.sequence) = (Some(is_still), sequence);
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
                // `show_existing_frame` is 0, `frame_type` is KEY_FRAME, and `show_frame` is 1.
                let is_shown_key = body.first().is_some_and(|bits| bits >> 4 == 0b0001);
                return Some(Picture::key_if(
                    self.is_still.is_some_and(|is_still| is_still || is_shown_key),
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

/// Reads a sequence header (5.5). The flag says whether frames have reduced headers.
fn read_sequence(bits: &mut Bits<'_>) -> Option<(bool, Sequence)> {
    let profile = bits.number(3)?;
    bits.skip(1)?;
    let is_reduced = bits.flag()?;
    if is_reduced { bits.skip(5) } else { skip_operating_points(bits) }?;
    let size_bits = (bits.number(4)? + 1, bits.number(4)? + 1);
    let largest = (bits.number(size_bits.0)? + 1, bits.number(size_bits.1)? + 1);
    if !is_reduced && bits.flag()? {
        bits.skip(7)?; // The lengths of frames' IDs.
    }
    bits.skip(3)?;
    if !is_reduced {
        skip_inter_tools(bits)?;
    }
    bits.skip(3)?;
    let is_deep = bits.flag()?;
    let is_twelve_bit = is_deep && profile == 2 && bits.flag()?;
    let depth = 8 + 2 * (u32::from(is_deep) + u32::from(is_twelve_bit));
    let sampling = Sampling { chroma_format: if profile == 0 { 1 } else { 3 }, depth };
    let colour = read_colour(bits, profile, is_twelve_bit)?;
    Some((
        is_reduced,
        Sequence {
            largest: Some(largest),
            colour,
            sampling,
            is_in_order: true,
            ..Sequence::default()
        },
    ))
}

fn skip_operating_points(bits: &mut Bits<'_>) -> Option<()> {
    let mut delay_bits = None;
    if bits.flag()? {
        bits.skip(64)?; // The clock.
        let is_constant_rate = bits.flag()?;
        bits.skip_codes(is_constant_rate.into())?;
        if bits.flag()? {
            delay_bits = Some(bits.number(5)? + 1);
            bits.skip(42)?;
        }
    }
    let has_display_delays = bits.flag()?;
    for _ in 0..=bits.number(5)? {
        bits.skip(12)?;
        let has_tier = bits.number(5)? > 7;
        bits.skip(has_tier.into())?;
        if let Some(delay_bits) = delay_bits
            && bits.flag()?
        {
            bits.skip(2 * delay_bits + 1)?;
        }
        if has_display_delays && bits.flag()? {
            bits.skip(4)?;
        }
    }
    Some(())
}

fn skip_inter_tools(bits: &mut Bits<'_>) -> Option<()> {
    bits.skip(4)?;
    let has_order_hints = bits.flag()?;
    bits.skip(if has_order_hints { 2 } else { 0 })?;
    let may_be_screen_content = bits.flag()? || bits.flag()?;
    if may_be_screen_content && !bits.flag()? {
        bits.skip(1)?;
    }
    bits.skip(if has_order_hints { 3 } else { 0 })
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
