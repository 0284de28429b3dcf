//! Decides which decoder takes which run, and when another decoder is worth making. It calls no driver.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Task;
use super::mailbox::Mailbox;
use crate::decode::Decoder;
use crate::demux::survey::Footprint;

/// How long NVDEC takes to make a decoder. It makes one at a time.
const MAKING_SECONDS: f64 = 0.06;
/// Short jobs that keep coming get another decoder once their waits add up to this many times `MAKING_SECONDS`.
const PATIENCE: f64 = 4.0;
/// A decoder's memory is estimated as this many frames, for its surfaces and the few frames on their way out, plus
/// `BYTES_PER_DECODER`.
const FRAMES_PER_DECODER: u64 = 24;
const BYTES_PER_DECODER: u64 = 16 << 20;
/// How many queued runs are searched for one that suits a free decoder.
const QUEUE_SEARCHED: usize = 64;
/// How much slower than an engine a core is taken to be, until it has been timed.
const CORE_SLOWNESS: f64 = 5.0;

pub(super) struct Queued {
    pub(super) task: Task,
    pub(super) id: u64,
    pub(super) mailbox: Arc<Mailbox>,
}

/// Who is using a decoder, or used it last.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lane {
    /// A worker, on an engine unless the GPU refuses the stream.
    Engine,
    /// A worker, on one of the cores that the caller has lent.
    LentCore,
    /// An iterator's own thread. It may stand still for long, so no worker waits for it.
    Caller,
}

/// A place for a decoder.
pub(super) struct Slot {
    pub(super) decoder: Option<Decoder>,
    /// The kind and the largest size of picture that the decoder takes without being made again.
    pub(super) room: Footprint,
    pub(super) lane: Lane,
    /// Whether its decoder is still to be made.
    pub(super) is_new: bool,
    number: u64,
    last_used: Instant,
}

/// What is known of a slot that is in use.
struct Busy {
    number: u64,
    room: Footprint,
    lane: Lane,
    is_new: bool,
    /// The estimated time of the slot's run.
    seconds: f64,
    /// Whether the run's real time should correct later estimates. It should not if it includes making the decoder.
    is_typical: bool,
}

pub(super) struct Schedule {
    engines: usize,
    most_active: usize,
    lent_cores: usize,
    queue: VecDeque<Queued>,
    /// The guessed time of all the runs in the queue.
    queued_seconds: f64,
    idle: Vec<Slot>,
    busy: Vec<Busy>,
    /// Slots that are to be freed, with no lock held.
    pub(super) evicted: Vec<Slot>,
    /// How many slots there have been, which numbers them.
    made: u64,
    /// How long runs have waited in the queue since the last decoder was made, up to `waiting_since`.
    waited: Duration,
    /// None while the queue is empty.
    waiting_since: Option<Instant>,
    /// Real seconds for each guessed one, on an engine and on a lent core.
    engine_pace: f64,
    core_pace: f64,
}

impl Schedule {
    /// With zero `engines`, the CPU's `cores` do all the work.
    pub(super) fn new(engines: usize, cores: usize, lent_cores: usize) -> Self {
        Self {
            engines,
            // A second decoder fills an engine's pauses between runs.
            most_active: if engines == 0 { cores.clamp(2, 8) } else { 2 * engines },
            // The engines stand still if the threads that feed them have no core.
            lent_cores: lent_cores.min(cores - cores / 4),
            queue: VecDeque::new(),
            queued_seconds: 0.0,
            idle: Vec::new(),
            busy: Vec::new(),
            evicted: Vec::new(),
            made: 0,
            waited: Duration::ZERO,
            waiting_since: None,
            engine_pace: 1.0,
            core_pace: if engines == 0 { 0.0 } else { CORE_SLOWNESS },
        }
    }

    /// The most runs that are on the engines at once.
    pub(super) fn most_active(&self) -> usize {
        self.most_active
    }

    pub(super) fn is_empty(&self) -> bool {
        self.idle.is_empty() && self.busy.is_empty()
    }

    /// Whether one worker has the only run that there is.
    pub(super) fn has_one_run(&self) -> bool {
        self.queue.is_empty() && self.busy.len() == 1
    }

    /// The GPU memory that the decoders are counted as.
    pub(super) fn bytes(&self) -> u64 {
        self.rooms().map(bytes_for).sum()
    }

    pub(super) fn enqueue(&mut self, tasks: Vec<Queued>) {
        self.queued_seconds += tasks.iter().map(|it| it.task.seconds).sum::<f64>();
        self.queue.extend(tasks);
    }

