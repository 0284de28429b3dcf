//! Our frames against FFmpeg's: NVDEC's on a GPU, and libavcodec's on the emulator.

use cuda_video::decode::{Backend, Codec, Decoder, DecoderOptions, VideoFile};
use cuda_video::{
    Component, FieldOrder, Format, Frame, Matrix, Primaries, Range, Siting, Tags, Transfer,
};

use super::frames::*;
use super::*;
use crate::support::{Delay, on_real_gpu, with_rig};

macro_rules! exact {
    ($($test:ident: $size:expr, $codec:ident $options:literal, $name:literal => $format:ident, $tolerance:literal;)*) => {$(
        #[test]
        #[ignore = "needs FFmpeg"]
        fn $test() {
            let studio = Studio::new();
            let path = studio.clip($size, &format!("{}{}", $codec, $options), $name);
            with_rig(|rig| {
                let (ours, cpu) = (check_file(rig, &path, $tolerance)[0].info(), open(rig, &path, Backend::Cpu).info());
                let format = if on_real_gpu() { Format::$format } else { cpu.format() };
                assert_eq!(ours.to_string(), format!("{} {format}", $size));
                // The two round MPEG-1's table of shapes differently.
                let [a, b] = [ours, cpu].map(|it| it.tags().pixel_aspect.unwrap().to_f64());
                assert!((a - b).abs() < 1e-4, "{a} and {b}");
                assert_eq!(Tags { pixel_aspect: cpu.tags().pixel_aspect, ..ours.tags() }, cpu.tags());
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
    mpeg1: SIZE, MPEG1 "", "a.mpg" => Nv12, 4;
    mpeg4: SIZE, MPEG4 "", "a.mp4" => Nv12, 4;
    mjpeg: SIZE, MJPEG " -pix_fmt yuvj420p", "a.avi" => Nv12, 4;
    mjpeg_of_an_odd_size: "201x149", MJPEG " -pix_fmt yuvj420p", "a.mkv" => Nv12, 4;
}

#[test]
#[ignore = "needs FFmpeg"]
fn vp9_shows_pictures_that_were_decoded_earlier() {
    let studio = Studio::new();
    let options = "-c:v libvpx-vp9 -auto-alt-ref 6 -lag-in-frames 25 -b:v 200k -pass";
    studio.clip(SIZE, &format!("{options} 1"), "a.webm");
    let path = studio.clip(SIZE, &format!("{options} 2"), "a.webm");
    with_rig(|rig| assert_eq!(check_file(rig, &path, 0).len(), FRAMES));
}

#[test]
#[ignore = "needs FFmpeg"]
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
#[ignore = "needs FFmpeg"]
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
#[ignore = "needs FFmpeg"]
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
#[ignore = "needs FFmpeg"]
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
#[ignore = "needs FFmpeg"]
fn decoding_is_exact_again_from_the_key_frame_after_a_loss() {
    let studio = Studio::new();
    let path = studio.clip(SIZE, "-c:v libx264 -g 12 -bf 0", "a.mp4");
    let (mut packets, expected) = (packets_of(&path).unwrap(), pixels_of(&path));
    packets.remove(4);
    with_rig(|rig| {
        let frames = decode(&mut Decoder::new(&rig.gpu, Codec::H264).unwrap(), &packets);
        let times: Vec<_> = frames.iter().map(Frame::timestamp).collect();
        assert_eq!(times, packets.iter().map(|it| it.timestamp).collect::<Vec<_>>());
        assert!(
            frames
                .iter()
                .map(Frame::is_damaged)
                .eq((0..FRAMES - 1).map(|it| (4..11).contains(&it)))
        );
        assert_pixels(
            &frames[11..],
            &expected[12 * expected.len() / FRAMES..],
            0,
            "after the loss",
        );
    });
}

#[test]
#[ignore = "needs FFmpeg"]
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
#[ignore = "needs FFmpeg"]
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
#[ignore = "needs FFmpeg"]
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
#[ignore = "needs FFmpeg"]
fn a_packet_may_hold_many_pictures_but_no_part_of_one() {
    let studio = Studio::new();
    let path = studio.clip(SIZE, H264, "a.h264");
    let data = fs::read(&path).unwrap();
    with_rig(|rig| {
        let mut decoder = Decoder::new(&rig.gpu, Codec::H264).unwrap();
        let whole = Stored { data: data.clone(), timestamp: None, is_hidden: false };
        assert_pixels(&decode(&mut decoder, [&whole]), &pixels_of(&path), 0, "whole");
        let error = data
            .chunks(4096)
            .try_for_each(|piece| decoder.send(Packet::new(piece, None)))
            .unwrap_err();
        assert!(error.to_string().contains("must hold whole pictures"), "{error}");
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn what_no_gpu_decodes_goes_to_the_cpu() {
    let studio = Studio::new();
    with_rig(|rig| {
        for (size, options, name, format) in [
            (SIZE, "-c:v prores -profile:v 1", "a.mov", Format::I422P10),
            (SIZE, "-c:v ffv1 -pix_fmt yuva420p", "a.mkv", Format::A420),
            (SIZE, "-c:v png -pix_fmt gray", "a.mov", Format::Gray8),
            (SIZE, "-c:v wmv2", "a.asf", Format::I420),
            (SIZE, "-c:v flv", "a.flv", Format::I420),
            (SIZE, "-c:v libx264 -pix_fmt yuv444p", "a.mp4", Format::Y444),
            (SIZE, "-c:v libx264 -qp 0", "a.mp4", Format::Nv12),
            (SIZE, "-c:v libvpx-vp9 -pix_fmt yuv444p", "a.webm", Format::Y444),
            ("32x32", HEVC, "a.mp4", Format::Nv12),
        ] {
            let path = studio.clip(size, options, name);
            let file = VideoFile::open(&rig.gpu, &path).unwrap();
            assert_eq!((file.backend(), file.info().format()), (Backend::Cpu, format), "{options}");
            assert_pixels(
                &file.collect::<Result<Vec<_>, _>>().unwrap(),
                &pixels_of(&path),
                0,
                options,
            );
        }
    });
}

/// Which of the two decodes these depends on the GPU.
#[test]
#[ignore = "needs FFmpeg"]
fn what_some_gpus_decode_is_right_on_all() {
    let studio = Studio::new();
    with_rig(|rig| {
        for (options, name, tolerance) in [
            (AV1, "a.ivf", 0),
            (AV1, "a.mp4", 0),
            ("-c:v libx264 -pix_fmt yuv420p10le", "a.mp4", 0),
            (&format!("{HEVC} -pix_fmt yuv422p10le"), "a.mkv", 0),
            (&format!("{HEVC} -pix_fmt gray"), "a.mkv", 0),
            (&format!("{MPEG2} -pix_fmt yuv422p"), "a.mxf", 4),
            (&format!("{MJPEG} -pix_fmt yuvj422p"), "a.avi", 4),
            (&format!("{MJPEG} -pix_fmt yuvj444p"), "a.mov", 4),
        ] {
            let path = studio.clip(SIZE, options, name);
            let frames: Result<Vec<_>, _> =
                VideoFile::open(&rig.gpu, &path).and_then(Iterator::collect);
            assert_pixels(&frames.expect(options), &pixels_of(&path), tolerance, options);
        }
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn formats_that_we_lack_are_widened() {
    let studio = Studio::new();
    with_rig(|rig| {
        for (options, name, format) in [
            ("-c:v prores_ks -pix_fmt yuva444p10le", "a.mov", Format::A444P16),
            ("-c:v rawvideo -pix_fmt pal8", "a.avi", Format::Rgba),
            ("-c:v ffv1 -pix_fmt yuv410p", "a.mkv", Format::Y444),
        ] {
            let path = studio.clip(SIZE, &format!("{options} -frames:v 3"), name);
            let frames: Vec<_> = open(rig, &path, Backend::Cpu).map(Result::unwrap).collect();
            let ours: Vec<_> =
                frames.iter().flat_map(|it| it.map_read().unwrap().to_vec()).collect();
            let theirs = output_of(
                &path,
                &format!("-pix_fmt {} -f rawvideo", format.ffmpeg_name().unwrap()),
            );
            assert!(frames[0].info().format() == format && ours == theirs, "{options}");
        }
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn mjpeg_has_the_range_that_its_comment_gives() {
    let studio = Studio::new();
    with_rig(|rig| {
        for (options, range) in [
            ("yuvj420p", Range::Full),
            ("yuv420p -strict unofficial -color_range tv", Range::Limited),
        ] {
            let path = studio.clip(SIZE, &format!("{MJPEG} -pix_fmt {options}"), "a.avi");
            assert_eq!(open(rig, &path, backend()).info().tags().range, Some(range));
        }
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn an_hevc_picture_that_is_one_field_is_not_called_interlaced() {
    let studio = Studio::new();
    let path = studio.clip(SIZE, &format!("{HEVC}:interlace=tff"), "a.h265");
    with_rig(|rig| {
        let orders = check_file(rig, &path, 0).into_iter().map(|it| it.info().tags().field_order);
        assert_eq!(orders.collect::<Vec<_>>(), [Some(FieldOrder::Progressive); FRAMES]);
    });
}
