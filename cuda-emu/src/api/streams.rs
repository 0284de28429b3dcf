//! Streams.

use std::ffi::{c_int, c_uint, c_void};

use cuda_sys::{CUcontext, CUevent, CUresult, CUstream, CUstreamCallback};

use super::Out;
use crate::callbacks::Callback;
use crate::state::{Outcome, State, stale};
use crate::work::Work;

const MOST_URGENT: c_int = -5;

impl State {
    pub(super) fn cuCtxGetStreamPriorityRange(
        &self,
        least: Out<c_int>,
        greatest: Out<c_int>,
    ) -> Outcome {
        self.current_context()?;
        least.set(0).and(greatest.set(MOST_URGENT))
    }

    pub(super) fn cuStreamCreateWithPriority(
        &mut self,
        stream: Out<CUstream>,
        _flags: c_uint,
        priority: c_int,
    ) -> Outcome {
        let id = self.new_queue(self.current_context()?, priority.clamp(MOST_URGENT, 0));
        // A destroyed stream's handle is given out again at once, as NVIDIA's driver does.
        let handle = (16..)
            .step_by(16)
            .find(|handle| !self.streams.contains_key(handle))
            .unwrap_or_default();
        self.streams.insert(handle, id);
        stream.set(handle as CUstream)
    }

    pub(super) fn cuStreamDestroy_v2(&mut self, stream: CUstream) -> Outcome {
        self.stream(stream)?;
        if let Some(id) = self.streams.remove(&stream.addr()) {
            self.retire_queue(id);
        }
        Ok(())
    }

    pub(super) fn cuStreamGetId(&self, stream: CUstream, id: Out<u64>) -> Outcome {
        id.set(self.queues[self.stream(stream)?].unique_id)
    }

    pub(super) fn cuStreamGetCtx(&self, stream: CUstream, context: Out<CUcontext>) -> Outcome {
        let id =
            self.streams.get(&stream.addr()).map_or_else(|| self.stream(stream), |&id| Ok(id))?;
        context.set(self.queues[id].context as CUcontext)
    }

    pub(super) fn cuStreamGetPriority(&self, stream: CUstream, priority: Out<c_int>) -> Outcome {
        priority.set(self.queues[self.stream(stream)?].priority)
    }

    pub(super) fn cuStreamAddCallback(
        &mut self,
        stream: CUstream,
        function: CUstreamCallback,
        data: *mut c_void,
        _flags: c_uint,
    ) -> Outcome {
        let function = function.ok_or(CUresult::CUDA_ERROR_INVALID_VALUE)?;
        let after = self.queues[self.stream(stream)?].clock.clone();
        self.callbacks.add(
            self.slot,
            Callback { after, function, stream: stream.addr(), data: data.expose_provenance() },
        );
        Ok(())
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
