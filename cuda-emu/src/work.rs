//! Streams' queues. Work runs only when the CPU waits for it or for something behind it, which is
//! the order most likely to expose a missing wait.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use crate::clock::{Clock, Moment, StreamId};
use crate::kernel::Launch;
use crate::memory::Access;
use crate::state::{Handle, State};

/// A longer queue starts to drain, as a GPU's does.
const MAX_QUEUED: usize = 1024;

/// Past this many destroyed streams that the CPU has not waited for, the CPU counts as having waited for the oldest. A
/// race with that one's work can then be missed, but the clocks stay short.
const MAX_RETIRED: usize = 256;

/// `count` rows of `bytes` bytes.
#[derive(Clone, Copy)]
pub(crate) struct Rows {
    pub(crate) start: u64,
    pub(crate) pitch: usize,
    pub(crate) bytes: usize,
    pub(crate) count: usize,
}

impl Rows {
    pub(crate) fn one(start: u64, bytes: usize) -> Self {
        Self { start, pitch: bytes, bytes, count: 1 }
    }

    pub(crate) fn addresses(&self) -> Range<u64> {
        let len =
            self.count.saturating_sub(1).saturating_mul(self.pitch).saturating_add(self.bytes);
        self.start..self.start.saturating_add(len as u64)
    }

    fn pointers(&self) -> impl Iterator<Item = *mut u8> {
        (0..self.count).map(|row| (self.start + (row * self.pitch) as u64) as *mut u8)
    }

    /// # Safety
    ///
    /// The rows lie inside an allocation.
    pub(crate) unsafe fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        // SAFETY: by this function's contract.
        self.pointers()
            .for_each(|row| hasher.write(unsafe { std::slice::from_raw_parts(row, self.bytes) }));
        hasher.finish()
    }
}

pub(crate) enum Work {
    Wait(Clock),
    Mark(Arc<OnceLock<Instant>>),
    Fill(Rows, u8),
    /// The CPU's writes cannot be seen, so a pinned source is fingerprinted when the copy is queued.
    Copy {
        from: Rows,
        to: Rows,
        fingerprint: Option<u64>,
    },
    /// One row, to memory of which the driver knows nothing.
    Download {
        from: Rows,
        to: u64,
    },
    Launch(Launch),
    /// A change of ownership, such as an allocation or an unmap. It counts as a write, so every use must be ordered
    /// before or after it.
    Transfer(Rows, &'static str),
    Free(Rows),
}

impl Work {
    fn overlaps(&self) -> bool {
        matches!(self, Self::Launch(launch) if launch.overlaps)
    }
}

#[derive(Default)]
pub(crate) struct Queue {
    pub(crate) context: Handle,
    /// What `cuStreamGetId` gives, which no other stream ever has.
    pub(crate) unique_id: u64,
    /// The last operation queued, and all that happens before it.
    pub(crate) clock: Clock,
    /// The work that happens before the last launch that overlaps nothing. Only this work is sure to be over when a
    /// later, overlapping launch starts.
    before_barrier: Clock,
    pub(crate) priority: i32,
    /// The operations that have not run yet, each with the work that happens before it.
    pending: VecDeque<(Clock, Work)>,
    finished: u64,
}

impl State {
    /// Gives a new stream a queue. It takes over a destroyed stream's once the CPU has waited for that: all
    /// new work comes after the old anyway, so nothing is lost by counting the two as one stream.
    pub(crate) fn new_queue(&mut self, context: Handle, priority: i32) -> StreamId {
        let is_over = |&stream: &StreamId| self.host.covers_all(&self.queues[stream].clock);
        let mut reusable = self.retired.iter().position(is_over);
        if reusable.is_none() && self.retired.len() >= MAX_RETIRED {
            self.synchronize(&self.queues[self.retired[0]].clock.clone());
            reusable = Some(0);
        }
        let stream = reusable.and_then(|index| self.retired.remove(index)).unwrap_or_else(|| {
            self.queues.push(Queue::default());
            self.queues.len() - 1
        });
        let unique_id = self.new_handle() as u64;
        let queue = &mut self.queues[stream];
        (queue.context, queue.unique_id, queue.priority) = (context, unique_id, priority);
        stream
    }

    /// Marks a destroyed stream's queue for reuse. Its work still runs.
    pub(crate) fn retire_queue(&mut self, stream: StreamId) {
        self.captures.abandon(stream);
        self.retired.push_back(stream);
    }

