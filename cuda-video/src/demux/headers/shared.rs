//! The parts of a sequence parameter set that H.264 and HEVC write alike.

use super::bits::Bits;
use crate::demux::colour::Colour;
use crate::demux::ratio;
use crate::video::Rect;

const EXPLICIT_ASPECT: u32 = 255;

pub(super) fn subsampling(chroma_format: u32) -> Option<(u32, u32)> {
    match chroma_format {
        0 | 3 => Some((1, 1)),
        1 => Some((2, 2)),
        2 => Some((2, 1)),
        _ => None,
    }
}

/// Reads the crop, if there is one, which counts in steps of `across` and `down` pixels.
pub(super) fn cropped(
    bits: &mut Bits<'_>,
    (width, height): (u32, u32),
    (across, down): (u32, u32),
) -> Option<Rect> {
    if !bits.flag()? {
        return Some(Rect { x: 0, y: 0, width, height });
    }
    let mut crop = |side: u32, step| {
        let (before, after) = (bits.code()?.checked_mul(step)?, bits.code()?.checked_mul(step)?);
        Some((before, side.checked_sub(before)?.checked_sub(after)?))
    };
    let ((x, width), (y, height)) = (crop(width, across)?, crop(height, down)?);
    Some(Rect { x, y, width, height })
}

/// Reads the start of the usability information (annex E). Returns the colour, and whether there is more to read.
pub(super) fn colour(bits: &mut Bits<'_>) -> Option<(Colour, bool)> {
    let (mut colour, mut is_full, mut location) = (Colour::default(), false, 0);
    let is_present = bits.flag()?;
    if is_present {
        if bits.flag()? && bits.number(8)? == EXPLICIT_ASPECT {
            bits.skip(32)?;
        }
        if bits.flag()? {
            bits.skip(1)?; // Overscan.
        }
        if bits.flag()? {
            bits.skip(3)?; // The kind of analogue video.
            is_full = bits.flag()?;
            if bits.flag()? {
                colour = Colour::from_codes(bits.number(8)?, bits.number(8)?, bits.number(8)?);
            }
        }
        if bits.flag()? {
            // The second chroma location is the bottom field's.
            (location, _) = bits.code().zip(bits.code())?;
        }
    }
    Some((colour.with_range(Some(is_full)).with_siting(Some(location)), is_present))
}

/// Reads the stream's clock, as a rate of (frames, seconds).
pub(super) fn frame_rate(bits: &mut Bits<'_>, ticks_per_frame: u64) -> Option<(u32, u32)> {
    let (units_per_tick, units_per_second) = (bits.number(32)?, bits.number(32)?);
    ratio(units_per_second.into(), u64::from(units_per_tick) * ticks_per_frame)
}

/// How far `now` lies from `before`, for a wrapping counter that is `bits` wide.
pub(super) fn wrapped_distance(before: u32, now: u32, bits: u32) -> i64 {
    i64::from((now.wrapping_sub(before) << (32 - bits)).cast_signed() >> (32 - bits))
}
