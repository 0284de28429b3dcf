//! Conversion. Each source and its destination make a `Task`, and tasks of one `Kind` share a kernel launch.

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
