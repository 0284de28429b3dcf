//! A track's index: each frame in display order, with its time, its packet and the key frame that it needs.

mod build;
mod fetch;
mod timeline;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use fetch::Fetcher;
pub(crate) use timeline::Timeline;

use super::survey::Footprint;
use super::{PictureId, Place};
use crate::error::Error;

pub(crate) struct Index {
    /// In display order.
    pub(crate) frames: Vec<IndexedFrame>,
    pub(crate) timeline: Timeline,
    pub(crate) footprint: Footprint,
    /// Why the file ends early, if it does.
    pub(crate) fault: Option<Error>,
    /// In decoding order, as are the next two.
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
        /// These three are the container's word.
        const KEY = 1;
        const DAMAGED = 2;
        const FOLLOWS_LOSS = 4;
        /// It starts with the second field of the packet before.
        const CONTINUES = 8;
    }
}

/// A packet at which decoding can start.
struct Key {
    packet: u32,
    /// Shared with the key before, unless it differs.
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

/// A time in nanoseconds, which reaches 584 years in half a `Duration`'s bytes.
fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}
