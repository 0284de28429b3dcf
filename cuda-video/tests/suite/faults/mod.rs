//! What happens when the driver fails.

mod alone;
mod operations;

use cuda_video::emulator::{Config, Emulator};
use cuda_video::sys::CUresult;
use cuda_video::{Driver, ErrorKind, Result};

use crate::support::{Rig, leaks};

/// The calls that make a context current. A drop makes them again if they fail.
const ENTERING: [&str; 2] = ["cuCtxPushCurrent_v2", "cuThreadExchangeStreamCaptureMode"];

/// Parts of the names of the calls that any drop makes. A drop can only log their failure.
const IN_DROPS: [&str; 7] =
    ["Free", "Destroy", "Release", "cuMemUnmap", "Unregister", "Pop", "cuEventQuery"];

/// Those of a drop that has a stream wait. If they fail, it waits itself.
pub(crate) const IN_ORDERED_DROPS: [&str; 4] =
    ["cuEventCreate", "cuEventRecord", "cuStreamIsCapturing", "cuStreamWaitEvent"];

/// Fails each driver call of `operation`, and of the drops after it, in turn: with no memory, and with a lost
/// device. The operation checks its own result. It must not panic, race or leak, and after running out of
/// memory it must work on the same objects.
pub(crate) fn sweep<T>(
    objects: impl Fn(&Rig) -> T,
    operation: impl Fn(&Rig, &mut T) -> Result<()>,
) {
    sweep_excusing(&[], objects, operation);
}

/// As [`sweep`], for an operation that may succeed although one of these calls has failed.
pub(crate) fn sweep_excusing<T>(
    excused: &[&str],
    objects: impl Fn(&Rig) -> T,
    operation: impl Fn(&Rig, &mut T) -> Result<()>,
) {
    let excused = [excused, &ENTERING, &IN_DROPS].concat();
    let may_go_unreported = |call: &str| excused.iter().any(|part| call.contains(part));
    let mut config = Config::default();
    (config.devices, config.gl_interop, config.inert_semaphores) = (2, true, true);
    for (code, kind) in [
        (CUresult::CUDA_ERROR_OUT_OF_MEMORY, ErrorKind::OutOfMemory),
        (CUresult::CUDA_ERROR_ILLEGAL_ADDRESS, ErrorKind::DeviceLost),
    ] {
        let mut errors = 0;
        for skip in 0.. {
            let emulator = Emulator::with_config(config.clone());
            let driver = Driver::emulated(&emulator).unwrap();
            let rig = Rig::new(&driver.device(0).unwrap());
            let mut objects = objects(&rig);
            emulator.fail_call(None, skip, code);
            let outcome = operation(&rig, &mut objects);
            let place = || format!("{kind:?} in call {skip}, {:?}", emulator.failed_call());
            match &outcome {
                Ok(()) => assert!(
                    emulator.failed_call().is_none_or(may_go_unreported),
                    "no error after {}",
                    place()
                ),
                Err(error) => assert_eq!(error.kind(), kind, "{}: {error}", place()),
            }
            if kind == ErrorKind::OutOfMemory && emulator.failed_call().is_some() {
                operation(&rig, &mut objects)
                    .unwrap_or_else(|error| panic!("after {}: {error}", place()));
            }
            errors += usize::from(outcome.is_err());
            drop((objects, rig));

            if emulator.failed_call().is_none() {
                break;
            }
            assert_eq!(leaks(&emulator), [""; 0], "leaked after {}", place());
            assert_eq!(emulator.violations(), [""; 0], "{}", place());
            assert!(
                driver.current_raw().unwrap().is_null(),
                "a context stayed current after {}",
                place()
            );
        }
        assert!(errors > 0);
    }
}
