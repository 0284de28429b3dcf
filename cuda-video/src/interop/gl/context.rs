//! A GL context paired with a CUDA one.

use std::ffi::{CStr, c_void};
use std::fmt;
use std::rc::Rc;

use cuda_gl_sys::{CUGLDeviceList, GlApi};

use super::functions::Functions;
use crate::{Context, Converter, Device, Driver, Error, ErrorKind, Result};

/// Which of the GPUs behind a GL context to list. They differ only with SLI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DeviceList {
    /// All the GPUs.
    All,
    /// The GPUs that render the current frame.
    CurrentFrame,
    /// The GPUs that will render the next frame.
    NextFrame,
}

/// The CUDA devices behind the thread's current GL context.
///
/// # Errors
///
/// The driver's error, usually [`Unsupported`](crate::ErrorKind::Unsupported) or [`Other`](crate::ErrorKind::Other), if
/// no GL context is current or if it is another vendor's.
#[doc(alias = "cuGLGetDevices")]
pub fn devices(driver: &Driver, list: DeviceList) -> Result<Vec<Device>> {
    let list = match list {
        DeviceList::All => CUGLDeviceList::CU_GL_DEVICE_LIST_ALL,
        DeviceList::CurrentFrame => CUGLDeviceList::CU_GL_DEVICE_LIST_CURRENT_FRAME,
        DeviceList::NextFrame => CUGLDeviceList::CU_GL_DEVICE_LIST_NEXT_FRAME,
    };
    let mut devices = driver.devices()?;
    let (mut raw, mut count) = (vec![0; devices.len()], 0);
    // SAFETY: the list has the room that is stated.
    let status = unsafe {
        (driver.gl_api()?.cuGLGetDevices_v2)(&mut count, raw.as_mut_ptr(), raw.len() as u32, list)
    };
    driver.check("cuGLGetDevices", status)?;
    raw.truncate(count as usize);
    devices.retain(|device| raw.contains(&device.as_raw()));
    Ok(devices)
}

/// The thread's GL context, paired with a CUDA context. Clones share it.
///
/// ```no_run
/// use cuda_video::Context;
/// use cuda_video::gl::{Gl, Headless};
///
/// let gpu = Context::primary(0)?;
/// let headless = Headless::new(gpu.device())?;
/// // SAFETY: the headless context is current, and outlives `gl`.
/// let gl = unsafe { Gl::new(&gpu, |name| headless.proc_address(name)) }?;
/// gl.probe()?;
/// # Ok::<(), cuda_video::Error>(())
/// ```
#[derive(Clone)]
pub struct Gl(pub(super) Rc<Shared>);

#[derive(Clone)]
pub(super) struct Shared {
    pub(super) gpu: Context,
    pub(super) api: GlApi,
    pub(super) functions: Functions,
    /// Outlives each set of textures, so that a window can be resized without loading kernels again.
    pub(super) converter: Rc<Converter>,
    renderer: String,
    interop: Result<()>,
}

impl Gl {
    /// Pairs the thread's current GL context with `gpu`. `load` finds GL functions by name, as for any GL loader.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if no GL context is current.
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if `load` lacks OpenGL 3's functions. A context that cannot share
    /// memory with CUDA is no error here: see [`probe`](Self::probe).
    ///
    /// # Safety
    ///
    /// `load` gives the functions of the current GL context. That context is current again whenever
    /// this value, or anything made from it, is used or dropped.
    pub unsafe fn new(gpu: &Context, load: impl FnMut(&CStr) -> *const c_void) -> Result<Self> {
        // SAFETY: by this function's contract.
        let functions = unsafe { Functions::from_fn(load) };
        let functions = functions
            .map_err(|error| Error::unsupported(format!("OpenGL 3 is needed, and {error}")))?;
        // SAFETY: by this function's contract.
        let renderer = unsafe { functions.renderer() }
            .ok_or_else(|| Error::invalid("no OpenGL context is current on this thread"))?;
        let api = gpu.driver().gl_api()?;

        let elsewhere =
            |why: String| Err(Error::unsupported(format!("OpenGL runs on `{renderer}`, {why}")));
        let ours = gpu.device().ordinal();
        let interop = match gpu.with_pushed(|| devices(gpu.driver(), DeviceList::All))?.as_deref() {
            Ok(devices) if devices.contains(gpu.device()) => Ok(()),
            Ok([other, ..]) => elsewhere(format!(
                "which is GPU {}, and the CUDA context is on GPU {ours}",
                other.ordinal()
            )),
            Ok([]) => elsewhere("which CUDA cannot see".into()),
            Err(error)
                if matches!(error.kind(), ErrorKind::OutOfMemory | ErrorKind::DeviceLost) =>
            {
                return Err(error.clone());
            }
            Err(error) => elsewhere(format!("which CUDA cannot share memory with ({error})")),
        };
        let converter = Rc::new(Converter::new(gpu));
        Ok(Self(Rc::new(Shared { gpu: gpu.clone(), api, functions, converter, renderer, interop })))
    }

    /// Checks that GL objects can be registered with CUDA.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if GL does not run on the CUDA context's GPU, in which case the
    /// message names the renderer, or after [`without_interop`](Self::without_interop).
    pub fn probe(&self) -> Result<()> {
        self.0.interop.clone()
    }

    /// The same pair, with [`Textures`](super::Textures) always copying through the host.
    #[must_use]
    pub fn without_interop(&self) -> Self {
        Self(Rc::new(Shared {
            interop: Err(Error::unsupported("interoperability was turned off")),
            ..Shared::clone(&self.0)
        }))
    }

    /// The GL renderer's name.
    pub fn renderer(&self) -> &str {
        &self.0.renderer
    }

    /// The CUDA context.
    pub fn context(&self) -> &Context {
        &self.0.gpu
    }
}

impl fmt::Debug for Gl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gl")
            .field("renderer", &self.renderer())
            .field("context", self.context())
            .finish()
    }
}
