//! Clips across codecs, containers, group structures and cut points, against FFmpeg's frames and times.

use cuda_video::decode::FileOptions;

use super::frames::*;
use super::*;
use crate::support::{Rig, with_rig};

const CASES_EACH: usize = 3;

/// `structures` are options for the encoder, in which `GROUP` stands for the distance between key frames.
fn check(seed: u64, encoder: &str, structures: &[&str], containers: &[&str], tolerance: u8) {
    let (studio, random) = (Studio::new(), &mut fastrand::Rng::with_seed(seed));
    with_rig(|rig| {
        for (case, container) in
            containers.iter().cycle().take(CASES_EACH * containers.len()).enumerate()
        {
            let structure =
                random.choice(structures).unwrap().replace("GROUP", &random.u8(5..14).to_string());
            let cut = if case < containers.len() { 0 } else { random.usize(1..15) };
            check_cut(
                rig,
                &studio,
                &format!("{encoder} {structure} -threads 1"),
                container,
                cut,
                tolerance,
            );
        }
    });
}

/// A clip that lacks its first `cut` packets has the whole clip's frames from its first key frame on.
fn check_cut(
    rig: &Rig,
    studio: &Studio,
    options: &str,
    container: &str,
    cut: usize,
    tolerance: u8,
) {
    let whole = studio.clip(SIZE, options, "whole.mkv");
    let path = studio.clip(
        SIZE,
        &format!("{options} -bsf:v noise=drop=lt(n\\,{cut})"),
        &format!("cut.{container}"),
    );
    let what = format!("{options} in {container}, cut at {cut}");

    let times: Vec<f64> =
        probe(&whole, "packet=pts_time").iter().map(|it| it.parse().unwrap()).collect();
    let key =
        cut + probe(&whole, "packet=flags")[cut..].iter().position(|it| it.contains('K')).unwrap();
    let skipped = times.iter().filter(|&&time| time < times[key]).count();
    let (pixels, options) =
        (pixels_of(&whole), FileOptions { backend: Some(backend()), ..Default::default() });
    let (frames, error) = read(rig, Input::open(&path).unwrap(), options);
    assert_eq!(error, None, "{what}");
    assert_pixels(&frames, &pixels[skipped * pixels.len() / FRAMES..], tolerance, &what);

    let ours: Vec<_> = frames.iter().map(|frame| frame.timestamp()).collect();
    if container.starts_with("h26") {
        return assert!(ours.iter().all(Option::is_none), "{what}");
    }
    assert!(ours.is_sorted_by(|a, b| a.is_some() && a < b), "{what}: {ours:?}");
    // AVI has only times of decoding, and a program stream leaves some out.
    let theirs = probe(&path, "frame=pts_time");
    for (ours, theirs) in ours.into_iter().rev().zip(theirs.iter().rev()) {
        if theirs != "N/A" && container != "avi" {
            assert_time(ours, theirs, Path::new(&what));
        }
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn h264() {
    let structures = [
        "-g GROUP -bf 0",
        "-g GROUP -bf 3 -b_strategy 0",
        "-g GROUP -bf 3 -b_strategy 0 -x264-params open-gop=1:repeat-headers=1",
        "-g GROUP -bf 2 -slices 3 -flags +ildct",
    ];
    check(1, "-c:v libx264 -qp 30", &structures, &["mp4", "mkv", "ts", "flv", "avi", "h264"], 0);
}

#[test]
#[ignore = "needs FFmpeg"]
fn hevc() {
    let structures =
        ["bframes=0", "open-gop=0", "open-gop=1:b-adapt=0", "open-gop=1:temporal-layers=1"].map(
            |it| format!("-x265-params log-level=none:qp=30:repeat-headers=1:keyint=GROUP:{it}"),
        );
    let structures = structures.each_ref().map(String::as_str);
    check(2, "-c:v libx265 -preset ultrafast", &structures, &["mp4", "mkv", "ts", "h265"], 0);
}

#[test]
#[ignore = "needs FFmpeg"]
fn vp8_and_vp9() {
    check(3, "-c:v libvpx", &["-g GROUP", "-g GROUP -error-resilient 1"], &["webm", "ivf"], 0);
    check(
        4,
        "-c:v libvpx-vp9 -cpu-used 8 -deadline realtime",
        &["-g GROUP"],
        &["webm", "ivf", "mp4"],
        0,
    );
}

#[test]
#[ignore = "needs FFmpeg"]
fn mpeg() {
    let structures = [
        "-g GROUP -bf 0",
        "-g GROUP -bf 2",
        "-g GROUP -bf 2 -flags +cgop -sc_threshold 1000000000",
    ];
    // These standards leave the inverse transform's rounding open, and differences add up over a group.
    check(5, "-c:v mpeg2video -q:v 3", &structures, &["mkv", "ts", "vob", "mov"], 6);
    check(6, "-c:v mpeg4 -q:v 3", &structures, &["mp4", "avi", "mkv"], 6);
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_gradual_refresh_gives_only_frames_that_it_has_finished() {
    let studio = Studio::new();
    with_rig(|rig| {
        for (options, cut) in [
            ("", 1),
            ("-bf 2 -b_strategy 0", 3),
            ("", 8),
            ("", 11),
            ("", 16),
            ("-bf 3 -b_strategy 0 -refs 3", 5),
            ("-flags +ildct", 8),
            ("-pix_fmt yuv444p", 16),
        ] {
            let options = format!("-c:v libx264 -g 8 -intra-refresh 1 -bf 0 -refs 1 {options}");
            let pixels = pixels_of(&studio.clip(SIZE, &options, "whole.mp4"));
            let path = studio.ffmpeg(
                &format!("-i whole.mp4 -c copy -bsf:v noise=drop=lt(n\\,{cut})"),
                "cut.mkv",
            );
            let (frames, error) = read(rig, Input::open(&path).unwrap(), FileOptions::default());
            // With B-frames, FFmpeg 5.1 is late to see that it has recovered.
            let least = probe(&path, "frame=pts_time").len();
            assert!(
                error.is_none() && frames.len() >= least.max(7),
                "{options}: {}, {error:?}",
                frames.len()
            );
            assert_pixels(
                &frames,
                &pixels[(FRAMES - frames.len()) * pixels.len() / FRAMES..],
                0,
                (options, cut),
            );
        }
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn an_open_group_after_the_end_of_a_sequence_starts_afresh() {
    const END_OF_SEQUENCE: [u8; 5] = [0, 0, 1, 36 << 1, 1];
    let studio = Studio::new();
    let first = studio.clip(SIZE, &format!("{HEVC}:open-gop=1:b-adapt=0:bframes=4"), "a.h265");
    let second = studio.ffmpeg("-i a.h265 -c copy -bsf:v noise=drop=lt(n\\,11)", "b.h265");
    let joined =
        [fs::read(first).unwrap(), END_OF_SEQUENCE.into(), fs::read(second).unwrap()].concat();
    let expected = pixels_of(&studio.write("joined.h265", &joined));
    with_rig(|rig| {
        let (frames, error) = read(rig, Input::bytes(joined), FileOptions::default());
        assert!(error.is_none() && frames.len() > FRAMES, "{error:?}");
        assert_pixels(&frames, &expected, 0, "joined");
    });
}
