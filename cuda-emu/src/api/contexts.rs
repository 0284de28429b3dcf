//! Contexts, and each thread's stack of them.

use std::thread;

use cuda_sys::{CUcontext, CUdevice, CUresult};

use super::Out;
use crate::state::{Context, Handle, Outcome, State, misuse};

impl State {
    fn primary_of(&self, device: usize) -> Option<Handle> {
        self.contexts
            .iter()
            .find(|(_, context)| context.device == device)
            .map(|(&handle, _)| handle)
    }

    pub(super) fn cuDevicePrimaryCtxRetain(
        &mut self,
        context: Out<CUcontext>,
        device: CUdevice,
    ) -> Outcome {
        let device = self.device(device)?;
        let handle = self.primary_of(device).unwrap_or_else(|| self.new_handle());
        self.contexts.entry(handle).or_insert(Context { device, references: 0 }).references += 1;
        context.set(handle as CUcontext)
    }

    pub(super) fn cuDevicePrimaryCtxRelease_v2(&mut self, device: CUdevice) -> Outcome {
        let handle = self.primary_of(self.device(device)?);
        let (handle, context) =
            handle.and_then(|handle| Some((handle, self.contexts.get_mut(&handle)?))).ok_or_else(
                || misuse(CUresult::CUDA_ERROR_INVALID_CONTEXT, "the context is not retained"),
            )?;
        context.references -= 1;
        if context.references == 0 {
            self.destroy_context(handle);
        }
        Ok(())
    }

    fn destroy_context(&mut self, handle: Handle) {
        self.run_everything();
        self.contexts.remove(&handle);
        let left = self.owned_objects().filter(|&(_, owner)| owner == handle);
        let left: Vec<_> = left.map(|(kind, _)| kind).collect();
        if !left.is_empty() {
            self.report(format!("a context was destroyed before its {}", left.join(", ")));
        }
    }

    pub(super) fn cuCtxPushCurrent_v2(&mut self, context: CUcontext) -> Outcome {
        self.context(context)?;
        self.context_stacks.entry(thread::current().id()).or_default().push(context.addr());
        Ok(())
    }

    pub(super) fn cuCtxPopCurrent_v2(&mut self, context: Out<CUcontext>) -> Outcome {
        let popped = self.context_stacks.get_mut(&thread::current().id()).and_then(Vec::pop);
        let popped = popped
            .ok_or_else(|| misuse(CUresult::CUDA_ERROR_INVALID_CONTEXT, "no context is current"))?;
        if context.0.is_null() { Ok(()) } else { context.set(popped as CUcontext) }
    }

    pub(super) fn cuCtxGetCurrent(&self, context: Out<CUcontext>) -> Outcome {
        context.set(self.top_context().unwrap_or(0) as CUcontext)
    }
}
