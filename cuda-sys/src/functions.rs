//! The driver's functions, by exact export name and version-pinned signature: the plain names in
//! `cuda.h` are macros that move between toolkits. The build script binds each signature named here.

use crate::bindings::*;

/// The file name of NVIDIA's driver library on this platform.
pub const DRIVER_LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

crate::function_table! {
    /// The CUDA driver's functions. Every driver from 525 on has the required ones.
    pub struct DriverApi;

    required {
        cuInit: PFN_cuInit_v2000,
        cuDriverGetVersion: PFN_cuDriverGetVersion_v2020,
        cuGetErrorName: PFN_cuGetErrorName_v6000,
        cuGetErrorString: PFN_cuGetErrorString_v6000,

        cuDeviceGet: PFN_cuDeviceGet_v2000,
        cuDeviceGetCount: PFN_cuDeviceGetCount_v2000,
        cuDeviceGetName: PFN_cuDeviceGetName_v2000,
        cuDeviceGetAttribute: PFN_cuDeviceGetAttribute_v2000,
        cuDeviceTotalMem_v2: PFN_cuDeviceTotalMem_v3020,
        cuDevicePrimaryCtxRetain: PFN_cuDevicePrimaryCtxRetain_v7000,
        cuDevicePrimaryCtxRelease_v2: PFN_cuDevicePrimaryCtxRelease_v11000,

        cuCtxPushCurrent_v2: PFN_cuCtxPushCurrent_v4000,
        cuCtxPopCurrent_v2: PFN_cuCtxPopCurrent_v4000,
        cuCtxGetCurrent: PFN_cuCtxGetCurrent_v4000,

        cuStreamCreate: PFN_cuStreamCreate_v2000,
        cuStreamDestroy_v2: PFN_cuStreamDestroy_v4000,
        cuStreamGetId: PFN_cuStreamGetId_v12000,
        cuStreamSynchronize: PFN_cuStreamSynchronize_v2000,
        cuStreamWaitEvent: PFN_cuStreamWaitEvent_v3020,

        cuEventCreate: PFN_cuEventCreate_v2000,
        cuEventDestroy_v2: PFN_cuEventDestroy_v4000,
        cuEventRecord: PFN_cuEventRecord_v2000,
        cuEventQuery: PFN_cuEventQuery_v2000,
        cuEventSynchronize: PFN_cuEventSynchronize_v2000,
        cuEventElapsedTime: PFN_cuEventElapsedTime_v2000,

        cuMemAlloc_v2: PFN_cuMemAlloc_v3020,
        cuMemFree_v2: PFN_cuMemFree_v3020,
        cuMemHostAlloc: PFN_cuMemHostAlloc_v2020,
        cuMemFreeHost: PFN_cuMemFreeHost_v2000,
        cuMemcpy2DAsync_v2: PFN_cuMemcpy2DAsync_v3020,
        cuMemcpyAsync: PFN_cuMemcpyAsync_v4000,
        cuMemsetD8Async: PFN_cuMemsetD8Async_v3020,

        cuModuleLoadDataEx: PFN_cuModuleLoadDataEx_v2010,
        cuModuleUnload: PFN_cuModuleUnload_v2000,
        cuModuleGetFunction: PFN_cuModuleGetFunction_v2000,
        cuLaunchKernel: PFN_cuLaunchKernel_v4000,
    }

    optional {
        cuDeviceGetUuid_v2: PFN_cuDeviceGetUuid_v11040,
    }
}
