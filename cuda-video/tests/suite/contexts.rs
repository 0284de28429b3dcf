//! Drivers, contexts, streams, events and their errors.

use std::any::Any;
use std::sync::{Arc, mpsc};
use std::{ptr, thread};

use cuda_video::emulator::Config;
use cuda_video::sys::{CUcontext, CUresult, DriverApi};
use cuda_video::{
    CacheConfig, Context, ContextFlags, ContextRegistry, Driver, ErrorKind, ExportableAllocator,
    Format, Frame, FramePool, Limit, PoolOptions, Stream, StreamOrderedAllocator, Version,
};

use crate::support::{
    Delay, Rig, assert_all, info, on_device, on_emulator, with_emulated_rig, with_rig,
};

fn current(driver: &Driver) -> CUcontext {
    driver.current_raw().unwrap()
}

fn two_devices() -> Config {
    Config { devices: 2, ..Config::default() }
}

fn do_some_work(rig: &Rig) {
    let source = rig.frame_of(info(Format::Gray8, 2, 2), &[3; 4]);
    assert_all(&rig.converted(&source, info(Format::Gray8, 3, 3)), 3);
}

#[test]
fn a_device_describes_itself() {
    on_device(|device| {
        assert!(device.driver().version().unwrap() >= Version { major: 12, minor: 0 });
        assert!(device.compute_capability().unwrap() >= Version { major: 7, minor: 5 });
        assert!(!device.name().unwrap().is_empty() && device.total_memory().unwrap() > 1 << 30);
        assert_ne!(device.uuid().unwrap(), [0; 16]);
        assert_eq!(device.driver().devices().unwrap()[0], *device);
        assert!(device.driver().device(99).unwrap_err().to_string().contains("no GPU 99"));
        assert_eq!(device.primary_context().unwrap(), device.primary_context().unwrap());
    });
}

#[test]
fn no_context_is_left_current() {
    on_device(|device| {
        let rig = Rig::new(device);
        do_some_work(&rig);
        assert_eq!(rig.gpu.with_pushed(|| current(device.driver())).unwrap(), rig.gpu.as_raw());
        drop(rig);
        assert!(current(device.driver()).is_null());
    });
}

#[test]
fn another_librarys_context_stays_current() {
    on_device(|device| {
        let (driver, mut theirs) = (device.driver(), ptr::null_mut());
        // SAFETY: the context is destroyed below, which also pops it.
        let status = unsafe { (driver.api().cuCtxCreate_v2)(&mut theirs, 0, device.as_raw()) };
        assert_eq!(status, CUresult::CUDA_SUCCESS);
        do_some_work(&Rig::new(device));
        do_some_work(&Rig::on(Context::new(device, ContextFlags::empty()).unwrap()));
        assert_eq!(current(driver), theirs);
        assert_eq!(Context::current(driver).unwrap_err().kind(), ErrorKind::Unsupported);

        let owner = Arc::new(());
        // SAFETY: the borrowed context is dropped before the real one is destroyed.
        let rig =
            Rig::on(unsafe { Context::from_raw(driver, theirs, Arc::clone(&owner)) }.unwrap());
        assert_eq!(
            (Context::current(driver).unwrap().as_ref(), rig.gpu.device()),
            (Some(&rig.gpu), device)
        );
        do_some_work(&rig);
        let frame = rig.frame(info(Format::Gray8, 1, 1));
        drop(rig);
        assert_eq!(Arc::strong_count(&owner), 2, "a frame keeps the owner alive");
        drop(frame);
        assert_eq!((Arc::strong_count(&owner), current(driver)), (1, theirs));
        // SAFETY: nothing uses it any more.
        assert_eq!(unsafe { (driver.api().cuCtxDestroy_v2)(theirs) }, CUresult::CUDA_SUCCESS);
    });
}

#[test]
fn work_on_device_1_never_starts_device_0() {
    on_emulator(two_devices(), |driver, emulator| {
        do_some_work(&Rig::new(&driver.devices().unwrap()[1]));
        assert_eq!(emulator.calls("cuDevicePrimaryCtxRetain"), 1);
    });
}

