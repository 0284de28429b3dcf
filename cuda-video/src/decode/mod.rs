//! Compressed video, decoded straight into frames: by the GPU's NVDEC engines, or with the `ffmpeg` feature
//! on the CPU where they cannot.
//!
//! | Type | Use it to |
//! |---|---|
//! | [`VideoFile`] | Read a file or a pipe from start to end |
//! | [`Video`] and [`Reader`] | Index files, and fetch any of their frames, as frames or into a tensor |
//! | [`Loader`] | Train on batches of clips from many files |
//! | [`Cameras`] and [`LiveSource`] | Keep the newest frame of each of several live streams |
//! | [`Input`] | Read from memory, a pipe, any reader or a URL in place of a path |
//! | [`Demuxer`] | Take packets from a file, with no GPU |
//! | [`Decoder`] | Decode packets from anywhere |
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

mod decoder;
mod engine;
mod ledger;
mod nvdec;
mod recipe;
#[cfg(feature = "ffmpeg")]
mod software;

pub use decoder::{Backend, Decoder, DecoderOptions};
pub(crate) use engine::Stated;
pub(crate) use ledger::Output;
pub(crate) use nvdec::engine_count;
pub(crate) use recipe::{Recipe, Resources};

pub use crate::demux::{Codec, Demuxer, Input, Packet, Track, Transport, Url};
pub use crate::read::{
    Cameras, Clip, ClipBatch, Clips, Damage, Epoch, FileOptions, Frames, LiveFrame, LiveOptions,
    LiveSource, LoadError, Loader, LoaderOptions, Losses, Reader, ReaderOptions, Request, SourceId,
    SourceState, SourceStatus, Video, VideoFile, Which, Zoom,
};
