//! Fences: the events with which frames remember the work that uses them. One is recorded for each
//! operation and shared by all its frames, so they are recycled, and steady work allocates nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use cuda_sys::CUevent_flags;

use super::current::Current;
use super::event::{RawEvent, poll};
use super::stream::StreamId;
use super::{Context, Queue};
use crate::Result;
use crate::error::log;
use crate::sync::Mutex;

const MAX_SPARE: usize = 256;

/// Which processor is likely to wait for a fence. This only tunes the cost: either can wait, and the CPU sleeps in both
/// cases.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Waiter {
    /// The CPU has to poll, but the record costs the stream nothing.
    Gpu,
    /// The driver wakes the CPU, but the record costs the stream about 2 µs.
    Cpu,
}

/// A process-wide sequence number, which tells in what order work was queued.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket(pub(super) u64);

impl Ticket {
    /// Takes the next ticket, which is greater than all earlier ones and never zero.
    pub(super) fn draw() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::AcqRel))
    }
}

/// An event, which a fence's clones share.
struct Slot {
    event: RawEvent,
    waiter: Waiter,
    /// None while the slot is spare, as the context then owns it, and a handle would make a cycle.
    context: Option<Context>,
    known_done: AtomicBool,
}

impl Drop for Slot {
    fn drop(&mut self) {
        if let Some(context) = &self.context {
            // SAFETY: no fence holds the slot any more.
            context.release(|current| unsafe { self.event.destroy(current) });
        }
    }
}

/// A context's events that no fence is using.
#[derive(Default)]
pub(super) struct SpareEvents(Mutex<[Vec<Arc<Slot>>; 2]>);

impl SpareEvents {
    pub(super) fn destroy(&self, current: &Current<'_>) {
        for slot in std::mem::take(&mut *self.0.lock()).into_iter().flatten() {
            // SAFETY: no fence holds a spare slot.
            log(unsafe { slot.event.destroy(current) });
        }
    }
}

/// The end of some work on one stream.
#[derive(Clone)]
pub(crate) struct Fence {
    /// Taken only by `drop`.
    slot: Option<Arc<Slot>>,
    stream: StreamId,
    ticket: Ticket,
}

impl Fence {
    pub(super) fn record(queue: &Queue<'_>, waiter: Waiter) -> Result<Self> {
        let spare = queue.context().spare_events().0.lock()[waiter as usize].pop();
        let blocking = match waiter {
            Waiter::Gpu => CUevent_flags::CU_EVENT_DEFAULT,
            Waiter::Cpu => CUevent_flags::CU_EVENT_BLOCKING_SYNC,
        };
        let mut slot = match spare {
            Some(slot) => slot,
            None => Arc::new(Slot {
                event: RawEvent::create(
                    queue.current(),
                    &[CUevent_flags::CU_EVENT_DISABLE_TIMING, blocking],
                )?,
                waiter,
                context: None,
                known_done: AtomicBool::new(false),
            }),
        };
        let unshared = Arc::get_mut(&mut slot).expect("no fence holds a spare slot");
        (unshared.context, unshared.known_done) = (Some(queue.context().detached()), false.into());
        // The ticket is drawn after the work is queued and before the record: see `covers`.
        let fence = Self { slot: Some(slot), stream: queue.id(), ticket: Ticket::draw() };
        queue.record_fence(fence.slot().event).map(|()| fence)
    }

    /// The id of the stream that the fence was recorded on.
    pub(crate) fn stream(&self) -> StreamId {
        self.stream
    }

    /// Whether this fence comes after the work that `other` was recorded for, on the same stream.
    ///
    /// Threads may record in another order than they drew their tickets. But `other`'s work was
    /// queued before its ticket was drawn, and this fence was recorded after its own.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        self.stream == other.stream && self.ticket >= other.ticket
    }

    /// Whether the fence's work was queued before `ticket` was drawn.
    pub(crate) fn precedes(&self, ticket: Ticket) -> bool {
        self.ticket < ticket
    }

    /// Makes later work on `queue` wait for this fence, unless it would anyway.
    pub(crate) fn hold_back(&self, queue: &Queue<'_>) -> Result<()> {
        if self.stream == queue.id() || self.known_done() {
            return Ok(());
        }
        queue.wait_for_event(self.slot().event)
    }

    /// Sleeps until the work is done. If that fails, waits for the whole context instead, since the caller
    /// may go on to free what the work uses.
    pub(crate) fn wait(&self) -> Result<()> {
        self.try_wait().inspect_err(|_| log(self.context().synchronize()))
    }

    fn try_wait(&self) -> Result<()> {
        if self.slot().waiter == Waiter::Cpu && !self.known_done() {
            self.slot().event.wait(&self.context().enter()?)?;
            self.slot().known_done.store(true, Ordering::Release);
        }
        poll(|| self.is_done())
    }

    pub(crate) fn is_done(&self) -> Result<bool> {
        if !self.known_done() && self.slot().event.is_done(&self.context().enter()?)? {
            self.slot().known_done.store(true, Ordering::Release);
        }
        Ok(self.known_done())
    }

    fn known_done(&self) -> bool {
        self.slot().known_done.load(Ordering::Acquire)
    }

    fn slot(&self) -> &Slot {
        self.slot.as_ref().expect("only `drop` takes the slot")
    }

    fn context(&self) -> &Context {
        self.slot().context.as_ref().expect("the slot is not spare")
    }
}

impl Drop for Fence {
    /// The last clone makes the slot spare. If two are dropped at once and each sees the other, the event is destroyed
    /// instead.
    fn drop(&mut self) {
        // Checking the count first avoids `get_mut`'s atomic write in most drops.
        if let Some(mut slot) = self.slot.take_if(|slot| Arc::strong_count(slot) == 1)
            && let Some(unshared) = Arc::get_mut(&mut slot)
            && let Some(context) = unshared.context.take()
        {
            let mut spares = context.spare_events().0.lock();
            // Recording the event again does not affect the waits that are already queued on it.
            match &mut spares[unshared.waiter as usize] {
                spare if spare.len() < MAX_SPARE => spare.push(slot),
                // `slot` is dropped, and its event destroyed, after the lock is released.
                _ => unshared.context = Some(context.clone()),
            }
        }
    }
}