#[test]
fn mixing_contexts_is_a_typed_error() {
    on_emulator(two_devices(), |driver, _| {
        let [here, there] = [0, 1].map(|ordinal| Rig::new(&driver.device(ordinal).unwrap()));
        let gray = info(Format::Gray8, 1, 1);
        let (mut ours, mut theirs) = (here.frame(gray), there.frame(gray));
        let errors = [
            ours.upload(&there.stream, &[1]),
            ours.download(&there.stream, &mut [0]),
            here.converter.convert(&here.stream, &ours, &mut theirs),
            here.converter.convert(&here.stream, &theirs, &mut ours),
            there.converter.convert(&here.stream, &here.frame(gray), &mut ours),
        ];
        assert_eq!(errors.map(|result| result.unwrap_err().kind()), [ErrorKind::WrongContext; 5]);
    });
}

#[test]
fn made_used_and_dropped_on_three_threads() {
    on_device(|device| {
        let device = device.clone();
        let rig = thread::spawn(move || Rig::new(&device)).join().unwrap();
        let work = move || {
            (
                rig.converted(
                    &rig.frame_of(info(Format::Gray8, 1, 1), &[8]),
                    info(Format::Rgb, 2, 2),
                ),
                rig,
            )
        };
        let (frame, rig) = thread::spawn(work).join().unwrap();
        assert_all(&frame, 8);
        thread::spawn(move || drop((rig, frame))).join().unwrap();
    });
}

#[test]
fn any_order_of_drops_with_work_in_flight() {
    on_device(|device| {
        let gray = info(Format::Gray8, 64, 64);
        for order in 0..24 {
            // The GPU's primary context is kept by other tests, so only an owned one is really destroyed.
            let gpu = if order % 4 == order / 6 {
                Context::new(device, ContextFlags::empty())
            } else {
                device.primary_context()
            }
            .unwrap();
            let (stream, delay, mut options) =
                (Stream::new(&gpu).unwrap(), Delay::new(&gpu), PoolOptions::new(2));
            match order % 3 {
                0 => options.allocator = Arc::new(StreamOrderedAllocator::new(&stream)),
                1 => options.allocator = Arc::new(ExportableAllocator),
                _ => {}
            }
            let pool = FramePool::with_options(&gpu, gray, options).unwrap();
            let (mut frame, mut idle) = (pool.acquire().unwrap(), pool.acquire().unwrap());
            delay.queue(&stream, 10);
            frame.fill(&stream, [9; 4]).unwrap();
            idle.copy_from(&stream, &frame).unwrap();
            drop(idle);

            let mut objects: Vec<Box<dyn Any>> =
                vec![Box::new(gpu), Box::new(stream), Box::new(pool), Box::new(frame)];
            for index in [order % 4, order / 4 % 3, order / 12, 0] {
                objects.remove(index);
            }
            drop(delay);
            assert_all(&Frame::new(&device.primary_context().unwrap(), gray).unwrap(), 0);
        }
    });
}

#[test]
fn another_librarys_flags_on_the_primary_context_stay() {
    with_rig(|rig| {
        let (device, before) = (rig.gpu.device(), rig.gpu.flags().unwrap());
        // SAFETY: these flags only change how the CPU waits.
        let set = |flags: ContextFlags| unsafe {
            (device.driver().api().cuDevicePrimaryCtxSetFlags_v2)(device.as_raw(), flags.bits())
        };
        assert_eq!(set(ContextFlags::YIELD), CUresult::CUDA_SUCCESS);
        do_some_work(&Rig::new(device));
        assert!(rig.gpu.flags().unwrap().contains(ContextFlags::YIELD));
        set(before - ContextFlags::MAP_HOST);
    });
}

#[test]
fn events_order_and_time_work() {
    with_rig(|rig| {
        let [other] = rig.streams();
        let start = rig.stream.record().unwrap();
        let _frame = rig.frame_of(info(Format::Gray8, 1024, 1024), &vec![0; 1 << 20]);
        let end = rig.stream.record().unwrap();
        other.wait(&end).unwrap();
        other.synchronize().unwrap();
        assert!(end.is_done().unwrap());
        assert!(!end.duration_since(&start).unwrap().is_zero());
        assert!(start.duration_since(&end).unwrap().is_zero());
    });
}

