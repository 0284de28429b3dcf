//! One pass over a track, which gathers its index.

use std::ops::Range;
use std::sync::Arc;

use super::fetch::Source;
use super::timeline::{Timeline, UNTIMED};
use super::{Index, IndexedFrame, Key, Marks, Preamble, nanoseconds};
use crate::demux::gate::MOST_OVERTAKEN;
use crate::demux::headers::Scanner;
use crate::demux::survey::{Findings, Sighting, Survey};
use crate::demux::{
    CUT_OFF, Container, Demuxer, Entry, Packet, Parsed, Place, Reader, Unpacker, explain,
};
use crate::error::{Error, ErrorKind};

/// The limit on an index's packets: 25 days at 30 frames a second.
const MOST_PACKETS: u64 = 1 << 26;
/// Enough for the headers of a packet with one slice.
const OUTLINE_BYTES: usize = 2048;

/// One pass over a track.
pub(super) struct Walk<'a> {
    pub(super) demuxer: &'a Demuxer,
    pub(super) container: Box<dyn Container>,
    source: Source,
    /// Reads little more than the headers, if the container allows.
    outliner: Option<(Reader, Unpacker)>,
    file_bytes: u64,
    data: Vec<u8>,
    pub(super) survey: Survey,
    pub(super) findings: Findings,
    /// The frames so far, in display order. `is_reordered` says whether that has differed from decoding order since the
    /// flag was last cleared.
    pub(super) sightings: Vec<Sighting>,
    pub(super) is_reordered: bool,
    /// Each packet's timestamp. This, `places`, `marks` and `keys` are in decoding order.
    timestamps: Vec<u64>,
    pub(super) places: Vec<Place>,
    marks: Vec<Marks>,
    keys: Vec<Key>,
    palette: Vec<u8>,
    has_decoding_times: bool,
    stream_rate: Option<(u32, u32)>,
}

impl<'a> Walk<'a> {
    pub(super) fn new(demuxer: &'a Demuxer) -> Parsed<Self> {
        let (container, input) = (demuxer.reopen()?, demuxer.input());
        // libavformat's count may be a placeholder.
        let listed =
            demuxer.track().packets.filter(|_| container.unpacker().is_some()).unwrap_or(0);
        check_count(listed)?;
        let file_bytes = input.len()?;
        let count = listed.min(file_bytes) as usize;
        let mut unpacker = container.unpacker().filter(Unpacker::has_outlines);
        // The survey has no need of the container's headers again at each key frame.
        unpacker.iter_mut().for_each(Unpacker::withhold_headers);
        Ok(Self {
            demuxer,
            source: Source::new(demuxer, &*container),
            container,
            outliner: unpacker.map(|it| (Reader::with_buffer(input, OUTLINE_BYTES), it)),
            file_bytes,
            data: Vec::new(),
            survey: Survey::new(demuxer),
            findings: Findings::default(),
            sightings: Vec::with_capacity(count),
            is_reordered: false,
            timestamps: Vec::with_capacity(count),
            places: Vec::with_capacity(count),
            marks: Vec::with_capacity(count),
            keys: Vec::new(),
            palette: Vec::new(),
            has_decoding_times: false,
            stream_rate: None,
        })
    }

    pub(super) fn by_headers(mut self, mut next: Parsed<Option<Entry>>) -> Parsed<Index> {
        let fault = loop {
            let added = next.and_then(|entry| {
                let Some(mut entry) = entry else { return Ok(false) };
                self.load(&mut entry)?;
                self.add(&entry, |survey, packet, findings| survey.scan(packet, None, findings))
                    .map(|()| true)
            });
            match added.map_err(explain) {
                Ok(true) => next = self.container.next(),
                Ok(false) => break None,
                Err(error) if error.kind() == ErrorKind::InvalidData => break Some(error),
                Err(error) => return Err(error.into()),
            }
        };
        self.finish(fault)
    }

