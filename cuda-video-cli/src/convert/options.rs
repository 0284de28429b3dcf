//! The options of `cuda-video convert`.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Result, bail, ensure};
use cuda_video::{
    ChannelOrder, ConvertOptions, DataType, FieldRate, Filter, Fit, Flip, Matrix, Primaries, Range,
    Rect, Rotation, Siting, Tags, TensorInfo, TensorLayout, Transfer, VideoInfo,
};

use super::overlay::Placement;
use crate::files::{Kind, Leftovers, NamedFormat, Size, Sizing, Writing};
use crate::source::SourceOptions;

#[derive(clap::Args)]
#[command(override_usage = "cuda-video convert [OPTIONS] <INPUT>... <OUTPUT>")]
pub(crate) struct Options {
    /// The inputs, and then the output
    ///
    /// An input is compressed video, Y4M, a PNG or JPEG or a sequence of them (%04d.png), a raw .yuv, .rgb or .raw file, or - for standard input.
    ///
    /// The output is a .y4m, .png, .jpg or raw file, .npy for a tensor, or - for Y4M on standard output. In it, {name} stands for each input's name.
    #[arg(required = true, value_name = "FILES")]
    pub(crate) files: Vec<PathBuf>,
    #[command(flatten)]
    pub(super) source: SourceOptions,
    /// Remove the pictures of an earlier sequence that this one does not overwrite
    #[arg(long, help_heading = None::<&str>)]
    replace_sequence: bool,

    /// GStreamer's name or FFmpeg's; `cuda-video info` lists them
    #[arg(long, help_heading = OUTPUT)]
    pub(super) format: Option<NamedFormat>,
    /// By default the size after cropping and turning, and for pictures and tensors in square pixels. A side of -1 keeps the shape, and -2 is even too
    #[arg(long, value_name = "WxH", allow_hyphen_values = true, help_heading = OUTPUT)]
    pub(super) size: Option<Sizing>,
    /// bt601, bt709, bt2020, smpte240m or fcc
    #[arg(long, help_heading = OUTPUT)]
    matrix: Option<Matrix>,
    /// limited or full
    #[arg(long, help_heading = OUTPUT)]
    range: Option<Range>,
    /// Of chroma: left, center or top-left
    #[arg(long, help_heading = OUTPUT)]
    siting: Option<Siting>,
    /// bt601-525, bt601-625, bt709, bt2020 or p3
    #[arg(long, help_heading = OUTPUT)]
    primaries: Option<Primaries>,
    /// bt709, srgb, linear, pq or hlg. HDR is tone-mapped to SDR, and by default for pictures and tensors
    #[arg(long, help_heading = OUTPUT)]
    transfer: Option<Transfer>,
    /// Make a whole picture of each frame, or with =field of each field. Without it, pictures and tensors get the first field alone
    #[arg(long, value_name = "frame|field", num_args = 0..=1, require_equals = true, default_missing_value = "frame", help_heading = OUTPUT)]
    pub(super) deinterlace: Option<FieldRate>,
    /// Draw a picture or a clip on the output, with its top left corner at that pixel. It may be given again
    #[arg(long, value_name = "FILE@X,Y", help_heading = OUTPUT)]
    pub(super) overlay: Vec<Placement>,
    /// Of JPEG, from 1 to 100 [default: 90]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=100), help_heading = OUTPUT)]
    quality: Option<u8>,

    /// The part of the input to keep
    #[arg(long, value_name = "WxH+X+Y", value_parser = parse_rect, help_heading = GEOMETRY)]
    crop: Option<Rect>,
    /// Clockwise: 90, 180 or 270
    #[arg(long, value_name = "DEGREES", help_heading = GEOMETRY)]
    rotate: Option<Rotation>,
    /// h or v
    #[arg(long, help_heading = GEOMETRY)]
    flip: Option<Flip>,
    /// stretch, contain (between bars) or cover (cutting off the rest)
    #[arg(long, default_value_t, help_heading = GEOMETRY)]
    fit: Fit,
    /// The colour of the bars
    #[arg(long, value_name = "R,G,B", value_parser = parse_colour, default_value = "0,0,0", help_heading = GEOMETRY)]
    pad: [u8; 4],
    /// bilinear, bicubic, lanczos, area or nearest
    #[arg(long, default_value_t, help_heading = GEOMETRY)]
    filter: Filter,
    /// Do not widen the filter when reducing
    #[arg(long, help_heading = GEOMETRY)]
    no_antialias: bool,

