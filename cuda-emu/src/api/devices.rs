//! The driver itself, and its devices.

use std::ffi::{CStr, c_char, c_int, c_uint};

use cuda_sys::{CUdevice, CUdevice_attribute, CUresult, CUuuid};

use super::{Out, textures};
use crate::state::{Outcome, State};

macro_rules! descriptions {
    ($($name:ident: $text:literal,)*) => {
        &[$((CUresult::$name, concat!(stringify!($name), "\0"), $text)),*]
    };
}

const ERRORS: &[(CUresult, &str, &CStr)] = descriptions! {
    CUDA_ERROR_INVALID_VALUE: c"an argument is out of range",
    CUDA_ERROR_OUT_OF_MEMORY: c"out of memory",
    CUDA_ERROR_NOT_INITIALIZED: c"the driver has not been initialised",
    CUDA_ERROR_NO_DEVICE: c"there is no device",
    CUDA_ERROR_INVALID_DEVICE: c"there is no such device",
    CUDA_ERROR_INVALID_CONTEXT: c"the context is missing or wrong",
    CUDA_ERROR_INVALID_HANDLE: c"the handle is stale or unknown",
    CUDA_ERROR_UNSUPPORTED_PTX_VERSION: c"the PTX is newer than the driver",
    CUDA_ERROR_NOT_FOUND: c"there is nothing of that name",
    CUDA_ERROR_NOT_READY: c"the work is not finished",
    CUDA_ERROR_ILLEGAL_ADDRESS: c"a kernel touched memory that it may not",
    CUDA_ERROR_NOT_SUPPORTED: c"the emulator does not support this",
};

fn describe(code: CUresult) -> Outcome<(&'static str, &'static CStr)> {
    let found = ERRORS.iter().find(|(known, ..)| *known == code);
    Ok(found.map(|&(_, name, text)| (name, text)).ok_or(CUresult::CUDA_ERROR_INVALID_VALUE)?)
}

impl State {
    pub(super) fn device(&self, device: CUdevice) -> Outcome<usize> {
        let index = usize::try_from(device).ok().filter(|&index| index < self.config.devices);
        Ok(index.ok_or(CUresult::CUDA_ERROR_INVALID_DEVICE)?)
    }

    /// The bytes of shared memory in a multiprocessor, and the most that one block can have, from the table of compute
    /// capabilities in NVIDIA's programming guide.
    pub(super) fn shared_memory(&self) -> (c_int, c_int) {
        let (all, block) = match self.config.capability {
            (..8, _) => (64, 64),
            (8, 0 | 7) => (164, 163),
            (9..=11, _) => (228, 227),
            _ => (100, 99),
        };
        (all << 10, block << 10)
    }

    pub(super) fn cuInit(&mut self, _flags: c_uint) -> Outcome {
        self.initialised = self.config.devices > 0;
        if self.initialised { Ok(()) } else { Err(CUresult::CUDA_ERROR_NO_DEVICE.into()) }
    }

    pub(super) fn cuDriverGetVersion(&self, version: Out<c_int>) -> Outcome {
        version.set(12_000)
    }

    pub(super) fn cuGetErrorName(&self, code: CUresult, text: Out<*const c_char>) -> Outcome {
        text.set(describe(code)?.0.as_ptr().cast())
    }

    pub(super) fn cuGetErrorString(&self, code: CUresult, text: Out<*const c_char>) -> Outcome {
        text.set(describe(code)?.1.as_ptr())
    }

    pub(super) fn cuDeviceGet(&self, device: Out<CUdevice>, ordinal: c_int) -> Outcome {
        self.device(ordinal)?;
        device.set(ordinal)
    }

    pub(super) fn cuDeviceGetCount(&self, count: Out<c_int>) -> Outcome {
        count.set(self.config.devices as c_int)
    }

    /// # Safety
    ///
    /// `name` has room for `capacity` bytes.
    pub(super) unsafe fn cuDeviceGetName(
        &self,
        name: *mut c_char,
        capacity: c_int,
        device: CUdevice,
    ) -> Outcome {
        self.device(device)?;
        let text = c"CUDA emulator";
        if capacity <= text.count_bytes() as c_int {
            return Err(CUresult::CUDA_ERROR_INVALID_VALUE.into());
        }
        // SAFETY: there is room for the text and its terminator.
        unsafe { name.copy_from(text.as_ptr(), text.count_bytes() + 1) };
        Ok(())
    }

    pub(super) fn cuDeviceGetAttribute(
        &self,
        value: Out<c_int>,
        attribute: CUdevice_attribute,
        device: CUdevice,
    ) -> Outcome {
        self.device(device)?;
        value.set(match attribute {
            CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR => {
                self.config.capability.0.into()
            }
            CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR => {
                self.config.capability.1.into()
            }
            CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT => 1,
            CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR => {
                self.shared_memory().0
            }
            CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN => {
                self.shared_memory().1
            }
            CUdevice_attribute::CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT => {
                textures::ALIGNMENT as c_int
            }
            CUdevice_attribute::CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT => {
                textures::PITCH_ALIGNMENT as c_int
            }
            _ => return Err(CUresult::CUDA_ERROR_NOT_SUPPORTED.into()),
        })
    }

    pub(super) fn cuDeviceGetUuid_v2(&self, uuid: Out<CUuuid>, device: CUdevice) -> Outcome {
        let mut bytes = *b"cuda-emulator-00";
        bytes[15] = self.device(device)? as u8;
        uuid.set(CUuuid { bytes: bytes.map(|byte| byte as c_char) })
    }

    pub(super) fn cuDeviceCanAccessPeer(
        &self,
        can: Out<c_int>,
        device: CUdevice,
        peer: CUdevice,
    ) -> Outcome {
        can.set((self.device(device)? != self.device(peer)? && self.config.peer_access).into())
    }

    pub(super) fn cuDeviceTotalMem_v2(&self, bytes: Out<usize>, device: CUdevice) -> Outcome {
        self.device(device)?;
        bytes.set(self.config.memory)
    }
}
