//! Physical memory, as a file with no name, so that on Unix other processes can map it too.

use std::ffi::c_int;
use std::fs::File;
use std::io::{self, Read};

use cuda_sys::CUresult;

use crate::memory::POISON;
use crate::state::Outcome;

pub(crate) struct Block(File);

impl Block {
    pub(crate) fn new(bytes: usize) -> io::Result<Self> {
        let mut file = tempfile::tempfile()?;
        io::copy(&mut io::repeat(POISON).take(bytes as u64), &mut file).map(|_| Self(file))
    }

    pub(crate) fn bytes(&self) -> usize {
        self.0.metadata().map_or(0, |file| file.len() as usize)
    }
}

#[cfg(unix)]
impl Block {
    /// Maps `block` at `address`, or with `None`, replaces that mapping with private memory.
    ///
    /// # Safety
    ///
    /// The `bytes` bytes at `address` are whole pages that the caller owns, and the block is as long.
    pub(crate) unsafe fn map(block: Option<&Self>, address: u64, bytes: usize) -> Outcome {
        let (sharing, file) = match block {
            Some(block) => (libc::MAP_SHARED, std::os::fd::AsRawFd::as_raw_fd(&block.0)),
            None => (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1),
        };
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_FIXED | sharing);
        // SAFETY: by this function's contract.
        match unsafe { libc::mmap(address as _, bytes, access, flags, file, 0) } {
            libc::MAP_FAILED => Err(CUresult::CUDA_ERROR_INVALID_VALUE.into()),
            _ => Ok(()),
        }
    }

    pub(crate) fn export(&self) -> Outcome<c_int> {
        let file = self.0.try_clone().map_err(|_| CUresult::CUDA_ERROR_OPERATING_SYSTEM)?;
        Ok(std::os::fd::IntoRawFd::into_raw_fd(file))
    }

    /// # Safety
    ///
    /// `descriptor` is open. It stays the caller's.
    pub(crate) unsafe fn import(descriptor: c_int) -> Outcome<Self> {
        // SAFETY: by this function's contract.
        let file = unsafe { std::os::fd::BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned();
        Ok(Self(file.map_err(|_| CUresult::CUDA_ERROR_OPERATING_SYSTEM)?.into()))
    }
}

/// Outside Unix, mapping does nothing: the reserved range keeps its own bytes, and nothing can be shared.
#[cfg(not(unix))]
impl Block {
    pub(crate) unsafe fn map(_: Option<&Self>, _address: u64, _bytes: usize) -> Outcome {
        Ok(())
    }

    pub(crate) fn export(&self) -> Outcome<c_int> {
        Err(CUresult::CUDA_ERROR_NOT_SUPPORTED.into())
    }

    pub(crate) unsafe fn import(_descriptor: c_int) -> Outcome<Self> {
        Err(CUresult::CUDA_ERROR_NOT_SUPPORTED.into())
    }
}
