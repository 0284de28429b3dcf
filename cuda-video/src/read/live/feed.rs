//! One connection's packets on their way through a decoder.

use std::collections::VecDeque;
use std::time::Instant;

use super::source::{Connection, LiveOptions};
use crate::decode::{Output, Packet, Recipe};
use crate::demux::gate::MOST_OVERTAKEN;
use crate::demux::survey::{Findings, Footprint, Survey};
use crate::read::decoding::Source;
use crate::read::turner::Turner;
use crate::read::workers::{Job, Lease};
use crate::read::{Damage, Reader};
use crate::{ErrorKind, Frame, Result};

pub(super) struct Feed {
    job: Job,
    recipe: Recipe,
    survey: Survey,
    turner: Option<Turner>,
    /// From the first key frame on, a decoder and the footprint that it was leased for.
    lease: Option<(Lease, Footprint)>,
    /// When the latest packets came, the newest first. `number` is the newest packet's.
    arrivals: VecDeque<Instant>,
    number: u32,
}

impl Feed {
    pub(super) fn new(
        reader: &Reader,
        connection: &Connection,
        options: &LiveOptions,
    ) -> Result<Self> {
        let (recipe, survey, track) = connection.describe(options)?;
        let turner = track.map(|track| Turner::new(reader, &track, true));
        let (lease, arrivals, number) = Default::default();
        Ok(Self {
            job: Job::new(&reader.workers)?,
            recipe,
            survey,
            turner,
            lease,
            arrivals,
            number,
        })
    }

    /// Decodes a packet, and gives each frame that it yields to `take`, with the arrival of its own packet.
    pub(super) fn send(
        &mut self,
        packet: Packet<'_>,
        arrival: Instant,
        mut take: impl FnMut(Frame, Instant) -> Result<()>,
    ) -> Result<()> {
        self.number = self.number.wrapping_add(1);
        self.arrivals.truncate(MOST_OVERTAKEN);
        self.arrivals.push_front(arrival);
        let (mut packet, mut findings) =
            (Packet { number: self.number, ..packet }, Findings::default());
        self.survey.scan(&packet, None, &mut findings);

        // The budget counts a decoder by its pictures' size, which only the headers tell, and which may grow.
        let (footprint, with_headers) =
            (Footprint { is_live: true, ..self.survey.footprint() }, &mut Vec::new());
        if findings.is_key && self.lease.as_ref().is_none_or(|lease| lease.1 != footprint) {
            self.lease = None;
            let source = Source { recipe: self.recipe.clone(), footprint, damage: Damage::Skip };
            self.lease = Some((self.job.lease(&source)?, footprint));
            with_headers.extend(self.survey.stored_headers().chain(packet.data));
            packet.data = with_headers;
        }
        let Some((lease, _)) = &mut self.lease else { return Ok(()) };
        match lease.decoder().send(packet) {
            // The decoder goes on from the next key frame, and marks the frames before that as damaged.
            Err(error) if error.kind() == ErrorKind::InvalidData => {}
            sent => sent?,
        }
        lease.note_progress();
        while let Some(Output { frame, picture, .. }) = lease.decoder().receive_output() {
            let packets_ago = self.number.wrapping_sub(picture.packet) as usize;
            let arrival = self.arrivals[packets_ago.min(self.arrivals.len() - 1)];
            match &mut self.turner {
                Some(turner) => take(turner.turn(frame)?, arrival),
                None => take(frame, arrival),
            }?;
        }
        Ok(())
    }
}
