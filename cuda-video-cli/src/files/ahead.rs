//! Decodes a sequence's next pictures on other cores, while the reader has an earlier one.

use std::collections::VecDeque;
use std::panic::resume_unwind;
use std::thread::{self, JoinHandle};

/// The most that pictures may take together while they are being decoded, or being compressed.
const MOST_BYTES: usize = 512 << 20;

/// How many pictures of this size to work on at once, given so many cores.
pub(crate) fn pictures_at_once(cores: usize, bytes_each: usize) -> usize {
    cores.min(MOST_BYTES / bytes_each).max(1)
}

/// It looks further ahead with each picture, so that a short read wastes little.
pub(super) struct Ahead<T> {
    /// Each picture's index, and the thread that decodes it.
    started: VecDeque<(usize, JoinHandle<T>)>,
    reach: usize,
    pub(super) most_reach: usize,
}

impl<T: Send + 'static> Ahead<T> {
    pub(super) fn new(bytes_each: usize) -> Self {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        Self { started: VecDeque::new(), reach: 0, most_reach: pictures_at_once(cores, bytes_each) }
    }

    /// The picture at `index`. The `upcoming` ones are started, and `job` gives the work for each.
    pub(super) fn get<F>(
        &mut self,
        index: usize,
        upcoming: impl Iterator<Item = usize>,
        job: impl Fn(usize) -> F,
    ) -> T
    where
        F: FnOnce() -> T + Send + 'static,
    {
        let is_started = self.started.front().is_some_and(|it| it.0 == index);
        let found = is_started.then(|| self.started.pop_front()).flatten();
        if !is_started {
            // Waiting for those that are not wanted after all bounds their threads and their memory.
            self.started.drain(..).for_each(|(_, thread)| drop(thread.join()));
        }
        self.reach = if is_started { 2 * self.reach } else { 1 }.min(self.most_reach);
        let start = |index| Some((index, thread::Builder::new().spawn(job(index)).ok()?));
        self.started.extend(upcoming.take(self.reach).skip(self.started.len()).map_while(start));
        match found {
            Some((_, thread)) => thread.join().unwrap_or_else(|panic| resume_unwind(panic)),
            None => job(index)(),
        }
    }
}
