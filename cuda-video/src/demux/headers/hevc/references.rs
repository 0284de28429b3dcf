//! HEVC's short-term reference picture sets (H.265, 7.3.7 and 7.4.8).

use crate::demux::headers::bits::Bits;

const MOST_PICTURES: u32 = 16;
const LONGEST_STEP: u32 = 1 << 15;

/// The pictures that a decoder must keep: those shown earlier, nearest first, and then those shown later.
#[derive(Clone)]
pub(super) struct ReferenceSet(pub(super) Vec<Reference>);

#[derive(Clone, Copy)]
pub(super) struct Reference {
    /// The distance from the current picture, in display order.
    pub(super) distance: i32,
    /// Whether the current picture may refer to it, and does not only keep it for later ones.
    pub(super) is_used: bool,
}

impl ReferenceSet {
    /// A set may be predicted from one of the `earlier` ones: the last, unless it is a slice's own.
    pub(super) fn read(bits: &mut Bits<'_>, earlier: &[Self], is_in_slice: bool) -> Option<Self> {
        let step = |bits: &mut Bits<'_>| {
            Some(bits.code().filter(|&it| it < LONGEST_STEP)?.cast_signed() + 1)
        };
        let mut references = Vec::new();
        if !earlier.is_empty() && bits.flag()? {
            let back = if is_in_slice { bits.code()? as usize } else { 0 };
            let base = earlier.iter().nth_back(back)?;
            let shift = if bits.flag()? { -step(bits)? } else { step(bits)? };
            // The last candidate is the picture that the base set belongs to.
            for distance in base.0.iter().map(|it| it.distance).chain([0]).map(|it| it + shift) {
                let is_used = bits.flag()?;
                if (is_used || bits.flag()?) && distance != 0 {
                    references.push(Reference { distance, is_used });
                }
            }
            references.sort_by_key(|it| (it.distance > 0, it.distance.abs()));
        } else {
            for (count, sign) in [(bits.code()?, -1), (bits.code()?, 1)] {
                let mut distance = 0;
                for _ in 0..Some(count).filter(|&count| count <= MOST_PICTURES)? {
                    distance += sign * step(bits)?;
                    references.push(Reference { distance, is_used: bits.flag()? });
                }
            }
        }
        Some(Self(references))
    }
}
