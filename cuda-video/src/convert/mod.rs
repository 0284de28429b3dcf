//! Conversion: each source and its destination make a task, and tasks of one kind share a launch.

mod abi;
mod axis;
mod buffers;
mod cache;
mod colours;
mod converter;
mod job;
mod kernel;
mod launcher;
mod ptx;
mod same_size;
mod scale;
mod scale_bytes;
mod task;

pub use converter::{Converter, Region};
