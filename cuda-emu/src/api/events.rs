//! Events.

use std::ffi::c_uint;
use std::sync::Arc;

use cuda_sys::{CUcontext, CUevent, CUevent_flags, CUresult, CUstream};

use super::Out;
use crate::clock::Clock;
use crate::state::{Event, Outcome, State, misuse};
use crate::work::Work;

impl State {
    pub(super) fn cuEventCreate(&mut self, event: Out<CUevent>, flags: c_uint) -> Outcome {
        let (context, handle) = (self.current_context()?, self.new_handle());
        let timed = CUevent_flags(flags as _).0 & CUevent_flags::CU_EVENT_DISABLE_TIMING.0 == 0;
        let created = Event {
            context,
            timed,
            clock: Clock::default(),
            reached: Arc::default(),
            polled: false,
        };
        self.events.insert(handle, created);
        event.set(handle as CUevent)
    }

    pub(super) fn cuEventDestroy_v2(&mut self, event: CUevent) -> Outcome {
        self.event(event)?;
        self.events.remove(&event.addr());
        Ok(())
    }

    pub(super) fn cuEventRecord(&mut self, event: CUevent, stream: CUstream) -> Outcome {
        let (stream, reached) = (self.stream(stream)?, Arc::default());
        self.event(event)?;
        self.enqueue(stream, Work::Mark(Arc::clone(&reached)));
        let clock = self.queues[stream].clock.clone();
        let event = self.event(event)?;
        *event = Event { clock, reached, polled: false, ..*event };
        Ok(())
    }

    pub(super) fn cuCtxRecordEvent(&mut self, context: CUcontext, event: CUevent) -> Outcome {
        self.context(context)?;
        let mut clock = Clock::default();
        let queues = self.queues.iter().filter(|queue| queue.context == context.addr());
        queues.for_each(|queue| clock.join(&queue.clock));
        let event = self.event(event)?;
        *event = Event { clock, reached: Arc::default(), polled: false, ..*event };
        Ok(())
    }

    /// Emulated as a wait by the CPU, which orders the streams that are made later too.
    pub(super) fn cuCtxWaitEvent(&mut self, context: CUcontext, event: CUevent) -> Outcome {
        self.context(context)?;
        self.cuEventSynchronize(event)
    }

    /// Unfinished work is "not ready" once and then runs, so that a polling loop ends.
    pub(super) fn cuEventQuery(&mut self, event: CUevent) -> Outcome {
        let found = self.event(event)?;
        let (clock, polled) = (found.clock.clone(), std::mem::replace(&mut found.polled, true));
        if !polled && !self.host.covers_all(&clock) {
            return Err(CUresult::CUDA_ERROR_NOT_READY.into());
        }
        self.cuEventSynchronize(event)
    }

    pub(super) fn cuEventSynchronize(&mut self, event: CUevent) -> Outcome {
        let clock = self.event(event)?.clock.clone();
        self.synchronize(&clock);
        Ok(())
    }

    pub(super) fn cuEventElapsedTime(
        &mut self,
        milliseconds: Out<f32>,
        start: CUevent,
        end: CUevent,
    ) -> Outcome {
        let mut time_of = |event| -> Outcome<_> {
            let event = self.event(event)?;
            if !event.timed {
                return Err(misuse(CUresult::CUDA_ERROR_INVALID_HANDLE, "the event keeps no time"));
            }
            Ok(*event.reached.get().ok_or(CUresult::CUDA_ERROR_NOT_READY)?)
        };
        let (start, end) = (time_of(start)?, time_of(end)?);
        milliseconds.set(((end - start).as_secs_f32() - (start - end).as_secs_f32()) * 1e3)
    }
}
