//! The checked layer over the driver: devices, contexts, streams, events, buffers and modules.

/// Calls the driver, and turns its status into a `Result` whose error names the call.
macro_rules! call {
    ($driver:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $driver.check(stringify!($function), $driver.api().$function($($argument),*))
    };
}

/// Calls a driver function whose first argument receives its result.
macro_rules! get {
    ($driver:expr, $function:ident(_ $(, $argument:expr)* $(,)?)) => {{
        let mut result = std::mem::zeroed();
        call!($driver, $function(&raw mut result $(, $argument)*)).map(|()| result)
    }};
}

mod buffer;
mod callback;
mod context;
mod current;
mod device;
mod event;
mod fence;
mod frees;
mod library;
mod loan;
mod module;
mod nvrtc;
mod overlap;
mod queue;
mod registry;
mod settings;
mod status;
mod stream;
mod texture;
mod virtual_memory;

pub(crate) use buffer::{DeviceBuffer, OrderedBuffer, PinnedBuffer};
pub use callback::Completion;
pub use context::Context;
pub use device::Device;
pub use event::Event;
pub(crate) use fence::{Fence, Ticket, Waiter};
pub use library::{Driver, Version};
pub(crate) use module::{Function, RawModule};
pub use nvrtc::{Compiler, Cubin, Source};
pub(crate) use queue::{LaunchSize, Queue, Rows};
pub use registry::ContextRegistry;
pub use settings::{CacheConfig, ContextFlags, Limit};
pub use stream::Stream;
pub(crate) use stream::StreamId;
pub use texture::Sampling;
pub(crate) use texture::TextureObject;
pub use virtual_memory::SharedHandle;
pub(crate) use virtual_memory::VirtualMemory;

/// How long a release that has failed sleeps before it tries again.
const RETRY_INTERVAL: std::time::Duration = std::time::Duration::from_millis(1);

/// A pointer to something that the driver made.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Handle<T>(pub(crate) *mut T);

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

// SAFETY: it is only an address, and what the driver makes may be used from any thread.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: the driver locks its own objects, and any other use of the address is `unsafe`.
unsafe impl<T> Sync for Handle<T> {}
