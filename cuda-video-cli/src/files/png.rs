//! One frame as a PNG picture.

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufReader, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use cuda_video::{Format, Ratio, Tags, VideoInfo};
use png::{
    BitDepth, ColorType, Compression, Decoder, Encoder, EncodingError, PixelDimensions,
    Transformations, Unit,
};

use super::picture_colour;
use super::pictures::Picture;

/// Deflate makes no data smaller than this many times.
const BEST_COMPRESSION: u64 = 1032;

/// How a PNG's pixels are held in a frame.
struct Form {
    format: Format,
    colour: ColorType,
    /// For each of the frame's channels, the picture's.
    channels: &'static [usize],
}

/// The first with a format is the one that is written.
const FORMS: [Form; 8] = [
    Form { format: Format::Rgb, colour: ColorType::Rgb, channels: &[0, 1, 2] },
    Form { format: Format::Rgba, colour: ColorType::Rgba, channels: &[0, 1, 2, 3] },
    Form { format: Format::Gray8, colour: ColorType::Grayscale, channels: &[0] },
    Form { format: Format::Gbr16, colour: ColorType::Rgb, channels: &[1, 2, 0] },
    Form { format: Format::Rgba64, colour: ColorType::Rgba, channels: &[0, 1, 2, 3] },
    Form { format: Format::Gray16, colour: ColorType::Grayscale, channels: &[0] },
    Form { format: Format::Rgba, colour: ColorType::GrayscaleAlpha, channels: &[0, 0, 0, 1] },
    Form { format: Format::Rgba64, colour: ColorType::GrayscaleAlpha, channels: &[0, 0, 0, 1] },
];

impl Form {
    fn is_stored_alike(&self) -> bool {
        self.format.depth() == 8 && self.channels.len() == self.colour.samples()
    }

    /// The place of each byte in a frame, and in the picture, whose samples are big-endian.
    fn places(&self, info: VideoInfo) -> impl Iterator<Item = (usize, usize)> {
        let (pixels, size) =
            (info.width() as usize * info.height() as usize, self.format.sample_bytes());
        let (pixel_step, channel_step) =
            if self.format.planes().len() == 1 { (self.channels.len(), 1) } else { (1, pixels) };
        let samples = (0..pixels).flat_map(move |pixel| {
            let channels = self.channels.iter().enumerate();
            channels.map(move |(ours, theirs)| {
                (pixel * pixel_step + ours * channel_step, pixel * self.colour.samples() + theirs)
            })
        });
        samples.flat_map(move |(ours, theirs)| {
            (0..size).map(move |byte| (ours * size + byte, (theirs + 1) * size - 1 - byte))
        })
    }
}

pub(super) fn formats() -> impl Iterator<Item = Format> {
    FORMS[..6].iter().map(|form| form.format)
}

pub(super) fn open(path: &Path, overrides: Tags) -> Result<Picture> {
    let (length, mut decoder) =
        (path.metadata()?.len(), Decoder::new(BufReader::new(File::open(path)?)));
    decoder.set_transformations(Transformations::EXPAND);
    let (width, height) = decoder.read_header_info()?.size();
    VideoInfo::new(Format::Gray8, width, height)?;
    let mut reader = decoder.read_info()?;
    let (header, (colour, depth)) = (reader.info(), reader.output_color_type());
    ensure!(
        header.raw_bytes() as u64 <= length * BEST_COMPRESSION,
        "it is cut off, as {length} bytes cannot hold {width}x{height} pixels"
    );
    ensure!(
        header.animation_control.is_none_or(|animation| animation.num_frames == 1),
        "it is animated; FFmpeg can pipe its frames as Y4M"
    );
    ensure!(
        header.palette.as_ref().is_none_or(|it| it.len() % 3 == 0 && it.len() <= 3 * 256),
        "its palette is damaged"
    );
    let form =
        FORMS.iter().find(|form| form.colour == colour && form.format.depth() == depth as u32);
    let form = form.expect("palettes and short samples are expanded");

    let (tags, lacking) = picture_colour::of_png(header, overrides);
    let pixel_aspect =
        header.pixel_dims.and_then(|it| Ratio::new(it.yppu, it.xppu)).or(Some(Ratio::ONE));
    let info =
        VideoInfo::new(form.format, width, height)?.with_tags(Tags { pixel_aspect, ..tags })?;
    let read = move |pixels: &mut [u8]| {
        if form.is_stored_alike() {
            return Ok(reader.next_frame(pixels).map(drop)?);
        }
        let mut stored = vec![0; pixels.len()];
        reader.next_frame(&mut stored)?;
        form.places(info).for_each(|(ours, theirs)| pixels[ours] = stored[theirs]);
        Ok(())
    };
    Ok(Picture { info, lacking, read: Box::new(read) })
}

/// The frame's format is one of [`formats`].
pub(super) fn write(file: impl Write, info: VideoInfo, pixels: &[u8]) -> Result<()> {
    encode(file, info, pixels).map_err(|error| match error {
        EncodingError::IoError(error) => error.into(),
        error => error.into(),
    })
}

fn encode(file: impl Write, info: VideoInfo, pixels: &[u8]) -> Result<(), EncodingError> {
    let mut encoder = Encoder::new(file, info.width(), info.height());
    let form =
        FORMS.iter().find(|form| form.format == info.format()).expect("the format was checked");
    let mut stored = Cow::from(pixels);
    if !form.is_stored_alike() {
        let stored = stored.to_mut();
        form.places(info).for_each(|(ours, theirs)| stored[theirs] = pixels[ours]);
    }
    encoder.set_color(form.colour);
    encoder.set_depth(if info.format().depth() == 8 { BitDepth::Eight } else { BitDepth::Sixteen });
    encoder.set_compression(Compression::Fast);
    // PNG counts pixels to a unit of length, so a wider pixel has the lower count.
    let dimensions =
        |(width, height)| PixelDimensions { xppu: height, yppu: width, unit: Unit::Unspecified };
    encoder.set_pixel_dims(
        info.tags().pixel_aspect.filter(|&it| it != Ratio::ONE).map(Ratio::terms).map(dimensions),
    );

    let mut writer = encoder.write_header()?;
    if let Some(codes) = picture_colour::cicp_chunk(info.tags()) {
        writer.write_chunk(png::chunk::cICP, &codes)?;
    }
    writer.write_image_data(&stored)?;
    writer.finish()
}
