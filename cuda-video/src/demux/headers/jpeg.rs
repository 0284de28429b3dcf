//! The segments at the start of a JPEG picture (ITU-T T.81, annex B).

use super::{Headers, Picture};
use crate::video::{Range, Rect};

const BASELINE: u8 = 0xc0;
const APPLICATION: u8 = 0xe0;
const COMMENT: u8 = 0xfe;

pub(super) fn scan(headers: &mut Headers, data: &[u8]) -> Picture {
    let (mut visible, mut has_fields) = (None, false);
    headers.sequence.colour.tags.range = Some(Range::Full);
    let mut rest = data.get(2..).unwrap_or_default();
    while let &[0xff, marker, high, low, ref body @ ..] = rest {
        match (marker, body) {
            (APPLICATION, [b'A', b'V', b'I', b'1', field, ..]) => has_fields = *field != 0,
            (COMMENT, _) if body.starts_with(b"CS=ITU601") => {
                headers.sequence.colour.tags.range = Some(Range::Limited)
            }
            // Components that are named R, G and B are not luma and chroma.
            (BASELINE, &[8, a, b, c, d, _, first_component, ..]) if first_component != b'R' => {
                let [height, width] = [[a, b], [c, d]].map(|it| u16::from_be_bytes(it).into());
                visible = Some(Rect { x: 0, y: 0, width, height });
                break;
            }
            _ => {}
        }
        rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default();
    }
    headers.sequence.visible = visible;
    headers.sequence.beyond_nvdec = match visible {
        None => Some("JPEG other than baseline YCbCr"),
        Some(_) => has_fields.then_some("interlaced MJPEG"),
    };
    Picture { is_reference: false, ..Picture::key_if(true) }
}
