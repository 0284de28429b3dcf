//! The start of a VP8 key frame (RFC 6386, 9.1 and 9.2).

use super::Headers;
use crate::{Matrix, Rect, Tags};

pub(super) fn key_frame(packet: &[u8]) -> Option<Headers> {
    let &[tag, _, _, 0x9d, 0x01, 0x2a, a, b, c, d, ..] = packet else { return None };
    let [width, height] = [[a, b], [c, d]].map(|it| (u16::from_le_bytes(it) & 0x3fff).into());
    (tag & 1 == 0).then_some(Headers {
        visible: Some(Rect { x: 0, y: 0, width, height }),
        tags: Tags { matrix: Some(Matrix::Bt601), ..Tags::default() },
    })
}
