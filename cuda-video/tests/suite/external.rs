//! What the driver is given for each kind of semaphore, including those that need Windows or Tegra.
//! The offsets and numbers are those of cuda.h.

use std::ffi::c_void;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::ptr::without_provenance_mut;
use std::time::Duration;

use cuda_video::emulator::{Config, Emulator};
use cuda_video::external::SemaphoreKind::{Binary, D3d11Fence, D3d12Fence, KeyedMutex, Timeline};
use cuda_video::external::{
    ExternalMemory, Handover, MemoryOptions, NvSciFence, RawSemaphore, Semaphore, Signal, Wait,
};
use cuda_video::sys::CUresult;
use cuda_video::{ErrorKind, Format, Latest};

use crate::support::{Rig, info, on_emulator};

const HANDLE: *mut c_void = without_provenance_mut(0xABC0);

fn with_inert_semaphores(test: impl FnOnce(&Rig, &Emulator)) {
    let config = Config { inert_semaphores: true, ..Config::default() };
    on_emulator(config, |driver, emulator| test(&Rig::new(&driver.device(0).unwrap()), emulator));
}

fn import(rig: &Rig, handle: RawSemaphore) -> cuda_video::Result<Semaphore> {
    // SAFETY: the emulator only records the handle.
    unsafe { Semaphore::import_raw(&rig.gpu, handle, rig.gpu.device().uuid().unwrap()) }
}

/// `len` zeros, but for these 64-bit words.
fn bytes(len: usize, words: &[(usize, u64)]) -> Vec<u8> {
    let mut bytes = vec![0; len];
    words
        .iter()
        .for_each(|&(offset, word)| bytes[offset..offset + 8].copy_from_slice(&word.to_le_bytes()));
    bytes
}

#[test]
fn the_driver_gets_each_payload_at_its_offset_and_zeros_elsewhere() {
    use RawSemaphore::{Kmt, Nt};

    // SAFETY: the emulator only records the address.
    let (fence, skipping) =
        unsafe { (NvSciFence::new(HANDLE), NvSciFence::new(HANDLE).without_memory_sync()) };
    let (value, key) = (
        (Signal::Value(7), Wait::Value(9)),
        (Signal::Key(3), Wait::Key(4, Duration::from_micros(1500))),
    );
    let cases: [(_, _, _, &[_], &[_]); 9] = [
        (Nt(Binary, HANDLE), 2, (Signal::Binary, Wait::Binary), &[], &[]),
        (Kmt(Binary, HANDLE), 3, (Signal::Binary, Wait::Binary), &[], &[]),
        (Nt(D3d12Fence, HANDLE), 4, value, &[(0, 7)], &[(0, 9)]),
        (Nt(D3d11Fence, HANDLE), 5, value, &[(0, 7)], &[(0, 9)]),
        (
            RawSemaphore::NvSciSync(HANDLE),
            6,
            (Signal::Fence(fence), Wait::Fence(fence)),
            &[(8, 0xABC0)],
            &[(8, 0xABC0)],
        ),
        (
            RawSemaphore::NvSciSync(HANDLE),
            6,
            (Signal::Fence(skipping), Wait::Fence(skipping)),
            &[(8, 0xABC0), (72, 1)],
            &[(8, 0xABC0), (72, 2)],
        ),
        (Nt(KeyedMutex, HANDLE), 7, key, &[(16, 3)], &[(16, 4), (24, 2)]),
        (Kmt(KeyedMutex, HANDLE), 8, key, &[(16, 3)], &[(16, 4), (24, 2)]),
        (Nt(Timeline, HANDLE), 10, value, &[(0, 7)], &[(0, 9)]),
    ];
    for (handle, number, (signal, wait), signalled, awaited) in cases {
        with_inert_semaphores(|rig, emulator| {
            let semaphore = import(rig, handle).unwrap();
            semaphore.signal(&rig.stream, signal).unwrap();
            semaphore.wait(&rig.stream, wait).unwrap();
            assert_eq!(
                emulator.semaphore_calls(),
                [
                    bytes(40, &[(0, number), (8, 0xABC0)]),
                    bytes(144, signalled),
                    bytes(144, awaited)
                ],
                "{handle:?}"
            );
        });
    }
}

