//! Reused device buffers for what does not fit a launch's parameters. Each keeps its fences.

use std::collections::VecDeque;

use crate::frame::Storage;
use crate::sync::Mutex;
use crate::{Context, Result};

const MAX_IDLE: usize = 16;

#[derive(Default)]
pub(super) struct Buffers(Mutex<State>);

#[derive(Default)]
struct State {
    /// The longest idle comes first.
    idle: VecDeque<Storage>,
    lent: usize,
}

impl Buffers {
    /// A buffer that holds `bytes`, which go to the device with its first use.
    ///
    /// One that is still in use would make the CPU or this stream wait, so it is taken only when no
    /// more could be kept. That is how far ahead of the GPU the CPU can get.
    pub(super) fn fill(&self, context: &Context, bytes: &[u8]) -> Result<Storage> {
        let idle = {
            let State { idle, lent } = &mut *self.0.lock();
            let full = idle.len() + *lent >= MAX_IDLE;
            *lent += 1;
            let usable =
                |buffer: &Storage| buffer.capacity() >= bytes.len() && (full || buffer.is_idle());
            idle.iter().position(usable).and_then(|index| idle.remove(index))
        };
        let buffer =
            idle.map_or_else(|| Storage::linear(context, bytes.len().next_power_of_two()), Ok);
        let filled = buffer.and_then(|mut buffer| {
            buffer.refill(bytes.len())?.copy_from_slice(bytes);
            Ok(buffer)
        });
        filled.inspect_err(|_| self.0.lock().lent -= 1)
    }

    pub(super) fn recycle(&self, buffer: Storage) {
        let _evicted = {
            let State { idle, lent } = &mut *self.0.lock();
            *lent -= 1;
            idle.push_back(buffer);
            (idle.len() > MAX_IDLE).then(|| idle.pop_front())
        };
    }
}
