//! The threads and warm decoders that all of a reader's work shares.

mod budget;
mod job;
mod mailbox;
mod schedule;
mod threads;

use std::num::NonZero;
use std::sync::{Arc, Condvar};
use std::thread;
use std::time::Instant;

use budget::Budget;
pub(super) use budget::Grant;
pub(super) use job::{Job, Task};
pub(super) use mailbox::Mail;
use schedule::{Lane, Schedule, Slot};

use super::ReaderOptions;
use super::decoding::Source;
use crate::decode::{self, Backend, Decoder, Resources};
use crate::frame::Supply;
use crate::sync::Mutex;
use crate::{Context, Converter, Error, Result};

/// A reader's threads, decoders and budget. Dropping it ends the threads.
pub(super) struct Workers {
    shared: Arc<Shared>,
    pub(super) converter: Converter,
}

struct Shared {
    /// A detached handle, so that the caller's context can own the workers with no cycle of references.
    context: Context,
    supply: Supply,
    budget: Arc<Budget>,
    /// How many threads a decoder gets if it falls back on libavcodec while other decoders are at work.
    fallback_threads: usize,
    useful_runs: usize,
    state: Mutex<threads::State>,
    /// Wakes a thread when there is work, or none will come.
    changed: Condvar,
}

/// A decoder, which goes back to the idle decoders when this is dropped.
pub(super) struct Lease {
    shared: Arc<Shared>,
    /// Taken only by `drop`.
    slot: Option<Slot>,
    since: Instant,
}

impl Workers {
    pub(super) fn new(context: &Context, options: ReaderOptions) -> Result<Self> {
        if options.cpu_cores > 0 && !cfg!(feature = "ffmpeg") {
            return Err(Error::unsupported("to lend CPU cores, build with the `ffmpeg` feature"));
        }
        let (context, cores) =
            (context.detached(), thread::available_parallelism().map_or(1, NonZero::get));
        let budget = Arc::new(Budget::new(&context, options.memory)?);
        let schedule = Schedule::new(decode::engine_count(&context)?, cores, options.cpu_cores);
        let shared = Shared {
            supply: Supply::with_room(&context, Some(budget.half())),
            context: context.clone(),
            budget,
            fallback_threads: (2 * cores).div_ceil(schedule.most_active()),
            useful_runs: schedule.most_active() + 2 * options.cpu_cores.min(cores),
            state: Mutex::new(threads::State::new(schedule)),
            changed: Condvar::new(),
        };
        Ok(Self { shared: Arc::new(shared), converter: Converter::new(&context) })
    }

    pub(super) fn supply(&self) -> &Supply {
        &self.shared.supply
    }

    /// How many runs keep every decoder busy.
    pub(super) fn useful_runs(&self) -> usize {
        self.shared.useful_runs
    }

    /// The bytes for frames that are read ahead.
    pub(super) fn frame_budget(&self) -> u64 {
        self.shared.budget.half()
    }

    /// The bytes of [`frame_budget`](Self::frame_budget) that have not been granted.
    pub(super) fn free_frame_bytes(&self) -> u64 {
        self.shared.budget.ungranted()
    }

    /// Reserves `bytes` of the budget for frames, if that much is free.
    pub(super) fn grant(&self, bytes: u64) -> Option<Grant> {
        self.shared.budget.grant(bytes)
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.shared.shut_down();
    }
}

impl Lease {
    /// Readies the decoder of `slot` for `source`, or makes one. `is_alone` says that no other decoder is at work.
    fn new(shared: &Arc<Shared>, slot: Slot, source: &Source, is_alone: bool) -> Result<Self> {
        let mut lease = Self { shared: Arc::clone(shared), slot: None, since: Instant::now() };
        let (slot, mut recipe) = (lease.slot.insert(slot), source.recipe.clone());
        (recipe.forced, recipe.cpu_threads) = match slot.lane {
            Lane::LentCore => (Some(Backend::Cpu), 1),
            _ => (recipe.forced, if is_alone { 0 } else { shared.fallback_threads }),
        };
        slot.decoder = Some(match slot.decoder.take() {
            Some(warm) => warm.restart(recipe),
            None => {
                let mut resources = Resources::new(&shared.context, slot.room.is_live);
                (resources.supply, resources.least_size) =
                    (shared.supply.clone(), (slot.room.width, slot.room.height));
                Decoder::start(recipe, resources)
            }
        }?);
        Ok(lease)
    }

    pub(super) fn decoder(&mut self) -> &mut Decoder {
        self.slot
            .as_mut()
            .and_then(|slot| slot.decoder.as_mut())
            .expect("a lease is made with its decoder")
    }

    /// Call this after each packet. Decoders are made one at a time, and a new one is complete once it has had a
    /// picture.
    pub(super) fn note_progress(&mut self) {
        let is_made = |slot: &&mut Slot| {
            slot.is_new && slot.decoder.as_ref().is_some_and(Decoder::has_started)
        };
        if let Some(slot) = self.slot.as_mut().filter(is_made) {
            self.shared.update(|schedule| schedule.note_made(slot));
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(mut slot) = self.slot.take() else { return };
        slot.decoder.take_if(|_| thread::panicking());
        // Frames that nobody took go back to their pool.
        slot.decoder.iter_mut().for_each(Decoder::reset);
        self.shared.update(|schedule| schedule.release(slot, self.since.elapsed()));
    }
}
