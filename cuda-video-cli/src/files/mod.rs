//! Video files: Y4M and raw frames in; those and PNG out.

mod cicp;
mod clip;
mod input;
mod location;
mod output;
mod png;
mod staging;
mod y4m;

pub(crate) use clip::{Clip, Ratio, Size};
pub(crate) use input::{DEFAULT_RATE, Input, RawOptions};
pub(crate) use location::{Kind, Location};
pub(crate) use output::Output;
