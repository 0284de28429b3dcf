//! Our packets against FFmpeg's.

use cuda_video::decode::Codec;
use cuda_video::{ErrorKind, Flip, Matrix, Primaries, Range, Rotation, Siting, Transfer};

use super::*;

const SOUND: &str = "-f lavfi -i sine=d=1.2";

/// FFmpeg's packet with start codes in place of its four-byte lengths.
fn with_start_codes(mut sample: &[u8]) -> Vec<u8> {
    let mut packet = Vec::new();
    while let Some((length, rest)) = sample.split_first_chunk() {
        let unit;
        (unit, sample) = rest.split_at(u32::from_be_bytes(*length) as usize);
        packet.extend([0, 0, 0, 1].iter().chain(unit));
    }
    packet
}

/// Compares each packet's bytes and time. Ours may have the stream's headers in front.
fn check_packets(path: &Path) -> Vec<Stored> {
    let (ours, codec) = (packets_of(path).unwrap(), Demuxer::open(path).unwrap().track().codec);
    let [sizes, times, flags] =
        ["size", "pts_time", "flags"].map(|it| probe(path, &format!("packet={it}")));
    assert_eq!(ours.len(), sizes.len(), "{path:?}");
    let bytes = output_of(path, "-c copy -copyinkf -f data");
    let mut rest = &bytes[..];
    for (index, ours) in ours.iter().enumerate() {
        let sample = rest.split_off(..sizes[index].parse().unwrap()).unwrap();
        let has_lengths = matches!(codec, Codec::H264 | Codec::Hevc);
        let theirs = if has_lengths { with_start_codes(sample) } else { sample.to_vec() };
        let is_right = if flags[index].contains('K') {
            ours.data.ends_with(&theirs)
        } else {
            ours.data == theirs
        };
        assert!(is_right, "packet {index} of {path:?}");
        assert_eq!(ours.is_hidden, flags[index].contains('D'), "packet {index} of {path:?}");
        if !ours.is_hidden {
            assert_time(ours.timestamp, &times[index], path);
        }
    }
    ours
}

