//! `cuda-video convert`.

mod options;
mod pipeline;

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use cuda_video::{Component, Fit, Matrix, Primaries, Range, Transfer, VideoInfo};

pub(crate) use options::Options;

use crate::device::DeviceChoice;
use crate::files::{Clip, Kind, Location, Output};
use crate::source::{for_display, with_tags};

pub(crate) fn run(options: &Options, choice: DeviceChoice) -> Result<()> {
    let to = Location::new(&options.output)?;
    let (input, source) = options.source.open()?;
    let geometry = options.geometry();
    let kept = input.clip().cropped_and_turned(&geometry)?;
    let info = destination_info(source, kept.info, options, to.kind)?;
    let clip =
        if geometry.fit == Fit::Stretch { kept.converted_to(info) } else { Clip { info, ..kept } };
    let output = Output::create(&to, clip, input.identity()?)
        .with_context(|| format!("cannot write {to}"))?;

    let gpu = choice.open()?.device.primary_context()?;
    let start = Instant::now();
    let frames = pipeline::run(&gpu, input, source, geometry, output)?;
    let plural = if frames == 1 { "" } else { "s" };
    note!(
        "wrote {frames} frame{plural} of {info} ({}) to {to} in {:.2} s",
        colour_of(info),
        start.elapsed().as_secs_f64()
    );
    Ok(())
}

fn destination_info(
    source: VideoInfo,
    kept: VideoInfo,
    options: &Options,
    kind: Kind,
) -> Result<VideoInfo> {
    let format = kind.format_for(options.format, source.format())?;
    let (width, height) =
        options.size.map_or((kept.width(), kept.height()), |size| (size.width, size.height));
    let mut tags = options.output_tags();
    if kind == Kind::Png {
        ensure!(tags.range != Some(Range::Limited), "PNG is always full range; leave out --range");
        tags.range = Some(Range::Full);
        if !tags.transfer.is_some_and(Transfer::is_hdr) {
            tags = tags.or(for_display(source));
        }
    }
    // Players guess the matrix, or take it from the primaries, so the old one would mislead them.
    if !format.is_rgb() && tags.primaries != source.tags().primaries {
        tags.matrix = tags.matrix.or(tags.primaries.map(|primaries| match primaries {
            Primaries::Bt601Ntsc | Primaries::Bt601Pal => Matrix::Bt601,
            Primaries::Bt2020 => Matrix::Bt2020,
            _ => Matrix::Bt709,
        }));
    }
    let info = VideoInfo::new(format, width, height).context("bad --size")?;
    with_tags(info, tags, "")?
        .converted_from(source)
        .context("give --in-primaries and --in-transfer")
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
