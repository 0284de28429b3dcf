//! A stream with its context current: the one way in which this crate queues work.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;

use cuda_sys::{
    CUDA_MEMCPY3D, CUDA_MEMCPY3D_PEER, CUlaunchAttribute, CUlaunchAttributeID, CUlaunchConfig,
    CUmemorytype, CUstream,
};

use super::current::Current;
use super::event::RawEvent;
use super::fence::Ticket;
use super::overlap::Overlap;
use super::stream::{RawStream, StreamId};
use super::{Context, Fence, Function, Waiter};
use crate::Result;
use crate::error::log;

/// Rows of device or pinned memory.
#[derive(Clone, Copy)]
pub(crate) struct Rows {
    pub(crate) address: u64,
    pub(crate) pitch: usize,
}

/// The size of a launch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct LaunchSize {
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) shared_bytes: u32,
}

pub(crate) struct Queue<'a> {
    context: &'a Context,
    current: Current<'a>,
    stream: RawStream,
    /// `None` for the context's internal stream, on which launches never overlap.
    overlap: Option<&'a Overlap>,
    /// Whether work that no launch may overlap has been queued, and not yet reported to `overlap`.
    has_other_work: Cell<bool>,
}

impl<'a> Queue<'a> {
    pub(super) fn new(
        context: &'a Context,
        current: Current<'a>,
        stream: RawStream,
        overlap: Option<&'a Overlap>,
    ) -> Self {
        Self { context, current, stream, overlap, has_other_work: Cell::new(false) }
    }

