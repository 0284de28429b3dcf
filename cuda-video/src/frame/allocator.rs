//! Where frames' memory comes from.

use std::fmt::Debug;

use super::storage::Origin;
use super::{Frame, Memory};
use crate::driver::{OrderedBuffer, VirtualMemory, Waiter};
use crate::{Context, Error, Layout, Result, SharedHandle, Stream, VideoInfo};

/// A row starts on a cache line, and a plane where a texture can.
const PITCH_ALIGNMENT: usize = 128;
const PLANE_ALIGNMENT: usize = 512;

/// A source of device memory for frames. Your own allocator gets its result from [`Memory::new`] or [`Memory::wrap`].
///
/// ```
/// use cuda_video::{Allocator, Context, Format, Frame, Layout, Memory, Result, VideoInfo};
///
/// #[derive(Debug)]
/// struct Unpadded;
///
/// impl Allocator for Unpadded {
///     fn allocate(&self, context: &Context, info: VideoInfo) -> Result<Memory> {
///         Memory::new(context, Layout::packed(info))
///     }
/// }
///
/// # let gpu = Context::emulated()?;
/// # let stream = cuda_video::Stream::new(&gpu)?;
/// let frame = Frame::with_allocator(&gpu, VideoInfo::new(Format::Gray8, 3, 2)?, &Unpadded)?;
/// assert_eq!(frame.read_on(&stream, |planes| planes[0].pitch)?, 3);
/// # Ok::<(), cuda_video::Error>(())
/// ```
#[doc(alias = "GstCudaAllocator")]
pub trait Allocator: Debug + Send + Sync {
    /// Allocates memory in `context` for one frame of `info`. The memory need not be cleared, as the frame does that.
    ///
    /// # Errors
    ///
    /// Any error that the allocator chooses, which is passed on to whoever asked for the frame.
    #[doc(alias = "gst_cuda_allocator_alloc")]
    fn allocate(&self, context: &Context, info: VideoInfo) -> Result<Memory>;

    /// Called when a pool that uses this allocator is activated and deactivated, for an allocator with resources to set
    /// up or give back. Memory that is still held stays valid.
    ///
    /// Each pool makes its own pair of calls, and allocates only between them. An allocator that
    /// several pools share has to count.
    ///
    /// # Errors
    ///
    /// Any error that the allocator chooses. A failed activation leaves the pool inactive.
    #[doc(alias = "gst_cuda_allocator_set_active")]
    fn set_active(&self, _active: bool) -> Result<()> {
        Ok(())
    }
}

fn usual_layout(info: VideoInfo) -> Layout {
    Layout::aligned(&info, PITCH_ALIGNMENT, PLANE_ALIGNMENT)
}

/// The default: one plain allocation, with rows and planes aligned for kernels and textures.
/// Allocating and freeing take tens of microseconds and may wait for the whole device.
#[derive(Clone, Copy, Debug, Default)]
pub struct PitchedAllocator;

impl Allocator for PitchedAllocator {
    fn allocate(&self, context: &Context, info: VideoInfo) -> Result<Memory> {
        Memory::new(context, usual_layout(info))
    }
}

/// Allocates and frees as work on a stream, from a pool that the driver keeps.
///
/// When such a frame is dropped, the stream waits for its work and the CPU does not. That holds for
/// frames that stay on the GPU: releasing textures, attachments or the pinned memory behind a host map
/// does wait, so keep frames that have those in a pool.
#[derive(Clone, Debug)]
pub struct StreamOrderedAllocator(Stream);

impl StreamOrderedAllocator {
    /// Creates an allocator that works on `stream`. Its frames can be used on any stream, and most cheaply on this one.
    pub fn new(stream: &Stream) -> Self {
        Self(stream.clone())
    }
}

impl Allocator for StreamOrderedAllocator {
    fn allocate(&self, context: &Context, info: VideoInfo) -> Result<Memory> {
        context.require_same(self.0.context(), "allocator's stream")?;
        let layout = usual_layout(info);
        // The driver aligns stream-ordered memory less than a texture needs, so allocate extra and round up.
        let queue = self.0.queue()?;
        let (buffer, address) = OrderedBuffer::new(&queue, layout.size() + PLANE_ALIGNMENT)?;
        let allocated = queue.fence(Waiter::Gpu)?;
        let mut memory = Memory::with_release(
            context,
            address.next_multiple_of(PLANE_ALIGNMENT as u64),
            layout,
            buffer,
            drop,
        );
        memory.ordered = Some((self.0.clone(), Some(allocated)));
        Ok(memory)
    }
}

/// Memory that [`Frame::export`] can share with other processes and graphics APIs. Each frame's size
/// is rounded up to the device's granularity, usually 2 MiB.
#[derive(Clone, Copy, Debug, Default)]
pub struct ExportableAllocator;

impl Allocator for ExportableAllocator {
    fn allocate(&self, context: &Context, info: VideoInfo) -> Result<Memory> {
        let layout = usual_layout(info);
        let block = VirtualMemory::new(context, layout.size())?;
        // An importer sees the whole block, so none of it may keep this process's earlier data.
        let queue = context.own_queue()?;
        // SAFETY: nothing else has the block, and the fill is waited for.
        unsafe { queue.fill(block.address(), 0, block.size()) }?;
        queue.fence(Waiter::Cpu)?.wait()?;
        let mut memory = Memory::with_release(context, block.address(), layout, block, drop);
        memory.origin = Origin::Ready;
        Ok(memory)
    }
}

/// A frame's memory as the operating system's object.
#[derive(Debug)]
#[non_exhaustive]
pub struct Export {
    /// A file descriptor, or on Windows a handle. It keeps the memory alive.
    pub handle: SharedHandle,
    /// The bytes to import.
    pub size: usize,
    /// Where the planes are in those bytes.
    pub layout: Layout,
}

impl Frame {
    /// Exports the memory of a frame from the [`ExportableAllocator`]. The importer's use is outside
    /// the frame's ordering: [`flush`](Self::flush) and wait for the frame before it reads, and after
    /// it has written, call [`write_on`](super::FrameMut::write_on) so that maps download again.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) unless the frame is from the [`ExportableAllocator`].
    pub fn export(&self) -> Result<Export> {
        let (block, layout) = (self.exportable()?, self.body().storage.memory.layout);
        Ok(Export { handle: block.export()?, size: block.size(), layout })
    }

    pub(crate) fn exportable(&self) -> Result<&VirtualMemory> {
        self.owner().ok_or_else(|| {
            Error::invalid("only a frame from the ExportableAllocator can be exported")
        })
    }
}
