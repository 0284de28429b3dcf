//! The frame.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::pool::Shared;
use super::storage::Origin;
use super::view::Description;
use super::{Allocator, FrameMut, FrameRef, Memory, PitchedAllocator, Storage};
use crate::{Completion, Context, Error, Layout, Result, Stream, Tags, VideoInfo};

/// A picture in GPU memory.
///
/// Work on a frame takes effect in program order, whichever streams and threads queue it. Dropping
/// one waits for the work that uses it, unless it goes back to a [pool](super::FramePool).
///
/// ```
/// use cuda_video::{Format, Frame, Stream, VideoInfo};
///
/// # let gpu = cuda_video::Context::emulated()?;
/// let (first, second) = (Stream::new(&gpu)?, Stream::new(&gpu)?);
/// let mut frame = Frame::new(&gpu, VideoInfo::new(Format::Gray8, 2, 2)?)?;
/// frame.upload(&first, &[1, 2, 3, 4])?;
/// let mut copy = Frame::new(&gpu, frame.info())?;
/// copy.copy_from(&second, &frame)?; // waits for the upload, on the GPU
/// assert_eq!(*copy.map_read()?, [1, 2, 3, 4]);
/// # Ok::<(), cuda_video::Error>(())
/// ```
#[doc(alias = "GstCudaMemory")]
pub struct Frame {
    /// `None` only during `drop`.
    body: Option<Box<Body>>,
    home: Option<Arc<Shared>>,
}

/// The part of a frame that a pool keeps between uses.
pub(super) struct Body {
    pub(super) storage: Storage,
    pub(super) description: Description,
}

impl Body {
    fn new(memory: Memory, info: VideoInfo, origin: Origin) -> Result<Box<Self>> {
        memory.layout.check(&info)?;
        if !memory.address.is_multiple_of(info.format().sample_bytes() as u64) {
            return Err(Error::invalid(format!(
                "{info} cannot start at the odd address {:#x}",
                memory.address
            )));
        }
        Ok(Box::new(Self {
            storage: Storage::new(memory, Layout::packed(info), origin),
            description: Description::new(info),
        }))
    }

    pub(super) fn allocate(
        context: &Context,
        info: VideoInfo,
        allocator: &dyn Allocator,
    ) -> Result<Box<Self>> {
        let memory = allocator.allocate(context, info)?;
        context.require_same(&memory.context, "allocator's memory")?;
        // A user's allocator wraps its memory, but has no pixels in it.
        let origin = if memory.origin == Origin::Foreign { Origin::Fresh } else { memory.origin };
        Self::new(memory, info, origin)
    }
}

