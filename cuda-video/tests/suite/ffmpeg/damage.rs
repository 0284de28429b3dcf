//! Frames that are damaged or missing are never passed off as right.

use cuda_video::Frame;
use cuda_video::decode::{Codec, Damage, Decoder, DecoderOptions, FileOptions, VideoFile};

use super::frames::*;
use super::*;
use crate::support::{Rig, with_rig};

/// Three groups of ten, each in a cluster of its own.
const GROUPS: &str = "-g 10 -keyint_min 10 -sc_threshold 0 -cluster_time_limit 390";

fn read_as(rig: &Rig, bytes: &[u8], damage: Damage) -> (Vec<Frame>, Option<String>) {
    let options = FileOptions { damage, backend: Some(backend()), ..Default::default() };
    read(rig, Input::bytes(bytes.to_vec()), options)
}

/// Only the middle group of `bytes` differs from the clip at `clean`.
fn check(rig: &Rig, clean: &Path, bytes: &[u8], what: &str) {
    let pixels = pixels_of(clean);
    let right: Vec<_> = pixels.chunks(pixels.len() / FRAMES).collect();
    let place = |frame: &Frame| (frame.timestamp().unwrap().as_millis() / 40) as usize;
    let is_right = |frame: &Frame| {
        planar(frame).iter().zip(right[place(frame)]).all(|(a, b)| a.abs_diff(*b) <= 4)
    };

    let (before, error) = read_as(rig, bytes, Damage::Fail);
    let error = error.unwrap_or_else(|| panic!("{what} is not noticed"));
    assert!(error.contains(&format!("frame {}", before.len() + 1)), "{what}: {error}");
    assert!(before.len() >= 8 && before.iter().all(is_right), "{what}: {} frames", before.len());

    let (skipping, error) = read_as(rig, bytes, Damage::Skip);
    assert!(error.is_none() && skipping.iter().all(is_right), "{what}: {error:?}");
    assert!(skipping.iter().rev().take(10).map(place).eq((20..30).rev()), "{what}");

    let (concealing, error) = read_as(rig, bytes, Damage::Conceal);
    let sound = concealing.iter().filter(|frame| !frame.is_damaged());
    assert!(
        error.is_none() && sound.map(place).eq(skipping.iter().map(place)),
        "{what}: {error:?}"
    );
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_lost_reference_is_reported() {
    let studio = Studio::new();
    let hevc = "-c:v libx265 -x265-params log-level=none:keyint=10:min-keyint=10:open-gop=0";
    with_rig(|rig| {
        for encoder in ["-c:v libx264 -bf 0", "-c:v libx264 -bf 2 -b_strategy 0", hevc] {
            let clean = studio.clip(SIZE, &format!("{encoder} {GROUPS}"), "clean.mkv");
            for lost in [10, 11] {
                let path = studio.ffmpeg(
                    &format!("-i clean.mkv -c copy -bsf:v noise=drop=eq(n\\,{lost})"),
                    "a.mkv",
                );
                check(
                    rig,
                    &clean,
                    &fs::read(path).unwrap(),
                    &format!("{encoder} without packet {lost}"),
                );
            }
        }
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_damaged_picture_is_reported_with_those_that_refer_to_it() {
    let studio = Studio::new();
    with_rig(|rig| {
        for encoder in ["-c:v libx264 -bf 0", "-c:v libx264 -bf 2 -b_strategy 0"] {
            let clean = studio.clip(SIZE, &format!("{encoder} {GROUPS}"), "clean.mkv");
            for packet in &packets_of(&clean).unwrap()[10..12] {
                let (mut bytes, half) =
                    (fs::read(&clean).unwrap(), &packet.data[packet.data.len() / 2..]);
                let start = bytes.windows(half.len()).position(|it| it == half).unwrap();
                bytes[start..][..half.len()].fill(0xff);
                check(
                    rig,
                    &clean,
                    &bytes,
                    &format!("{encoder} with damage at {:?}", packet.timestamp),
                );
            }
        }
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn with_low_latency_a_b_frame_is_marked_by_its_damaged_reference() {
    let studio = Studio::new();
    let clean = studio.clip(SIZE, &format!("-c:v libx264 -bf 2 -b_strategy 0 {GROUPS}"), "a.mkv");
    let (mut packets, pixels) = (packets_of(&clean).unwrap(), pixels_of(&clean));
    // This is frame 13, to which the B-frames 11 and 12 refer.
    let data = &mut packets[11].data;
    let half = data.len() / 2;
    data[half..].fill(0xff);
    with_rig(|rig| {
        let options = DecoderOptions { low_latency: true, ..Default::default() };
        let mut decoder = Decoder::with_options(&rig.gpu, Codec::H264, options).unwrap();
        let frames = decode(&mut decoder, &packets);
        assert_eq!(frames.len(), FRAMES);
        for (index, (frame, right)) in
            frames.iter().zip(pixels.chunks(pixels.len() / FRAMES)).enumerate()
        {
            assert_eq!(frame.is_damaged(), (11..20).contains(&index), "frame {index}");
            assert!(frame.is_damaged() || planar(frame) == right, "frame {index}");
        }
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_lost_cluster_is_reported() {
    let studio = Studio::new();
    with_rig(|rig| {
        for encoder in
            ["-c:v libx264 -bf 0", "-c:v libvpx-vp9 -deadline realtime", "-c:v mpeg4 -q:v 3"]
        {
            let clean = studio.clip(SIZE, &format!("{encoder} {GROUPS}"), "clean.mkv");
            let whole = fs::read(&clean).unwrap();
            let mut clusters =
                (0..whole.len()).filter(|&at| whole[at..].starts_with(&[0x1f, 0x43, 0xb6, 0x75]));
            let second = clusters.nth(1).unwrap();
            for bit in [0, 5, 7, 12, 23, 31] {
                let mut bytes = whole.clone();
                bytes[second + bit / 8] ^= 1 << (bit % 8);
                check(rig, &clean, &bytes, &format!("{encoder} with bit {bit} flipped"));
            }
        }
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_hole_in_a_transport_stream_is_reported_and_a_joint_is_not() {
    const TRANSPORT_PACKET: usize = 188;
    let studio = Studio::new();
    let bytes = fs::read(studio.clip(SIZE, "-c:v mpeg2video -g 30 -q:v 3", "a.ts")).unwrap();
    let (mut holed, middle) =
        (bytes.clone(), bytes.len() / 2 / TRANSPORT_PACKET * TRANSPORT_PACKET);
    holed.drain(middle..middle + 5 * TRANSPORT_PACKET);
    with_rig(|rig| {
        assert!(
            read_as(rig, &holed, Damage::Fail).1.is_some_and(|error| error.contains("is damaged"))
        );
        let segment = |start| {
            let options = format!("-c:v libx264 -bf 0 -output_ts_offset {start}");
            fs::read(studio.clip(SIZE, &options, "b.ts")).unwrap()
        };
        let has_error = |later| {
            read_as(rig, &[segment(0.0), segment(later)].concat(), Damage::Fail).1.is_some()
        };
        assert_eq!([1.2, 2.4].map(has_error), [false, true]);
        let (frames, error) = read_as(rig, &bytes.repeat(2), Damage::Fail);
        assert_eq!((frames.len(), error), (2 * FRAMES, None));
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn noise_anywhere_is_survived() {
    let (studio, random) = (Studio::new(), &mut fastrand::Rng::with_seed(16));
    with_rig(|rig| {
        for (encoder, name) in [
            (H264, "a.ts"),
            (HEVC, "a.mkv"),
            (VP8, "a.ivf"),
            (VP9, "a.webm"),
            (MPEG4, "a.avi"),
            (MPEG2, "a.mpg"),
        ] {
            let clean =
                fs::read(studio.clip(SIZE, &format!("{encoder} -frames:v 14"), name)).unwrap();
            let frames = (0..12).map(|_| {
                let mut bytes = clean.clone();
                (0..6).for_each(|_| bytes[random.usize(..clean.len())] = random.u8(..));
                read_as(rig, &bytes, Damage::Conceal).0.len()
            });
            assert!(frames.sum::<usize>() > 0, "{name}");
        }
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn every_failure_of_the_driver_is_an_error() {
    let studio = Studio::new();
    let path = studio.clip("32x16", &format!("{H264} -frames:v 3"), "a.mp4");
    let expected = pixels_of(&path);
    // The frames are kept, as dropping one waits for its upload and can only log a failure.
    crate::faults::sweep(
        |_| Vec::new(),
        |rig, frames: &mut Vec<Frame>| {
            let earlier = frames.len();
            VideoFile::open(&rig.gpu, &path)?
                .try_for_each(|frame| frame.map(|it| frames.push(it)))?;
            frames[earlier..].iter().try_for_each(|frame| frame.map_read().map(drop))?;
            assert_pixels(&frames[earlier..], &expected, 0, "frames");
            Ok(())
        },
    );
}

#[test]
#[ignore = "needs FFmpeg"]
fn leading_pictures_that_lack_references_spoil_no_others() {
    let studio = Studio::new();
    let first = studio.clip(SIZE, &format!("{HEVC}:open-gop=1:b-adapt=0:bframes=4"), "a.h265");
    let second = studio.ffmpeg("-i a.h265 -c copy -bsf:v noise=drop=lt(n\\,11)", "b.h265");
    let start = studio.ffmpeg("-i a.h265 -c copy -frames:v 6", "c.h265");
    let joined = [&start, &second].map(|it| fs::read(it).unwrap()).concat();
    let whole = pixels_of(&first);
    let frame = whole.len() / FRAMES;
    with_rig(|rig| {
        let frames = read_as(rig, &joined, Damage::Skip).0;
        assert_pixels(&frames, &[&whole[..6 * frame], &whole[12 * frame..]].concat(), 0, "joined");
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_file_that_is_cut_off_gives_its_first_frames() {
    let studio = Studio::new();
    with_rig(|rig| {
        for name in ["a.mkv", "a.nut", "a.avi"] {
            let whole = fs::read(studio.clip(SIZE, MPEG4, name)).unwrap();
            let half = studio.write(name, &whole[..whole.len() / 2]);
            let (frames, error) = read(rig, Input::open(half).unwrap(), FileOptions::default());
            assert!(
                (5..20).contains(&frames.len()) && (error.is_some() || name != "a.mkv"),
                "{name}: {error:?}"
            );
        }
    });
}