    /// f32, f16 or u8 [default: f32]
    #[arg(long, help_heading = TENSOR)]
    dtype: Option<DataType>,
    /// nchw or nhwc [default: nchw]
    #[arg(long, help_heading = TENSOR)]
    layout: Option<TensorLayout>,
    /// rgb or bgr [default: rgb]
    #[arg(long, help_heading = TENSOR)]
    order: Option<ChannelOrder>,
    /// Taken off each value from 0 to 1
    #[arg(long, value_name = "R,G,B", value_parser = parse_floats, allow_hyphen_values = true, help_heading = TENSOR)]
    mean: Option<[f32; 3]>,
    /// What it is then divided by
    #[arg(long, value_name = "R,G,B", value_parser = parse_floats, help_heading = TENSOR)]
    std: Option<[f32; 3]>,
}

const OUTPUT: &str = "Output (by default as the input)";
const GEOMETRY: &str = "Geometry, in this order";
const TENSOR: &str = "For .npy";

/// Enough to keep every engine busy while some files are being opened or finished.
const FILES_AT_ONCE: usize = 8;

impl Options {
    /// How many of the inputs are converted at a time.
    pub(crate) fn files_at_once(&self) -> usize {
        (self.files.len() - 1).min(FILES_AT_ONCE)
    }

    pub(super) fn writing(&self, kind: Kind, is_recording: bool) -> Result<Writing> {
        ensure!(self.quality.is_none() || kind == Kind::Jpeg, "--quality is for .jpg files");
        Ok(Writing {
            is_recording,
            leftovers: if self.replace_sequence { Leftovers::Remove } else { Leftovers::Refuse },
            quality: self.quality.unwrap_or(Writing::default().quality),
        })
    }

    pub(super) fn geometry(&self) -> ConvertOptions {
        ConvertOptions {
            filter: self.filter,
            antialias: !self.no_antialias,
            crop: self.crop,
            rotation: self.rotate.unwrap_or_default(),
            flip: self.flip,
            fit: self.fit,
            padding: self.pad,
            target: None,
        }
    }

    /// A tensor for one picture like `like`, if the output is an array.
    pub(super) fn tensor(&self, kind: Kind, like: VideoInfo) -> Result<Option<TensorInfo>> {
        if kind != Kind::Npy {
            let Self { dtype: None, layout: None, order: None, mean: None, std: None, .. } = self
            else {
                bail!("--dtype, --layout, --order, --mean and --std are for .npy files");
            };
            return Ok(None);
        }
        ensure!(
            self.format.is_none(),
            "an array has no --format; give --dtype, --layout and --order"
        );
        ensure!(self.overlay.is_empty(), "--overlay draws on frames, and not on a .npy array");
        let plain = TensorInfo::new(1, like.width(), like.height());
        Ok(Some(TensorInfo {
            data_type: self.dtype.unwrap_or_default(),
            layout: self.layout.unwrap_or_default(),
            order: self.order.unwrap_or_default(),
            mean: self.mean.unwrap_or(plain.mean),
            std: self.std.unwrap_or(plain.std),
            primaries: self.primaries,
            transfer: self.transfer,
            ..plain
        }))
    }

    pub(super) fn output_tags(&self) -> Tags {
        let Self { matrix, range, siting, primaries, transfer, .. } = *self;
        let implied = self.format.map(|named| named.1).unwrap_or_default();
        Tags { matrix, range, siting, primaries, transfer, ..Tags::default() }.or(implied)
    }
}

fn parse_rect(text: &str) -> Result<Rect, &'static str> {
    let parse = || {
        let (size, corner) = text.split_once('+')?;
        let (Size { width, height }, (x, y)) = (size.parse().ok()?, corner.split_once('+')?);
        Some(Rect { x: x.parse().ok()?, y: y.parse().ok()?, width, height })
    };
    parse().ok_or("expected WxH+X+Y in pixels, such as 640x360+100+0")
}

fn parse_three<T: FromStr>(text: &str) -> Option<[T; 3]> {
    text.split(',')
        .map(|part| part.trim().parse().ok())
        .collect::<Option<Vec<_>>>()?
        .try_into()
        .ok()
}

fn parse_colour(text: &str) -> Result<[u8; 4], &'static str> {
    let [red, green, blue] =
        parse_three(text).ok_or("expected three numbers from 0 to 255, such as 114,114,114")?;
    Ok([red, green, blue, u8::MAX])
}

fn parse_floats(text: &str) -> Result<[f32; 3], &'static str> {
    parse_three(text).ok_or("expected three numbers, such as 0.485,0.456,0.406")
}
