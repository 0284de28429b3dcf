//! Where the bytes come from, which track is read, and what a file cannot make us do.

use std::io::{self, Cursor, Read};

use cuda_video::decode::{Codec, FileOptions};
use cuda_video::{ConvertOptions, Converter, ErrorKind, Flip, Format, Rect, Rotation};

use super::frames::*;
use super::*;
use crate::support::{info, with_rig};

#[test]
#[ignore = "needs FFmpeg"]
fn bytes_and_streams_give_the_same_frames_as_a_file() {
    let studio = Studio::new();
    let expected = pixels_of(&studio.clip(SIZE, H264, "a.mp4"));
    with_rig(|rig| {
        for (options, name) in [
            ("", "b.mp4"),
            ("-movflags frag_keyframe", "c.mp4"),
            ("", "a.mkv"),
            ("", "a.ts"),
            ("", "a.flv"),
            ("", "a.h264"),
        ] {
            let bytes =
                fs::read(studio.ffmpeg(&format!("-i a.mp4 -c copy {options}"), name)).unwrap();
            for input in [Input::bytes(bytes.clone()), Input::stream(Cursor::new(bytes))] {
                let (frames, error) = read(rig, input, FileOptions::default());
                assert_eq!(error, None, "{name}");
                assert_pixels(&frames, &expected, 0, name);
            }
        }
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn libavformat_can_go_back_in_a_stream() {
    let studio = Studio::new();
    let bytes = fs::read(studio.clip(SIZE, "-c:v prores", "a.mov")).unwrap();
    assert!(bytes.len() > 1 << 17);
    assert_eq!(packets_in(Input::stream(Cursor::new(bytes))).unwrap().len(), FRAMES);
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_readers_error_or_panic_comes_out_through_libavformat() {
    struct Failing(fn() -> io::Error);

    impl Read for Failing {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(self.0())
        }
    }

    let bytes = fs::read(Studio::new().clip("640x480", "-c:v mpeg2video -q:v 1", "a.ts")).unwrap();
    let read = |fail| {
        packets_in(Input::stream(Cursor::new(bytes.clone()).chain(Failing(fail)))).err().unwrap()
    };
    assert_eq!(read(|| io::ErrorKind::TimedOut.into()).io_kind(), Some(io::ErrorKind::TimedOut));
    let panic = std::panic::catch_unwind(|| read(|| panic!("the reader's own"))).unwrap_err();
    assert_eq!(panic.downcast_ref(), Some(&"the reader's own"));
}

#[test]
#[ignore = "needs FFmpeg"]
fn neither_a_name_nor_a_playlist_opens_another_file() {
    let studio = Studio::new();
    let clip = studio.clip(SIZE, H264, "a.ts").display().to_string();
    for scheme in ["file:", "concat:"] {
        assert_eq!(
            Demuxer::open(format!("{scheme}{clip}")).unwrap_err().io_kind(),
            Some(io::ErrorKind::NotFound)
        );
    }
    for (name, list) in [
        ("a.ffconcat", "ffconcat version 1.0\nfile a.ts\n".to_owned()),
        (
            "a.m3u8",
            format!("#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:1.2,\n{clip}\n#EXT-X-ENDLIST\n"),
        ),
    ] {
        let path = studio.write(name, list);
        assert_eq!(
            probe(&path, "packet=size").len(),
            FRAMES,
            "FFmpeg's own program follows {name}"
        );
        assert_eq!(Demuxer::open(path).unwrap_err().kind(), ErrorKind::InvalidData);
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_still_is_passed_over_but_any_track_can_be_chosen() {
    let studio = Studio::new();
    studio.clip(SIZE, H264, "clip.mp4");
    studio.clip("64x48", &format!("{MJPEG} -frames:v 1"), "still.mov");
    for name in ["a.mov", "a.mkv", "a.nut"] {
        let path = studio.ffmpeg("-i still.mov -i clip.mp4 -map 0 -map 1 -c copy", name);
        let open = |track| Demuxer::new(Input::open(&path)?, track);
        let tracks: Vec<_> =
            open(None).unwrap().tracks().iter().map(|it| (it.codec, it.width)).collect();
        assert_eq!(tracks, [(Codec::Mjpeg, 64), (Codec::H264, 200)], "{name}");
        assert_eq!(
            [None, Some(0)].map(|track| open(track).unwrap().track().index),
            [1, 0],
            "{name}"
        );
        assert_eq!(open(Some(2)).unwrap_err().kind(), ErrorKind::InvalidArgument);
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_tracks_crop_and_turn_join_any_other_conversion() {
    let (studio, random) = (Studio::new(), &mut fastrand::Rng::with_seed(7));
    let mut track = *Demuxer::open(studio.clip("16x12", H264, "a.mp4")).unwrap().track();
    let turns = || {
        Rotation::ALL.iter().flat_map(|&it| {
            [None, Some(Flip::Horizontal), Some(Flip::Vertical)].map(|flip| (it, flip))
        })
    };
    with_rig(|rig| {
        let pixels: Vec<_> = (0..16 * 12).collect();
        let (stored, converter) =
            (rig.frame_of(info(Format::Gray8, 16, 12), &pixels), Converter::new(&rig.gpu));
        let convert = |source: &_, options: &ConvertOptions| {
            let Rect { width, height, .. } = options.crop.unwrap();
            let (width, height) =
                if options.rotation.swaps_sides() { (height, width) } else { (width, height) };
            let mut frame = rig.frame(info(Format::Gray8, width, height));
            converter.convert_with(&rig.stream, source, &mut frame, options).unwrap();
            frame
        };
        for (first, second) in turns().flat_map(|first| turns().map(move |second| (first, second)))
        {
            let [first, second] =
                [(first, 10, 8), (second, 5, 4)].map(|((rotation, flip), width, height)| {
                    let crop = Some(Rect { x: random.u32(..3), y: random.u32(..3), width, height });
                    ConvertOptions { crop, rotation, flip, ..Default::default() }
                });
            (track.crop, track.rotation, track.flip) = (first.crop, first.rotation, first.flip);
            let at_once = convert(&stored, &track.upright(stored.info(), &second).unwrap());
            assert_eq!(
                planar(&at_once),
                planar(&convert(&convert(&stored, &first), &second)),
                "{first:?} {second:?}"
            );
        }
    });
}
