//! Frames as buffers.

use std::ffi::c_void;
use std::ptr;

use cuda_video::{
    Allocator, Context, DevicePlane, FieldOrder, Frame, Layout, Memory, ReadOnlyFrame, Result,
    Stream, VideoInfo,
};
use gst::glib::translate::{ToGlibPtr, from_glib_full};
use gst::prelude::*;
use gst_video::prelude::*;
use gst_video::{VideoBufferFlags, VideoFrameFlags, VideoMeta};

use crate::caps::format_of;
use crate::import::Mapped;
use crate::library::NEEDS_SYNC;
use crate::{CudaStream, invalid, refused, unsupported};

/// Memory that GStreamer can take: one block, with one pitch for all the planes, the one that GStreamer would choose.
/// GStreamer's copies go wrong with any other pitch.
#[derive(Clone, Copy, Debug, Default)]
pub struct BufferAllocator;

impl Allocator for BufferAllocator {
    fn allocate(&self, context: &Context, info: VideoInfo) -> Result<Memory> {
        Memory::new(context, layout_of(info, context.device().texture_alignment()?)?)
    }
}

fn layout_of(info: VideoInfo, alignment: usize) -> Result<Layout> {
    let packed = Layout::packed(info);
    let pitch = longest_row(&packed).next_multiple_of(alignment);
    let rows_before = |plane| packed.planes()[..plane].iter().map(|it| it.rows).sum::<usize>();
    let places: Vec<_> =
        (0..packed.planes().len()).map(|plane| (pitch * rows_before(plane), pitch)).collect();
    Layout::new(info, &places)
}

fn longest_row(layout: &Layout) -> usize {
    layout.planes().iter().map(|plane| plane.row_bytes).max().unwrap_or(0)
}

/// A frame that is lent to GStreamer.
enum Lent {
    Writable(Frame),
    ReadOnly(ReadOnlyFrame),
}

impl Lent {
    fn frame(&self) -> &Frame {
        match self {
            Self::Writable(frame) => frame,
            Self::ReadOnly(frame) => frame,
        }
    }

    /// Records a use of the frame on `stream`, and gives each plane's address and pitch.
    fn mark(&mut self, stream: &Stream) -> Result<Vec<(u64, usize)>> {
        let places =
            |planes: &[DevicePlane]| planes.iter().map(|it| (it.address, it.pitch)).collect();
        match self {
            Self::Writable(frame) => frame.write_on(stream, places),
            Self::ReadOnly(frame) => frame.read_on(stream, places),
        }
    }
}

/// GStreamer calls this while its reads may still be queued, on any of its streams. The default stream
/// waits for them all.
unsafe extern "C" fn end_loan(loan: *mut c_void) {
    // SAFETY: GStreamer passes the box from `wrap`, once.
    let (lent, default_stream) = *unsafe { Box::from_raw(loan.cast::<(Lent, Stream)>()) };
    default_stream.end_loan(lent, |lent, stream| {
        lent.mark(stream).map(drop).or_else(|_| stream.synchronize())
    });
}

fn timestamp_of(frame: &Frame) -> Result<Option<gst::ClockTime>> {
    let timestamp = frame.timestamp().map(gst::ClockTime::try_from).transpose();
    timestamp.map_err(|_| invalid("the timestamp is past GStreamer's 584 years"))
}

impl CudaStream {
    /// Wraps a frame as a buffer, with its timestamp. This stream is made to wait for the frame, and becomes the
    /// memory's stream. Once GStreamer has done with it, the frame is dropped, and its next use waits on the GPU.
    ///
    /// The frame needs the [`BufferAllocator`]'s layout. One from
    /// [`import_mut`](crate::CudaContext::import_mut) gives its own buffer back.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](cuda_video::ErrorKind::InvalidArgument) if the frame has another layout, or its timestamp is
    /// too large for GStreamer. [`Unsupported`](cuda_video::ErrorKind::Unsupported) if GStreamer lacks the format.
    #[doc(alias = "gst_cuda_allocator_alloc_wrapped")]
    pub fn export(&self, frame: Frame) -> Result<gst::Buffer> {
        let Some(mapped) = frame.owner::<Mapped>() else { return self.wrap(Lent::Writable(frame)) };
        let (mut buffer, timestamp) = (mapped.buffer.clone(), timestamp_of(&frame)?);
        frame.flush(self)?;
        drop(frame);
        buffer.make_mut().set_pts(timestamp);
        Ok(buffer)
    }

