//! Failures on the real thing. Each takes a process, or the whole GPU, to itself.

use std::cell::RefCell;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use cuda_video::sys::CUresult;
use cuda_video::{
    Allocator, Context, Converter, Driver, ErrorKind, ExportableAllocator, Format, Frame,
    FramePool, Key, Module, PitchedAllocator, Result, Sampling, Stream, StreamOrderedAllocator,
};

use crate::support::{Child, Delay, Rig, as_child, assert_all, info, with_rig};

#[test]
#[ignore = "needs a GPU, all to itself"]
fn running_out_of_memory_is_an_error_and_everything_works_afterwards() {
    with_rig(|rig| {
        let source = rig.frame_of(info(Format::Rgb, 64, 64), &[255; 64 * 64 * 3]);
        let ordered = StreamOrderedAllocator::new(&rig.stream);
        for (allocator, key) in [
            (&ordered as &dyn Allocator, None),
            (&PitchedAllocator, None),
            (&ExportableAllocator, None),
            // With an attachment, stream-ordered memory is freed on another stream.
            (&ordered, Some(Key::new())),
        ] {
            let (converter, pool) = (
                Converter::new(&rig.gpu),
                FramePool::new(&rig.gpu, info(Format::Bgra, 4096, 4096), 1).unwrap(),
            );
            let mut hoard = rig.fill_the_gpu(allocator);
            assert!(rig.gpu.free_memory().unwrap() < 64 << 20);
            if let Some(key) = &key {
                hoard.iter_mut().for_each(|frame| assert_eq!(frame.attach(key, ()), None));
            }
            assert_eq!(pool.acquire().unwrap_err().kind(), ErrorKind::OutOfMemory);
            // Loading its kernel may find room or not.
            let mut last = hoard.pop().unwrap();
            if let Err(error) = converter.convert(&rig.stream, &source, &mut last) {
                assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{error}");
            }

            drop(hoard);
            let mut frame = pool.acquire().unwrap();
            converter.convert(&rig.stream, &source, &mut last).unwrap();
            assert_all(&last, 255);
            converter.convert(&rig.stream, &source, &mut frame).unwrap();
            assert_all(&frame, 255);
        }
    });
}

#[test]
#[ignore = "needs a GPU, all to itself"]
fn a_gpu_that_is_full_of_stream_ordered_frees_has_room_for_streams() {
    with_rig(|rig| {
        let hoard = rig.fill_the_gpu(&StreamOrderedAllocator::new(&rig.stream));
        let streams: Vec<_> = (0..1000).map_while(|_| Stream::new(&rig.gpu).ok()).collect();
        assert!(streams.len() < 1000, "no stream was refused");
        drop(hoard);
        Stream::new(&rig.gpu).unwrap();
    });
}

#[test]
#[ignore = "needs a GPU, all to itself"]
fn stream_ordered_memory_comes_back_after_later_frees_on_other_streams() {
    with_rig(|rig| {
        let (small, others) = (info(Format::Gray8, 2, 2), rig.streams::<300>());
        let on = |it| Frame::with_allocator(&rig.gpu, small, &StreamOrderedAllocator::new(it));
        // The second is more than a context keeps track of.
        for count in [1, others.len()] {
            let later: Vec<_> = others[..count].iter().map(|it| on(it).unwrap()).collect();
            drop(rig.fill_the_gpu(&StreamOrderedAllocator::new(&rig.stream)));
            // For the frees to end. Synchronising would itself get the memory back.
            std::thread::sleep(Duration::from_millis(100));
            drop(later);
            assert_all(&rig.frame(info(Format::Rgba, 4096, 4096)), 0);
        }
    });
}

#[test]
#[ignore = "needs a GPU, all to itself"]
fn stream_ordered_memory_comes_back_in_a_context_that_another_library_keeps() {
    let (driver, large) = (Driver::load().unwrap(), info(Format::Rgba, 4096, 4096));
    let mut theirs = std::ptr::null_mut();
    // SAFETY: the call only writes its result.
    let retained = unsafe { (driver.api().cuDevicePrimaryCtxRetain)(&mut theirs, 0) };
    assert_eq!(retained, CUresult::CUDA_SUCCESS);
    // SAFETY: the context is never released.
    let borrow = || unsafe { Context::from_raw(&driver, theirs, ()) }.unwrap();

    let rig = Rig::on(borrow());
    drop(rig.fill_the_gpu(&StreamOrderedAllocator::new(&rig.stream)));
    assert_all(&Frame::new(&borrow(), large).unwrap(), 0);
    drop(rig.fill_the_gpu(&StreamOrderedAllocator::new(&rig.stream)));
    drop(rig);
    assert_all(&Frame::new(&borrow(), large).unwrap(), 0);
}