    /// Takes one job's tasks off the queue.
    pub(super) fn withdraw(&mut self, mailbox: &Arc<Mailbox>) -> VecDeque<Queued> {
        let (its, others) = self.queue.drain(..).partition(|it| Arc::ptr_eq(&it.mailbox, mailbox));
        self.queue = others;
        self.queued_seconds = self.queue.iter().map(|it| it.task.seconds).sum();
        its
    }

    /// A run that can start now, with its decoder. All the decoders together have `budget` bytes.
    pub(super) fn assign(&mut self, budget: u64) -> Option<(Queued, Slot)> {
        self.evict_for(0, budget.max(self.idle.last().map_or(0, |slot| bytes_for(slot.room))));
        let chosen = self.choose_for_engine(budget).or_else(|| self.choose_for_core());
        let assigned = chosen.and_then(|(position, mut slot)| {
            let queued = self.queue.remove(position)?;
            self.queued_seconds -= queued.task.seconds;
            self.take_out(&mut slot, queued.task.seconds);
            Some((queued, slot))
        });
        self.waited += self.waiting_since.map_or(Duration::ZERO, |it| it.elapsed());
        self.waiting_since = (!self.queue.is_empty()).then(Instant::now);
        assigned
    }

    /// A decoder for the caller's thread.
    pub(super) fn lend(&mut self, footprint: Footprint) -> Slot {
        let mut slot = self
            .take_idle(footprint, false)
            .unwrap_or_else(|| self.new_slot(footprint, Lane::Caller));
        slot.lane = Lane::Caller;
        self.take_out(&mut slot, 0.0);
        slot
    }

    pub(super) fn note_made(&mut self, slot: &mut Slot) {
        slot.is_new = false;
        self.busy.iter_mut().filter(|it| it.number == slot.number).for_each(|it| it.is_new = false);
    }

    /// Takes back a slot whose run is over. The run's `time` corrects the guesses at later ones.
    pub(super) fn release(&mut self, mut slot: Slot, time: Duration) {
        for Busy { lane, seconds, is_typical, .. } in
            self.busy.extract_if(.., |it| it.number == slot.number)
        {
            if is_typical {
                let pace = if lane == Lane::LentCore {
                    &mut self.core_pace
                } else {
                    &mut self.engine_pace
                };
                *pace += (time.as_secs_f64() / seconds - *pace) / 8.0;
            }
            // A core that is not used is not timed, so one slow spell must not rule it out for good.
            self.core_pace *= if lane == Lane::Engine { 0.995 } else { 1.0 };
        }

        slot.last_used = Instant::now();
        if slot.decoder.is_some() && !slot.is_new {
            self.idle.push(slot)
        } else {
            self.evicted.push(slot)
        }
    }

    /// Evicts the decoders that have been idle for `time`.
    pub(super) fn evict_unused(&mut self, time: Duration) {
        self.evicted.extend(self.idle.extract_if(.., |slot| slot.last_used.elapsed() >= time));
    }

    fn choose_for_engine(&mut self, budget: u64) -> Option<(usize, Slot)> {
        // The driver shares the engines among all the decoders. So the last few runs start at once and end with the
        // others, where later they would leave engines idle.
        let (active, queued) = (self.count(Lane::Engine), self.queue.len());
        if active >= self.most_active && active + queued > self.most_active + self.engines {
            return None;
        }
        (0..self.queue.len().min(QUEUE_SEARCHED)).find_map(|position| {
            let footprint = self.queue[position].task.source.footprint;
            let slot =
                self.take_idle(footprint, false).or_else(|| self.make_for(footprint, budget))?;
            Some((position, Slot { lane: Lane::Engine, ..slot }))
        })
    }

    /// A core takes the last run that it can finish before the engines would have finished all the others.
    fn choose_for_core(&mut self) -> Option<(usize, Slot)> {
        if self.count(Lane::LentCore) >= self.lent_cores {
            return None;
        }
        let time_left = self.engine_pace * (self.queued_seconds + self.running_seconds())
            / self.count(Lane::Engine).max(1) as f64;
        let suits = |Queued { task, .. }: &Queued| {
            let recipe = &task.source.recipe;
            self.core_pace * task.seconds <= time_left
                && recipe.forced.is_none()
                && recipe.is_alike_on_the_cpu()
        };
        let position = self
            .queue
            .len()
            .checked_sub(1 + self.queue.iter().rev().take(QUEUE_SEARCHED).position(suits)?)?;
        let footprint = self.queue[position].task.source.footprint;
        Some((
            position,
            self.take_idle(footprint, true)
                .unwrap_or_else(|| self.new_slot(footprint, Lane::LentCore)),
        ))
    }

