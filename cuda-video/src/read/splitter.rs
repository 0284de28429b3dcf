//! Cuts a file into runs as it is read, with no index.
//!
//! A cut is at a key frame. Pictures that follow it and need earlier ones, as in an open group or a gradual refresh,
//! are shown by the run before, which therefore overlaps the next.

use std::collections::VecDeque;

use super::decoding::Packets;
use super::planner::SHORTEST_RUN;
use crate::decode::{Demuxer, Packet};
use crate::demux::survey::{Findings, Footprint, Survey};
use crate::{Error, Result};

/// A cut is confirmed once this many packets in a row have needed no picture from before it.
const CONFIRMING_PACKETS: usize = 32;
/// The search for a cut gives up at this many bytes of packets.
const MOST_BYTES_AHEAD: usize = 256 << 20;

/// A packet that owns its bytes.
#[derive(Clone)]
struct Stored {
    /// The packet's fields, with its `data` and `palette` left empty.
    packet: Packet<'static>,
    data: Vec<u8>,
    palette: Vec<u8>,
    /// The highest display order of its frames.
    order: Option<i64>,
}

/// Packets that have been read, and how reading ended after them.
#[derive(Default)]
pub(super) struct Buffered {
    packets: VecDeque<Stored>,
    failure: Option<Error>,
    current: Option<Stored>,
}

impl Buffered {
    pub(super) fn len(&self) -> usize {
        self.packets.len()
    }

    fn push_headers(&mut self, data: Vec<u8>, palette: Vec<u8>) {
        if let Some(key) = self.packets.front_mut() {
            key.palette = palette;
            key.data.splice(..0, data);
        }
    }
}

impl Packets for Buffered {
    fn next_packet(&mut self) -> Result<Option<Packet<'_>>> {
        self.current = self.packets.pop_front();
        match &self.current {
            Some(Stored { packet, data, palette, .. }) => {
                Ok(Some(Packet { data, palette, ..*packet }))
            }
            None => self.failure.take().map_or(Ok(None), Err),
        }
    }
}

/// A key frame at which a cut may come.
struct Candidate {
    packet: u32,
    /// The headers and the palette that are in force at the key frame.
    headers: Vec<u8>,
    palette: Vec<u8>,
    /// The last packet so far that the run before must show, and the highest display order among such packets.
    overlap: Option<(u32, i64)>,
}

pub(super) struct Splitter {
    pub(super) demuxer: Demuxer,
    survey: Survey,
    findings: Findings,
    /// What has been read and belongs to no run yet.
    window: Buffered,
    window_bytes: usize,
    candidate: Option<Candidate>,
    palette: Vec<u8>,
    /// How many packets have been read.
    count: u32,
    can_cut: bool,
    has_ended: bool,
}

impl Splitter {
    pub(super) fn new(demuxer: Demuxer) -> Self {
        let mut splitter = Self {
            survey: Survey::new(&demuxer),
            // To look ahead in a pipe is to wait for what may be live.
            can_cut: demuxer.is_seekable(),
            demuxer,
            findings: Findings::default(),
            window: Buffered::default(),
            window_bytes: 0,
            candidate: None,
            palette: Vec::new(),
            count: 0,
            has_ended: false,
        };
        splitter.read();
        splitter
    }

    pub(super) fn footprint(&self) -> Footprint {
        self.survey.footprint()
    }

    /// Whether every packet has been taken.
    pub(super) fn is_finished(&self) -> bool {
        self.has_ended && self.window.len() == 0 && self.window.failure.is_none()
    }

    /// Takes the packets up to the next cut or the end, or returns None if no cut is found within about `most` packets.
    pub(super) fn cut(&mut self, most: usize) -> Option<Buffered> {
        while self.can_cut && !self.is_finished() {
            let settled =
                self.candidate.as_ref().map(|it| it.overlap.map_or(it.packet, |overlap| overlap.0));
            if settled.is_some_and(|last| {
                self.has_ended || (self.count - last) as usize > CONFIRMING_PACKETS
            }) {
                return self.candidate.take().map(|candidate| self.cut_at(candidate));
            }
            if self.has_ended {
                self.window_bytes = 0;
                return Some(std::mem::take(&mut self.window));
            }
            if self.window.len() > most + CONFIRMING_PACKETS || self.window_bytes > MOST_BYTES_AHEAD
            {
                break;
            }
            self.read();
        }
        None
    }

