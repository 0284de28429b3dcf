//! The options of `cuda-video convert`.

use std::num::NonZeroU64;
use std::path::PathBuf;

use cuda_video::{Format, Matrix, Primaries, Range, Siting, Tags, Transfer};

use crate::files::{RawOptions, Size};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// A .y4m file, a raw .yuv, .rgb or .raw file, or - for Y4M on standard input
    pub(super) input: PathBuf,
    /// The same kinds, or .png, with %04d in the name for a sequence
    pub(super) output: PathBuf,

    /// Stop after N frames
    #[arg(long, value_name = "N")]
    pub(super) frames: Option<NonZeroU64>,

    /// GStreamer's name or FFmpeg's; `cuda-video info` lists them
    #[arg(long, help_heading = OUTPUT)]
    pub(super) format: Option<Format>,
    /// The picture is stretched to this size
    #[arg(long, value_name = "WxH", help_heading = OUTPUT)]
    pub(super) size: Option<Size>,
    /// How to scale
    #[arg(long, value_enum, ignore_case = true, default_value_t, help_heading = OUTPUT)]
    filter: Filter,
    /// bt601, bt709 or bt2020
    #[arg(long, help_heading = OUTPUT)]
    matrix: Option<Matrix>,
    /// limited or full
    #[arg(long, help_heading = OUTPUT)]
    range: Option<Range>,
    /// Of chroma: left, center or top-left
    #[arg(long, help_heading = OUTPUT)]
    siting: Option<Siting>,

    /// As --matrix
    #[arg(long, value_name = "MATRIX", help_heading = TAGS)]
    in_matrix: Option<Matrix>,
    /// As --range
    #[arg(long, value_name = "RANGE", help_heading = TAGS)]
    in_range: Option<Range>,
    /// As --siting
    #[arg(long, value_name = "SITING", help_heading = TAGS)]
    in_siting: Option<Siting>,
    /// bt601-525, bt601-625, bt709, bt2020 or p3
    #[arg(long, value_name = "PRIMARIES", help_heading = TAGS)]
    in_primaries: Option<Primaries>,
    /// bt709, srgb, linear, pq or hlg
    #[arg(long, value_name = "TRANSFER", help_heading = TAGS)]
    in_transfer: Option<Transfer>,

    #[command(flatten, next_help_heading = "Raw input")]
    pub(super) raw: RawOptions,
}

const OUTPUT: &str = "Output (by default as the input)";
const TAGS: &str = "Overriding the input's tags";

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Filter {
    /// The triangle, widened when reducing so that nothing aliases
    #[default]
    Bilinear,
}

impl Options {
    pub(super) fn input_tags(&self) -> Tags {
        Tags {
            matrix: self.in_matrix,
            range: self.in_range,
            siting: self.in_siting,
            primaries: self.in_primaries,
            transfer: self.in_transfer,
            field_order: None,
        }
    }

    pub(super) fn output_tags(&self) -> Tags {
        Tags { matrix: self.matrix, range: self.range, siting: self.siting, ..Tags::default() }
    }
}
