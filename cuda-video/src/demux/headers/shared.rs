//! The parts of a sequence parameter set that H.264 and HEVC write alike.

use super::bits::Bits;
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

/// Reads the crop, if there is one, which counts in steps of so many pixels.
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

/// Reads the usability information (annex E), if there is any, as far as that.
pub(super) fn chroma_location(bits: &mut Bits<'_>) -> Option<u32> {
    if !bits.flag()? {
        return Some(0);
    }
    if bits.flag()? && bits.number(8)? == EXPLICIT_ASPECT {
        bits.skip(32)?;
    }
    if bits.flag()? {
        bits.skip(1)?; // Overscan.
    }
    if bits.flag()? {
        bits.skip(4)?; // The format and the range.
        if bits.flag()? {
            bits.skip(24)?; // The colours.
        }
    }
    if bits.flag()? { bits.code() } else { Some(0) }
}
