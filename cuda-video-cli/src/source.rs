//! The input, and the options that describe it, for every command that reads a clip.

use std::num::NonZeroU64;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cuda_video::{
    Component, FieldOrder, FieldRate, Matrix, Primaries, Range, Siting, Tags, Transfer, VideoInfo,
};

use crate::device::DeviceChoice;
use crate::files::{
    CompressedOptions, Deinterlacing, Input, Location, Opened, Purpose, RawOptions,
};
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
    /// The light that PQ is tone-mapped from, from 50 to 10000 [default: the input's, or 1000]
    #[arg(long, value_name = "NITS", value_parser = parse_peak, help_heading = TAGS)]
    in_peak: Option<u16>,
    /// progressive, top-first or bottom-first
    #[arg(long, value_name = "ORDER", help_heading = TAGS)]
    in_field_order: Option<FieldOrder>,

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
            field_order: self.in_field_order,
            ..Tags::default().with_peak(self.in_peak)
        }
    }
}

fn parse_peak(text: &str) -> Result<u16, String> {
    let (least, most) = Tags::PEAKS.into_inner();
    let nits = text.parse().ok().filter(|nits| Tags::PEAKS.contains(nits));
    nits.ok_or_else(|| format!("expected a whole number of nits from {least} to {most}"))
}

/// How a command reads its input.
pub(crate) struct Reading {
    pub(crate) purpose: Purpose,
    /// The input ends after so many, unless `--frames` is given.
    pub(crate) frames: Option<NonZeroU64>,
    pub(crate) deinterlace: Option<FieldRate>,
    /// Whether frames are shown by their times, and may be sought, rather than written in turn.
    pub(crate) is_live: bool,
}

impl SourceOptions {
    /// Whether the selection stops by itself.
    pub(crate) fn has_end(&self) -> bool {
        self.selection.has_end()
    }

    /// The input, and what its frames are taken to be, with every tag that matters filled in.
    pub(crate) fn open(
        &self,
        path: &Path,
        reading: Reading,
        device: DeviceChoice,
    ) -> Result<(Input, VideoInfo)> {
        let Reading { purpose, frames, deinterlace, is_live } = reading;
        let (location, overrides, mut selection) =
            (Location::new(path), self.description.tags(), self.selection.clone());
        selection.frames = selection.frames.or(frames);
        // Frames that are picked out have no neighbours, so the conversion takes their first fields.
        let are_neighbours = !selection.counts_frames();
        ensure!(
            are_neighbours || is_live || deinterlace != Some(FieldRate::Field),
            "--deinterlace=field takes every frame, so it does not go with --every, --fps or --select"
        );
        let limit = if is_live { u64::MAX } else { selection.limit() };
        let deinterlacing = deinterlace.filter(|_| are_neighbours).map(|rate| Deinterlacing {
            rate,
            is_even: !is_live,
            limit,
        });
        // The last picture needs the frame after it.
        selection.frames = selection
            .frames
            .map(|it| it.saturating_add((deinterlacing.is_some() && !is_live).into()));
        let mut input = Opened::new(&location, &self.description, selection)
            .and_then(|opened| Input::new(opened, &self.description, purpose, device))
            .with_context(|| format!("cannot read {location}"))?;
        deinterlacing.into_iter().for_each(|asked| input.deinterlace(asked));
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
    if overrides.peak().is_some() && known.transfer != Some(Transfer::Pq) {
        note!("--in-peak has no effect: the input is not PQ");
    }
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
