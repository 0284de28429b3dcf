//! Compressed video, with FFmpeg to make the clips and to say what is in them.

#[cfg(feature = "ffmpeg")]
mod cuts;
#[cfg(feature = "ffmpeg")]
mod damage;
#[cfg(feature = "ffmpeg")]
mod decoding;
mod deinterlacing;
mod demuxing;
#[cfg(feature = "ffmpeg")]
pub(crate) mod endurance;
#[cfg(feature = "ffmpeg")]
mod frames;
#[cfg(feature = "ffmpeg")]
mod gpu_only;
mod indexing;
#[cfg(feature = "ffmpeg")]
mod inputs;
#[cfg(all(feature = "ffmpeg", unix))]
mod live;
#[cfg(feature = "ffmpeg")]
mod loader;
#[cfg(feature = "ffmpeg")]
mod media;
#[cfg(feature = "ffmpeg")]
mod motion_jpeg;
#[cfg(feature = "ffmpeg")]
mod peaks;
mod quirks;
#[cfg(feature = "ffmpeg")]
mod reader;
#[cfg(feature = "ffmpeg")]
mod selections;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use cuda_video::decode::{Demuxer, Input, Packet};
use tempfile::TempDir;

const H264: &str = "-c:v libx264 -g 12 -bf 2";
const HEVC: &str = "-c:v libx265 -x265-params log-level=none:keyint=12";
const VP8: &str = "-c:v libvpx -g 12";
const VP9: &str = "-c:v libvpx-vp9 -g 12 -cpu-used 5";
const AV1: &str = "-c:v libaom-av1 -cpu-used 8 -usage realtime";
const MPEG2: &str = "-c:v mpeg2video -bf 2 -q:v 3";
#[cfg(feature = "ffmpeg")]
const MPEG1: &str = "-c:v mpeg1video -bf 2 -q:v 3";
#[cfg(feature = "ffmpeg")]
const MPEG4: &str = "-c:v mpeg4 -bf 2 -q:v 3";
#[cfg(feature = "ffmpeg")]
const MJPEG: &str = "-c:v mjpeg -q:v 3";
const SIZE: &str = "200x148";
const FRAMES: usize = 30;

/// A folder of clips.
struct Studio(TempDir);

impl Studio {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn ffmpeg(&self, arguments: &str, name: &str) -> PathBuf {
        let mut command = Command::new("ffmpeg");
        run(command
            .current_dir(&self.0)
            .args(["-y", "-v", "error"])
            .args(arguments.split_whitespace())
            .arg(name));
        self.0.path().join(name)
    }

    /// A moving pattern at 25 frames a second.
    fn clip(&self, size: &str, options: &str, name: &str) -> PathBuf {
        self.ffmpeg(&format!("-f lavfi -i testsrc2=s=320x240:d=1.2 -s {size} {options}"), name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        fs::write(&path, bytes).unwrap();
        path
    }
}

fn run(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// What FFmpeg writes for the video in `path`.
fn output_of(path: &Path, options: &str) -> Vec<u8> {
    let mut command = Command::new("ffmpeg");
    run(command
        .args(["-v", "error", "-flags", "unaligned", "-i"])
        .arg(path)
        .args(["-map", "0:v"])
        .args(options.split(' '))
        .arg("-"))
}

/// Every frame by FFmpeg's software decoder, in its own size and planar format.
fn pixels_of(path: &Path) -> Vec<u8> {
    output_of(path, "-autoscale 0 -fps_mode passthrough -f rawvideo")
}

/// One field of each packet or frame, as in `packet=size`.
fn probe(path: &Path, field: &str) -> Vec<String> {
    let mut command = Command::new("ffprobe");
    command.args([
        "-v",
        "error",
        "-select_streams",
        "v",
        "-of",
        "default=nw=1:nk=1",
        "-show_entries",
        field,
    ]);
    String::from_utf8(run(command.arg(path))).unwrap().lines().map(str::to_owned).collect()
}

/// FFmpeg prints microseconds.
#[track_caller]
fn assert_time(ours: Option<Duration>, theirs: &str, path: &Path) {
    let difference = ours.unwrap().as_secs_f64() - theirs.parse::<f64>().unwrap();
    assert!(difference.abs() < 1e-6, "{path:?}: {ours:?} against {theirs}");
}

struct Stored {
    data: Vec<u8>,
    timestamp: Option<Duration>,
    is_hidden: bool,
}

fn packets_of(path: &Path) -> cuda_video::Result<Vec<Stored>> {
    packets_in(Input::open(path)?)
}

fn packets_in(input: Input) -> cuda_video::Result<Vec<Stored>> {
    let (mut demuxer, mut packets) = (Demuxer::new(input, None)?, Vec::new());
    while let Some(Packet { data, timestamp, is_hidden, .. }) = demuxer.next_packet()? {
        packets.push(Stored { data: data.to_vec(), timestamp, is_hidden });
    }
    Ok(packets)
}

/// Replaces the matrix of an MP4 file's only track by (a, b, c, d).
fn orient(path: &Path, matrix: [i32; 4]) {
    let mut bytes = fs::read(path).unwrap();
    let start = bytes.windows(4).rposition(|it| it == b"tkhd").unwrap() + 44;
    for (offset, value) in [0, 4, 12, 16].into_iter().zip(matrix) {
        bytes[start + offset..][..4].copy_from_slice(&(value << 16).to_be_bytes());
    }
    fs::write(path, bytes).unwrap();
}
