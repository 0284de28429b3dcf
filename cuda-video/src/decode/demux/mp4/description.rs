//! How a track's samples are coded and oriented.

use mp4_atom::{Decode, FourCC, Matrix, Pasp, Visual, VpcC};

use super::boxes::Span;
use crate::decode::demux::framing::Framing;
use crate::decode::demux::{Parsed, Reader, Track, unsupported};
use crate::decode::{Codec, range_of, ratio, tags_of};
use crate::{Flip, Rotation, Tags};

/// Of the fields that come before an entry's boxes.
const FIELD_BYTES: u64 = 78;

/// Parses one entry of the `stsd` box.
pub(super) fn describe(reader: &mut Reader, kind: FourCC, entry: Span) -> Parsed<(Track, Framing)> {
    let boxes = entry.after(FIELD_BYTES);
    let mut body = |kind: &[u8; 4]| boxes.require(reader, kind)?.bytes(reader);
    let (codec, framing) = match kind.as_ref() {
        b"avc1" | b"avc3" => (Codec::H264, Framing::h264(&body(b"avcC")?)?),
        b"hvc1" | b"hev1" => (Codec::Hevc, Framing::hevc(&body(b"hvcC")?)?),
        b"vp08" => (Codec::Vp8, Framing::default()),
        b"vp09" => (Codec::Vp9, Framing::default()),
        b"av01" => (Codec::Av1, Framing::default()),
        b"m2v1" | [b'x', b'd', ..] | [b'h', b'd', b'v', _] => (Codec::Mpeg2, Framing::default()),
        b"mp4v" if matches!(object_type(&body(b"esds")?), Some(0x60..=0x65)) => {
            (Codec::Mpeg2, Framing::default())
        }
        b"encv" => return Err(unsupported("an encrypted track")),
        other => return Err(unsupported(format_args!("the codec `{}`", other.escape_ascii()))),
    };
    let Visual { width, height, .. } = Visual::decode(&mut &entry.bytes(reader)?[..])?;
    let mut track = Track::new(codec, width.into(), height.into());
    track.pixel_aspect =
        boxes.child::<Pasp>(reader)?.and_then(|it| ratio(it.h_spacing.into(), it.v_spacing.into()));
    // Its draft version does not parse, and the stream has the matrix and the range too.
    if let Ok(Some(config)) = boxes.child::<VpcC>(reader) {
        track.tags = Tags {
            range: range_of(config.video_full_range_flag),
            ..tags_of(
                config.color_primaries,
                config.transfer_characteristics,
                config.matrix_coefficients,
            )
        };
    }
    let mut rest = boxes;
    while let Some(colour) = rest.next_of(reader, b"colr")? {
        track.tags = tags(&colour.bytes(reader)?).or(track.tags);
    }
    Ok((track, framing))
}

/// Which of MPEG's codecs an `esds` box names. It opens the second of two nested descriptors.
fn object_type(body: &[u8]) -> Option<u8> {
    // A descriptor has a tag, and then a length whose last byte is under 128.
    fn contents(descriptor: &[u8]) -> Option<&[u8]> {
        descriptor.get(descriptor.iter().skip(1).position(|&byte| byte < 128)? + 2..)
    }
    contents(contents(body.get(4..)?)?.get(3..)?)?.first().copied()
}

/// QuickTime's form has no range, and some phones leave it out of ISO's.
fn tags(colour: &[u8]) -> Tags {
    let &[b'n', b'c', b'l', form, 0, primaries, 0, transfer, 0, matrix, ref rest @ ..] = colour
    else {
        return Tags::default();
    };
    let range = rest.first().filter(|_| form == b'x').and_then(|flags| range_of(flags >> 7 == 1));
    Tags { range, ..tags_of(primaries, transfer, matrix) }
}

/// The matrix takes (x, y) to (ax + cy, bx + dy).
pub(super) fn orientation(matrix: &Matrix) -> Parsed<(Rotation, Option<Flip>)> {
    let [a, b, c, d] = [matrix.a, matrix.b, matrix.c, matrix.d].map(i32::signum);
    let is_mirrored = a * d < b * c;
    let rotation = match if is_mirrored { [-a, b, -c, d] } else { [a, b, c, d] } {
        [1, 0, 0, 1] | [0, 0, 0, 0] => Rotation::None,
        [0, 1, -1, 0] => Rotation::Quarter,
        [-1, 0, 0, -1] => Rotation::Half,
        [0, -1, 1, 0] => Rotation::ThreeQuarters,
        _ => return Err(unsupported("a picture that is turned by other than quarters")),
    };
    Ok((rotation, is_mirrored.then_some(Flip::Horizontal)))
}
