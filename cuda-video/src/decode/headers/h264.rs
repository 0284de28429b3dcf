//! Walks an H.264 sequence parameter set (7.3.2.1.1) as far as its chroma location.

use h264_reader::rbsp::decode_nal;

use super::bits::Bits;
use super::shared::{chroma_location, cropped, subsampling};
use crate::Rect;

/// Those that say how chroma is sampled.
const HIGH_PROFILES: [u32; 13] = [44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244];
const MACROBLOCK: u32 = 16;

pub(super) fn crop_and_chroma_location(unit: &[u8]) -> Option<(Rect, Option<u32>)> {
    let payload = decode_nal(unit).ok()?;
    let bits = &mut Bits::new(&payload);
    let profile = bits.number(8)?;
    bits.skip(16)?;
    bits.skip_codes(1)?;
    let (across, down) =
        if HIGH_PROFILES.contains(&profile) { high_profile(bits)? } else { (2, 2) };
    bits.skip_codes(1)?;
    skip_picture_order(bits)?;
    bits.skip_codes(1)?;
    bits.skip(1)?;
    let (columns, rows) = (bits.code()?.checked_add(1)?, bits.code()?.checked_add(1)?);
    let fields = if bits.flag()? { 1 } else { 2 };
    bits.skip(fields)?; // One flag, and for fields another.
    let size = (columns.checked_mul(MACROBLOCK)?, rows.checked_mul(MACROBLOCK * fields)?);
    Some((cropped(bits, size, (across, down * fields))?, chroma_location(bits)))
}

/// Returns the subsampling.
fn high_profile(bits: &mut Bits<'_>) -> Option<(u32, u32)> {
    let chroma_format = bits.code()?;
    let subsampling = subsampling(bits, chroma_format)?;
    bits.skip_codes(2)?; // The depths.
    bits.skip(1)?;
    if bits.flag()? {
        for list in 0..if chroma_format == 3 { 12 } else { 8 } {
            if bits.flag()? {
                skip_scaling_list(bits, if list < 6 { 16 } else { 64 })?;
            }
        }
    }
    Some(subsampling)
}

/// A scale of zero ends it early.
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

fn skip_picture_order(bits: &mut Bits<'_>) -> Option<()> {
    match bits.code()? {
        0 => bits.skip_codes(1),
        1 => {
            bits.skip(1)?;
            bits.skip_codes(2)?;
            let cycle = bits.code()?;
            bits.skip_codes(cycle)
        }
        2 => Some(()),
        _ => None,
    }
}
