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
pub use memory::{ExternalImage, ExternalMemory, ImageUsage, MemoryOptions, RawMemory};
pub use payload::{NvSciFence, Signal, Wait};
pub use semaphore::{RawSemaphore, Semaphore, SemaphoreKind};
