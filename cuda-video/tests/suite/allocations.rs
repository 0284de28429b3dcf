//! Steady work makes no heap allocation.

use cuda_video::emulator::CountingAllocator;
use cuda_video::{Context, Converter, Format, FramePool, Stream, VideoInfo};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

#[test]
fn acquiring_and_converting_allocate_nothing_once_warm() {
    let gpu = Context::emulated().unwrap();
    let (streams, converter) = ([(); 2].map(|()| Stream::new(&gpu).unwrap()), Converter::new(&gpu));
    let pools = [(Format::Nv12, 8), (Format::Rgb, 8), (Format::Rgb, 5)];
    let pools = pools.map(|(format, side)| {
        FramePool::new(&gpu, VideoInfo::new(format, side, side).unwrap(), 2).unwrap()
    });
    let allocations_in_a_round = || {
        let before = ALLOCATOR.allocations();
        let mut source = pools[0].acquire().unwrap();
        source.upload(&streams[0], &[0; 96]).unwrap();
        for (pool, stream) in pools[1..].iter().zip(&streams) {
            let mut result = pool.acquire().unwrap();
            converter.convert(stream, &source, &mut result).unwrap();
            result.map_read().unwrap();
        }
        ALLOCATOR.allocations() - before
    };
    let rounds = [(); 20].map(|()| allocations_in_a_round());
    assert!(rounds[0] > 0 && rounds[4..] == [0; 16], "{rounds:?}");
}
