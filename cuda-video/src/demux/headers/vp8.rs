//! The start of a VP8 frame (RFC 6386, 9.1 and 9.2).

use super::{Headers, Picture, Sequence};
use crate::video::{Matrix, Range, Rect, Tags};

/// The bits of a frame's first byte.
const INTER: u8 = 0x01;
const SHOWN: u8 = 0x10;

pub(super) fn scan(headers: &mut Headers, frame: &[u8]) -> Picture {
    let key = key_frame(frame).inspect(|&sequence| headers.sequence = sequence);
    Picture { yields_frame: is_shown(frame), ..Picture::key_if(key.is_some()) }
}

/// A frame that is not shown still has a packet and a time of its own.
pub(in crate::demux) fn is_shown(frame: &[u8]) -> Option<bool> {
    frame.first().map(|tag| tag & SHOWN != 0)
}

fn key_frame(frame: &[u8]) -> Option<Sequence> {
    let &[tag, _, _, 0x9d, 0x01, 0x2a, a, b, c, d, ..] = frame else { return None };
    let [width, height] = [[a, b], [c, d]].map(|it| (u16::from_le_bytes(it) & 0x3fff).into());
    (tag & INTER == 0 && width > 0 && height > 0).then_some(Sequence {
        visible: Some(Rect { x: 0, y: 0, width, height }),
        colour: Tags {
            matrix: Some(Matrix::Bt601),
            range: Some(Range::Limited),
            ..Tags::default()
        }
        .into(),
        ..Sequence::default()
    })
}