    pub(crate) fn enqueue(&mut self, stream: StreamId, work: Work) -> Moment {
        if self.captures.is_capturing(stream) {
            self.report("work was queued on a stream that is being captured".into());
        }
        let queue = &mut self.queues[stream];
        let moment = Moment { stream, tick: queue.clock.ticks(stream) + 1 };
        queue.clock.join(&self.host);
        match &work {
            Work::Wait(clock) => queue.clock.join(clock),
            Work::Launch(launch) if launch.overlaps => queue.before_barrier.join(&self.host),
            Work::Launch(_) => queue.before_barrier.clone_from(&queue.clock),
            _ => {}
        }
        queue.clock.add(moment);
        let before = if work.overlaps() { &queue.before_barrier } else { &queue.clock };
        queue.pending.push_back((before.clone(), work));
        if queue.pending.len() > MAX_QUEUED {
            self.run_until(Moment { stream, tick: moment.tick - MAX_QUEUED as u64 });
        }
        moment
    }

    /// The CPU waits for the work in `clock`.
    pub(crate) fn synchronize(&mut self, clock: &Clock) {
        clock.moments().for_each(|moment| self.run_until(moment));
        self.host.join(clock);
    }

    /// Runs all work without the CPU learning of it.
    pub(crate) fn run_everything(&mut self) {
        (0..self.queues.len()).for_each(|stream| self.run_until(Moment { stream, tick: u64::MAX }));
    }

    fn run_until(&mut self, Moment { stream, tick }: Moment) {
        while self.queues[stream].finished < tick {
            let queue = &mut self.queues[stream];
            let Some((before, work)) = queue.pending.pop_front() else { return };
            queue.finished += 1;
            let moment = Moment { stream, tick: queue.finished };
            self.run(work, moment, &before);
        }
    }

    fn run(&mut self, work: Work, moment: Moment, before: &Clock) {
        // Says whether the memory exists, so that the work can be carried out.
        let access = |state: &mut Self, addresses: Range<u64>, write, operation| {
            let exists = state.memory.holding(&addresses).is_some();
            // No work can race with a settled access: the CPU has waited for it, and so has all that is still queued.
            let is_settled = |old: Moment| {
                let mut pending = state.queues.iter().flat_map(|queue| &queue.pending);
                state.host.covers(old) && pending.all(|(before, _)| before.covers(old))
            };
            let access = Access { addresses, write, moment, operation };
            if let Err(violation) = state.memory.record(access, before, is_settled) {
                state.report(violation);
            }
            exists
        };
        match work {
            Work::Wait(clock) => clock.moments().for_each(|moment| self.run_until(moment)),
            Work::Mark(reached) => drop(reached.set(Instant::now())),
            Work::Fill(rows, value) => {
                if access(self, rows.addresses(), true, "a fill") {
                    // SAFETY: the rows lie inside an allocation.
                    rows.pointers().for_each(|row| unsafe { row.write_bytes(value, rows.bytes) });
                }
            }
            Work::Copy { from, to, fingerprint } => {
                if access(self, from.addresses(), false, "a copy")
                    && access(self, to.addresses(), true, "a copy")
                {
                    // SAFETY: both sets of rows lie inside allocations.
                    unsafe {
                        if fingerprint.is_some_and(|queued| queued != from.fingerprint()) {
                            self.report(
                                "the CPU changed pinned memory that a queued copy reads".into(),
                            );
                        }
                        from.pointers()
                            .zip(to.pointers())
                            .for_each(|(src, dst)| src.copy_to(dst, from.bytes));
                    }
                }
            }
            Work::Download { from, to } => {
                if access(self, from.addresses(), false, "a copy") {
                    // SAFETY: the row lies inside an allocation, and the caller who gave `to` is still waiting.
                    unsafe { (from.start as *const u8).copy_to(to as *mut u8, from.bytes) };
                }
            }
            Work::Transfer(rows, what) => drop(access(self, rows.addresses(), true, what)),
            Work::Free(rows) => {
                access(self, rows.addresses(), true, "a free");
                self.memory.remove(rows.start);
            }
            Work::Launch(launch) => {
                let trace =
                    launch.run(&self.memory, self.queues[moment.stream].context, &mut self.stacks);
                for (addresses, write) in trace.accesses {
                    access(self, addresses, write, launch.kernel.name());
                }
                if let Some(fault) = trace.fault {
                    self.report(format!("{}: {fault}", launch.kernel.name()));
                }
            }
        }
    }
}
