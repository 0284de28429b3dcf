//! Compiled code on the device.

use std::ffi::{CStr, c_void};

use cuda_sys::{CUfunc_st, CUfunction, CUfunction_attribute, CUjit_option, CUmod_st, CUmodule};

use super::{Context, Handle};
use crate::{Error, Result};

/// A kernel's handle, valid while its module is loaded.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Function(Handle<CUfunc_st>);

impl Function {
    pub(crate) fn as_raw(self) -> CUfunction {
        self.0.0
    }
}

/// A loaded module. Whoever launches its kernels must wait for them before dropping it.
pub(crate) struct RawModule {
    context: Context,
    raw: Handle<CUmod_st>,
}

impl RawModule {
    /// Loads a cubin or PTX. An error carries the log of the driver's compiler.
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

    pub(crate) fn as_raw(&self) -> CUmodule {
        self.raw.0
    }

    pub(crate) fn function(&self, name: &CStr) -> Result<Function> {
        let current = self.context.enter()?;
        // SAFETY: the module is loaded, and the name ends in a zero.
        let load = || unsafe { get!(current, cuModuleGetFunction(_, self.raw.0, name.as_ptr())) };
        Ok(Function(Handle(self.context.make_room_for(load)?)))
    }

    /// The most dynamic shared memory that a block of `function`, one of this module's, can have.
    pub(crate) fn max_shared_memory(&self, function: Function) -> Result<u32> {
        let fixed =
            self.attribute(function, CUfunction_attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
        Ok(self.context.device().shared_memory_per_block()?.saturating_sub(fixed))
    }

    /// Lets `function`, one of this module's, be launched with `bytes` of dynamic shared memory. The driver
    /// allows a block 48 KiB in all until it is asked for more.
    pub(crate) fn allow_shared_memory(&self, function: Function, bytes: u32) -> Result<()> {
        let allowed = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        if bytes == 0 || bytes <= self.attribute(function, allowed)? {
            return Ok(());
        }
        let most = self.max_shared_memory(function)?;
        if bytes > most {
            return Err(Error::invalid(format!(
                "on this GPU the kernel can have {most} bytes of dynamic shared memory, not {bytes}"
            )));
        }
        let current = self.context.enter()?;
        // Always set the maximum, so that no thread lowers the limit during another's launch.
        // SAFETY: the module is loaded.
        unsafe {
            call!(current, cuFuncSetAttribute(function.as_raw(), allowed, most.cast_signed()))
        }
    }

    fn attribute(&self, function: Function, attribute: CUfunction_attribute) -> Result<u32> {
        let current = self.context.enter()?;
        // SAFETY: the module is loaded, and the call only writes its result.
        Ok(unsafe { get!(current, cuFuncGetAttribute(_, attribute, function.as_raw())) }?
            .cast_unsigned())
    }
}

impl Drop for RawModule {
    fn drop(&mut self) {
        // SAFETY: this is the module's only owner.
        self.context.release(|current| unsafe { call!(current, cuModuleUnload(self.raw.0)) });
    }
}
