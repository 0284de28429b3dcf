//! Allocating, copying and filling. Copies take device and pinned memory only.

use std::ffi::{c_uint, c_void};

use cuda_sys::{
    CUDA_MEMCPY3D, CUDA_MEMCPY3D_PEER, CUdeviceptr, CUmemorytype, CUpointer_attribute, CUresult,
    CUstream,
};

use super::Out;
use crate::memory::{Allocation, Kind};
use crate::state::{Handle, Outcome, State, misuse, stale};
use crate::work::{Rows, Work};

const INVALID: CUresult = CUresult::CUDA_ERROR_INVALID_VALUE;

impl State {
    /// The bytes that `context` can still allocate. Each context has the configured bytes of each kind of memory to
    /// itself.
    fn room_for(&self, kind: Kind, context: Handle) -> usize {
        let same_pool =
            self.memory.allocations().filter(|it| it.kind == kind && it.context == context);
        let used: u64 = same_pool.map(|it| it.addresses.end - it.addresses.start).sum();
        self.config.memory - used as usize
    }

    pub(super) fn allocate(&mut self, kind: Kind, bytes: usize) -> Outcome<u64> {
        let context = self.current_context()?;
        if bytes == 0 {
            return Err(misuse(INVALID, "an allocation of no bytes"));
        }
        let fits = bytes <= self.room_for(kind, context);
        let address = fits.then(|| self.memory.allocate(kind, context, bytes)).flatten();
        Ok(address.ok_or(CUresult::CUDA_ERROR_OUT_OF_MEMORY)?)
    }

    /// The whole of the allocation that starts at `address`.
    pub(super) fn whole(&self, kind: Kind, address: u64) -> Outcome<Rows> {
        let allocation = self.memory.holding(&(address..address));
        let allocation = allocation
            .filter(|it| it.kind == kind && it.addresses.start == address)
            .ok_or_else(|| stale("address"))?;
        self.require_current(allocation.context, "memory")?;
        Ok(Rows::one(address, (allocation.addresses.end - address) as usize))
    }

    /// Reports a release of the memory at `address` if the CPU has not waited for all the work on it.
    pub(super) fn require_idle(&mut self, address: u64, release: &str) {
        self.run_everything();
        if let Some(access) =
            self.memory.holding(&(address..address)).and_then(|it| it.unfinished(&self.host))
        {
            self.report(format!("{release} without waiting for {access}"));
        }
    }

    pub(super) fn free(&mut self, kind: Kind, address: u64) -> Outcome {
        self.whole(kind, address)?;
        self.require_idle(address, &format!("{} was freed", kind.name()));
        self.memory.remove(address);
        Ok(())
    }

    pub(super) fn allocation_of(&self, rows: &Rows) -> Outcome<&Allocation> {
        if rows.count > 1 && rows.pitch < rows.bytes {
            return Err(misuse(INVALID, "a pitch is shorter than its row"));
        }
        self.memory
            .holding(&rows.addresses())
            .ok_or_else(|| misuse(INVALID, "outside every allocation"))
    }

    /// Queues a copy. `sides` are the source and the destination, each with the context that it is said to be in.
    fn copy(&mut self, sides: [(Rows, Handle); 2], stream: CUstream) -> Outcome {
        let stream = self.stream(stream)?;
        for (rows, context) in &sides {
            if self.allocation_of(rows)?.context != *context {
                return Err(misuse(INVALID, "the memory is another context's"));
            }
        }
        let [(from, _), (to, _)] = sides;
        let source = self.allocation_of(&from)?;
        // SAFETY: the rows lie inside that allocation.
        let fingerprint = (source.kind == Kind::Pinned).then(|| unsafe { from.fingerprint() });
        self.enqueue(stream, Work::Copy { from, to, fingerprint });
        Ok(())
    }

    pub(super) fn cuMemGetInfo_v2(&self, free: Out<usize>, total: Out<usize>) -> Outcome {
        let room = self.room_for(Kind::Device, self.current_context()?);
        free.set(room).and(total.set(self.config.memory))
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
        let context = self.current_context()?;
        self.copy([from, to].map(|start| (Rows::one(start, bytes), context)), stream)
    }

    /// The destination is taken for pageable memory, so the copy is over on return.
    ///
    /// # Safety
    ///
    /// `to` has room for `bytes` bytes.
    pub(super) unsafe fn cuMemcpyDtoHAsync_v2(
        &mut self,
        to: *mut c_void,
        from: CUdeviceptr,
        bytes: usize,
        stream: CUstream,
    ) -> Outcome {
        let (stream, from) = (self.stream(stream)?, Rows::one(from, bytes));
        self.allocation_of(&from)?;
        self.enqueue(stream, Work::Download { from, to: to as u64 });
        self.synchronize(&self.queues[stream].clock.clone());
        Ok(())
    }

