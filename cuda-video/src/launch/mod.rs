//! Modules, and launches of their kernels that take part in the frames' ordering.

mod arguments;
mod module;

pub use arguments::Launch;
pub use module::{Kernel, Module};
