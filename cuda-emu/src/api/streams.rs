//! Streams.

use std::ffi::c_uint;

use cuda_sys::{CUevent, CUstream};

use super::Out;
use crate::state::{Outcome, State, stale};
use crate::work::{Queue, Work};

impl State {
    pub(super) fn cuStreamCreate(&mut self, stream: Out<CUstream>, _flags: c_uint) -> Outcome {
        self.queues.push(Queue::new(self.current_context()?));
        // A destroyed stream's handle is given out again at once, as NVIDIA's driver does.
        let handle = (16..)
            .step_by(16)
            .find(|handle| !self.streams.contains_key(handle))
            .unwrap_or_default();
        self.streams.insert(handle, self.queues.len() - 1);
        stream.set(handle as CUstream)
    }

    pub(super) fn cuStreamDestroy_v2(&mut self, stream: CUstream) -> Outcome {
        self.stream(stream)?;
        self.streams.remove(&stream.addr());
        Ok(())
    }

    pub(super) fn cuStreamGetId(&self, stream: CUstream, id: Out<u64>) -> Outcome {
        id.set(self.stream(stream)? as u64)
    }

    pub(super) fn cuStreamSynchronize(&mut self, stream: CUstream) -> Outcome {
        let clock = self.queues[self.stream(stream)?].clock.clone();
        self.synchronize(&clock);
        Ok(())
    }

    pub(super) fn cuStreamWaitEvent(
        &mut self,
        stream: CUstream,
        event: CUevent,
        _flags: c_uint,
    ) -> Outcome {
        // The event may be another context's.
        let clock = self.events.get(&event.addr()).ok_or_else(|| stale("event"))?.clock.clone();
        self.enqueue(self.stream(stream)?, Work::Wait(clock));
        Ok(())
    }
}
