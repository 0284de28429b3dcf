//! An H.264 slice's header (7.3.3), up to its marking of references.

use super::sets::{OrderCount, Pps, Sps};
use crate::demux::headers::bits::Bits;

const P: u32 = 0;
const B: u32 = 1;
const SWITCHING_P: u32 = 3;
/// The memory management control operation that drops every reference, and starts the counts again.
const RESET: u32 = 5;

#[derive(Clone, Copy)]
pub(super) struct Slice {
    pub(super) sps: Sps,
    pub(super) is_intra: bool,
    pub(super) is_bidirectional: bool,
    pub(super) frame_num: u32,
    /// For a field, whether it is the bottom one.
    pub(super) field: Option<bool>,
    /// The low bits of its place in display order, if it gives them.
    pub(super) order: Option<u32>,
    /// Whether the frames' numbers and order start again after it.
    pub(super) resets: bool,
    /// Whether it tells a decoder to drop the frames that it has yet to show.
    pub(super) discards: bool,
}

impl Slice {
    pub(super) fn read(
        bits: &mut Bits<'_>,
        (is_idr, is_reference): (bool, bool),
        sets_of: impl FnOnce(u32) -> Option<(Sps, Pps)>,
    ) -> Option<Self> {
        bits.skip_codes(1)?;
        let lists = match bits.code()? % 5 {
            P | SWITCHING_P => 1,
            B => 2,
            _ => 0,
        };
        let (sps, pps) = sets_of(bits.code()?)?;
        bits.skip(if sps.has_separate_planes { 2 } else { 0 })?;
        let frame_num = bits.number(sps.frame_num_bits)?;
        let field = if sps.has_fields && bits.flag()? { Some(bits.flag()?) } else { None };
        bits.skip_codes(is_idr.into())?;
        let bottom_orders = u32::from(pps.has_bottom_order && field.is_none());
        let (order, further_codes) = match sps.order {
            OrderCount::LowBits(count) => (Some(bits.number(count)?), bottom_orders),
            OrderCount::Deltas => (None, 1 + bottom_orders),
            OrderCount::Implied => (None, 0),
        };
        bits.skip_codes(further_codes + u32::from(pps.has_redundant_count))?;
        if lists > 0 {
            skip_prediction(bits, lists, &sps, &pps)?;
        }
        let discards = is_idr && bits.flag()?;
        let resets = is_reference && !is_idr && bits.flag()? && marking_resets(bits)?;
        Some(Self {
            sps,
            is_intra: lists == 0,
            is_bidirectional: lists == 2,
            frame_num,
            field,
            order,
            resets,
            discards,
        })
    }
}

/// Skips the lengths of a slice's one or two lists of references, their changes, and their weights.
fn skip_prediction(bits: &mut Bits<'_>, lists: usize, sps: &Sps, pps: &Pps) -> Option<()> {
    let mut references = pps.references;
    bits.skip((lists == 2).into())?;
    if bits.flag()? {
        for length in &mut references[..lists] {
            *length = bits.code()?.checked_add(1)?;
        }
    }
    for _ in 0..lists {
        if bits.flag()? {
            while bits.code()? != 3 {
                bits.skip_codes(1)?;
            }
        }
    }
    if pps.is_weighted[lists - 1] {
        bits.skip_codes(1 + u32::from(sps.has_chroma))?;
        for _ in references[..lists].iter().flat_map(|&length| 0..length) {
            let luma = bits.flag()?;
            bits.skip_codes(2 * u32::from(luma))?;
            let chroma = sps.has_chroma && bits.flag()?;
            bits.skip_codes(4 * u32::from(chroma))?;
        }
    }
    Some(())
}

fn marking_resets(bits: &mut Bits<'_>) -> Option<bool> {
    loop {
        match bits.code()? {
            0 => return Some(false),
            RESET => return Some(true),
            3 => bits.skip_codes(2)?,
            _ => bits.skip_codes(1)?,
        }
    }
}
