//! Buffers as frames. GStreamer uses no events: all that touches a memory is ordered by its stream.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::{Mutex, OnceLock};

use cuda_video::{
    FieldOrder, Frame, Layout, Memory, PendingWork, ReadOnlyFrame, Result, Stream, Tags, VideoInfo,
};
use gst::ffi::{GST_MAP_READ, GST_MAP_READWRITE, GstMapInfo};
use gst::glib::translate::{from_glib, from_glib_none};
use gst::prelude::*;
use gst_video::prelude::*;
use gst_video::{VideoBufferFlags, VideoCropMeta, VideoFormat, VideoMeta};

use crate::library::{CudaMemory, MAP_CUDA, NEEDS_SYNC, NEEDS_UPLOAD, library};
use crate::{CudaContext, CudaStream, invalid, refused, unsupported};

/// Whether `memory` is CUDA memory. False if GStreamer's CUDA library cannot be loaded.
#[doc(alias = "gst_is_cuda_memory")]
pub fn is_cuda_memory(memory: &gst::MemoryRef) -> bool {
    // SAFETY: the call only looks at the memory's allocator.
    library().is_ok_and(|library| unsafe { (library.gst_is_cuda_memory)(memory.as_ptr()) } != 0)
}

/// The buffer's one block of CUDA memory. The pointer is valid as long as the buffer is unchanged.
fn memory_of(buffer: &gst::BufferRef) -> Result<*mut CudaMemory> {
    library()?;
    match buffer.n_memory() == 1 && is_cuda_memory(buffer.peek_memory(0)) {
        true => Ok(buffer.peek_memory(0).as_mut_ptr().cast()),
        false => {
            Err(invalid("the buffer is not one block of CUDA memory; put cudaupload before it"))
        }
    }
}

/// A buffer, with its memory mapped for CUDA.
pub(crate) struct Mapped {
    pub(crate) buffer: gst::Buffer,
    map: GstMapInfo,
}

// SAFETY: a map may be ended on any thread, and nothing else is done with it.
unsafe impl Send for Mapped {}
// SAFETY: as for `Send`.
unsafe impl Sync for Mapped {}

impl Mapped {
    pub(crate) fn is_writable(&self) -> bool {
        self.map.flags & gst::ffi::GST_MAP_WRITE != 0
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        // SAFETY: the buffer keeps the memory alive, and this ends its map once.
        unsafe { gst::ffi::gst_memory_unmap(self.map.memory, &mut self.map) }
    }
}

impl CudaContext {
    /// The context that a buffer's memory is in.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](cuda_video::ErrorKind::InvalidArgument) unless the buffer is one block of CUDA memory. Also
    /// as [`new`](Self::new) if GStreamer's CUDA library or the driver cannot be loaded.
    pub fn of(buffer: &gst::BufferRef) -> Result<Self> {
        // SAFETY: CUDA memory holds its context's wrapper.
        unsafe { Self::from_object(from_glib_none((*memory_of(buffer)?).context)) }
    }

    /// Whether a buffer's memory is in this context.
    pub(crate) fn holds(&self, buffer: &gst::BufferRef) -> Result<bool> {
        // SAFETY: CUDA memory holds its context's wrapper, and the buffer keeps the memory alive.
        Ok(unsafe { (*memory_of(buffer)?).context } == self.object.as_ptr())
    }

    /// The frame in `buffer`, whose caps gave `info`, with the buffer's timestamp.
    ///
    /// Its reads wait on the GPU for GStreamer's writes. Dropping it makes the memory's stream wait for
    /// those reads. The CPU waits if that frees the memory, as it does when it is from no pool, or if the
    /// frame was mapped or given a texture.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](cuda_video::ErrorKind::InvalidArgument) unless the buffer is one block of CUDA memory that
    /// holds a frame of `info`. [`WrongContext`](cuda_video::ErrorKind::WrongContext) if it is in another context.
    /// [`Unsupported`](cuda_video::ErrorKind::Unsupported) if a meta crops it, or its rows are stored from the bottom
    /// up.
    pub fn import(&self, buffer: gst::Buffer, info: VideoInfo) -> Result<ReadOnlyFrame> {
        // SAFETY: no stream is named.
        unsafe { self.frame_in(buffer, info, GST_MAP_READ, None) }.map(Into::into)
    }

