//! `cuda-video bench`. docs/performance.md has the method.

mod conversions;
mod decoding;
mod deinterlacing;
mod layers;
#[cfg(all(feature = "ffmpeg", target_os = "linux"))]
mod live;
mod opengl;
mod overheads;
mod reading;
#[cfg(unix)]
mod sharing;
mod transfers;

use std::io::{self, Write};

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use cuda_video::{Context, Format, Frame, Stream, VideoInfo};
use serde_json::json;

use crate::device::DeviceChoice;
use conversions::CASES;

const WARM_UP_RUNS: usize = 3;

/// Figures by name; the name ends in the unit.
type Figures = Vec<(&'static str, f64)>;

type Measure = fn(&Bench) -> Result<Figures>;

/// What is measured besides the conversions.
const EXTRAS: &[(&str, Measure)] = &[
    ("layers", layers::measure),
    ("deinterlacing", deinterlacing::measure),
    ("overheads", overheads::measure),
    ("pipeline", transfers::measure),
    ("opengl", opengl::measure),
    #[cfg(unix)]
    ("sharing", sharing::measure),
];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Run only these cases
    #[arg(value_parser = PossibleValuesParser::new(CASES.iter().map(|case| case.0).chain(EXTRAS.iter().map(|extra| extra.0))))]
    cases: Vec<String>,
    /// Run only the same-size conversions between the common formats, all 121 of them
    #[arg(long, conflicts_with = "cases")]
    pairs: bool,
    /// Run only random scaling jobs: those with these seeds, or 200
    #[arg(long, value_name = "SEED", num_args = 0.., conflicts_with_all = ["cases", "pairs"])]
    random: Option<Vec<u64>>,
    /// Time only the decoding of this file, alone and 14 times at once
    #[arg(long, value_name = "FILE", conflicts_with_all = ["cases", "pairs", "random"])]
    decode: Option<std::path::PathBuf>,
    /// Time only the fetching of frames into a tensor: three ways from one file, or a clip from each of several
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["cases", "pairs", "random", "decode"])]
    read: Vec<std::path::PathBuf>,
    /// With --read, lend so many CPU cores to decode beside the GPU
    #[arg(long, value_name = "N", default_value_t = 0, requires = "read")]
    cpu_cores: usize,
    /// Time only live sources: this transport stream, served to 64 of them over loopback while some fail
    #[cfg(all(feature = "ffmpeg", target_os = "linux"))]
    #[arg(long, value_name = "FILE", conflicts_with_all = ["cases", "pairs", "random", "decode", "read"])]
    live: Option<std::path::PathBuf>,
    /// Be the other process of `sharing`
    #[arg(long, hide = true)]
    subscribe: Option<std::path::PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// The device, and how much work to time on it.
struct Bench {
    gpu: Context,
    stream: Stream,
    frames: usize,
    runs: usize,
    /// Every side is divided by this.
    shrink: u32,
    emulated: bool,
    /// The limit: the bytes that a copy reads and writes each second.
    copy_rate: f64,
}

