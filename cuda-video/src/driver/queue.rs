//! A stream with its context current: the one way in which this crate queues work.

use std::ffi::c_void;
use std::ptr;

use cuda_sys::{CUDA_MEMCPY3D, CUDA_MEMCPY3D_PEER, CUmemorytype, CUstream};

use super::current::Current;
use super::event::RawEvent;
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

pub(crate) struct Queue<'a> {
    context: &'a Context,
    current: Current<'a>,
    stream: RawStream,
}

impl<'a> Queue<'a> {
    pub(super) fn new(context: &'a Context, current: Current<'a>, stream: RawStream) -> Self {
        Self { context, current, stream }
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

    pub(crate) fn raw(&self) -> CUstream {
        self.stream.handle.0
    }

    /// Marks the end of the work queued so far. If that fails, waits for the work instead, so that
    /// none is ever left running with no fence behind it.
    pub(crate) fn fence(&self, waiter: Waiter) -> Result<Fence> {
        Fence::record(self, waiter).inspect_err(|_| self.drain())
    }

    /// The last resort when work cannot be marked. It may spin.
    pub(super) fn drain(&self) {
        // SAFETY: the stream is alive.
        log(unsafe { call!(self.current, cuStreamSynchronize(self.raw())) });
    }

    pub(super) fn record(&self, event: RawEvent) -> Result<()> {
        // SAFETY: the stream and the event are alive.
        unsafe { call!(self.current, cuEventRecord(event.0.0, self.raw())) }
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

    /// # Safety
    ///
    /// `parameters` points at values of the function's parameter types. Until this work is done, the
    /// function stays loaded, and what it does to memory is valid and races with nothing.
    pub(crate) unsafe fn launch(
        &self,
        function: Function,
        [grid_x, grid_y, grid_z]: [u32; 3],
        [block_x, block_y, block_z]: [u32; 3],
        shared_bytes: u32,
        parameters: &[*const c_void],
    ) -> Result<()> {
        let (stream, parameters) = (self.raw(), parameters.as_ptr().cast_mut().cast());
        // SAFETY: by this function's contract. The driver only reads the parameters, before it returns.
        unsafe {
            call!(
                self.current,
                cuLaunchKernel(
                    function.as_raw(),
                    grid_x,
                    grid_y,
                    grid_z,
                    block_x,
                    block_y,
                    block_z,
                    shared_bytes,
                    stream,
                    parameters,
                    ptr::null_mut()
                )
            )
        }
    }
}