#[test]
fn a_timeline_never_goes_backwards_and_a_refusal_signals_nothing() {
    with_inert_semaphores(|rig, emulator| {
        let ([other], [a, b]) = (
            rig.streams(),
            [(); 2].map(|()| import(rig, RawSemaphore::Nt(Timeline, HANDLE)).unwrap()),
        );
        Handover::new()
            .signal(&rig.stream, &[(&a, Signal::Value(15)), (&b, Signal::Value(1))])
            .unwrap();
        b.wait(&rig.stream, Wait::Value(30)).unwrap();
        let refusals = [
            a.signal(&other, Signal::Value(1)),
            a.signal(&other, Signal::Value(15)),
            a.signal(&other, Signal::Binary),
            a.wait(&other, Wait::Key(0, Duration::ZERO)),
            Handover::new()
                .signal(&rig.stream, &[(&a, Signal::Value(20)), (&b, Signal::Value(29))]),
            Handover::new().signal(&other, &[(&a, Signal::Value(21)), (&a, Signal::Value(20))]),
            import(rig, RawSemaphore::Kmt(Timeline, HANDLE)).map(drop),
        ];
        assert_eq!(
            refusals.map(|result| result.unwrap_err().kind()),
            [ErrorKind::InvalidArgument; 7]
        );
        assert_eq!(
            (
                emulator.calls("cuSignalExternalSemaphoresAsync"),
                emulator.calls("cuStreamWaitEvent")
            ),
            (1, 0)
        );
        a.signal(&other, Signal::Value(16)).unwrap();
        assert_eq!(emulator.calls("cuStreamWaitEvent"), 1, "a signal waits for the one before");
    });
}

#[test]
fn a_later_wait_does_not_hide_a_higher_one() {
    with_inert_semaphores(|rig, _| {
        let ([other], timeline) =
            (rig.streams(), import(rig, RawSemaphore::Nt(Timeline, HANDLE)).unwrap());
        timeline.wait(&rig.stream, Wait::Value(30)).unwrap();
        for stream in [&rig.stream, &other] {
            timeline.wait(stream, Wait::Value(5)).unwrap();
            timeline.signal(&rig.stream, Signal::Value(30)).unwrap_err();
        }
        timeline.signal(&rig.stream, Signal::Value(31)).unwrap();
    });
}

#[test]
fn a_handover_flushes_the_host_side_and_makes_it_stale() {
    with_inert_semaphores(|rig, _| {
        let (semaphore, mut frame) = (
            import(rig, RawSemaphore::Nt(Binary, HANDLE)).unwrap(),
            rig.frame(info(Format::Gray8, 1, 1)),
        );
        frame.map_overwrite().unwrap()[0] = 5;
        Handover::new()
            .frame(&mut frame)
            .signal(&rig.stream, &[(&semaphore, Signal::Binary)])
            .unwrap();
        assert_eq!((frame.latest(), frame.map_read().unwrap()[0]), (Latest::Device, 5));
        Handover::new().frame(&mut frame).wait(&rig.stream, &[(&semaphore, Wait::Binary)]).unwrap();
        assert_eq!(frame.latest(), Latest::Device);
    });
}

/// A pipe's reader sees its end once the writer is closed, and Rust aborts if it is closed twice.
#[test]
fn a_descriptor_is_closed_once_whatever_happens() {
    with_inert_semaphores(|rig, emulator| {
        let device = rig.gpu.device().uuid().unwrap();
        assert_eq!(rig.gpu.driver().device_with_uuid(device).unwrap(), *rig.gpu.device());
        let attempt = |import: &dyn Fn(OwnedFd) -> cuda_video::Result<()>| {
            let (mut reader, writer) = std::io::pipe().unwrap();
            let result = import(writer.into());
            assert_eq!(reader.read(&mut [0]).unwrap(), 0);
            result
        };
        let semaphore = |kind, device| {
            attempt(&|handle| Semaphore::import(&rig.gpu, handle, kind, device).map(drop))
        };
        semaphore(Timeline, device).unwrap();
        semaphore(KeyedMutex, device).unwrap_err();
        emulator.fail_call(Some("cuImportExternalSemaphore"), 0, CUresult::CUDA_ERROR_UNKNOWN);
        semaphore(Binary, device).unwrap_err();

        let error = semaphore(Binary, [0x11; 16]).unwrap_err().to_string();
        assert!(
            error.contains(&"11".repeat(16))
                && error.contains(&format!("{:032x}", u128::from_be_bytes(device))),
            "{error}"
        );
        let options = MemoryOptions { size: 1, dedicated: false, device_uuid: device };
        // SAFETY: the emulator imports no memory.
        let memory =
            |handle| unsafe { ExternalMemory::import(&rig.gpu, handle, options) }.map(drop);
        assert_eq!(attempt(&memory).unwrap_err().kind(), ErrorKind::Unsupported);
    });
}
