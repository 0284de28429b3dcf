//! Frames, the fences that order the work on them, host maps and pools.

mod fences;
#[allow(clippy::module_inception)]
mod frame;
mod host;
mod pool;
mod storage;
mod view;

pub(crate) use fences::{Access, Fences, Tracked, submit};
pub use frame::Frame;
pub use host::{HostMap, HostMapMut};
pub use pool::FramePool;
pub(crate) use storage::Storage;
pub(crate) use view::queue_for;
pub use view::{DevicePlane, FrameMut, FrameRef};
