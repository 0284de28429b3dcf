//! The segments of a JPEG picture (ITU-T T.81, annex B).

use super::{Headers, Picture};
use crate::video::{FieldOrder, Range, Rect};

const BASELINE: u8 = 0xc0;
const START_OF_IMAGE: u8 = 0xd8;
const END_OF_IMAGE: u8 = 0xd9;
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
        Some(_) if polarity(data).is_some() || whole_pictures(data) > 1 => Some("interlaced MJPEG"),
        Some(_) => None,
    };
    Picture { is_reference: false, ..Picture::key_if(true) }
}

/// What a stream's packets hold unless they are cut off.
#[derive(Clone, Copy, Default)]
pub(crate) struct Framing {
    /// Whether pictures end in a marker. Some cameras never write one.
    has_end_markers: bool,
    /// The size of a field, if a packet has two.
    field_size: Option<Rect>,
}

/// What a packet lacks.
pub(crate) enum Cut {
    /// The end of a frame.
    Frame,
    /// Some or all of a field.
    Field,
}

impl Framing {
    /// Infers the framing from a stream's first packets. The median one decides, as any may be cut off. `height` is a
    /// frame's, and `is_all` says that the stream has no more packets.
    pub(in crate::demux) fn of<'a>(
        packets: impl Iterator<Item = &'a [u8]>,
        height: u32,
        is_all: bool,
    ) -> Self {
        let mut sample: Vec<_> = packets.filter(|it| !it.is_empty()).take(5).collect();
        sample.sort_by_cached_key(|it| whole_pictures(it));
        let usual = sample.get(sample.len() / 2).copied().unwrap_or_default();
        let pictures = whole_pictures(usual);
        Self {
            // A file's only picture is more likely cut off than from a camera that writes no markers.
            has_end_markers: pictures > 0 || (is_all && sample.len() == 1),
            field_size: size_of_field(usual, height).filter(|_| pictures == 2),
        }
    }

    /// Checks the next packet. One end marker shows that the stream has them.
    pub(crate) fn check(&mut self, packet: &[u8]) -> Option<Cut> {
        let pictures = whole_pictures(packet);
        self.has_end_markers |= pictures > 0;
        match (pictures, self.field_size) {
            _ if packet.is_empty() => None,
            (0, Some(_)) => Some(Cut::Field),
            (1, Some(field)) if baseline_size(packet) == Some(field) => Some(Cut::Field),
            (0, None) if self.has_end_markers => Some(Cut::Frame),
            _ => None,
        }
    }
}

/// How many pictures of a packet reach their end marker: one, or two fields of the same size.
fn whole_pictures(packet: &[u8]) -> usize {
    let Some(rest) = after_picture(packet) else { return 0 };
    let second = memchr::memmem::find(rest, &[0xff, START_OF_IMAGE]).map(|at| &rest[at..]);
    let second = second.filter(|it| baseline_size(it) == baseline_size(packet));
    1 + usize::from(second.and_then(after_picture).is_some())
}

/// What follows the first picture's end marker. Segments are stepped over, as a thumbnail in one has its own marker.
fn after_picture(mut data: &[u8]) -> Option<&[u8]> {
    loop {
        data = &data[memchr::memchr(0xff, data)? + 1..];
        match *data {
            [END_OF_IMAGE, ref rest @ ..] => return Some(rest),
            // These markers have a length. Those between the two ranges, for restarts and the picture's ends, do not.
            [BASELINE..=0xcf | SCAN..=COMMENT, high, low, ..] => {
                data = data.get(1 + usize::from(u16::from_be_bytes([high, low]))..)?;
            }
            _ => {}
        }
    }
}

/// Which field comes first, if the picture is one field of a frame of this `height`.
#[cfg(feature = "ffmpeg")]
pub(in crate::demux) fn field_order(data: &[u8], height: u32) -> Option<FieldOrder> {
    size_of_field(data, height).and_then(|_| polarity(data))
}

/// The picture's size, if that is small enough for a field of a frame of this `height`.
fn size_of_field(data: &[u8], height: u32) -> Option<Rect> {
    baseline_size(data).filter(|it| it.height <= height.div_ceil(2))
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
