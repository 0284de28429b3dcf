//! Follows each picture from its packet to its frame, and works out which frames are damaged.
//!
//! Engines report only a picture whose own data is bad. Pictures that refer to it are wrong too, and may be shown
//! before it. So a frame waits here until the references that were decoded before it are accounted for.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use super::engine::Event;
use crate::demux::colour::Colour;
use crate::demux::{PictureId, gate};
use crate::{Frame, Result};

/// The step from one picture's serial to the next. It leaves a serial free for a reference that is missing or made up.
pub(super) const SERIAL_STEP: u64 = 2;
/// [`gate::MOST_OVERTAKEN`], counted in serials.
const MOST_OVERTAKEN: u64 = gate::MOST_OVERTAKEN as u64 * SERIAL_STEP;
/// How many faults and losses are remembered. Only the latest can still affect a picture in flight.
const MOST_FAULTS: usize = 256;

/// What is known of a picture when it is sent.
pub(super) struct Record {
    pub(super) picture: PictureId,
    /// The lowest serial that this picture may depend on.
    pub(super) since: u64,
    /// The serial under which damage to this picture is recorded, which decides the pictures that the damage spoils.
    pub(super) blame: u64,
    pub(super) timestamp: Option<Duration>,
    /// Whether `timestamp` is the time of decoding, so that the earliest goes to the first frame.
    pub(super) has_decoding_time: bool,
    /// The colour from the caller, the container and our own scanner, which overrides the engine's.
    pub(super) colour: Colour,
    pub(super) is_hidden: bool,
    pub(super) is_reference: bool,
    /// Whether the picture counts as lost if the engine yields no frame for it.
    pub(super) must_yield: bool,
    pub(super) is_damaged: bool,
    /// Whether the engine has said if the picture is damaged, ahead of its frame.
    pub(super) is_checked: bool,
    /// Its place in display order, if our scanner knows that.
    pub(super) display_order: Option<i64>,
}

pub(crate) struct Output {
    pub(crate) frame: Frame,
    pub(crate) picture: PictureId,
    /// Whether frames are missing before this one.
    pub(crate) follows_loss: bool,
}

#[derive(Default)]
pub(super) struct Ledger {
    /// How many serials later a picture may be and still be shown first. Zero for a codec that does not reorder.
    reordering: u64,
    /// Whether a picture is given up as soon as a frame comes that is shown after it.
    low_latency: bool,
    in_flight: BTreeMap<u64, Record>,
    /// The serials of damaged or lost pictures that others may refer to.
    faults: BTreeSet<u64>,
    /// The serials of lost pictures that no [`Output::follows_loss`] has reported yet.
    losses: BTreeSet<u64>,
    /// The latest serial that had been sent when the engine last failed.
    failed_by: Option<u64>,
    /// Decoded frames, in display order, that wait to learn whether their references were damaged.
    waiting: VecDeque<(u64, Record, Frame)>,
    ready: VecDeque<Output>,
}

impl Ledger {
    pub(super) fn new(reorders: bool, low_latency: bool) -> Self {
        Self {
            reordering: if reorders { MOST_OVERTAKEN } else { 0 },
            low_latency,
            ..Self::default()
        }
    }

    pub(super) fn expect(&mut self, serial: u64, record: Record) {
        if record.is_damaged && record.is_reference {
            self.add_fault(record.blame);
        }
        self.in_flight.insert(serial, record);
        // `in_flight` must stay bounded even if the engine yields nothing.
        self.give_up_before(serial.saturating_sub(4 * MOST_OVERTAKEN));
    }

    pub(super) fn withdraw(&mut self, serial: u64) {
        self.in_flight.remove(&serial);
    }

    /// Records that a reference picture is damaged, or never came.
    pub(super) fn add_fault(&mut self, serial: u64) {
        insert_bounded(&mut self.faults, serial);
    }

    /// Records a lost picture. See [`Record::blame`].
    pub(super) fn add_loss(&mut self, serial: u64, blame: u64) {
        self.add_fault(blame);
        insert_bounded(&mut self.losses, serial);
    }

    /// Handles every event, even after an error, and returns the first error.
    pub(super) fn note_all(&mut self, events: impl IntoIterator<Item = Event>) -> Result<()> {
        let mut outcome = Ok(());
        for event in events {
            outcome = outcome.and(self.note(event));
        }
        outcome
    }

