//! The device memory behind a frame, and how it is released.

use std::any::Any;
use std::fmt;

use super::PendingWork;
use super::storage::Origin;
use crate::driver::{DeviceBuffer, Fence};
use crate::error::log;
use crate::sync::Mutex;
use crate::video::MAX_PLANES;
use crate::{Context, Error, Layout, Result, Stream, VideoInfo};

/// No GPU maps memory in smaller pieces.
const PAGE_BYTES: u64 = 4096;

type Owner = Box<dyn Any + Send + Sync>;

/// Device memory for one frame: what an [`Allocator`](super::Allocator) returns, and what
/// [`Frame::from_memory`](super::Frame::from_memory) takes.
///
/// It is released after the GPU's work on it is done, with its context current.
///
/// ```
/// use cuda_video::{Format, Frame, Layout, Memory, VideoInfo};
///
/// # let gpu = cuda_video::Context::emulated()?;
/// let info = VideoInfo::new(Format::Gray8, 2, 2)?;
/// let memory = Memory::new(&gpu, Layout::new(info, &[(0, 16)])?)?; // a pitch of 16 bytes
/// let frame = Frame::from_memory(memory, info)?;
/// assert_eq!(*frame.map_read()?, [0, 0, 0, 0]);
/// # Ok::<(), cuda_video::Error>(())
/// ```
pub struct Memory {
    pub(super) context: Context,
    pub(super) address: u64,
    pub(super) layout: Layout,
    /// For each plane, the bytes of its last row's padding that may not be there to read.
    pub(super) missing_padding: [usize; MAX_PLANES],
    pub(super) origin: Origin,
    /// The stream that orders the memory's release and, if the memory was allocated on a stream, the fence after that
    /// allocation.
    pub(super) ordered: Option<(Stream, Option<Fence>)>,
    /// Receives the fences of the work that is still queued when the memory is released on that stream.
    pub(super) pending: Option<PendingWork>,
    /// What keeps the memory valid, and the function that releases it. `None` only during `drop`.
    #[allow(clippy::type_complexity)]
    owner: Option<(Owner, Mutex<Box<dyn FnOnce(Owner) + Send>>)>,
}

