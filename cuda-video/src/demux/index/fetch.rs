//! Reads runs of an index's packets.

use std::ops::Range;
use std::sync::Arc;

use super::{Index, Marks};
#[cfg(feature = "ffmpeg")]
use crate::demux::libav::Seeker;
use crate::demux::{Container, Demuxer, Input, Packet, Parsed, Reader, Unpacker, explain};
use crate::error::Result;
#[cfg(feature = "ffmpeg")]
use crate::sync::Mutex;

/// What any number of fetchers are made from.
pub(super) struct Source {
    input: Input,
    unpacker: Option<Unpacker>,
    #[cfg(feature = "ffmpeg")]
    track: usize,
    /// Opening a file with libavformat takes milliseconds, so idle seekers are kept for reuse.
    #[cfg(feature = "ffmpeg")]
    seekers: Mutex<Vec<Seeker>>,
}

impl Source {
    /// `container` has given no packet yet.
    pub(super) fn new(demuxer: &Demuxer, container: &dyn Container) -> Self {
        Self {
            input: demuxer.input().clone(),
            unpacker: container.unpacker(),
            #[cfg(feature = "ffmpeg")]
            track: demuxer.track().index,
            #[cfg(feature = "ffmpeg")]
            seekers: Mutex::default(),
        }
    }
}

/// Gives the headers that are in force at a key frame, and then the packets from that on. They have no times.
pub(crate) struct Fetcher {
    index: Arc<Index>,
    /// The position, in the index's keys, of the key frame that the run starts at.
    key: usize,
    packets: Range<u32>,
    /// None until the headers have been given.
    cursor: Option<Cursor>,
    data: Vec<u8>,
    palette: Vec<u8>,
}

enum Cursor {
    Ours(Reader, Unpacker),
    #[cfg(feature = "ffmpeg")]
    Libav(Box<Seeker>),
}

impl Fetcher {
    /// `packets` starts at some frame's key. This reads nothing yet.
    pub(crate) fn new(index: Arc<Index>, packets: Range<u32>) -> Self {
        let key = index.keys.partition_point(|key| key.packet < packets.start);
        Self { index, key, packets, cursor: None, data: Vec::new(), palette: Vec::new() }
    }

    pub(crate) fn next_packet(&mut self) -> Result<Option<Packet<'_>>> {
        if self.cursor.is_none() {
            self.cursor = Some(self.open().map_err(explain)?);
            let headers = &self.index.keys[self.key].preamble.headers;
            return Ok(Some(Packet {
                is_hidden: true,
                is_key: false,
                ..Packet::new(headers, None)
            }));
        }
        let Some(number) = self.packets.next() else { return Ok(None) };
        let is_whole = self.load(number as usize).map_err(explain)?;
        let (marks, key) = (self.index.marks[number as usize], &self.index.keys[self.key]);
        Ok(Some(Packet {
            is_key: marks.contains(Marks::KEY),
            is_damaged: marks.contains(Marks::DAMAGED) || !is_whole,
            follows_loss: marks.contains(Marks::FOLLOWS_LOSS),
            palette: if number == key.packet { &key.preamble.palette } else { &self.palette },
            number,
            ..Packet::new(&self.data, None)
        }))
    }

    fn open(&self) -> Parsed<Cursor> {
        let source = &self.index.source;
        #[cfg(feature = "ffmpeg")]
        if source.unpacker.is_none() {
            let spare = source.seekers.lock().pop();
            let seeker = spare.map_or_else(|| Seeker::open(&source.input, source.track), Ok)?;
            return Ok(Cursor::Libav(Box::new(seeker)));
        }
        let mut unpacker = source.unpacker.clone().ok_or("its container cannot seek")?;
        unpacker.resume_at(self.index.places[self.packets.start as usize]);
        Ok(Cursor::Ours(Reader::new(&source.input), unpacker))
    }

    /// Returns false if the packet is damaged.
    fn load(&mut self, number: usize) -> Parsed<bool> {
        let Index { places, .. } = &*self.index;
        self.data.clear();
        match self.cursor.as_mut().ok_or("it is not open")? {
            Cursor::Ours(reader, unpacker) => unpacker.load(reader, places[number], &mut self.data),
            #[cfg(feature = "ffmpeg")]
            Cursor::Libav(seeker) => {
                // A parser may need a run-up, and a container's own index may be coarse.
                let keys = [0, 1, 4].into_iter().filter_map(|back| self.key.checked_sub(back));
                let targets = keys
                    .map(|key| &self.index.keys[key])
                    .map(|it| (it.packet as usize, it.seek_time));
                self.palette = seeker.load(&places[..=number], targets, &mut self.data)?.palette;
                Ok(true)
            }
        }
    }
}

#[cfg(feature = "ffmpeg")]
impl Drop for Fetcher {
    fn drop(&mut self) {
        if let Some(Cursor::Libav(seeker)) = self.cursor.take() {
            self.index.source.seekers.lock().push(*seeker);
        }
    }
}
