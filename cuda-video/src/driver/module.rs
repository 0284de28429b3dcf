//! Compiled code on the device.

use std::ffi::{CStr, c_void};

use cuda_sys::{CUfunc_st, CUfunction, CUjit_option, CUmod_st};

use super::{Context, Handle};
use crate::Result;
use crate::error::log;

/// A module with one entry. Whoever launches it waits for that work before dropping it.
pub(crate) struct Module {
    context: Context,
    raw: Handle<CUmod_st>,
    function: Handle<CUfunc_st>,
}

impl Module {
    /// Has the driver compile `ptx`. Its error carries the compiler's log.
    pub(crate) fn load(context: &Context, ptx: &CStr, entry: &CStr) -> Result<Self> {
        let current = context.enter()?;
        let mut log = [0u8; 4096];
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values =
            [log.as_mut_ptr().cast::<c_void>(), std::ptr::without_provenance_mut(log.len() - 1)];
        // SAFETY: the text ends in a zero, and the options describe a buffer that outlives the call.
        let loaded = unsafe {
            get!(
                current,
                cuModuleLoadDataEx(
                    _,
                    ptx.as_ptr().cast(),
                    2,
                    options.as_mut_ptr(),
                    values.as_mut_ptr()
                )
            )
        };
        let raw = loaded.map_err(|error| match CStr::from_bytes_until_nul(&log) {
            Ok(log) if !log.is_empty() => error.with_detail(&log.to_string_lossy()),
            _ => error,
        })?;

        let mut module = Self {
            context: context.clone(),
            raw: Handle(raw),
            function: Handle(std::ptr::null_mut()),
        };
        // SAFETY: the module is loaded, and the name ends in a zero.
        module.function.0 = unsafe { get!(current, cuModuleGetFunction(_, raw, entry.as_ptr())) }?;
        Ok(module)
    }

    pub(crate) fn function(&self) -> CUfunction {
        self.function.0
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: this is the module's only owner.
        log(self
            .context
            .enter()
            .and_then(|current| unsafe { call!(current, cuModuleUnload(self.raw.0)) }));
    }
}
