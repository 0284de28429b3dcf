//! Deinterlacing: makes a whole picture from each field and the two fields on either side of it.

mod deinterlacer;
mod plan;

pub use deinterlacer::{Deinterlacer, FieldRate};
pub use plan::Field;
