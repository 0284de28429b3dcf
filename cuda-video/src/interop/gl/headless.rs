//! GL contexts that need no window or display, through EGL.

use std::ffi::{CStr, c_void};

use glutin::api::egl::context::PossiblyCurrentContext;
use glutin::api::egl::device::Device as EglDevice;
use glutin::api::egl::display::Display;
use glutin::config::{ConfigSurfaceTypes, ConfigTemplateBuilder};
use glutin::context::{ContextApi, ContextAttributesBuilder, Version};
use glutin::error::ErrorKind::NotFound;
use glutin::prelude::{GlDisplay, PossiblyCurrentGlContext};

use super::{DeviceList, devices};
use crate::error::log;
use crate::{Device, Error, Result};

/// An OpenGL context of version 3.3 or later with no window. It is current on the thread that made it,
/// and draws into framebuffer objects. Any other context stops being current, even if making this fails.
#[derive(Debug)]
pub struct Headless {
    context: PossiblyCurrentContext,
    display: Display,
}

impl Headless {
    /// Makes a context on the GPU that is CUDA's `device`.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if EGL is not installed, or cannot make such a context on that
    /// GPU.
    pub fn new(device: &Device) -> Result<Self> {
        let is_on_it = || {
            devices(device.driver(), DeviceList::All).is_ok_and(|devices| devices.contains(device))
        };
        Self::first_where(is_on_it).map_err(|error| {
            error.with_detail(&format!("It had to be on GPU {}.", device.ordinal()))
        })
    }

    /// Makes a context on the first device that EGL can use, which may be Mesa's software one.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if EGL is not installed, or cannot make such a context on any
    /// device.
    pub fn any() -> Result<Self> {
        Self::first_where(|| true)
    }

    /// Finds a GL function, for a loader or for [`Gl::new`](super::Gl::new).
    pub fn proc_address(&self, name: &CStr) -> *const c_void {
        self.display.get_proc_address(name)
    }

    fn first_where(suits: impl Fn() -> bool) -> Result<Self> {
        let failed = |why: &dyn std::fmt::Display| {
            Error::unsupported(format!(
                "cannot make a headless OpenGL context: {why}. Install libEGL; in a container, put `graphics` in NVIDIA_DRIVER_CAPABILITIES"
            ))
        };
        let mut why = "no EGL device is the right one".to_owned();
        for device in EglDevice::query_devices().map_err(|error| failed(&error))? {
            match Self::on(&device) {
                Ok(headless) if suits() => return Ok(headless),
                Ok(_) => {}
                Err(error) => why = error.to_string(),
            }
        }
        Err(failed(&why))
    }

    fn on(device: &EglDevice) -> glutin::error::Result<Self> {
        // By default only configurations that can draw to a window would match.
        let template =
            ConfigTemplateBuilder::new().with_surface_type(ConfigSurfaceTypes::empty()).build();
        let attributes = ContextAttributesBuilder::new()
            .with_context_api(ContextApi::OpenGl(Some(Version::new(3, 3))))
            .build(None);
        // SAFETY: no window or native display is involved, so there is no handle that could dangle.
        unsafe {
            let display = Display::with_device(device, None)?;
            let config = display.find_configs(template)?.next().ok_or(NotFound)?;
            let context =
                display.create_context(&config, &attributes)?.make_current_surfaceless()?;
            Ok(Self { context, display })
        }
    }
}

impl Drop for Headless {
    fn drop(&mut self) {
        // EGL keeps a context for as long as it is current.
        if self.context.is_current() {
            log(self
                .context
                .make_not_current_in_place()
                .map_err(|error| Error::unsupported(error.to_string())));
        }
    }
}
