//! NVDEC's frames against those of FFmpeg's software decoders.

use cuda_video::decode::{Codec, Decoder, DecoderOptions, VideoFile};
use cuda_video::{
    Component, ErrorKind, FieldOrder, Format, Frame, Layout, Matrix, Primaries, Range, Siting,
    Transfer,
};

use super::*;
use crate::support::{Delay, Rig, with_rig};

/// Splits interleaved chroma and moves samples to the low bits, as FFmpeg's decoders have them.
fn planar(frame: &Frame) -> Vec<u8> {
    let (format, bytes) = (frame.info().format(), frame.map_read().unwrap());
    let (size, mut all) = (format.sample_bytes(), Vec::new());
    for (plane, components) in Layout::packed(frame.info()).planes().iter().zip(format.planes()) {
        let samples = bytes[plane.offset..][..plane.rows * plane.row_bytes].chunks(size);
        for first in 0..components.len() {
            for sample in samples.clone().skip(first).step_by(components.len()) {
                match *sample {
                    [low, high] => all.extend(
                        (u16::from_le_bytes([low, high]) >> (16 - format.depth())).to_le_bytes(),
                    ),
                    _ => all.extend(sample),
                }
            }
        }
    }
    all
}

#[track_caller]
fn assert_pixels(frames: &[Frame], mut expected: &[u8], tolerance: u8, what: impl std::fmt::Debug) {
    for (index, ours) in frames.iter().map(planar).enumerate() {
        let theirs = expected
            .split_off(..ours.len())
            .unwrap_or_else(|| panic!("{what:?}: frame {index} is extra"));
        let wrong = || (0..ours.len()).filter(|&it| ours[it].abs_diff(theirs[it]) > tolerance);
        assert_eq!(
            wrong().next(),
            None,
            "{what:?}: {} bytes of frame {index}, {}",
            wrong().count(),
            frames[index].info()
        );
    }
    assert_eq!(expected.len(), 0, "{what:?}: only {} frames", frames.len());
}

/// All are held, and outlive their decoder.
fn frames_of(rig: &Rig, path: &Path) -> Vec<Frame> {
    let frames = VideoFile::open(&rig.gpu, path).and_then(Iterator::collect);
    frames.unwrap_or_else(|error| panic!("{path:?}: {error}"))
}

fn check_file(rig: &Rig, path: &Path, tolerance: u8) -> Vec<Frame> {
    let frames = frames_of(rig, path);
    assert_pixels(&frames, &pixels_of(path), tolerance, path);
    if frames[0].timestamp().is_some() {
        let times = probe(path, "frame=pts_time");
        assert_eq!(times.len(), frames.len());
        frames
            .iter()
            .zip(times)
            .for_each(|(frame, time)| assert_time(frame.timestamp(), &time, path));
    }
    frames
}

/// Sends the packets and ends the stream.
fn decode<'a>(decoder: &mut Decoder, packets: impl IntoIterator<Item = &'a Stored>) -> Vec<Frame> {
    packets.into_iter().for_each(|it| decoder.send(Packet::new(&it.data, it.timestamp)).unwrap());
    decoder.flush().unwrap();
    std::iter::from_fn(|| decoder.receive()).collect()
}

macro_rules! exact {
    ($($test:ident: $size:expr, $codec:ident $options:literal, $name:literal => $format:ident, $tolerance:literal;)*) => {$(
        #[test]
        #[ignore = "needs NVDEC and FFmpeg"]
        fn $test() {
            let studio = Studio::new();
            let path = studio.clip($size, &format!("{}{}", $codec, $options), $name);
            with_rig(|rig| {
                let info = check_file(rig, &path, $tolerance)[0].info();
                assert_eq!(info.to_string(), format!("{} {}", $size, Format::$format));
            });
        }
    )*};
}

