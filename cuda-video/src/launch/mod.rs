//! Modules, and launches of their kernels that take part in the frames' ordering.

mod arguments;
mod module;
mod parameters;

pub use arguments::Launch;
pub use module::{Kernel, Module};
