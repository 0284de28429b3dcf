//! `cuda-video convert`.

mod options;
mod pipeline;

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use cuda_video::{Component, Range, Tags, VideoInfo};

pub(crate) use options::Options;

use crate::device::DeviceChoice;
use crate::files::{Clip, Input, Kind, Location, Output};

pub(crate) fn run(options: &Options, choice: DeviceChoice) -> Result<()> {
    let (from, to) = (Location::new(&options.input)?, Location::new(&options.output)?);
    let mut input =
        Input::open(&from, &options.raw).with_context(|| format!("cannot read {from}"))?;
    input.limit(options.frames);

    let source = source_info(input.clip().info, options.input_tags())?;
    let clip = input.clip().converted_to(destination_info(source, options, to.kind)?);
    let output = Output::create(&to, clip, input.identity()?)
        .with_context(|| format!("cannot write {to}"))?;

    let gpu = choice.open()?.device.primary_context()?;
    let start = Instant::now();
    let frames = pipeline::run(&gpu, input, source, output)?;
    let Clip { info, .. } = clip;
    let plural = if frames == 1 { "" } else { "s" };
    note!(
        "wrote {frames} frame{plural} of {info} ({}) to {to} in {:.2} s",
        colour_of(info),
        start.elapsed().as_secs_f64()
    );
    Ok(())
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
            known.siting.is_none() && format.subsampling() != (1, 1),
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

fn destination_info(source: VideoInfo, options: &Options, kind: Kind) -> Result<VideoInfo> {
    let format = kind.format_for(options.format, source.format())?;
    let (width, height) =
        options.size.map_or((source.width(), source.height()), |size| (size.width, size.height));
    let mut tags = options.output_tags();
    if kind == Kind::Png {
        ensure!(tags.range != Some(Range::Limited), "PNG is always full range; leave out --range");
        tags.range = Some(Range::Full);
    }
    let info = VideoInfo::new(format, width, height).context("bad --size")?;
    Ok(with_tags(info, tags, "")?.converted_from(source)?)
}

fn with_tags(info: VideoInfo, tags: Tags, option_prefix: &str) -> Result<VideoInfo> {
    for (option, given) in [("matrix", tags.matrix.is_some()), ("siting", tags.siting.is_some())] {
        if given && info.format().is_rgb() {
            note!("--{option_prefix}{option} has no effect: {} has no {option}", info.format());
        }
    }
    info.with_tags(tags).with_context(|| format!("bad --{option_prefix}range"))
}

fn colour_of(info: VideoInfo) -> String {
    let (tags, format) = (info.tags(), info.format());
    let parts = [
        tags.matrix.filter(|_| format.has(Component::Cb)).map(|it| it.to_string()),
        tags.range.map(|it| format!("{it} range")),
        tags.siting.filter(|_| format.subsampling() != (1, 1)).map(|it| format!("{it} siting")),
        tags.primaries.map(|it| format!("{it} primaries")),
        tags.transfer.map(|it| format!("{it} transfer")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
