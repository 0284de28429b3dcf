//! Compressed pictures.

use std::fmt;
use std::time::Duration;

use cuvid_sys::cudaVideoCodec;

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
}

impl Codec {
    pub(super) fn as_raw(self) -> cudaVideoCodec {
        match self {
            Self::H264 => cudaVideoCodec::cudaVideoCodec_H264,
            Self::Hevc => cudaVideoCodec::cudaVideoCodec_HEVC,
            Self::Vp8 => cudaVideoCodec::cudaVideoCodec_VP8,
            Self::Vp9 => cudaVideoCodec::cudaVideoCodec_VP9,
            Self::Mpeg2 => cudaVideoCodec::cudaVideoCodec_MPEG2,
            Self::Av1 => cudaVideoCodec::cudaVideoCodec_AV1,
        }
    }

    /// Whether a picture may be shown after later packets' pictures. In the other codecs it is a
    /// later packet that shows it.
    pub(super) fn reorders(self) -> bool {
        matches!(self, Self::H264 | Self::Hevc | Self::Mpeg2)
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
        })
    }
}

/// All the compressed data of one frame or field: an access unit, or AV1's temporal unit.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Packet<'a> {
    /// H.264 and HEVC have start codes, as in Annex B, and their parameter sets in the stream.
    pub data: &'a [u8],
    /// When its picture is to be shown.
    pub timestamp: Option<Duration>,
    /// Whether its picture yields no frame, being there only for others to refer to.
    pub is_hidden: bool,
}

impl<'a> Packet<'a> {
    /// The most bytes in a packet.
    pub const MAX_BYTES: usize = 1 << 28;

    /// A packet whose picture is shown.
    pub fn new(data: &'a [u8], timestamp: Option<Duration>) -> Self {
        Self { data, timestamp, is_hidden: false }
    }
}

impl fmt::Debug for Packet<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Packet")
            .field("bytes", &self.data.len())
            .field("timestamp", &self.timestamp)
            .field("is_hidden", &self.is_hidden)
            .finish()
    }
}