impl Memory {
    /// Makes one plain allocation with this layout.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn new(context: &Context, layout: Layout) -> Result<Self> {
        let buffer = DeviceBuffer::new(context, layout.size())?;
        Ok(Self::with_release(context, buffer.address(), layout, buffer, drop))
    }

    /// Wraps memory that `owner` stands for. Each plane has its own `(address, pitch)`.
    ///
    /// `release` gets the owner back once the memory is no longer used, or at once if this fails; pass `drop` if the
    /// owner's own `Drop` does the releasing. The last row needs no padding: kernels may read a little of what follows
    /// it in the allocation, and up to 15 bytes before the first sample, but never use or write those.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if [`Layout::new`] refuses the planes, as it does if a
    /// pitch is too short or planes overlap. Also if a plane is not in memory that the driver knows, or its samples run
    /// past the end of its allocation or, in virtual memory, of its reserved range.
    ///
    /// # Safety
    ///
    /// Until `release` is called, each plane's bytes from its first sample to its last are valid in
    /// `context`, and other code uses them only through the frame's views. Work that is already queued on
    /// them is done, or all on one stream. In that case the frame is neither mapped nor used on another
    /// stream until [`write_on`](super::FrameMut::write_on) has been called with that one.
    #[doc(alias = "gst_cuda_allocator_alloc_wrapped")]
    pub unsafe fn wrap<O: Any + Send + Sync>(
        context: &Context,
        info: VideoInfo,
        planes: &[(u64, usize)],
        owner: O,
        release: impl FnOnce(O) + Send + 'static,
    ) -> Result<Self> {
        let address = planes.iter().map(|plane| plane.0).min().unwrap_or(0);
        let mut memory = Self::with_release(context, address, Layout::packed(info), owner, release);
        let places: Vec<_> =
            planes.iter().map(|&(start, pitch)| ((start - address) as usize, pitch)).collect();
        (memory.layout, memory.origin) = (Layout::new(info, &places)?, Origin::Foreign);

        // Planes usually share an allocation, and asking the driver takes time.
        let mut known = 0..0;
        for (index, (plane, &(start, _))) in memory.layout.planes().iter().zip(planes).enumerate() {
            if !known.contains(&start) {
                known = start..start + context.bytes_from(start)?;
            }
            let (bytes, room) = (plane.span(), (known.end - start) as usize);
            if bytes > room {
                return Err(Error::invalid(format!(
                    "plane {index} of {info} needs {bytes} bytes, and at {start:#x} there are {room}"
                )));
            }
            // A reserved range need be mapped no further than the last sample's page.
            let mapped = (start + bytes as u64).next_multiple_of(PAGE_BYTES) - start;
            memory.missing_padding[index] =
                (plane.pitch * plane.rows).saturating_sub(room.min(mapped as usize));
        }
        Ok(memory)
    }

    /// Takes over an allocation from `cuMemAlloc` or `cuMemAllocPitch`, and frees it once it is no longer used, or at
    /// once if this fails.
    ///
    /// # Errors
    ///
    /// As [`wrap`](Self::wrap). Also [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `layout` was not made
    /// for `info`'s format and size.
    ///
    /// # Safety
    ///
    /// As for [`wrap`](Self::wrap), and nothing else frees the allocation.
    pub unsafe fn adopt(
        context: &Context,
        info: VideoInfo,
        address: u64,
        layout: Layout,
    ) -> Result<Self> {
        // SAFETY: by this function's contract.
        unsafe {
            let buffer = DeviceBuffer::from_raw(context, address);
            layout.check(&info)?;
            Self::wrap(context, info, &layout.planes_at(address), buffer, drop)
        }
    }

    /// Lets the memory be released while the GPU is still using it: `stream` waits for that work, and the CPU does not.
    /// That holds for a frame with no host copy, texture or attachment.
    ///
    /// # Errors
    ///
    /// [`WrongContext`](crate::ErrorKind::WrongContext) if `stream` is in another context. The memory is then released
    /// at once.
    ///
    /// # Safety
    ///
    /// Once the memory is released, its owner uses or frees it only after the work then queued on `stream`, or after
    /// the [`PendingWork`] that it [reports to](Self::reporting_to) has been dropped.
    pub unsafe fn released_on(mut self, stream: &Stream) -> Result<Self> {
        self.order_release(stream).map(|()| self)
    }

    /// Has a [release on a stream](Self::released_on) add the unfinished work to `pending`.
    pub fn reporting_to(mut self, pending: &PendingWork) -> Self {
        self.pending = Some(pending.clone());
        self
    }

    pub(super) fn order_release(&mut self, stream: &Stream) -> Result<()> {
        self.context.require_same(stream.context(), "stream")?;
        self.ordered = Some((stream.clone(), self.ordered.take().and_then(|ordered| ordered.1)));
        Ok(())
    }

    /// Describes the memory at `address`, which `owner` keeps valid until `release` is called with it.
    pub(super) fn with_release<O: Any + Send + Sync>(
        context: &Context,
        address: u64,
        layout: Layout,
        owner: O,
        release: impl FnOnce(O) + Send + 'static,
    ) -> Self {
        let release = Box::new(|owner: Owner| owner.downcast().map_or((), |owner| release(*owner)));
        Self {
            context: context.clone(),
            address,
            layout,
            missing_padding: [0; MAX_PLANES],
            origin: Origin::Fresh,
            ordered: None,
            pending: None,
            owner: Some((Box::new(owner), Mutex::new(release))),
        }
    }

    pub(super) fn owner<O: Any>(&self) -> Option<&O> {
        self.owner.as_ref()?.0.downcast_ref()
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // Unless a frame has taken the fence, nothing else has waited for the allocation.
        if let Some((_, Some(allocated))) = &self.ordered {
            log(allocated.wait());
        }
        // The owner may free the memory, and relies on its own clone of the `PendingWork` being the last.
        self.pending = None;
        // The owner is released even if the context can no longer be made current.
        let _current = self.context.enter_for_drop();
        if let Some((owner, release)) = self.owner.take() {
            release.into_inner()(owner);
        }
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Memory")
            .field("address", &self.address)
            .field("layout", &self.layout)
            .finish_non_exhaustive()
    }
}
