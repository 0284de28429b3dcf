//! A pooled pipeline on three streams and two threads: NV12 goes up, is scaled to RGB, and comes down.
//! The copies overlap with the kernel, and nothing here synchronises by hand.
//!
//! Without a GPU: `cargo run --example pipeline --features emulator -- emulator`.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use cuda_video::{Context, Converter, Format, Frame, FramePool, Result, Stream, VideoInfo};

const FRAMES: u8 = 30;

fn main() -> Result<()> {
    let gpu = match std::env::args().nth(1).as_deref() {
        Some("emulator") => Context::emulated()?,
        _ => Context::primary(0)?,
    };
    let (sender, results) = mpsc::channel();
    thread::scope(|scope| {
        let producer = scope.spawn(|| produce(&gpu, sender));
        for (result, number) in results.into_iter().zip(0u8..) {
            // The only wait for the GPU. Dropping the frame then lets the producer have it again.
            let pixels = result.map_read()?;
            let expected = (f32::from(number) * 255.0 / 219.0).round() as u8;
            assert!(pixels.iter().all(|&code| code == expected));
            assert_eq!(result.timestamp(), Some(Duration::from_millis(40) * number.into()));
        }
        producer.join().expect("the producer does not panic")
    })?;
    println!("{FRAMES} frames came back whole and in order");
    Ok(())
}

fn produce(gpu: &Context, results: mpsc::Sender<Frame>) -> Result<()> {
    let (upload, compute, download) = (Stream::new(gpu)?, Stream::new(gpu)?, Stream::new(gpu)?);
    let converter = Converter::new(gpu);
    // The second pool's bound is the back-pressure: `acquire` sleeps while the consumer holds all three.
    let cameras = FramePool::new(gpu, VideoInfo::new(Format::Nv12, 320, 180)?, 2)?;
    let previews = FramePool::new(gpu, VideoInfo::new(Format::Rgb, 160, 90)?, 3)?;

    for number in 0..FRAMES {
        let mut camera = cameras.acquire()?;
        let mut pixels = camera.map_overwrite()?;
        pixels.fill(128);
        pixels.plane_mut(0).expect("NV12 has a luma plane").fill(16 + number);
        camera.set_timestamp(Some(Duration::from_millis(40) * number.into()));
        camera.flush(&upload)?;

        let mut preview = previews.acquire()?;
        converter.convert(&compute, &camera, &mut preview)?;
        preview.prefetch(&download)?;
        if results.send(preview).is_err() {
            break;
        }
    }
    Ok(())
}
