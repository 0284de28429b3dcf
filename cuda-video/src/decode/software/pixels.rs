//! Makes frames of libavcodec's pictures.

use std::ffi::CString;
use std::ptr;

use ffmpeg_sys_next as av;

use crate::decode::Supply;
use crate::libav::{self, Owned};
use crate::{Context, Error, Format, Frame, Result, Stream, VideoInfo};

const CANNOT_CONVERT: &str = "libswscale cannot convert its pixels";

pub(super) struct Uploader {
    supply: Supply,
    stream: Stream,
}

impl Uploader {
    pub(super) fn new(context: &Context) -> Result<Self> {
        Ok(Self { supply: Supply::new(context), stream: Stream::new(context)? })
    }

    /// `picture` has come from a decoder. Its format's range is moved to its tags.
    pub(super) fn upload(&mut self, picture: &mut av::AVFrame) -> Result<Frame> {
        let descriptor =
            descriptor(picture.format).ok_or_else(|| Error::unsupported(CANNOT_CONVERT))?;
        // SAFETY: a descriptor is a constant.
        let stored = unsafe { libav::static_name(descriptor.name) };
        let name = stored.replace("yuvj", "yuv");
        if name != stored {
            picture.color_range = av::AVColorRange::AVCOL_RANGE_JPEG;
        }
        match Format::ALL.iter().find(|format| format.ffmpeg_name() == Some(&name)) {
            Some(&format) => self.copy(picture, format),
            None => {
                let format = roomier_than(descriptor);
                self.copy(&*widen(picture, &name, format)?, format)
            }
        }
    }

    /// `picture` is in `format`.
    fn copy(&mut self, picture: &av::AVFrame, format: Format) -> Result<Frame> {
        let info =
            VideoInfo::new(format, picture.width.cast_unsigned(), picture.height.cast_unsigned())?;
        let mut frame = self.supply.acquire(info)?;
        let mut map = frame.map_overwrite()?;
        let layout = *map.layout();
        for (index, plane) in layout.planes().iter().enumerate() {
            for (row, range) in plane.row_ranges().enumerate() {
                // SAFETY: a picture of this format and size has such a row. The pitch may be negative.
                let from = unsafe {
                    libav::bytes(
                        picture.data[index].offset(row as isize * picture.linesize[index] as isize),
                        plane.row_bytes,
                    )
                };
                map[range].copy_from_slice(from);
            }
        }
        frame.flush(&self.stream).map(|()| frame)
    }
}

/// By number, as the library may be newer than our list of its formats.
fn descriptor(format: i32) -> Option<&'static av::AVPixFmtDescriptor> {
    // SAFETY: the function goes through a constant table, which is in the order of the formats' numbers.
    let next = |earlier| unsafe { av::av_pix_fmt_desc_next(earlier).as_ref() };
    std::iter::successors(next(ptr::null()), |&earlier| next(earlier)).nth(format.try_into().ok()?)
}

/// A format of ours that can hold all that this one does.
fn roomier_than(descriptor: &av::AVPixFmtDescriptor) -> Format {
    let has = |flag: i32| descriptor.flags & flag as u64 != 0;
    let (has_alpha, is_deep) = (has(av::AV_PIX_FMT_FLAG_ALPHA), descriptor.comp[0].depth > 8);
    let is_yuv = descriptor.nb_components >= 3 && !has(av::AV_PIX_FMT_FLAG_RGB);
    let formats = match (is_yuv, has_alpha) {
        (true, true) => [Format::A444, Format::A444P16],
        (true, false) => [Format::Y444, Format::Y444P16],
        (false, true) => [Format::Rgba, Format::Rgba64],
        (false, false) => [Format::Gbr, Format::Gbr16],
    };
    formats[usize::from(is_deep)]
}

/// `picture` is in the format that FFmpeg calls `name`.
fn widen(picture: &av::AVFrame, name: &str, format: Format) -> Result<Owned<av::AVFrame>> {
    let [from, to] = [name, format.ffmpeg_name().unwrap_or_default()].map(|name| {
        // SAFETY: the string outlives the call.
        unsafe { av::av_get_pix_fmt(CString::new(name).unwrap_or_default().as_ptr()) }
    });
    let (mut wide, av::AVFrame { width, height, .. }) = (libav::new_frame()?, *picture);
    (wide.width, wide.height, wide.format) = (width, height, to as i32);
    // SAFETY: the scaler is made for these two pictures, and is freed.
    unsafe {
        libav::check(av::av_frame_get_buffer(wide.as_mut_ptr(), 0), CANNOT_CONVERT)?;
        // With no flags it is bicubic.
        let scaler = av::sws_getContext(
            width,
            height,
            from,
            width,
            height,
            to,
            0,
            ptr::null_mut(),
            ptr::null_mut(),
            ptr::null(),
        );
        if scaler.is_null() {
            return Err(Error::unsupported(format!("{CANNOT_CONVERT}, which are {name}")));
        }
        let (planes, pitches) = (picture.data.as_ptr().cast(), picture.linesize.as_ptr());
        let status = av::sws_scale(
            scaler,
            planes,
            pitches,
            0,
            height,
            wide.data.as_ptr(),
            wide.linesize.as_ptr(),
        );
        av::sws_freeContext(scaler);
        libav::check(status, CANNOT_CONVERT).map(|()| wide)
    }
}