#[test]
#[ignore = "needs a GPU"]
fn after_a_users_kernel_faults_calls_say_device_lost_and_drops_are_quiet() {
    // Not a stray address: after one, an H200 with driver 580 may draw nothing with Vulkan in any process.
    const TRAP: &str = ".version 8.0\n.target sm_75\n.address_size 64
        .visible .entry fail() { trap; }";

    as_child(|_| {
        // Its own context, so that this is dropped too.
        let rig = Rig::on(Context::primary(0).unwrap());
        let (gray, [other]) = (info(Format::Gray8, 64, 64), rig.streams());
        let (source, pool) =
            (rig.frame_of(gray, &[1; 4096]), FramePool::new(&rig.gpu, gray, 2).unwrap());
        let ordered = StreamOrderedAllocator::new(&rig.stream);
        let mut frames = [&ExportableAllocator as &dyn Allocator, &ordered]
            .map(|it| Frame::with_allocator(&rig.gpu, gray, it).unwrap());
        let mut pooled = pool.acquire().unwrap();
        source.texture(0, Sampling::Linear).unwrap();
        rig.converter.convert(&rig.stream, &source, &mut pooled).unwrap();
        let (trap, delay) = (
            Module::from_ptx(&rig.gpu, TRAP).unwrap().kernel("fail").unwrap(),
            Delay::new(&rig.gpu),
        );

        delay.queue(&rig.stream, 100);
        // SAFETY: it touches no memory.
        unsafe { trap.launch([1; 3], [1; 3]).queue(&rig.stream) }.unwrap();
        for frame in frames.iter_mut().chain([&mut pooled]) {
            rig.converter.convert(&rig.stream, &source, frame).unwrap();
        }
        let pending = (&pooled).into_future();
        let outcomes: [Result<()>; 10] = [
            pooled.map_read().map(drop),
            pollster::block_on(pending),
            pollster::block_on(other.into_future()),
            rig.stream.synchronize(),
            rig.gpu.synchronize(),
            rig.converter.convert(&other, &source, &mut frames[0]),
            frames[1].upload(&other, &[0; 4096]),
            pool.acquire().map(drop),
            Stream::new(&rig.gpu).map(drop),
            other.record().map(drop),
        ];
        assert_eq!(
            outcomes.map(|it| it.map_err(|error| error.kind())),
            [Err(ErrorKind::DeviceLost); 10]
        );
    });
    Child::start("fault").finish();
}

#[test]
fn a_process_may_exit_with_frames_in_statics_and_in_busy_threads() {
    static KEPT: OnceLock<(FramePool, Mutex<Frame>)> = OnceLock::new();
    thread_local!(static LOCAL: RefCell<Option<Frame>> = const { RefCell::new(None) });

    as_child(|_| {
        with_rig(|rig| {
            let (gray, gpu) = (info(Format::Gray8, 64, 64), &rig.gpu);
            let (pool, _) = KEPT.get_or_init(|| {
                (FramePool::new(gpu, gray, 8).unwrap(), Mutex::new(rig.frame_of(gray, &[1; 4096])))
            });
            LOCAL.set(Some(rig.frame_of(gray, &[2; 4096])));
            for _ in 0..4 {
                let rig = Rig::on(gpu.clone());
                let work = move || -> Result<()> {
                    let (source, mut result) = (pool.acquire()?, Frame::new(&rig.gpu, gray)?);
                    rig.converter.convert(&rig.stream, &source, &mut result)?;
                    rig.stream.on_done(move |_| drop(source))?;
                    result.map_read().map(drop)
                };
                std::thread::spawn(move || while work().is_ok() {});
            }
            while pool.stats().acquired < 40 {
                std::thread::sleep(Duration::from_millis(1));
            }
            std::process::exit(0);
        })
    });
    (0..5).for_each(|_| Child::start("exit").finish());
}
