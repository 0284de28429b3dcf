//! Blocks of device and pinned memory. They know nothing of the work that uses them: whoever queues
//! that work waits for it before dropping them.

use super::{Context, Handle};
use crate::Result;
use crate::error::log;

pub(crate) struct DeviceBuffer {
    context: Context,
    address: u64,
}

impl DeviceBuffer {
    /// The memory holds whatever was there before.
    pub(crate) fn new(context: &Context, bytes: usize) -> Result<Self> {
        let current = context.enter()?;
        // SAFETY: a context is current.
        let address = unsafe { get!(current, cuMemAlloc_v2(_, bytes)) }?;
        Ok(Self { context: context.clone(), address })
    }

    pub(crate) fn context(&self) -> &Context {
        &self.context
    }

    pub(crate) fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for DeviceBuffer {
    fn drop(&mut self) {
        // SAFETY: this is the memory's only owner.
        log(self
            .context
            .enter()
            .and_then(|current| unsafe { call!(current, cuMemFree_v2(self.address)) }));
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

    /// With unified addressing, the GPU knows it by the host's address.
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
        log(self
            .context
            .enter()
            .and_then(|current| unsafe { call!(current, cuMemFreeHost(self.start.0.cast())) }));
    }
}