    /// # Safety
    ///
    /// `copy` is valid.
    pub(super) unsafe fn cuMemcpy3DAsync_v2(
        &mut self,
        copy: *const CUDA_MEMCPY3D,
        stream: CUstream,
    ) -> Outcome {
        // SAFETY: by this function's contract.
        let c = unsafe { &*copy };
        if (c.Depth, c.srcZ, c.dstZ) != (1, 0, 0) {
            return Err(CUresult::CUDA_ERROR_NOT_SUPPORTED.into());
        }
        let side =
            |kind, host: u64, device: u64, array, (x, y): (usize, usize), pitch| -> Outcome<Rows> {
                let (base, pitch) = match kind {
                    CUmemorytype::CU_MEMORYTYPE_HOST => (host, pitch),
                    CUmemorytype::CU_MEMORYTYPE_ARRAY => {
                        self.array(array).map(|(address, texels)| (address, texels.row_bytes()))?
                    }
                    _ => (device, pitch),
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
            c.srcArray,
            (c.srcXInBytes, c.srcY),
            c.srcPitch,
        )?;
        let to = side(
            c.dstMemoryType,
            c.dstHost as u64,
            c.dstDevice,
            c.dstArray,
            (c.dstXInBytes, c.dstY),
            c.dstPitch,
        )?;
        let context = self.current_context()?;
        self.copy([(from, context), (to, context)], stream)
    }

    /// # Safety
    ///
    /// `copy` is valid.
    pub(super) unsafe fn cuMemcpy3DPeerAsync(
        &mut self,
        copy: *const CUDA_MEMCPY3D_PEER,
        stream: CUstream,
    ) -> Outcome {
        // SAFETY: by this function's contract.
        let c = unsafe { &*copy };
        let origins = [c.srcXInBytes, c.srcY, c.srcZ, c.dstXInBytes, c.dstY, c.dstZ];
        if [c.srcMemoryType, c.dstMemoryType] != [CUmemorytype::CU_MEMORYTYPE_DEVICE; 2]
            || c.Depth != 1
            || origins != [0; 6]
        {
            return Err(CUresult::CUDA_ERROR_NOT_SUPPORTED.into());
        }
        let rows = |start, pitch| Rows { start, pitch, bytes: c.WidthInBytes, count: c.Height };
        self.copy(
            [
                (rows(c.srcDevice, c.srcPitch), c.srcContext.addr()),
                (rows(c.dstDevice, c.dstPitch), c.dstContext.addr()),
            ],
            stream,
        )
    }

    pub(super) fn cuMemsetD8Async(
        &mut self,
        to: CUdeviceptr,
        value: u8,
        bytes: usize,
        stream: CUstream,
    ) -> Outcome {
        self.cuMemsetD2D8Async(to, bytes, value, bytes, 1, stream)
    }

    pub(super) fn cuMemsetD2D8Async(
        &mut self,
        start: CUdeviceptr,
        pitch: usize,
        value: u8,
        bytes: usize,
        count: usize,
        stream: CUstream,
    ) -> Outcome {
        let rows = Rows { start, pitch, bytes, count };
        self.require_current(self.allocation_of(&rows)?.context, "memory")?;
        self.enqueue(self.stream(stream)?, Work::Fill(rows, value));
        Ok(())
    }

    pub(super) fn cuMemAllocAsync(
        &mut self,
        address: Out<CUdeviceptr>,
        bytes: usize,
        stream: CUstream,
    ) -> Outcome {
        let (stream, start) = (self.stream(stream)?, self.allocate(Kind::Device, bytes)?);
        self.enqueue(stream, Work::Transfer(Rows::one(start, bytes), "an allocation"));
        address.set(start)
    }

    pub(super) fn cuMemFreeAsync(&mut self, address: CUdeviceptr, stream: CUstream) -> Outcome {
        let moment =
            self.enqueue(self.stream(stream)?, Work::Free(self.whole(Kind::Device, address)?));
        self.current_mut()?.frees.add(moment);
        Ok(())
    }

    pub(super) fn cuPointerGetAttribute(
        &self,
        value: *mut c_void,
        attribute: CUpointer_attribute,
        address: CUdeviceptr,
    ) -> Outcome {
        let range =
            &self.memory.holding(&(address..address.saturating_add(1))).ok_or(INVALID)?.addresses;
        Out::from(value.cast::<u64>()).set(match attribute {
            CUpointer_attribute::CU_POINTER_ATTRIBUTE_RANGE_START_ADDR => range.start,
            CUpointer_attribute::CU_POINTER_ATTRIBUTE_RANGE_SIZE => range.end - range.start,
            _ => return Err(CUresult::CUDA_ERROR_NOT_SUPPORTED.into()),
        })
    }
}
