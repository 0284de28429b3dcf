//! VP9's superframes, and the start of each frame (annex B and 6.2 of its specification).

use super::bits::Bits;
use crate::decode::range_of;
use crate::{Matrix, Tags};

/// How many pictures are kept for reference.
pub(in crate::decode) const SLOTS: usize = 8;
const SYNC_CODE_BITS: u32 = 24;
const RGB: u32 = 7;

#[derive(Clone, Copy)]
pub(in crate::decode) enum Header {
    /// There is no picture but the one in this slot, to be shown now.
    Shows(usize),
    /// The picture goes into every slot.
    Key(Tags),
    /// It goes into those whose bit is set.
    Replaces(u32),
}

/// The frames of a superframe, or else the whole packet.
pub(in crate::decode) fn frames(packet: &[u8]) -> Vec<&[u8]> {
    let split = || {
        let marker = *packet.last().filter(|&it| it >> 5 == 0b110)?;
        let (count, size_bytes) = (usize::from(marker & 7) + 1, usize::from(marker >> 3 & 3) + 1);
        let (mut data, index) = packet.split_at(packet.len().checked_sub(2 + count * size_bytes)?);
        let sizes = index.strip_prefix(&[marker])?.chunks(size_bytes).take(count);
        let size = |bytes: &[u8]| bytes.iter().rfold(0, |sum, &byte| sum << 8 | usize::from(byte));
        sizes.map(|bytes| data.split_off(..size(bytes))).collect::<Option<_>>()
    };
    split().unwrap_or_else(|| vec![packet])
}

impl Header {
    pub(in crate::decode) fn of(frame: &[u8]) -> Option<Self> {
        let mut bits = Bits::new(frame);
        bits.number(2).filter(|&marker| marker == 2)?;
        let profile = bits.number(1)? + 2 * bits.number(1)?;
        bits.skip((profile == 3).into())?;
        if bits.flag()? {
            return Some(Self::Shows(bits.number(3)? as usize));
        }
        let (is_key, is_shown, is_resilient) = (!bits.flag()?, bits.flag()?, bits.flag()?);
        if is_key {
            bits.skip(SYNC_CODE_BITS)?;
            return colours(&mut bits, profile).map(Self::Key);
        }
        let is_intra = !is_shown && bits.flag()?;
        bits.skip(if is_resilient { 0 } else { 2 })?;
        if is_intra {
            bits.skip(SYNC_CODE_BITS)?;
            if profile > 0 {
                colours(&mut bits, profile)?;
            }
        }
        bits.number(SLOTS as u32).map(Self::Replaces)
    }

    pub(super) fn tags(self) -> Option<Tags> {
        if let Self::Key(tags) = self { Some(tags) } else { None }
    }

    pub(in crate::decode) fn replaces(self, slot: usize) -> bool {
        match self {
            Self::Shows(_) => false,
            Self::Key(_) => true,
            Self::Replaces(slots) => slots >> slot & 1 == 1,
        }
    }
}

fn colours(bits: &mut Bits<'_>, profile: u32) -> Option<Tags> {
    bits.skip((profile >= 2).into())?;
    let space = bits.number(3)?;
    let range = range_of(space == RGB || bits.flag()?);
    // Odd profiles say how chroma is subsampled.
    bits.skip(profile % 2 * if space == RGB { 1 } else { 3 })?;
    let matrix = match space {
        1 | 3 => Some(Matrix::Bt601),
        2 => Some(Matrix::Bt709),
        5 => Some(Matrix::Bt2020),
        _ => None,
    };
    Some(Tags { matrix, range, ..Tags::default() })
}
