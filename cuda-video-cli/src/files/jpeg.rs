//! One frame as a JPEG picture.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use cuda_video::{Format, Layout, Matrix, Range, Ratio, Siting, Tags, VideoInfo};
use jpeg_encoder::{
    Encoder, EncodingError, ImageBuffer, JpegColorType, PixelDensity, PixelDensityUnit,
    SamplingFactor,
};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::picture_colour;
use super::pictures::Picture;

pub(super) const SIGNATURE: &[u8] = b"\xff\xd8\xff";
/// The end of one picture and the start of the next, as in a stream of Motion JPEG.
const JOIN: &[u8] = b"\xff\xd9\xff\xd8\xff";
/// The comment with which FFmpeg marks a picture in limited range.
const LIMITED_RANGE: &[u8] = b"\xff\xfe\x00\x0cCS=ITU601";
/// Each block of 8×8 takes at least a bit.
const MOST_PIXELS_PER_BYTE: usize = 8 * 64;

/// The formats that are written as they are.
pub(super) const FORMATS: [Format; 4] = [Format::I420, Format::Y42b, Format::Y444, Format::Gray8];

/// What every reader takes a JPEG's samples for.
pub(crate) fn tags() -> Tags {
    let (matrix, range, siting) = (Some(Matrix::Bt601), Some(Range::Full), Some(Siting::Center));
    Tags { matrix, range, siting, ..Tags::default() }
}

/// Whether the start of a file has more than one picture.
pub(super) fn is_stream(start: &[u8]) -> bool {
    contains(start, JOIN)
}

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    memchr::memmem::find(bytes, part).is_some()
}

/// It is turned the right way up as it is read. Its chroma is at full size by then, so that loses nothing.
pub(super) fn open(path: &Path, overrides: Tags) -> Result<Picture> {
    let bytes = fs::read(path)?;
    let (length, is_limited, aspect) =
        (bytes.len(), contains(&bytes, LIMITED_RANGE), aspect_in(&bytes));
    let most = u16::MAX.into();
    let options =
        DecoderOptions::default().set_max_width(most).set_max_height(most).set_strict_mode(false);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options);
    decoder.decode_headers().map_err(damaged)?;
    let header = decoder.info().context("it has no picture")?;
    let (format, space) = match decoder.input_colorspace() {
        Some(ColorSpace::YCbCr) => (Format::Y444, ColorSpace::YCbCr),
        Some(ColorSpace::Luma) => (Format::Gray8, ColorSpace::Luma),
        _ => (Format::Rgbp, ColorSpace::RGB),
    };
    // Cameras leave stray bytes between headers, but a fault in the picture itself must not pass.
    decoder.set_options(options.set_strict_mode(true).jpeg_set_out_colorspace(space));
    let stored = [header.width, header.height].map(usize::from);
    let orientation = Orientation::of(decoder.exif());
    let [width, height] = orientation.turned([header.width, header.height].map(u32::from));
    let info = VideoInfo::new(format, width, height)?;
    ensure!(
        stored[0] * stored[1] <= length * MOST_PIXELS_PER_BYTE,
        "it is cut off, as {length} bytes cannot hold {width}x{height} pixels"
    );

    let (light, lacking) = picture_colour::of_jpeg(decoder.icc_profile().as_deref(), overrides);
    let range = (is_limited && !format.is_rgb()).then_some(Range::Limited);
    let pixel_aspect = Some(if orientation.transposes { aspect.recip() } else { aspect });
    let info = info.with_tags(Tags { range, pixel_aspect, ..light }.or(tags()))?;
    let read = move |pixels: &mut [u8]| {
        let (decoded, planes) = (decoder.decode().map_err(damaged)?, format.planes().len());
        // The decoder calls the bits of a sample its density.
        ensure!(
            decoded.len() == pixels.len(),
            "its {} bits a sample are not supported",
            header.pixel_density
        );
        for (plane, samples) in pixels.chunks_mut(stored[0] * stored[1]).enumerate() {
            for (y, row) in samples.chunks_mut(width as usize).enumerate() {
                for (x, sample) in row.iter_mut().enumerate() {
                    *sample = decoded[orientation.stored_pixel([x, y], stored) * planes + plane];
                }
            }
        }
        Ok(())
    };
    Ok(Picture { info, lacking, read: Box::new(read) })
}

fn damaged(error: zune_jpeg::errors::DecodeErrors) -> anyhow::Error {
    anyhow!(
        "the JPEG is damaged, cut off or of a kind that is not read: {}",
        error.to_string().trim_end()
    )
}

