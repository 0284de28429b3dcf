//! VP9's superframes, and the start of each frame (annex B and 6.2 of its specification).

use super::bits::Bits;
use super::{Headers, Picture, Sampling, Sequence};
use crate::demux::colour::Colour;

/// How many pictures are kept for reference.
pub(crate) const SLOTS: usize = 8;
const SYNC_CODE_BITS: u32 = 24;
const SYNC_CODE: u32 = 0x49_83_42;
const RGB: u32 = 7;

#[derive(Clone, Copy)]
pub(crate) enum Header {
    /// There is no picture but the one in this slot, to be shown now.
    Shows(usize),
    /// The picture goes into every slot.
    Key { is_shown: bool, sequence: Sequence },
    /// The picture goes into the slots whose bit is set in `slots`.
    Replaces { is_shown: bool, slots: u32 },
}

pub(super) fn scan(headers: &mut Headers, frame: &[u8]) -> Picture {
    match Header::of(frame) {
        None => Picture::PLAIN,
        Some(Header::Shows(_)) => Picture { is_reference: false, ..Picture::PLAIN },
        Some(Header::Key { is_shown, sequence }) => {
            headers.sequence = sequence;
            Picture { yields_frame: Some(is_shown), ..Picture::key_if(true) }
        }
        Some(Header::Replaces { is_shown, .. }) => {
            Picture { yields_frame: Some(is_shown), ..Picture::PLAIN }
        }
    }
}

/// The frames of a superframe, or else the whole packet.
pub(super) fn frames(packet: &[u8]) -> Vec<&[u8]> {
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
    pub(crate) fn of(frame: &[u8]) -> Option<Self> {
        let mut bits = Bits::new(frame);
        bits.number(2).filter(|&marker| marker == 2)?;
        let profile = bits.number(1)? + 2 * bits.number(1)?;
        bits.skip((profile == 3).into())?;
        if bits.flag()? {
            return Some(Self::Shows(bits.number(3)? as usize));
        }
        let (is_key, is_shown, is_resilient) = (!bits.flag()?, bits.flag()?, bits.flag()?);
        if is_key {
            bits.number(SYNC_CODE_BITS).filter(|&code| code == SYNC_CODE)?;
            let sequence = colours(&mut bits, profile)?;
            let largest = Some((bits.number(16)? + 1, bits.number(16)? + 1));
            return Some(Self::Key { is_shown, sequence: Sequence { largest, ..sequence } });
        }
        let is_intra = !is_shown && bits.flag()?;
        bits.skip(if is_resilient { 0 } else { 2 })?;
        if is_intra {
            bits.skip(SYNC_CODE_BITS)?;
            if profile > 0 {
                colours(&mut bits, profile)?;
            }
        }
        bits.number(SLOTS as u32).map(|slots| Self::Replaces { is_shown, slots })
    }

    pub(crate) fn replaces(self, slot: usize) -> bool {
        match self {
            Self::Shows(_) => false,
            Self::Key { .. } => true,
            Self::Replaces { slots, .. } => slots >> slot & 1 == 1,
        }
    }
}

fn colours(bits: &mut Bits<'_>, profile: u32) -> Option<Sequence> {
    /// H.273's matrix for each of VP9's colour spaces.
    const MATRICES: [u8; 8] = [2, 5, 1, 6, 7, 9, 2, 0];
    let depth = if profile >= 2 { 10 + 2 * bits.number(1)? } else { 8 };
    let space = bits.number(3)?;
    let is_full = space == RGB || bits.flag()?;
    // Odd profiles say how chroma is subsampled, which is never as in 4:2:0.
    bits.skip(profile % 2 * if space == RGB { 1 } else { 3 })?;
    Some(Sequence {
        colour: Colour::from_codes(2, 2, MATRICES[space as usize]).with_range(Some(is_full)),
        beyond_nvdec: (profile % 2 == 1).then_some("VP9 other than 4:2:0"),
        sampling: Sampling { chroma_format: if profile % 2 == 1 { 3 } else { 1 }, depth },
        is_in_order: true,
        ..Sequence::default()
    })
}
