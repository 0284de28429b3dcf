//! Writes one frame as a PNG picture.

use std::io::Write;

use anyhow::Result;
use cuda_video::Format;
use png::{BitDepth, ColorType, Compression, Encoder, EncodingError, PixelDimensions, Unit};

use super::cicp::Code;
use super::{Clip, Ratio};

const COLOUR_TYPES: [(Format, ColorType); 3] = [
    (Format::Rgb, ColorType::Rgb),
    (Format::Rgba, ColorType::Rgba),
    (Format::Gray8, ColorType::Grayscale),
];

pub(super) fn formats() -> impl Iterator<Item = Format> {
    COLOUR_TYPES.into_iter().map(|(format, _)| format)
}

/// The clip's format is one of [`formats`].
pub(super) fn write(file: impl Write, clip: &Clip, pixels: &[u8]) -> Result<()> {
    encode(file, clip, pixels).map_err(|error| match error {
        EncodingError::IoError(error) => error.into(),
        error => error.into(),
    })
}

fn encode(
    file: impl Write,
    Clip { info, aspect, .. }: &Clip,
    pixels: &[u8],
) -> Result<(), EncodingError> {
    let mut encoder = Encoder::new(file, info.width(), info.height());
    encoder.set_color(
        COLOUR_TYPES.iter().find(|it| it.0 == info.format()).expect("the format was checked").1,
    );
    encoder.set_depth(BitDepth::Eight);
    encoder.set_compression(Compression::Fast);
    // PNG counts pixels to a unit of length, so a wider pixel has the lower count.
    let dimensions = |Ratio(width, height)| PixelDimensions {
        xppu: height,
        yppu: width,
        unit: Unit::Unspecified,
    };
    encoder.set_pixel_dims(aspect.filter(|aspect| aspect.0 != aspect.1).map(dimensions));

    let mut writer = encoder.write_header()?;
    let (primaries, transfer) =
        (info.tags().primaries.and_then(Code::code), info.tags().transfer.and_then(Code::code));
    if let Some((primaries, transfer)) = primaries.zip(transfer) {
        // No matrix, and full range.
        writer.write_chunk(png::chunk::cICP, &[primaries, transfer, 0, 1])?;
    }
    writer.write_image_data(pixels)?;
    writer.finish()
}
