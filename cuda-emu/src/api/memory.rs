//! Allocating, copying and filling. Copies take device and pinned memory only.

use std::ffi::{c_uint, c_void};

use cuda_sys::{CUDA_MEMCPY2D, CUdeviceptr, CUmemorytype, CUresult, CUstream};

use super::Out;
use crate::memory::{Allocation, Kind};
use crate::state::{Outcome, State, misuse, stale};
use crate::work::{Rows, Work};

const INVALID: CUresult = CUresult::CUDA_ERROR_INVALID_VALUE;

impl State {
    fn allocate(&mut self, kind: Kind, bytes: usize) -> Outcome<u64> {
        let context = self.current_context()?;
        if bytes == 0 {
            return Err(misuse(INVALID, "an allocation of no bytes"));
        }
        let same_pool =
            self.memory.allocations().filter(|it| it.kind == kind && it.context == context);
        let used: u64 = same_pool.map(|it| it.addresses.end - it.addresses.start).sum();
        let fits = bytes <= self.config.memory - used as usize;
        let address = fits.then(|| self.memory.allocate(kind, context, bytes)).flatten();
        Ok(address.ok_or(CUresult::CUDA_ERROR_OUT_OF_MEMORY)?)
    }

    fn free(&mut self, kind: Kind, address: u64) -> Outcome {
        let allocation = self.memory.holding(&(address..address));
        let allocation = allocation.filter(|it| it.kind == kind && it.addresses.start == address);
        self.require_current(allocation.ok_or_else(|| stale("address"))?.context, "memory")?;
        self.run_everything();
        if let Some(access) = self.memory.remove(address).and_then(|it| it.unfinished(&self.host)) {
            self.report(format!("{} was freed without waiting for {access}", kind.name()));
        }
        Ok(())
    }

    fn allocation_of(&self, rows: &Rows) -> Outcome<&Allocation> {
        if rows.count > 1 && rows.pitch < rows.bytes {
            return Err(misuse(INVALID, "a pitch is shorter than its row"));
        }
        self.memory
            .holding(&rows.addresses())
            .ok_or_else(|| misuse(INVALID, "outside every allocation"))
    }

    fn copy(&mut self, from: Rows, to: Rows, stream: CUstream) -> Outcome {
        let stream = self.stream(stream)?;
        self.allocation_of(&to)?;
        let source = self.allocation_of(&from)?;
        // SAFETY: the rows lie inside that allocation.
        let fingerprint = (source.kind == Kind::Pinned).then(|| unsafe { from.fingerprint() });
        self.enqueue(stream, Work::Copy { from, to, fingerprint });
        Ok(())
    }

    pub(super) fn cuMemAlloc_v2(&mut self, address: Out<CUdeviceptr>, bytes: usize) -> Outcome {
        address.set(self.allocate(Kind::Device, bytes)?)
    }

    pub(super) fn cuMemFree_v2(&mut self, address: CUdeviceptr) -> Outcome {
        self.free(Kind::Device, address)
    }

    pub(super) fn cuMemHostAlloc(
        &mut self,
        pointer: Out<*mut c_void>,
        bytes: usize,
        _flags: c_uint,
    ) -> Outcome {
        pointer.set(self.allocate(Kind::Pinned, bytes)? as *mut c_void)
    }

    pub(super) fn cuMemFreeHost(&mut self, pointer: *mut c_void) -> Outcome {
        self.free(Kind::Pinned, pointer as u64)
    }

    pub(super) fn cuMemcpyAsync(
        &mut self,
        to: CUdeviceptr,
        from: CUdeviceptr,
        bytes: usize,
        stream: CUstream,
    ) -> Outcome {
        self.copy(Rows::one(from, bytes), Rows::one(to, bytes), stream)
    }

    /// # Safety
    ///
    /// `copy` is valid.
    pub(super) unsafe fn cuMemcpy2DAsync_v2(
        &mut self,
        copy: *const CUDA_MEMCPY2D,
        stream: CUstream,
    ) -> Outcome {
        // SAFETY: by this function's contract.
        let c = unsafe { &*copy };
        let side =
            |kind, host: u64, device: u64, x: usize, y: usize, pitch: usize| -> Outcome<Rows> {
                let base = match kind {
                    CUmemorytype::CU_MEMORYTYPE_HOST => host,
                    CUmemorytype::CU_MEMORYTYPE_DEVICE | CUmemorytype::CU_MEMORYTYPE_UNIFIED => {
                        device
                    }
                    _ => return Err(CUresult::CUDA_ERROR_NOT_SUPPORTED.into()),
                };
                Ok(Rows {
                    start: base + (y * pitch + x) as u64,
                    pitch,
                    bytes: c.WidthInBytes,
                    count: c.Height,
                })
            };
        let from = side(
            c.srcMemoryType,
            c.srcHost as u64,
            c.srcDevice,
            c.srcXInBytes,
            c.srcY,
            c.srcPitch,
        )?;
        let to = side(
            c.dstMemoryType,
            c.dstHost as u64,
            c.dstDevice,
            c.dstXInBytes,
            c.dstY,
            c.dstPitch,
        )?;
        self.copy(from, to, stream)
    }

    pub(super) fn cuMemsetD8Async(
        &mut self,
        to: CUdeviceptr,
        value: u8,
        bytes: usize,
        stream: CUstream,
    ) -> Outcome {
        let rows = Rows::one(to, bytes);
        self.allocation_of(&rows)?;
        self.enqueue(self.stream(stream)?, Work::Fill(rows, value));
        Ok(())
    }
}