#[test]
fn an_error_names_the_call_and_keeps_the_code() {
    with_emulated_rig(|rig, emulator| {
        let gray = info(Format::Gray8, 1, 1);
        for (code, kind, text) in [
            (
                CUresult::CUDA_ERROR_OUT_OF_MEMORY,
                ErrorKind::OutOfMemory,
                "CUDA_ERROR_OUT_OF_MEMORY",
            ),
            (
                CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
                ErrorKind::Unsupported,
                "Update NVIDIA's driver",
            ),
            (CUresult(12_345), ErrorKind::Other, "code 12345"),
            // Last, since the device stays lost.
            (
                CUresult::CUDA_ERROR_ILLEGAL_ADDRESS,
                ErrorKind::DeviceLost,
                "CUDA_ERROR_ILLEGAL_ADDRESS",
            ),
        ] {
            emulator.fail_call(Some("cuModuleLoadDataEx"), 0, code);
            let error = rig
                .converter
                .convert(&rig.stream, &rig.frame(gray), &mut rig.frame(gray))
                .unwrap_err();
            assert_eq!((error.kind(), error.driver_code()), (kind, Some(code.0 as _)));
            assert!(
                error.to_string().starts_with("cuModuleLoadDataEx failed")
                    && error.to_string().contains(text),
                "{error}"
            );
            if kind != ErrorKind::DeviceLost {
                do_some_work(rig);
            }
        }
    });
}

#[test]
fn a_failed_fence_leaves_no_work_unordered() {
    with_emulated_rig(|rig, emulator| {
        let gray = info(Format::Gray8, 1, 1);
        let (source, mut result) = (rig.frame_of(gray, &[4]), rig.frame_of(gray, &[0]));
        emulator.fail_call(Some("cuEventRecord"), 0, CUresult::CUDA_ERROR_OUT_OF_MEMORY);
        assert!(rig.converter.convert(&rig.stream, &source, &mut result).is_err());
        assert_all(&result, 4);
    });
}

#[test]
fn the_required_exports_are_enough() {
    let config = Config { missing_exports: DriverApi::OPTIONAL.to_vec(), ..Config::default() };
    on_emulator(config, |driver, _| {
        let device = driver.device(0).unwrap();
        assert_eq!(device.uuid().unwrap_err().kind(), ErrorKind::Unsupported);
        do_some_work(&Rig::new(&device));
    });
}

#[test]
fn free_memory_falls_by_what_is_allocated() {
    on_emulator(Config { memory: 1 << 20, ..Config::default() }, |driver, _| {
        let gpu = driver.device(0).unwrap().primary_context().unwrap();
        let frame = Frame::new(&gpu, info(Format::Gray8, 1024, 256)).unwrap();
        assert_eq!(gpu.free_memory().unwrap(), 768 << 10);
        drop(frame);
        assert_eq!(gpu.free_memory().unwrap(), 1 << 20);
    });
    on_device(|device| {
        let free = device.primary_context().unwrap().free_memory().unwrap();
        assert!((1..=device.total_memory().unwrap()).contains(&free));
    });
}

#[test]
fn an_old_driver_names_the_cure() {
    let config = Config { missing_exports: vec!["cuStreamGetId"], ..Config::default() };
    let error = Driver::emulated(&cuda_video::emulator::Emulator::with_config(config)).unwrap_err();
    assert!(error.to_string().contains("cuStreamGetId. Install 525"), "{error}");
}

#[test]
fn an_owned_context_has_its_own_settings() {
    on_device(|device| {
        let primary = device.primary_context().unwrap();
        let before = (
            primary.flags().unwrap(),
            primary.limit(Limit::StackSize).unwrap(),
            primary.cache_config().unwrap(),
        );
        let gpu = Context::new(device, ContextFlags::BLOCKING_SYNC).unwrap();
        assert!(gpu != primary && gpu.flags().unwrap().contains(ContextFlags::BLOCKING_SYNC));
        assert_eq!(gpu.api_version().unwrap(), 3020);
        for (limit, value) in [
            (Limit::StackSize, 2048),
            (Limit::PrintfBufferSize, 4 << 20),
            (Limit::HeapSize, 16 << 20),
        ] {
            gpu.set_limit(limit, value).unwrap();
            assert_eq!(gpu.limit(limit).unwrap(), value);
        }
        for config in [
            CacheConfig::PreferL1,
            CacheConfig::PreferShared,
            CacheConfig::NoPreference,
            CacheConfig::PreferEqual,
        ] {
            gpu.set_cache_config(config).unwrap();
            assert_eq!(gpu.cache_config().unwrap(), config);
        }
        assert_eq!(
            (
                primary.flags().unwrap(),
                primary.limit(Limit::StackSize).unwrap(),
                primary.cache_config().unwrap()
            ),
            before
        );
        let error = Context::new(device, ContextFlags::SPIN | ContextFlags::YIELD).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument);
        assert!(
            device.texture_alignment().unwrap().is_power_of_two()
                && current(device.driver()).is_null()
        );
    });
}

