//! Our own kernels: their table, and how they are specialised, kept and launched. Nothing here knows what a kernel
//! does. docs/kernels.md has the design.

pub(crate) mod abi;
mod cache;
mod gpu;
mod launcher;
mod lists;
mod specialiser;
mod table;

pub(crate) use cache::Cache;
pub(crate) use gpu::Gpu;
pub(crate) use launcher::{Jobs, Launcher, Plan};
#[cfg(feature = "emulator")]
pub(crate) use table::EMULATED;
pub(crate) use table::{DEINTERLACE, SAME_SIZE, SCALE, SHAPES, V210};
