//! What plans need to know of a GPU.

use super::abi;
use crate::driver::Device;
use crate::error::Result;

/// Turing, `sm_75`: the target for a GPU that has none of the later instructions that our kernels use.
const OLDEST_ARCHITECTURE: i32 = 75;

#[derive(Clone, Copy)]
pub(crate) struct Gpu {
    /// The latest architecture whose instructions our kernels use, and this GPU has.
    pub(crate) architecture: i32,
    pub(crate) multiprocessors: u32,
    /// The shared memory of each multiprocessor.
    pub(crate) shared_bytes: u32,
    /// The most shared memory that one block can have.
    pub(crate) block_shared_bytes: u32,
}

impl Gpu {
    /// The registers of each multiprocessor, on every GPU that we support.
    pub(crate) const REGISTERS: u32 = 64 << 10;
    /// The most shared memory that the driver keeps for itself beside each block's.
    pub(crate) const RESERVED_SHARED_BYTES: u32 = 1 << 10;

    pub(super) fn of(device: &Device) -> Result<Self> {
        let capability = device.compute_capability()?;
        let own = (10 * capability.major + capability.minor).cast_signed();
        let known = [abi::OVERLAP_ARCHITECTURE, abi::ASYNC_COPY_ARCHITECTURE];
        Ok(Self {
            architecture: known.into_iter().find(|&it| it <= own).unwrap_or(OLDEST_ARCHITECTURE),
            multiprocessors: device.multiprocessors()?,
            shared_bytes: device.shared_memory_per_multiprocessor()?,
            block_shared_bytes: device.shared_memory_per_block()?,
        })
    }

    /// This GPU with only the instructions and shared memory of a Turing.
    #[cfg(feature = "emulator")]
    pub(super) fn as_turing(self) -> Self {
        Self {
            architecture: OLDEST_ARCHITECTURE,
            shared_bytes: 64 << 10,
            block_shared_bytes: 64 << 10,
            ..self
        }
    }

    /// Whether a launch can start before the last one ends.
    pub(crate) fn can_overlap(self) -> bool {
        self.architecture >= abi::OVERLAP_ARCHITECTURE
    }

    /// The GPU's part of a kernel's choices. The kernel must leave registers for `blocks` blocks per multiprocessor; 0
    /// leaves that to the compiler.
    pub(crate) fn choices(self, blocks: u32) -> abi::GpuChoices {
        abi::GpuChoices { architecture: self.architecture, blocks: blocks.cast_signed() }
    }
}
