//! What is known of a timeline's value, so that it is never signalled backwards.

use crate::driver::{Fence, StreamId};

#[derive(Default)]
pub(super) struct Timeline {
    /// The least value that the timeline will have by the time of the next signal, on any stream.
    reached: u64,
    /// The highest value that each stream waits for, and the point after that wait.
    awaited: Vec<(u64, Fence)>,
}

impl Timeline {
    /// The least value that the timeline will have when a signal queued now on `stream` takes effect.
    pub(super) fn reached_on(&self, stream: StreamId) -> u64 {
        let own = self.awaited.iter().find(|(_, passed)| passed.stream() == stream);
        own.map_or(0, |&(value, _)| value).max(self.reached)
    }

    pub(super) fn signalled(&mut self, value: u64) {
        self.reached = self.reached.max(value);
    }

    pub(super) fn awaited(&mut self, value: u64, passed: &Fence) {
        let value = value.max(self.reached_on(passed.stream()));
        self.awaited.retain(|(earlier, fence)| {
            if fence.stream() == passed.stream() {
                return false;
            }
            let is_over = fence.is_done().unwrap_or(false);
            self.reached = self.reached.max(if is_over { *earlier } else { 0 });
            !is_over
        });
        self.awaited.push((value, passed.clone()));
    }
}
