//! The little that we need to know of the units that H.264 and HEVC are made of.

use memchr::memmem;

use super::Codec;

pub(super) const START_CODE: [u8; 3] = [0, 0, 1];
/// The bytes of a unit that [`Kind::of`] looks at.
pub(super) const HEAD_BYTES: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// A part of a picture.
    Slice {
        is_first: bool,
        is_key: bool,
    },
    SequenceParameters,
    PictureParameters,
    /// Anything else that comes before a picture's slices.
    Prefix,
    Other,
}

impl Kind {
    pub(super) fn of(codec: Codec, unit: &[u8]) -> Self {
        let slice = |byte: u8, is_key| Self::Slice { is_first: byte >> 7 == 1, is_key };
        match (codec, unit) {
            (Codec::H264, &[header, next, ..]) => match header & 0x1f {
                kind @ (1 | 2 | 5) => slice(next, kind == 5),
                7 => Self::SequenceParameters,
                8 => Self::PictureParameters,
                // Not 14, which layered streams put before every slice.
                6 | 9 | 15..=18 => Self::Prefix,
                _ => Self::Other,
            },
            // Units of further layers belong to the first layer's picture.
            (Codec::Hevc, &[header, layer, next, ..]) if header & 1 == 0 && layer >> 3 == 0 => {
                match header >> 1 {
                    kind @ 0..=31 => slice(next, (16..=23).contains(&kind)),
                    33 => Self::SequenceParameters,
                    34 => Self::PictureParameters,
                    32 | 35 | 39 | 41..=44 | 48..=55 => Self::Prefix,
                    _ => Self::Other,
                }
            }
            _ => Self::Other,
        }
    }
}

/// The sequence parameter set that comes before a packet's slices. It is longer than its head.
pub(super) fn sequence_parameters(codec: Codec, packet: &[u8]) -> Option<&[u8]> {
    let rest = memmem::find_iter(packet, &START_CODE)
        .map(|start| &packet[start + START_CODE.len()..])
        .take_while(|rest| !matches!(Kind::of(codec, rest), Kind::Slice { .. }))
        .find(|rest| Kind::of(codec, rest) == Kind::SequenceParameters)?;
    let padded = &rest[..memmem::find(rest, &START_CODE).unwrap_or(rest.len())];
    Some(
        &padded
            [..=padded.iter().rposition(|&byte| byte != 0).filter(|&last| last >= HEAD_BYTES)?],
    )
}
