//! Turns the parser's three events into frames.

use std::collections::{BTreeMap, VecDeque};

use cuvid_sys::{CUVIDEOFORMAT, CUVIDPARSERDISPINFO, CUVIDPICPARAMS};

use super::library::Nvdec;
use super::sequence::Sequence;
use super::surfaces::Surfaces;
use crate::decode::Resources;
use crate::decode::engine::{Coded, Event, Stated};
use crate::demux::Codec;
use crate::demux::headers::{self, vp9};
use crate::frame::Supply;
use crate::{Error, ErrorKind, FieldOrder, Result, Stream};

/// How many pictures are left to decode while an earlier one is copied out, so that the engine does
/// not idle. Each costs a surface.
const LOOKAHEAD: u32 = 4;
/// The parser takes a count of one surface to mean "unchanged".
const FEWEST_SURFACES: u32 = 2;
const MOST_SURFACES: u32 = 32;

pub(super) struct Session {
    nvdec: Nvdec,
    codec: Codec,
    lookahead: u32,
    stream: Stream,
    supply: Supply,
    least_size: (u32, u32),
    /// None before the first header, and after one that was refused.
    surfaces: Option<Surfaces>,
    /// The surfaces that were in use when a header was refused. A later header may reuse them.
    spare_surfaces: Option<Surfaces>,
    current: Current,
    /// The picture in each surface. The parser could carry a serial as a timestamp, but it sorts timestamps.
    tickets: BTreeMap<i32, Ticket>,
    /// The serial in each surface, for pictures whose status is to be asked for when a later one is delivered. Those
    /// are the ones that yield no frame, and with low latency all, as a B-frame is delivered before its reference.
    unchecked: BTreeMap<i32, u64>,
    vp9: Vp9,
    /// Pictures that are due to be shown, in display order, and have yet to be copied out of their surfaces.
    due: VecDeque<(CUVIDPARSERDISPINFO, Ticket)>,
    events: VecDeque<Event>,
}

#[derive(Clone, Copy, Default)]
struct Ticket {
    serial: u64,
    is_hidden: bool,
}

/// The picture that is being parsed.
#[derive(Default)]
struct Current {
    ticket: Ticket,
    sequence: headers::Sequence,
    is_unshown: bool,
}

/// The parser ignores a VP9 frame that only shows an earlier picture, so we track which surface each reference slot
/// holds.
#[derive(Default)]
struct Vp9 {
    /// The header of the frame that is being parsed.
    header: Option<vp9::Header>,
    surfaces: [Option<i32>; vp9::SLOTS],
}

impl Session {
    pub(super) fn new(nvdec: &Nvdec, codec: Codec, resources: &Resources) -> Result<Self> {
        Ok(Self {
            nvdec: nvdec.clone(),
            codec,
            lookahead: if resources.low_latency { 0 } else { LOOKAHEAD },
            stream: Stream::new(&nvdec.context)?,
            supply: resources.supply.clone(),
            least_size: resources.least_size,
            surfaces: None,
            spare_surfaces: None,
            current: Current::default(),
            tickets: BTreeMap::new(),
            unchecked: BTreeMap::new(),
            vp9: Vp9::default(),
            due: VecDeque::new(),
            events: VecDeque::new(),
        })
    }

    pub(super) fn stated(&self) -> Stated {
        self.surfaces.as_ref().map(|surfaces| surfaces.sequence().stated).unwrap_or_default()
    }

    /// Takes note of a picture, and returns whether the parser must see it.
    pub(super) fn expect(&mut self, picture: &Coded<'_>) -> Result<bool> {
        let Coded { data, serial, sequence, is_unshown, is_hidden, .. } = *picture;
        self.current = Current { ticket: Ticket { serial, is_hidden }, sequence, is_unshown };
        self.vp9.header = (self.codec == Codec::Vp9).then_some(data).and_then(vp9::Header::of);
        let Some(vp9::Header::Shows(slot)) = self.vp9.header else {
            return Ok(true);
        };
        if let Some(picture_index) = self.vp9.surfaces[slot] {
            self.display(&CUVIDPARSERDISPINFO {
                picture_index,
                progressive_frame: 1,
                ..Default::default()
            })?;
        }
        Ok(false)
    }

