//! Makes frames of libavcodec's pictures.

use std::ffi::CString;
use std::ptr;

use ffmpeg_sys_next as av;

use crate::decode::Resources;
use crate::frame::Supply;
use crate::libav::{self, Owned};
use crate::{Error, Format, Frame, Layout, Result, Stream, VideoInfo};

const CANNOT_CONVERT: &str = "libswscale cannot convert its pixels";

/// Pairs of a format of libavcodec's, and the format in which NVDEC gives the same samples.
const AS_NVDEC: [(Format, Format); 7] = [
    (Format::I420, Format::Nv12),
    (Format::I420P10, Format::P010),
    (Format::I420P12, Format::P012),
    (Format::Y42b, Format::Nv16),
    (Format::I422P10, Format::P210),
    (Format::Y444P10, Format::Y444Msb10),
    (Format::Y444P12, Format::Y444Msb12),
];

pub(super) struct Uploader {
    supply: Supply,
    staging: Supply,
    stream: Stream,
    is_like_nvdec: bool,
}

impl Uploader {
    /// With `is_like_nvdec`, a frame's format does not show which backend decoded it.
    pub(super) fn new(resources: &Resources, is_like_nvdec: bool) -> Result<Self> {
        let Resources { context, supply, staging, .. } = resources;
        Ok(Self {
            supply: supply.clone(),
            staging: staging.clone(),
            stream: Stream::new(context)?,
            is_like_nvdec,
        })
    }

    /// Uploads a decoded `picture`. If its format is a `yuvj` one, which implies full range, sets its `color_range`.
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

    /// Uploads `picture`, whose pixels are in the format `stored`.
    fn copy(&mut self, picture: &av::AVFrame, stored: Format) -> Result<Frame> {
        let as_nvdec = AS_NVDEC.iter().find(|it| self.is_like_nvdec && it.0 == stored);
        let (format, size) = (as_nvdec.map_or(stored, |it| it.1), [picture.width, picture.height]);
        let [width, height] = size.map(i32::cast_unsigned);
        let (info, from) = (
            VideoInfo::new(format, width, height)?,
            Layout::packed(VideoInfo::new(stored, width, height)?),
        );
        // SAFETY: a picture of this format and size has such a row. The pitch may be negative.
        let row_of = |plane: usize, row: usize| unsafe {
            assert!(row < from.planes()[plane].rows);
            let start = picture.data[plane].offset(row as isize * picture.linesize[plane] as isize);
            libav::bytes(start, from.planes()[plane].row_bytes)
        };
        let shift = if as_nvdec.is_some() && format.depth() > 8 { 16 - format.depth() } else { 0 };
        let mut staged = self.staging.acquire(info)?;
        let mut map = staged.map_overwrite()?;
        let layout = *map.layout();
        for (index, plane) in layout.planes().iter().enumerate() {
            let is_interleaved = index == 1 && layout.planes().len() < from.planes().len();
            for (row, range) in plane.row_ranges().enumerate() {
                let to = &mut map[range];
                match (is_interleaved, format.sample_bytes()) {
                    (false, _) => to.copy_from_slice(row_of(index, row)),
                    (true, 1) => interleave::<1>([row_of(1, row), row_of(2, row)], to),
                    (true, _) => interleave::<2>([row_of(1, row), row_of(2, row)], to),
                }
                if shift > 0 {
                    to.as_chunks_mut()
                        .0
                        .iter_mut()
                        .for_each(|it| *it = (u16::from_le_bytes(*it) << shift).to_le_bytes());
                }
            }
        }
        let mut frame = self.supply.acquire(info)?;
        frame.copy_from(&self.stream, &staged).map(|()| frame)
    }
}

/// Interleaves a row of each chroma plane into `pairs`. A sample has `BYTES` bytes.
fn interleave<const BYTES: usize>([first, second]: [&[u8]; 2], pairs: &mut [u8]) {
    let (pairs, _) = pairs.as_chunks_mut::<BYTES>().0.as_chunks_mut::<2>();
    for (pair, (first, second)) in
        pairs.iter_mut().zip(first.as_chunks().0.iter().zip(second.as_chunks().0))
    {
        *pair = [*first, *second];
    }
}

/// Looks up a pixel format by its number, as the library may be newer than our list of its formats.
fn descriptor(format: i32) -> Option<&'static av::AVPixFmtDescriptor> {
    // SAFETY: the function goes through a constant table, which is in the order of the formats' numbers.
    let next = |earlier| unsafe { av::av_pix_fmt_desc_next(earlier).as_ref() };
    std::iter::successors(next(ptr::null()), |&earlier| next(earlier)).nth(format.try_into().ok()?)
}

/// A format of ours with room for the components and the depth that `descriptor` describes.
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

/// Converts `picture` with libswscale, from the format that FFmpeg calls `name` to `format`.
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
        // With no flags the scaler is bicubic.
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
