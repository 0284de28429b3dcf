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
    /// The longest idle comes first.
    idle: VecDeque<Storage>,
    lent: usize,
    /// Uploads here run beside the launch before, and not between the two.
    uploads: Option<Stream>,
}

impl Lists {
    /// A buffer with the `bytes` that `fill` writes, which are sent to the device.
    ///
    /// One that is still in use makes the CPU wait, so it is taken only when all are, and no more could be kept. That is how far
    /// ahead of the GPU the CPU can get.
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
            // Otherwise its upload would wait, and hold up other streams' lists.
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
