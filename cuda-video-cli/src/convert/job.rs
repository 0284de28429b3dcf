//! Converts one input.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use cuda_video::decode::Backend;
use cuda_video::{Component, Fit, Matrix, Primaries, Range, VideoInfo};

use super::{Options, pipeline};
use crate::device::DeviceChoice;
use crate::files::{Clip, Kind, Location, Originals, Output, Purpose, Size};
use crate::progress::Share;
use crate::source::with_tags;

/// `inputs` are all those of the run.
pub(super) fn convert(
    (from, to): (&Path, &Location),
    options: &Options,
    inputs: &Arc<Originals>,
    choice: DeviceChoice,
    progress: &mut Share<'_>,
) -> Result<()> {
    let (mut input, source) = options.source.open(from, None, Purpose::Convert, choice)?;
    input.protect(inputs);
    let geometry = options.geometry();
    let mut kept = input.clip().cropped_and_turned(&geometry)?;
    let Size { width, height } = options
        .size
        .map_or(Size { width: kept.info.width(), height: kept.info.height() }, |size| {
            size.for_clip(kept)
        });
    let sized = VideoInfo::new(source.format(), width, height).context("bad --size")?;
    let tensor = options.tensor(to.kind, sized)?;
    let format = match tensor {
        Some(tensor) => tensor.picture()?.format(),
        None => to.format_for(options.format, source.format())?,
    };
    if input.track().is_some_and(|track| track.has_separate_alpha) {
        const LOST: &str = "the input's alpha is in a stream of its own, which is not decoded";
        ensure!(!format.has(Component::A), "{LOST}; choose a --format without alpha");
        note!("{LOST}");
    }
    if to.kind == Kind::Y4m {
        kept.rate = input.mean_rate();
    }
    let info = destination_info(source, VideoInfo::new(format, width, height)?, options, to.kind)?;
    let clip =
        if geometry.fit == Fit::Stretch { kept.converted_to(info) } else { Clip { info, ..kept } };
    let output = Output::create(to, clip, &input, options.leftovers())
        .with_context(|| format!("cannot write {to}"))?;

    let gpu = choice.open()?.context()?;
    if input.backend() == Some(Backend::Cpu) {
        note!("decoding on the CPU");
    }
    let start = Instant::now();
    let (frames, names) = pipeline::run(gpu, input, source, geometry, tensor, output, progress)?;
    let plural = if frames == 1 { "" } else { "s" };
    note!(
        "wrote {frames} frame{plural} of {info} ({}) to {names} in {:.2} s",
        colour_of(info),
        start.elapsed().as_secs_f64()
    );
    Ok(())
}

fn destination_info(
    source: VideoInfo,
    info: VideoInfo,
    options: &Options,
    kind: Kind,
) -> Result<VideoInfo> {
    let mut tags = options.output_tags();
    if kind == Kind::Png {
        ensure!(tags.range != Some(Range::Limited), "PNG is always full range; leave out --range");
        tags.range = Some(Range::Full);
    }
    // Players guess the matrix, or take it from the primaries, so the old one would mislead them.
    if !info.format().is_rgb() && tags.primaries != source.tags().primaries {
        tags.matrix = tags.matrix.or(tags.primaries.map(|primaries| match primaries {
            Primaries::Bt601Ntsc | Primaries::Bt601Pal => Matrix::Bt601,
            Primaries::Bt2020 => Matrix::Bt2020,
            _ => Matrix::Bt709,
        }));
    }
    let info = with_tags(info, tags, "")?;
    if matches!(kind, Kind::Png | Kind::Npy) { info.or_sdr(source) } else { info }
        .converted_from(source)
        .context("give --in-primaries and --in-transfer")
}

fn colour_of(info: VideoInfo) -> String {
    let (tags, format) = (info.tags(), info.format());
    let parts = [
        tags.matrix.filter(|_| format.has(Component::Cb)).map(|it| it.to_string()),
        tags.range.map(|it| format!("{it} range")),
        tags.siting.filter(|_| format.is_subsampled()).map(|it| format!("{it} siting")),
        tags.primaries.map(|it| format!("{it} primaries")),
        tags.transfer.map(|it| format!("{it} transfer")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
