//! `cuda-sys` alone: allocates from a memory pool, sizes a kernel's blocks by their occupancy, captures
//! its launch in a graph, and runs that three times.

use std::error::Error;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::time::Instant;

use cuda_sys::*;

/// `increment(counts)` adds one to each thread's own count.
const PTX: &CStr = c"
.version 8.0
.target sm_75
.address_size 64
.visible .entry increment(.param .u64 counts) {
    .reg .u32 block, size, thread, index;
    .reg .u64 address;
    mov.u32 block, %ctaid.x;
    mov.u32 size, %ntid.x;
    mov.u32 thread, %tid.x;
    mad.lo.u32 index, block, size, thread;
    ld.param.u64 address, [counts];
    mad.wide.u32 address, index, 4, address;
    red.add.u32 [address], 1;
    ret;
}";

const RUNS: u32 = 3;

/// Calls a function of the table, and returns from the caller with its name and status if it fails.
macro_rules! check {
    ($cuda:ident.$function:ident($($argument:expr),*)) => {
        match $cuda.$function($($argument),*) {
            CUresult::CUDA_SUCCESS => {}
            status => return Err(format!("{} failed: {status:?}", stringify!($function)).into()),
        }
    };
}

fn main() -> Result<(), Box<dyn Error>> {
    let start = Instant::now();
    // SAFETY: the library of that name is NVIDIA's driver.
    let cuda = unsafe { DriverApi::open(DRIVER_LIBRARY) }?;
    println!("looked up {} functions in {:.1?}", DriverApi::VERSIONS.len(), start.elapsed());

    let (mut device, mut context, mut stream) = (0, null_mut(), null_mut());
    let (mut module, mut kernel) = (null_mut(), null_mut());
    // SAFETY: each call gets a place for its result, and handles that earlier ones made.
    unsafe {
        check!(cuda.cuInit(0));
        check!(cuda.cuDeviceGet(&mut device, 0));
        check!(cuda.cuDevicePrimaryCtxRetain(&mut context, device));
        check!(cuda.cuCtxSetCurrent(context));
        check!(cuda.cuStreamCreate(&mut stream, CUstream_flags::CU_STREAM_NON_BLOCKING.0 as _));
        check!(cuda.cuModuleLoadData(&mut module, PTX.as_ptr().cast()));
        check!(cuda.cuModuleGetFunction(&mut kernel, module, c"increment".as_ptr()));
    }

    // The smallest launch that fills the GPU.
    let (mut blocks, mut threads) = (0, 0);
    // SAFETY: the call only writes its results.
    unsafe {
        check!(cuda.cuOccupancyMaxPotentialBlockSize(
            &mut blocks,
            &mut threads,
            kernel,
            None,
            0,
            0
        ));
    }
    let (blocks, threads) = (blocks.cast_unsigned(), threads.cast_unsigned());
    let mut counts = vec![0u32; (blocks * threads) as usize];
    let bytes = size_of_val(&counts[..]);

    let properties = CUmemPoolProps {
        allocType: CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
        location: CUmemLocation {
            type_: CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
            id: device,
        },
        ..Default::default()
    };
    let (mut pool, mut address) = (null_mut(), 0);
    // SAFETY: the memory is cleared after its allocation on the same stream, and no further than its end.
    unsafe {
        check!(cuda.cuMemPoolCreate(&mut pool, &properties));
        check!(cuda.cuMemAllocFromPoolAsync(&mut address, bytes, pool, stream));
        check!(cuda.cuMemsetD8Async(address, 0, bytes, stream));
    }

    let (mut graph, mut executable) = (null_mut(), null_mut());
    let mut parameters = [(&raw mut address).cast::<c_void>()];
    let (parameters, mode) =
        (parameters.as_mut_ptr(), CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    // SAFETY: the kernel takes one address, and there is a count for each of its threads. The copy is
    // waited for before `counts` is read.
    unsafe {
        check!(cuda.cuStreamBeginCapture_v2(stream, mode));
        check!(cuda.cuLaunchKernel(
            kernel,
            blocks,
            1,
            1,
            threads,
            1,
            1,
            0,
            stream,
            parameters,
            null_mut()
        ));
        check!(cuda.cuStreamEndCapture(stream, &mut graph));
        check!(cuda.cuGraphInstantiateWithFlags(&mut executable, graph, 0));
        for _ in 0..RUNS {
            check!(cuda.cuGraphLaunch(executable, stream));
        }
        check!(cuda.cuMemcpyDtoHAsync_v2(counts.as_mut_ptr().cast(), address, bytes, stream));
        check!(cuda.cuMemFreeAsync(address, stream));
        check!(cuda.cuStreamSynchronize(stream));
    }
    assert!(!counts.is_empty() && counts.iter().all(|&count| count == RUNS));
    println!("a graph of {blocks} blocks of {threads} threads ran {RUNS} times");

    // SAFETY: all the work is done, and each handle is released once.
    unsafe {
        check!(cuda.cuGraphExecDestroy(executable));
        check!(cuda.cuGraphDestroy(graph));
        check!(cuda.cuMemPoolDestroy(pool));
        check!(cuda.cuModuleUnload(module));
        check!(cuda.cuStreamDestroy_v2(stream));
        check!(cuda.cuDevicePrimaryCtxRelease_v2(device));
    }
    Ok(())
}
