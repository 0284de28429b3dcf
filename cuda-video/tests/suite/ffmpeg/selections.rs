//! Seeded random selections of frames, against what one decoder gives when it takes every packet.

use cuda_video::decode::{
    Damage, Decoder, DecoderOptions, FileOptions, Reader, ReaderOptions, Video, VideoFile,
};
use cuda_video::{Frame, Stream, VideoInfo};

use super::*;
use crate::support::{Delay, Rig, with_rig};

/// All that a frame shows. A damaged one's pixels are guesses, which depend on what the decoder did before.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Seen(VideoInfo, Option<Duration>, Option<md5::Digest>);

pub(super) fn seen(frame: &Frame) -> Seen {
    let digest = (!frame.is_damaged()).then(|| md5::compute(&*frame.map_read().unwrap()));
    Seen(frame.info(), frame.timestamp(), digest)
}

pub(super) fn all_seen(
    frames: impl Iterator<Item = cuda_video::Result<Frame>>,
    what: &str,
) -> Vec<Seen> {
    frames.map(|frame| seen(&frame.unwrap_or_else(|error| panic!("{what}: {error}")))).collect()
}

/// With no index, no runs and no workers.
pub(super) fn reference(rig: &Rig, path: &Path, options: FileOptions) -> Vec<Frame> {
    let (mut demuxer, tags) = (Demuxer::open(path).unwrap(), options.tags);
    let tagged = DecoderOptions { tags, ..Default::default() };
    let mut decoder = Decoder::for_track(&rig.gpu, &demuxer, tagged, options.backend).unwrap();
    while let Some(packet) = demuxer.next_packet().unwrap() {
        decoder.send(packet).unwrap();
    }
    decoder.flush().unwrap();
    std::iter::from_fn(|| decoder.receive()).collect()
}

#[track_caller]
fn assert_same(ours: &[Seen], expected: &[Seen], indices: &[usize], what: &str) {
    for (ours, &index) in ours.iter().zip(indices) {
        assert_eq!(*ours, expected[index], "{what}: frame {index} of {indices:?}");
    }
    assert_eq!(ours.len(), indices.len(), "{what}");
}

fn random_selection(len: usize, random: &mut fastrand::Rng) -> Vec<usize> {
    let (start, step, count) = (random.usize(..len), random.usize(1..7), random.usize(1..20));
    match random.u8(..4) {
        0 => vec![start],
        1 => (start..len).step_by(step).take(count).collect(),
        2 => (0..=start).rev().step_by(step).take(count).collect(),
        _ => (0..count)
            .flat_map(|_| std::iter::repeat_n(random.usize(..len), random.usize(1..3)))
            .collect(),
    }
}

/// Checks the count, reading straight through, and selections, also with no room to read ahead and with lent cores.
pub(super) fn check(rig: &Rig, path: &Path, options: FileOptions, seed: u64) {
    let (options, what) = (FileOptions { upright: false, ..options }, &path.display().to_string());
    let expected: Vec<_> = reference(rig, path, options).iter().map(seen).collect();
    let video = Video::new(&Demuxer::open(path).unwrap(), options)
        .unwrap_or_else(|error| panic!("{what}: {error}"));
    assert_eq!(video.len(), expected.len(), "{what}");
    assert!(video.times().is_sorted() && video.times().next() == Some(Duration::ZERO), "{what}");

    let (random, all) =
        (&mut fastrand::Rng::with_seed(seed), &(0..video.len()).collect::<Vec<_>>());
    let tight = ReaderOptions { memory: Some(random.usize(..3_000_000)), ..Default::default() };
    let helped = ReaderOptions { cpu_cores: 2, ..Default::default() };
    let other = Reader::with_options(&rig.gpu, if seed.is_multiple_of(2) { tight } else { helped });
    for (reader, rounds) in [(Reader::new(&rig.gpu).unwrap(), 8), (other.unwrap(), 3)] {
        // The frames are taken before they are looked at, as only a caller who waits is read ahead for.
        let file: Vec<_> = VideoFile::with_reader(&reader, Demuxer::open(path).unwrap(), options)
            .unwrap()
            .collect();
        assert_same(&all_seen(file.into_iter(), what), &expected, all, what);
        let random = (0..rounds).map(|_| random_selection(video.len(), random));
        for indices in random.chain([all.clone(), video.key_frames().collect()]) {
            let frames = reader.frames(&video, indices.iter().copied()).unwrap();
            assert_same(
                &all_seen(frames, &format!("{what}, {indices:?}")),
                &expected,
                &indices,
                what,
            );
        }
    }
}

