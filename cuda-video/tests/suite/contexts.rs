//! Drivers, contexts, streams, events and their errors.

use std::any::Any;
use std::{ptr, thread};

use cuda_video::emulator::Config;
use cuda_video::sys::{CUcontext, CUresult, DriverApi};
use cuda_video::{Driver, ErrorKind, Format, Frame, FramePool, Stream, Version};

use crate::support::{Rig, assert_all, info, on_device, on_emulator, with_emulated_rig, with_rig};

fn current(driver: &Driver) -> CUcontext {
    let mut context = ptr::null_mut();
    // SAFETY: the call only writes its result.
    assert_eq!(unsafe { (driver.api().cuCtxGetCurrent)(&mut context) }, CUresult::CUDA_SUCCESS);
    context
}

fn two_devices() -> Config {
    let mut config = Config::default();
    config.devices = 2;
    config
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
    on_emulator(two_devices(), |driver, _| {
        let theirs = driver.device(0).unwrap().primary_context().unwrap();
        let work = || {
            do_some_work(&Rig::new(&driver.device(1).unwrap()));
            current(driver)
        };
        assert_eq!(theirs.with_pushed(work).unwrap(), theirs.as_raw());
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
            let gpu = device.primary_context().unwrap();
            let (stream, pool) =
                (Stream::new(&gpu).unwrap(), FramePool::new(&gpu, gray, 2).unwrap());
            let mut frame = pool.acquire().unwrap();
            frame.upload(&stream, &[order as u8; 64 * 64]).unwrap();
            pool.acquire().unwrap().copy_from(&stream, &frame).unwrap();

            let mut objects: Vec<Box<dyn Any>> =
                vec![Box::new(gpu), Box::new(stream), Box::new(pool), Box::new(frame)];
            for index in [order % 4, order / 4 % 3, order / 12, 0] {
                objects.remove(index);
            }
            assert_all(&Frame::new(&device.primary_context().unwrap(), gray).unwrap(), 0);
        }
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
                CUresult::CUDA_ERROR_ILLEGAL_ADDRESS,
                ErrorKind::DeviceLost,
                "CUDA_ERROR_ILLEGAL_ADDRESS",
            ),
            (
                CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
                ErrorKind::Unsupported,
                "Update NVIDIA's driver",
            ),
            (CUresult(12_345), ErrorKind::Other, "code 12345"),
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
        }
        do_some_work(rig);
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
    let mut config = Config::default();
    config.missing_exports = DriverApi::OPTIONAL.to_vec();
    on_emulator(config, |driver, _| {
        let device = driver.device(0).unwrap();
        assert_eq!(device.uuid().unwrap_err().kind(), ErrorKind::Unsupported);
        do_some_work(&Rig::new(&device));
    });
}

#[test]
fn an_old_or_absent_driver_names_the_cure() {
    let mut config = Config::default();
    config.missing_exports = vec!["cuStreamGetId"];
    let error = Driver::emulated(&cuda_video::emulator::Emulator::with_config(config)).unwrap_err();
    assert!(error.to_string().contains("cuStreamGetId. Install 525"), "{error}");

    // SAFETY: there is no such library.
    let error =
        cuda_video::Error::from(unsafe { DriverApi::open("libcuda-absent.so.1") }.unwrap_err());
    assert_eq!(error.kind(), ErrorKind::NoDriver);
    assert!(error.to_string().contains("NVIDIA_DRIVER_CAPABILITIES"), "{error}");
}