exact! {
    h264_of_1080_lines_with_b_frames: "1920x1080", H264 " -preset veryfast", "a.mp4" => Nv12, 0;
    h264_cropped_on_every_side: "192x140", H264 " -s 208x160 -x264-params crop-rect=6,8,10,12", "a.h264" => Nv12, 0;
    hevc_cropped_on_every_side: "192x140", HEVC " -s 208x160 -bsf:v hevc_metadata=crop_left=6:crop_top=8:crop_right=10:crop_bottom=12", "a.h265" => Nv12, 0;
    hevc: SIZE, HEVC "", "a.mkv" => Nv12, 0;
    hevc_of_10_bits: SIZE, HEVC " -pix_fmt yuv420p10le", "a.mp4" => P010, 0;
    hevc_of_12_bits: SIZE, HEVC " -pix_fmt yuv420p12le", "a.h265" => P012, 0;
    hevc_444_of_an_odd_size: "201x149", HEVC " -pix_fmt yuv444p", "a.mp4" => Y444, 0;
    hevc_444_of_10_bits: SIZE, HEVC " -pix_fmt yuv444p10le", "a.mp4" => Y444Msb10, 0;
    hevc_444_of_12_bits: SIZE, HEVC " -pix_fmt yuv444p12le", "a.mp4" => Y444Msb12, 0;
    hevc_of_rgb: SIZE, HEVC " -pix_fmt gbrp -colorspace rgb -color_range pc", "a.mp4" => Gbr, 0;
    vp8: SIZE, VP8 "", "a.webm" => Nv12, 0;
    vp8_of_an_odd_size: "201x149", VP8 "", "a.ivf" => Nv12, 0;
    vp9_of_an_odd_size: "201x149", VP9 "", "a.webm" => Nv12, 0;
    vp9_of_12_bits: SIZE, VP9 " -pix_fmt yuv420p12le", "a.ivf" => P012, 0;
    // The standard leaves the inverse transform's rounding open, and differences add up over a group.
    mpeg2: SIZE, MPEG2 "", "a.mkv" => Nv12, 4;
}

#[test]
#[ignore = "needs NVDEC and FFmpeg"]
fn vp9_shows_pictures_that_were_decoded_earlier() {
    let studio = Studio::new();
    let options = "-c:v libvpx-vp9 -auto-alt-ref 6 -lag-in-frames 25 -b:v 200k -pass";
    studio.clip(SIZE, &format!("{options} 1"), "a.webm");
    let path = studio.clip(SIZE, &format!("{options} 2"), "a.webm");
    with_rig(|rig| assert_eq!(check_file(rig, &path, 0).len(), FRAMES));
}

#[test]
#[ignore = "needs NVDEC and FFmpeg"]
fn frames_carry_the_streams_tags() {
    let studio = Studio::new();
    let options = "-color_primaries bt2020 -color_trc arib-std-b67 -colorspace bt2020nc -color_range pc -chroma_sample_location topleft";
    with_rig(|rig| {
        for (codec, name) in [(H264, "a.h264"), (HEVC, "a.h265"), (VP9, "a.ivf")] {
            let path =
                studio.clip(SIZE, &format!("{codec} {options} -vf setsar=2 -aspect 400:148"), name);
            let file = VideoFile::open(&rig.gpu, &path).unwrap();
            let tags = file.info().tags();
            assert_eq!(
                (tags.matrix, tags.range),
                (Some(Matrix::Bt2020), Some(Range::Full)),
                "{name}"
            );
            assert_eq!(file.frame_rate(), Some((25, 1)), "{name}");
            // VP9 has no place for the rest.
            let rest =
                (Some(Primaries::Bt2020), Some(Transfer::Hlg), Some(Siting::TopLeft), Some((2, 1)));
            let expected = if codec == VP9 { (None, None, None, Some((1, 1))) } else { rest };
            assert_eq!(
                (tags.primaries, tags.transfer, tags.siting, file.pixel_aspect()),
                expected,
                "{name}"
            );
        }
    });
}

#[test]
#[ignore = "needs NVDEC and FFmpeg"]
fn interlaced_frames_keep_both_fields_and_their_order() {
    let studio = Studio::new();
    with_rig(|rig| {
        for (top, order) in [
            ("1 -x264-params tff=1", FieldOrder::TopFirst),
            ("0 -x264-params bff=1", FieldOrder::BottomFirst),
        ] {
            let path = studio.clip(SIZE, &format!("{H264} -top {top} -flags +ildct+ilme"), "a.mp4");
            let orders: Vec<_> =
                check_file(rig, &path, 0).iter().map(|it| it.info().tags().field_order).collect();
            assert_eq!(orders, [Some(order); FRAMES]);
        }
    });
}

#[test]
#[ignore = "needs NVDEC and FFmpeg"]
fn edit_lists_and_orientation_are_applied() {
    let studio = Studio::new();
    let path = studio.clip(SIZE, H264, "clip.mp4");
    with_rig(|rig| {
        let cut = studio.ffmpeg("-ss 0.2 -i clip.mp4 -c copy", "cut.mp4");
        assert_eq!(check_file(rig, &cut, 0).len(), FRAMES - 5);
        for matrix in [[0, 1, -1, 0], [-1, 0, 0, -1], [-1, 0, 0, 1], [0, 1, 1, 0]] {
            orient(&path, matrix);
            // FFmpeg moves chroma samples without regard to their siting, so only luma can agree.
            let (frame, luma) = (&frames_of(rig, &path)[0], 200 * 148);
            assert_eq!(frame.info().format().planes()[0], [Component::Y]);
            assert!(planar(frame)[..luma] == pixels_of(&path)[..luma], "{matrix:?}");
        }
    });
}