    /// Whether the headers of these latest `packets` say that they are shown in the order in which they are stored.
    pub(super) fn is_shown_as_stored(&mut self, packets: Range<usize>) -> Parsed<bool> {
        let Some((reader, unpacker)) = &mut self.outliner else { return Ok(false) };
        let (mut scanner, mut last) = (Scanner::new(self.demuxer.track().codec), None);
        scanner.scan(&self.survey.stored_headers().copied().collect::<Vec<_>>(), false);
        for &place in &self.places[packets] {
            self.data.clear();
            unpacker.load_outline(reader, place, &mut self.data)?;
            let order = scanner.scan(&self.data, false).and_then(|picture| picture.display_order);
            if order <= std::mem::replace(&mut last, order) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Scans the latest packet's headers, as HEVC marks the end of a sequence after its last picture.
    pub(super) fn scan_last_packet(&mut self) -> Parsed<()> {
        if let (Some((reader, unpacker)), Some(&place)) = (&mut self.outliner, self.places.last()) {
            self.data.clear();
            unpacker.load_outline(reader, place, &mut self.data)?;
            self.survey.scanner.scan(&self.data, false);
        }
        Ok(())
    }

    pub(super) fn load(&mut self, entry: &mut Entry) -> Parsed<()> {
        self.data.clear();
        let Some((reader, unpacker)) = &mut self.outliner else {
            return self.container.load(entry, &mut self.data);
        };
        entry.is_damaged = !unpacker.load_outline(reader, entry.place, &mut self.data)?;
        self.check_place(entry.place)
    }

    /// Fails if a packet runs past the file's end. It is the check for a packet that is not read in full.
    pub(super) fn check_place(&self, place: Place) -> Parsed<()> {
        if place.offset.saturating_add(place.size.into()) > self.file_bytes {
            Err(CUT_OFF.into())
        } else {
            Ok(())
        }
    }

    /// Adds a packet, and what `survey` finds of it.
    pub(super) fn add(
        &mut self,
        entry: &Entry,
        survey: impl FnOnce(&mut Survey, &Packet<'_>, &mut Findings),
    ) -> Parsed<()> {
        let number = self.places.len() as u32;
        check_count(number.into())?;
        // A few bytes of a table can announce any number of packets.
        if u64::from(number) > self.file_bytes {
            return Err("it lists more packets than it has bytes".into());
        }
        let packet = Packet { number, ..self.demuxer.packet(entry, &self.data)? };
        survey(&mut self.survey, &packet, &mut self.findings);
        if self.findings.is_order_unknown {
            let why = "neither its container nor its headers give the order of its frames, so it can only be read \
                       from its start";
            return Err(Error::unsupported(why).into());
        }
        self.has_decoding_times |= packet.decoding_time.is_some();
        self.timestamps
            .push(packet.timestamp.or(packet.decoding_time).map_or(UNTIMED, nanoseconds));
        self.places.push(entry.place);
        let mut marks = Marks::empty();
        marks.set(Marks::KEY, entry.is_key);
        marks.set(Marks::DAMAGED, entry.is_damaged);
        marks.set(Marks::FOLLOWS_LOSS, entry.follows_loss);
        marks.set(Marks::CONTINUES, self.findings.continues);
        self.marks.push(marks);
        self.sightings
            .truncate(self.sightings.len().saturating_sub(self.findings.discarded as usize));
        for &sighting in &self.findings.sightings {
            self.is_reordered |= push_in_order(&mut self.sightings, sighting, |it| it.order);
        }
        if !entry.palette.is_empty() {
            self.palette.clone_from(&entry.palette);
        }
        if self.findings.is_key {
            self.add_key(number, entry);
        }
        Ok(())
    }

    #[cfg_attr(not(feature = "ffmpeg"), expect(unused_variables))]
    fn add_key(&mut self, packet: u32, entry: &Entry) {
        let scanner = &mut self.survey.scanner;
        self.stream_rate = self.stream_rate.or(scanner.sequence().frame_rate);
        let (has_changed, last) =
            (scanner.take_header_change(), self.keys.last().map(|it| &it.preamble));
        let preamble = last
            .filter(|it| !has_changed && it.palette == self.palette)
            .cloned()
            .unwrap_or_else(|| {
                Arc::new(Preamble {
                    headers: scanner.stored_headers().copied().collect(),
                    palette: self.palette.clone(),
                })
            });
        self.keys.push(Key {
            packet,
            preamble,
            #[cfg(feature = "ffmpeg")]
            seek_time: entry.seek_time,
        });
    }

    pub(super) fn finish(mut self, fault: Option<Error>) -> Parsed<Index> {
        self.sightings.retain(|it| !it.is_hidden);
        let timestamp_of = |it: &Sighting| {
            if it.picture.part == 0 { self.timestamps[it.picture.packet as usize] } else { UNTIMED }
        };
        let mut timestamps: Vec<_> = self.sightings.iter().map(timestamp_of).collect();
        if self.has_decoding_times {
            let mut rising = Vec::new();
            timestamps
                .iter()
                .filter(|it| **it != UNTIMED)
                .for_each(|&time| _ = push_in_order(&mut rising, time, |&it| it));
            timestamps
                .iter_mut()
                .filter(|it| **it != UNTIMED)
                .zip(rising)
                .for_each(|(slot, time)| *slot = time);
        }
        let is_joint = |&frame: &usize| {
            let (before, first) = (&self.sightings[frame - 1], &self.sightings[frame]);
            let is_key = first.key == first.picture.packet && before.picture < first.picture;
            is_key && timestamps[frame] < timestamps[frame - 1]
        };
        let joints = (1..timestamps.len()).filter(is_joint).collect();
        let usual_rate = self.demuxer.track().frame_rate.or(self.stream_rate);
        let last_duration = self.container.last_duration().filter(|_| fault.is_none());
        self.places.shrink_to_fit();
        self.keys.shrink_to_fit();
        Ok(Index {
            frames: self
                .sightings
                .iter()
                .map(|it| IndexedFrame { picture: it.picture, key: it.key })
                .collect(),
            timeline: Timeline::new(
                timestamps,
                joints,
                self.demuxer.stated_rate(),
                usual_rate,
                !self.sightings.is_sorted_by_key(|it| it.picture),
                last_duration,
            ),
            footprint: self.survey.footprint(),
            fault,
            places: self.places,
            marks: self.marks,
            keys: self.keys,
            source: self.source,
        })
    }
}

fn check_count(packets: u64) -> Parsed<()> {
    if packets >= MOST_PACKETS {
        return Err(
            Error::unsupported(format!("an index holds under {MOST_PACKETS} packets")).into()
        );
    }
    Ok(())
}

/// Puts `item` after the items whose key is no higher, going back only as far as a decoder would. Returns whether it
/// went back.
fn push_in_order<T, K: Ord>(items: &mut Vec<T>, item: T, key: impl Fn(&T) -> K) -> bool {
    let overtaken =
        items.iter().rev().take(MOST_OVERTAKEN).take_while(|it| key(it) > key(&item)).count();
    items.insert(items.len() - overtaken, item);
    overtaken > 0
}
