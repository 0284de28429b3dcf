//! A launch, built an argument at a time.

use std::ffi::c_void;
use std::fmt;

use super::Kernel;
use super::parameters::{FrameParameter, TensorParameter};
use crate::driver::LaunchSize;
use crate::frame::{Access, Storage, queue_for, submit};
use crate::{FrameMut, FrameRef, Result, Stream, Tensor, Texture};

/// Erases an argument's type, as the driver needs only its address.
trait Parameter {}

impl<T: Copy> Parameter for T {}

/// A launch of a user's kernel. Give its arguments in order, then [`queue`](Self::queue) it.
///
/// The frames, tensors and textures among them are ordered with all other work, as a conversion's are.
///
/// ```no_run
/// # use cuda_video::*;
/// # let gpu = Context::primary(0)?;
/// # let stream = Stream::new(&gpu)?;
/// # let mut frame = Frame::new(&gpu, VideoInfo::new(Format::Gray8, 64, 64)?)?;
/// let code = r#"
///     #include <cuda_video.cuh>
///     extern "C" __global__ void add(cuda_video::Frame frame, int amount) {
///         frame.planes[0].row<unsigned char>(blockIdx.x)[threadIdx.x] += amount;
///     }"#;
/// let cubin = Compiler::load()?.compile_cubin(Source { code, ..Source::default() }, gpu.device())?;
/// let add = Module::from_cubin(&gpu, &cubin)?.kernel("add")?;
/// let launch = add.launch([64, 1, 1], [64, 1, 1]).write(&mut frame).value(10i32);
/// // SAFETY: the arguments match, and the frame is 64 by 64.
/// unsafe { launch.queue(&stream) }?;
/// # Ok::<(), cuda_video::Error>(())
/// ```
#[must_use = "nothing runs until it is queued"]
#[doc(alias = "cuLaunchKernel")]
pub struct Launch<'a> {
    kernel: &'a Kernel,
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    parameters: Vec<Box<dyn Parameter + 'a>>,
    uses: Vec<(&'a Storage, Access)>,
}

impl<'a> Launch<'a> {
    pub(super) fn new(kernel: &'a Kernel, grid: [u32; 3], block: [u32; 3]) -> Self {
        Self { kernel, grid, block, shared_bytes: 0, parameters: Vec::new(), uses: Vec::new() }
    }

    /// Gives each block this much dynamic shared memory, up to [`Kernel::max_shared_memory`].
    pub fn shared_memory(self, bytes: u32) -> Self {
        Self { shared_bytes: bytes, ..self }
    }

    /// Passes a number, or a `#[repr(C)]` struct.
    pub fn value(mut self, value: impl Copy + 'a) -> Self {
        self.parameters.push(Box::new(value));
        self
    }

    /// Passes a frame that the kernel only reads, as a `cuda_video::Frame`.
    pub fn read(self, frame: impl Into<FrameRef<'a>>) -> Self {
        let frame = frame.into();
        self.using(frame.storage, Access::Read)
            .value(FrameParameter::new(frame.storage, frame.info()))
    }

    /// Passes a frame that the kernel reads and writes, as a `cuda_video::Frame`.
    pub fn write(self, frame: impl Into<FrameMut<'a>>) -> Self {
        let frame = frame.into();
        self.using(frame.storage, Access::Write)
            .value(FrameParameter::new(frame.storage, frame.info()))
    }

    /// Passes a tensor that the kernel only reads, as a `cuda_video::Tensor`.
    pub fn read_tensor(self, tensor: &'a Tensor) -> Self {
        self.using(&tensor.storage, Access::Read).value(TensorParameter::new(tensor))
    }

    /// Passes a tensor that the kernel reads and writes, as a `cuda_video::Tensor`.
    pub fn write_tensor(self, tensor: &'a mut Tensor) -> Self {
        self.using(&tensor.storage, Access::Write).value(TensorParameter::new(tensor))
    }

    /// Passes a texture, as a `cudaTextureObject_t`.
    pub fn texture(self, texture: Texture<'a>) -> Self {
        self.using(texture.storage, Access::Read).value(texture.as_raw())
    }

    /// Queues the launch on `stream`.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the shared memory is above
    /// [`Kernel::max_shared_memory`], or the driver refuses the size of the grid or the block.
    ///
    /// # Safety
    ///
    /// The arguments have the number and types of the kernel's parameters. The kernel stays inside
    /// the planes and tensors that it is given, writes only those given by [`write`](Self::write) and
    /// [`write_tensor`](Self::write_tensor), and any other memory that it uses is valid and free of races
    /// until it ends.
    pub unsafe fn queue(self, stream: &Stream) -> Result<()> {
        stream.context().require_same(self.kernel.module.context(), "kernel")?;
        let queue = queue_for(stream, self.uses.iter().map(|&(storage, _)| storage))?;
        self.kernel.allow_shared_memory(self.shared_bytes)?;
        let pointers: Vec<_> =
            self.parameters.iter().map(|value| (&raw const **value).cast::<c_void>()).collect();
        let uses = self.uses.iter().map(|&(storage, access)| (storage as _, access));
        // SAFETY: by this function's contract; `submit` orders those uses and keeps the module loaded.
        submit(&queue, uses.chain([self.kernel.tracked()]), || unsafe {
            queue.launch(
                self.kernel.function,
                LaunchSize { grid: self.grid, block: self.block, shared_bytes: self.shared_bytes },
                &pointers,
            )
        })
    }

    fn using(mut self, storage: &'a Storage, access: Access) -> Self {
        self.uses.push((storage, access));
        self
    }
}

impl fmt::Debug for Launch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Launch")
            .field("grid", &self.grid)
            .field("block", &self.block)
            .finish_non_exhaustive()
    }
}
