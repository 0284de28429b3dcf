//! Video files: Y4M, raw frames and PNG, compressed video as input, and NumPy arrays as output.

mod clip;
mod contents;
mod input;
mod location;
mod npy;
mod originals;
mod output;
mod packed;
mod pattern;
mod pictures;
mod png;
mod png_colour;
mod sequence;
mod staging;
mod y4m;

pub(crate) use clip::{Clip, Ratio, Size};
pub(crate) use contents::{CompressedOptions, Contents, Opened};
pub(crate) use input::Input;
pub(crate) use location::{Kind, Location};
pub(crate) use output::Output;
pub(crate) use packed::{DEFAULT_RATE, RawOptions};
pub(crate) use sequence::Leftovers;
