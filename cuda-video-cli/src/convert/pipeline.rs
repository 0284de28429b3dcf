//! Moves a clip through the GPU. One thread reads, and queues the upload or decoding, the
//! kernel and the download on a stream each; another writes, or for a sequence of pictures, one on each
//! core. So all five overlap, and a short queue bounds the memory.

use std::iter;
use std::panic::resume_unwind;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread::{self, ScopedJoinHandle};
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow};
use cuda_video::{
    Context, ConvertOptions, Converter, Frame, FramePool, ReadOnlyFrame, Stream, Tensor,
    TensorInfo, VideoInfo,
};

use super::overlay::Overlay;
use super::watch::{Assumptions, Report, Watch};
use crate::files::{Input, Output, Shot, pictures_at_once};
use crate::progress::Share;

const FRAMES_IN_FLIGHT: usize = 4;
/// After a failed write, how long the reader gets to leave the driver before the process ends. It
/// cannot be joined, as it may be stuck on a silent pipe.
const READER_GRACE: Duration = Duration::from_secs(1);

/// How often a writer that waits for a frame looks whether another has failed.
const FAILURE_CHECK: Duration = Duration::from_millis(100);

/// The source travels along so that the reader does not refill it while it is being uploaded.
struct Converted {
    source: ReadOnlyFrame,
    result: Outcome,
}

enum Outcome {
    Frame(Frame),
    Tensor(Box<Tensor>),
}

/// Where outcomes come from.
enum Supply {
    Frames(FramePool),
    /// Those that have been written come back. The queue to the writer bounds how many there are.
    Tensors(TensorInfo, Receiver<Box<Tensor>>),
}

/// What is done with each frame.
pub(super) struct Work {
    pub(super) options: ConvertOptions,
    /// The tensor of one picture, if the output is an array.
    pub(super) tensor: Option<TensorInfo>,
    pub(super) overlays: Vec<Overlay>,
    /// The cores that this input may use for compressing pictures.
    pub(super) cores: usize,
    pub(super) assumed: Assumptions,
}

/// Returns the number of frames written, the names that they were written to, and what else there is to tell.
pub(super) fn run(
    gpu: &Context,
    input: Input,
    source: VideoInfo,
    Work { options, tensor, overlays, cores, assumed }: Work,
    output: Output,
    progress: &mut Share<'_>,
) -> Result<(u64, String, Report)> {
    progress.expect(input.expected_frames(), input.counter());
    let (recycle, spares) = mpsc::channel();
    let track = input.track();
    let options = move |frame| track.map_or(Ok(options), |track| track.upright(frame, &options));
    let mut sources = Watch::new(input.shots(gpu, source)?, assumed);
    let writers =
        if output.is_sequence() { pictures_at_once(cores, output.info().packed_size()) } else { 1 };
    let supply = match tensor {
        Some(info) => Supply::Tensors(info, spares),
        None => Supply::Frames(FramePool::new(gpu, output.info(), FRAMES_IN_FLIGHT + writers - 1)?),
    };
    let (sender, frames) = mpsc::sync_channel(FRAMES_IN_FLIGHT);
    let (report, outcome) = mpsc::channel();
    let gpu = gpu.clone();
    thread::spawn(move || {
        let outcome = read_and_queue(&gpu, &mut sources, &supply, options, overlays, sender);
        let outcome = outcome.and(Ok(sources.finish()));
        drop((supply, gpu));
        report.send(outcome)
    });

    let (queue, progress) = (Mutex::new((frames, 1..)), Mutex::new(progress));
    let has_failed = AtomicBool::new(false);
    let write_one = |(Converted { result, source }, number)| -> Result<()> {
        match result {
            Outcome::Frame(frame) => {
                let pixels = frame.map_read()?;
                // Compressing takes long, and the reader can have the source back meanwhile.
                drop(source);
                output.write(number, &pixels)?;
            }
            Outcome::Tensor(tensor) => {
                output.write(number, tensor.map_read()?)?;
                let _ = recycle.send(tensor);
            }
        }
        progress.lock().unwrap_or_else(PoisonError::into_inner).advance();
        Ok(())
    };
    let write = || {
        let next = || {
            let (frames, numbers) = &mut *queue.lock().ok()?;
            while !has_failed.load(Relaxed) {
                match frames.recv_timeout(FAILURE_CHECK) {
                    Err(RecvTimeoutError::Timeout) => {}
                    received => return received.ok().zip(numbers.next()),
                }
            }
            None
        };
        iter::from_fn(next).try_for_each(write_one).inspect_err(|_| has_failed.store(true, Relaxed))
    };
    let written = thread::scope(|scope| {
        let others: Vec<_> = (1..writers).map(|_| scope.spawn(write)).collect();
        let join =
            |it: ScopedJoinHandle<'_, _>| it.join().unwrap_or_else(|panic| resume_unwind(panic));
        iter::once(write()).chain(others.into_iter().map(join)).collect::<Result<()>>()
    });
    // That ends a reader which is still sending.
    drop(queue);
    let read = outcome.recv_timeout(if written.is_ok() { Duration::MAX } else { READER_GRACE });
    let count = written.map(|()| output.frames())?;
    let report = read.map_err(|_: RecvTimeoutError| anyhow!("the reading thread stopped"))??;
    output.finish().map(|names| (count, names, report))
}

fn read_and_queue(
    gpu: &Context,
    sources: impl Iterator<Item = Result<Shot>>,
    supply: &Supply,
    options_for: impl Fn(VideoInfo) -> cuda_video::Result<ConvertOptions>,
    mut overlays: Vec<Overlay>,
    to: SyncSender<Converted>,
) -> Result<()> {
    // A run has one GPU, and its inputs mostly need the same kernels.
    static CONVERTER: OnceLock<Converter> = OnceLock::new();
    let (compute, download) = (Stream::new(gpu)?, Stream::new(gpu)?);
    let converter = CONVERTER.get_or_init(|| Converter::new(gpu));
    let mut start = None;
    for shot in sources {
        let Shot { frame: source, time } = shot?;
        let elapsed = time.saturating_sub(*start.get_or_insert(time));
        let options = &options_for(source.info())?;
        let result = match supply {
            Supply::Frames(pool) => {
                let mut frame = pool.acquire()?;
                converter.convert_with(&compute, &*source, &mut frame, options)?;
                if !overlays.is_empty() {
                    overlays.iter_mut().try_for_each(|overlay| overlay.advance(elapsed))?;
                    converter
                        .compose(&compute, overlays.iter().filter_map(Overlay::layer), &mut frame)
                        .context("cannot draw an overlay")?;
                }
                frame.prefetch(&download).map(|()| Outcome::Frame(frame))?
            }
            Supply::Tensors(info, spares) => {
                let mut tensor =
                    spares.try_recv().or_else(|_| Tensor::new(gpu, *info).map(Box::new))?;
                converter.convert_to_tensor(&compute, [&*source], &mut tensor, options)?;
                tensor.prefetch(&download).map(|()| Outcome::Tensor(tensor))?
            }
        };
        if to.send(Converted { source, result }).is_err() {
            break;
        }
    }
    Ok(())
}
