//! Contexts, their settings, and each thread's stack of them.

use std::ffi::{c_int, c_uint};
use std::thread;

use cuda_sys::{CUcontext, CUdevice, CUfunc_cache, CUlimit, CUresult};

use super::Out;
use crate::state::{Context, Handle, Outcome, State, misuse, stale};

const DEFAULT_LIMIT: usize = 1024;
const SCHEDULING_FLAGS: c_uint = 0b111;

fn bad_context(why: &str) -> crate::state::Failure {
    misuse(CUresult::CUDA_ERROR_INVALID_CONTEXT, why)
}

impl State {
    fn primary_of(&self, device: usize) -> Option<Handle> {
        let mut contexts = self.contexts.iter();
        contexts
            .find(|(_, it)| it.device == device && it.references.is_some())
            .map(|(&handle, _)| handle)
    }

    fn add_context(&mut self, context: Context) -> Handle {
        let handle = self.new_handle();
        let default_stream = self.new_queue(handle, 0);
        self.contexts.insert(handle, Context { default_stream, ..context });
        handle
    }

    fn destroy_context(&mut self, handle: Handle) {
        self.run_everything();
        let Some(context) = self.contexts.remove(&handle) else { return };
        self.retire_queue(context.default_stream);
        // A lost device runs nothing more, and cannot be waited for.
        if !self.lost && !self.host.covers_all(&context.frees) {
            self.report("a context was destroyed without waiting for a stream-ordered free".into());
        }
        let left = self.owned_objects().filter(|&(_, owner)| owner == handle);
        let left: Vec<_> = left.map(|(kind, _)| kind).collect();
        if !left.is_empty() {
            self.report(format!("a context was destroyed before its {}", left.join(", ")));
        }
    }

    pub(super) fn current_mut(&mut self) -> Outcome<&mut Context> {
        let handle = self.current_context()?;
        self.contexts.get_mut(&handle).ok_or_else(|| stale("context"))
    }

    fn stack(&mut self) -> &mut Vec<Handle> {
        // The emulator is not told when a thread ends.
        self.context_stacks.retain(|_, stack| !stack.is_empty());
        self.context_stacks.entry(thread::current().id()).or_default()
    }

    pub(super) fn cuDevicePrimaryCtxGetState(
        &self,
        device: CUdevice,
        flags: Out<c_uint>,
        active: Out<c_int>,
    ) -> Outcome {
        flags.set(0).and(active.set(self.primary_of(self.device(device)?).is_some().into()))
    }

    /// Only an active context's flags can be set here.
    pub(super) fn cuDevicePrimaryCtxSetFlags_v2(
        &mut self,
        device: CUdevice,
        flags: c_uint,
    ) -> Outcome {
        let context =
            self.primary_of(self.device(device)?).and_then(|handle| self.contexts.get_mut(&handle));
        context.ok_or(CUresult::CUDA_ERROR_NOT_SUPPORTED)?.flags = flags;
        Ok(())
    }

    pub(super) fn cuDevicePrimaryCtxRetain(
        &mut self,
        context: Out<CUcontext>,
        device: CUdevice,
    ) -> Outcome {
        let device = self.device(device)?;
        let handle = self
            .primary_of(device)
            .unwrap_or_else(|| self.add_context(Context { device, ..Context::default() }));
        self.contexts.entry(handle).and_modify(|it| *it.references.get_or_insert(0) += 1);
        context.set(handle as CUcontext)
    }

    pub(super) fn cuDevicePrimaryCtxRelease_v2(&mut self, device: CUdevice) -> Outcome {
        let handle = self
            .primary_of(self.device(device)?)
            .ok_or_else(|| bad_context("the context is not retained"))?;
        match self.contexts.get_mut(&handle).and_then(|it| it.references.as_mut()) {
            Some(references @ 2..) => *references -= 1,
            _ => self.destroy_context(handle),
        }
        Ok(())
    }