#[test]
#[ignore = "needs FFmpeg"]
fn every_codec_in_every_container_gives_ffmpegs_packets() {
    let studio = Studio::new();
    for (codec, options, containers) in [
        (Codec::H264, H264, &["mp4", "mov", "mkv"][..]),
        (Codec::Hevc, HEVC, &["mp4", "mkv"]),
        (Codec::Vp8, VP8, &["webm", "ivf"]),
        (Codec::Vp9, VP9, &["mp4", "webm", "ivf"]),
        (Codec::Av1, AV1, &["mp4", "mkv", "ivf"]),
        (Codec::Mpeg2, MPEG2, &["mp4", "mov", "mkv"]),
        #[cfg(feature = "ffmpeg")]
        (Codec::Mpeg1, MPEG1, &["mkv"]),
        #[cfg(feature = "ffmpeg")]
        (Codec::Mpeg4, MPEG4, &["mp4", "mkv"]),
        #[cfg(feature = "ffmpeg")]
        (Codec::Mjpeg, MJPEG, &["mov", "mkv", "avi"]),
    ] {
        for container in containers {
            let path = studio.clip(SIZE, options, &format!("clip.{container}"));
            let track = *Demuxer::open(&path).unwrap().track();
            assert_eq!(
                (track.codec, track.width, track.height, track.frame_rate),
                (codec, 200, 148, Some((25, 1))),
                "{path:?}"
            );
            assert_eq!(check_packets(&path).len(), FRAMES);
        }
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn sound_fragments_and_live_recordings_change_nothing() {
    let studio = Studio::new();
    let expected = pixels_of(&studio.clip(SIZE, H264, "clip.mp4"));
    for (options, name) in [
        ("-movflags faststart", "a.mp4"),
        ("-movflags frag_keyframe", "b.mp4"),
        ("-movflags frag_keyframe+empty_moov+default_base_moof", "c.mp4"),
        ("-movflags frag_keyframe+empty_moov+omit_tfhd_offset", "d.mp4"),
        ("-c:a pcm_s16le", "e.mov"),
        ("-c:a flac", "f.mkv"),
        ("-c:a flac -live 1 -cluster_time_limit 200", "g.mkv"),
    ] {
        let path =
            studio.ffmpeg(&format!("{SOUND} -i clip.mp4 -map 0 -map 1 -c:v copy {options}"), name);
        let packets = check_packets(&path);
        // From the second key frame too, which needs the headers again.
        for skipped in [0, 12] {
            let stream: Vec<_> = packets[skipped..].iter().flat_map(|it| it.data.clone()).collect();
            let pixels = pixels_of(&studio.write("stream.h264", stream));
            assert!(pixels == expected[skipped * expected.len() / FRAMES..], "{name}");
        }
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn an_index_longer_than_one_piece_is_read_whole() {
    let studio = Studio::new();
    let clip = "-f lavfi -i testsrc2=s=32x32:r=30000/1001:d=50 -c:v libx264 -preset veryfast";
    for name in ["long.mp4", "long.mkv"] {
        let path = studio.ffmpeg(clip, name);
        assert!(check_packets(&path).len() > 1024);
        assert_eq!(Demuxer::open(&path).unwrap().track().frame_rate, Some((30000, 1001)));
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn bare_streams_split_into_ffmpegs_pictures() {
    let studio = Studio::new();
    for (codec, options, name) in [
        (Codec::H264, format!("{H264} -slices 3 -qp 0"), "a.h264"),
        (Codec::H264, format!("{H264} -aud 1 -profile:v baseline"), "b.h264"),
        (
            Codec::H264,
            format!(
                "{H264} -flags +ildct -x264-params cqm4=6,9,12,15,9,12,15,18,12,15,18,21,21,21,21,21"
            ),
            "fields.h264",
        ),
        (Codec::Hevc, format!("{HEVC}:slices=2:hash=1"), "c.h265"),
        (
            Codec::Hevc,
            format!("{HEVC}:scaling-list=default:temporal-layers=1 -pix_fmt yuv444p"),
            "d.h265",
        ),
    ] {
        let path = studio.clip(SIZE, &options, name);
        let track = *Demuxer::open(&path).unwrap().track();
        assert_eq!((track.codec, track.width, track.height), (codec, 200, 148));
        let (ours, theirs) = (packets_of(&path).unwrap(), probe(&path, "packet=size"));
        assert_eq!((ours.len(), theirs.len()), (FRAMES, FRAMES));
        // The first zero of a start code may go to either side.
        for (ours, size) in ours.iter().zip(theirs) {
            assert!(
                ours.data.len().abs_diff(size.parse().unwrap()) <= 1 && ours.timestamp.is_none()
            );
        }
        assert!(ours.into_iter().flat_map(|it| it.data).eq(fs::read(&path).unwrap()));
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn edit_lists_hide_and_delay_frames() {
    let studio = Studio::new();
    studio.clip(SIZE, H264, "clip.mp4");
    let cut = check_packets(&studio.ffmpeg("-ss 0.2 -i clip.mp4 -c copy", "cut.mp4"));
    assert_eq!(cut.iter().filter(|it| it.is_hidden).count(), 5);
    let late = check_packets(&studio.ffmpeg("-itsoffset 2 -i clip.mp4 -c copy", "late.mp4"));
    assert_eq!(late[0].timestamp, Some(Duration::from_secs(2)));
}

#[test]
#[ignore = "needs FFmpeg"]
fn containers_give_their_tags_shape_and_orientation() {
    let studio = Studio::new();
    let tags = "-color_primaries bt2020 -color_trc smpte2084 -colorspace bt2020nc -color_range pc -chroma_sample_location topleft -vf setsar=2 -aspect 400:148";
    for (codec, name) in [(H264, "a.mp4"), (VP9, "b.mp4"), (VP9, "c.webm")] {
        let track =
            *Demuxer::open(studio.clip(SIZE, &format!("{codec} {tags}"), name)).unwrap().track();
        let tags = track.tags;
        assert_eq!(
            (tags.primaries, tags.transfer, tags.matrix, tags.range),
            (Some(Primaries::Bt2020), Some(Transfer::Pq), Some(Matrix::Bt2020), Some(Range::Full)),
            "{name}"
        );
        assert_eq!(tags.siting, (name == "c.webm").then_some(Siting::TopLeft));
        assert_eq!(track.pixel_aspect, Some((2, 1)), "{name}");
    }
    let path = studio.clip(SIZE, H264, "turned.mp4");
    for (matrix, expected) in [
        ([0, 1, -1, 0], (Rotation::Quarter, None)),
        ([-1, 0, 0, -1], (Rotation::Half, None)),
        ([0, -1, 1, 0], (Rotation::ThreeQuarters, None)),
        ([-1, 0, 0, 1], (Rotation::None, Some(Flip::Horizontal))),
        ([0, 1, 1, 0], (Rotation::Quarter, Some(Flip::Horizontal))),
    ] {
        orient(&path, matrix);
        let track = *Demuxer::open(&path).unwrap().track();
        assert_eq!((track.rotation, track.flip), expected);
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn what_cannot_be_read_is_named() {
    let studio = Studio::new();
    let halved = |options: &str, name| {
        let bytes = fs::read(studio.clip(SIZE, options, name)).unwrap();
        studio.write(name, &bytes[..bytes.len() / 2])
    };
    for (path, kind, cause) in [
        (halved(H264, "a.mp4"), ErrorKind::InvalidData, "no index"),
        (
            halved(&format!("{H264} -movflags faststart"), "b.mp4"),
            ErrorKind::InvalidData,
            "cut off",
        ),
        (halved(H264, "c.mkv"), ErrorKind::InvalidData, "cut off"),
        (halved(VP8, "d.ivf"), ErrorKind::InvalidData, "cut off"),
        (studio.ffmpeg(SOUND, "e.mp4"), ErrorKind::InvalidData, "no video"),
        (studio.ffmpeg(&format!("{SOUND} -c:a flac"), "f.mkv"), ErrorKind::InvalidData, "no video"),
        #[cfg(not(feature = "ffmpeg"))]
        (studio.clip(SIZE, "-c:v ffv1", "g.mkv"), ErrorKind::Unsupported, "the codec `V_"),
        #[cfg(not(feature = "ffmpeg"))]
        (
            studio.clip(SIZE, "-c:v mpeg4", "h.mp4"),
            ErrorKind::Unsupported,
            "the codec `mp4v` is not supported. To read more, build with the `ffmpeg` feature",
        ),
        #[cfg(not(feature = "ffmpeg"))]
        (studio.clip(SIZE, MPEG2, "i.mpg"), ErrorKind::InvalidData, "it is not MP4"),
    ] {
        let error = packets_of(&path).err().unwrap();
        assert!(error.kind() == kind && error.to_string().contains(cause), "{path:?}: {error:?}");
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn damaged_files_are_read_or_refused_without_a_panic() {
    let (studio, random) = (Studio::new(), &mut fastrand::Rng::with_seed(6));
    let fragmented = format!("{HEVC} -movflags frag_keyframe+empty_moov");
    for (options, name) in [
        (H264, "a.mp4"),
        (&fragmented, "b.mp4"),
        (H264, "c.mkv"),
        (VP9, "d.ivf"),
        (H264, "e.h264"),
        (&format!("{HEVC}:scaling-list=default"), "f.h265"),
    ] {
        let clean =
            fs::read(studio.clip("32x32", &format!("{options} -frames:v 4"), name)).unwrap();
        let reach = if name.contains(".h26") { 90 } else { clean.len() };
        let outcomes: Vec<_> = (0..1500)
            .map(|_| {
                let mut bytes = clean.clone();
                for _ in 0..random.usize(1..8) {
                    let place = random.usize(..reach);
                    bytes[place] = [0, 0xff, random.u8(..)][random.usize(..3)];
                }
                packets_in(Input::bytes(bytes)).is_ok()
            })
            .collect();
        assert!(outcomes.contains(&true) && outcomes.contains(&false), "{name}");
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn boxes_nested_without_end_are_passed_over() {
    let studio = Studio::new();
    let mut bytes =
        fs::read(studio.clip(SIZE, &format!("{H264} -movflags frag_keyframe+empty_moov"), "a.mp4"))
            .unwrap();
    bytes.extend(
        (1..100_000u32).rev().flat_map(|depth| [(8 * depth).to_be_bytes(), *b"moof"]).flatten(),
    );
    assert_eq!(packets_of(&studio.write("a.mp4", bytes)).unwrap().len(), FRAMES);
}

#[test]
#[ignore = "needs FFmpeg"]
fn several_edits_are_joined_and_only_libavformat_goes_back() {
    let studio = Studio::new();
    let clean =
        fs::read(studio.clip(SIZE, "-c:v libx264 -bf 0 -video_track_timescale 1000", "a.mp4"))
            .unwrap();
    // Each edit is a length and a start, in milliseconds. The index is last, so no sample moves.
    let shown = |edits: [[u32; 2]; 2]| {
        let mut bytes = clean.clone();
        let mut start = 0;
        for kind in [b"moov", b"trak", b"edts", b"elst"] {
            start = bytes.windows(4).rposition(|it| it == kind).unwrap() - 4;
            let size = bytes[start..].first_chunk_mut().unwrap();
            *size = (u32::from_be_bytes(*size) + 12).to_be_bytes();
        }
        let words = [2]
            .into_iter()
            .chain(edits.into_iter().flat_map(|[length, from]| [length, from, 1 << 16]));
        bytes.splice(start + 12..start + 28, words.flat_map(u32::to_be_bytes));
        let packets = packets_of(&studio.write("b.mp4", bytes))?.into_iter().enumerate();
        Ok::<Vec<_>, cuda_video::Error>(
            packets.filter_map(|(index, it)| Some((index, it.timestamp?.as_millis()))).collect(),
        )
    };
    assert_eq!(shown([[80, 40], [80, 400]]).unwrap(), [(1, 0), (2, 40), (10, 80), (11, 120)]);
    // The first length was rounded up.
    assert_eq!(shown([[41, 0], [40, 40]]).unwrap(), [(0, 0), (1, 41)]);
    match shown([[80, 400], [80, 40]]) {
        Ok(packets) => {
            assert!(cfg!(feature = "ffmpeg") && packets.iter().map(|it| it.1).eq([0, 40, 80, 120]))
        }
        Err(error) => assert!(!cfg!(feature = "ffmpeg") && error.kind() == ErrorKind::Unsupported),
    }
}
