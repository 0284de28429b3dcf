//! The frame.

use std::fmt;
use std::sync::Arc;

use super::pool::Shared;
use super::{FrameMut, FrameRef, Storage};
use crate::{Context, Layout, Result, Stream, Tags, VideoInfo};

/// A row starts on a cache line, and a plane where a texture can.
const PITCH_ALIGNMENT: usize = 128;
const PLANE_ALIGNMENT: usize = 512;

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
    /// Taken only by `drop`.
    body: Option<Box<Body>>,
    home: Option<Arc<Shared>>,
}

/// The part of a frame that a pool keeps between uses.
pub(super) struct Body {
    pub(super) storage: Storage,
    /// With the tags that the frame was given.
    pub(super) declared: VideoInfo,
    /// With those that its pixels have inherited as well.
    pub(super) info: VideoInfo,
}

impl Body {
    pub(super) fn new(context: &Context, info: VideoInfo, layout: Layout) -> Result<Box<Self>> {
        let storage = Storage::new(context, layout, Layout::packed(&info))?;
        Ok(Box::new(Self { storage, declared: info, info }))
    }

    pub(super) fn pitched(context: &Context, info: VideoInfo) -> Result<Box<Self>> {
        Self::new(context, info, Layout::aligned(&info, PITCH_ALIGNMENT, PLANE_ALIGNMENT))
    }
}

impl Frame {
    /// Allocates a frame whose bytes are all zero.
    pub fn new(context: &Context, info: VideoInfo) -> Result<Self> {
        Ok(Self::from_body(Body::pitched(context, info)?, None))
    }

    /// Allocates a frame with the offsets and pitches that other code expects of its device memory.
    /// Conversion is fastest when all of them are multiples of 16.
    pub fn with_layout(context: &Context, info: VideoInfo, layout: Layout) -> Result<Self> {
        layout.check(&info)?;
        Ok(Self::from_body(Body::new(context, info, layout)?, None))
    }

    pub(super) fn from_body(body: Box<Body>, home: Option<Arc<Shared>>) -> Self {
        Self { body: Some(body), home }
    }

    /// Its format and size, with the tags that it was given and those that its pixels brought along
    /// when they were last converted or copied into it.
    pub fn info(&self) -> VideoInfo {
        self.body().info
    }

    /// Says what the pixels mean, without changing them. Fails as [`VideoInfo::with_tags`] does.
    pub fn set_tags(&mut self, tags: Tags) -> Result<()> {
        let body = self.body_mut();
        body.declared = body.declared.with_tags(tags)?;
        body.info = body.declared;
        Ok(())
    }

    /// The context that its memory is in.
    pub fn context(&self) -> &Context {
        self.body().storage.context()
    }

    /// Lends it for reading.
    pub fn view(&self) -> FrameRef<'_> {
        let body = self.body();
        FrameRef { storage: &body.storage, info: body.info }
    }

    /// Lends it for writing.
    pub fn view_mut(&mut self) -> FrameMut<'_> {
        let body = self.body_mut();
        FrameMut { storage: &body.storage, declared: body.declared, info: &mut body.info }
    }

    /// Copies the pixels and tags of `source`: see [`FrameMut::copy_from`].
    pub fn copy_from<'a>(
        &mut self,
        stream: &Stream,
        source: impl Into<FrameRef<'a>>,
    ) -> Result<()> {
        self.view_mut().copy_from(stream, source)
    }

    /// Sleeps until the work queued so far on this frame is done. Other work is not waited for.
    #[doc(alias = "gst_cuda_memory_sync")]
    pub fn synchronize(&self) -> Result<()> {
        self.body().storage.synchronize()
    }

    pub(super) fn body(&self) -> &Body {
        self.body.as_ref().expect("only drop takes the body")
    }

    pub(super) fn body_mut(&mut self) -> &mut Body {
        self.body.as_mut().expect("only drop takes the body")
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
