//! Loading and starting the driver.

use std::ffi::{CStr, c_void};
use std::fmt;
use std::sync::{Arc, OnceLock};

use cuda_sys::{CUcontext, CUevent, CUresult, DRIVER_LIBRARY, DriverApi, LoadError};

use super::Device;
use super::context::LiveContexts;
use crate::{Error, ErrorKind, Result};

/// A version of CUDA, or a device's compute capability.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    /// The number before the dot.
    pub major: u32,
    /// The number after the dot.
    pub minor: u32,
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// A started CUDA driver. Clones share it.
///
/// ```
/// use cuda_video::Driver;
///
/// # /*
/// let driver = Driver::load()?;
/// # */ let driver = Driver::emulated(&cuda_video::emulator::Emulator::new())?;
/// assert!(driver.version()?.major >= 12);
/// for device in driver.devices()? {
///     println!("GPU {}: {}", device.ordinal(), device.name()?);
/// }
/// # Ok::<(), cuda_video::Error>(())
/// ```
#[derive(Clone)]
pub struct Driver(Arc<Functions>);

static SYSTEM: OnceLock<Driver> = OnceLock::new();

/// Finds an export by name, or gives null.
type Exports = Box<dyn Fn(&CStr) -> *const c_void + Send + Sync>;

/// The type of `cuCtxRecordEvent` and `cuCtxWaitEvent`.
pub(super) type ContextEventCall = unsafe extern "C" fn(CUcontext, CUevent) -> CUresult;

struct Functions {
    api: DriverApi,
    /// `cuCtxRecordEvent` and `cuCtxWaitEvent`, from driver 555 on. A `DriverApi` generated from a toolkit before 12.5
    /// has no fields for them.
    context_events: [Option<ContextEventCall>; 2],
    contexts: LiveContexts,
    /// Looks up further exports, and keeps their implementation, such as an emulator, alive.
    _exports: Exports,
}

impl Driver {
    /// Loads and starts NVIDIA's driver.
    ///
    /// After the first success, every call returns the same driver.
    ///
    /// # Errors
    ///
    /// [`NoDriver`](crate::ErrorKind::NoDriver) only if no driver is installed.
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if the driver is older than 525, or sees no GPU.
    #[doc(alias = "gst_cuda_load_library", alias = "cuInit")]
    pub fn load() -> Result<Self> {
        if let Some(driver) = SYSTEM.get() {
            return Ok(driver.clone());
        }
        // SAFETY: the library of that name is NVIDIA's driver, and it is never unloaded.
        let driver = unsafe {
            Self::from_exports(Box::new(
                cuda_sys::open_library(DRIVER_LIBRARY.as_ref()).map_err(explain)?,
            ))
        }?;
        Ok(SYSTEM.get_or_init(|| driver).clone())
    }

    /// # Safety
    ///
    /// The exports keep the driver's contracts for as long as the closure lives.
    pub(crate) unsafe fn from_exports(exports: Exports) -> Result<Self> {
        // SAFETY: by this function's contract.
        let api = unsafe { DriverApi::from_fn(&exports) }.map_err(explain)?;
        // SAFETY: each export is null, or has the type that cuda.h gives it.
        let context_events = [c"cuCtxRecordEvent", c"cuCtxWaitEvent"].map(|name| unsafe {
            std::mem::transmute::<*const c_void, Option<ContextEventCall>>(exports(name))
        });
        let contexts = LiveContexts::default();
        let driver = Self(Arc::new(Functions { api, context_events, contexts, _exports: exports }));
        // SAFETY: zero is the only valid value of the flags.
        unsafe { call!(driver, cuInit(0)) }?;
        Ok(driver)
    }

