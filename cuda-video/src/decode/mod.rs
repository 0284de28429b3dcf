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
//! | To | Use |
//! |---|---|
//! | Read a file or a pipe from start to end | [`VideoFile`] |
//! | Fetch any frames of any files, as frames or into a tensor | [`Video`], which is an index, and a [`Reader`] |
//! | Train on batches of clips from many files | [`Loader`] |
//! | Have the newest frame of each of some live streams | [`Cameras`] |
//! | Take packets from a file, with no GPU | [`Demuxer`] |
//! | Decode packets from anywhere | [`Decoder`] |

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
    LiveSource, LoadError, Loader, LoaderOptions, Reader, ReaderOptions, Request, SourceId,
    SourceState, SourceStatus, Video, VideoFile, Which, Zoom,
};
