//! Conversion: each source and its destination make a task, and tasks of one kind share the plan of a launch.

mod axis;
mod colours;
mod compose;
mod converter;
mod filter;
mod layer;
mod pq_table;
mod same_size;
mod scale;
mod shapes;
mod task;
mod tone_curve;
mod v210;

pub use converter::Converter;
pub use layer::{Blend, Layer};