/// Makes a clip of 100 frames with each of the `encodings`, and checks it in each of the `containers`.
fn check_all(encodings: &[&str], containers: &[&str]) {
    let studio = Studio::new();
    with_rig(|rig| {
        for (first_seed, encoding) in (0..).step_by(101).zip(encodings) {
            for (seed, container) in (first_seed..).zip(containers) {
                let name = format!(
                    "{}.{container}",
                    encoding.replace(|it: char| !it.is_alphanumeric(), "")
                );
                check(rig, &long_clip(&studio, encoding, &name), FileOptions::default(), seed);
            }
        }
    });
}

pub(super) fn long_clip(studio: &Studio, options: &str, name: &str) -> PathBuf {
    studio.ffmpeg(&format!("-f lavfi -i testsrc2=s=160x144:d=4 {options}"), name)
}

#[test]
#[ignore = "needs FFmpeg"]
fn h264_in_closed_and_open_groups() {
    let encodings = [
        "-c:v libx264 -g 13 -bf 3 -b_strategy 0",
        "-c:v libx264 -g 14 -bf 3 -b_strategy 0 -x264-params open-gop=1:repeat-headers=1",
    ];
    check_all(&encodings, &["mp4", "mkv", "ts", "flv", "avi", "h264", "nut"]);
    let others = [
        "-c:v libx264 -g 2",
        "-c:v libx264 -g 250 -bf 16 -b_strategy 0 -refs 16",
        "-c:v libx264 -g 9 -bf 2 -slices 3 -flags +ildct",
        "-c:v libx264 -g 10 -bf 3 -movflags frag_keyframe",
        "-c:v libx264 -g 11 -bf 0 -vf select=gt(mod(n\\,7)\\,2) -fps_mode vfr",
    ];
    check_all(&others, &["mp4"]);
}

#[test]
#[ignore = "needs FFmpeg"]
fn gradual_refresh() {
    let encodings =
        ["-bf 0 -refs 1", "-bf 2 -b_strategy 0", "-bf 0 -refs 1 -bsf:v noise=drop=lt(n\\,5)"].map(
            |it| format!("-c:v libx264 -g 8 -intra-refresh 1 -x264-params repeat-headers=1 {it}"),
        );
    check_all(&encodings.each_ref().map(String::as_str), &["mp4", "ts"]);
}

#[test]
#[ignore = "needs FFmpeg"]
fn hevc() {
    let encodings = ["open-gop=0:radl=2", "open-gop=1:b-adapt=0", "temporal-layers=1 -pix_fmt yuv420p10le"]
        .map(|it| format!("-c:v libx265 -preset ultrafast -x265-params log-level=none:keyint=14:min-keyint=14:{it}"));
    check_all(&encodings.each_ref().map(String::as_str), &["mp4", "ts", "h265"]);
}