    pub(super) fn cuCtxCreate_v2(
        &mut self,
        context: Out<CUcontext>,
        flags: c_uint,
        device: CUdevice,
    ) -> Outcome {
        if (flags & SCHEDULING_FLAGS).count_ones() > 1 {
            return Err(CUresult::CUDA_ERROR_INVALID_VALUE.into());
        }
        let handle =
            self.add_context(Context { device: self.device(device)?, flags, ..Context::default() });
        self.stack().push(handle);
        context.set(handle as CUcontext)
    }

    pub(super) fn cuCtxDestroy_v2(&mut self, context: CUcontext) -> Outcome {
        if self.context(context)?.references.is_some() {
            return Err(bad_context("a primary context is released, not destroyed"));
        }
        self.stack().pop_if(|top| *top == context.addr());
        self.destroy_context(context.addr());
        Ok(())
    }

    pub(super) fn cuCtxPushCurrent_v2(&mut self, context: CUcontext) -> Outcome {
        self.context(context)?;
        self.stack().push(context.addr());
        Ok(())
    }

    pub(super) fn cuCtxPopCurrent_v2(&mut self, context: Out<CUcontext>) -> Outcome {
        let popped = self.stack().pop().ok_or_else(|| bad_context("no context is current"))?;
        if context.0.is_null() { Ok(()) } else { context.set(popped as CUcontext) }
    }

    pub(super) fn cuCtxGetCurrent(&self, context: Out<CUcontext>) -> Outcome {
        context.set(self.top_context().unwrap_or(0) as CUcontext)
    }

    pub(super) fn cuCtxSetCurrent(&mut self, context: CUcontext) -> Outcome {
        let new = (!context.is_null())
            .then(|| self.context(context).map(|_| context.addr()))
            .transpose()?;
        self.stack().pop();
        self.stack().extend(new);
        Ok(())
    }

    pub(super) fn cuCtxGetDevice(&mut self, device: Out<CUdevice>) -> Outcome {
        device.set(self.current_mut()?.device as CUdevice)
    }

    pub(super) fn cuCtxGetFlags(&mut self, flags: Out<c_uint>) -> Outcome {
        flags.set(self.current_mut()?.flags)
    }

    pub(super) fn cuCtxGetApiVersion(&self, context: CUcontext, version: Out<c_uint>) -> Outcome {
        self.context(context).and_then(|_| version.set(3020))
    }

    pub(super) fn cuCtxGetLimit(&mut self, value: Out<usize>, limit: CUlimit) -> Outcome {
        value.set(self.current_mut()?.limits.get(&limit).copied().unwrap_or(DEFAULT_LIMIT))
    }

    pub(super) fn cuCtxSetLimit(&mut self, limit: CUlimit, value: usize) -> Outcome {
        self.current_mut()?.limits.insert(limit, value);
        Ok(())
    }

    pub(super) fn cuCtxGetCacheConfig(&mut self, config: Out<CUfunc_cache>) -> Outcome {
        config.set(
            self.current_mut()?.cache_config.unwrap_or(CUfunc_cache::CU_FUNC_CACHE_PREFER_NONE),
        )
    }

    pub(super) fn cuCtxSetCacheConfig(&mut self, config: CUfunc_cache) -> Outcome {
        self.current_mut()?.cache_config = Some(config);
        Ok(())
    }

    pub(super) fn cuCtxSynchronize(&mut self) -> Outcome {
        let context = self.current_context()?;
        let clocks: Vec<_> = self
            .queues
            .iter()
            .filter(|queue| queue.context == context)
            .map(|queue| queue.clock.clone())
            .collect();
        clocks.iter().for_each(|clock| self.synchronize(clock));
        Ok(())
    }

    pub(super) fn cuCtxEnablePeerAccess(&mut self, peer: CUcontext, _flags: c_uint) -> Outcome {
        let (device, possible) = (self.context(peer)?.device, self.config.peer_access);
        let context = self.current_mut()?;
        if !possible || context.device == device {
            return Err(CUresult::CUDA_ERROR_PEER_ACCESS_UNSUPPORTED.into());
        }
        if context.peers.contains(&peer.addr()) {
            return Err(CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED.into());
        }
        context.peers.push(peer.addr());
        Ok(())
    }
}
