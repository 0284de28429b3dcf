//! The workers' threads. They start as they are needed, and end with the last idle decoder.

use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::schedule::{Queued, Schedule, Slot};
use super::{Lease, Shared};
use crate::read::decoding::{Decoding, Step};
use crate::{Error, Result};

/// Decoders and frames that have not been used for this long are freed.
const LINGER: Duration = Duration::from_secs(10);

pub(super) struct State {
    schedule: Schedule,
    /// Runs that have a decoder, and wait for a thread.
    assigned: VecDeque<(Queued, Slot)>,
    threads: Vec<JoinHandle<()>>,
    /// How many threads have not left their loop, and how many of those have a run.
    alive: usize,
    working: usize,
    is_closed: bool,
}

impl State {
    pub(super) fn new(schedule: Schedule) -> Self {
        Self {
            schedule,
            assigned: VecDeque::new(),
            threads: Vec::new(),
            alive: 0,
            working: 0,
            is_closed: false,
        }
    }
}

impl Shared {
    /// Changes the schedule, and starts whatever that allows.
    pub(super) fn update<T>(self: &Arc<Self>, change: impl FnOnce(&mut Schedule) -> T) -> T {
        let mut state = self.state.lock();
        let outcome = change(&mut state.schedule);
        let mut stranded = Vec::new();
        loop {
            while let Some(assignment) = state.schedule.assign(self.budget.half()) {
                state.assigned.push_back(assignment);
                self.changed.notify_one();
            }
            let Err(error) = self.spawn(&mut state) else { break };
            // With no thread at all, the runs fail, and their decoders go to the next ones.
            let Some((queued, slot)) = state.assigned.pop_front() else { break };
            state.schedule.release(slot, Duration::ZERO);
            stranded.push((queued, error));
        }
        let evicted = std::mem::take(&mut state.schedule.evicted);
        drop(state);
        drop(evicted);
        for (Queued { id, mailbox, .. }, error) in stranded {
            mailbox.post(id, Step::End(Err(error)));
        }
        outcome
    }

    pub(super) fn refresh_budget(&self) -> Result<()> {
        let decoders = self.state.lock().schedule.bytes();
        self.budget.refresh(&self.context, decoders + self.supply.bytes())
    }

    pub(super) fn shut_down(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        let threads = std::mem::take(&mut state.threads);
        drop(state);
        self.changed.notify_all();
        // A worker may drop the last handle to the reader and so get here, and must not join itself.
        for thread in threads.into_iter().filter(|it| it.thread().id() != thread::current().id()) {
            let _ = thread.join();
        }
    }

    /// Starts a thread for each run that has none, and one to free idle decoders in time. Fails only if none is alive.
    fn spawn(self: &Arc<Self>, state: &mut State) -> Result<()> {
        let wanted =
            (state.working + state.assigned.len()).max((!state.schedule.is_empty()).into());
        while state.alive < wanted && !state.is_closed {
            let shared = Arc::clone(self);
            match thread::Builder::new()
                .name("cuda-video-read".into())
                .spawn(move || shared.serve())
            {
                Ok(thread) => {
                    state.threads.retain(|it| !it.is_finished());
                    state.threads.push(thread);
                    state.alive += 1;
                }
                Err(_) if state.alive > 0 => break,
                Err(error) => return Err(Error::io("start a thread to decode", error)),
            }
        }
        Ok(())
    }

    fn serve(self: Arc<Self>) {
        let mut state = self.state.lock();
        loop {
            if let Some((queued, slot)) = state.assigned.pop_front() {
                let (id, mailbox, is_alone) =
                    (queued.id, Arc::clone(&queued.mailbox), state.schedule.has_one_run());
                state.working += 1;
                drop(state);
                let outcome =
                    panic::catch_unwind(AssertUnwindSafe(|| self.decode(queued, slot, is_alone)));
                // With this thread counted as free, the decoder's next run needs no other.
                self.state.lock().working -= 1;
                match outcome {
                    Ok((decoding, ending)) => {
                        // The decoder goes back first, so that a call which follows at once finds it.
                        drop(decoding);
                        mailbox.post(id, Step::End(ending));
                    }
                    Err(panic) => mailbox.post_panic(panic),
                }
                state = self.state.lock();
                continue;
            }
            if state.is_closed {
                break;
            }
            let timeout;
            (state, timeout) = self
                .changed
                .wait_timeout(state, LINGER / 4)
                .unwrap_or_else(PoisonError::into_inner);
            if timeout.timed_out() {
                state.schedule.evict_unused(LINGER);
                let (evicted, is_over) =
                    (std::mem::take(&mut state.schedule.evicted), state.schedule.is_empty());
                state.alive -= usize::from(is_over);
                drop(state);
                drop(evicted);
                if is_over {
                    return self.supply.clear();
                }
                state = self.state.lock();
            }
        }
    }

    /// Posts a run's frames. Returns its decoder, and how it ended.
    fn decode(
        self: &Arc<Self>,
        queued: Queued,
        slot: Slot,
        is_alone: bool,
    ) -> (Option<Decoding>, Result<bool>) {
        let Queued { mut task, id, mailbox } = queued;
        let mut decoding = match Lease::new(self, slot, &task.source, is_alone) {
            Ok(lease) => Decoding::new(lease, task.source.damage),
            Err(error) => return (None, Err(error)),
        };
        while !mailbox.is_closed() {
            match decoding.take() {
                None => decoding.feed(&mut *task.packets),
                Some(Step::End(ending)) => return (Some(decoding), ending),
                Some(frame) => mailbox.post(id, frame),
            }
        }
        (Some(decoding), Ok(false))
    }
}
