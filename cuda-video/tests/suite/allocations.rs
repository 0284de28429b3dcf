//! Steady work makes no heap allocation.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use cuda_video::emulator::Emulator;
use cuda_video::{Context, Converter, Format, FramePool, Stream, VideoInfo};

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: it only forwards to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + u64::from(!Emulator::is_running_on_this_thread()));
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn acquiring_and_converting_allocate_nothing_once_warm() {
    let gpu = Context::emulated().unwrap();
    let (streams, converter) = ([(); 2].map(|()| Stream::new(&gpu).unwrap()), Converter::new(&gpu));
    let pools = [(Format::Nv12, 8), (Format::Rgb, 8), (Format::Rgb, 5)];
    let pools = pools.map(|(format, side)| {
        FramePool::new(&gpu, VideoInfo::new(format, side, side).unwrap(), 2).unwrap()
    });
    let allocations_in_a_round = || {
        let before = ALLOCATIONS.get();
        let mut source = pools[0].acquire().unwrap();
        source.upload(&streams[0], &[0; 96]).unwrap();
        for (pool, stream) in pools[1..].iter().zip(&streams) {
            let mut result = pool.acquire().unwrap();
            converter.convert(stream, &source, &mut result).unwrap();
            result.map_read().unwrap();
        }
        ALLOCATIONS.get() - before
    };
    let rounds = [(); 20].map(|()| allocations_in_a_round());
    assert!(rounds[0] > 0 && rounds[4..] == [0; 16], "{rounds:?}");
}
