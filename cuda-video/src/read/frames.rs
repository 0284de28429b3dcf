//! Chosen frames of a video, in the order in which they were asked for.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::Arc;

use super::decoding::{Origin, Step};
use super::pipeline::Pipeline;
use super::planner::{self, Run, Window};
use super::turner::Turner;
use super::workers::Grant;
use super::{Damage, Reader, Video};
use crate::decode::Backend;
use crate::{ErrorKind, Frame, Result};

/// What [`Reader::frames`] returns. It decodes ahead within the reader's budget, and dropping it cancels that at once.
/// There are no frames after an error.
pub struct Frames {
    reader: Reader,
    video: Video,
    selection: Vec<usize>,
    /// How much of the selection has been given.
    given: usize,
    /// For each frame that is planned and not yet given, the ID of its run.
    planned: VecDeque<u64>,
    /// The next window of the selection, while it waits for room in the budget.
    upcoming: Option<Window>,
    pipeline: Pipeline,
    runs: BTreeMap<u64, Progress>,
    turner: Turner,
    origin: Option<Origin>,
}

struct Progress {
    run: Arc<Run>,
    /// How many more times each frame is to be given.
    uses: BTreeMap<usize, usize>,
    /// The frames that have been decoded and wait for their turn, by index.
    decoded: BTreeMap<usize, Result<Frame>>,
    ending: Option<Result<bool>>,
}

impl Frames {
    pub(super) fn new(reader: &Reader, video: &Video, selection: Vec<usize>) -> Result<Self> {
        let mut frames = Self {
            reader: reader.clone(),
            video: video.clone(),
            selection,
            given: 0,
            planned: VecDeque::new(),
            upcoming: None,
            pipeline: Pipeline::new(reader)?,
            runs: BTreeMap::new(),
            turner: Turner::new(reader, video.track(), video.upright),
            origin: None,
        };
        frames.plan_ahead();
        Ok(frames)
    }

    /// Where the latest frame was decoded, once there is one.
    pub fn backend(&self) -> Option<Backend> {
        self.origin.map(|it| it.backend)
    }

    fn plan_ahead(&mut self) {
        let (workers, index) = (Arc::clone(&self.reader.workers), Arc::clone(&self.video.index));
        let frame_bytes = index.footprint.frame_bytes();
        while self.pipeline.len() < workers.useful_runs()
            && let rest @ [_, ..] = &self.selection[self.given + self.planned.len()..]
        {
            let window_in =
                |bytes: u64| planner::window(&index.frames, rest, (bytes / frame_bytes) as usize);
            let with_room = |window: Window| {
                let room = workers.grant(window.frames as u64 * frame_bytes);
                room.filter(|_| window.len > 0).map(|room| (window.len, Some(room)))
            };
            // With half the budget, one window is decoded while the one before is read.
            let window =
                *self.upcoming.get_or_insert_with(|| window_in(workers.frame_budget() / 2));
            let (len, room) = match with_room(window) {
                Some(granted) => granted,
                None if window.len > 0 && self.pipeline.len() > 0 => break,
                None => with_room(window_in(workers.free_frame_bytes())).unwrap_or_else(|| {
                    (planner::stretches(&index.frames, rest).next().map_or(0, <[_]>::len), None)
                }),
            };
            self.upcoming = None;
            self.start(len, room);
        }
    }

    /// Starts the runs for the next `len` frames. Without `room` they are one stretch, which this thread decodes.
    fn start(&mut self, len: usize, mut room: Option<Grant>) {
        let wanted = &self.selection[self.given + self.planned.len()..][..len];
        let mut runs = self.video.plan(wanted);
        // A map keeps the last of equal keys, so collecting in reverse keeps each frame's first position.
        let first_uses: BTreeMap<_, _> =
            wanted.iter().enumerate().rev().map(|(position, index)| (index, position)).collect();
        runs.sort_by_cached_key(|run| run.wanted.iter().map(|it| first_uses[&it.1]).min());
        let mut ids = BTreeMap::new();
        for run in runs {
            let id = match &mut room {
                Some(room) => self.pipeline.send_away(self.video.task(&run), room),
                None => self.pipeline.keep(self.video.task(&run)),
            };
            ids.extend(run.wanted.iter().map(|it| (it.1, id)));
            self.runs.insert(
                id,
                Progress { run, uses: BTreeMap::new(), decoded: BTreeMap::new(), ending: None },
            );
        }
        for index in wanted {
            self.planned.push_back(ids[index]);
            self.runs.entry(ids[index]).and_modify(|it| *it.uses.entry(*index).or_default() += 1);
        }
    }

    /// The next frame of the selection, or None at its end.
    fn take(&mut self) -> Option<Result<Frame>> {
        let (id, index) = (self.planned.pop_front()?, self.selection[self.given]);
        let progress = self.runs.get_mut(&id)?;
        self.given += 1;
        // A run gives its frames in order, so once a later frame has come, this one never will.
        while progress.decoded.range(index..).next().is_none() && progress.ending.is_none() {
            match self.pipeline.step(id, None) {
                Step::Frame(output, origin) => {
                    self.origin = Some(origin);
                    let wanted = progress
                        .run
                        .frame_of(output.picture)
                        .filter(|it| progress.uses.contains_key(it));
                    progress
                        .decoded
                        .extend(wanted.map(|index| (index, self.video.accept(index, output))));
                }
                Step::End(ending) => progress.ending = Some(ending),
            }
        }
        let uses = progress.uses.get_mut(&index)?;
        *uses -= 1;
        let missing = || {
            progress
                .ending
                .clone()
                .and_then(Result::err)
                .unwrap_or_else(|| self.video.fault(index, "missing"))
        };
        let outcome = match (*uses, progress.decoded.get(&index)) {
            (_, None) => Err(missing()),
            (1.., Some(decoded)) => {
                decoded.as_ref().map_err(Clone::clone).and_then(|it| self.turner.turn_copy(it))
            }
            (0, Some(_)) => progress.decoded.remove(&index)?.and_then(|it| self.turner.turn(it)),
        };
        if *uses == 0 {
            progress.uses.remove(&index);
            self.pipeline.release_frame(id);
        }
        if progress.uses.is_empty() {
            self.runs.remove(&id);
            self.pipeline.remove(id);
        }
        Some(outcome)
    }
}

impl Iterator for Frames {
    type Item = Result<Frame>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let outcome = self.take()?;
            let is_overlooked = |error: &crate::Error| {
                error.kind() == ErrorKind::InvalidData && self.video.source.damage != Damage::Fail
            };
            if outcome.as_ref().is_err_and(|error| !is_overlooked(error)) {
                (self.given, self.planned, self.runs) =
                    (self.selection.len(), VecDeque::new(), BTreeMap::new());
                self.pipeline.cancel();
                return Some(outcome);
            }
            self.plan_ahead();
            if outcome.is_ok() {
                return Some(outcome);
            }
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (0, Some(self.selection.len() - self.given))
    }
}

impl std::iter::FusedIterator for Frames {}

impl fmt::Debug for Frames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let left = self.selection.len() - self.given;
        f.debug_struct("Frames").field("video", &self.video).field("left", &left).finish()
    }
}
