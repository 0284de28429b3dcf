//! Makes an index from a container's tables, or where they cannot be trusted, from every packet's headers.

use std::sync::Arc;

use super::fetch::Source;
use super::timeline::{Timeline, UNTIMED};
use super::{Index, IndexedFrame, Key, Marks, Preamble, nanoseconds};
use crate::demux::gate::MOST_OVERTAKEN;
use crate::demux::survey::{Findings, Sighting, Survey};
use crate::demux::{
    CUT_OFF, Codec, Container, Demuxer, Entry, Packet, Parsed, Place, Reader, Showing, Unpacker,
    explain,
};
use crate::error::{Error, ErrorKind, Result};

/// 25 days at 30 frames a second.
const MOST_PACKETS: u64 = 1 << 26;
/// Tables are trusted only if so many packets at the start bear them out.
const PACKETS_CHECKED: u32 = 32;
/// Enough for the headers of a packet with one slice.
const OUTLINE_BYTES: usize = 2048;

impl Index {
    /// Reads the track from its start, whatever `demuxer` has given so far.
    pub(crate) fn new(demuxer: &Demuxer) -> Result<Self> {
        if !demuxer.is_seekable() {
            return Err(Error::unsupported("a pipe cannot be indexed, as it cannot go back"));
        }
        let build = || {
            let mut walk = Walk::new(demuxer)?;
            let mut first = walk.container.next();
            if matches!(first, Ok(Some(Entry { listed_order: Some(_), .. }))) {
                if let Some(index) = walk.by_tables(first)? {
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

/// One pass over a track.
struct Walk<'a> {
    demuxer: &'a Demuxer,
    container: Box<dyn Container>,
    source: Source,
    /// Reads little more than the headers, if the container allows.
    outliner: Option<(Reader, Unpacker)>,
    file_bytes: u64,
    data: Vec<u8>,
    survey: Survey,
    findings: Findings,
    /// In decoding order, as are the rest.
    sightings: Vec<Sighting>,
    timestamps: Vec<u64>,
    places: Vec<Place>,
    marks: Vec<Marks>,
    keys: Vec<Key>,
    palette: Vec<u8>,
    has_decoding_times: bool,
    stream_rate: Option<(u32, u32)>,
}

impl<'a> Walk<'a> {
    fn new(demuxer: &'a Demuxer) -> Parsed<Self> {
        check_count(demuxer.track().packets.unwrap_or(0))?;
        let (container, input) = (demuxer.reopen()?, demuxer.input());
        let unpacker = container.unpacker().filter(Unpacker::has_outlines);
        Ok(Self {
            demuxer,
            source: Source::new(demuxer, &*container),
            container,
            outliner: unpacker.map(|it| (Reader::with_buffer(input, OUTLINE_BYTES), it)),
            file_bytes: input.len()?,
            data: Vec::new(),
            survey: Survey::new(demuxer),
            findings: Findings::default(),
            sightings: Vec::new(),
            timestamps: Vec::new(),
            places: Vec::new(),
            marks: Vec::new(),
            keys: Vec::new(),
            palette: Vec::new(),
            has_decoding_times: false,
            stream_rate: None,
        })
    }

    fn by_headers(mut self, mut next: Parsed<Option<Entry>>) -> Parsed<Index> {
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

    /// Reads only the first packets and the key frames. None if they show that the tables are not the whole truth, or
    /// if there is any fault.
    fn by_tables(mut self, mut next: Parsed<Option<Entry>>) -> Parsed<Option<Index>> {
        let codec = self.demuxer.track().codec;
        if !matches!(codec, Codec::H264 | Codec::Hevc | Codec::Vp9 | Codec::Av1) {
            return Ok(None);
        }
        // The first packets are also surveyed by their headers' own order.
        let (mut check, mut checked, mut seen) =
            (Survey::new(self.demuxer), Vec::new(), Findings::default());
        let (mut may_reorder, mut last_was_read) = (false, false);
        loop {
            let Ok(entry) = next else { return Ok(None) };
            let Some(mut entry) = entry else { break };
            let (Some(order), number) = (entry.listed_order, self.places.len() as u32) else {
                return Ok(None);
            };
            let is_alike = self.places.last().is_some_and(|last| last.detail == entry.place.detail);
            let is_read =
                number < PACKETS_CHECKED || entry.is_key || !is_alike || entry.place.size == 0;
            if entry.is_key && codec == Codec::Hevc && !last_was_read {
                self.scan_last_packet()?;
            }
            last_was_read = is_read;
            let added = match is_read {
                true => self.load(&mut entry).and_then(|()| {
                    self.add(&entry, |survey, packet, findings| {
                        survey.scan(packet, Some(order), findings);
                        if number < PACKETS_CHECKED {
                            check.scan(packet, None, &mut seen);
                            checked.append(&mut seen.sightings);
                        }
                    })
                }),
                false => self.check_place(entry.place).and_then(|()| {
                    self.add(&entry, |survey, packet, findings| {
                        survey.assume(packet, order, findings)
                    })
                }),
            };
            let (sequence, found) = (self.survey.scanner.sequence(), &self.findings);
            let is_left_out =
                found.sightings.is_empty() && matches!(entry.showing, Showing::Hidden);
            let is_one_frame = found.sightings.len() == 1 || is_left_out;
            let is_odd = found.discarded > 0 || found.is_gradual || sequence.may_hide_pictures;
            if added.is_err() || !is_one_frame || is_odd {
                return Ok(None);
            }
            may_reorder |= number > 0 && !sequence.is_in_order;
            next = self.container.next();
        }
        let display_order = |sightings: &[Sighting]| {
            let mut early: Vec<_> =
                sightings.iter().take_while(|it| it.picture.packet < PACKETS_CHECKED).collect();
            early.sort_by_key(|it| it.order);
            early.into_iter().map(|it| it.picture).collect::<Vec<_>>()
        };
        // Some writers give every frame its time of decoding.
        let lists_decoding_order = may_reorder && self.sightings.is_sorted_by_key(|it| it.order);
        if lists_decoding_order || display_order(&self.sightings) != display_order(&checked) {
            return Ok(None);
        }
        self.finish(None).map(Some)
    }

    /// HEVC marks the end of a sequence after its last picture.
    fn scan_last_packet(&mut self) -> Parsed<()> {
        if let (Some((reader, unpacker)), Some(&place)) = (&mut self.outliner, self.places.last()) {
            self.data.clear();
            unpacker.load_outline(reader, place, &mut self.data)?;
            self.survey.scanner.scan(&self.data, false);
        }
        Ok(())
    }

    fn load(&mut self, entry: &mut Entry) -> Parsed<()> {
        self.data.clear();
        let Some((reader, unpacker)) = &mut self.outliner else {
            return self.container.load(entry, &mut self.data);
        };
        entry.is_damaged = !unpacker.load_outline(reader, entry.place, &mut self.data)?;
        self.check_place(entry.place)
    }

    /// For a packet that is not read to its end.
    fn check_place(&self, place: Place) -> Parsed<()> {
        if place.offset.saturating_add(place.size.into()) > self.file_bytes {
            Err(CUT_OFF.into())
        } else {
            Ok(())
        }
    }

    /// Adds a packet, and what `survey` finds of it.
    fn add(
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
        self.discard(self.findings.discarded);
        self.sightings.extend(&self.findings.sightings);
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

    /// Drops the `count` frames so far that would be shown last.
    fn discard(&mut self, count: u32) {
        let recent = self.sightings.len().saturating_sub(MOST_OVERTAKEN);
        for _ in 0..count.min(MOST_OVERTAKEN as u32) {
            let last = (recent..self.sightings.len()).max_by_key(|&it| self.sightings[it].order);
            last.map(|it| self.sightings.remove(it));
        }
    }

    fn finish(mut self, fault: Option<Error>) -> Parsed<Index> {
        self.sightings.retain(|it| !it.is_hidden);
        let timestamp_of = |it: &Sighting| {
            if it.picture.part == 0 { self.timestamps[it.picture.packet as usize] } else { UNTIMED }
        };
        let stored: Vec<_> =
            self.sightings.iter().map(timestamp_of).filter(|&it| it != UNTIMED).collect();
        self.sightings.sort_by_key(|it| it.order);
        let mut timestamps: Vec<_> = self.sightings.iter().map(timestamp_of).collect();
        let is_misplaced = stored.len() == timestamps.len() && stored.is_sorted();
        if self.has_decoding_times {
            timestamps
                .iter_mut()
                .filter(|it| **it != UNTIMED)
                .zip(stored)
                .for_each(|(slot, time)| *slot = time);
        }
        let usual_rate = self.demuxer.track().frame_rate.or(self.stream_rate);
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
                is_misplaced,
                self.demuxer.stated_rate(),
                usual_rate,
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
