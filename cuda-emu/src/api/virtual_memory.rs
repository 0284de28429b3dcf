//! Virtual memory, for a block that is mapped whole and once. The bytes belong to the reserved range,
//! so a block cannot be shared.

use std::ffi::c_void;

use cuda_sys::{
    CUdeviceptr, CUmemAccessDesc, CUmemAllocationGranularity_flags, CUmemAllocationHandleType,
    CUmemAllocationProp, CUresult,
};

use super::Out;
use crate::memory::Kind;
use crate::state::{Handle, Outcome, State, misuse};

const GRANULARITY: usize = 64 << 10;
const BLOCK: &str = "physical memory";
const MAPPING: &str = "mapping";

fn require_granular(bytes: usize) -> Outcome {
    match bytes % GRANULARITY {
        0 => Ok(()),
        _ => Err(misuse(
            CUresult::CUDA_ERROR_INVALID_VALUE,
            "the size is not a multiple of the granularity",
        )),
    }
}

impl State {
    pub(super) fn cuMemGetAllocationGranularity(
        &self,
        bytes: Out<usize>,
        _: *const CUmemAllocationProp,
        _: CUmemAllocationGranularity_flags,
    ) -> Outcome {
        bytes.set(GRANULARITY)
    }

    pub(super) fn cuMemCreate(
        &mut self,
        handle: Out<u64>,
        bytes: usize,
        _: *const CUmemAllocationProp,
        _flags: u64,
    ) -> Outcome {
        require_granular(bytes)?;
        handle.set(self.add_plain_object(BLOCK)? as u64)
    }

    pub(super) fn cuMemRelease(&mut self, handle: u64) -> Outcome {
        self.remove_plain_object(BLOCK, handle as Handle)
    }

    pub(super) fn cuMemAddressReserve(
        &mut self,
        address: Out<CUdeviceptr>,
        bytes: usize,
        _alignment: usize,
        _hint: CUdeviceptr,
        _flags: u64,
    ) -> Outcome {
        require_granular(bytes)?;
        address.set(self.allocate(Kind::Virtual, bytes)?)
    }

    pub(super) fn cuMemAddressFree(&mut self, address: CUdeviceptr, _bytes: usize) -> Outcome {
        if self.plain_objects.contains_key(&(address as Handle)) {
            return Err(misuse(CUresult::CUDA_ERROR_INVALID_VALUE, "the range is still mapped"));
        }
        self.free(Kind::Virtual, address)
    }

    pub(super) fn cuMemMap(
        &mut self,
        address: CUdeviceptr,
        bytes: usize,
        offset: usize,
        handle: u64,
        _flags: u64,
    ) -> Outcome {
        self.plain_object(BLOCK, handle as Handle)?;
        if self.whole(Kind::Virtual, address)?.bytes != bytes || offset != 0 {
            return Err(CUresult::CUDA_ERROR_NOT_SUPPORTED.into());
        }
        self.plain_objects.insert(address as Handle, (MAPPING, self.current_context()?));
        Ok(())
    }

    pub(super) fn cuMemUnmap(&mut self, address: CUdeviceptr, _bytes: usize) -> Outcome {
        self.remove_plain_object(MAPPING, address as Handle)?;
        self.require_idle(address, "memory was unmapped");
        Ok(())
    }

    pub(super) fn cuMemSetAccess(
        &self,
        address: CUdeviceptr,
        _bytes: usize,
        _: *const CUmemAccessDesc,
        _count: usize,
    ) -> Outcome {
        self.plain_object(MAPPING, address as Handle)
    }

    pub(super) fn cuMemExportToShareableHandle(
        &self,
        _: *mut c_void,
        _: u64,
        _: CUmemAllocationHandleType,
        _flags: u64,
    ) -> Outcome {
        Err(CUresult::CUDA_ERROR_NOT_SUPPORTED.into())
    }

    pub(super) fn cuMemImportFromShareableHandle(
        &self,
        _: Out<u64>,
        _: *mut c_void,
        _: CUmemAllocationHandleType,
    ) -> Outcome {
        Err(CUresult::CUDA_ERROR_NOT_SUPPORTED.into())
    }
}
