//! One call's or one iterator's work.

use std::ops::Range;
use std::sync::Arc;

use super::mailbox::{Mail, Mailbox};
use super::schedule::Queued;
use super::{Grant, Lease, Shared, Workers};
use crate::Result;
use crate::read::decoding::{Packets, Source};

/// A call that converts frames as they come may hold the budget for frames divided by this.
const MAIL_DIVISOR: u64 = 4;
/// The cost of H.264 on an H200's engine: a fixed time for each picture, and a time for each pixel.
const SECONDS_PER_PICTURE: f64 = 150e-6;
const SECONDS_PER_PIXEL: f64 = 0.6e-9;

/// A run, ready to be decoded.
pub(in crate::read) struct Task {
    pub(in crate::read) source: Source,
    pub(in crate::read) packets: Box<dyn Packets>,
    frames: usize,
    /// An estimate of an engine's time for the run.
    pub(super) seconds: f64,
}

impl Task {
    /// A run of `count` packets, which yield this many wanted `frames`.
    pub(in crate::read) fn new(
        source: Source,
        packets: impl Packets + 'static,
        count: usize,
        frames: usize,
    ) -> Self {
        // Usually nothing refers to half of the unwanted pictures, so those are not decoded.
        let pictures = (count + frames) as f64 / 2.0;
        let seconds =
            pictures * (SECONDS_PER_PICTURE + SECONDS_PER_PIXEL * source.footprint.pixels() as f64);
        Self { source, packets: Box::new(packets), frames, seconds }
    }

    /// The GPU memory of its frames.
    pub(in crate::read) fn bytes(&self) -> u64 {
        self.source.footprint.frame_bytes().saturating_mul(self.frames as u64)
    }
}

/// The runs of one call or iterator. Dropping the job cancels them. That does not wait for them, and each worker stops
/// at its next packet.
pub(in crate::read) struct Job {
    shared: Arc<Shared>,
    mailbox: Arc<Mailbox>,
    next_id: u64,
    _mail_room: Option<Grant>,
}

impl Job {
    /// A job whose mailbox has no limit. The caller must get a [`Grant`] for each run's frames before submitting the
    /// run.
    pub(in crate::read) fn new(workers: &Workers) -> Result<Self> {
        workers.shared.refresh_budget()?;
        Ok(Self::with_mailbox(workers, u64::MAX, None))
    }

    /// A job whose workers wait if the caller falls behind in taking their frames.
    pub(in crate::read) fn with_bounded_mail(workers: &Workers) -> Result<Self> {
        workers.shared.refresh_budget()?;
        let room =
            workers.grant((workers.frame_budget() / MAIL_DIVISOR).min(workers.free_frame_bytes()));
        Ok(Self::with_mailbox(workers, room.as_ref().map_or(0, Grant::bytes), room))
    }

    fn with_mailbox(workers: &Workers, bytes: u64, room: Option<Grant>) -> Self {
        let (shared, mailbox) = (Arc::clone(&workers.shared), Arc::new(Mailbox::new(bytes)));
        Self { shared, mailbox, next_id: 0, _mail_room: room }
    }

    /// How many bytes of frames can be posted with no worker waiting.
    pub(in crate::read) fn mail_bytes(&self) -> u64 {
        self.mailbox.most_bytes
    }

    pub(in crate::read) fn new_id(&mut self) -> u64 {
        self.next_id += 1;
        self.next_id - 1
    }

    /// Queues runs for the workers, and returns their IDs.
    pub(in crate::read) fn submit(&mut self, tasks: impl IntoIterator<Item = Task>) -> Range<u64> {
        let (first, mailbox) = (self.next_id, Arc::clone(&self.mailbox));
        let queued = |task| Queued { task, id: self.new_id(), mailbox: Arc::clone(&mailbox) };
        let queued: Vec<_> = tasks.into_iter().map(queued).collect();
        self.shared.update(|schedule| schedule.enqueue(queued));
        first..self.next_id
    }

    /// A decoder for the caller's own thread, whatever the budget.
    pub(in crate::read) fn lease(&self, source: &Source) -> Result<Lease> {
        let slot = self.shared.update(|schedule| schedule.lend(source.footprint));
        Lease::new(&self.shared, slot, source, true)
    }

    /// As [`Mailbox::take`].
    pub(in crate::read) fn take_mail(&self, wait: bool, receive: impl FnOnce(Mail)) {
        self.mailbox.take(wait, receive);
    }

    pub(in crate::read) fn cancel(&self) {
        self.mailbox.close();
        // A task's packets may own the caller's reader, so they are dropped with no lock held.
        let _tasks = self.shared.update(|schedule| schedule.withdraw(&self.mailbox));
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.cancel();
    }
}
