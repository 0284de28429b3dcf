//! Sixteen threads convert, draw, map, recycle and share, and check every frame. In the long run, four more read files
//! and cameras.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use cuda_video::share::{Publisher, Subscriber};
use cuda_video::{
    ConvertOptions, Filter, Format, Frame, FramePool, Layer, Rect, Result, Stream,
    StreamOrderedAllocator,
};

use crate::support::{Rig, info, numbered, with_rig};

const THREADS: u64 = 16;

struct Soak<'a> {
    rig: &'a Rig,
    /// With fewer frames than there are threads, so that each passes from stream to stream.
    sources: FramePool,
    frames: AtomicU64,
}

impl<'a> Soak<'a> {
    fn new(rig: &'a Rig, width: u32, height: u32) -> Self {
        let sources =
            FramePool::new(&rig.gpu, info(Format::Rgb, width, height), THREADS as usize / 2);
        Self { rig, sources: sources.unwrap(), frames: AtomicU64::new(0) }
    }

    /// Starts the threads, each of which makes and drops all else that it uses.
    fn round(&self, frames_each: usize) {
        std::thread::scope(|scope| {
            for thread in 0..THREADS {
                scope.spawn(move || self.work(1 + thread as usize % 2, frames_each).unwrap());
            }
        });
    }

    fn work(&self, scale: usize, frames: usize) -> Result<()> {
        let (Rig { gpu, converter, .. }, folder) = (self.rig, tempfile::tempdir().unwrap());
        let ([upload, convert], path) =
            ([Stream::new(gpu)?, Stream::new(gpu)?], folder.path().join("frames"));
        let mut publisher = Publisher::bind(gpu, &path)?;
        let mut subscriber = Subscriber::connect(gpu, &path)?;
        let (from, scratch) = (self.sources.info(), StreamOrderedAllocator::new(&upload));
        let results =
            publisher.pool(info(Format::Bgr, from.width() * scale as u32, from.height()))?;
        let options = ConvertOptions {
            filter: [Filter::Bilinear, Filter::Nearest][scale - 1],
            ..Default::default()
        };

        for _ in 0..frames {
            let bytes = numbered(self.frames.fetch_add(1, Ordering::Relaxed), from.packed_size());
            let (mut source, mut between) =
                (self.sources.acquire()?, Frame::with_allocator(gpu, from, &scratch)?);
            source.map_overwrite()?.copy_from_slice(&bytes);
            between.copy_from(&upload, &source)?;
            drop(source);
            let mut result = results.acquire()?;
            converter.convert_with(&convert, &between, &mut result, &options)?;
            // Drawn again in its own place, a column leaves the picture as it was.
            let column = Rect { x: 3, y: 0, width: 1, height: from.height() };
            let target = Rect { x: 3 * scale as u32, width: scale as u32, ..column };
            let mended = ConvertOptions {
                crop: Some(column),
                target: Some(target),
                filter: Filter::Nearest,
                ..options
            };
            let layers = [Layer::rectangle(target, [9, 9, 9, 128]), Layer::new((&between, mended))];
            converter.compose(&convert, layers, &mut result)?;
            drop(between);
            let sequence = publisher.publish(result)?;

            let received = subscriber.receive_timeout(Duration::from_secs(60))?;
            let pixels = received.map_read()?;
            let mut pairs = pixels.chunks(3 * scale).zip(bytes.chunks(3));
            let is_right =
                pairs.all(|(wide, rgb)| wide.chunks(3).all(|bgr| bgr == [rgb[2], rgb[1], rgb[0]]));
            assert!(is_right && received.sequence() == sequence);
        }
        Ok(())
    }
}

/// MiB of GPU memory, MiB of host memory, and descriptors.
#[cfg(feature = "ffmpeg")]
fn levels() -> [usize; 3] {
    use std::process::Command;

    let number = |text: &str| text.split_whitespace().next().unwrap().parse::<usize>().unwrap();
    let query = ["--id=0", "--query-gpu=memory.used", "--format=csv,noheader,nounits"];
    let gpu =
        String::from_utf8(Command::new("nvidia-smi").args(query).output().unwrap().stdout).unwrap();
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    [
        number(&gpu),
        number(status.split_once("VmRSS:").unwrap().1) >> 10,
        crate::support::open_descriptors(),
    ]
}

#[test]
fn briefly() {
    with_rig(|rig| Soak::new(rig, 32, 8).round(10));
}

#[test]
#[cfg(feature = "ffmpeg")]
#[ignore = "needs a GPU, all to itself for three minutes"]
fn for_three_minutes_with_memory_and_descriptors_level() {
    const LENGTH: Duration = Duration::from_secs(180);
    /// What allocators keep in hand comes and goes by about this much.
    const SLACK: [usize; 3] = [64, 32, 0];

    with_rig(|rig| {
        let (soak, start) = (Soak::new(rig, 640, 360), std::time::Instant::now());
        let (reading, mut samples) =
            (crate::ffmpeg::endurance::Reading::new("640x360", 26), Vec::new());
        while start.elapsed() < LENGTH {
            std::thread::scope(|scope| {
                (0..4).for_each(|_| drop(scope.spawn(|| reading.round(rig).unwrap())));
                soak.round(200);
            });
            samples.push(levels());
        }
        let highest = |part: &[[usize; 3]]| {
            [0, 1, 2].map(|which| part.iter().map(|it| it[which]).max().unwrap())
        };
        let (early, late) = samples.split_at(samples.len() / 4);
        let (early, late, frames) = (highest(early), highest(late), soak.frames.into_inner());
        println!(
            "{frames} frames in {} rounds; GPU MiB, host MiB, descriptors: {early:?}, then {late:?}",
            samples.len()
        );
        assert!((0..3).all(|which| late[which] <= early[which] + SLACK[which]));
    });
}