    /// As [`import`](Self::import), to write a buffer that nothing else refers to.
    /// [`CudaStream::export`] gives the buffer back; if its memory has no stream, that waits for the writes.
    ///
    /// # Errors
    ///
    /// As [`import`](Self::import). Also [`InvalidArgument`](cuda_video::ErrorKind::InvalidArgument) if the buffer or
    /// its memory is shared or read-only.
    pub fn import_mut(&self, buffer: gst::Buffer, info: VideoInfo) -> Result<Frame> {
        // SAFETY: no stream is named.
        unsafe { self.frame_in(buffer, info, GST_MAP_READWRITE, None) }
    }

    /// Maps `buffer` with `access` and wraps it as a frame. Naming `only_stream` spares an event, if that is the
    /// memory's own stream.
    ///
    /// # Safety
    ///
    /// If there is an `only_stream`, the frame is neither mapped nor used on another.
    pub(crate) unsafe fn frame_in(
        &self,
        buffer: gst::Buffer,
        info: VideoInfo,
        access: u32,
        only_stream: Option<&CudaStream>,
    ) -> Result<Frame> {
        let is_read = access == GST_MAP_READ;
        if !(is_read || buffer.is_writable() && buffer.is_all_memory_writable()) {
            return Err(invalid("the buffer or its memory is shared, so it cannot be written"));
        }
        let (raw, timestamp) = (memory_of(&buffer)?, buffer.pts().map(Into::into));
        let info = with_field_order(info, buffer.video_flags())?;
        // SAFETY: the buffer keeps the memory alive, and the memory keeps its context and its stream alive.
        let (layout, stream) = unsafe {
            self.require_same((*raw).context, "buffer")?;
            let stream = (self.library.gst_cuda_memory_get_stream)(raw);
            let stream = match only_stream.filter(|only| only.as_ptr() == stream) {
                None if !stream.is_null() => {
                    CudaStream::take(self, gst::ffi::gst_mini_object_ref(stream))?
                }
                known => known.cloned(),
            };
            (Layout::new(info, &places(&buffer, &(*raw).info, &info)?)?, stream)
        };

        // Read before the map, which waits for any thread that has cleared a flag and is acting on it.
        // SAFETY: the memory is alive. gstreamer-rs would drop the flags that it does not know.
        let flags = unsafe { (&raw const (*raw).memory.mini_object.flags).read_volatile() };
        let is_pending = flags & (NEEDS_SYNC | NEEDS_UPLOAD) != 0;
        let mut map = MaybeUninit::uninit();
        // SAFETY: the memory is alive, and the map is filled in if the call succeeds.
        let mapped = match unsafe {
            gst::ffi::gst_memory_map(raw.cast(), map.as_mut_ptr(), access | MAP_CUDA)
        } {
            0 => return Err(refused("map the buffer")),
            // SAFETY: the map has just succeeded, so it is filled in.
            _ => Mapped { buffer, map: unsafe { map.assume_init() } },
        };
        let (planes, size) = (layout.planes_at(mapped.map.data as u64), mapped.map.size);
        // GStreamer 1.24.0 to 1.24.3 start I420's third plane half a pitch late, so its padding ends past the buffer.
        if layout.min_size() > size {
            return Err(invalid(format!(
                "the planes of {info} run past the buffer's {size} bytes"
            )));
        }

        // Memory with no stream is used on the default one, and its readers take its writes to be over.
        let has_stream = stream.is_some();
        let stream =
            stream.map_or_else(|| Stream::default_of(self), |it| Ok(Stream::clone(&it)))?;
        // SAFETY: the map keeps the memory valid and shuts out GStreamer's writers, and for a write its
        // readers too. Its earlier work is waited for below. Its later work is on that stream, and it drops
        // the pending work before it frees the memory.
        let mut frame = unsafe {
            let mut memory = Memory::wrap(self, info, &planes, mapped, drop)?;
            if is_read || has_stream {
                memory = memory.released_on(&stream)?.reporting_to(&self.pending_work_on(raw));
            }
            Frame::from_memory(memory, info)?
        };
        frame.set_timestamp(timestamp);
        // A needless wait would chain two streams, each frame behind the last.
        if (is_pending || !is_read) && only_stream.is_none_or(|only| **only != stream) {
            frame.write_on(&stream, |_| ())?;
        }
        Ok(frame)
    }

