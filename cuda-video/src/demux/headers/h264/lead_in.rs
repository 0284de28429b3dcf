//! A flat grey picture to put before a gradual refresh.
//!
//! Such a stream may never have an intra picture again. NVDEC's parser waits for one, and libavcodec drops the first
//! picture if that has no reference. What the reference holds does not matter.

use super::sets::{OrderCount, Sps};
use super::slice::Slice;
use crate::demux::headers::nal::START_CODE;

/// The most macroblocks that the standard's highest level allows in a frame (table A-1).
const MOST_MACROBLOCKS: u64 = 139_264;
/// A unit of SEI with one message: a recovery point with `recovery_frame_cnt` 0 and `exact_match_flag` 1.
const RECOVERY_POINT: [u8; 5] = [0x06, 0x06, 0x01, 0xc4, 0x80];
/// The NAL headers of a picture parameter set and of a non-IDR slice, both marked as references.
const PPS_UNIT: u32 = 0x68;
const SLICE_UNIT: u32 = 0x61;
const ALL_INTRA: u32 = 7;
/// `I_16x16_2_0_0`: predicted from the mean, with no coefficients but the luma's DC.
const FLAT_MACROBLOCK: u32 = 3;

/// The reference frame before `slice`'s picture, with a picture parameter set 0 of its own.
pub(super) fn before(slice: &Slice) -> Option<Vec<u8>> {
    let is_possible = slice.sps.macroblocks <= MOST_MACROBLOCKS && !slice.sps.has_separate_planes;
    let units = || [parameter_set(&slice.sps), RECOVERY_POINT.to_vec(), picture(slice)];
    is_possible
        .then(|| units().into_iter().flat_map(|unit| START_CODE.into_iter().chain(unit)).collect())
}

/// A picture parameter set (7.3.2.2) for CAVLC, with every option at zero.
fn parameter_set(sps: &Sps) -> Vec<u8> {
    let mut unit = Unit::default();
    unit.number(PPS_UNIT, 8)
        .codes(&[0, sps.id])
        .number(0, 2)
        .codes(&[0; 3])
        .number(0, 3)
        .codes(&[0; 3])
        .number(0, 3);
    unit.finish()
}

/// One intra slice (7.3.3 and 7.3.4) that covers the frame, numbered to come just before `next`.
fn picture(next: &Slice) -> Vec<u8> {
    let (sps, mut unit) = (&next.sps, Unit::default());
    unit.number(SLICE_UNIT, 8).codes(&[0, ALL_INTRA, 0]);
    unit.number(next.frame_num.wrapping_sub(1), sps.frame_num_bits)
        .number(0, sps.has_fields.into());
    match sps.order {
        OrderCount::LowBits(bits) => unit.number(next.order.unwrap_or(0).wrapping_sub(2), bits),
        OrderCount::Deltas => unit.codes(&[0]),
        OrderCount::Implied => &mut unit,
    };
    // The usual marking of references, and no change of quantiser.
    unit.number(0, 1).codes(&[0]);
    // A zero for chroma's prediction and one for the quantiser. Then each empty block's token is one bit, as a zero is.
    let zeros = if sps.is_444 { 4 } else { 2 + usize::from(sps.has_chroma) };
    for macroblock in 0..sps.macroblocks {
        unit.number(0, (sps.has_adaptive_pairs && macroblock % 2 == 0).into());
        unit.codes(&[FLAT_MACROBLOCK]).codes(&[0; 4][..zeros]);
    }
    unit.finish()
}

#[derive(Default)]
struct Unit(Vec<bool>);

impl Unit {
    /// Appends the low `bits` of `value`.
    fn number(&mut self, value: u32, bits: u32) -> &mut Self {
        self.0.extend((0..bits).rev().map(|bit| value >> bit & 1 == 1));
        self
    }

    /// Appends `values` as Exp-Golomb codes.
    fn codes(&mut self, values: &[u32]) -> &mut Self {
        values.iter().fold(self, |unit, value| unit.number(value + 1, 2 * (value + 1).ilog2() + 1))
    }

    /// The unit's bytes, with the stop bit and emulation prevention bytes added.
    fn finish(mut self) -> Vec<u8> {
        self.0.push(true);
        let mut bytes = Vec::new();
        for bits in self.0.chunks(8) {
            let byte =
                bits.iter().zip((0..8).rev()).map(|(&bit, place)| u8::from(bit) << place).sum();
            bytes.extend(
                (byte <= 3 && bytes.ends_with(&[0, 0])).then_some(3).into_iter().chain([byte]),
            );
        }
        bytes
    }
}
