//! Frames, the fences that order the work on them, host maps and pools.

mod allocator;
mod attachments;
mod copy;
mod fences;
#[allow(clippy::module_inception)]
mod frame;
mod host;
mod memory;
mod pool;
mod read_only;
mod storage;
mod supply;
mod tensor;
mod tensor_pool;
mod texture;
mod view;

pub use allocator::{
    Allocator, Export, ExportableAllocator, PitchedAllocator, StreamOrderedAllocator,
};
pub use attachments::Key;
pub use fences::PendingWork;
pub(crate) use fences::{Access, Fences, Tracked, submit};
pub use frame::Frame;
pub use host::{HostMap, HostMapMut};
pub use memory::Memory;
pub use pool::{FramePool, PoolOptions, PoolStats};
pub use read_only::ReadOnlyFrame;
pub use storage::Latest;
pub(crate) use storage::Storage;
pub(crate) use supply::Supply;
pub use tensor::Tensor;
pub use tensor_pool::TensorPool;
pub use texture::Texture;
#[cfg(feature = "gl")]
pub(crate) use view::Description;
pub use view::{DevicePlane, FrameMut, FrameRef};
pub(crate) use view::{lend, queue_for};
