//! What a signal or a wait carries, by kind of semaphore.

use std::ffi::c_void;
use std::time::Duration;

use cuda_sys::{
    CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS, CUDA_EXTERNAL_SEMAPHORE_SIGNAL_SKIP_NVSCIBUF_MEMSYNC,
    CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS, CUDA_EXTERNAL_SEMAPHORE_WAIT_SKIP_NVSCIBUF_MEMSYNC,
};

use super::SemaphoreKind::{self, Binary, D3d11Fence, D3d12Fence, KeyedMutex, NvSciSync, Timeline};
use crate::{Error, Result};

/// An `NvSciSyncFence`.
#[derive(Clone, Copy, Debug)]
pub struct NvSciFence {
    raw: *mut c_void,
    skip_memory_sync: bool,
}

impl NvSciFence {
    /// A fence whose signals and waits also make imported NvSciBuf memory coherent.
    ///
    /// # Safety
    ///
    /// `raw` is a fence that the driver may read and write whenever this value is used.
    pub unsafe fn new(raw: *mut c_void) -> Self {
        Self { raw, skip_memory_sync: false }
    }

    /// The same fence, leaving imported NvSciBuf memory as it is.
    ///
    /// # Safety
    ///
    /// Nothing relies on this fence to make that memory coherent.
    #[must_use]
    pub unsafe fn without_memory_sync(self) -> Self {
        Self { skip_memory_sync: true, ..self }
    }
}

/// How to signal a semaphore.
#[derive(Clone, Copy, Debug)]
#[doc(alias = "CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS")]
#[non_exhaustive]
pub enum Signal {
    /// A binary semaphore.
    Binary,
    /// Sets a timeline or a Direct3D fence to this value, which must be higher than before.
    Value(u64),
    /// Releases a keyed mutex with this key.
    Key(u64),
    /// Fills in this fence of an NvSciSync object.
    Fence(NvSciFence),
}

/// What to wait for.
#[derive(Clone, Copy, Debug)]
#[doc(alias = "CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS")]
#[non_exhaustive]
pub enum Wait {
    /// A binary semaphore's signal, which this resets.
    Binary,
    /// A timeline or a Direct3D fence to reach this value.
    Value(u64),
    /// A keyed mutex to be released with this key, for at most this long.
    Key(u64, Duration),
    /// This fence of an NvSciSync object.
    Fence(NvSciFence),
}

impl Signal {
    pub(super) fn parameters(
        self,
        kind: SemaphoreKind,
    ) -> Result<CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS> {
        let mut raw = CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS::default();
        match (self, kind) {
            (Self::Binary, Binary) => {}
            (Self::Value(value), Timeline | D3d12Fence | D3d11Fence) => {
                raw.params.fence.value = value
            }
            (Self::Key(key), KeyedMutex) => raw.params.keyedMutex.key = key,
            (Self::Fence(fence), NvSciSync) => {
                raw.params.nvSciSync.fence = fence.raw;
                raw.flags = u32::from(fence.skip_memory_sync)
                    * CUDA_EXTERNAL_SEMAPHORE_SIGNAL_SKIP_NVSCIBUF_MEMSYNC;
            }
            _ => {
                return Err(Error::invalid(format!(
                    "a {kind:?} semaphore cannot be signalled with {self:?}"
                )));
            }
        }
        Ok(raw)
    }
}

impl Wait {
    pub(super) fn parameters(
        self,
        kind: SemaphoreKind,
    ) -> Result<CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS> {
        let mut raw = CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS::default();
        match (self, kind) {
            (Self::Binary, Binary) => {}
            (Self::Value(value), Timeline | D3d12Fence | D3d11Fence) => {
                raw.params.fence.value = value
            }
            (Self::Key(key, timeout), KeyedMutex) => {
                raw.params.keyedMutex.key = key;
                // The highest value means for ever.
                raw.params.keyedMutex.timeoutMs =
                    timeout.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(u32::MAX);
            }
            (Self::Fence(fence), NvSciSync) => {
                raw.params.nvSciSync.fence = fence.raw;
                raw.flags = u32::from(fence.skip_memory_sync)
                    * CUDA_EXTERNAL_SEMAPHORE_WAIT_SKIP_NVSCIBUF_MEMSYNC;
            }
            _ => {
                return Err(Error::invalid(format!(
                    "a {kind:?} semaphore cannot be waited for with {self:?}"
                )));
            }
        }
        Ok(raw)
    }
}