    /// Takes the smallest idle slot that fits. A core's decoder is quickly made again, so any will do.
    fn take_idle(&mut self, footprint: Footprint, for_core: bool) -> Option<Slot> {
        let suits = |slot: &Slot| match slot.lane {
            Lane::LentCore => for_core,
            _ => !for_core && fits(footprint, slot.room),
        };
        let rank =
            |slot: &Slot| (slot.room.codec != footprint.codec, slot.room.pixels(), slot.number);
        let best =
            self.idle.iter().enumerate().filter(|it| suits(it.1)).min_by_key(|it| rank(it.1))?.0;
        let slot = self.idle.remove(best);
        Some(Slot { room: if for_core { footprint } else { slot.room }, ..slot })
    }

    /// A slot for a new decoder, if the work that is waiting pays for one and the budget has room.
    fn make_for(&mut self, footprint: Footprint, budget: u64) -> Option<Slot> {
        let working = || self.busy.iter().filter(|it| it.lane == Lane::Engine);
        let fitting = working().filter(|it| fits(footprint, it.room)).count();
        let pays = self.queued_seconds + self.running_seconds() / 2.0
            >= MAKING_SECONDS * fitting as f64
            || self.waited.as_secs_f64() >= MAKING_SECONDS * PATIENCE;
        if self.engines > 0 && (!pays || working().any(|it| it.is_new)) {
            return None;
        }
        // A decoder that holds all the sizes so far is seldom outgrown.
        let largest =
            self.rooms().filter(|&it| is_kin(it, footprint)).fold(footprint, Footprint::union);
        let room = if bytes_for(largest) * self.most_active as u64 <= budget {
            largest
        } else {
            footprint
        };
        let busy_bytes: u64 = self
            .busy
            .iter()
            .filter(|it| it.lane != Lane::LentCore)
            .map(|it| bytes_for(it.room))
            .sum();
        if working().next().is_some() && busy_bytes + bytes_for(room) > budget {
            return None;
        }
        self.evict_for(bytes_for(room), budget);
        self.waited = Duration::ZERO;
        Some(self.new_slot(room, Lane::Engine))
    }

    /// Evicts idle decoders, the longest unused first, until `bytes` more are within `budget`.
    fn evict_for(&mut self, bytes: u64, budget: u64) {
        while self.bytes() + bytes > budget
            && let Some(oldest) = self.idle.iter().position(|slot| slot.lane != Lane::LentCore)
        {
            self.evicted.push(self.idle.remove(oldest));
        }
    }

    fn new_slot(&mut self, room: Footprint, lane: Lane) -> Slot {
        self.made += 1;
        Slot {
            decoder: None,
            room,
            lane,
            is_new: true,
            number: self.made,
            last_used: Instant::now(),
        }
    }

    fn take_out(&mut self, &mut Slot { number, room, lane, is_new, .. }: &mut Slot, seconds: f64) {
        self.busy.push(Busy {
            number,
            room,
            lane,
            is_new,
            seconds,
            is_typical: !is_new && seconds > 0.0,
        });
    }

    /// The guessed time of the runs that are on the engines.
    fn running_seconds(&self) -> f64 {
        self.busy.iter().filter(|it| it.lane == Lane::Engine).map(|it| it.seconds).sum()
    }

    fn count(&self, lane: Lane) -> usize {
        self.busy.iter().filter(|it| it.lane == lane).count()
    }

    /// The rooms of the decoders that may hold GPU memory.
    fn rooms(&self) -> impl Iterator<Item = Footprint> {
        let all = self
            .idle
            .iter()
            .map(|it| (it.lane, it.room))
            .chain(self.busy.iter().map(|it| (it.lane, it.room)));
        all.filter(|it| it.0 != Lane::LentCore).map(|it| it.1)
    }
}

/// NVDEC can change a decoder's size, but not its codec, its sampling or its delay.
fn is_kin(a: Footprint, b: Footprint) -> bool {
    (a.codec, a.sampling, a.is_live) == (b.codec, b.sampling, b.is_live)
}

fn fits(footprint: Footprint, room: Footprint) -> bool {
    is_kin(footprint, room) && room.union(footprint) == room
}

fn bytes_for(room: Footprint) -> u64 {
    FRAMES_PER_DECODER * room.frame_bytes() + BYTES_PER_DECODER
}

#[cfg(test)]
mod tests;
