//! One CUDA stream, as both libraries know it.

use std::fmt;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;

use cuda_video::{Result, Stream};
use gst::ffi::GstMiniObject;
use gst::prelude::*;

use crate::{CudaContext, refused};

/// A `GstCudaStream`, which derefs to a [`Stream`]. GStreamer cannot use any other stream. Clones share it.
///
/// Unlike a stream from [`Stream::new`], it is a blocking stream: it and the context's default stream wait for each
/// other.
///
/// ```no_run
/// # use cuda_video::{Format, Frame, VideoInfo};
/// # use cuda_video_gst::{BufferAllocator, CudaContext, CudaStream};
/// # fn black(cuda: &CudaContext) -> cuda_video::Result<gst::Buffer> {
/// let stream = CudaStream::new(cuda)?;
/// let mut frame = Frame::with_allocator(cuda, VideoInfo::new(Format::Nv12, 1280, 720)?, &BufferAllocator)?;
/// frame.fill(&stream, [0, 0, 0, 255])?;
/// stream.export(frame)
/// # }
/// ```
#[derive(Clone)]
#[doc(alias = "GstCudaStream")]
pub struct CudaStream {
    stream: Stream,
    object: Arc<Reference>,
    pub(crate) cuda: CudaContext,
}

struct Reference(NonNull<GstMiniObject>);

// SAFETY: a `GstCudaStream` never changes, and is counted atomically.
unsafe impl Send for Reference {}
// SAFETY: as for `Send`.
unsafe impl Sync for Reference {}

impl CudaStream {
    /// Creates a stream.
    ///
    /// # Errors
    ///
    /// [`Other`](cuda_video::ErrorKind::Other) if GStreamer cannot create the stream.
    #[doc(alias = "gst_cuda_stream_new")]
    pub fn new(cuda: &CudaContext) -> Result<Self> {
        // SAFETY: the wrapper is alive, and the result is ours.
        unsafe { Self::take(cuda, (cuda.library.gst_cuda_stream_new)(cuda.object.as_ptr())) }?
            .ok_or_else(|| refused("create a stream"))
    }

    /// # Safety
    ///
    /// `raw` is null, or a reference to a `GstCudaStream` that the caller gives up.
    pub(crate) unsafe fn take(cuda: &CudaContext, raw: *mut GstMiniObject) -> Result<Option<Self>> {
        let Some(object) = NonNull::new(raw).map(|raw| Arc::new(Reference(raw))) else {
            return Ok(None);
        };
        // SAFETY: by this function's contract, and the reference keeps the stream alive.
        let stream = unsafe {
            Stream::from_raw(
                cuda,
                (cuda.library.gst_cuda_stream_get_handle)(raw),
                Arc::clone(&object),
            )
        }?;
        Ok(Some(Self { stream, object, cuda: cuda.clone() }))
    }

    pub(crate) fn as_ptr(&self) -> *mut GstMiniObject {
        self.object.0.as_ptr()
    }
}

impl Deref for CudaStream {
    type Target = Stream;

    fn deref(&self) -> &Stream {
        &self.stream
    }
}

impl fmt::Debug for CudaStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CudaStream").field(&self.stream).finish()
    }
}

impl Drop for Reference {
    fn drop(&mut self) {
        // SAFETY: the reference is ours.
        unsafe { gst::ffi::gst_mini_object_unref(self.0.as_ptr()) }
    }
}
