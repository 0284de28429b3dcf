//! Walks an HEVC sequence parameter set (H.265, 7.3.2.2) as far as its chroma location.

use h264_reader::rbsp::decode_nal;

use super::bits::Bits;
use super::shared::{chroma_location, cropped, subsampling};
use crate::Rect;

/// The bits of a profile, before its level.
const PROFILE_BITS: u32 = 88;

pub(super) fn crop_and_chroma_location(unit: &[u8]) -> Option<(Rect, Option<u32>)> {
    // Its header is a byte longer than the one that `decode_nal` takes off.
    let payload = decode_nal(&unit[1..]).ok()?;
    let bits = &mut Bits::new(&payload);
    bits.skip(4)?;
    let further_layers = bits.number(3)?;
    bits.skip(1)?;
    bits.skip_profiles(further_layers)?;
    bits.skip_codes(1)?;
    let chroma_format = bits.code()?;
    let (steps, size) = (subsampling(bits, chroma_format)?, (bits.code()?, bits.code()?));
    let visible = cropped(bits, size, steps)?;
    Some((visible, skip_coding_tools(bits, further_layers).and_then(|()| chroma_location(bits))))
}

fn skip_coding_tools(bits: &mut Bits<'_>, further_layers: u32) -> Option<()> {
    bits.skip_codes(2)?; // The depths.
    let order_count_bits = bits.code()?.checked_add(4)?;
    let orderings = if bits.flag()? { further_layers + 1 } else { 1 };
    bits.skip_codes(3 * orderings + 6)?; // And the sizes of blocks.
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
    bits.skip_short_term_sets()?;
    if bits.flag()? {
        let long_term_pictures = bits.code()?;
        bits.skip(long_term_pictures.checked_mul(order_count_bits.checked_add(1)?)?)?;
    }
    bits.skip(2)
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

    /// A set may be predicted from the one before, and its length then depends on that one's pictures.
    fn skip_short_term_sets(&mut self) -> Option<()> {
        let mut pictures = 0;
        for index in 0..self.code()? {
            if index > 0 && self.flag()? {
                self.skip(1)?;
                self.skip_codes(1)?;
                pictures = (0..=pictures)
                    .map(|_| Some(u32::from(self.flag()? || self.flag()?)))
                    .sum::<Option<_>>()?;
            } else {
                pictures = self.code()?.checked_add(self.code()?)?;
                (0..pictures).try_for_each(|_| self.skip_codes(1).and(self.skip(1)))?;
            }
        }
        Some(())
    }
}
