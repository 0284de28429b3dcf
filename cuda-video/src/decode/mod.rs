//! Compressed video, decoded straight into frames: by the GPU's NVDEC engines, or with the `ffmpeg` feature
//! on the CPU where they cannot.
//!
//! ```no_run
//! use cuda_video::Context;
//! use cuda_video::decode::VideoFile;
//!
//! let gpu = Context::primary(0)?;
//! for frame in VideoFile::open(&gpu, "clip.mp4")? {
//!     let frame = frame?;
//!     println!("{} at {:?}", frame.info(), frame.timestamp());
//! }
//! # Ok::<(), cuda_video::Error>(())
//! ```
//!
//! A [`VideoFile`] joins a [`Demuxer`], which needs no GPU, to a [`Decoder`], which takes packets
//! from anywhere.

mod decoder;
mod engine;
mod gate;
mod ledger;
mod nvdec;
mod recipe;
#[cfg(feature = "ffmpeg")]
mod software;
mod supply;

pub use decoder::{Backend, Decoder, DecoderOptions};
pub(crate) use ledger::Output;
pub(crate) use supply::Supply;

pub use crate::demux::{Codec, Demuxer, Input, Packet, Track};
pub use crate::read::{Damage, FileOptions, VideoFile};