#[test]
fn scoped_changes_are_undone_even_by_a_panic() {
    on_device(|device| {
        let (driver, outer) = (device.driver(), device.primary_context().unwrap());
        let inner = Context::new(device, ContextFlags::empty()).unwrap();
        let now = || Context::current(driver).unwrap();
        assert_eq!((inner.with_current(now).unwrap(), now()), (Some(inner.clone()), None));
        let nested = || {
            for scope in [Context::with_pushed, Context::with_current] {
                let fail: fn() = || std::panic::resume_unwind(Box::new(()));
                assert!(
                    std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| scope(&inner, fail)))
                        .is_err()
                );
                assert_eq!(now().as_ref(), Some(&outer));
            }
        };
        outer.with_pushed(nested).unwrap();
        // SAFETY: both are alive, and the stack is left as it was found.
        let popped = unsafe {
            outer.push().and_then(|()| inner.set_current()).and_then(|()| Context::pop(driver))
        };
        assert_eq!((popped.unwrap(), now()), (inner.as_raw(), None));
    });
}

#[test]
fn a_primary_context_that_another_library_made_current_is_found() {
    on_emulator(two_devices(), |driver, _| {
        let (cuda, mut theirs) = (driver.api(), ptr::null_mut());
        // SAFETY: the context is retained while it is current.
        let gpu = unsafe {
            (cuda.cuDevicePrimaryCtxRetain)(&mut theirs, 1);
            (cuda.cuCtxPushCurrent_v2)(theirs);
            let gpu = Context::current(driver).unwrap().unwrap();
            (cuda.cuCtxPopCurrent_v2)(ptr::null_mut());
            (cuda.cuDevicePrimaryCtxRelease_v2)(1);
            gpu
        };
        assert_eq!((gpu.as_raw(), gpu.device().ordinal()), (theirs, 1));
        do_some_work(&Rig::on(gpu));
    });
}

#[test]
fn synchronising_a_context_ends_all_its_work() {
    with_rig(|rig| {
        let delay = Delay::new(&rig.gpu);
        let events = rig.streams::<2>().map(|stream| {
            delay.queue(&stream, 10);
            stream.record().unwrap()
        });
        rig.gpu.synchronize().unwrap();
        assert!(events.iter().all(|event| event.is_done().unwrap()));
    });
}

fn copy_there_and_back(here: &Rig, there: &Rig) {
    let nv12 = info(Format::Nv12, 5, 3);
    let bytes: Vec<u8> = (0..nv12.packed_size() as u8).collect();
    let (mut original, mut copy) = (here.frame(nv12), there.frame(nv12));
    copy.copy_from(&there.stream, &original).unwrap();
    assert_all(&copy, 0);
    original.map_overwrite().unwrap().copy_from_slice(&bytes);
    copy.copy_from(&there.stream, &original).unwrap();
    original.fill(&here.stream, [0; 4]).unwrap();
    original.copy_from(&here.stream, &copy).unwrap();
    assert_eq!(*original.map_read().unwrap(), bytes);
    assert_eq!(
        original.copy_from(&there.stream, &copy).unwrap_err().kind(),
        ErrorKind::WrongContext
    );
}

#[test]
fn frames_copy_between_contexts() {
    on_device(|device| {
        let [mut here, mut there] =
            [Rig::new(device), Rig::on(Context::new(device, ContextFlags::empty()).unwrap())];
        copy_there_and_back(&here, &there);
        (here.stream, there.stream) =
            (Stream::default_of(&here.gpu).unwrap(), Stream::default_of(&there.gpu).unwrap());
        copy_there_and_back(&here, &there);
        assert!(!device.can_access_peer(device).unwrap());
    });
}

