//! What the library's bookkeeping costs the CPU.

use std::ptr::null_mut;
use std::time::Instant;

use anyhow::Result;
use cuda_video::emulator::CountingAllocator;
use cuda_video::{Converter, Format, Frame, FramePool, VideoInfo};

use super::{Bench, Figures};

/// The calls in one timed run: too few to fill the driver's queue, which would make the CPU wait for the GPU.
const CALLS: u32 = 200;
/// A kernel that does nothing. Its parameter is as large as that of the conversion kernel that it is compared with.
const EMPTY_KERNEL: &std::ffi::CStr =
    c".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry empty(.param .align 16 .b8 unused[352]) { ret; }";

type Call<'a> = &'a mut dyn FnMut() -> Result<()>;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

pub(super) fn measure(bench: &Bench) -> Result<Figures> {
    let [from, to] = [Format::Nv12, Format::Rgba].map(|format| VideoInfo::new(format, 8, 8));
    let (pool, converter) = (FramePool::new(&bench.gpu, from?, 2)?, Converter::new(&bench.gpu));
    let [acquire] = median_microseconds(bench, [&mut || Ok(pool.acquire().map(drop)?)])?;

    let (source, mut result) = (pool.acquire()?, Frame::new(&bench.gpu, to?)?);
    let mut convert = || Ok(converter.convert(&bench.stream, &source, &mut result)?);
    convert()?;
    let [converting] = median_microseconds(bench, [&mut convert])?;
    let before = ALLOCATOR.allocations();
    (0..CALLS).try_for_each(|_| convert())?;
    let allocations = (ALLOCATOR.allocations() - before) as f64;

    let mut figures = vec![
        ("acquire_release_us", acquire),
        ("convert_allocations", allocations),
        ("convert_us", converting),
    ];
    if !bench.emulated {
        let [converting, bare] =
            bench.gpu.with_pushed(|| beside_a_bare_launch(bench, &mut convert))??;
        figures.extend([("bare_launch_us", bare), ("convert_added_us", converting - bare)]);
    }
    Ok(figures)
}

/// Times `call`, and `cuLaunchKernel` alone. The context is current.
fn beside_a_bare_launch(bench: &Bench, call: Call<'_>) -> Result<[f64; 2]> {
    let cuda = bench.gpu.driver().api();
    let check = |status| anyhow::Ok(bench.gpu.driver().check("the bare launch", status)?);
    let (mut module, mut function, mut parameter) = (null_mut(), null_mut(), [0u8; 352]);
    let mut parameters = [parameter.as_mut_ptr().cast()];
    // SAFETY: the kernel takes those bytes and does nothing, and has ended before it is unloaded.
    unsafe {
        check((cuda.cuModuleLoadDataEx)(
            &mut module,
            EMPTY_KERNEL.as_ptr().cast(),
            0,
            null_mut(),
            null_mut(),
        ))?;
        check((cuda.cuModuleGetFunction)(&mut function, module, c"empty".as_ptr()))?;
        let mut bare = || {
            check((cuda.cuLaunchKernel)(
                function,
                1,
                1,
                1,
                32,
                4,
                1,
                0,
                bench.stream.as_raw(),
                parameters.as_mut_ptr(),
                null_mut(),
            ))
        };
        let times = median_microseconds(bench, [call, &mut bare])?;
        check((cuda.cuModuleUnload)(module)).map(|()| times)
    }
}

/// The calls take turns, so that a change in the host's speed affects them alike.
fn median_microseconds<const N: usize>(
    bench: &Bench,
    mut calls: [Call<'_>; N],
) -> Result<[f64; N]> {
    let mut times = [const { Vec::new() }; N];
    for _ in 0..5 * bench.runs {
        for (call, times) in calls.iter_mut().zip(&mut times) {
            let start = Instant::now();
            (0..CALLS).try_for_each(|_| call())?;
            times.push(start.elapsed() / CALLS);
            bench.stream.synchronize()?;
        }
    }
    Ok(times.map(|mut times| {
        times.sort();
        times[times.len() / 2].as_secs_f64() * 1e6
    }))
}
