//! GStreamer's pool of CUDA buffers.

use std::ops::Deref;

use cuda_video::Result;
use gst::glib::translate::{from_glib, from_glib_full};
use gst::prelude::*;

use crate::library::CudaPool;
use crate::{CudaStream, invalid, refused};

/// A `GstCudaBufferPool` whose buffers are ordered by one stream. It derefs to a [`gst::BufferPool`],
/// which starts inactive. To write one of its buffers, [import](crate::CudaContext::import_mut) it.
///
/// ```no_run
/// # use cuda_video::{Format, VideoInfo};
/// # use cuda_video_gst::{CudaBufferPool, CudaContext, CudaStream, caps_from_info};
/// use gst::prelude::*;
///
/// # fn black(cuda: &CudaContext, stream: &CudaStream) -> anyhow::Result<gst::Buffer> {
/// let info = VideoInfo::new(Format::Nv12, 1280, 720)?;
/// let pool = CudaBufferPool::new(stream, &caps_from_info(info)?, 0, 4)?;
/// pool.set_active(true)?;
/// let mut frame = cuda.import_mut(pool.acquire_buffer(None)?, info)?;
/// frame.fill(stream, [0, 0, 0, 255])?;
/// let buffer = stream.export(frame)?;
/// # Ok(buffer)
/// # }
/// ```
#[derive(Clone, Debug)]
#[doc(alias = "GstCudaBufferPool")]
pub struct CudaBufferPool {
    pool: gst::BufferPool,
    stream: CudaStream,
}

impl CudaBufferPool {
    /// A pool of at least `min` and at most `max` buffers, or any number if that is 0.
    ///
    /// # Errors
    ///
    /// As [`info_from_caps`](crate::info_from_caps). Also [`InvalidArgument`](cuda_video::ErrorKind::InvalidArgument)
    /// if `min` is above a `max` that is not 0, or [`Other`](cuda_video::ErrorKind::Other) if GStreamer refuses the
    /// configuration.
    #[doc(alias = "gst_cuda_buffer_pool_new", alias = "gst_buffer_pool_config_set_cuda_stream")]
    pub fn new(stream: &CudaStream, caps: &gst::Caps, min: u32, max: u32) -> Result<Self> {
        let cuda = &stream.cuda;
        // SAFETY: the wrapper is alive, and the result is ours.
        let pool = unsafe {
            from_glib_full((cuda.library.gst_cuda_buffer_pool_new)(cuda.object.as_ptr()))
        };
        Self::configure(pool, stream, caps, min, max)
    }

    /// As [`new`](Self::new), for a pool that another element proposed. A pool that already has a stream keeps it.
    ///
    /// # Errors
    ///
    /// As [`new`](Self::new). Also [`InvalidArgument`](cuda_video::ErrorKind::InvalidArgument) unless `pool` is a pool
    /// of CUDA buffers, [`WrongContext`](cuda_video::ErrorKind::WrongContext) unless it is in the context of `stream`,
    /// and [`Other`](cuda_video::ErrorKind::Other) if it is active.
    pub fn configure(
        pool: gst::BufferPool,
        stream: &CudaStream,
        caps: &gst::Caps,
        min: u32,
        max: u32,
    ) -> Result<Self> {
        crate::info_from_caps(caps)?;
        if max != 0 && min > max {
            return Err(invalid(format!(
                "a pool cannot have at least {min} buffers and at most {max}"
            )));
        }
        let (cuda, mut config) = (&stream.cuda, pool.config());
        // SAFETY: the pool's type is checked before its context is read. The configuration is a copy,
        // and the stream from it is ours.
        let stream = unsafe {
            if !pool.type_().is_a(from_glib((cuda.library.gst_cuda_buffer_pool_get_type)())) {
                return Err(invalid(format!("a {} holds no CUDA memory", pool.type_())));
            }
            cuda.require_same((*pool.as_ptr().cast::<CudaPool>()).context, "pool")?;
            let theirs = (cuda.library.gst_buffer_pool_config_get_cuda_stream)(config.as_mut_ptr());
            let stream = CudaStream::take(cuda, theirs)?.unwrap_or_else(|| stream.clone());
            (cuda.library.gst_buffer_pool_config_set_cuda_stream)(
                config.as_mut_ptr(),
                stream.as_ptr(),
            );
            stream
        };
        config.add_option(gst_video::BUFFER_POOL_OPTION_VIDEO_META);
        // The pool works out the size.
        config.set_params(Some(caps), 0, min, max);
        pool.set_config(config).map_err(|_| refused(&format!("set up a pool for {caps}")))?;
        Ok(Self { pool, stream })
    }

    /// The stream that the pool is configured with.
    #[doc(alias = "gst_buffer_pool_config_get_cuda_stream")]
    pub fn stream(&self) -> &CudaStream {
        &self.stream
    }

    /// The bytes of each buffer, for an allocation query.
    pub fn buffer_size(&self) -> u32 {
        self.config().params().map_or(0, |(_, size, ..)| size)
    }
}

impl Deref for CudaBufferPool {
    type Target = gst::BufferPool;

    fn deref(&self) -> &gst::BufferPool {
        &self.pool
    }
}
