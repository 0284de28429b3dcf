//! The segments at the start of a JPEG picture (ITU-T T.81, annex B).

use super::{Headers, Picture};
use crate::video::{FieldOrder, Range, Rect};

const BASELINE: u8 = 0xc0;
const SCAN: u8 = 0xda;
const APPLICATION_0: u8 = 0xe0;
const APPLICATION_1: u8 = 0xe1;
const COMMENT: u8 = 0xfe;

pub(super) fn scan(headers: &mut Headers, data: &[u8]) -> Picture {
    let is_limited = segments(data).any(|it| it.0 == COMMENT && it.1.starts_with(b"CS=ITU601"));
    headers.sequence.colour.tags.range =
        Some(if is_limited { Range::Limited } else { Range::Full });
    headers.sequence.visible = baseline_size(data);
    headers.sequence.beyond_nvdec = match headers.sequence.visible {
        None => Some("JPEG other than baseline YCbCr"),
        Some(_) => polarity(data).map(|_| "interlaced MJPEG"),
    };
    Picture { is_reference: false, ..Picture::key_if(true) }
}

/// Which field comes first, if the picture is one field of a frame of this `height`.
#[cfg(feature = "ffmpeg")]
pub(in crate::demux) fn field_order(data: &[u8], height: u32) -> Option<FieldOrder> {
    polarity(data).filter(|_| baseline_size(data).is_some_and(|it| it.height <= height.div_ceil(2)))
}

/// The turn that Exif asks for, as MP4's matrix would have it.
pub(super) fn orientation(data: &[u8]) -> Option<[i32; 4]> {
    let mut applications = segments(data).filter(|it| it.0 == APPLICATION_1);
    let tiff = applications.find_map(|it| it.1.strip_prefix(b"Exif\0\0"))?;
    let exif = exif::Reader::new().continue_on_error(true).read_raw(tiff.to_vec());
    let exif = exif.or_else(|error| error.distill_partial_result(drop)).ok()?;
    let code = exif.get_field(exif::Tag::Orientation, exif::In::PRIMARY)?.value.get_uint(0)?;
    // The codes go through the same four signs twice, the second time with the axes swapped.
    let [x, y] = [[1, 1], [-1, 1], [-1, -1], [1, -1]][code.checked_sub(1)? as usize % 4];
    (code <= 8).then_some(if code <= 4 { [x, 0, 0, y] } else { [0, y, x, 0] })
}

/// Each segment's marker and body, up to the first scan.
fn segments(data: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    let mut rest = data.get(2..).unwrap_or_default();
    std::iter::from_fn(move || {
        let &[0xff, marker, high, low, ..] = rest else { return None };
        let segment = rest.split_off(..2 + usize::from(u16::from_be_bytes([high, low])))?;
        Some((marker, segment.get(4..)?)).filter(|_| marker != SCAN)
    })
    .fuse()
}

/// None unless the picture is baseline YCbCr in 8 bits.
fn baseline_size(data: &[u8]) -> Option<Rect> {
    let (_, body) = segments(data).find(|it| it.0 == BASELINE)?;
    let &[8, a, b, c, d, _, first_component, ..] = body else { return None };
    let [height, width] = [[a, b], [c, d]].map(|it| u16::from_be_bytes(it).into());
    // Components that are named R, G and B are not luma and chroma.
    (first_component != b'R').then_some(Rect { x: 0, y: 0, width, height })
}

/// What OpenDML's marker says of the picture: that it is the odd field, which is the top one, or the even.
fn polarity(data: &[u8]) -> Option<FieldOrder> {
    segments(data).find_map(|segment| match segment {
        (APPLICATION_0, [b'A', b'V', b'I', b'1', 1, ..]) => Some(FieldOrder::TopFirst),
        (APPLICATION_0, [b'A', b'V', b'I', b'1', 2..=u8::MAX, ..]) => Some(FieldOrder::BottomFirst),
        _ => None,
    })
}
