//! Compiled code on the device.

use std::ffi::{CStr, c_void};

use cuda_sys::{CUfunc_st, CUjit_option, CUmod_st};

use super::{Context, Handle};
use crate::Result;

/// A kernel's handle, valid while its module is loaded.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Function(pub(super) Handle<CUfunc_st>);

/// Whoever launches its kernels waits for them before dropping it.
pub(crate) struct RawModule {
    context: Context,
    raw: Handle<CUmod_st>,
}

impl RawModule {
    /// An error carries the log of the driver's compiler.
    ///
    /// # Safety
    ///
    /// `image` is a whole cubin, or text that ends in a zero and does not start as a binary does.
    pub(crate) unsafe fn load(context: &Context, image: &[u8]) -> Result<Self> {
        let current = context.enter()?;
        let mut log = [0u8; 4096];
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let loaded = context.make_room_for(|| {
            // The driver overwrites the size.
            let mut values = [
                log.as_mut_ptr().cast::<c_void>(),
                std::ptr::without_provenance_mut(log.len() - 1),
            ];
            let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
            // SAFETY: by this function's contract, and the options describe a buffer that outlives the call.
            unsafe {
                get!(current, cuModuleLoadDataEx(_, image.as_ptr().cast(), 2, options, values))
            }
        });
        let raw = loaded.map_err(|error| match CStr::from_bytes_until_nul(&log) {
            Ok(log) if !log.is_empty() => error.with_detail(&log.to_string_lossy()),
            _ => error,
        })?;
        Ok(Self { context: context.clone(), raw: Handle(raw) })
    }

    pub(crate) fn context(&self) -> &Context {
        &self.context
    }

    pub(crate) fn function(&self, name: &CStr) -> Result<Function> {
        let current = self.context.enter()?;
        // SAFETY: the module is loaded, and the name ends in a zero.
        let load = || unsafe { get!(current, cuModuleGetFunction(_, self.raw.0, name.as_ptr())) };
        Ok(Function(Handle(self.context.make_room_for(load)?)))
    }
}

impl Drop for RawModule {
    fn drop(&mut self) {
        // SAFETY: this is the module's only owner.
        self.context.release(|current| unsafe { call!(current, cuModuleUnload(self.raw.0)) });
    }
}
