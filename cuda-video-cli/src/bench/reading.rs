//! From files to a tensor, opening included. docs/reading-speed.md describes the workloads, which peers/reading.py gives
//! to other libraries too.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context as _, Result, ensure};
use cuda_video::decode::{Decoder, Demuxer, Reader, ReaderOptions, Request, Video};
use cuda_video::{Context, Converter, Stream, Tensor, TensorInfo};
use serde_json::{Map, json};

use crate::files::Location;

const SIDE: u32 = 224;
/// The most frames that `whole-file` takes. Later frames are not checked in any workload.
const MOST_FRAMES: usize = 3000;
const SPARSE_FRAMES: usize = 32;
const CLIP_FRAMES: usize = 16;
const CLIP_STRIDE: usize = 4;
/// A prime, by which the clips' starts move on from file to file.
const CLIP_SHIFT: usize = 97;
const FILES_CHECKED: usize = 10;
/// Each workload is repeated for this long to warm up, and then for as long again.
const SECONDS: f64 = 1.0;

/// Given a file's number and its count of frames, returns the indices of the frames to take.
type Selection = fn(usize, usize) -> Vec<usize>;

#[derive(Clone, Copy)]
enum Unit {
    FramesPerSecond,
    ClipsPerSecond,
    Milliseconds,
}

const FOR_ONE_FILE: [(&str, Selection, Unit); 3] = [
    ("whole-file", |_, len| (0..len.min(MOST_FRAMES)).collect(), Unit::FramesPerSecond),
    (
        "sparse",
        |_, len| (0..SPARSE_FRAMES).map(|it| it * (len - 1) / (SPARSE_FRAMES - 1)).collect(),
        Unit::Milliseconds,
    ),
    ("first-frame", |_, len| vec![(len / 2 + 30).min(len - 1)], Unit::Milliseconds),
];
const FOR_MANY_FILES: [(&str, Selection, Unit); 1] = [("clips", clip, Unit::ClipsPerSecond)];

fn clip(file: usize, len: usize) -> Vec<usize> {
    let start = file * CLIP_SHIFT % len.saturating_sub((CLIP_FRAMES - 1) * CLIP_STRIDE).max(1);
    (0..CLIP_FRAMES).map(|step| (start + step * CLIP_STRIDE).min(len - 1)).collect()
}

pub(super) fn run(gpu: &Context, paths: &[PathBuf], cpu_cores: usize, as_json: bool) -> Result<()> {
    let open = |path: &PathBuf| {
        Video::open(path).with_context(|| format!("cannot read {}", Location::new(path)))
    };
    let lengths = paths.iter().map(|path| Ok(open(path)?.len())).collect::<Result<Vec<_>>>()?;
    let (mut out, mut report, mut results) = (io::stdout().lock(), Map::new(), Vec::new());
    for &(name, select, unit) in if paths.len() == 1 { &FOR_ONE_FILE[..] } else { &FOR_MANY_FILES }
    {
        let reader = Reader::with_options(gpu, ReaderOptions { cpu_cores, ..Default::default() })?;
        let wanted: Vec<_> =
            lengths.iter().enumerate().map(|(file, &len)| select(file, len)).collect();
        let mut tensor =
            Tensor::new(gpu, TensorInfo::new(wanted.iter().map(Vec::len).sum(), SIDE, SIDE))?;
        let mut once = || {
            let start = Instant::now();
            let requests = paths.iter().zip(&wanted).enumerate();
            let requests = requests.map(|(file, (path, it))| {
                Request::new(Video::open(path)?, it.clone(), file * it.len())
            });
            reader
                .read_many(requests, &mut tensor)
                .into_iter()
                .try_for_each(|outcome| outcome.map(drop))?;
            tensor.synchronize().map(|()| start.elapsed().as_secs_f64())
        };
        let first = once()?;
        repeat(&mut once)?;
        let times = repeat(&mut once)?;
        let median = times[times.len() / 2];
        let (count, unit) = match unit {
            Unit::FramesPerSecond => (Some(tensor.info().batch), "frames/s"),
            Unit::ClipsPerSecond => (Some(paths.len()), "clips/s"),
            Unit::Milliseconds => (None, "ms"),
        };
        let figure = count.map_or(1e3 * median, |count| count as f64 / median);
        if !as_json {
            writeln!(
                out,
                "{name:12} {figure:8.1} {unit:9} The first call took {:.0} ms",
                1e3 * first
            )?;
        }
        let [median, first] = [median, first].map(|seconds| (seconds * 1e5).round() / 1e5);
        report.insert(
            name.into(),
            json!({ "unit": unit, "count": count, "seconds": median, "first_call_seconds": first }),
        );
        results.push((tensor, wanted));
    }
    for (file, path) in paths.iter().enumerate().step_by(paths.len() / FILES_CHECKED + 1) {
        let mut pictures = Vec::new();
        for (tensor, wanted) in &results {
            let all = tensor.map_read()?.chunks(tensor.info().picture()?.packed_size());
            pictures.extend(wanted[file].iter().copied().zip(all.skip(file * wanted[file].len())));
        }
        pictures.sort_by_key(|it| it.0);
        check(gpu, path, &pictures)?;
    }
    if as_json {
        writeln!(out, "{:#}", json!(report))?;
    }
    Ok(())
}

/// Calls `once` until its times add up to [`SECONDS`], and returns them in rising order.
fn repeat(once: &mut impl FnMut() -> cuda_video::Result<f64>) -> Result<Vec<f64>> {
    let mut times = Vec::new();
    while times.iter().sum::<f64>() < SECONDS {
        times.push(once()?);
    }
    times.sort_by(f64::total_cmp);
    Ok(times)
}

/// Compares `pictures`, each with its frame's index, with what one decoder gives when it takes every packet.
fn check(gpu: &Context, path: &Path, pictures: &[(usize, &[u8])]) -> Result<()> {
    let mut demuxer = Demuxer::open(path)?;
    let mut decoder = Decoder::for_track(gpu, &demuxer, Default::default(), None)?;
    let (stream, converter) = (Stream::new(gpu)?, Converter::new(gpu));
    let mut expected = Tensor::new(gpu, TensorInfo::new(1, SIDE, SIDE))?;
    let mut awaited = pictures.iter().take_while(|it| it.0 < MOST_FRAMES).peekable();
    let (mut index, mut has_ended) = (0, false);
    while awaited.peek().is_some() {
        ensure!(!has_ended, "{} has fewer frames than its index", path.display());
        match demuxer.next_packet()? {
            Some(packet) => decoder.send(packet)?,
            None => decoder.flush().map(|()| has_ended = true)?,
        }
        while let Some(frame) = decoder.receive() {
            while let Some(&(_, picture)) = awaited.next_if(|it| it.0 == index) {
                let upright = demuxer.track().upright(frame.info(), &Default::default())?;
                converter.convert_to_tensor(&stream, [&frame], &mut expected, &upright)?;
                ensure!(
                    picture == expected.map_read()?,
                    "frame {index} of {} came out wrong",
                    path.display()
                );
            }
            index += 1;
        }
    }
    Ok(())
}
