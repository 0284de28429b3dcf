//! The runs that an iterator has under way.
//!
//! A run goes to the workers only with room for all its frames, so they never wait for an iterator that is not being
//! read. A run that gets no room is decoded by the iterator's own thread, a frame at a time, when its turn comes.

use std::collections::{BTreeMap, VecDeque};

use super::Reader;
use super::decoding::{Decoding, Packets, Step};
use super::workers::{Grant, Job, Task};
use crate::Result;

pub(super) struct Pipeline {
    job: Job,
    /// The runs, by their IDs.
    runs: BTreeMap<u64, Underway>,
}

enum Underway {
    /// Decoded by the workers. `steps` holds what they have posted, and `room` is the budget for the run's frames.
    Away { steps: VecDeque<Step>, room: Grant, frame_bytes: u64 },
    /// Decoded by the iterator's own thread. The run gets its decoder when its turn comes.
    Here(Box<(Task, Option<Decoding>)>),
}

impl Pipeline {
    pub(super) fn new(reader: &Reader) -> Result<Self> {
        Ok(Self { job: Job::new(&reader.workers)?, runs: BTreeMap::new() })
    }

    pub(super) fn len(&self) -> usize {
        self.runs.len()
    }

    /// The ID of the earliest run.
    pub(super) fn first(&self) -> Option<u64> {
        self.runs.keys().next().copied()
    }

    /// Gives `task` to the workers, with as much of `room` as its frames need. Returns its ID.
    pub(super) fn send_away(&mut self, task: Task, room: &mut Grant) -> u64 {
        let (frame_bytes, room) =
            (task.source.footprint.frame_bytes(), room.split_off(task.bytes()));
        let id = self.job.submit([task]).start;
        self.runs.insert(id, Underway::Away { steps: VecDeque::new(), room, frame_bytes });
        id
    }

    /// Keeps `task` for this thread, and returns its ID.
    pub(super) fn keep(&mut self, task: Task) -> u64 {
        let id = self.job.new_id();
        self.runs.insert(id, Underway::Here(Box::new((task, None))));
        id
    }

    /// Gives a run that is decoded here the rest of its packets.
    pub(super) fn set_packets(&mut self, id: u64, packets: impl Packets + 'static) {
        if let Some(Underway::Here(here)) = self.runs.get_mut(&id) {
            here.0.packets = Box::new(packets);
        }
    }

    /// Waits for the next step of a run. If it is decoded here, `more` stands in for its own packets.
    pub(super) fn step(&mut self, id: u64, mut more: Option<&mut dyn Packets>) -> Step {
        loop {
            match self.runs.get_mut(&id) {
                None => return Step::End(Ok(false)),
                Some(Underway::Here(here)) => {
                    let (task, decoding) = &mut **here;
                    let decoding = match decoding {
                        Some(decoding) => decoding,
                        none => match self.job.lease(&task.source) {
                            Ok(lease) => none.insert(Decoding::new(lease, task.source.damage)),
                            Err(error) => return Step::End(Err(error)),
                        },
                    };
                    return match &mut more {
                        Some(more) => decoding.next(*more),
                        None => decoding.next(&mut *task.packets),
                    };
                }
                Some(Underway::Away { steps, .. }) => {
                    if let Some(step) = steps.pop_front() {
                        return step;
                    }
                }
            }
            self.job.take_mail(true, |mail| {
                for (id, step) in mail {
                    if let Some(Underway::Away { steps, .. }) = self.runs.get_mut(&id) {
                        steps.push_back(step);
                    }
                }
            });
        }
    }

    /// Gives one frame's room back to the budget, as the caller now owns that frame.
    pub(super) fn release_frame(&mut self, id: u64) {
        if let Some(Underway::Away { room, frame_bytes, .. }) = self.runs.get_mut(&id) {
            drop(room.split_off(*frame_bytes));
        }
    }

    pub(super) fn remove(&mut self, id: u64) {
        self.runs.remove(&id);
    }

    /// Gives up every run.
    pub(super) fn cancel(&mut self) {
        self.job.cancel();
        self.runs.clear();
    }
}
