//! Living beside CUDA graphs. Each test captures in a context of its own.

use std::time::Duration;
use std::{ptr, thread};

use cuda_video::sys::{CUresult, CUstreamCaptureMode};
use cuda_video::{
    Context, ContextFlags, ErrorKind, ExportableAllocator, Format, Frame, FramePool, Memory,
    PendingWork, Sampling, Stream, StreamOrderedAllocator, dlpack,
};

use crate::dlpack::consume;
use crate::support::{Delay, Rig, assert_all, info, on_device};

const PATIENCE: Duration = Duration::from_secs(60);

/// Runs `body` while `stream` is captured in the strictest mode, and fails if that spoils the capture.
fn while_capturing(stream: &Stream, body: impl FnOnce()) {
    let (gpu, mut graph) = (stream.context(), ptr::null_mut());
    let (cuda, mode) = (gpu.driver().api(), CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL);
    // SAFETY: the stream is alive, and the graph is destroyed unused.
    unsafe {
        assert_eq!(
            gpu.with_pushed(|| (cuda.cuStreamBeginCapture_v2)(stream.as_raw(), mode)).unwrap(),
            CUresult::CUDA_SUCCESS
        );
        body();
        let end = || {
            [(cuda.cuStreamEndCapture)(stream.as_raw(), &mut graph), (cuda.cuGraphDestroy)(graph)]
        };
        assert_eq!(gpu.with_pushed(end).unwrap(), [CUresult::CUDA_SUCCESS; 2]);
    }
}

fn with_own_rig(test: impl FnOnce(&Rig)) {
    on_device(|device| test(&Rig::on(Context::new(device, ContextFlags::empty()).unwrap())));
}

#[test]
fn a_captured_stream_is_refused_before_any_fence_is_touched() {
    with_own_rig(|rig| {
        let ([captured], gray) = (rig.streams(), info(Format::Gray8, 2, 2));
        let (source, mut frame, event) = (
            rig.frame_of(gray, &[1; 4]),
            rig.frame_of(gray, &[2; 4]),
            rig.stream.record().unwrap(),
        );
        let allocator = StreamOrderedAllocator::new(&captured);
        let mut ordered = Frame::with_allocator(&rig.gpu, gray, &allocator).unwrap();
        ordered.copy_from(&rig.stream, &source).unwrap();
        while_capturing(&captured, || {
            let results = [
                rig.converter.convert(&captured, &source, &mut frame),
                frame.copy_from(&captured, &source),
                frame.fill(&captured, [0; 4]),
                frame.upload(&captured, &[3; 4]),
                frame.download(&captured, &mut [0; 4]),
                frame.write_on(&captured, |_| ()),
                Frame::with_allocator(&rig.gpu, gray, &allocator).map(drop),
                captured.wait(&event),
                captured.record().map(drop),
                captured.synchronize(),
                captured.on_done(drop),
            ];
            assert_eq!(
                results.map(|result| result.unwrap_err().kind()),
                [ErrorKind::Unsupported; 11]
            );
            drop(ordered);
        });
        assert_all(&rig.converted(&frame, gray), 2);
    });
}

#[test]
fn our_calls_do_not_break_another_threads_capture() {
    with_own_rig(|rig| {
        let work = || {
            let rig = Rig::on(rig.gpu.clone());
            let gray = info(Format::Gray8, 8, 8);
            let mut source = FramePool::new(&rig.gpu, gray, 1).unwrap().acquire().unwrap();
            source.upload(&rig.stream, &[5; 64]).unwrap();
            source.texture(0, Sampling::Nearest).unwrap();
            assert_all(&rig.converted(&source, info(Format::Rgb, 3, 3)), 5);
            for allocator in [
                &ExportableAllocator as &dyn cuda_video::Allocator,
                &StreamOrderedAllocator::new(&rig.stream),
            ] {
                Frame::with_allocator(&rig.gpu, gray, allocator)
                    .unwrap()
                    .copy_from(&rig.stream, &source)
                    .unwrap();
            }
            rig.stream.record().unwrap().synchronize().unwrap();
            rig.stream.synchronize().unwrap();
            pollster::block_on((&rig.stream).into_future()).unwrap();
        };
        while_capturing(&rig.stream, || thread::scope(|scope| drop(scope.spawn(work))));
    });
}

