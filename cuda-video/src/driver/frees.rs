//! Frees of stream-ordered memory. The driver gives that memory back only in a call that synchronises, once
//! the free is over.

use cuda_sys::CUevent_flags;

use super::current::Current;
use super::event::{RawEvent, poll};
use super::{Context, Queue, StreamId};
use crate::error::log;
use crate::sync::Mutex;
use crate::{ErrorKind, Result};

#[derive(Default)]
pub(super) struct PendingFrees {
    /// The last on each stream. They are not fences, which would keep the context alive. An event may be
    /// recorded again, but lives as long as the context.
    last: Mutex<Vec<(StreamId, RawEvent)>>,
}

impl PendingFrees {
    /// For the free that was just queued.
    pub(super) fn add(&self, queue: &Queue<'_>) -> Result<()> {
        let mut frees = self.last.lock();
        let on_this_stream = frees.iter().position(|free| free.0 == queue.id());
        let reusable = on_this_stream.or_else(|| {
            frees.iter().position(|free| free.1.is_done(queue.current()).unwrap_or(false))
        });
        let event = match reusable {
            Some(index) => frees.swap_remove(index).1,
            None => RawEvent::create(queue.current(), &[CUevent_flags::CU_EVENT_DISABLE_TIMING])?,
        };
        frees.push((queue.id(), event));
        queue.record(event)
    }

    /// The frees must be over before the context is, and the driver's pool may outlast it.
    pub(super) fn finish(&self, current: &Current<'_>) {
        for (_, event) in self.last.lock().drain(..) {
            // SAFETY: a context is current.
            log(reclaim(event, current).or_else(|_| unsafe { call!(current, cuCtxSynchronize()) }));
            // SAFETY: the list was its only owner.
            log(unsafe { event.destroy(current) });
        }
    }
}

/// The poll sleeps, and the wait after it gets the memory back.
fn reclaim(free: RawEvent, current: &Current<'_>) -> Result<()> {
    poll(|| free.is_done(current)).and_then(|()| free.wait(current))
}

impl Context {
    /// If memory has run out, gets back what stream-ordered frees hold, and tries again. That makes nothing
    /// new, as a full GPU has no room even for a stream.
    pub(crate) fn make_room_for<T>(&self, mut allocate: impl FnMut() -> Result<T>) -> Result<T> {
        let refusal = match allocate() {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => error,
            outcome => return outcome,
        };
        // A copy, so that other threads' drops do not wait.
        let last = self.pending_frees().last.lock().clone();
        if last.is_empty() {
            return Err(refusal);
        }
        let current = self.enter()?;
        last.into_iter().try_for_each(|(_, event)| reclaim(event, &current))?;
        allocate()
    }
}
