//! The NAL units that H.264 and HEVC are made of.

use std::borrow::Cow;

use memchr::memmem;

use crate::demux::Codec;

pub(crate) const START_CODE: [u8; 3] = [0, 0, 1];
/// The bytes of a unit that [`Kind::of`] looks at.
pub(crate) const HEAD_BYTES: usize = 3;
/// A slice's header is in this many of its first bytes.
pub(crate) const SLICE_HEADER_BYTES: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A part of a picture.
    Slice {
        is_first: bool,
        is_key: bool,
    },
    /// A video parameter set, which only HEVC has.
    VideoParameters,
    SequenceParameters,
    PictureParameters,
    /// Supplemental enhancement information, which comes before a picture's slices.
    Sei,
    /// Any other unit that comes before a picture's slices.
    Prefix,
    /// HEVC's end of sequence, or end of bitstream.
    EndOfSequence,
    Other,
}

impl Kind {
    pub(crate) fn of(codec: Codec, unit: &[u8]) -> Self {
        let slice = |byte: u8, is_key| Self::Slice { is_first: byte >> 7 == 1, is_key };
        match (codec, unit) {
            (Codec::H264, &[header, next, ..]) => match header & 0x1f {
                kind @ (1 | 2 | 5) => slice(next, kind == 5),
                6 => Self::Sei,
                7 => Self::SequenceParameters,
                8 => Self::PictureParameters,
                // Not 14, which layered streams put before every slice.
                9 | 15..=18 => Self::Prefix,
                _ => Self::Other,
            },
            // Units of further layers belong to the first layer's picture.
            (Codec::Hevc, &[header, layer, ref rest @ ..])
                if header & 1 == 0 && layer >> 3 == 0 =>
            {
                match (header >> 1, rest.first()) {
                    (36 | 37, _) => Self::EndOfSequence,
                    (kind @ (0..=9 | 16..=21), Some(&next)) => slice(next, kind >= 16),
                    (32, _) => Self::VideoParameters,
                    (33, _) => Self::SequenceParameters,
                    (34, _) => Self::PictureParameters,
                    (39, _) => Self::Sei,
                    (35 | 41..=44 | 48..=55, _) => Self::Prefix,
                    _ => Self::Other,
                }
            }
            _ => Self::Other,
        }
    }

    /// Whether a unit of this kind, coming after some slices, belongs to the next picture.
    pub(crate) fn opens_picture(self) -> bool {
        !matches!(self, Self::Slice { is_first: false, .. } | Self::EndOfSequence | Self::Other)
    }
}

/// What follows each start code, without the zeros that pad it.
pub(crate) fn units(data: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut starts = memmem::find_iter(data, &START_CODE).peekable();
    std::iter::from_fn(move || {
        let start = starts.next()? + START_CODE.len();
        Some(unpadded(&data[start..starts.peek().copied().unwrap_or(data.len())]))
    })
}

/// Cuts a packet before each of its pictures. None unless it starts with a start code.
pub(super) fn pictures(codec: Codec, packet: &[u8]) -> Option<Vec<&[u8]>> {
    let mut starts = memmem::find_iter(packet, &START_CODE).peekable();
    if !unpadded(&packet[..starts.peek().copied().unwrap_or(packet.len())]).is_empty() {
        return None;
    }
    let (mut pictures, mut from, mut has_slice) = (Vec::new(), 0, false);
    for start in starts {
        let kind = Kind::of(codec, &packet[start + START_CODE.len()..]);
        if has_slice && kind.opens_picture() {
            pictures.push(&packet[from..start]);
            (from, has_slice) = (start, false);
        }
        has_slice |= matches!(kind, Kind::Slice { .. });
    }
    pictures.push(&packet[from..]);
    Some(pictures)
}

/// Where the start code at `start` begins, if a zero before it is its first byte.
pub(crate) fn with_zero(data: &[u8], start: usize) -> usize {
    start - usize::from(data[..start].ends_with(&[0]))
}

/// Whether `data` could be a unit, or the end of one: two zeros are never followed by a byte under 3.
pub(crate) fn is_escaped(data: &[u8]) -> bool {
    [[0, 0, 0], [0, 0, 2]].iter().all(|bytes| memmem::find(unpadded(data), bytes).is_none())
}

/// What follows a unit's header, with the escapes taken out.
pub(super) fn payload(codec: Codec, unit: &[u8]) -> Option<Cow<'_, [u8]>> {
    // HEVC's header is a byte longer than the one that `decode_nal` takes off.
    let unit = unit.get(usize::from(codec == Codec::Hevc)..).filter(|it| it.len() > 1)?;
    h264_reader::rbsp::decode_nal(unit).ok()
}

fn unpadded(data: &[u8]) -> &[u8] {
    &data[..data.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]
}
