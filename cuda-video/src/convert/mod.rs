//! Conversion: each source and its destination make a task, and tasks of one kind share the plan of a launch.

mod axis;
mod colours;
mod converter;
mod filter;
mod pq_table;
mod same_size;
mod scale;
mod task;

pub use converter::{Converter, Region};
