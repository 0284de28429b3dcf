//! Memory and semaphores that Vulkan, Direct3D or NvSci exported.
//!
//! The other API's work is outside the frames' fences. A [`Handover`] ties the two together: it
//! signals a semaphore after all CUDA work on some frames, or makes all later work on them wait for one.

mod handover;
mod memory;
mod payload;
mod semaphore;
mod timeline;

pub use handover::Handover;
pub use memory::{ExternalImage, ExternalMemory, MemoryOptions, RawMemory};
pub use payload::{NvSciFence, Signal, Wait};
pub use semaphore::{RawSemaphore, Semaphore, SemaphoreKind};

use crate::{Context, Error, ErrorKind, Result};

/// An object imported on the wrong GPU may fail, or may silently be another.
fn require_device(context: &Context, exporter: [u8; 16]) -> Result<()> {
    let [theirs, ours] = [exporter, context.device().uuid()?].map(u128::from_be_bytes);
    if theirs == ours {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::WrongContext,
        format!(
            "the object is on the GPU with UUID {theirs:032x}, and the context is on {ours:032x}"
        ),
    ))
}
