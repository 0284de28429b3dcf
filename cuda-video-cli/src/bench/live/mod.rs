//! Many live sources into a tensor, while some of them fail: the delay, the rate, and what the process holds.

mod camera;

use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context as _, Result};
use cuda_video::decode::{Cameras, Reader, SourceStatus, Which};
use cuda_video::{Context, ConvertOptions, DataType, Fit, Stream, Tensor, TensorInfo};
use serde_json::{Value, json};

use crate::files::Location;
use camera::{Camera, Clip, Route};

/// The cameras' pictures are spread over this time, as those of real ones are.
const STAGGER: Duration = Duration::from_millis(33);
const HOLDINGS: [&str; 4] = ["gpu_mib", "host_mib", "threads", "descriptors"];

/// What a reader saw after the first quarter of the clip, by which all the decoders have been made.
#[derive(Default)]
struct Log {
    /// For each [`Route`], each frame's seconds from its arrival to its tensor, and from its sending.
    delays: [[Vec<f32>; 2]; 2],
    /// For each quarter of the clip, the peak of each of the [`HOLDINGS`].
    held: [[u64; 4]; 4],
    /// The sources' statuses at the start and at the end of the measurement.
    statuses: Vec<(Instant, Vec<SourceStatus>)>,
}

pub(super) fn run(gpu: &Context, path: &Path, is_emulated: bool, as_json: bool) -> Result<()> {
    let clip = Clip::open(path).with_context(|| format!("cannot serve {}", Location::new(path)))?;
    let (count, side) = if is_emulated { (4, 16) } else { (64, 640) };
    let info =
        TensorInfo { data_type: DataType::F16, ..TensorInfo::new(count as usize, side, side) };
    let (set, mut tensor, start) =
        (Cameras::new(&Reader::new(gpu)?), Tensor::new(gpu, info)?, Instant::now());
    let camera = |number: u32| {
        let route = [Route::Url, Route::Packets][number as usize % 2];
        Camera::new(route, number % 16 < 2, start + STAGGER * number / count)
    };
    let (cameras, listeners): (Vec<_>, Vec<_>) =
        (0..count).map(camera).collect::<io::Result<_>>()?;
    let log = thread::scope(|scope| {
        for (camera, listener) in cameras.iter().zip(listeners) {
            scope.spawn(|| camera.serve(listener, &clip));
            set.add(camera.source(&clip)?)?;
        }
        read(gpu, &set, &mut tensor, &cameras, &clip)
    })?;
    let report = log.report(&cameras)?;
    let mut out = io::stdout().lock();
    if as_json {
        return Ok(writeln!(out, "{report:#}")?);
    }
    let mut lines = report.as_object().into_iter().flatten();
    Ok(lines.try_for_each(|(name, figures)| writeln!(out, "{name:12} {figures}"))?)
}

fn read(
    gpu: &Context,
    set: &Cameras,
    tensor: &mut Tensor,
    cameras: &[Camera],
    clip: &Clip,
) -> Result<Log> {
    let (stream, mut log, mut last_look) = (Stream::new(gpu)?, Log::default(), Instant::now());
    let (options, free) =
        (ConvertOptions { fit: Fit::Contain, ..Default::default() }, gpu.free_memory()?);
    let status = || (Instant::now(), set.status().into_values().collect());
    while let quarter @ 0..4 =
        (4.0 * cameras[0].start.elapsed().div_duration_f64(clip.duration())) as usize
    {
        set.wait(STAGGER);
        let taken = set.newest_into(Which::New, &stream, tensor, &options)?;
        stream.synchronize()?;
        if quarter == 0 {
            continue;
        }
        for (live, _) in taken {
            let camera = &cameras[live.source.0 as usize];
            let sent = camera.start + clip.time_of(live.frame.timestamp().unwrap_or_default());
            for (all, delay) in
                log.delays[camera.route as usize].iter_mut().zip([live.age(), sent.elapsed()])
            {
                all.push(delay.as_secs_f32());
            }
        }
        if log.statuses.is_empty() {
            log.statuses.push(status());
        }
        if last_look.elapsed() > clip.duration() / 100 {
            let gpu_mib = (free.saturating_sub(gpu.free_memory()?) >> 20) as u64;
            let descriptors = fs::read_dir("/proc/self/fd")?.count() as u64;
            let now = [gpu_mib, of_process("VmRSS:")? >> 10, of_process("Threads:")?, descriptors];
            log.held[quarter].iter_mut().zip(now).for_each(|(most, now)| *most = now.max(*most));
            last_look = Instant::now();
        }
    }
    log.statuses.push(status());
    Ok(log)
}

/// The number after `name` in `/proc/self/status`.
fn of_process(name: &str) -> Result<u64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let number = status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
    Ok(number.with_context(|| format!("the process has no {name}"))?.parse()?)
}

impl Log {
    fn report(mut self, cameras: &[Camera]) -> Result<Value> {
        let [(since, before), (until, after)] = &self.statuses[..] else {
            anyhow::bail!("the clip is too short")
        };
        let (mut report, seconds) = (json!({}), (*until - *since).as_secs_f64());
        for (name, fails) in [("steady", false), ("failing", true)] {
            let gains = |count: fn(&SourceStatus) -> u64| {
                let own = (0..cameras.len()).filter(move |&it| cameras[it].fails == fails);
                own.map(move |it| count(&after[it]) - count(&before[it]))
            };
            report[name] = json!({
                "sources": gains(|_| 0).count(),
                "least_frames_per_second": rounded(gains(|it| it.decoded).min().unwrap_or(0) as f64 / seconds),
                "decoded": gains(|it| it.decoded).sum::<u64>(),
                "dropped": gains(|it| it.dropped).sum::<u64>(),
                "damaged": gains(|it| it.damaged).sum::<u64>(),
                "reconnected": gains(|it| it.reconnected).sum::<u64>(),
            });
        }
        for (route, delays) in ["url", "packets"].into_iter().zip(&mut self.delays) {
            for (since, all) in ["arrival", "sending"].into_iter().zip(delays) {
                all.sort_by(f32::total_cmp);
                for (name, percent) in [("median", 50), ("p99", 99)] {
                    let delay =
                        all.get(all.len() * percent / 100).map(|&it| rounded(1e3 * f64::from(it)));
                    report[route][format!("{name}_from_{since}_ms")] = json!(delay);
                }
            }
        }
        for (index, name) in HOLDINGS.into_iter().enumerate() {
            report[name] = self.held[1..].iter().map(|quarter| quarter[index]).collect();
        }
        Ok(report)
    }
}

fn rounded(value: f64) -> f64 {
    (value * 100.0).round() / 100.0
}
