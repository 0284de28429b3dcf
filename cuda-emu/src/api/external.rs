//! External semaphores and memory. There is no other API here to share them with, so memory is not
//! supported, and semaphores only record what they are given, if asked to.

use std::ffi::c_uint;

use cuda_sys::*;

use super::Out;
use crate::state::{Outcome, State, stale};

const KIND: &str = "external semaphore";

impl State {
    /// # Safety
    ///
    /// There are `count` values, with every byte initialised.
    unsafe fn record_bytes<T>(&mut self, values: *const T, count: c_uint) {
        // SAFETY: by this function's contract.
        let bytes = unsafe {
            std::slice::from_raw_parts(values.cast::<u8>(), count as usize * size_of::<T>())
        };
        self.semaphore_calls.extend(bytes.chunks(size_of::<T>()).map(<[u8]>::to_vec));
    }

    /// # Safety
    ///
    /// `handle` is valid, and a descriptor in it is the caller's to give away.
    pub(super) unsafe fn cuImportExternalSemaphore(
        &mut self,
        semaphore: Out<CUexternalSemaphore>,
        handle: *const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC,
    ) -> Outcome {
        if !self.config.inert_semaphores {
            return Err(CUresult::CUDA_ERROR_NOT_SUPPORTED.into());
        }
        semaphore.set(self.add_plain_object(KIND)? as CUexternalSemaphore)?;
        // SAFETY: by this function's contract, and the union is read as its tag says.
        unsafe {
            // Record the fields one by one, because the struct's padding is uninitialised.
            let CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC { type_: kind, handle, flags, reserved } =
                &*handle;
            let (first, name) =
                (handle.win32.handle.addr() as u64, handle.win32.name.addr() as u64);
            let words = [
                kind.0 as u64,
                first,
                name,
                (*flags).into(),
                reserved.iter().map(|&word| u64::from(word)).sum(),
            ];
            self.record_bytes(&words, 1);
            #[cfg(unix)]
            if let CUexternalSemaphoreHandleType::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD
            | CUexternalSemaphoreHandleType::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD = *kind
            {
                drop(<std::os::fd::OwnedFd as std::os::fd::FromRawFd>::from_raw_fd(handle.fd));
            }
        }
        Ok(())
    }

    /// # Safety
    ///
    /// There are `count` semaphores and as many parameters.
    unsafe fn use_semaphores<T>(
        &mut self,
        semaphores: *const CUexternalSemaphore,
        parameters: *const T,
        count: c_uint,
        stream: CUstream,
    ) -> Outcome {
        self.stream(stream)?;
        // SAFETY: by this function's contract.
        unsafe {
            std::slice::from_raw_parts(semaphores, count as usize)
                .iter()
                .try_for_each(|it| self.plain_object(KIND, it.addr()))?;
            self.record_bytes(parameters, count);
        }
        Ok(())
    }

    /// # Safety
    ///
    /// There are `count` semaphores and as many parameters.
    pub(super) unsafe fn cuSignalExternalSemaphoresAsync(
        &mut self,
        semaphores: *const CUexternalSemaphore,
        parameters: *const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS,
        count: c_uint,
        stream: CUstream,
    ) -> Outcome {
        // SAFETY: by this function's contract.
        unsafe { self.use_semaphores(semaphores, parameters, count, stream) }
    }

    /// # Safety
    ///
    /// There are `count` semaphores and as many parameters.
    pub(super) unsafe fn cuWaitExternalSemaphoresAsync(
        &mut self,
        semaphores: *const CUexternalSemaphore,
        parameters: *const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS,
        count: c_uint,
        stream: CUstream,
    ) -> Outcome {
        // SAFETY: by this function's contract.
        unsafe { self.use_semaphores(semaphores, parameters, count, stream) }
    }

    pub(super) fn cuDestroyExternalSemaphore(&mut self, semaphore: CUexternalSemaphore) -> Outcome {
        self.remove_plain_object(KIND, semaphore.addr())
    }

    pub(super) fn cuImportExternalMemory(
        &self,
        _: Out<CUexternalMemory>,
        _: *const CUDA_EXTERNAL_MEMORY_HANDLE_DESC,
    ) -> Outcome {
        Err(CUresult::CUDA_ERROR_NOT_SUPPORTED.into())
    }

    pub(super) fn cuExternalMemoryGetMappedBuffer(
        &self,
        _: Out<CUdeviceptr>,
        _: CUexternalMemory,
        _: *const CUDA_EXTERNAL_MEMORY_BUFFER_DESC,
    ) -> Outcome {
        Err(stale("external memory"))
    }

    pub(super) fn cuExternalMemoryGetMappedMipmappedArray(
        &self,
        _: Out<CUmipmappedArray>,
        _: CUexternalMemory,
        _: *const CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC,
    ) -> Outcome {
        Err(stale("external memory"))
    }

    pub(super) fn cuDestroyExternalMemory(&self, _: CUexternalMemory) -> Outcome {
        Err(stale("external memory"))
    }

    pub(super) fn cuMipmappedArrayGetLevel(
        &self,
        _: Out<CUarray>,
        _: CUmipmappedArray,
        _level: c_uint,
    ) -> Outcome {
        Err(stale("mipmapped array"))
    }

    pub(super) fn cuMipmappedArrayDestroy(&self, _: CUmipmappedArray) -> Outcome {
        Err(stale("mipmapped array"))
    }
}
