//! The deinterlacer against FFmpeg's `yadif`, on progressive clips that are interlaced here.

use std::fs;

use cuda_video::{FieldOrder, FieldRate, Format};

use super::Studio;
use crate::deinterlacing::{deinterlaced, ordered};
use crate::support::picture::Picture;
use crate::support::{info, with_rig};

/// Moving shapes, a nearly still card, a zoom, and a pan over fine detail.
const SCENES: [&str; 4] = [
    "testsrc2=s=160x120:r=50",
    "testsrc=s=160x120:r=50",
    "mandelbrot=s=160x120:r=50",
    "mandelbrot=s=240x160:r=50:start_scale=0.05,loop=-1:1,format=yuv444p,crop=160:120:3*n:n",
];

fn beats_yadif(format: Format, order: FieldOrder, rate: FieldRate) {
    let (studio, frame) = (Studio::new(), ordered(info(format, 160, 120), order));
    let (name, step) =
        (format.ffmpeg_name().unwrap(), if rate == FieldRate::Field { 1 } else { 2 });
    let raw = format!("-f rawvideo -pix_fmt {name}");
    let filtered = |from: &str, filter: &str, to: &str| {
        let arguments =
            format!("{raw} -s 160x120 -i {from} -vf {filter} -fps_mode passthrough {raw}");
        fs::read(studio.ffmpeg(&arguments, to)).unwrap()
    };
    let (side, parity) = if order == FieldOrder::TopFirst { ("top", 0) } else { ("bottom", 1) };
    for scene in SCENES {
        let whole =
            fs::read(studio.ffmpeg(&format!("-f lavfi -i {scene} -frames:v 12 {raw}"), "whole"))
                .unwrap();
        let woven = filtered("whole", &format!("tinterlace=interleave_{side}"), "woven");
        let theirs = filtered("woven", &format!("yadif={}:{parity}", 2 - step), "theirs");
        let squared_error = |bytes: &[u8]| -> f64 {
            assert_eq!(bytes.len() * step, whole.len());
            let codes = |bytes| {
                Picture::from_bytes(frame, bytes).planes.into_iter().flat_map(|it| it.codes)
            };
            let pairs = bytes
                .chunks(frame.packed_size())
                .zip(whole.chunks(frame.packed_size()).step_by(step));
            pairs.flat_map(|(a, b)| codes(a).zip(codes(b))).map(|(a, b)| (a - b).powi(2)).sum()
        };
        with_rig(|rig| {
            let frames = woven.chunks(frame.packed_size()).map(|bytes| rig.frame_of(frame, bytes));
            let ours: Vec<_> = deinterlaced(rig, rate, frames)
                .iter()
                .flat_map(|it| it.map_read().unwrap().to_vec())
                .collect();
            let gain = 10.0 * (squared_error(&theirs) / squared_error(&ours)).log10();
            println!("{format}, {scene}: {gain:+.2} dB");
            assert!(gain >= 0.0, "{scene}: {gain:.2} dB");
        });
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn eight_bits_at_frame_rate_are_as_near_as_yadifs() {
    beats_yadif(Format::I420, FieldOrder::TopFirst, FieldRate::Frame);
}

#[test]
#[ignore = "needs FFmpeg"]
fn ten_bits_at_field_rate_are_as_near_as_yadifs() {
    beats_yadif(Format::I422P10, FieldOrder::BottomFirst, FieldRate::Field);
}
