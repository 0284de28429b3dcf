//! Frees of stream-ordered memory. The driver gives that memory back only in a call that synchronises, once
//! the free is over.

use std::sync::atomic::Ordering;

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

    /// The frees must be over before the context is.
    pub(super) fn finish(&self, current: &Current<'_>) {
        for (_, event) in self.last.lock().drain(..) {
            // SAFETY: a context is current.
            log(poll(|| event.is_done(current))
                .or_else(|_| unsafe { call!(current, cuCtxSynchronize()) }));
            // SAFETY: the list was its only owner.
            log(unsafe { event.destroy(current) });
        }
    }
}

impl Context {
    /// If memory has run out, gets back what stream-ordered frees hold, and tries again.
    pub(super) fn make_room_for<T>(&self, allocate: impl Fn() -> Result<T>) -> Result<T> {
        let (outcome, frees) = (allocate(), self.pending_frees());
        let has_run_out = outcome.as_ref().is_err_and(|it| it.kind() == ErrorKind::OutOfMemory);
        if !(has_run_out && self.driver().has_pooled_memory().load(Ordering::Relaxed)) {
            return outcome;
        }
        // A copy, so that other threads' drops do not wait.
        let last = frees.last.lock().clone();
        let queue = self.own_queue()?;
        for (_, event) in last {
            poll(|| event.is_done(queue.current()))?;
            event.wait(queue.current())?;
        }
        queue.drain();
        allocate()
    }
}