#[test]
fn frames_copy_between_devices_with_or_without_peer_access() {
    for possible in [true, false] {
        let mut config = two_devices();
        config.peer_access = possible;
        on_emulator(config, |driver, _| {
            let [here, there] = [0, 1].map(|ordinal| Rig::new(&driver.device(ordinal).unwrap()));
            assert_eq!(here.gpu.device().can_access_peer(there.gpu.device()).unwrap(), possible);
            for _twice in 0..2 {
                let enabled = here.gpu.enable_peer_access(&there.gpu).map_err(|error| error.kind());
                assert_eq!(enabled, if possible { Ok(()) } else { Err(ErrorKind::Unsupported) });
            }
            copy_there_and_back(&here, &there);
        });
    }
}

#[test]
fn a_registrys_first_answer_stays() {
    on_emulator(two_devices(), |driver, _| {
        let registry = ContextRegistry::new(driver);
        assert_eq!(registry.find(None), None);
        let supplied = Context::new(&driver.device(1).unwrap(), ContextFlags::empty()).unwrap();
        registry.supply(&supplied).unwrap();
        assert_eq!(
            registry.get(Some(0)).unwrap(),
            driver.device(0).unwrap().primary_context().unwrap()
        );
        assert_eq!(
            [None, Some(1)].map(|device| registry.get(device).unwrap()),
            [supplied.clone(), supplied.clone()]
        );

        registry.supply(&supplied).unwrap();
        assert!(registry.supply(&supplied.device().primary_context().unwrap()).is_err());
        assert!(registry.get(Some(2)).is_err());
    });
}

#[test]
#[ignore = "needs a GPU"]
fn the_global_registry_shares_the_primary_context() {
    assert_eq!(ContextRegistry::global().unwrap().get(None).unwrap(), Context::primary(0).unwrap());
}

#[test]
fn opening_and_closing_leaves_nothing_even_when_it_fails_midway() {
    on_emulator(Config::default(), |driver, emulator| {
        let (device, gray) = (driver.device(0).unwrap(), info(Format::Gray8, 2, 2));
        let session = || -> cuda_video::Result<()> {
            let gpu = Context::new(&device, ContextFlags::empty())?;
            let (stream, pool) = (Stream::new(&gpu)?, FramePool::new(&gpu, gray, 2)?);
            let mut source = Frame::with_allocator(&gpu, gray, &ExportableAllocator)?;
            source.upload(&stream, &[1; 4])?;
            source.texture(0, cuda_video::Sampling::Linear)?;
            let mut copy = pool.acquire()?;
            copy.copy_from(&stream, &source)?;
            copy.map_read().map(drop)
        };
        let steps = [
            "cuCtxCreate_v2",
            "cuStreamCreateWithPriority",
            "cuStreamGetId",
            "cuMemCreate",
            "cuMemAddressReserve",
            "cuMemMap",
            "cuMemSetAccess",
            "cuEventCreate",
            "cuEventRecord",
            "cuMemHostAlloc",
            "cuMemcpy3DAsync_v2",
            "cuTexObjectCreate",
            "cuMemAlloc_v2",
        ];
        for round in 0..1000 {
            if round % 2 == 1 {
                emulator.fail_call(
                    Some(steps[round / 2 % steps.len()]),
                    0,
                    CUresult::CUDA_ERROR_OUT_OF_MEMORY,
                );
            }
            assert_eq!(
                session().map_err(|error| error.kind()).err(),
                (round % 2 == 1).then_some(ErrorKind::OutOfMemory)
            );
            assert_eq!(emulator.live_objects(), [""; 0], "round {round}");
        }
    });
}

#[test]
fn everyone_who_asks_for_a_primary_context_shares_its_thread() {
    on_device(|device| {
        let contexts = [(); 2].map(|()| device.primary_context().unwrap());
        let [first, second] = contexts.each_ref().map(|context| {
            let (sender, receiver) = mpsc::channel();
            let report = move |_| sender.send(thread::current().id()).unwrap();
            Stream::new(context).unwrap().on_done(report).unwrap();
            receiver.recv().unwrap()
        });
        assert_eq!(first, second);
    });
}