    /// Returns how many surfaces the parser may use.
    pub(super) fn begin_sequence(&mut self, header: &CUVIDEOFORMAT) -> Result<u32> {
        let delivered = self.deliver_all();
        self.due.clear();
        let has_references = self.surfaces.is_some();
        self.spare_surfaces = self.surfaces.take().or(self.spare_surfaces.take());
        delivered?;
        let sequence = Sequence::new(&self.nvdec, self.codec, header, &self.current.sequence)?;
        let count = (sequence.surfaces + self.lookahead).clamp(FEWEST_SURFACES, MOST_SURFACES);
        let is_between_keys =
            has_references && matches!(self.vp9.header, Some(vp9::Header::Replaces { .. }));
        let surfaces = match self.spare_surfaces.take() {
            Some(mut surfaces) if surfaces.can_hold(&sequence, count) => {
                surfaces.switch_to(sequence).map(|()| surfaces)?
            }
            _ if is_between_keys => {
                return Err(self
                    .nvdec
                    .cannot_decode("VP9 that outgrows its first size between key frames"));
            }
            // Making a decoder takes some tens of milliseconds, so the new one also holds what the old one did.
            earlier => {
                let (size, least) =
                    earlier.map_or((self.least_size, 0), |it| (it.largest_size(), it.count()));
                (self.vp9.surfaces, self.unchecked) = Default::default();
                Surfaces::new(
                    &self.nvdec,
                    &self.stream,
                    sequence,
                    count.max(least),
                    sequence.room_with(size),
                )?
            }
        };
        Ok(self.surfaces.insert(surfaces).count())
    }

    /// # Safety
    ///
    /// The caller keeps the contract of [`Surfaces::decode`].
    pub(super) unsafe fn decode(&mut self, picture: &mut CUVIDPICPARAMS) -> Result<()> {
        let written @ [surface, _] =
            self.surfaces.as_ref().ok_or_else(no_header)?.written_by(picture);
        // The parser reuses a surface as soon as it has announced its picture.
        while self.due.iter().any(|(due, _)| written.contains(&due.picture_index)) {
            self.deliver()?;
        }
        if picture.second_field == 0 {
            self.tickets.insert(surface, self.current.ticket);
            self.unchecked.remove(&surface);
            let is_checked_early =
                self.current.is_unshown || (self.lookahead == 0 && self.codec.reorders());
            self.unchecked
                .extend(is_checked_early.then_some((surface, self.current.ticket.serial)));
        }
        for slot in
            (0..vp9::SLOTS).filter(|&slot| self.vp9.header.is_some_and(|it| it.replaces(slot)))
        {
            self.vp9.surfaces[slot] = Some(surface);
        }
        // SAFETY: by this function's contract.
        unsafe { self.surfaces.as_mut().ok_or_else(no_header)?.decode(picture) }
    }

    pub(super) fn display(&mut self, picture: &CUVIDPARSERDISPINFO) -> Result<()> {
        let own = self.tickets.get(&picture.picture_index).filter(|_| self.codec.reorders());
        self.due.push_back((*picture, *own.unwrap_or(&self.current.ticket)));
        while self.due.len() > self.lookahead as usize {
            self.deliver()?;
        }
        Ok(())
    }

    pub(super) fn deliver_all(&mut self) -> Result<()> {
        (0..self.due.len()).try_for_each(|_| self.deliver())
    }

    /// Forgets the earlier stream's pictures, as the parser has.
    pub(super) fn begin_stream(&mut self) {
        (self.tickets, self.unchecked, self.vp9) = Default::default();
    }

    pub(super) fn take_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    pub(super) fn discard(&mut self) {
        self.due.clear();
        self.events.clear();
    }

    /// Makes a frame of the first picture that is due.
    fn deliver(&mut self) -> Result<()> {
        let Some((picture, Ticket { serial, is_hidden })) = self.due.pop_front() else {
            return Ok(());
        };
        let surfaces = self.surfaces.as_mut().ok_or_else(no_header)?;
        let Sequence { info, mut colour, is_progressive, .. } = *surfaces.sequence();
        colour.tags.field_order = Some(match picture.top_field_first {
            // The parser's flag for a single frame is not always right, so a progressive sequence overrides it.
            _ if is_progressive || picture.progressive_frame != 0 => FieldOrder::Progressive,
            0 => FieldOrder::BottomFirst,
            _ => FieldOrder::TopFirst,
        });
        let mut frame = (!is_hidden).then(|| self.supply.acquire(info)).transpose()?;
        match &mut frame {
            Some(frame) => surfaces.copy_out(&picture, frame),
            None => surfaces.wait_for(&picture),
        }?;

        let (decoded, later): (BTreeMap<_, _>, _) =
            self.unchecked.iter().partition(|(_, it)| **it < serial);
        self.unchecked = later;
        self.unchecked.remove(&picture.picture_index);
        for (surface, serial) in decoded.into_iter().chain([(picture.picture_index, serial)]) {
            if surfaces.is_damaged(surface)? {
                self.events.push_back(Event::Damaged { serial });
            }
            self.events.push_back(Event::Checked { serial });
        }
        self.events.push_back(Event::Frame { serial, frame, colour });
        Ok(())
    }
}

fn no_header() -> Error {
    Error::new(ErrorKind::InvalidData, "a picture follows a header that was refused")
}
