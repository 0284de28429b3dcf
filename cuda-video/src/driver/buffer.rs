//! Blocks of device and pinned memory. They know nothing of the work that uses them: whoever queues
//! that work waits for it before dropping them.

use cuda_sys::CUpointer_attribute;

use super::{Context, Handle, Queue};
use crate::Result;
use crate::error::log;
use crate::sync::Mutex;

pub(crate) struct DeviceBuffer {
    context: Context,
    address: u64,
}

impl DeviceBuffer {
    /// Allocates `bytes` of uninitialised device memory.
    pub(crate) fn new(context: &Context, bytes: usize) -> Result<Self> {
        let current = context.enter()?;
        // SAFETY: a context is current.
        let address =
            context.make_room_for(|| unsafe { get!(current, cuMemAlloc_v2(_, bytes)) })?;
        Ok(Self { context: context.clone(), address })
    }

    /// # Safety
    ///
    /// `address` is an allocation of `context` that nothing else will free.
    pub(crate) unsafe fn from_raw(context: &Context, address: u64) -> Self {
        Self { context: context.clone(), address }
    }

    pub(crate) fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for DeviceBuffer {
    fn drop(&mut self) {
        // SAFETY: this is the memory's only owner.
        self.context.release(|current| unsafe { call!(current, cuMemFree_v2(self.address)) });
    }
}

/// Memory that is allocated and freed as work on a stream.
pub(crate) struct OrderedBuffer {
    context: Context,
    /// `None` once the free has been queued.
    address: Mutex<Option<u64>>,
}

impl OrderedBuffer {
    pub(crate) fn new(queue: &Queue<'_>, bytes: usize) -> Result<(Self, u64)> {
        // The drop may need this stream when the GPU has no room to make it.
        queue.context().own_stream(queue.current())?;
        // SAFETY: the stream is alive, and its context is current.
        let allocate = || unsafe { get!(queue.current(), cuMemAllocAsync(_, bytes, queue.raw())) };
        let address = queue.context().make_room_for(allocate)?;
        Ok((Self { context: queue.context().clone(), address: Mutex::new(Some(address)) }, address))
    }

    /// # Safety
    ///
    /// Every use of the memory comes before the next work on `queue`.
    pub(crate) unsafe fn free_on(&self, queue: &Queue<'_>) -> Result<()> {
        // Not tried again: a free that reports an earlier fault may still have been queued.
        let Some(address) = self.address.lock().take() else { return Ok(()) };
        // SAFETY: by this function's contract, and it is freed only once.
        unsafe { call!(queue.current(), cuMemFreeAsync(address, queue.raw())) }
            .and_then(|()| self.context.pending_frees().add(queue))
            .inspect_err(|_| queue.drain())
    }
}

impl Drop for OrderedBuffer {
    fn drop(&mut self) {
        if self.address.get_mut().is_some() {
            let queue = self.context.enter_for_drop().and_then(|it| self.context.own_queue_in(it));
            // SAFETY: an owner that did not free the buffer on a stream has waited for its uses.
            log(queue.and_then(|queue| unsafe { self.free_on(&queue) }));
        }
    }
}

impl Context {
    /// The bytes from `address` to the end of the allocation that holds it, or in virtual memory, of
    /// its reserved range.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `address` is not in memory that the driver knows.
    pub fn bytes_from(&self, address: u64) -> Result<u64> {
        let current = self.enter()?;
        let attribute = |attribute| {
            let mut value = 0u64;
            // SAFETY: both attributes are at most 8 bytes, and the address is only looked up.
            unsafe {
                call!(current, cuPointerGetAttribute((&raw mut value).cast(), attribute, address))
            }
            .map_err(|error| {
                error.with_detail(&format!("Is {address:#x} the address of device memory?"))
            })
            .map(|()| value)
        };
        let start = attribute(CUpointer_attribute::CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)?;
        Ok((start + attribute(CUpointer_attribute::CU_POINTER_ATTRIBUTE_RANGE_SIZE)?)
            .saturating_sub(address))
    }
}

/// Page-locked host memory, which the GPU copies at the bus's full rate while the CPU goes on.
pub(crate) struct PinnedBuffer {
    context: Context,
    start: Handle<u8>,
    len: usize,
}

impl PinnedBuffer {
    pub(crate) fn zeroed(context: &Context, len: usize) -> Result<Self> {
        let current = context.enter()?;
        // SAFETY: a context is current, and the driver gives `len` bytes.
        let start = unsafe {
            let start = get!(current, cuMemHostAlloc(_, len, 0))?.cast::<u8>();
            start.write_bytes(0, len);
            start
        };
        Ok(Self { context: context.clone(), start: Handle(start), len })
    }

    /// The buffer's device address, which with unified addressing is its host address.
    pub(crate) fn address(&self) -> u64 {
        self.start.0 as u64
    }

    pub(crate) fn as_ptr(&self) -> *mut [u8] {
        std::ptr::slice_from_raw_parts_mut(self.start.0, self.len)
    }
}

impl Drop for PinnedBuffer {
    fn drop(&mut self) {
        // SAFETY: this is the memory's only owner.
        self.context
            .release(|current| unsafe { call!(current, cuMemFreeHost(self.start.0.cast())) });
    }
}