#[test]
#[ignore = "needs FFmpeg"]
fn vp8_and_vp9_with_hidden_frames() {
    let studio = Studio::new();
    with_rig(|rig| {
        for (encoder, containers) in [("libvpx", ["webm", "ivf"]), ("libvpx-vp9", ["webm", "mp4"])]
        {
            let options =
                format!("-c:v {encoder} -g 25 -cpu-used 4 -auto-alt-ref 1 -lag-in-frames 16 -pass");
            long_clip(&studio, &format!("{options} 1 -f null"), "-");
            for (seed, container) in (0..).zip(containers) {
                let path =
                    long_clip(&studio, &format!("{options} 2"), &format!("{encoder}.{container}"));
                check(rig, &path, FileOptions::default(), seed);
                let demuxer = Demuxer::open(&path).unwrap();
                let rates = [demuxer.track().frame_rate, demuxer.frame_rate().map(|it| it.terms())];
                // In IVF, FFmpeg gives each hidden frame a whole tick, so the times really are uneven.
                assert!(container == "ivf" || rates == [Some((25, 1)); 2], "{path:?}: {rates:?}");
            }
        }
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn av1_starts_at_a_hidden_key_frame_unless_that_is_sent_ahead() {
    let studio = Studio::new();
    let hidden = "-aom-params enable-keyframe-filtering=2";
    with_rig(|rig| {
        for (seed, (options, keys)) in (0..).zip([
            (hidden, &[0, 16][..]),
            (&format!("{hidden}:timing-info=model:tune-content=screen"), &[0, 16]),
            ("-keyint_min 32 -g 32 -aom-params fwd-kf-dist=16", &[0]),
        ]) {
            let options = format!("-c:v libaom-av1 -cpu-used 6 -g 16 {options}");
            let path = studio.clip("64x48", &options, "a.webm");
            let video = Video::open(&path).unwrap();
            assert_eq!((video.len(), &video.key_frames().collect::<Vec<_>>()[..]), (30, keys));
            let frames = reference(rig, &path, FileOptions::default());
            super::frames::assert_pixels(&frames, &pixels_of(&path), 0, &path);
            check(rig, &path, FileOptions::default(), seed);
        }
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn older_and_other_codecs() {
    check_all(&[&format!("{MPEG2} -g 13")], &["mkv", "ts", "vob", "m2v", "mxf"]);
    check_all(&[&format!("{MPEG4} -g 13")], &["mp4", "avi"]);
    check_all(&[MJPEG, "-c:v prores", &format!("{AV1} -g 20")], &["mkv"]);
    // With no index, every packet of an AVI is marked as a key frame.
    check_all(
        &[
            "-c:v ffv1 -g 7",
            "-c:v wmv2 -g 9",
            "-c:v ffv1 -g 7 -seekable 0",
            "-c:v wmv2 -g 9 -seekable 0",
        ],
        &["avi"],
    );
}

#[test]
#[ignore = "needs FFmpeg"]
fn edits_joints_and_cuts() {
    let studio = Studio::new();
    let open = "-c:v libx265 -preset ultrafast -x265-params log-level=none:keyint=14:b-adapt=0";
    long_clip(&studio, H264, "a.mp4");
    long_clip(&studio, open, "open.mp4");
    let join = |parts: [(&str, &str); 2], extension: &str| {
        let parts = parts
            .map(|(size, options)| studio.clip(size, options, &format!("part{size}.{extension}")));
        studio.write(&format!("joined.{extension}"), parts.map(|it| fs::read(it).unwrap()).concat())
    };
    // The second size is given once, so later key frames need headers that the container does not have.
    let once =
        format!("{H264} -x264-params repeat-headers=0 -flags +global_header -bsf:v dump_extra=k");
    studio.write("list.txt", "file a.mp4\nfile a.mp4\ninpoint 0.7\n");
    let paths = [
        studio.ffmpeg("-ss 0.7 -i a.mp4 -t 2.1 -c copy", "edited.mp4"),
        studio.ffmpeg("-ss 1.1 -i open.mp4 -t 2 -c copy", "edited-open.mp4"),
        studio.ffmpeg("-i open.mp4 -c copy -bsf:v noise=drop=lt(n\\,5)", "cut-open.mp4"),
        join([("320x240", H264), (SIZE, H264)], "ts"),
        join([(SIZE, open), ("320x240", open)], "h265"),
        join([(SIZE, H264), ("320x240", &once)], "h264"),
        studio.ffmpeg("-f concat -i list.txt -c copy", "squeezed.mp4"),
        // This has every frame's time of decoding as its time of display.
        studio.ffmpeg("-r 25 -i joined.h264 -c copy", "joined.mp4"),
    ];
    with_rig(|rig| {
        (0..).zip(&paths).for_each(|(seed, path)| check(rig, path, FileOptions::default(), seed))
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_lost_packet_spoils_the_same_frames() {
    let studio = Studio::new();
    let path = long_clip(&studio, "-c:v libx264 -g 25 -bf 0 -bsf:v noise=drop=eq(n\\,40)", "a.mp4");
    with_rig(|rig| {
        check(rig, &path, FileOptions { damage: Damage::Conceal, ..Default::default() }, 0);
        let reader = Reader::new(&rig.gpu).unwrap();
        let outcomes = |damage| {
            let video = Video::new(
                &Demuxer::open(&path).unwrap(),
                FileOptions { damage, ..Default::default() },
            );
            let frames = reader.frames(&video.unwrap(), [39, 60, 45, 10]).unwrap();
            frames
                .map(|frame| frame.map(drop).map_err(|error| error.to_string()))
                .collect::<Vec<_>>()
        };
        let error = "the frame with index 45, at 1.840 s, is damaged; to read on, choose to skip or conceal damage";
        assert_eq!(outcomes(Damage::Fail), [Ok(()), Ok(()), Err(error.into())]);
        assert_eq!(outcomes(Damage::Skip), [Ok(()), Ok(()), Ok(())]);
    });
}

/// NVDEC's JPEG decoder does not keep to the stream that it is given.
#[test]
#[ignore = "needs FFmpeg"]
fn a_jpeg_is_whole_even_behind_slow_work_on_the_default_stream() {
    let studio = Studio::new();
    let path = long_clip(&studio, MJPEG, "a.mkv");
    with_rig(|rig| {
        let expected: Vec<_> =
            reference(rig, &path, FileOptions::default()).iter().map(seen).collect();
        let (reader, video) = (Reader::new(&rig.gpu).unwrap(), Video::open(&path).unwrap());
        let (delay, default) = (Delay::new(&rig.gpu), Stream::default_of(&rig.gpu).unwrap());
        for index in (0..100).step_by(9) {
            delay.queue(&default, 10);
            assert_eq!(
                all_seen(reader.frames(&video, [index]).unwrap(), "JPEG"),
                [expected[index].clone()]
            );
        }
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn damage_within_a_gradual_refresh_is_seen_from_where_it_starts() {
    let studio = Studio::new();
    let options = "-c:v libx264 -g 16 -intra-refresh 1 -bf 0 -refs 1 -bsf:v noise=drop=eq(n\\,36)";
    let video = Video::open(long_clip(&studio, options, "a.mkv")).unwrap();
    let first_whole = video.key_frames().find(|&index| index > 36).unwrap();
    with_rig(|rig| {
        let error = Reader::new(&rig.gpu)
            .unwrap()
            .frames(&video, [first_whole])
            .unwrap()
            .find_map(Result::err);
        assert!(error.unwrap().to_string().contains("is damaged"));
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_warm_decoder_carries_nothing_from_one_file_to_the_next() {
    let studio = Studio::new();
    with_rig(|rig| {
        let reader = Reader::with_options(&rig.gpu, ReaderOptions::default()).unwrap();
        for encoder in [H264, MPEG2] {
            for (options, aspect) in
                [("-aspect 16:9 -colorspace bt709", (2, 1)), ("-aspect 8:9", (1, 1))]
            {
                let path = studio.clip("128x144", &format!("{encoder} {options}"), "a.ts");
                let video = Video::open(&path).unwrap();
                let frame = reader.frames(&video, [5]).unwrap().next().unwrap().unwrap();
                assert_eq!(seen(&frame), seen(&reference(rig, &path, FileOptions::default())[5]));
                assert_eq!(
                    frame.info().tags().pixel_aspect.map(|it| it.terms()),
                    Some(aspect),
                    "{encoder} {options}"
                );
            }
        }
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn tables_are_not_trusted_for_a_part_that_comes_late() {
    let studio = Studio::new();
    long_clip(&studio, "-c:v libx264 -g 2", "short.mp4");
    long_clip(&studio, H264, "a.mp4");
    long_clip(&studio, H264, "a.h264");
    studio.ffmpeg("-r 25 -i a.h264 -c copy", "misplaced.mp4");
    // Its headers differ from the first part's, and come only with its first frame.
    long_clip(
        &studio,
        &format!("{H264} -qp 35 -coder cavlc -x264-params repeat-headers=1"),
        "other.mp4",
    );
    studio.ffmpeg("-i other.mp4 -frames:v 12 -c copy", "head.mp4");
    studio.ffmpeg("-i other.mp4 -c copy -bsf:v filter_units=remove_types=7|8", "tail.mp4");
    with_rig(|rig| {
        for (seed, parts) in (0..).zip([&["a", "misplaced"][..], &["short", "head", "tail"]]) {
            studio.write(
                "list.txt",
                parts.iter().map(|it| format!("file {it}.mp4\n")).collect::<String>(),
            );
            let path = studio.ffmpeg("-f concat -auto_convert 0 -i list.txt -c copy", "joined.mp4");
            check(rig, &path, FileOptions::default(), seed);
        }
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_decoder_whose_run_was_cancelled_goes_on_at_another_size() {
    let studio = Studio::new();
    let paths = ["320x240", SIZE].map(|size| studio.clip(size, VP9, &format!("{size}.webm")));
    with_rig(|rig| {
        let reader =
            Reader::with_options(&rig.gpu, ReaderOptions { memory: Some(0), cpu_cores: 0 })
                .unwrap();
        for path in paths.iter().cycle().take(6) {
            let mut frames = reader.frames(&Video::open(path).unwrap(), [3, 11]).unwrap();
            assert_eq!(
                seen(&frames.next().unwrap().unwrap()),
                seen(&reference(rig, path, FileOptions::default())[3])
            );
        }
    });
}
