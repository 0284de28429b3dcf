//! When a launch may start before the earlier ones on its stream have ended. docs/ordering.md has the argument.
//!
//! A launch that does not overlap is a barrier: all the work before it ends before it starts, and so before any later
//! launch starts. The stream remembers its last barrier, and the last work that was not one of our launches.

use std::sync::atomic::{AtomicU64, Ordering};

use super::fence::Ticket;

pub(super) struct Overlap {
    /// The ticket that was drawn just before the last barrier was queued. It is stored after the launch.
    barrier: AtomicU64,
    /// The ticket that was drawn after the last work that is not one of our launches. `u64::MAX` if other code can
    /// queue work on the stream unseen.
    interruption: AtomicU64,
}

impl Overlap {
    pub(super) fn new() -> Self {
        Self { barrier: AtomicU64::new(0), interruption: AtomicU64::new(0) }
    }

    /// Returns a ticket such that all the stream's earlier work ends before a launch queued now can start, or `None` if
    /// that launch must be a barrier.
    pub(super) fn horizon(&self) -> Option<Ticket> {
        let barrier = self.barrier.load(Ordering::Acquire);
        (barrier > self.interruption.load(Ordering::Acquire)).then_some(Ticket(barrier))
    }

    pub(super) fn barrier_was_queued(&self, drawn_before: Ticket) {
        self.barrier.fetch_max(drawn_before.0, Ordering::AcqRel);
    }

    /// Makes the next launch a barrier.
    pub(super) fn other_work_was_queued(&self) {
        self.interruption.fetch_max(Ticket::draw().0, Ordering::AcqRel);
    }

    /// Makes every later launch a barrier.
    pub(super) fn forbid(&self) {
        self.interruption.store(u64::MAX, Ordering::Release);
    }
}