#[test]
#[ignore = "needs NVDEC and FFmpeg"]
fn the_size_and_depth_may_change_either_way() {
    let studio = Studio::new();
    with_rig(|rig| {
        for (codec, options, name) in
            [(Codec::H264, H264, "a.mp4"), (Codec::Hevc, HEVC, "a.mp4"), (Codec::Vp9, VP9, "a.ivf")]
        {
            let deep = if codec == Codec::H264 { "" } else { "-pix_fmt yuv420p10le" };
            let (mut packets, mut expected) = (Vec::new(), Vec::new());
            for (size, depth) in
                [("320x240", ""), (SIZE, ""), ("640x360", ""), ("640x354", ""), (SIZE, deep)]
            {
                let path = studio.clip(size, &format!("{options} {depth} -frames:v 8"), name);
                packets.extend(packets_of(&path).unwrap());
                expected.extend(pixels_of(&path));
            }
            assert_pixels(
                &decode(&mut Decoder::new(&rig.gpu, codec).unwrap(), &packets),
                &expected,
                0,
                codec,
            );
        }
    });
}

#[test]
#[ignore = "needs NVDEC and FFmpeg"]
fn decoding_is_exact_again_from_the_key_frame_after_a_loss() {
    let studio = Studio::new();
    let path = studio.clip(SIZE, "-c:v libx264 -g 12 -bf 0", "a.mp4");
    let (mut packets, expected) = (packets_of(&path).unwrap(), pixels_of(&path));
    packets.remove(4);
    with_rig(|rig| {
        let frames = decode(&mut Decoder::new(&rig.gpu, Codec::H264).unwrap(), &packets);
        let times: Vec<_> = frames.iter().map(Frame::timestamp).collect();
        assert_eq!(times, packets.iter().map(|it| it.timestamp).collect::<Vec<_>>());
        assert_pixels(
            &frames[11..],
            &expected[12 * expected.len() / FRAMES..],
            0,
            "after the loss",
        );
    });
}

#[test]
#[ignore = "needs NVDEC and FFmpeg"]
fn with_low_latency_each_packet_yields_its_frame() {
    let (studio, options) =
        (Studio::new(), DecoderOptions { low_latency: true, ..Default::default() });
    with_rig(|rig| {
        for (codec, encoder) in [
            (Codec::H264, "-c:v libx264 -bf 0"),
            (Codec::Hevc, &format!("{HEVC}:bframes=0")),
            (Codec::Vp9, VP9),
            (Codec::Vp8, VP8),
        ] {
            let path = studio.clip(SIZE, encoder, "a.mkv");
            let mut decoder = Decoder::with_options(&rig.gpu, codec, options).unwrap();
            let mut frames = Vec::new();
            for packet in packets_of(&path).unwrap() {
                decoder.send(Packet::new(&packet.data, packet.timestamp)).unwrap();
                frames.extend(decoder.receive());
                assert_eq!(frames.last().and_then(Frame::timestamp), packet.timestamp, "{codec}");
            }
            assert_pixels(&frames, &pixels_of(&path), 0, codec);
        }
    });
}

#[test]
#[ignore = "needs NVDEC and FFmpeg"]
fn a_decoder_starts_again_after_a_flush_or_a_reset() {
    let studio = Studio::new();
    let path = studio.clip(SIZE, H264, "a.mp4");
    let (packets, expected) = (packets_of(&path).unwrap(), pixels_of(&path));
    with_rig(|rig| {
        let mut decoder = Decoder::new(&rig.gpu, Codec::H264).unwrap();
        for _ in 0..2 {
            assert_pixels(&decode(&mut decoder, &packets), &expected, 0, "whole");
        }
        packets[..8].iter().for_each(|it| decoder.send(Packet::new(&it.data, None)).unwrap());
        decoder.reset();
        assert_pixels(
            &decode(&mut decoder, &packets[12..]),
            &expected[12 * expected.len() / FRAMES..],
            0,
            "after a seek",
        );
    });
}

