//! Pools.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use cuda_video::sys::CUresult;
use cuda_video::{ErrorKind, Format, FramePool, Range, Tags};

use crate::support::{assert_all, info, with_emulated_rig, with_rig};

#[test]
fn a_warm_pool_allocates_nothing() {
    with_emulated_rig(|rig, emulator| {
        let pool = FramePool::new(&rig.gpu, info(Format::Gray8, 2, 2), 3).unwrap();
        let allocations_after_a_round = || {
            for mut frame in [(); 3].map(|()| pool.acquire().unwrap()) {
                frame.upload(&rig.stream, &[1; 4]).unwrap();
            }
            ["cuMemAlloc_v2", "cuMemHostAlloc"].map(|name| emulator.calls(name))
        };
        assert_eq!([(); 5].map(|()| allocations_after_a_round()), [[3, 3]; 5]);
    });
}

#[test]
fn acquiring_waits_while_all_frames_are_held() {
    with_rig(|rig| {
        let pool = FramePool::new(&rig.gpu, info(Format::Gray8, 2, 2), 1).unwrap();
        let mut held = pool.acquire().unwrap();
        held.upload(&rig.stream, &[9; 4]).unwrap();
        let (sender, receiver) = mpsc::channel();
        thread::scope(|scope| {
            scope.spawn(|| sender.send(pool.acquire().unwrap()));
            assert!(receiver.recv_timeout(Duration::from_millis(50)).is_err());
            drop(held);
            assert_all(&receiver.recv().unwrap(), 9);
        });
    });
}

#[test]
fn a_frame_outlives_its_pool() {
    with_rig(|rig| {
        let mut frame =
            FramePool::new(&rig.gpu, info(Format::Gray8, 2, 2), 2).unwrap().acquire().unwrap();
        frame.upload(&rig.stream, &[5; 4]).unwrap();
        assert_all(&rig.converted(&frame, frame.info()), 5);
    });
}

#[test]
fn a_holders_tags_do_not_reach_the_next() {
    with_rig(|rig| {
        let pool = FramePool::new(&rig.gpu, info(Format::Nv12, 2, 2), 1).unwrap();
        pool.acquire()
            .unwrap()
            .set_tags(Tags { range: Some(Range::Full), ..Tags::default() })
            .unwrap();
        assert_eq!(pool.acquire().unwrap().info(), pool.info());
    });
}

#[test]
fn a_failed_allocation_does_not_use_up_a_place() {
    with_emulated_rig(|rig, emulator| {
        let gray = info(Format::Gray8, 2, 2);
        assert_eq!(
            FramePool::new(&rig.gpu, gray, 0).unwrap_err().kind(),
            ErrorKind::InvalidArgument
        );
        let pool = FramePool::new(&rig.gpu, gray, 1).unwrap();
        emulator.fail_call(Some("cuMemAlloc_v2"), 0, CUresult::CUDA_ERROR_OUT_OF_MEMORY);
        assert_eq!(pool.acquire().unwrap_err().kind(), ErrorKind::OutOfMemory);
        assert_all(&pool.acquire().unwrap(), 0);
    });
}
