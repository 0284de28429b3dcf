//! Undoes what a writer did to a track's blocks: compression with zlib, or stripping their common start.

use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;
use mkv_element::prelude::TrackEntry;

use crate::demux::{Packet, Parsed, for_ffmpeg, unsupported};

/// The bits of a `ContentEncodingScope`.
pub(super) const BLOCKS: u64 = 1;
pub(super) const CODEC_PRIVATE: u64 = 2;

#[derive(Clone, Default)]
pub(in crate::demux) enum Encoding {
    #[default]
    Plain,
    Zlib,
    Stripped(Vec<u8>),
}

impl Encoding {
    /// The encoding of the parts of the track that `scope` names.
    pub(super) fn of(entry: &TrackEntry, scope: u64) -> Parsed<Self> {
        let all = entry.content_encodings.iter().flat_map(|it| &it.content_encoding);
        let mut encodings = all.filter(|it| *it.content_encoding_scope & scope != 0);
        let Some(encoding) = encodings.next() else { return Ok(Self::Plain) };
        if *encoding.content_encoding_type != 0 || encodings.next().is_some() {
            return Err(unsupported("an encrypted track"));
        }
        let Some(compression) = &encoding.content_compression else { return Ok(Self::Zlib) };
        let settings = compression.content_comp_settings.as_ref();
        match *compression.content_comp_algo {
            0 => Ok(Self::Zlib),
            3 => Ok(Self::Stripped(settings.map(|it| it.to_vec()).unwrap_or_default())),
            _ => Err(for_ffmpeg("a track that is compressed with bzip2 or LZO")),
        }
    }

    /// Returns false, and leaves nothing, if the data is damaged.
    pub(in crate::demux) fn undo(&self, data: &mut Vec<u8>) -> bool {
        match self {
            Self::Plain => {}
            Self::Stripped(start) => drop(data.splice(..0, start.iter().copied())),
            Self::Zlib => {
                let whole = decompress_to_vec_zlib_with_limit(data, Packet::MAX_BYTES);
                let is_sound = whole.is_ok();
                *data = whole.unwrap_or_default();
                return is_sound;
            }
        }
        true
    }
}
