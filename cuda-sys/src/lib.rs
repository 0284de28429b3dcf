//! The CUDA driver API and NVRTC: types generated from NVIDIA's headers, and tables of functions
//! that are loaded at run time. Nothing links against CUDA, so a program builds and starts on a
//! machine without it.
//!
//! The bindings cover a subset of CUDA 12.0. A newer toolkit may add constants and fields, so build
//! structs from `Default`. C enums are integer newtypes, so an unknown code is an ordinary value.
//!
//! ```no_run
//! // SAFETY: the library of that name is NVIDIA's driver.
//! let cuda = unsafe { cuda_sys::DriverApi::open(cuda_sys::DRIVER_LIBRARY) }?;
//! // SAFETY: zero is the only valid value of the flags.
//! assert_eq!(unsafe { (cuda.cuInit)(0) }, cuda_sys::CUresult::CUDA_SUCCESS);
//! # Ok::<(), cuda_sys::LoadError>(())
//! ```

mod functions;
mod nvrtc;
mod table;

#[allow(missing_docs, missing_debug_implementations, nonstandard_style, clippy::all)]
#[allow(clippy::undocumented_unsafe_blocks)]
mod bindings {
    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
}

pub use bindings::*;
pub use functions::{DRIVER_LIBRARY, DriverApi};
pub use nvrtc::NvrtcApi;
pub use table::{LoadError, Nullable, open_library};

/// The default stream, which waits for every blocking stream of its context.
pub const CU_STREAM_LEGACY: CUstream = std::ptr::without_provenance_mut(1);
/// A different stream on each thread.
pub const CU_STREAM_PER_THREAD: CUstream = std::ptr::without_provenance_mut(2);

/// Where the types came from: `bindgen` over a toolkit's headers, or the `committed` copy.
pub const BINDINGS_ROUTE: &str = env!("BINDINGS_ROUTE");
