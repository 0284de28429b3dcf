//! The CUDA driver's OpenGL interoperability (`cudaGL.h`), on the types of [`cuda_sys`] and loaded
//! the same way.
//!
//! ```no_run
//! // SAFETY: the library of that name is NVIDIA's driver.
//! let gl = unsafe { cuda_gl_sys::GlApi::open(cuda_sys::DRIVER_LIBRARY) }?;
//! # Ok::<(), cuda_sys::LoadError>(())
//! ```
//!
//! The calls that NVIDIA has deprecated are bound too. `cuda_video::gl` has the safe call that replaces each:
//!
//! | Older call | Instead |
//! |---|---|
//! | `cuGLCtxCreate` | Any `Context` on the device that `gl::devices` names |
//! | `cuGLInit` | `Gl::new` |
//! | `cuGLRegisterBufferObject` | `Gl::register_buffer` |
//! | `cuGLMapBufferObject`, `cuGLUnmapBufferObject`, and their `Async` forms | `Gl::map` |
//! | `cuGLSetBufferObjectMapFlags` | `Resource::set_map_flags` |
//! | `cuGLUnregisterBufferObject` | Dropping the `Resource` |

#[allow(missing_docs, nonstandard_style, clippy::all)]
mod bindings {
    use cuda_sys::*;

    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
}

pub use bindings::*;

/// Where the bindings came from: `bindgen` over a toolkit's headers, or the `committed` copy.
pub const BINDINGS_ROUTE: &str = env!("BINDINGS_ROUTE");