    /// Our unfinished work on `memory`. GStreamer drops this value, and so waits for the work, before it frees the
    /// memory. By itself it would synchronise the stream only if it had written the memory.
    ///
    /// # Safety
    ///
    /// `memory` is alive.
    unsafe fn pending_work_on(&self, memory: *mut CudaMemory) -> PendingWork {
        static TOKEN: OnceLock<i64> = OnceLock::new();
        /// Threads may import one buffer at once, and setting the token twice would drop the first one's data.
        static SETTING: Mutex<()> = Mutex::new(());

        unsafe extern "C" fn wait(pending: *mut c_void) {
            // SAFETY: GStreamer passes the box from below, once.
            drop(unsafe { Box::from_raw(pending.cast::<PendingWork>()) });
        }

        let _setting = SETTING.lock();
        // SAFETY: by this function's contract. The token is ours, so its data is such a box, and lives with the memory.
        unsafe {
            let token = *TOKEN.get_or_init(|| (self.library.gst_cuda_create_user_token)());
            let mut pending = (self.library.gst_cuda_memory_get_token_data)(memory, token);
            if pending.is_null() {
                pending = Box::into_raw(Box::<PendingWork>::default()).cast();
                (self.library.gst_cuda_memory_set_token_data)(memory, token, pending, Some(wait));
            }
            (*pending.cast::<PendingWork>()).clone()
        }
    }
}

/// Applies a buffer's interlacing flags to `info` as GStreamer reads them: in a mixed stream each buffer says whether
/// it is interlaced, and unless the caps say that the top field is first, each says which is.
fn with_field_order(info: VideoInfo, flags: VideoBufferFlags) -> Result<VideoInfo> {
    let tags = info.tags();
    let flagged = flags.contains(VideoBufferFlags::INTERLACED).then_some(FieldOrder::BottomFirst);
    let field_order = match tags.field_order.or(flagged) {
        Some(FieldOrder::BottomFirst) if flags.contains(VideoBufferFlags::TFF) => {
            Some(FieldOrder::TopFirst)
        }
        order => order,
    };
    info.with_tags(Tags { field_order, ..tags })
}

/// Each plane's offset and pitch, as the buffer states them, or else its memory.
fn places(
    buffer: &gst::BufferRef,
    stored: &gst_video::ffi::GstVideoInfo,
    info: &VideoInfo,
) -> Result<Vec<(usize, usize)>> {
    if buffer
        .meta::<VideoCropMeta>()
        .is_some_and(|crop| crop.rect() != (0, 0, info.width(), info.height()))
    {
        return Err(unsupported(
            "the buffer is cropped by a meta; do not offer that meta upstream",
        ));
    }
    let meta = buffer.meta::<VideoMeta>();
    let (format, size, offsets, pitches) = match &meta {
        Some(meta) => (meta.format(), (meta.width(), meta.height()), meta.offset(), meta.stride()),
        None => {
            // SAFETY: it points at GStreamer's static description of the format.
            let format: VideoFormat = unsafe { from_glib((*stored.finfo).format) };
            let size = (stored.width.cast_unsigned(), stored.height.cast_unsigned());
            (format, size, &stored.offset[..], &stored.stride[..])
        }
    };
    if format.to_str() != info.format().name() || size.0 < info.width() || size.1 < info.height() {
        return Err(invalid(format!(
            "the buffer holds {}x{} {format}, not {info}",
            size.0, size.1
        )));
    }
    let places = offsets.iter().zip(pitches).take(info.format().planes().len());
    places
        .map(|(&offset, &pitch)| match usize::try_from(pitch) {
            Ok(pitch) => Ok((offset, pitch)),
            Err(_) => Err(unsupported("the buffer's rows are stored from the bottom up")),
        })
        .collect()
}
