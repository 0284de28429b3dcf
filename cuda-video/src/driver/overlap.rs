//! When a launch may start before the earlier ones on its stream have ended. docs/ordering.md has the argument.
//!
//! A launch that does not overlap is a barrier: all the work before it ends before it starts, and so before any later
//! launch starts. The stream remembers its last barrier, and the last work that was not one of our launches.
//!
//! A *train* is a barrier and the overlapping launches that follow it. They share the GPU, so the scaler plans for that.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use super::fence::Ticket;

#[derive(Default)]
pub(super) struct Overlap {
    /// The ticket that was drawn just before the last barrier was queued. It is stored after the launch.
    barrier: AtomicU64,
    /// The ticket that was drawn after the last work that is not one of our launches. `u64::MAX` if other code can
    /// queue work on the stream unseen.
    interruption: AtomicU64,
    /// The launches in the current train. Only speed depends on this, so threads may lose one another's counts.
    train: AtomicUsize,
    /// The launches in the train before that.
    earlier_train: AtomicUsize,
}

impl Overlap {
    /// Returns a ticket such that all the stream's earlier work ends before a launch queued now can start, or `None` if
    /// that launch must be a barrier.
    pub(super) fn horizon(&self) -> Option<Ticket> {
        let barrier = self.barrier.load(Ordering::Acquire);
        (barrier > self.interruption.load(Ordering::Acquire)).then_some(Ticket(barrier))
    }

    pub(super) fn barrier_was_queued(&self, drawn_before: Ticket) {
        self.barrier.fetch_max(drawn_before.0, Ordering::AcqRel);
        self.earlier_train.store(self.train.load(Ordering::Relaxed), Ordering::Relaxed);
        self.train.store(1, Ordering::Relaxed);
    }

    pub(super) fn overlapping_launch_was_queued(&self) {
        self.train.store(self.train.load(Ordering::Relaxed).saturating_add(1), Ordering::Relaxed);
    }

    /// The length of the longer of the last two trains. A program that takes turns at three destinations has 3.
    pub(super) fn usual_train(&self) -> usize {
        self.train.load(Ordering::Relaxed).max(self.earlier_train.load(Ordering::Relaxed))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_train_follows_the_program() {
        let overlap = Overlap::default();
        for length in [1, 40, 3, 1] {
            for _ in 0..2 {
                overlap.barrier_was_queued(Ticket::draw());
                (1..length).for_each(|_| overlap.overlapping_launch_was_queued());
            }
            overlap.barrier_was_queued(Ticket::draw());
            assert_eq!(overlap.usual_train(), length);
        }
    }
}