pub(crate) fn run(options: &Options, choice: DeviceChoice) -> Result<()> {
    // Each case's first call is timed as on a new machine. Compiling the random jobs would take most of their time.
    if options.random.is_none() {
        // SAFETY: the program has started no other thread yet.
        unsafe { std::env::set_var("CUDA_CACHE_DISABLE", "1") };
    }
    let chosen = choice.open()?;
    let gpu = chosen.device.primary_context()?;
    if let Some(path) = &options.decode {
        return decoding::run(&gpu, path, options.json);
    }
    if !options.read.is_empty() {
        return reading::run(&gpu, &options.read, options.cpu_cores, options.json);
    }
    #[cfg(all(feature = "ffmpeg", target_os = "linux"))]
    if let Some(path) = &options.live {
        return live::run(&gpu, path, chosen.emulated, options.json);
    }
    #[cfg(unix)]
    if let Some(path) = &options.subscribe {
        return sharing::subscribe(&gpu, path);
    }
    let (frames, runs, shrink) = if chosen.emulated { (2, 1, 60) } else { (64, 21, 1) };
    if chosen.emulated {
        note!("these are the emulator's times on tiny frames; they say nothing of a GPU");
    }
    let mut bench = Bench {
        stream: Stream::new(&gpu)?,
        gpu,
        frames,
        runs,
        shrink,
        emulated: chosen.emulated,
        copy_rate: 0.0,
    };
    bench.copy_rate = bench.time_copy()?;

    let (name, copy_rate) = (chosen.device.name()?, bench.copy_rate);
    let mut out = io::stdout().lock();
    if !options.json {
        writeln!(
            out,
            "{name} copies {:.0} GB/s. Microseconds a frame, and share of that limit:",
            copy_rate / 1e9
        )?;
        writeln!(
            out,
            "{:20} {:>7} {:>13} {:>13} {:>10}",
            "case", "limit", "batch", "single", "first call"
        )?;
    }
    let wanted = |name: &str| {
        !options.pairs
            && options.random.is_none()
            && (options.cases.is_empty() || options.cases.iter().any(|case| case == name))
    };
    let named =
        CASES.iter().filter(|case| wanted(case.0)).map(|&(name, case)| (name.to_owned(), case));
    let seeds = match &options.random {
        Some(seeds) if seeds.is_empty() => (0..conversions::RANDOM_JOBS).collect(),
        seeds => seeds.clone().unwrap_or_default(),
    };
    let others = conversions::pairs()
        .filter(|_| options.pairs)
        .chain(seeds.into_iter().map(conversions::random));
    let mut cases = serde_json::Map::new();
    for (name, case) in named.chain(others) {
        let times = case.time(&bench)?;
        let [limit, batch, single] = [times.bytes as f64 / copy_rate, times.batch, times.single]
            .map(|seconds| seconds * 1e6);
        let first = (times.first * 1e3).round();
        if !options.json {
            let cell = |time: f64| format!("{time:8.2} {:3.0}%", 100.0 * limit / time);
            writeln!(out, "{name:20} {limit:7.2} {} {} {first:7} ms", cell(batch), cell(single))?;
        }
        let [limit, batch, single] =
            [limit, batch, single].map(|time| (time * 100.0).round() / 100.0);
        cases.insert(name, json!({ "batch_us": batch, "single_us": single, "limit_us": limit, "first_call_ms": first }));
    }
    let mut report =
        json!({ "gpu": name, "copy_gbps": (copy_rate / 1e8).round() / 10.0, "cases": cases });
    for (group, measure) in EXTRAS.iter().filter(|extra| wanted(extra.0)) {
        for (figure, value) in measure(&bench)? {
            if !options.json {
                writeln!(out, "{group:20} {figure:24} {value:9.2}")?;
            }
            report[*group][figure] = json!((value * 1000.0).round() / 1000.0);
        }
    }
    if options.json {
        writeln!(out, "{report:#}")?;
    }
    Ok(())
}

impl Bench {
    fn info(&self, (format, width, height): (Format, u32, u32)) -> Result<VideoInfo> {
        let [width, height] =
            [width, height].map(|side| (side / self.shrink).max(1).next_multiple_of(2));
        Ok(VideoInfo::new(format, width, height)?)
    }

    /// The median time of `work` on the GPU, in seconds. The runs are queued back to back.
    fn median(&self, mut work: impl FnMut() -> cuda_video::Result<()>) -> Result<f64> {
        let run = |_| work().and_then(|()| self.stream.record());
        let ends = (0..WARM_UP_RUNS + self.runs).map(run).collect::<Result<Vec<_>, _>>()?;
        let runs = ends[WARM_UP_RUNS - 1..].windows(2).map(|pair| pair[1].duration_since(&pair[0]));
        let mut times = runs.collect::<Result<Vec<_>, _>>()?;
        times.sort();
        Ok(times[times.len() / 2].as_secs_f64())
    }

    /// The share of the limit that moving `bytes` in `seconds` reaches.
    fn percent(&self, bytes: usize, seconds: f64) -> f64 {
        100.0 * bytes as f64 / self.copy_rate / seconds
    }

    fn noise(&self, info: VideoInfo, count: usize) -> Result<Vec<Frame>> {
        self.noise_in((0..count).map(|_| Frame::new(&self.gpu, info)).collect::<Result<_, _>>()?)
    }

    /// Fills frames of one kind with noise that is on the GPU alone. Zeros can be moved faster than real pictures.
    fn noise_in(&self, mut frames: Vec<Frame>) -> Result<Vec<Frame>> {
        let mut staged = Frame::new(&self.gpu, frames[0].info())?;
        fastrand::Rng::with_seed(0).fill(&mut staged.map_overwrite()?);
        frames.iter_mut().try_for_each(|frame| frame.copy_from(&self.stream, &staged))?;
        Ok(frames)
    }

    /// Bytes read and written each second by a device-to-device copy of 1 GiB.
    fn time_copy(&self) -> Result<f64> {
        let info = self.info((Format::Rgba, 16_384, 16_384))?;
        let (from, mut to) = (self.noise(info, 1)?, Frame::new(&self.gpu, info)?);
        Ok(2.0 * info.packed_size() as f64
            / self.median(|| to.copy_from(&self.stream, &from[0]))?)
    }
}
