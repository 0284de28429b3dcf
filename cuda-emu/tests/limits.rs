//! The emulator's memory stays level however long it works, and running out of emulators is an error.

#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "the emulator checks all but the out-pointers"
)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use cuda_emu::Emulator;
use cuda_sys::{CUdeviceptr, CUresult, CUstream, DriverApi};

/// The tests measure, or use up, what the whole process has.
static ALONE: Mutex<()> = Mutex::new(());
static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

struct Measuring;

#[global_allocator]
static ALLOCATOR: Measuring = Measuring;

unsafe impl GlobalAlloc for Measuring {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.fetch_add(layout.size(), Ordering::Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size(), Ordering::Relaxed);
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[track_caller]
fn ok(status: CUresult) {
    assert_eq!(status, CUresult::CUDA_SUCCESS);
}

const TURNS: usize = 6000;

/// Runs `turn` many times, with its number, a current context and `TURNS` bytes of memory.
fn assert_level(turn: impl Fn(usize, &DriverApi, CUdeviceptr)) {
    let (_alone, emulator) = (ALONE.lock(), Emulator::new());
    let (cuda, mut context, mut memory) = (emulator.api().unwrap(), null_mut(), 0);
    unsafe {
        ok(cuda.cuInit(0));
        ok(cuda.cuCtxCreate_v2(&mut context, 0, 0));
        ok(cuda.cuMemAlloc_v2(&mut memory, TURNS));
    }
    let [early, late] = [0..TURNS / 4, TURNS / 4..TURNS].map(|turns| {
        turns.for_each(|number| turn(number, &cuda, memory));
        LIVE_BYTES.load(Ordering::Relaxed)
    });
    assert!(late < early + (32 << 10), "from {early} bytes to {late}");
    assert_eq!(emulator.violations(), [""; 0]);
}

fn on_new_stream(cuda: &DriverApi, work: impl FnOnce(CUstream)) {
    let mut stream = null_mut();
    ok(unsafe { cuda.cuStreamCreateWithPriority(&mut stream, 1, 0) });
    work(stream);
    ok(unsafe { cuda.cuStreamDestroy_v2(stream) });
}

#[test]
fn new_streams_that_are_waited_for() {
    assert_level(|_, cuda, memory| {
        on_new_stream(cuda, |stream| unsafe {
            ok(cuda.cuMemsetD8Async(memory, 7, TURNS, stream));
            ok(cuda.cuStreamSynchronize(stream));
        });
    });
}

#[test]
fn new_streams_that_are_never_waited_for() {
    assert_level(|number, cuda, memory| {
        on_new_stream(cuda, |stream| unsafe {
            ok(cuda.cuMemsetD8Async(memory + number as u64, 7, 1, stream));
        });
    });
}

#[test]
fn work_on_ever_new_parts_of_one_allocation() {
    assert_level(|number, cuda, memory| unsafe {
        ok(cuda.cuMemsetD8Async(memory + number as u64, 7, 1, null_mut()));
        ok(cuda.cuStreamSynchronize(null_mut()));
    });
}

#[test]
fn new_contexts_on_new_threads() {
    assert_level(|_, cuda, _| {
        std::thread::scope(|threads| {
            threads.spawn(|| unsafe {
                let mut context = null_mut();
                ok(cuda.cuCtxCreate_v2(&mut context, 0, 0));
                ok(cuda.cuCtxDestroy_v2(context));
            });
        });
    });
}

#[test]
fn a_65th_emulator_waits_for_another_to_go_and_then_fails() {
    let _alone = ALONE.lock();
    let mut emulators: Vec<_> = (0..64).map(|_| Emulator::new()).collect();
    assert!(emulators.iter().all(|emulator| emulator.api().is_ok()));
    let error = Emulator::new().api().unwrap_err();
    assert!(error.to_string().contains("at most 64"), "{error}");

    let waiting = std::thread::spawn(|| Emulator::new().api().is_ok());
    emulators.pop();
    assert!(waiting.join().unwrap());
}
