//! The CUDA driver's OpenGL interoperability (`cudaGL.h`), on the types of [`cuda_sys`] and loaded
//! the same way.
//!
//! ```no_run
//! // SAFETY: the library of that name is NVIDIA's driver.
//! let gl = unsafe { cuda_gl_sys::GlApi::open(cuda_sys::DRIVER_LIBRARY) }?;
//! # Ok::<(), cuda_sys::LoadError>(())
//! ```
//!
//! The older calls are bound too. `cuda_video::gl` has the safe call that replaces each:
//!
//! | Older call | Instead |
//! |---|---|
//! | `cuGLCtxCreate` | Any `Context` on the device that `gl::devices` names |
//! | `cuGLInit` | `Gl::new` |
//! | `cuGLRegisterBufferObject` | `Gl::register_buffer` |
//! | `cuGLMapBufferObject`, `cuGLUnmapBufferObject` | `Gl::map` |
//! | `cuGLUnregisterBufferObject` | Dropping the `Resource` |

mod functions;

#[allow(missing_docs, nonstandard_style, clippy::all)]
mod bindings {
    use cuda_sys::*;

    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));

    // The header has these only under `_WIN32`; written out, they are the same on every host.
    pub type HGPUNV = *mut core::ffi::c_void;
    pub type PFN_cuWGLGetDevice_v2020 =
        Option<unsafe extern "C" fn(pDevice: *mut CUdevice_v1, hGpu: HGPUNV) -> CUresult>;
}

pub use bindings::*;
pub use functions::GlApi;

/// Where the types came from: `bindgen` over a toolkit's headers, or the `committed` copy.
pub const BINDINGS_ROUTE: &str = env!("BINDINGS_ROUTE");
