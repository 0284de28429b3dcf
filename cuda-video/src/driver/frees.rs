//! Frees of stream-ordered memory. The driver gives that memory back only in a call that synchronises with
//! the free's own stream, once the free is over.

use cuda_sys::CUevent_flags;

use super::current::Current;
use super::event::{RawEvent, poll};
use super::{Context, Queue, StreamId};
use crate::error::log;
use crate::sync::Mutex;
use crate::{ErrorKind, Result};

/// Once this many streams have pending frees, adding another first reclaims the finished frees. Doing so always would
/// empty the driver's pool, which is what makes the allocator fast.
const STREAMS_BEFORE_PRUNING: usize = 256;

/// The stream-ordered frees whose memory has not been reclaimed. All the [`Context`]s with one handle share this.
#[derive(Default)]
pub(super) struct PendingFrees {
    /// An event after the last free on each stream. These are not fences, which would keep the context alive.
    last: Mutex<Vec<(StreamId, RawEvent)>>,
    /// Whether any free has ever been reclaimed. Locked while reclaiming, so that other threads wait for that memory
    /// too.
    has_reclaimed: Mutex<bool>,
}

impl PendingFrees {
    /// Records an event after the free that was just queued on `queue`.
    pub(super) fn add(&self, queue: &Queue<'_>) -> Result<()> {
        let (mut frees, current) = (self.last.lock(), queue.current());
        if let Some(&(_, event)) = frees.iter().find(|free| free.0 == queue.id()) {
            return queue.record(event);
        }
        if frees.len() >= STREAMS_BEFORE_PRUNING {
            frees
                .extract_if(.., |free| free.1.is_done(current).unwrap_or(false))
                .for_each(|(_, event)| finish(event, current));
        }
        let event = RawEvent::create(current, &[CUevent_flags::CU_EVENT_DISABLE_TIMING])?;
        frees.push((queue.id(), event));
        queue.record(event)
    }

    /// Waits for the frees so far, and gets their memory back. Says whether there ever were any.
    pub(super) fn reclaim(&self, current: &Current<'_>) -> bool {
        let mut has_reclaimed = self.has_reclaimed.lock();
        // Take the list, so that later frees neither wait for this call nor prolong it.
        let frees = std::mem::take(&mut *self.last.lock());
        *has_reclaimed |= !frees.is_empty();
        frees.into_iter().for_each(|(_, event)| finish(event, current));
        *has_reclaimed
    }
}

/// Waits for a free whose event has left the list, and destroys the event. Polling lets the CPU sleep, and the
/// synchronisation after it makes the driver give the memory back.
fn finish(free: RawEvent, current: &Current<'_>) {
    let waited = poll(|| free.is_done(current)).and_then(|()| free.wait(current));
    // SAFETY: a context is current.
    log(waited.or_else(|_| unsafe { call!(current, cuCtxSynchronize()) }));
    // SAFETY: the list was its only owner.
    log(unsafe { free.destroy(current) });
}

impl Context {
    /// Calls `allocate`. If memory has run out, reclaims what stream-ordered frees hold and tries again. Reclaiming
    /// creates no driver object, as a full GPU has no room even for a stream.
    pub(crate) fn make_room_for<T>(&self, mut allocate: impl FnMut() -> Result<T>) -> Result<T> {
        let outcome = allocate();
        let has_run_out = outcome.as_ref().is_err_and(|it| it.kind() == ErrorKind::OutOfMemory);
        if has_run_out && self.pending_frees().reclaim(&self.enter()?) {
            return allocate();
        }
        outcome
    }
}