    fn cut_at(&mut self, Candidate { packet, headers, palette, overlap }: Candidate) -> Buffered {
        let after =
            self.window.packets.split_off(self.window.len() - (self.count - packet) as usize);
        let mut run = Buffered {
            packets: std::mem::replace(&mut self.window.packets, after),
            ..Buffered::default()
        };
        if let Some((last, boundary)) = overlap {
            for stored in self.window.packets.iter_mut().take_while(|it| it.packet.number <= last) {
                let (mut copy, is_early) =
                    (stored.clone(), stored.order.is_some_and(|it| it <= boundary));
                copy.packet.is_hidden |= !is_early;
                stored.packet.is_hidden |= is_early;
                run.packets.push_back(copy);
            }
        }
        self.window.push_headers(headers, palette);
        self.window_bytes = self.window.packets.iter().map(|it| it.data.len()).sum();
        run
    }

    /// Adds a packet to the window.
    fn read(&mut self) {
        let packet = match self.demuxer.next_packet() {
            Ok(Some(packet)) => Packet { number: self.count, ..packet },
            last => {
                (self.window.failure, self.has_ended) = (last.err(), true);
                return;
            }
        };
        self.survey.scan(&packet, None, &mut self.findings);
        let (data, palette) = (packet.data.to_vec(), packet.palette.to_vec());
        let packet = Packet { data: &[], palette: &[], ..packet };
        if !palette.is_empty() {
            self.palette.clone_from(&palette);
        }
        self.note(&packet);
        self.window_bytes += data.len();
        let order = self.findings.sightings.iter().map(|it| it.order).max();
        self.window.packets.push_back(Stored { packet, data, palette, order });
        self.count = self.count.wrapping_add(1);
    }

    /// Updates the candidate for the latest packet: extends its overlap, drops it, or starts a new one.
    fn note(&mut self, packet: &Packet<'_>) {
        let found = &self.findings;
        self.can_cut &= !found.is_order_unknown && packet.number < u32::MAX;
        if let Some(candidate) = &mut self.candidate {
            for sighting in &found.sightings {
                let boundary = candidate.overlap.map(|it| it.1);
                if sighting.key < candidate.packet || Some(sighting.order) <= boundary {
                    candidate.overlap =
                        Some((packet.number, sighting.order.max(boundary.unwrap_or(i64::MIN))));
                }
            }
            if let Some((last, _)) =
                candidate.overlap.as_mut().filter(|it| found.continues && it.0 + 1 == packet.number)
            {
                *last = packet.number;
            }
            // A decoder swaps decoding times between reordered pictures, which it cannot do across two runs.
            let is_unsure = found.follows_break || packet.is_damaged;
            if (candidate.overlap.is_some() && packet.decoding_time.is_some()) || is_unsure {
                self.candidate = None;
            }
        }
        let is_sound = !found.follows_break && !packet.is_damaged && !found.continues;
        let is_alone = found.sightings.iter().all(|it| it.key == packet.number);
        if self.candidate.is_none() && found.is_key && is_sound && self.window.len() >= SHORTEST_RUN
        {
            self.candidate = Some(Candidate {
                packet: packet.number,
                headers: self.survey.stored_headers().copied().collect(),
                palette: self.palette.clone(),
                overlap: found
                    .sightings
                    .last()
                    .filter(|_| !is_alone)
                    .map(|it| (packet.number, it.order)),
            });
        }
    }
}

/// Feeds the run that is being decoded, while that run's end is not known.
impl Packets for Splitter {
    fn next_packet(&mut self) -> Result<Option<Packet<'_>>> {
        if self.window.len() == 0 && !self.has_ended {
            self.read();
        }
        if let Some(first) = self.window.packets.front() {
            self.window_bytes -= first.data.len();
            self.candidate.take_if(|it| it.packet == first.packet.number);
        }
        self.window.next_packet()
    }
}
