//! Turns the driver's status codes into errors.

use std::ffi::{CStr, c_char};
use std::ptr;

use cuda_sys::CUresult;

use super::Driver;
use crate::{Error, ErrorKind, Result};

impl Driver {
    /// Turns the status of a [raw](Self::api) call into this crate's error, which names `call`.
    ///
    /// # Errors
    ///
    /// Unless `status` is `CUDA_SUCCESS`. The [`ErrorKind`] follows from the status, which [`Error::driver_code`]
    /// keeps.
    #[inline]
    pub fn check(&self, call: &str, status: CUresult) -> Result<()> {
        if status == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(self.error(call, status)) }
    }

    #[cold]
    fn error(&self, call: &str, status: CUresult) -> Error {
        let text = |function: unsafe extern "C" fn(CUresult, *mut *const c_char) -> CUresult| {
            let mut text = ptr::null();
            // SAFETY: both functions give a static string, or null for a code they do not know.
            unsafe {
                function(status, &mut text);
                (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy())
            }
        };
        let name =
            text(self.api().cuGetErrorName).unwrap_or_else(|| format!("code {}", status.0).into());
        let meaning = text(self.api().cuGetErrorString).unwrap_or("unknown error".into());
        let cure = cure(status).map(|cure| format!(". {cure}")).unwrap_or_default();
        Error::new(kind(status), format!("{call} failed: {meaning} ({name}){cure}"))
            .with_driver_code(status.0 as _)
    }
}

fn kind(status: CUresult) -> ErrorKind {
    match status {
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => ErrorKind::OutOfMemory,
        // The toolkit's link-time stub, which some machines have in place of a driver.
        CUresult::CUDA_ERROR_STUB_LIBRARY => ErrorKind::NoDriver,
        CUresult::CUDA_ERROR_INVALID_VALUE
        | CUresult::CUDA_ERROR_INVALID_DEVICE
        | CUresult::CUDA_ERROR_INVALID_HANDLE
        | CUresult::CUDA_ERROR_INVALID_IMAGE
        | CUresult::CUDA_ERROR_INVALID_PTX
        | CUresult::CUDA_ERROR_NOT_FOUND => ErrorKind::InvalidArgument,
        CUresult::CUDA_ERROR_NOT_SUPPORTED
        | CUresult::CUDA_ERROR_NO_DEVICE
        | CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU
        | CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION
        | CUresult::CUDA_ERROR_JIT_COMPILER_NOT_FOUND
        | CUresult::CUDA_ERROR_UNSUPPORTED_LIMIT
        | CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT
        | CUresult::CUDA_ERROR_PEER_ACCESS_UNSUPPORTED => ErrorKind::Unsupported,
        CUresult::CUDA_ERROR_DEINITIALIZED | CUresult::CUDA_ERROR_CONTEXT_IS_DESTROYED => {
            ErrorKind::Closed
        }
        CUresult::CUDA_ERROR_TIMEOUT => ErrorKind::TimedOut,
        CUresult::CUDA_ERROR_ILLEGAL_ADDRESS
        | CUresult::CUDA_ERROR_LAUNCH_TIMEOUT
        | CUresult::CUDA_ERROR_ASSERT
        | CUresult::CUDA_ERROR_HARDWARE_STACK_ERROR
        | CUresult::CUDA_ERROR_ILLEGAL_INSTRUCTION
        | CUresult::CUDA_ERROR_MISALIGNED_ADDRESS
        | CUresult::CUDA_ERROR_INVALID_ADDRESS_SPACE
        | CUresult::CUDA_ERROR_INVALID_PC
        | CUresult::CUDA_ERROR_LAUNCH_FAILED
        | CUresult::CUDA_ERROR_ECC_UNCORRECTABLE
        | CUresult::CUDA_ERROR_NVLINK_UNCORRECTABLE
        | CUresult::CUDA_ERROR_EXTERNAL_DEVICE => ErrorKind::DeviceLost,
        _ => ErrorKind::Other,
    }
}

fn cure(status: CUresult) -> Option<&'static str> {
    Some(match status {
        CUresult::CUDA_ERROR_NO_DEVICE => "Check `nvidia-smi` and CUDA_VISIBLE_DEVICES",
        CUresult::CUDA_ERROR_STUB_LIBRARY => {
            "Install NVIDIA's driver, and take the toolkit's stubs off the library path"
        }
        CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION => "Update NVIDIA's driver",
        CUresult::CUDA_ERROR_JIT_COMPILER_NOT_FOUND => {
            "Install the driver's libnvidia-ptxjitcompiler"
        }
        CUresult::CUDA_ERROR_SYSTEM_DRIVER_MISMATCH => {
            "Restart the machine, to load the updated kernel module"
        }
        _ => return None,
    })
}