#[test]
#[ignore = "needs a GPU, as the emulator has no stream that the default one waits for"]
fn an_export_that_is_deleted_during_a_capture_is_recycled_after_it() {
    with_own_rig(|rig| {
        let (cuda, mut raw) = (rig.gpu.driver().api(), ptr::null_mut());
        // SAFETY: the stream lasts as long as the context.
        let blocking = unsafe {
            rig.gpu.with_pushed(|| (cuda.cuStreamCreateWithPriority)(&mut raw, 0, 0)).unwrap();
            Stream::from_raw(&rig.gpu, raw, ()).unwrap()
        };
        let default = Stream::default_of(&rig.gpu).unwrap();
        for consumer in [&blocking, &default] {
            let pool = FramePool::new(&rig.gpu, info(Format::Gray8, 2, 2), 1).unwrap();
            let planes = dlpack::export_planes(pool.acquire().unwrap(), consumer).unwrap();
            while_capturing(&blocking, || {
                assert_eq!(consumer.synchronize().unwrap_err().kind(), ErrorKind::Unsupported);
                drop(planes);
                assert!(pool.try_acquire().unwrap().is_none());
            });
            pool.acquire_timeout(PATIENCE).unwrap();
        }
    });
}

#[test]
fn a_consumers_read_from_before_a_capture_comes_before_our_next_write() {
    with_own_rig(|rig| {
        let ([consumer], gray) = (rig.streams(), info(Format::Gray8, 2, 1));
        let (pool, mut seen) = (FramePool::new(&rig.gpu, gray, 1).unwrap(), rig.frame(gray));
        let mut frame = pool.acquire().unwrap();
        frame.upload(&rig.stream, &[1; 2]).unwrap();
        let planes = dlpack::export_planes(frame, &consumer).unwrap();
        let delay = Delay::new(&rig.gpu);
        delay.queue(&consumer, 100);
        consume(rig, &planes[0], &consumer, &mut seen);
        while_capturing(&consumer, || drop(planes));
        pool.acquire_timeout(PATIENCE).unwrap().upload(&rig.stream, &[2; 2]).unwrap();
        assert_all(&seen, 1);
    });
}

#[test]
fn pending_work_is_waited_for_while_its_stream_is_captured() {
    with_own_rig(|rig| {
        let ([theirs], gray, delay) =
            (rig.streams(), info(Format::Gray8, 2, 1), Delay::new(&rig.gpu));
        let (mut owner, mut seen) = (rig.frame_of(gray, &[1; 2]), rig.frame(gray));
        let plane = owner.read_on(&rig.stream, |planes| planes[0]).unwrap();
        rig.stream.synchronize().unwrap();
        let pending = PendingWork::default();
        // SAFETY: the owner is left alone until the pending work has been dropped.
        let memory = unsafe {
            Memory::wrap(&rig.gpu, gray, &[(plane.address, plane.pitch)], (), drop)
                .unwrap()
                .released_on(&theirs)
        };
        let mut borrowed =
            Frame::from_memory(memory.unwrap().reporting_to(&pending), gray).unwrap();
        borrowed.write_on(&theirs, |_| ()).unwrap();
        let [reader] = rig.streams();
        delay.queue(&reader, 100);
        seen.copy_from(&reader, &borrowed).unwrap();
        drop(borrowed);
        while_capturing(&theirs, || drop(pending));
        owner.fill(&rig.stream, [255; 4]).unwrap();
        assert_all(&seen, 1);
    });
}
