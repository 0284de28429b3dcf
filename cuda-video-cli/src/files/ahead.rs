//! Decodes a sequence's next pictures on other cores, while the reader has an earlier one.

use std::collections::VecDeque;
use std::panic::resume_unwind;
use std::thread::{self, JoinHandle};

/// The most that the pictures which are read ahead may take together.
const MOST_BYTES: usize = 512 << 20;

/// Guesses that the reader goes on at its last step, and looks twice as far ahead after each right guess.
pub(super) struct Ahead<T> {
    /// Each picture's index, and the thread that decodes it.
    started: VecDeque<(usize, JoinHandle<T>)>,
    previous: Option<usize>,
    reach: usize,
    most_reach: usize,
}

impl<T: Send + 'static> Ahead<T> {
    pub(super) fn new(bytes_each: usize) -> Self {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        Self {
            started: VecDeque::new(),
            previous: None,
            reach: 0,
            most_reach: cores.min(MOST_BYTES / bytes_each),
        }
    }

    /// The picture at `index`. `job` gives the work for an index, or None past the end.
    pub(super) fn get<F>(&mut self, index: usize, job: impl Fn(usize) -> Option<F>) -> Option<T>
    where
        F: FnOnce() -> T + Send + 'static,
    {
        let step = self.previous.replace(index).map_or(1, |it| index.saturating_sub(it).max(1));
        let found = self.started.pop_front().filter(|it| it.0 == index);
        if found.is_none() {
            // Waiting for wrong guesses bounds their threads and their memory.
            self.started.drain(..).for_each(|(_, thread)| drop(thread.join()));
        }
        self.reach = if found.is_some() { 2 * self.reach } else { 1 }.min(self.most_reach);
        while self.started.len() < self.reach {
            let next = self.started.back().map_or(index, |it| it.0) + step;
            let Some(Ok(thread)) = job(next).map(|it| thread::Builder::new().spawn(it)) else {
                break;
            };
            self.started.push_back((next, thread));
        }
        match found {
            Some((_, thread)) => Some(thread.join().unwrap_or_else(|panic| resume_unwind(panic))),
            None => job(index).map(|it| it()),
        }
    }
}
