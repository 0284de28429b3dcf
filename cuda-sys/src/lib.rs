//! The CUDA driver API and NVRTC: every function, type and constant of `cuda.h` and `nvrtc.h`. The
//! functions are in tables that are loaded at run time, so a program builds and starts on a machine
//! without CUDA.
//!
//! ```no_run
//! use cuda_sys::{CUresult, DRIVER_LIBRARY, DriverApi};
//!
//! // SAFETY: the library of that name is NVIDIA's driver.
//! let cuda = unsafe { DriverApi::open(DRIVER_LIBRARY) }?;
//! // SAFETY: zero is the only valid value of the flags.
//! assert_eq!(unsafe { cuda.cuInit(0) }, CUresult::CUDA_SUCCESS);
//! # Ok::<(), cuda_sys::LoadError>(())
//! ```
//!
//! `examples/graph.rs` is a whole program.
//!
//! # Functions
//!
//! [`DriverApi`] and [`NvrtcApi`] have a method for each function, whose docs say which version of CUDA
//! brought it. If the library lacks the function, the method returns an error. The field of the same name
//! holds the function's address, and tells beforehand whether there is one.
//!
//! Each has the name that the library exports: `cuMemAlloc_v2`, not `cuMemAlloc`. In C the plain name is
//! a macro, whose meaning changes between toolkits. Names that end in `_ptds` or `_ptsz` take the null
//! stream to be [`CU_STREAM_PER_THREAD`].
//!
//! # Types
//!
//! They are those of the installed toolkit, or else of CUDA 13.0; [`CUDA_VERSION`] says which. A newer
//! toolkit may add constants and fields, so build structs from `Default`. C enums are integer newtypes,
//! so an unknown code is an ordinary value.

mod location;
mod table;

#[allow(missing_docs, missing_debug_implementations, nonstandard_style, clippy::all)]
#[allow(unnecessary_transmutes, unsafe_op_in_unsafe_fn, clippy::undocumented_unsafe_blocks)]
mod bindings {
    use crate::api;

    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
}

pub use bindings::*;
pub use table::{LoadError, Nullable, open_library};

/// The file name of NVIDIA's driver library on this platform.
pub const DRIVER_LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// Where the bindings came from: `bindgen` over a toolkit's headers, or the `committed` copy.
pub const BINDINGS_ROUTE: &str = env!("BINDINGS_ROUTE");
