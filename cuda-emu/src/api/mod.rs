//! The driver's entry points. Each is a method of `State` with the export's own name.

#![allow(non_snake_case)]

mod capture;
mod contexts;
mod devices;
mod events;
mod external;
mod graphics;
mod memory;
mod modules;
mod streams;
mod textures;
mod virtual_memory;

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_uint, c_void};

use cuda_gl_sys::{CUGLDeviceList, GlApi};
use cuda_sys::*;

pub(crate) use capture::Captures;
pub(crate) use graphics::Resource;

use crate::slots;
use crate::state::{Outcome, State, misuse};

/// A pointer through which the caller expects a result.
pub(crate) struct Out<T>(*mut T);

impl<T> From<*mut T> for Out<T> {
    fn from(pointer: *mut T) -> Self {
        Self(pointer)
    }
}

impl<T> Out<T> {
    fn set(self, value: T) -> Outcome {
        if self.0.is_null() {
            return Err(misuse(
                CUresult::CUDA_ERROR_INVALID_VALUE,
                "a null pointer for the result",
            ));
        }
        // SAFETY: only entry points make an `Out`, and their callers pass pointers fit to write.
        unsafe { self.0.write(value) };
        Ok(())
    }
}

thread_local! {
    pub(crate) static IN_DRIVER: Cell<bool> = const { Cell::new(false) };
}

#[inline(never)]
fn enter(slot: usize, name: &'static str, body: &mut dyn FnMut(&mut State) -> Outcome) -> CUresult {
    IN_DRIVER.set(true);
    let status = slots::lock(slot)
        .as_mut()
        .map_or(CUresult::CUDA_ERROR_DEINITIALIZED, |state| state.call(name, body));
    IN_DRIVER.set(false);
    status
}

/// Stands for the part of [`DriverApi`] that an older toolkit's lacks.
struct Since12_5 {
    cuCtxRecordEvent: unsafe extern "C" fn(CUcontext, CUevent) -> CUresult,
    cuCtxWaitEvent: unsafe extern "C" fn(CUcontext, CUevent) -> CUresult,
}

macro_rules! table {
    () => {
        DriverApi
    };
    ($table:ident) => {
        $table
    };
}

macro_rules! exports {
    ($($name:ident($($argument:ident: $type:ty),*) $(in $table:ident)?;)*) => {
        /// The address of the export `name` for the emulator in `SLOT`, or null.
        pub(crate) fn export<const SLOT: usize>(name: &str) -> *const c_void {
            match name {
                $(stringify!($name) => entry::$name::<SLOT> as *const c_void,)*
                _ => std::ptr::null(),
            }
        }

        #[allow(clippy::too_many_arguments)]
        mod entry {
            use super::*;
            $(pub(super) unsafe extern "C" fn $name<const SLOT: usize>($($argument: $type),*) -> CUresult {
                // SAFETY: the caller keeps the export's contract.
                unsafe { shared::$name(SLOT, $($argument),*) }
            })*
        }

        /// The part of each entry point that all the slots share.
        #[allow(clippy::too_many_arguments, unused_unsafe)]
        mod shared {
            use super::*;
            $(#[inline(never)]
            pub(super) unsafe fn $name(slot: usize, $($argument: $type),*) -> CUresult {
                // SAFETY: the caller keeps the export's contract, which is the method's too.
                enter(slot, stringify!($name), &mut |state| unsafe { state.$name($($argument.into()),*) })
            })*
        }

        // Each signature is the one in the table.
        $(const _: fn(table!($($table)?)) = |api| {
            let _: Option<unsafe extern "C" fn($($type),*) -> CUresult> = api.$name.into();
        };)*
    };
}