impl Frame {
    /// Allocates a frame whose bytes are all zero.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn new(context: &Context, info: VideoInfo) -> Result<Self> {
        Self::with_allocator(context, info, &PitchedAllocator)
    }

    /// As [`new`](Self::new), with memory from `allocator`.
    ///
    /// # Errors
    ///
    /// The allocator's own error, or as [`from_memory`](Self::from_memory) for the memory that it returns.
    pub fn with_allocator(
        context: &Context,
        info: VideoInfo,
        allocator: &dyn Allocator,
    ) -> Result<Self> {
        Ok(Self::from_body(Body::allocate(context, info, allocator)?, None))
    }

    /// As [`new`](Self::new), with the offsets and pitches that other code expects of its device memory.
    /// Conversion is fastest when all of them are multiples of 16.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `layout` was not made for `info`'s format and size.
    pub fn with_layout(context: &Context, info: VideoInfo, layout: Layout) -> Result<Self> {
        layout.check(&info)?;
        Ok(Self::from_body(Body::new(Memory::new(context, layout)?, info, Origin::Fresh)?, None))
    }

    /// A frame of the pixels that are already in [wrapped](Memory::wrap) memory. Whatever is written
    /// to the frame is in that memory by the time it is released.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the memory's layout was not made for `info`'s format
    /// and size, or its address is not aligned to a sample.
    pub fn from_memory(memory: Memory, info: VideoInfo) -> Result<Self> {
        let origin = memory.origin;
        Ok(Self::from_body(Body::new(memory, info, origin)?, None))
    }

    pub(super) fn from_body(body: Box<Body>, home: Option<Arc<Shared>>) -> Self {
        Self { body: Some(body), home }
    }

    /// The frame's format and size, with the tags that it was given and those that its pixels brought along when they
    /// were last converted or copied into it.
    pub fn info(&self) -> VideoInfo {
        self.body().description.info
    }

    /// Replaces the tags, which say what the pixels mean. The pixels do not change.
    ///
    /// # Errors
    ///
    /// As [`VideoInfo::with_tags`].
    pub fn set_tags(&mut self, tags: Tags) -> Result<()> {
        let description = &mut self.body_mut().description;
        description.declared = description.declared.with_tags(tags)?;
        description.info = description.declared;
        Ok(())
    }

    /// The frame's presentation time. Conversions and copies pass it on, and recycling clears it.
    #[doc(alias = "pts")]
    pub fn timestamp(&self) -> Option<Duration> {
        self.body().description.timestamp
    }

    /// Sets the frame's presentation time.
    pub fn set_timestamp(&mut self, timestamp: Option<Duration>) {
        self.body_mut().description.timestamp = timestamp;
    }

    /// Whether a decoder made the frame from data that was wrong or missing, so that some of its pixels are guesses.
    /// Conversions and copies of the whole frame pass it on, and an upload clears it.
    #[doc(alias = "corrupt", alias = "concealed")]
    pub fn is_damaged(&self) -> bool {
        self.body().description.is_damaged
    }

    #[cfg(feature = "decode")]
    pub(crate) fn set_damaged(&mut self, is_damaged: bool) {
        self.body_mut().description.is_damaged = is_damaged;
    }

    /// The stream that the frame's pool was configured with, if any.
    #[doc(alias = "gst_cuda_memory_get_stream")]
    pub fn stream(&self) -> Option<&Stream> {
        self.body().storage.stream.as_ref()
    }

    /// The owner that was given to [`Memory::wrap`], if it is an `O`.
    #[doc(alias = "gst_cuda_memory_get_user_data")]
    pub fn owner<O: Any>(&self) -> Option<&O> {
        self.body().storage.memory.owner()
    }

    /// The context that the frame's memory is in.
    pub fn context(&self) -> &Context {
        self.body().storage.context()
    }

    /// Borrows the frame for reading.
    pub fn view(&self) -> FrameRef<'_> {
        let body = self.body();
        FrameRef { storage: &body.storage, description: &body.description }
    }

    /// Borrows the frame for writing.
    pub fn view_mut(&mut self) -> FrameMut<'_> {
        let body = self.body_mut();
        FrameMut { storage: &body.storage, description: &mut body.description }
    }

    /// Sleeps until the work queued so far on this frame is done. Other work is not waited for.
    /// `(&frame).await` does the same without sleeping.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    #[doc(alias = "gst_cuda_memory_sync")]
    pub fn synchronize(&self) -> Result<()> {
        self.body().storage.synchronize()
    }

    /// Detaches the frame from its pool, so that its memory is freed rather than used again.
    #[cfg(all(feature = "share", unix))]
    pub(crate) fn leave_pool(&mut self) {
        if let Some(home) = self.home.take() {
            drop(super::pool::Place(&home));
        }
    }

    pub(super) fn body(&self) -> &Body {
        self.body.as_ref().expect("only drop takes the body")
    }

    pub(super) fn body_mut(&mut self) -> &mut Body {
        self.body.as_mut().expect("only drop takes the body")
    }
}

impl IntoFuture for &Frame {
    type Output = Result<()>;
    type IntoFuture = Completion;

    fn into_future(self) -> Completion {
        self.body().storage.completion()
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Frame")
            .field("info", &self.info())
            .field("context", self.context())
            .finish()
    }
}

impl Drop for Frame {
    fn drop(&mut self) {
        if let (Some(home), Some(body)) = (&self.home, self.body.take()) {
            home.release(body);
        }
    }
}
