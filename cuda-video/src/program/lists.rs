//! Reused device buffers for launches' lists of jobs. Each keeps its fences.

use std::collections::VecDeque;

use crate::driver::{Context, Stream};
use crate::error::Result;
use crate::frame::Storage;
use crate::sync::Mutex;

const MAX_IDLE: usize = 16;

#[derive(Default)]
pub(super) struct Lists(Mutex<State>);

#[derive(Default)]
struct State {
    /// Recycled buffers, oldest first. The GPU may still be reading them.
    idle: VecDeque<Storage>,
    lent: usize,
    /// A stream for the uploads, so that each overlaps the previous launch instead of running between two launches.
    uploads: Option<Stream>,
}

impl Lists {
    /// Takes a buffer, has `fill` write its first `bytes` bytes, and queues their upload.
    ///
    /// Reusing a buffer that the GPU still reads makes the CPU wait, so that is done only when none is free and there
    /// are [`MAX_IDLE`] already. This limits how far the CPU can run ahead of the GPU.
    pub(super) fn fill(
        &self,
        context: &Context,
        bytes: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> Result<Storage> {
        let idle = {
            let State { idle, lent, .. } = &mut *self.0.lock();
            let full = idle.len() + *lent >= MAX_IDLE;
            *lent += 1;
            let fits = |buffer: &Storage| buffer.capacity() >= bytes;
            let free = idle.iter().position(|buffer| fits(buffer) && buffer.is_idle());
            free.or_else(|| idle.iter().position(fits).filter(|_| full))
                .and_then(|index| idle.remove(index))
        };
        let buffer = idle.map_or_else(|| Storage::linear(context, bytes.next_power_of_two()), Ok);
        let filled = buffer.and_then(|mut buffer| {
            // Wait on the CPU, as a wait on the shared upload stream would hold up other streams' lists.
            buffer.synchronize()?;
            fill(buffer.refill(bytes)?);
            buffer.flush(&self.uploads(context)?.queue()?).map(|()| buffer)
        });
        filled.inspect_err(|_| self.0.lock().lent -= 1)
    }

    fn uploads(&self, context: &Context) -> Result<Stream> {
        let known = self.0.lock().uploads.clone();
        // Making a stream may wait for memory, so no lock is held.
        known.map_or_else(
            || Stream::new(context).map(|new| self.0.lock().uploads.get_or_insert(new).clone()),
            Ok,
        )
    }

    pub(super) fn recycle(&self, buffer: Storage) {
        let _evicted = {
            let State { idle, lent, .. } = &mut *self.0.lock();
            *lent -= 1;
            idle.push_back(buffer);
            (idle.len() > MAX_IDLE).then(|| idle.pop_front())
        };
    }
}
