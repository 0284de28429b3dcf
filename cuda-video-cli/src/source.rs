//! The input, and the options that describe it, for every command that reads a clip.

use std::num::NonZeroU64;
use std::path::Path;

use anyhow::{Context, Result};
use cuda_video::{Component, Matrix, Primaries, Range, Siting, Tags, Transfer, VideoInfo};

use crate::device::DeviceChoice;
use crate::files::{CompressedOptions, Input, Location, Opened, Purpose, RawOptions};
use crate::selection::Selection;

const TAGS: &str = "Overriding the input's tags";

#[derive(clap::Args)]
pub(crate) struct SourceOptions {
    #[command(flatten, next_help_heading = "Which frames")]
    selection: Selection,

    #[command(flatten)]
    description: Description,
}

/// What the user knows of the input, and how it is to be read.
#[derive(clap::Args, Default, PartialEq)]
#[command(about = None, long_about = None)]
pub(crate) struct Description {
    /// bt601, bt709, bt2020, smpte240m or fcc
    #[arg(long, value_name = "MATRIX", help_heading = TAGS)]
    in_matrix: Option<Matrix>,
    /// limited or full
    #[arg(long, value_name = "RANGE", help_heading = TAGS)]
    in_range: Option<Range>,
    /// Of chroma: left, center or top-left
    #[arg(long, value_name = "SITING", help_heading = TAGS)]
    in_siting: Option<Siting>,
    /// bt601-525, bt601-625, bt709, bt2020 or p3
    #[arg(long, value_name = "PRIMARIES", help_heading = TAGS)]
    in_primaries: Option<Primaries>,
    /// bt709, srgb, linear, pq or hlg
    #[arg(long, value_name = "TRANSFER", help_heading = TAGS)]
    in_transfer: Option<Transfer>,

    #[command(flatten, next_help_heading = "Compressed input")]
    pub(crate) compressed: CompressedOptions,
    #[command(flatten, next_help_heading = "Raw input")]
    pub(crate) raw: RawOptions,
}

impl Description {
    pub(crate) fn tags(&self) -> Tags {
        Tags {
            matrix: self.in_matrix,
            range: self.in_range,
            siting: self.in_siting,
            primaries: self.in_primaries,
            transfer: self.in_transfer,
            field_order: None,
        }
    }
}

impl SourceOptions {
    /// The input, which ends after `frames` unless `--frames` is given. Also returns what the frames are
    /// taken to be, with every tag that matters filled in.
    pub(crate) fn open(
        &self,
        path: &Path,
        frames: Option<NonZeroU64>,
        purpose: Purpose,
        device: DeviceChoice,
    ) -> Result<(Input, VideoInfo)> {
        let (location, overrides, mut selection) =
            (Location::new(path), self.description.tags(), self.selection.clone());
        selection.frames = selection.frames.or(frames);
        let input = Opened::new(&location, &self.description, selection)
            .and_then(|opened| Input::new(opened, &self.description, purpose, device))
            .with_context(|| format!("cannot read {location}"))?;
        source_info(input.clip().info, overrides).map(|info| (input, info))
    }
}

/// Applies the user's overrides, guesses the rest, and says what was guessed.
fn source_info(stored: VideoInfo, overrides: Tags) -> Result<VideoInfo> {
    let given = with_tags(stored, overrides.or(stored.tags()), "in-")?;
    let (known, info) = (given.tags(), given.guessed());
    let (format, guess) = (info.format(), info.tags());
    let assumed: Vec<_> = [
        (
            "matrix",
            known.matrix.is_none() && format.has(Component::Cb),
            guess.matrix.map(|it| it.name()),
        ),
        ("range", known.range.is_none() && !format.is_rgb(), guess.range.map(|it| it.name())),
        (
            "siting",
            known.siting.is_none() && format.is_subsampled(),
            guess.siting.map(|it| it.name()),
        ),
    ]
    .into_iter()
    .filter_map(|(option, matters, value)| {
        Some(format!("--in-{option} {}", value.filter(|_| matters)?))
    })
    .collect();
    if !assumed.is_empty() {
        note!("the input is not fully tagged; assuming {}", assumed.join(" "));
    }
    Ok(info)
}

pub(crate) fn with_tags(info: VideoInfo, tags: Tags, option_prefix: &str) -> Result<VideoInfo> {
    for (option, given) in [("matrix", tags.matrix.is_some()), ("siting", tags.siting.is_some())] {
        if given && info.format().is_rgb() {
            note!("--{option_prefix}{option} has no effect: {} has no {option}", info.format());
        }
    }
    info.with_tags(tags).with_context(|| format!("bad --{option_prefix}range"))
}
