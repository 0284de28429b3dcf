//! NVDEC, the video decoder in NVIDIA's driver, on the types of [`cuda_sys`] and loaded the same way.
//!
//! The types come from FFmpeg's MIT-licensed nv-codec-headers, 11.1 or later. Newer headers add
//! constants and fields, so build structs from `Default`.
//!
//! ```no_run
//! // SAFETY: the library of that name is NVIDIA's.
//! let nvdec = unsafe { cuvid_sys::CuvidApi::open(cuvid_sys::CUVID_LIBRARY) }?;
//! # Ok::<(), cuda_sys::LoadError>(())
//! ```

mod functions;

#[allow(missing_docs, missing_debug_implementations, nonstandard_style, clippy::all)]
#[allow(unnecessary_transmutes, unsafe_op_in_unsafe_fn, clippy::undocumented_unsafe_blocks)]
mod bindings {
    use cuda_sys::{CUcontext, CUresult, CUstream};

    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
}

pub use bindings::*;
pub use functions::{CUVID_LIBRARY, CuvidApi};

/// Where the types came from: `bindgen` over installed headers, or the `committed` copy.
pub const BINDINGS_ROUTE: &str = env!("BINDINGS_ROUTE");
