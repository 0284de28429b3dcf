//! The options of `cuda-video convert`.

use std::path::PathBuf;

use cuda_video::{Format, Matrix, Range, Siting, Tags};

use crate::files::Size;
use crate::source::SourceOptions;

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    pub(super) source: SourceOptions,
    /// The same kinds, or .png, with %04d in the name for a sequence
    #[arg(help_heading = None::<&str>)]
    pub(super) output: PathBuf,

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
}

const OUTPUT: &str = "Output (by default as the input)";

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Filter {
    /// The triangle, widened when reducing so that nothing aliases
    #[default]
    Bilinear,
}

impl Options {
    pub(super) fn output_tags(&self) -> Tags {
        Tags { matrix: self.matrix, range: self.range, siting: self.siting, ..Tags::default() }
    }
}
