//! How fast a file decodes, alone and many times at once.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Barrier;
use std::thread;
use std::time::Instant;

use anyhow::{Context as _, Result};
use cuda_video::Context;
use cuda_video::decode::VideoFile;

use crate::files::Location;

/// How many streams decode at once: two for each NVDEC engine of an H100 or H200.
const MANY: usize = 14;

pub(super) fn run(gpu: &Context, path: &Path, as_json: bool) -> Result<()> {
    let (one, many) = (frames_per_second(gpu, path, 1)?, frames_per_second(gpu, path, MANY)?);
    let mut out = io::stdout().lock();
    if as_json {
        writeln!(
            out,
            "{}",
            serde_json::json!({ "frames_per_second": { "1": one, MANY.to_string(): many } })
        )?;
    } else {
        writeln!(out, "{one:.0} frames/s for one stream, and {many:.0} for {MANY}")?;
    }
    Ok(())
}

/// All the streams' frames a second, from when each has its first frame until all have their last.
fn frames_per_second(gpu: &Context, path: &Path, streams: usize) -> Result<f64> {
    let open = |_| {
        VideoFile::open(gpu, path).with_context(|| format!("cannot read {}", Location::new(path)))
    };
    let mut files = (0..streams).map(open).collect::<Result<Vec<_>>>()?;
    let gate = Barrier::new(streams + 1);
    let decode = |file: &mut VideoFile| -> Result<usize> {
        let first = file.next();
        gate.wait();
        let (mut last, mut frames) = (first.context("it has no frame")??, 0);
        for frame in file {
            (last, frames) = (frame?, frames + 1);
        }
        last.synchronize()?;
        Ok(frames)
    };
    thread::scope(|scope| {
        let threads: Vec<_> = files.iter_mut().map(|file| scope.spawn(|| decode(file))).collect();
        gate.wait();
        let start = Instant::now();
        let counts = threads
            .into_iter()
            .map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        Ok(counts.sum::<Result<usize>>()? as f64 / start.elapsed().as_secs_f64())
    })
}