exports! {
    cuInit(flags: c_uint);
    cuDriverGetVersion(version: *mut c_int);
    cuGetErrorName(code: CUresult, text: *mut *const c_char);
    cuGetErrorString(code: CUresult, text: *mut *const c_char);

    cuDeviceGet(device: *mut CUdevice, ordinal: c_int);
    cuDeviceGetCount(count: *mut c_int);
    cuDeviceGetName(name: *mut c_char, capacity: c_int, device: CUdevice);
    cuDeviceGetAttribute(value: *mut c_int, attribute: CUdevice_attribute, device: CUdevice);
    cuDeviceGetUuid_v2(uuid: *mut CUuuid, device: CUdevice);
    cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice);
    cuDeviceCanAccessPeer(can: *mut c_int, device: CUdevice, peer: CUdevice);
    cuDevicePrimaryCtxGetState(device: CUdevice, flags: *mut c_uint, active: *mut c_int);
    cuDevicePrimaryCtxSetFlags_v2(device: CUdevice, flags: c_uint);
    cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    cuDevicePrimaryCtxRelease_v2(device: CUdevice);

    cuCtxPushCurrent_v2(context: CUcontext);
    cuCtxPopCurrent_v2(context: *mut CUcontext);
    cuCtxGetCurrent(context: *mut CUcontext);
    cuCtxSetCurrent(context: CUcontext);
    cuCtxCreate_v2(context: *mut CUcontext, flags: c_uint, device: CUdevice);
    cuCtxDestroy_v2(context: CUcontext);
    cuCtxGetDevice(device: *mut CUdevice);
    cuCtxGetFlags(flags: *mut c_uint);
    cuCtxGetApiVersion(context: CUcontext, version: *mut c_uint);
    cuCtxGetLimit(value: *mut usize, limit: CUlimit);
    cuCtxSetLimit(limit: CUlimit, value: usize);
    cuCtxGetCacheConfig(config: *mut CUfunc_cache);
    cuCtxSetCacheConfig(config: CUfunc_cache);
    cuCtxGetStreamPriorityRange(least: *mut c_int, greatest: *mut c_int);
    cuCtxSynchronize();
    cuCtxRecordEvent(context: CUcontext, event: CUevent) in Since12_5;
    cuCtxWaitEvent(context: CUcontext, event: CUevent) in Since12_5;
    cuCtxEnablePeerAccess(peer: CUcontext, flags: c_uint);

    cuStreamCreateWithPriority(stream: *mut CUstream, flags: c_uint, priority: c_int);
    cuStreamGetCtx(stream: CUstream, context: *mut CUcontext);
    cuStreamGetPriority(stream: CUstream, priority: *mut c_int);
    cuStreamAddCallback(stream: CUstream, callback: CUstreamCallback, data: *mut c_void, flags: c_uint);
    cuStreamIsCapturing(stream: CUstream, status: *mut CUstreamCaptureStatus);
    cuStreamBeginCapture_v2(stream: CUstream, mode: CUstreamCaptureMode);
    cuStreamEndCapture(stream: CUstream, graph: *mut CUgraph);
    cuThreadExchangeStreamCaptureMode(mode: *mut CUstreamCaptureMode);
    cuGraphDestroy(graph: CUgraph);
    cuStreamDestroy_v2(stream: CUstream);
    cuStreamGetId(stream: CUstream, id: *mut u64);
    cuStreamSynchronize(stream: CUstream);
    cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: c_uint);

    cuEventCreate(event: *mut CUevent, flags: c_uint);
    cuEventDestroy_v2(event: CUevent);
    cuEventRecord(event: CUevent, stream: CUstream);
    cuEventQuery(event: CUevent);
    cuEventSynchronize(event: CUevent);
    cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, end: CUevent);

    cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    cuMemAlloc_v2(address: *mut CUdeviceptr, bytes: usize);
    cuMemFree_v2(address: CUdeviceptr);
    cuMemHostAlloc(pointer: *mut *mut c_void, bytes: usize, flags: c_uint);
    cuMemFreeHost(pointer: *mut c_void);
    cuMemcpyAsync(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemcpyDtoHAsync_v2(to: *mut c_void, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemcpy3DAsync_v2(copy: *const CUDA_MEMCPY3D, stream: CUstream);
    cuMemsetD8Async(to: CUdeviceptr, value: u8, bytes: usize, stream: CUstream);
    cuMemsetD2D8Async(to: CUdeviceptr, pitch: usize, value: u8, bytes: usize, rows: usize, stream: CUstream);
    cuMemcpy3DPeerAsync(copy: *const CUDA_MEMCPY3D_PEER, stream: CUstream);
    cuMemAllocAsync(address: *mut CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemFreeAsync(address: CUdeviceptr, stream: CUstream);
    cuPointerGetAttribute(value: *mut c_void, attribute: CUpointer_attribute, address: CUdeviceptr);

    cuMemGetAllocationGranularity(
        bytes: *mut usize, properties: *const CUmemAllocationProp, option: CUmemAllocationGranularity_flags
    );
    cuMemCreate(handle: *mut u64, bytes: usize, properties: *const CUmemAllocationProp, flags: u64);
    cuMemRelease(handle: u64);
    cuMemAddressReserve(address: *mut CUdeviceptr, bytes: usize, alignment: usize, hint: CUdeviceptr, flags: u64);
    cuMemAddressFree(address: CUdeviceptr, bytes: usize);
    cuMemMap(address: CUdeviceptr, bytes: usize, offset: usize, handle: u64, flags: u64);
    cuMemUnmap(address: CUdeviceptr, bytes: usize);
    cuMemSetAccess(address: CUdeviceptr, bytes: usize, access: *const CUmemAccessDesc, count: usize);
    cuMemExportToShareableHandle(shared: *mut c_void, handle: u64, kind: CUmemAllocationHandleType, flags: u64);
    cuMemImportFromShareableHandle(handle: *mut u64, shared: *mut c_void, kind: CUmemAllocationHandleType);

    cuTexObjectCreate(
        texture: *mut CUtexObject, resource: *const CUDA_RESOURCE_DESC,
        sampling: *const CUDA_TEXTURE_DESC, view: *const CUDA_RESOURCE_VIEW_DESC
    );
    cuTexObjectDestroy(texture: CUtexObject);

    cuGLGetDevices_v2(count: *mut c_uint, devices: *mut CUdevice, capacity: c_uint, list: CUGLDeviceList) in GlApi;
    cuGraphicsGLRegisterBuffer(resource: *mut CUgraphicsResource, name: c_uint, flags: c_uint) in GlApi;
    cuGraphicsGLRegisterImage(resource: *mut CUgraphicsResource, name: c_uint, target: c_uint, flags: c_uint) in GlApi;
    cuGraphicsResourceSetMapFlags_v2(resource: CUgraphicsResource, flags: c_uint);
    cuGraphicsMapResources(count: c_uint, resources: *mut CUgraphicsResource, stream: CUstream);
    cuGraphicsUnmapResources(count: c_uint, resources: *mut CUgraphicsResource, stream: CUstream);
    cuGraphicsUnregisterResource(resource: CUgraphicsResource);
    cuGraphicsResourceGetMappedPointer_v2(address: *mut CUdeviceptr, bytes: *mut usize, resource: CUgraphicsResource);
    cuGraphicsSubResourceGetMappedArray(array: *mut CUarray, resource: CUgraphicsResource, layer: c_uint, level: c_uint);
    cuArray3DGetDescriptor_v2(descriptor: *mut CUDA_ARRAY3D_DESCRIPTOR, array: CUarray);

    cuImportExternalSemaphore(semaphore: *mut CUexternalSemaphore, handle: *const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC);
    cuSignalExternalSemaphoresAsync(
        semaphores: *const CUexternalSemaphore, parameters: *const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS,
        count: c_uint, stream: CUstream
    );
    cuWaitExternalSemaphoresAsync(
        semaphores: *const CUexternalSemaphore, parameters: *const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS,
        count: c_uint, stream: CUstream
    );
    cuDestroyExternalSemaphore(semaphore: CUexternalSemaphore);
    cuImportExternalMemory(memory: *mut CUexternalMemory, handle: *const CUDA_EXTERNAL_MEMORY_HANDLE_DESC);
    cuExternalMemoryGetMappedBuffer(
        address: *mut CUdeviceptr, memory: CUexternalMemory, range: *const CUDA_EXTERNAL_MEMORY_BUFFER_DESC
    );
    cuExternalMemoryGetMappedMipmappedArray(
        levels: *mut CUmipmappedArray, memory: CUexternalMemory, image: *const CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC
    );
    cuDestroyExternalMemory(memory: CUexternalMemory);
    cuMipmappedArrayGetLevel(array: *mut CUarray, levels: CUmipmappedArray, level: c_uint);
    cuMipmappedArrayDestroy(levels: CUmipmappedArray);

    cuModuleLoadDataEx(
        module: *mut CUmodule, image: *const c_void,
        option_count: c_uint, options: *mut CUjit_option, values: *mut *mut c_void
    );
    cuModuleUnload(module: CUmodule);
    cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    cuFuncGetAttribute(value: *mut c_int, attribute: CUfunction_attribute, function: CUfunction);
    cuFuncSetAttribute(function: CUfunction, attribute: CUfunction_attribute, value: c_int);
    cuLaunchKernelEx(
        config: *const CUlaunchConfig, function: CUfunction, parameters: *mut *mut c_void, extra: *mut *mut c_void
    );
    cuLaunchKernel(
        function: CUfunction, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
        block_x: c_uint, block_y: c_uint, block_z: c_uint, shared_bytes: c_uint,
        stream: CUstream, parameters: *mut *mut c_void, extra: *mut *mut c_void
    );
}