    /// The newest version of CUDA that the driver supports.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn version(&self) -> Result<Version> {
        // SAFETY: the call only writes its result.
        let version = unsafe { get!(self, cuDriverGetVersion(_)) }?.cast_unsigned();
        Ok(Version { major: version / 1000, minor: version % 1000 / 10 })
    }

    /// Every device. This starts none of them.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn devices(&self) -> Result<Vec<Device>> {
        (0..self.device_count()?).map(|ordinal| Device::open(self, ordinal)).collect()
    }

    /// The device with this number, from 0.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if there is no such device.
    pub fn device(&self, ordinal: u32) -> Result<Device> {
        match self.device_count()? {
            count if ordinal < count => Device::open(self, ordinal),
            count => {
                Err(Error::invalid(format!("there is no GPU {ordinal}: the driver sees {count}")))
            }
        }
    }

    /// The device that Vulkan, Direct3D or another process knows by `uuid`.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if no device that CUDA sees has this UUID.
    pub fn device_with_uuid(&self, uuid: [u8; 16]) -> Result<Device> {
        for device in self.devices()? {
            if device.uuid()? == uuid {
                return Ok(device);
            }
        }
        Err(Error::invalid(format!(
            "CUDA sees no GPU with the UUID {:032x}",
            u128::from_be_bytes(uuid)
        )))
    }

    /// The raw functions.
    pub fn api(&self) -> &DriverApi {
        &self.0.api
    }

    /// The raw OpenGL functions, valid while this driver lives.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if the driver lacks one of the required OpenGL functions.
    #[cfg(feature = "gl")]
    pub fn gl_api(&self) -> Result<cuda_gl_sys::GlApi> {
        // SAFETY: they are the driver's exports.
        unsafe { cuda_gl_sys::GlApi::from_fn(&self.0._exports) }.map_err(explain)
    }

    /// Whether this is the system's driver, which NVIDIA's other libraries call, and not an emulator.
    #[cfg(feature = "decode")]
    pub(crate) fn is_system(&self) -> bool {
        SYSTEM.get() == Some(self)
    }

    /// `cuCtxRecordEvent` and `cuCtxWaitEvent`, if the driver has them.
    pub(super) fn context_events(&self) -> [Option<ContextEventCall>; 2] {
        self.0.context_events
    }

    pub(super) fn live_contexts(&self) -> &LiveContexts {
        &self.0.contexts
    }

    /// The device of the thread's current context.
    pub(super) fn current_device(&self) -> Result<Device> {
        // SAFETY: the call only writes its result.
        let raw = unsafe { get!(self, cuCtxGetDevice(_)) }?;
        let device = self.devices()?.into_iter().find(|device| device.as_raw() == raw);
        device.ok_or_else(|| Error::invalid("the context's device is not one of the driver's"))
    }

    /// Fails unless `other` is this driver. `what` names the object that belongs to `other`, for the message. Only
    /// emulators can differ.
    pub(crate) fn require_same(&self, other: &Self, what: &str) -> Result<()> {
        if self == other {
            Ok(())
        } else {
            Err(Error::new(
                ErrorKind::WrongContext,
                format!("the {what} belongs to another driver"),
            ))
        }
    }

    fn device_count(&self) -> Result<u32> {
        // SAFETY: the call only writes its result.
        Ok(unsafe { get!(self, cuDeviceGetCount(_)) }?.cast_unsigned())
    }
}

impl PartialEq for Driver {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
            || std::ptr::fn_addr_eq(self.api().cuInit, other.api().cuInit)
    }
}

impl Eq for Driver {}

impl fmt::Debug for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Driver").finish_non_exhaustive()
    }
}

fn explain(error: LoadError) -> Error {
    match error {
        LoadError::NotFound { .. } => Error::new(
            ErrorKind::NoDriver,
            format!(
                "{error}. Install NVIDIA's driver; in a container, pass the GPU in and put \
                     `compute` in NVIDIA_DRIVER_CAPABILITIES"
            ),
        ),
        LoadError::MissingSymbol(_) => Error::unsupported(format!(
            "NVIDIA's driver is too old, as {error}. Install 525 or later"
        )),
        _ => Error::new(ErrorKind::Other, format!("{error}. Reinstall NVIDIA's driver")),
    }
    .with_source(error)
}

#[cfg(test)]
#[test]
fn an_absent_driver_names_the_cure() {
    // SAFETY: there is no such library.
    let error = explain(unsafe { DriverApi::open("libcuda-absent.so.1") }.unwrap_err());
    assert_eq!(error.kind(), ErrorKind::NoDriver);
    assert!(error.to_string().contains("NVIDIA_DRIVER_CAPABILITIES"), "{error}");
}
