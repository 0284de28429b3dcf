//! A track's index: each frame in display order, with its time, its packet and the key frame that it needs.

mod fetch;
mod tables;
mod timeline;
mod walk;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use fetch::Fetcher;
pub(crate) use timeline::{ROUNDING, Timeline};

use super::survey::Footprint;
use super::{Demuxer, Entry, PictureId, Place, explain};
use crate::error::{Error, Result};
use walk::Walk;

pub(crate) struct Index {
    /// The frames, in display order.
    pub(crate) frames: Vec<IndexedFrame>,
    pub(crate) timeline: Timeline,
    pub(crate) footprint: Footprint,
    /// Why the file ends early, if it does.
    pub(crate) fault: Option<Error>,
    /// Where each packet is stored. This, `marks` and `keys` are in decoding order.
    places: Vec<Place>,
    pub(crate) marks: Vec<Marks>,
    keys: Vec<Key>,
    source: fetch::Source,
}

#[derive(Clone, Copy)]
pub(crate) struct IndexedFrame {
    pub(crate) picture: PictureId,
    /// The packet at which decoding must start.
    pub(crate) key: u32,
}

bitflags::bitflags! {
    /// What is known of a packet.
    #[derive(Clone, Copy, Default)]
    pub(crate) struct Marks: u8 {
        /// `KEY`, `DAMAGED` and `FOLLOWS_LOSS` are as the container reports them.
        const KEY = 1;
        const DAMAGED = 2;
        const FOLLOWS_LOSS = 4;
        /// The packet starts with the second field of the packet before.
        const CONTINUES = 8;
    }
}

/// A packet at which decoding can start.
struct Key {
    packet: u32,
    /// The headers and palette in force here. They are shared with the key before if they have not changed.
    preamble: Arc<Preamble>,
    #[cfg(feature = "ffmpeg")]
    seek_time: i64,
}

/// What earlier packets have told a decoder.
#[derive(Default, PartialEq)]
struct Preamble {
    headers: Vec<u8>,
    palette: Vec<u8>,
}

impl Index {
    /// Reads the track from its start, whatever `demuxer` has given so far. It goes by the container's tables if they
    /// can be trusted, and otherwise by every packet's headers.
    pub(crate) fn new(demuxer: &Demuxer) -> Result<Self> {
        if !demuxer.is_seekable() {
            return Err(Error::unsupported(
                "a pipe or a URL cannot be indexed, as it cannot go back",
            ));
        }
        let build = || {
            let mut walk = Walk::new(demuxer)?;
            let mut first = walk.container.next();
            if matches!(first, Ok(Some(Entry { listed_order: Some(_), .. }))) {
                if let Some(index) = tables::index(walk, first)? {
                    return Ok(index);
                }
                walk = Walk::new(demuxer)?;
                first = walk.container.next();
            }
            walk.by_headers(first)
        };
        build().map_err(explain)
    }
}

/// A time in nanoseconds, which reaches 584 years in half a `Duration`'s bytes.
fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}
