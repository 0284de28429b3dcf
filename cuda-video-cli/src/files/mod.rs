//! Video files: Y4M, raw frames and PNG, compressed video as input, and NumPy arrays as output.

mod clip;
mod contents;
mod fetch;
mod indexer;
mod input;
mod location;
mod npy;
mod originals;
mod output;
mod packed;
mod pattern;
mod peeked;
mod pictures;
mod pixels;
mod png;
mod png_colour;
mod sequence;
mod shot;
mod staging;
mod straight;
mod walk;
mod y4m;

pub(crate) use clip::{Clip, Ratio, Size, Sizing};
pub(crate) use contents::{CompressedOptions, Contents, Opened};
pub(crate) use fetch::Seek;
pub(crate) use input::{Input, Purpose, Shots};
pub(crate) use location::{Kind, Location, NAME};
pub(crate) use originals::Originals;
pub(crate) use output::Output;
pub(crate) use packed::{DEFAULT_RATE, RawOptions};
pub(crate) use sequence::Leftovers;
pub(crate) use shot::Shot;
