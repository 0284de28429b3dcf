//! Converts one input.

use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use cuda_video::decode::Backend;
use cuda_video::{
    Component, FieldOrder, Fit, Matrix, Primaries, Range, Ratio, Tags, Transfer, VideoInfo,
};

use super::Options;
use super::overlay::Overlay;
use super::pipeline::{self, Work};
use super::watch::{Assumptions, counted};
use crate::device::DeviceChoice;
use crate::files::{Clip, Kind, Location, Originals, Output, Purpose, Size, jpeg};
use crate::progress::Share;
use crate::source::{Reading, with_tags};

/// `inputs` are all those of the run.
pub(super) fn convert(
    (from, to): (&Path, &Location),
    options: &Options,
    inputs: &Arc<Originals>,
    choice: DeviceChoice,
    progress: &mut Share<'_>,
) -> Result<()> {
    let is_recording = Location::new(from).url().is_some();
    let writing = options.writing(to.kind, is_recording)?;
    let reading = Reading {
        purpose: Purpose::Convert,
        frames: None,
        deinterlace: options.deinterlace,
        is_live: false,
    };
    let (mut input, source) = options.source.open(from, reading, choice)?;
    input.protect(inputs);
    if is_recording && !options.source.has_end() && to.is_file() {
        note!(
            "a camera has no end, and a run that is interrupted writes no file; --duration or --frames ends it"
        );
    }
    let geometry = options.geometry();
    let kept = Clip { info: source, ..input.clip() }.cropped_and_turned(&geometry)?;
    let Size { width, height } = match options.size {
        Some(size) => size.for_clip(kept),
        None if to.kind.is_still() => kept.display_size(),
        None => Size { width: kept.info.width(), height: kept.info.height() },
    };
    if let Some(aspect) = source.tags().pixel_aspect.filter(|&it| it != Ratio::ONE)
        && Location::new(from).kind == Kind::Png
    {
        note!(
            "the PNG gives its pixels the shape {aspect}; if FFmpeg wrote it, that means {}",
            aspect.recip()
        );
    }
    let sized = VideoInfo::new(source.format(), width, height).context("bad --size")?;
    let tensor = options.tensor(to.kind, sized)?;
    let format = match tensor {
        Some(tensor) => tensor.picture()?.format(),
        None => to.format_for(options.format.map(|named| named.0), source.format())?,
    };
    if input.track().is_some_and(|track| track.has_separate_alpha) {
        const LOST: &str = "the input's alpha is in a stream of its own, which is not decoded";
        ensure!(!format.has(Component::A), "{LOST}; choose a --format without alpha");
        note!("{LOST}");
    }
    let rate = if to.kind == Kind::Y4m { input.mean_rate() } else { kept.rate };
    let info =
        destination_info(kept.info, VideoInfo::new(format, width, height)?, options, to.kind)?;
    if to.kind == Kind::Y4m
        && format.has(Component::Cb)
        && let (Some(own), Some(guess)) =
            (info.tags().matrix, VideoInfo::new(format, width, height)?.guessed().tags().matrix)
        && own != guess
    {
        note!(
            "other programs read no matrix from Y4M, and guess {guess} at this size; give --matrix {guess}, or tell them that it is {own}"
        );
    }
    let output = Output::create(to, Clip { info, rate }, &input, writing)
        .with_context(|| format!("cannot write {to}"))?;

    let gpu = choice.open()?.context()?;
    if input.backend() == Some(Backend::Cpu) {
        note!("decoding on the CPU");
    }
    let start = Instant::now();
    let overlays =
        options.overlay.iter().map(|it| Overlay::open(it, gpu, choice)).collect::<Result<_>>()?;
    let cores =
        thread::available_parallelism().map_or(1, usize::from).div_ceil(options.files_at_once());
    let assumed = Assumptions {
        shape: geometry.fit == Fit::Stretch,
        fields: options.deinterlace.is_none(),
        rate: input.assumed_rate().filter(|&it| to.kind == Kind::Y4m && rate == Some(it)),
    };
    let work = Work { options: geometry, tensor, overlays, cores, assumed };
    let (frames, names, report) = pipeline::run(gpu, input, source, work, output, progress)?;
    report.notes.iter().for_each(|it| note!("{it}"));
    note!(
        "wrote {} of {info} ({}) to {names} in {:.2} s",
        counted(frames, "frame"),
        colour_of(info),
        start.elapsed().as_secs_f64()
    );
    report
        .failure
        .map_or(Ok(()), |why| Err(why.context("the recording is kept, but is incomplete")))
}

/// `source` has been cropped and turned.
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
    if kind == Kind::Jpeg {
        tags = jpeg_tags(tags, source.tags())?;
    }
    if kind.is_still() || options.deinterlace.is_some() {
        tags.field_order = Some(FieldOrder::Progressive);
    }
    // Stretching gives the pixels whatever shape keeps the picture's.
    let is_square =
        options.size.map_or(kind.is_still(), |_| options.geometry().fit != Fit::Stretch);
    tags.pixel_aspect = source.tags().pixel_aspect.map(|own| match is_square {
        true => Ratio::ONE,
        false => own.scaled(source.width() * info.height(), source.height() * info.width()),
    });
    // Players guess the matrix, or take it from the primaries, so the old one would mislead them.
    if !info.format().is_rgb() && tags.primaries != source.tags().primaries {
        tags.matrix = tags.matrix.or(tags.primaries.map(|primaries| match primaries {
            Primaries::Bt601Ntsc | Primaries::Bt601Pal => Matrix::Bt601,
            Primaries::Bt2020 => Matrix::Bt2020,
            _ => Matrix::Bt709,
        }));
    }
    let info = with_tags(info, tags, "")?;
    if kind.is_still() { info.or_sdr(source) } else { info }
        .converted_from(source)
        .context("give --in-primaries and --in-transfer")
}

/// A JPEG is written with no profile, so what is far from sRGB is converted to that.
fn jpeg_tags(asked: Tags, source: Tags) -> Result<Tags> {
    let is_wide = |tags: Tags| matches!(tags.primaries, Some(Primaries::Bt2020 | Primaries::P3));
    let has_other_curve =
        |tags: Tags| !matches!(tags.transfer, None | Some(Transfer::Srgb | Transfer::Bt709));
    ensure!(
        jpeg::tags().or(asked) == asked.or(jpeg::tags())
            && !is_wide(asked)
            && !has_other_curve(asked),
        "JPEG is always BT.601, full range and centre-sited, in an ordinary gamut and SDR; for other colours, write PNG or Y4M"
    );
    let primaries = (is_wide(source) && source.transfer.is_some()).then_some(Primaries::Bt709);
    let transfer = has_other_curve(source).then_some(Transfer::Srgb);
    Ok(asked.or(Tags { primaries, transfer, ..jpeg::tags() }))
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