    /// As [`export`](Self::export), with memory that is flagged read-only, for a frame that is shared or that
    /// another library lent. One from [`import`](crate::CudaContext::import) gives its own buffer back.
    ///
    /// # Errors
    ///
    /// As [`export`](Self::export).
    pub fn export_read_only(&self, frame: impl Into<ReadOnlyFrame>) -> Result<gst::Buffer> {
        let frame = frame.into();
        match frame.owner::<Mapped>().filter(|mapped| !mapped.is_writable()) {
            Some(mapped) => Ok(mapped.buffer.clone()),
            None => self.wrap(Lent::ReadOnly(frame)),
        }
    }

    fn wrap(&self, mut lent: Lent) -> Result<gst::Buffer> {
        let (info, timestamp) = (lent.frame().info(), timestamp_of(lent.frame())?);
        let (format, alignment) =
            (format_of(info.format())?, self.context().device().texture_alignment()?);
        let (layout, planes) = (layout_of(info, alignment)?, lent.mark(self)?);
        let address = planes[0].0;
        if planes != layout.planes_at(address)
            || !address.is_multiple_of(alignment as u64)
            || self.context().bytes_from(address)? < layout.size() as u64
        {
            return Err(invalid(format!(
                "GStreamer needs the planes of {info} in one block, with a pitch of its own choice in every row; use the BufferAllocator"
            )));
        }
        let (offsets, pitches): (Vec<_>, Vec<_>) =
            layout.planes().iter().map(|it| (it.offset, it.pitch as i32)).unzip();
        let describe = |width| {
            let builder = gst_video::VideoInfo::builder(format, width, info.height());
            let built = builder.offset(&offsets).stride(&pitches).size(layout.size()).build();
            built.map_err(|why| invalid(why.to_string()))
        };
        let described = describe(info.width())?;
        // GStreamer's maps copy as much of each row as the width says that luma takes. Chroma may be longer.
        let luma_bytes = described.comp_pstride(0).cast_unsigned();
        if luma_bytes == 0 {
            return Err(unsupported(format!(
                "GStreamer cannot map {format} in CUDA memory; convert it first"
            )));
        }
        let widened = describe((longest_row(&layout) as u32).div_ceil(luma_bytes))?;

        let flags = match lent {
            Lent::Writable(_) => NEEDS_SYNC,
            Lent::ReadOnly(_) => NEEDS_SYNC | gst::ffi::GST_MEMORY_FLAG_READONLY,
        };
        let loan = Box::new((lent, Stream::default_of(self.context())?));
        // SAFETY: the loan keeps the block alive until GStreamer ends it. The memory is new, so nothing
        // else sees it being changed.
        let memory: gst::Memory = unsafe {
            let loan = Box::into_raw(loan).cast();
            let raw = (self.cuda.library.gst_cuda_allocator_alloc_wrapped)(
                ptr::null_mut(),
                self.cuda.object.as_ptr(),
                self.as_ptr(),
                widened.to_glib_none().0,
                address,
                loan,
                Some(end_loan),
            );
            if raw.is_null() {
                end_loan(loan);
                return Err(refused("wrap the frame"));
            }
            (*raw).info = *ToGlibPtr::<*const _>::to_glib_none(&described).0;
            (*raw).memory.mini_object.flags |= flags;
            from_glib_full(raw.cast::<gst::ffi::GstMemory>())
        };

        let mut buffer = gst::Buffer::new();
        let filling = buffer.make_mut();
        filling.append_memory(memory);
        filling.set_pts(timestamp);
        filling.set_video_flags(match info.tags().field_order {
            Some(FieldOrder::TopFirst) => VideoBufferFlags::INTERLACED | VideoBufferFlags::TFF,
            Some(FieldOrder::BottomFirst) => VideoBufferFlags::INTERLACED,
            _ => VideoBufferFlags::empty(),
        });
        VideoMeta::add_full(
            filling,
            VideoFrameFlags::empty(),
            format,
            info.width(),
            info.height(),
            &offsets,
            &pitches,
        )
        .map_err(|why| invalid(why.to_string()))?;
        Ok(buffer)
    }
}
