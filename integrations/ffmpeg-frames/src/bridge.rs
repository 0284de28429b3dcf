//! FFmpeg's CUDA frames as ours. They have no fences: FFmpeg orders all its work on its device's stream.

use std::ffi::c_void;

use anyhow::{Context as _, Result, ensure};
use cuda_video::sys::{CUcontext, CUstream};
use cuda_video::{
    Cicp, FieldOrder, Format, Frame, Memory, Range, Ratio, ReadOnlyFrame, Stream, Tags, VideoInfo,
};
use ffmpeg_next::format::Pixel;
use ffmpeg_next::{codec, ffi, frame};

/// The start of `AVCUDADeviceContext`, whose header needs CUDA's.
#[repr(C)]
struct CudaDevice {
    context: CUcontext,
    stream: CUstream,
}

/// Has `decoder`, which is not open yet, decode on the GPU, in the context of `stream` and on it.
///
/// FFmpeg's own flag for the primary context fails once another library has started that.
pub fn decode_on(decoder: &mut codec::Context, stream: &Stream) -> Result<()> {
    unsafe extern "C" fn free(device: *mut ffi::AVHWDeviceContext) {
        // SAFETY: FFmpeg calls this once, with the box from below.
        drop(unsafe { Box::from_raw((*device).user_opaque.cast::<Stream>()) });
    }

    // SAFETY: the device is filled in before it is started, and keeps our stream and context alive. The
    // decoder takes the reference to it.
    unsafe {
        let reference = ffi::av_hwdevice_ctx_alloc(ffi::AVHWDeviceType::AV_HWDEVICE_TYPE_CUDA);
        ensure!(!reference.is_null(), "this FFmpeg was built without CUDA");
        (*decoder.as_mut_ptr()).hw_device_ctx = reference;
        let device = &mut *(*reference).data.cast::<ffi::AVHWDeviceContext>();
        device.user_opaque = Box::into_raw(Box::new(stream.clone())).cast::<c_void>();
        device.free = Some(free);
        let cuda = device.hwctx.cast::<CudaDevice>();
        ((*cuda).context, (*cuda).stream) = (stream.context().as_raw(), stream.as_raw());
        match ffi::av_hwdevice_ctx_init(reference) {
            0 => Ok(()),
            code => Err(ffmpeg_next::Error::from(code).into()),
        }
    }
}

/// Wraps a decoded frame, and holds it until our reads of it are done. FFmpeg may refer to it too, so it
/// is read-only.
///
/// # Safety
///
/// It is from a decoder that was set to [`decode_on`] `stream`.
pub unsafe fn wrap(decoded: frame::Video, stream: &Stream) -> Result<ReadOnlyFrame> {
    ensure!(decoded.format() == Pixel::CUDA, "the GPU cannot decode this, so FFmpeg used the CPU");
    // SAFETY: the frame is alive, and one on the GPU refers to its pool.
    let (raw, stored) = unsafe {
        let raw = &*decoded.as_ptr();
        (raw, Pixel::from((*(*raw.hw_frames_ctx).data.cast::<ffi::AVHWFramesContext>()).sw_format))
    };
    let format: Format = stored.descriptor().context("no pixel format")?.name().parse()?;
    let order = if decoded.is_top_first() { FieldOrder::TopFirst } else { FieldOrder::BottomFirst };
    let aspect = raw.sample_aspect_ratio;
    // FFmpeg numbers the tags as H.273 does, but sitings from 1.
    let tags = Tags {
        matrix: Cicp::from_code(raw.colorspace as u8),
        range: (raw.color_range == ffi::AVColorRange::AVCOL_RANGE_JPEG).then_some(Range::Full),
        siting: (raw.chroma_location as u8).checked_sub(1).and_then(Cicp::from_code),
        primaries: Cicp::from_code(raw.color_primaries as u8),
        transfer: Cicp::from_code(raw.color_trc as u8),
        field_order: decoded.is_interlaced().then_some(order),
        pixel_aspect: Ratio::new(aspect.num.cast_unsigned(), aspect.den.cast_unsigned()),
        ..Tags::default()
    };
    let info = VideoInfo::new(format, decoded.width(), decoded.height())?.with_tags(tags)?;
    let planes = (0..format.planes().len())
        .map(|plane| (raw.data[plane] as u64, raw.linesize[plane] as usize));
    let planes: Vec<_> = planes.collect();

    // SAFETY: the `AVFrame` keeps the planes from being reused, and their writes are on `stream`.
    let memory = unsafe { Memory::wrap(stream.context(), info, &planes, decoded, drop) }?;
    let mut frame = Frame::from_memory(memory, info)?;
    frame.write_on(stream, |_| ())?;
    Ok(frame.into())
}