#[test]
#[ignore = "needs NVDEC and FFmpeg"]
fn a_frame_is_not_reused_under_a_slow_reader() {
    let studio = Studio::new();
    let path = studio.clip(SIZE, H264, "a.mp4");
    with_rig(|rig| {
        let (delay, file) = (Delay::new(&rig.gpu), VideoFile::open(&rig.gpu, &path).unwrap());
        let mut copies: Vec<_> = (0..FRAMES).map(|_| rig.frame(file.info())).collect();
        for (frame, copy) in file.zip(&mut copies) {
            delay.queue(&rig.stream, 10);
            copy.copy_from(&rig.stream, &frame.unwrap()).unwrap();
        }
        assert_pixels(&copies, &pixels_of(&path), 0, "copies");
    });
}

#[test]
#[ignore = "needs NVDEC and FFmpeg"]
fn what_the_gpu_cannot_decode_is_named_and_survived() {
    let studio = Studio::new();
    let good = studio.clip(SIZE, HEVC, "good.mp4");
    with_rig(|rig| {
        let mut decoder = Decoder::new(&rig.gpu, Codec::Hevc).unwrap();
        for (size, options, cause) in [
            (SIZE, "-pix_fmt yuv422p10le", "10-bit 4:2:2 HEVC"),
            ("32x32", "", "of 32x32: it takes at least"),
        ] {
            let packets =
                packets_of(&studio.clip(size, &format!("{HEVC} {options}"), "bad.mp4")).unwrap();
            let mut errors =
                packets.iter().filter_map(|it| decoder.send(Packet::new(&it.data, None)).err());
            let error = errors.next().unwrap();
            assert!(
                error.kind() == ErrorKind::Unsupported && error.to_string().contains(cause),
                "{error}"
            );
            errors.for_each(drop);
            assert_pixels(
                &decode(&mut decoder, &packets_of(&good).unwrap()),
                &pixels_of(&good),
                0,
                cause,
            );
        }
    });
}

#[test]
#[ignore = "needs NVDEC and FFmpeg"]
fn av1_is_exact_or_refused_by_name() {
    let studio = Studio::new();
    let path = studio.clip(SIZE, AV1, "a.ivf");
    with_rig(|rig| match Decoder::new(&rig.gpu, Codec::Av1) {
        Ok(_) => assert_eq!(check_file(rig, &path, 0).len(), FRAMES),
        Err(error) => assert!(
            error.kind() == ErrorKind::Unsupported
                && error.to_string().ends_with("cannot decode AV1"),
            "{error}"
        ),
    });
}

mod media {
    use super::*;

    #[test]
    #[ignore = "needs NVDEC, FFmpeg and the folder that CUDA_VIDEO_MEDIA names"]
    fn real_files_are_exact() {
        let folder = PathBuf::from(std::env::var_os("CUDA_VIDEO_MEDIA").unwrap());
        with_rig(|rig| {
            for (name, runs) in [
                ("test-25fps.h264", &[(250, "320x240 NV12")][..]),
                ("bear.h265", &[(30, "320x180 NV12")]),
                ("test_res_change.h264", &[(49, "848x464 NV12"), (47, "424x232 NV12")]),
                ("bt601_full_range.mp4", &[(60, "320x240 NV12")]),
                ("testsrc2_hdr.mp4", &[(60, "320x180 P010_10LE")]),
                ("testsrc2_odd_height_and_width_vp9_10bit.mp4", &[(25, "321x241 P010_10LE")]),
            ] {
                let frames = check_file(rig, &folder.join(name), 0);
                let expected =
                    runs.iter().flat_map(|&(count, shape)| std::iter::repeat_n(shape, count));
                assert!(frames.iter().map(|it| it.info().to_string()).eq(expected), "{name}");
            }
        });
    }
}

mod alone {
    use cuda_video::StreamOrderedAllocator;

    use super::*;

    #[test]
    #[ignore = "needs FFmpeg, and a GPU all to itself"]
    fn a_gpu_that_is_full_of_stream_ordered_frees_has_room_for_a_decoder() {
        let studio = Studio::new();
        let path = studio.clip(SIZE, "-c:v libx264", "a.mp4");
        with_rig(|rig| {
            let mut decoder = Decoder::new(&rig.gpu, Codec::H264).unwrap();
            drop(rig.fill_the_gpu(&StreamOrderedAllocator::new(&rig.stream)));
            let frames = decode(&mut decoder, &packets_of(&path).unwrap());
            assert_pixels(&frames, &pixels_of(&path), 0, &path);
        });
    }
}
