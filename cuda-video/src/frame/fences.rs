//! The ordering rules. A read waits for the last write; a write waits for that and for the last read
//! on each stream. The waits are on the GPU, and work on one stream needs none.

use std::fmt;
use std::sync::Arc;

use crate::Result;
use crate::driver::{Fence, Queue, Ticket, Waiter};
use crate::error::log;
use crate::sync::Mutex;

/// Once this many streams have read fences, adding another first drops the finished ones.
const READERS_BEFORE_PRUNING: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

/// The unfinished work on one resource. Dropping it waits for that work, so it goes before the
/// resource among its owner's fields.
#[derive(Default)]
pub(crate) struct Fences {
    write: Option<Fence>,
    /// The last read on each stream. All of them come after `write`.
    reads: Vec<Fence>,
}

impl Fences {
    pub(super) fn last_write(&self) -> Option<&Fence> {
        self.write.as_ref()
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Fence> {
        self.write.iter().chain(&self.reads)
    }

    /// Makes later work on `queue` wait for what conflicts with `access`.
    pub(super) fn hold_back(&self, queue: &Queue<'_>, access: Access) -> Result<()> {
        let has_waited = self.reads.iter().any(|read| read.stream() == queue.id());
        if let Some(write) = self.write.as_ref().filter(|_| !has_waited) {
            write.hold_back(queue)?;
        }
        if access == Access::Write {
            self.reads.iter().try_for_each(|read| read.hold_back(queue))?;
        }
        Ok(())
    }

    /// Whether all the work that conflicts with `access` was queued before `horizon`. False for memory that we have
    /// never written, since it may have been another frame's a moment ago.
    pub(super) fn precede(&self, horizon: Ticket, access: Access) -> bool {
        self.write.as_ref().is_some_and(|write| write.precedes(horizon))
            && (access == Access::Read || self.reads.iter().all(|read| read.precedes(horizon)))
    }

    /// Drops the fences without waiting. Something else must have been made to wait for all the work.
    pub(super) fn forget(&mut self) {
        (self.write, self.reads) = (None, Vec::new());
    }

    /// Makes `queue` wait for all the work, and forgets the fences. If that fails, they stay and the drop waits for
    /// them.
    #[cfg(feature = "gl")]
    pub(crate) fn leave_to(&mut self, queue: &Queue<'_>) {
        log(self.hold_back(queue, Access::Write).map(|()| self.forget()));
    }

    /// Remembers work that was held back as `access` requires.
    pub(super) fn add(&mut self, fence: &Fence, access: Access) {
        if access == Access::Write {
            self.reads.clear();
            self.write = Some(fence.clone());
        } else if let Some(read) =
            self.reads.iter_mut().find(|read| read.stream() == fence.stream())
        {
            if fence.covers(read) {
                *read = fence.clone();
            }
        } else {
            if self.reads.len() >= READERS_BEFORE_PRUNING {
                self.reads.retain(|read| !read.is_done().unwrap_or(false));
            }
            self.reads.push(fence.clone());
        }
    }
}

impl Drop for Fences {
    fn drop(&mut self) {
        self.all().for_each(|fence| log(fence.wait()));
    }
}

/// The work that was still queued on some memory when it was [released on a stream](super::Memory::released_on).
/// Clones share it, and dropping the last one waits for that work, even while its stream is being captured into a graph.
///
/// Keep one beside memory that its owner may free without regard to the stream, and
/// [report to it](super::Memory::reporting_to).
#[derive(Clone, Default)]
pub struct PendingWork(Arc<Mutex<Fences>>);

impl PendingWork {
    pub(super) fn add(&self, fences: &Fences) {
        // Counted as reads, the fences are kept one for each stream, and none is taken to cover another stream's.
        let mut pending = self.0.lock();
        fences.all().for_each(|fence| pending.add(fence, Access::Read));
    }
}

impl fmt::Debug for PendingWork {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PendingWork").finish_non_exhaustive()
    }
}

/// Something that GPU work uses.
pub(crate) trait Tracked {
    /// Makes the resource ready for `access` by the next work on `queue`.
    fn before(&self, queue: &Queue<'_>, access: Access) -> Result<()>;

    /// Records `fence` as the end of the work that `before` prepared for.
    fn after(&self, fence: &Fence, access: Access);
}

impl Tracked for Mutex<Fences> {
    fn before(&self, queue: &Queue<'_>, access: Access) -> Result<()> {
        self.lock().hold_back(queue, access)
    }

    fn after(&self, fence: &Fence, access: Access) {
        self.lock().add(fence, access);
    }
}

/// Runs `work`, which queues GPU work on `uses`, between their waits and one fence for them all.
///
/// No lock is held in between. None is needed: the caller has each resource that it writes borrowed
/// exclusively, and reads do not conflict.
pub(crate) fn submit<'a, T>(
    queue: &Queue<'_>,
    uses: impl Iterator<Item = (&'a dyn Tracked, Access)> + Clone,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    uses.clone().try_for_each(|(resource, access)| resource.before(queue, access))?;
    // Work that fails or panics may have been queued in part, so it is fenced too.
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
    let fenced = queue
        .fence(Waiter::Gpu)
        .map(|fence| uses.for_each(|(resource, access)| resource.after(&fence, access)));
    let value = outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    fenced.map(|()| value)
}
