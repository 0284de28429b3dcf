//! Whole files: a demuxer and a decoder, joined.

mod file;
mod frames;

pub use file::{Damage, FileOptions, VideoFile};