/// From the densities of a JFIF segment, which comes first if there is one. The decoder skips it.
fn aspect_in(file: &[u8]) -> Ratio {
    let Some(&[b'J', b'F', b'I', b'F', 0, _, _, _, a, b, c, d]) = file.get(6..18) else {
        return Ratio::ONE;
    };
    let [across, down] = [[a, b], [c, d]].map(|bytes| u16::from_be_bytes(bytes).into());
    let aspect = Ratio::new(down, across).unwrap_or(Ratio::ONE);
    // FFmpeg signs the comment that follows, and writes the shape itself in place of the densities.
    if contains(&file[..file.len().min(64)], b"Lavc") { aspect.recip() } else { aspect }
}

/// How an upright picture is taken from the stored one.
#[derive(Clone, Copy)]
struct Orientation {
    transposes: bool,
    /// Whether the stored picture is read from the right, and from the bottom.
    reversed: [bool; 2],
}

impl Orientation {
    /// Viewers overlook a fault elsewhere in Exif, which editors often leave, and so do we.
    fn of(exif: Option<&Vec<u8>>) -> Self {
        let read = |bytes: &Vec<u8>| {
            let exif = exif::Reader::new().continue_on_error(true).read_raw(bytes.clone());
            let exif = exif.or_else(|error| error.distill_partial_result(drop)).ok()?;
            exif.get_field(exif::Tag::Orientation, exif::In::PRIMARY)?.value.get_uint(0)
        };
        let code = exif.and_then(read).unwrap_or(1);
        Self {
            transposes: matches!(code, 5..=8),
            reversed: [matches!(code, 2 | 3 | 7 | 8), matches!(code, 3 | 4 | 6 | 7)],
        }
    }

    fn turned<T>(self, [x, y]: [T; 2]) -> [T; 2] {
        if self.transposes { [y, x] } else { [x, y] }
    }

    /// The index of an upright pixel in a stored picture of this size.
    fn stored_pixel(self, upright: [usize; 2], size: [usize; 2]) -> usize {
        let place = self.turned(upright);
        let along = |axis: usize| {
            if self.reversed[axis] { size[axis] - 1 - place[axis] } else { place[axis] }
        };
        along(1) * size[0] + along(0)
    }
}

/// The frame's format is one of [`FORMATS`], and it has JPEG's [`tags`]. `quality` is from 1 to 100.
pub(super) fn write(file: impl Write, info: VideoInfo, pixels: &[u8], quality: u8) -> Result<()> {
    let mut encoder = Encoder::new(file, quality);
    let (across, down) = info.format().subsampling();
    let sampling = SamplingFactor::from_factors(across as u8, down as u8);
    encoder.set_sampling_factor(sampling.expect("the format was checked"));
    let (wide, tall) = info.tags().pixel_aspect.unwrap_or(Ratio::ONE).terms();
    let (wide, tall) = Ratio::nearest(wide.into(), tall.into(), u16::MAX.into()).terms();
    // JFIF counts pixels to a unit of length, so a wider pixel has the lower count.
    let density = (tall as u16, wide as u16);
    encoder.set_density(PixelDensity { density, unit: PixelDensityUnit::PixelAspectRatio });
    encoder.encode_image(Planes { info, layout: Layout::packed(info), pixels }).map_err(|error| {
        match error {
            EncodingError::IoError(error) => error.into(),
            error => error.into(),
        }
    })
}

/// A frame, as the encoder takes it.
struct Planes<'a> {
    info: VideoInfo,
    layout: Layout,
    pixels: &'a [u8],
}

impl ImageBuffer for Planes<'_> {
    fn get_jpeg_color_type(&self) -> JpegColorType {
        if self.layout.planes().len() == 1 { JpegColorType::Luma } else { JpegColorType::Ycbcr }
    }

    fn width(&self) -> u16 {
        self.info.width() as u16
    }

    fn height(&self) -> u16 {
        self.info.height() as u16
    }

    /// It wants chroma at full size. Repeated samples come through its own subsampling unchanged.
    fn fill_buffers(&self, y: u16, buffers: &mut [Vec<u8>; 4]) {
        for (index, (plane, buffer)) in self.layout.planes().iter().zip(buffers).enumerate() {
            let (across, down) = if index == 0 { (1, 1) } else { self.info.format().subsampling() };
            let row = &self.pixels[plane.offset + usize::from(y) / down as usize * plane.pitch..];
            let (row, end) = (&row[..plane.row_bytes], buffer.len() + self.info.width() as usize);
            match across {
                1 => buffer.extend_from_slice(row),
                _ => buffer.extend(row.iter().flat_map(|&sample| [sample; 2])),
            }
            buffer.truncate(end);
        }
    }
}
