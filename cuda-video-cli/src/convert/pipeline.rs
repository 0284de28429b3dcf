//! Moves a clip through the GPU. One thread reads into pinned memory and queues the upload, the
//! kernel and the download on a stream each; the other writes. So all five overlap, and two small
//! pools bound the memory.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};
use cuda_video::{Context, ConvertOptions, Converter, Frame, FramePool, Stream, VideoInfo};

use crate::files::{Input, Output};
use crate::progress::Progress;

const FRAMES_IN_FLIGHT: usize = 4;
/// After a failed write, how long the reader gets to leave the driver before the process ends. It
/// cannot be joined, as it may be stuck on a silent pipe.
const READER_GRACE: Duration = Duration::from_secs(1);

/// The source travels along so that the reader does not refill it while it is being uploaded.
struct Converted {
    _source: Frame,
    result: Frame,
}

/// Returns the number of frames written.
pub(super) fn run(
    gpu: &Context,
    input: Input,
    source: VideoInfo,
    options: ConvertOptions,
    mut output: Output,
) -> Result<u64> {
    let mut progress = Progress::new(input.expected_frames());
    let pools = [source, output.info()].map(|info| FramePool::new(gpu, info, FRAMES_IN_FLIGHT));
    let (sender, frames) = mpsc::channel();
    let (report, outcome) = mpsc::channel();
    let gpu = gpu.clone();
    thread::spawn(move || {
        let [sources, results] = pools;
        report.send((|| read_and_queue(&gpu, input, &sources?, &results?, &options, sender))())
    });

    let written = frames.into_iter().try_fold(0, |count, converted: Converted| -> Result<u64> {
        output.write(&converted.result.map_read()?)?;
        progress.advance();
        Ok(count + 1)
    });
    let read = outcome.recv_timeout(if written.is_ok() { Duration::MAX } else { READER_GRACE });
    let count = written?;
    read.map_err(|_: RecvTimeoutError| anyhow!("the reading thread stopped"))??;
    output.finish().map(|()| count)
}

fn read_and_queue(
    gpu: &Context,
    mut input: Input,
    sources: &FramePool,
    results: &FramePool,
    options: &ConvertOptions,
    to: Sender<Converted>,
) -> Result<()> {
    let (upload, compute, download) = (Stream::new(gpu)?, Stream::new(gpu)?, Stream::new(gpu)?);
    let converter = Converter::new(gpu);
    while input.advance()? {
        let (mut source, mut result) = (sources.acquire()?, results.acquire()?);
        input.read(&mut source.map_overwrite()?)?;
        source.flush(&upload)?;
        converter.convert_with(&compute, &source, &mut result, options)?;
        result.prefetch(&download)?;
        if to.send(Converted { _source: source, result }).is_err() {
            break;
        }
    }
    Ok(())
}
