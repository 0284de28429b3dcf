//! Files to frames and tensors.
//!
//! Work is cut into runs: packets that a decoder can take with no others. The [`planner`] cuts an index into the runs
//! that some frames need, and the [`splitter`] cuts a file that is read straight through. The [`workers`] decode runs
//! on all the engines at once, and post the frames to whoever asked.

mod batch;
mod decoding;
mod file;
mod frames;
mod live;
mod loader;
mod options;
mod pipeline;
mod planner;
mod reader;
mod splitter;
mod turner;
mod video;
mod workers;
mod zoom;

pub use batch::Request;
pub use file::{Losses, VideoFile};
pub use frames::Frames;
pub use live::{
    Cameras, LiveFrame, LiveOptions, LiveSource, SourceId, SourceState, SourceStatus, Which,
};
pub use loader::{Clip, ClipBatch, Clips, Epoch, LoadError, Loader, LoaderOptions};
pub use options::{Damage, FileOptions, ReaderOptions};
pub use reader::Reader;
pub use video::Video;
pub use zoom::Zoom;
