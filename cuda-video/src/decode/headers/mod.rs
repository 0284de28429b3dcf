//! What NVDEC's parser leaves out of a stream's headers: any chroma siting, VP9's colours, a crop on
//! the left or the top, and the odd sizes of VP8.

mod bits;
mod h264;
mod hevc;
mod shared;
mod vp8;
pub(super) mod vp9;

use super::{Codec, nal};
use crate::video::Cicp;
use crate::{Rect, Siting, Tags};

#[derive(Clone, Copy, Default)]
pub(super) struct Headers {
    pub(super) visible: Option<Rect>,
    /// These override the parser's.
    pub(super) tags: Tags,
}

impl Headers {
    /// None unless `packet` has valid headers for a sequence.
    pub(super) fn of(codec: Codec, packet: &[u8]) -> Option<Self> {
        let sited = |siting| Tags { siting, ..Tags::default() };
        let located = |(visible, location): (Rect, Option<u32>)| Self {
            visible: Some(visible),
            tags: sited(location.and_then(|it| Siting::from_code(it.try_into().ok()?))),
        };
        match codec {
            Codec::H264 => h264::crop_and_chroma_location(nal::sequence_parameters(codec, packet)?)
                .map(located),
            Codec::Hevc => hevc::crop_and_chroma_location(nal::sequence_parameters(codec, packet)?)
                .map(located),
            Codec::Vp8 => vp8::key_frame(packet),
            Codec::Vp9 => Some(Self { visible: None, tags: vp9::Header::of(packet)?.tags()? }),
            Codec::Mpeg2 => Some(Self { visible: None, tags: sited(Some(Siting::Left)) }),
            Codec::Av1 => None,
        }
    }
}