    pub(crate) fn context(&self) -> &'a Context {
        self.context
    }

    pub(crate) fn id(&self) -> StreamId {
        self.stream.id
    }

    pub(crate) fn current(&self) -> &Current<'a> {
        &self.current
    }

    /// The stream's handle, for work that no launch may overlap.
    pub(crate) fn raw(&self) -> CUstream {
        self.interrupt();
        self.stream.handle.0
    }

    /// Keeps the next launch from overlapping any earlier work.
    pub(crate) fn interrupt(&self) {
        self.has_other_work.set(true);
    }

    /// Marks the end of the work queued so far. If that fails, waits for the work instead, so that
    /// none is ever left running with no fence behind it.
    pub(crate) fn fence(&self, waiter: Waiter) -> Result<Fence> {
        // Another thread that finds this fence may rely on the waits before it, so its launch must not overlap them.
        self.report_other_work();
        Fence::record(self, waiter).inspect_err(|_| self.drain())
    }

    /// Synchronises the stream, as a last resort when no event can be recorded. The CPU may spin.
    pub(super) fn drain(&self) {
        // SAFETY: the stream is alive.
        log(unsafe { call!(self.current, cuStreamSynchronize(self.raw())) });
    }

    pub(super) fn record(&self, event: RawEvent) -> Result<()> {
        // SAFETY: the stream and the event are alive.
        unsafe { call!(self.current, cuEventRecord(event.0.0, self.raw())) }
    }

    /// As [`record`](Self::record), but a later launch may start before the event is reached.
    pub(super) fn record_fence(&self, event: RawEvent) -> Result<()> {
        // SAFETY: the stream and the event are alive.
        unsafe { call!(self.current, cuEventRecord(event.0.0, self.stream.handle.0)) }
    }

    pub(super) fn wait_for_event(&self, event: RawEvent) -> Result<()> {
        // SAFETY: the stream and the event are alive.
        unsafe { call!(self.current, cuStreamWaitEvent(self.raw(), event.0.0, 0)) }
    }

    /// # Safety
    ///
    /// The memory is valid, and nothing else uses it, until this work is done.
    pub(crate) unsafe fn fill(&self, address: u64, value: u8, bytes: usize) -> Result<()> {
        // SAFETY: by this function's contract.
        unsafe { call!(self.current, cuMemsetD8Async(address, value, bytes, self.raw())) }
    }

    /// Fills `count` rows of `bytes` bytes.
    ///
    /// # Safety
    ///
    /// As for [`fill`](Self::fill).
    pub(crate) unsafe fn fill_rows(
        &self,
        rows: Rows,
        value: u8,
        bytes: usize,
        count: usize,
    ) -> Result<()> {
        // SAFETY: by this function's contract.
        unsafe {
            call!(
                self.current,
                cuMemsetD2D8Async(rows.address, rows.pitch, value, bytes, count, self.raw())
            )
        }
    }

    /// As [`copy`](Self::copy), from the device memory of `peer`.
    ///
    /// # Safety
    ///
    /// As for [`copy`](Self::copy).
    pub(crate) unsafe fn copy_from_peer(
        &self,
        peer: &Context,
        from: Rows,
        to: Rows,
        bytes: usize,
        count: usize,
    ) -> Result<()> {
        let copy = CUDA_MEMCPY3D_PEER {
            srcMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
            srcDevice: from.address,
            srcContext: peer.as_raw(),
            srcPitch: from.pitch,
            srcHeight: count,
            dstMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
            dstDevice: to.address,
            dstContext: self.context.as_raw(),
            dstPitch: to.pitch,
            dstHeight: count,
            WidthInBytes: bytes,
            Height: count,
            Depth: 1,
            ..Default::default()
        };
        // SAFETY: by this function's contract.
        unsafe { call!(self.current, cuMemcpy3DPeerAsync(&copy, self.raw())) }
    }

    /// Copies `count` rows of `bytes` bytes.
    ///
    /// # Safety
    ///
    /// Until this work is done, both sides are valid, nothing writes `from` and nothing else uses `to`.
    pub(crate) unsafe fn copy(
        &self,
        from: Rows,
        to: Rows,
        bytes: usize,
        count: usize,
    ) -> Result<()> {
        if from.pitch == bytes && to.pitch == bytes {
            // SAFETY: by this function's contract.
            return unsafe {
                call!(
                    self.current,
                    cuMemcpyAsync(to.address, from.address, bytes * count, self.raw())
                )
            };
        }
        // The two-dimensional call may refuse a pitch that `cuMemAllocPitch` did not choose.
        let copy = CUDA_MEMCPY3D {
            srcMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
            srcDevice: from.address,
            srcPitch: from.pitch,
            dstMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
            dstDevice: to.address,
            dstPitch: to.pitch,
            srcHeight: count,
            dstHeight: count,
            WidthInBytes: bytes,
            Height: count,
            Depth: 1,
            ..Default::default()
        };
        // SAFETY: by this function's contract.
        unsafe { call!(self.current, cuMemcpy3DAsync_v2(&copy, self.raw())) }
    }

    /// Copies to ordinary memory, after the work queued so far, and waits for that.
    ///
    /// # Safety
    ///
    /// `to.len()` bytes from `from` are valid, and nothing writes them meanwhile.
    pub(crate) unsafe fn download(&self, from: u64, to: &mut [u8]) -> Result<()> {
        // Sleep on a fence first, because a copy to pageable memory spins while it waits.
        self.fence(Waiter::Cpu)?.wait()?;
        // SAFETY: by this function's contract, and `to` is borrowed until the copy has been waited for.
        let queued = unsafe {
            call!(
                self.current,
                cuMemcpyDtoHAsync_v2(to.as_mut_ptr().cast(), from, to.len(), self.raw())
            )
        };
        self.fence(Waiter::Gpu)?.wait().and(queued)
    }

    /// # Safety
    ///
    /// `parameters` points at values of the function's parameter types. Until this work is done, the
    /// function stays loaded, and what it does to memory is valid and races with nothing.
    pub(crate) unsafe fn launch(
        &self,
        function: Function,
        size: LaunchSize,
        parameters: &[*const c_void],
    ) -> Result<()> {
        self.interrupt();
        // SAFETY: by this function's contract.
        unsafe { self.launch_with(function, size, parameters, false) }
    }

    /// How many launches the next is likely to share the GPU with, itself included.
    pub(crate) fn expected_overlap(&self) -> usize {
        self.overlap.map_or(0, Overlap::usual_train).max(1)
    }

    /// As [`launch`](Self::launch), but lets the kernel start before the stream's earlier launches end, if
    /// `is_independent` says that it conflicts with no work queued since the ticket that it is given.
    ///
    /// # Safety
    ///
    /// As for [`launch`](Self::launch), even if it overlaps that work. If `is_independent` can return true, the kernel
    /// must not end before the previous launch does.
    pub(crate) unsafe fn launch_overlapping(
        &self,
        function: Function,
        size: LaunchSize,
        parameters: &[*const c_void],
        is_independent: impl FnOnce(Ticket) -> bool,
    ) -> Result<()> {
        self.report_other_work();
        let overlaps = self.overlap.and_then(Overlap::horizon).is_some_and(is_independent);
        let barrier = self.overlap.filter(|_| !overlaps).map(|it| (it, Ticket::draw()));
        // SAFETY: by this function's contract.
        unsafe { self.launch_with(function, size, parameters, overlaps) }?;
        match barrier {
            Some((overlap, ticket)) => overlap.barrier_was_queued(ticket),
            None => self.overlap.into_iter().for_each(Overlap::overlapping_launch_was_queued),
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`launch`](Self::launch), or with `overlaps`, as for [`launch_overlapping`](Self::launch_overlapping).
    unsafe fn launch_with(
        &self,
        function: Function,
        LaunchSize { grid, block, shared_bytes }: LaunchSize,
        parameters: &[*const c_void],
        overlaps: bool,
    ) -> Result<()> {
        let ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]) = (grid, block);
        let (function, stream) = (function.as_raw(), self.stream.handle.0);
        let (parameters, extra) = (parameters.as_ptr().cast_mut().cast(), ptr::null_mut());
        if !overlaps {
            // SAFETY: by this function's contract. The driver only reads the parameters, before it returns.
            return unsafe {
                call!(
                    self.current,
                    cuLaunchKernel(
                        function,
                        grid_x,
                        grid_y,
                        grid_z,
                        block_x,
                        block_y,
                        block_z,
                        shared_bytes,
                        stream,
                        parameters,
                        extra
                    )
                )
            };
        }
        let mut attribute = CUlaunchAttribute {
            id: CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
            ..Default::default()
        };
        attribute.value.programmaticStreamSerializationAllowed = 1;
        let config = CUlaunchConfig {
            gridDimX: grid_x,
            gridDimY: grid_y,
            gridDimZ: grid_z,
            blockDimX: block_x,
            blockDimY: block_y,
            blockDimZ: block_z,
            sharedMemBytes: shared_bytes,
            hStream: stream,
            attrs: &raw mut attribute,
            numAttrs: 1,
        };
        // SAFETY: as for the plain launch, and the configuration outlives the call.
        unsafe { call!(self.current, cuLaunchKernelEx(&config, function, parameters, extra)) }
    }

    fn report_other_work(&self) {
        if let Some(overlap) = self.overlap.filter(|_| self.has_other_work.take()) {
            overlap.other_work_was_queued();
        }
    }
}

impl Drop for Queue<'_> {
    fn drop(&mut self) {
        self.report_other_work();
    }
}
