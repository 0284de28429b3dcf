//! One run on its way through one decoder.

use super::Damage;
use super::workers::Lease;
use crate::decode::{Backend, Output, Packet, Recipe, Stated};
use crate::demux::survey::Footprint;
use crate::{ErrorKind, Result};

/// A run's packets, which are read on the thread that decodes them.
pub(super) trait Packets: Send + Sync {
    fn next_packet(&mut self) -> Result<Option<Packet<'_>>>;
}

/// What is known of a run before its packets are read.
#[derive(Clone)]
pub(super) struct Source {
    pub(super) recipe: Recipe,
    pub(super) footprint: Footprint,
    pub(super) damage: Damage,
}

/// What decoding a run gives: its frames in display order, and then its end.
pub(super) enum Step {
    Frame(Output, Origin),
    /// The run's error, or else whether frames are missing after its last one.
    End(Result<bool>),
}

/// Where a frame was decoded, and what its stream's headers said.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub(super) backend: Backend,
    pub(super) stated: Stated,
}

pub(super) struct Decoding {
    lease: Lease,
    damage: Damage,
    /// How the run ended. None until the last packet has been sent.
    ending: Option<Result<()>>,
}

impl Decoding {
    pub(super) fn new(lease: Lease, damage: Damage) -> Self {
        Self { lease, damage, ending: None }
    }

    /// The next step, or None if the decoder needs another packet first.
    pub(super) fn take(&mut self) -> Option<Step> {
        let decoder = self.lease.decoder();
        // An error that made the decoder lose a picture is the cause, and the damage only its effect.
        let has_failed =
            matches!(&self.ending, Some(Err(error)) if error.kind() != ErrorKind::InvalidData);
        match decoder.receive_output() {
            Some(output) if !(has_failed && (output.frame.is_damaged() || output.follows_loss)) => {
                Some(Step::Frame(
                    output,
                    Origin { backend: decoder.backend(), stated: decoder.stated() },
                ))
            }
            _ => Some(Step::End(self.ending.clone()?.map(|()| decoder.ends_in_loss()))),
        }
    }

    pub(super) fn feed(&mut self, packets: &mut dyn Packets) {
        let decoder = self.lease.decoder();
        let ending = match packets.next_packet() {
            Ok(Some(packet)) => match decoder.send(packet) {
                Err(error)
                    if self.damage == Damage::Fail || error.kind() != ErrorKind::InvalidData =>
                {
                    Err(error)
                }
                _ => return self.lease.note_progress(),
            },
            last => last.map(drop),
        };
        self.ending = Some(ending.and(decoder.flush()));
    }

    pub(super) fn next(&mut self, packets: &mut dyn Packets) -> Step {
        loop {
            match self.take() {
                Some(step) => return step,
                None => self.feed(packets),
            }
        }
    }
}
