//! Live sources. Each has a thread, which reads its packets, decodes them on one of the workers' decoders, and leaves
//! the newest frame for the set's reader.

mod cameras;
mod feed;
mod source;
mod status;
mod watch;

pub use cameras::{Cameras, LiveFrame, SourceId, Which};
pub use source::{LiveOptions, LiveSource};
pub use status::{SourceState, SourceStatus};
