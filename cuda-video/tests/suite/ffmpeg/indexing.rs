//! The index, against what FFmpeg decodes. None of this needs a GPU or the `ffmpeg` feature.

use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use cuda_video::ErrorKind;
use cuda_video::decode::{Damage, FileOptions, Video};

use super::*;

/// Counts the bytes that are read.
pub(super) struct Metered(pub(super) Cursor<Vec<u8>>, pub(super) Arc<AtomicUsize>);

impl Read for Metered {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.read(bytes).inspect(|&count| _ = self.1.fetch_add(count, Ordering::Relaxed))
    }
}

impl Seek for Metered {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}

pub(super) fn video_of(input: Input, damage: Damage) -> cuda_video::Result<Video> {
    Video::new(&Demuxer::new(input, None)?, FileOptions { damage, ..Default::default() })
}

#[test]
#[ignore = "needs FFmpeg"]
fn the_count_the_times_and_the_key_frames_are_ffmpegs() {
    let studio = Studio::new();
    let uneven = format!("{H264} -vf select=gt(mod(n\\,7)\\,2) -fps_mode vfr");
    for (options, name) in [
        (H264, "a.mp4"),
        (H264, "a.mkv"),
        (&uneven, "uneven.mp4"),
        (&format!("{H264} -movflags frag_keyframe"), "fragments.mp4"),
        (&format!("{H264} -output_ts_offset 7"), "late.mkv"),
        (HEVC, "b.mp4"),
        (VP8, "a.ivf"),
        (VP9, "a.webm"),
        (AV1, "av1.mp4"),
        (MPEG2, "mpeg2.mkv"),
    ] {
        let path = studio.clip(SIZE, options, name);
        let (video, times) = (Video::open(&path).unwrap(), probe(&path, "frame=pts_time"));
        assert_eq!(video.len(), times.len(), "{name}");
        let first = Duration::from_secs_f64(times[0].parse().unwrap());
        video
            .times()
            .zip(&times)
            .for_each(|(ours, theirs)| assert_time(Some(ours + first), theirs, &path));
        let keys = probe(&path, "frame=key_frame").into_iter().enumerate().filter(|it| it.1 == "1");
        assert_eq!(
            video.key_frames().collect::<Vec<_>>(),
            keys.map(|it| it.0).collect::<Vec<_>>(),
            "{name}"
        );
        assert!(options == uneven || video.duration() == Duration::from_millis(1200), "{name}");
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn the_last_frame_lasts_as_long_as_the_container_says() {
    let studio = Studio::new();
    let gif =
        studio.ffmpeg("-f lavfi -i testsrc2=s=64x48:r=25 -frames:v 10 -final_delay 300", "a.gif");
    let even = studio.ffmpeg("-i a.gif -c:v libx264 -bf 0 -frames:v 10 -r 25", "even.mp4");
    let hold = "-c copy -bsf:v setts=pts=PTS:dts=DTS:duration=if(eq(N\\,9)\\,3/TB\\,DURATION)";
    let held = &format!("-i {} {hold}", even.display());
    let paused = "-f lavfi -i testsrc2=s=64x48:r=25 -frames:v 10 -c:v libx264 -fps_mode vfr \
                  -vf setpts=if(eq(N\\,9)\\,3/TB\\,PTS)";
    let mut clips = vec![(studio.ffmpeg(held, "held.mp4"), 3360)];
    clips.extend(["paused.mp4", "paused.mkv"].map(|name| (studio.ffmpeg(paused, name), 3040)));
    // These end with B-frames, so the picture that is shown last is not stored last.
    let reordered = "-c:v libx264 -bf 2 -b_strategy 0 -x264-params b-pyramid=0";
    let source = studio.ffmpeg(&format!("-i a.gif -frames:v 10 -r 25 {reordered}"), "b.mp4");
    let held = format!("-i {} {}", source.display(), hold.replace("9)", "7)"));
    clips.push((studio.ffmpeg(&held, "held-b.mp4"), 3360));
    clips.push((studio.ffmpeg(&format!("{paused} {reordered}"), "paused-b.mp4"), 3040));
    clips.extend(cfg!(feature = "ffmpeg").then_some((gif, 3360)));
    for (path, milliseconds) in clips {
        let (video, end) = (Video::open(&path).unwrap(), Duration::from_millis(milliseconds));
        assert_eq!(video.duration(), end, "{path:?}");
        assert_eq!(video.index_at(end - Duration::from_millis(10)).unwrap(), 9, "{path:?}");
    }
}

#[test]
#[cfg(feature = "ffmpeg")]
#[ignore = "needs FFmpeg"]
fn joined_streams_end_with_the_last_ones_frame() {
    let studio = Studio::new();
    let parts = [(1, 10), (25, 25)].map(|(rate, frames)| {
        let pattern =
            format!("-f lavfi -i testsrc2=s=64x48:r={rate} -frames:v {frames} -c:v libx264 -bf 0");
        fs::read(studio.ffmpeg(&pattern, "part.ts")).unwrap()
    });
    let video = video_of(Input::bytes(parts.concat()), Damage::Fail).unwrap();
    assert_eq!(video.duration(), Duration::from_secs(11));
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_clip_that_is_cut_among_its_b_frames_keeps_its_rate() {
    let studio = Studio::new();
    let pattern = "-f lavfi -i testsrc2=s=64x48:r=30:d=2 -c:v libx264 -bf 3 -b_strategy 0";
    let whole = studio.ffmpeg(pattern, "whole.mp4");
    for (packets, name) in (38..42).flat_map(|it| [(it, "cut.mp4"), (it, "cut.mkv")]) {
        let path =
            studio.ffmpeg(&format!("-i {} -c copy -frames:v {packets}", whole.display()), name);
        let video = Video::open(&path).unwrap();
        assert_eq!((video.len(), video.frame_rate().terms()), (packets, (30, 1)), "{name}");
        assert_eq!(Demuxer::open(&path).unwrap().frame_rate(), Some(video.frame_rate()));
        // The 38th packet is the P-frame that is shown 41st.
        assert!((video.duration().as_secs_f64() - 41.0 / 30.0).abs() < 0.002, "{packets}, {name}");
    }
    // With no B-frames, gaps at the end are the clip's own: 20 frames last as long as 28.
    let thinned = "-c:v libx264 -bf 0 -vf select=lt(n\\,16)+not(mod(n\\,3)) -fps_mode vfr";
    let video = Video::open(studio.clip(SIZE, thinned, "thinned.mp4")).unwrap();
    assert_eq!(video.frame_rate().terms(), (125, 7));
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_bare_stream_takes_its_times_from_its_headers() {
    let studio = Studio::new();
    for (options, name) in [(H264, "a.h264"), (HEVC, "a.h265")] {
        let pattern = format!("-f lavfi -i testsrc2=s=64x64:r=30000/1001 -frames:v 45 {options}");
        let video = Video::open(studio.ffmpeg(&pattern, name)).unwrap();
        assert_eq!((video.len(), video.frame_rate().terms()), (45, (30000, 1001)), "{name}");
        assert_eq!(video.times().nth(30), Some(Duration::from_millis(1001)), "{name}");
    }
}

#[test]
#[cfg(feature = "ffmpeg")]
#[ignore = "needs FFmpeg"]
fn bare_mpeg_1_has_even_times() {
    let studio = Studio::new();
    let video = Video::open(studio.clip(SIZE, "-c:v mpeg1video -bf 2", "a.m1v")).unwrap();
    assert!(video.times().eq((0..30).map(|it| Duration::from_millis(40 * it))));
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_time_gives_the_frame_on_show_even_where_the_file_rounds() {
    let studio = Studio::new();
    let video =
        Video::open(studio.ffmpeg("-f lavfi -i testsrc2=s=64x64:r=30:d=2 -c:v libx264", "a.mkv"))
            .unwrap();
    for index in 0..60 {
        for frames in [index as f64, index as f64 + 0.9] {
            assert_eq!(video.index_at(Duration::from_secs_f64(frames / 30.0)).unwrap(), index);
        }
    }
    let error = video.index_at(Duration::from_secs(2)).unwrap_err().to_string();
    assert_eq!(error, "there is no frame at 2.000 s, as the video ends at 2.000 s");
    let at_rate = |rate: &str| video.at_rate(rate.parse().unwrap()).collect::<Vec<_>>();
    assert_eq!(at_rate("30"), (0..60).collect::<Vec<_>>());
    assert_eq!(at_rate("4"), [0, 7, 15, 22, 30, 37, 45, 52]);
    assert_eq!(at_rate("60"), (0..120).map(|it| it / 2).collect::<Vec<_>>());
    assert_eq!(at_rate("1/10"), [0]);
}

#[test]
#[ignore = "needs FFmpeg"]
fn tables_that_can_be_trusted_spare_reading_the_file() {
    let studio = Studio::new();
    let noise = "-f lavfi -i color=s=160x120:d=40,noise=alls=60:allf=t -c:v libx264 -preset superfast -b_strategy 0 -sc_threshold 0 -g 50 -qp 20";
    let (bytes, count) =
        (fs::read(studio.ffmpeg(noise, "a.mp4")).unwrap(), Arc::new(AtomicUsize::new(0)));
    let size = bytes.len();
    let video = video_of(Input::seekable(Metered(Cursor::new(bytes), count.clone())), Damage::Fail)
        .unwrap();
    assert_eq!(video.len(), 1000);
    assert!(count.load(Ordering::Relaxed) < size / 8, "{count:?} of {size}");
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_file_that_is_cut_off_is_an_error_unless_damage_is_allowed() {
    let studio = Studio::new();
    for (options, name) in [("-movflags faststart", "a.mp4"), ("", "a.mkv")] {
        let path = studio.clip(SIZE, &format!("-c:v libx264 -bf 0 {options}"), name);
        let mut bytes = fs::read(&path).unwrap();
        bytes.truncate(probe(&path, "packet=pos")[20].parse::<usize>().unwrap() + 10);
        let open = |damage| video_of(Input::bytes(bytes.clone()), damage);
        let error = open(Damage::Fail).unwrap_err().to_string();
        assert!(error.starts_with("after 20 frames, it is cut off"), "{name}: {error}");
        assert_eq!(open(Damage::Skip).unwrap().len(), 20, "{name}");
        let piped = video_of(Input::stream(Cursor::new(bytes)), Damage::Skip);
        assert_eq!(piped.unwrap_err().kind(), ErrorKind::Unsupported);
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn times_that_are_out_of_order_or_start_again_keep_the_length() {
    let studio = Studio::new();
    studio.clip(SIZE, H264, "a.h264");
    let misplaced = Video::open(studio.ffmpeg("-r 25 -i a.h264 -c copy", "a.mp4")).unwrap();
    assert!(misplaced.times().take(25).eq((0..25).map(|it| Duration::from_millis(40 * it))));

    for frames in [6, 30] {
        let ivf =
            fs::read(studio.clip(SIZE, &format!("{VP8} -frames:v {frames}"), "a.ivf")).unwrap();
        let twice = video_of(Input::bytes([&ivf, &ivf[32..]].concat()), Damage::Fail).unwrap();
        assert!(twice.times().eq((0..2 * frames).map(|it| Duration::from_millis(40 * it))));
    }
}
