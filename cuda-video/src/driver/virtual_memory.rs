//! Device memory that other processes and graphics APIs can import.

use std::ffi::c_void;
#[cfg(unix)]
use std::os::fd::RawFd as RawHandle;
#[cfg(windows)]
use std::os::windows::io::RawHandle;

use cuda_sys::{
    CUmemAccess_flags, CUmemAccessDesc, CUmemAllocationGranularity_flags,
    CUmemAllocationHandleType, CUmemAllocationProp, CUmemAllocationType, CUmemLocation,
    CUmemLocationType,
};

use super::Context;
use super::current::Current;
use crate::Result;
use crate::error::log;

/// The operating system's handle to shareable memory or a semaphore: a file descriptor.
#[cfg(unix)]
pub type SharedHandle = std::os::fd::OwnedFd;
/// The operating system's handle to shareable memory or a semaphore: an NT handle.
#[cfg(windows)]
pub type SharedHandle = std::os::windows::io::OwnedHandle;

const HANDLE_TYPE: CUmemAllocationHandleType = match cfg!(windows) {
    true => CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_WIN32,
    false => CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
};

fn location_of(context: &Context) -> CUmemLocation {
    let mut location = CUmemLocation::default();
    (location.type_, location.id) =
        (CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, context.device().as_raw());
    location
}

fn properties_of(context: &Context) -> CUmemAllocationProp {
    CUmemAllocationProp {
        type_: CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
        requestedHandleTypes: HANDLE_TYPE,
        location: location_of(context),
        ..Default::default()
    }
}

fn granularity(current: &Current<'_>, properties: &CUmemAllocationProp) -> Result<usize> {
    let least = CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_MINIMUM;
    // SAFETY: the call only writes its result.
    unsafe { get!(current, cuMemGetAllocationGranularity(_, properties, least)) }
}

/// A block of physical memory, mapped whole. Whoever queues work on it waits before dropping it.
pub(crate) struct VirtualMemory {
    context: Context,
    size: usize,
    block: u64,
    address: Option<u64>,
    mapped: bool,
}

impl VirtualMemory {
    /// Allocates and maps at least `bytes` of uninitialised memory.
    pub(crate) fn new(context: &Context, bytes: usize) -> Result<Self> {
        // Windows wants an OBJECT_ATTRIBUTES: its length, then all zeros for the default security.
        let mut attributes = [6 * size_of::<usize>(), 0, 0, 0, 0, 0];
        let mut properties = properties_of(context);
        if cfg!(windows) {
            properties.win32HandleMetaData = attributes.as_mut_ptr().cast();
        }
        let current = context.enter()?;
        let size = bytes.next_multiple_of(granularity(&current, &properties)?);
        // SAFETY: a context is current, and the block is new and of that size.
        unsafe {
            let block =
                context.make_room_for(|| get!(current, cuMemCreate(_, size, &properties, 0)))?;
            Self::map(context, block, size, CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE)
        }
    }

    /// Maps another process's block of `size` bytes, read-only.
    #[cfg(all(feature = "share", unix))]
    pub(crate) fn import(
        context: &Context,
        handle: std::os::fd::BorrowedFd<'_>,
        size: usize,
    ) -> Result<Self> {
        let (current, raw) = (context.enter()?, std::os::fd::AsRawFd::as_raw_fd(&handle));
        let unit = granularity(&current, &properties_of(context))?;
        if !size.is_multiple_of(unit) {
            return Err(crate::Error::invalid(format!("{size} bytes are no multiple of {unit}")));
        }
        // SAFETY: the descriptor is open and stays ours, and the driver checks it and the size.
        unsafe {
            let block = get!(current, cuMemImportFromShareableHandle(_, raw as _, HANDLE_TYPE))?;
            Self::map(context, block, size, CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READ)
        }
    }

    /// # Safety
    ///
    /// The context is current, and nothing else releases `block`.
    unsafe fn map(
        context: &Context,
        block: u64,
        size: usize,
        flags: CUmemAccess_flags,
    ) -> Result<Self> {
        let mut this = Self { context: context.clone(), size, block, address: None, mapped: false };
        let (driver, access) =
            (context.driver(), CUmemAccessDesc { location: location_of(context), flags });
        // SAFETY: the sizes agree, and each step is noted so that `drop` undoes it.
        unsafe {
            let address =
                *this.address.insert(get!(driver, cuMemAddressReserve(_, size, 0, 0, 0))?);
            call!(driver, cuMemMap(address, size, 0, block, 0))?;
            this.mapped = true;
            call!(driver, cuMemSetAccess(address, size, &access, 1))?;
        }
        Ok(this)
    }

    pub(crate) fn address(&self) -> u64 {
        self.address.unwrap_or_default()
    }

    pub(crate) fn size(&self) -> usize {
        self.size
    }

    pub(crate) fn export(&self) -> Result<SharedHandle> {
        let current = self.context.enter()?;
        // SAFETY: the driver writes a new descriptor, or handle, which is then ours alone.
        unsafe {
            let mut raw: RawHandle = std::mem::zeroed();
            call!(
                current,
                cuMemExportToShareableHandle(
                    std::ptr::from_mut(&mut raw).cast::<c_void>(),
                    self.block,
                    HANDLE_TYPE,
                    0
                )
            )?;
            #[cfg(unix)]
            return Ok(std::os::fd::FromRawFd::from_raw_fd(raw));
            #[cfg(windows)]
            return Ok(std::os::windows::io::FromRawHandle::from_raw_handle(raw));
        }
    }
}

impl Drop for VirtualMemory {
    fn drop(&mut self) {
        // SAFETY: this is the only owner, and it undoes just the steps that were taken.
        self.context.release(|current| unsafe {
            if self.mapped {
                log(call!(current, cuMemUnmap(self.address(), self.size)));
            }
            if let Some(address) = self.address {
                log(call!(current, cuMemAddressFree(address, self.size)));
            }
            call!(current, cuMemRelease(self.block))
        });
    }
}
