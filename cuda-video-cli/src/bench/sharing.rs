//! The time from publishing a finished frame to its being received by another process, which is asleep.

use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context as _, Result};
use cuda_video::share::{Publisher, Subscriber};
use cuda_video::{Context, ErrorKind, Format};

use super::{Bench, Figures};

/// The pause between frames: long enough for the subscriber to fall asleep, as it would between a camera's frames.
const PAUSE: Duration = Duration::from_millis(1);

pub(super) fn measure(bench: &Bench) -> Result<Figures> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("frames");
    let mut publisher = Publisher::bind(&bench.gpu, &path)?;
    let device =
        if bench.emulated { "emulator".into() } else { bench.gpu.device().ordinal().to_string() };
    let mut subscriber = Command::new(std::env::current_exe()?)
        .args(["bench", "--device", &device, "--subscribe"])
        .arg(&path)
        .stdout(Stdio::piped())
        .spawn()?;
    let mut lines = BufReader::new(subscriber.stdout.take().context("no pipe")?).lines();
    let mut answer = || anyhow::Ok(lines.next().context("the subscriber has ended")??);
    answer()?;

    // The sizes take turns, so that a change in the host's speed affects them alike.
    let pool =
        |width, height| anyhow::Ok(publisher.pool(bench.info((Format::Nv12, width, height))?)?);
    let mut sizes = [(pool(3840, 2160)?, Vec::new()), (pool(64, 64)?, Vec::new())];
    for _ in 0..25 * bench.runs {
        for (pool, times) in &mut sizes {
            let mut frame = pool.acquire()?;
            frame.fill(&bench.stream, [0, 0, 0, 255])?;
            frame.synchronize()?;
            std::thread::sleep(PAUSE);
            frame.set_timestamp(Some(UNIX_EPOCH.elapsed()?));
            publisher.publish(frame)?;
            times.push(answer()?.parse::<u64>()?);
        }
    }
    drop(publisher);
    subscriber.wait()?;

    let [large, small] = sizes.map(|(_, mut times)| {
        times.sort_unstable();
        [50, 99].map(|percent| times[times.len() * percent / 100] as f64 / 1e3)
    });
    Ok(vec![
        ("latency_4k_us", large[0]),
        ("latency_64x64_us", small[0]),
        ("latency_4k_p99_us", large[1]),
    ])
}

/// Prints a line once it has connected, and then each frame's age in nanoseconds.
pub(super) fn subscribe(gpu: &Context, path: &Path) -> Result<()> {
    let mut subscriber = Subscriber::connect(gpu, path)?;
    writeln!(io::stdout())?;
    loop {
        let frame = match subscriber.receive() {
            Err(error) if error.kind() == ErrorKind::Closed => return Ok(()),
            frame => frame?,
        };
        let age = UNIX_EPOCH.elapsed()?.saturating_sub(frame.timestamp().unwrap_or_default());
        drop(frame);
        writeln!(io::stdout(), "{}", age.as_nanos())?;
    }
}
