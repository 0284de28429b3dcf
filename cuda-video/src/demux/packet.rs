//! Compressed pictures.

use std::fmt;
use std::time::Duration;

/// How video is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Codec {
    /// H.264, or AVC.
    H264,
    /// HEVC, or H.265.
    Hevc,
    /// VP8.
    Vp8,
    /// VP9.
    Vp9,
    /// MPEG-2, or H.262.
    Mpeg2,
    /// AV1.
    Av1,
    /// MPEG-1.
    Mpeg1,
    /// MPEG-4 part 2, as Xvid and DivX write it.
    Mpeg4,
    /// VC-1's advanced profile.
    Vc1,
    /// Motion JPEG.
    Mjpeg,
    /// A codec that no GPU decodes, by FFmpeg's name for it, such as `prores`.
    Other(&'static str),
}

impl Codec {
    /// Whether a picture may be shown after later packets' pictures. In the other codecs it is a
    /// later packet that shows it.
    pub(crate) fn reorders(self) -> bool {
        !matches!(self, Self::Vp8 | Self::Vp9 | Self::Av1 | Self::Mjpeg)
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::H264 => "H.264",
            Self::Hevc => "HEVC",
            Self::Vp8 => "VP8",
            Self::Vp9 => "VP9",
            Self::Mpeg2 => "MPEG-2",
            Self::Av1 => "AV1",
            Self::Mpeg1 => "MPEG-1",
            Self::Mpeg4 => "MPEG-4 part 2",
            Self::Vc1 => "VC-1",
            Self::Mjpeg => "MJPEG",
            Self::Other(name) => name,
        })
    }
}

/// Names a picture of a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PictureId {
    pub(crate) packet: u32,
    /// The picture's position among the packet's pictures that yield frames, of which there is usually one.
    pub(crate) part: u32,
}

/// All the compressed data of one frame or field: an access unit, or AV1's temporal unit.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Packet<'a> {
    /// The compressed bytes. H.264 and HEVC have start codes, as in Annex B, and their parameter sets in the stream.
    pub data: &'a [u8],
    /// When its picture is to be shown.
    pub timestamp: Option<Duration>,
    /// Whether its picture yields no frame, being there only for others to refer to.
    pub is_hidden: bool,
    /// Whether decoding can start here. It counts only for [`Codec::Other`] and VC-1, as the other
    /// codecs' own headers are read.
    pub is_key: bool,
    /// Whether some of its data is known to be wrong or missing.
    pub is_damaged: bool,
    /// Whether packets are known to be missing before it.
    pub follows_loss: bool,
    /// Whether the container may only be guessing that it is a key frame.
    pub(crate) is_key_doubtful: bool,
    /// A new palette, for a codec whose pixels are indices. Empty if the palette has not changed.
    pub(crate) palette: &'a [u8],
    /// The decoding time, in place of a timestamp, from a container such as AVI that has no other. Frames take these
    /// times in rising order.
    pub(crate) decoding_time: Option<Duration>,
    /// The packet's number in its track, by which an index knows its frames.
    pub(crate) number: u32,
}

impl<'a> Packet<'a> {
    /// The most bytes in a packet.
    pub const MAX_BYTES: usize = 1 << 28;

    /// A whole packet whose picture is shown, and at which decoding may try to start.
    pub fn new(data: &'a [u8], timestamp: Option<Duration>) -> Self {
        Self {
            data,
            timestamp,
            is_hidden: false,
            is_key: true,
            is_damaged: false,
            follows_loss: false,
            is_key_doubtful: false,
            palette: &[],
            decoding_time: None,
            number: 0,
        }
    }
}

impl fmt::Debug for Packet<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Packet")
            .field("bytes", &self.data.len())
            .field("timestamp", &self.timestamp)
            .field("is_hidden", &self.is_hidden)
            .finish_non_exhaustive()
    }
}