    fn note(&mut self, event: Event) -> Result<()> {
        match event {
            #[cfg(feature = "ffmpeg")]
            Event::Failed => self.failed_by = self.in_flight.keys().next_back().copied(),
            Event::Damaged { serial } => match self.in_flight.get_mut(&serial) {
                Some(record) => {
                    record.is_damaged = true;
                    if record.is_reference {
                        insert_bounded(&mut self.faults, record.blame);
                    }
                }
                // A picture of a gradual refresh, which is decoded only to be referred to.
                None => self.add_fault(serial),
            },
            Event::Checked { serial } => {
                if let Some(record) = self.in_flight.get_mut(&serial) {
                    record.is_checked = true;
                }
            }
            Event::Frame { serial, frame, colour } => self.arrive(serial, frame, colour)?,
        }
        Ok(())
    }

    fn arrive(&mut self, serial: u64, frame: Option<Frame>, colour: Colour) -> Result<()> {
        let Some(mut record) = self.in_flight.remove(&serial) else { return Ok(()) };
        self.give_up_before(serial.saturating_sub(self.reordering));
        if self.low_latency {
            self.give_up_overdue(serial, record.display_order);
        }
        let timed =
            self.in_flight.values_mut().filter(|it| it.has_decoding_time && it.timestamp.is_some());
        if let Some(earliest) =
            timed.min_by_key(|it| it.timestamp).filter(|it| it.timestamp < record.timestamp)
        {
            std::mem::swap(&mut earliest.timestamp, &mut record.timestamp);
        }
        if let Some(mut frame) = frame.filter(|_| !record.is_hidden) {
            frame.set_tags(record.colour.or(colour).tags_for(frame.info().format())?)?;
            frame.set_timestamp(record.timestamp);
            self.waiting.push_back((serial, record, frame));
        }
        self.release();
        Ok(())
    }

    /// Gives up the pictures in flight and releases the waiting frames. Call it once the engine has been drained.
    pub(super) fn settle(&mut self) {
        self.give_up_before(u64::MAX);
        self.release();
    }

    pub(super) fn take(&mut self) -> Option<Output> {
        self.ready.pop_front()
    }

    /// Whether frames are missing after the last one.
    pub(super) fn ends_in_loss(&self) -> bool {
        !self.losses.is_empty()
    }

    fn give_up_before(&mut self, serial: u64) {
        while let Some(entry) = self.in_flight.first_entry().filter(|it| *it.key() < serial) {
            let (serial, record) = entry.remove_entry();
            self.give_up(serial, &record);
        }
    }

    /// Gives up the pictures that are both decoded and shown before the one at `serial`, whose frame has come. So in a
    /// stream with no B-frames, no frame ever waits.
    fn give_up_overdue(&mut self, serial: u64, display_order: Option<i64>) {
        let is_overdue = |record: &Record| {
            record.display_order.is_some() && record.display_order < display_order
        };
        while let Some(overdue) =
            self.in_flight.range(..serial).find(|it| is_overdue(it.1)).map(|it| *it.0)
            && let Some(record) = self.in_flight.remove(&overdue)
        {
            self.give_up(overdue, &record);
        }
    }

    fn give_up(&mut self, serial: u64, record: &Record) {
        if record.must_yield || self.failed_by >= Some(serial) {
            if record.is_reference {
                self.add_fault(record.blame);
            }
            if !record.is_hidden {
                insert_bounded(&mut self.losses, serial);
            }
        }
    }

    fn release(&mut self) {
        while let Some(&(serial, Record { since, .. }, _)) = self.waiting.front() {
            // The engine may never report a hidden picture, so only one that must yield is waited for.
            let is_awaited = |record: &Record| {
                record.is_reference
                    && !record.is_checked
                    && (record.must_yield || !record.is_hidden)
            };
            if self.in_flight.range(since..serial).any(|(_, record)| is_awaited(record)) {
                break;
            }
            let Some((_, record, mut frame)) = self.waiting.pop_front() else { break };
            frame.set_damaged(
                record.is_damaged || self.faults.range(since..serial).next().is_some(),
            );
            let later = self.losses.split_off(&serial);
            let follows_loss = !std::mem::replace(&mut self.losses, later).is_empty();
            self.ready.push_back(Output { frame, picture: record.picture, follows_loss });
        }
    }
}

fn insert_bounded(serials: &mut BTreeSet<u64>, serial: u64) {
    serials.insert(serial);
    if serials.len() > MOST_FAULTS {
        serials.pop_first();
    }
}
