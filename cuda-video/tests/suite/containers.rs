//! Compressed video, as far as it can be tested with no encoder and no NVDEC.

use cuda_video::decode::{Backend, Codec, Decoder, Demuxer, Input};
use cuda_video::{ErrorKind, Flip, Rotation};
use mkv_element::io::blocking_impl::WriteTo;
use mkv_element::prelude::*;

use crate::support::with_emulated_rig;

fn open(bytes: &[u8]) -> cuda_video::Result<Demuxer> {
    Demuxer::new(Input::bytes(bytes.to_vec()), None)
}

#[test]
fn a_missing_library_or_the_emulator_is_named() {
    // SAFETY: the library of that name is NVIDIA's.
    let is_installed = unsafe { cuvid_sys::CuvidApi::open(cuvid_sys::CUVID_LIBRARY) }.is_ok();
    let cause = if is_installed { "not emulated" } else { cuvid_sys::CUVID_LIBRARY };
    with_emulated_rig(|rig, _| {
        let error = Decoder::with_backend(&rig.gpu, Codec::H264, Default::default(), Backend::Gpu)
            .unwrap_err();
        assert!(
            error.kind() == ErrorKind::Unsupported && error.to_string().contains(cause),
            "{error}"
        );
    });
}

#[test]
fn what_is_no_video_is_refused() {
    let unknown = if cfg!(feature = "ffmpeg") { "not a video file" } else { "not MP4" };
    for (bytes, cause) in
        [(&b""[..], "empty"), (b"<html>", unknown), (&[0; 99], unknown), (b"DKIF", "cut off")]
    {
        let error = open(bytes).unwrap_err();
        assert!(
            error.kind() == ErrorKind::InvalidData && error.to_string().contains(cause),
            "{error}"
        );
    }
    assert_eq!(Demuxer::open("no such file").unwrap_err().kind(), ErrorKind::Io);
}

#[test]
fn a_packet_past_the_limit_is_refused_before_it_is_read() {
    let header = [&b"DKIF\0\0\x20\0VP90\x10\0\x10\0\x19\0\0\0\x01\0\0\0"[..], &[0; 8]].concat();
    let mut demuxer = open(&[&header[..], &[0xff; 4], &[0; 9]].concat()).unwrap();
    assert!(demuxer.next_packet().unwrap_err().to_string().contains("limit of 256 MiB"));
    assert_eq!(demuxer.next_packet().unwrap(), None);
}

#[test]
fn no_packet_follows_a_timestamp_that_is_too_large() {
    // Each tick lasts four seconds.
    let header = [&b"DKIF\0\0\x20\0VP90\x10\0\x10\0\x01\0\0\0\x04\0\0\0"[..], &[0; 8]].concat();
    let packet = |ticks: i64| [&[1, 0, 0, 0][..], &ticks.to_le_bytes(), &[0]].concat();
    let mut demuxer = open(&[header, packet(i64::MAX), packet(1).repeat(40)].concat()).unwrap();
    assert!(demuxer.next_packet().unwrap_err().to_string().contains("too large"));
    assert_eq!(demuxer.next_packet().unwrap(), None);
}

#[test]
fn a_url_needs_a_time_limit() {
    let url = "tcp://127.0.0.1:1".parse().unwrap();
    let refusal = Input::url(&url, Default::default(), std::time::Duration::ZERO).err();
    assert_eq!(refusal.map(|it| it.kind()), Some(ErrorKind::InvalidArgument));
}

#[test]
fn matroska_rolls_anticlockwise() {
    for (yaw, roll, expected) in [
        (0.0, 90.0, Some((Rotation::ThreeQuarters, None))),
        (0.0, -90.0, Some((Rotation::Quarter, None))),
        (0.0, 180.0, Some((Rotation::Half, None))),
        (180.0, 0.0, Some((Rotation::None, Some(Flip::Horizontal)))),
        (0.0, 45.0, None),
    ] {
        let projection = Projection {
            projection_pose_yaw: ProjectionPoseYaw(yaw),
            projection_pose_roll: ProjectionPoseRoll(roll),
            ..Default::default()
        };
        let entry = TrackEntry {
            track_type: TrackType(1),
            codec_id: CodecId("V_VP9".into()),
            video: Some(Video { projection: Some(projection), ..Default::default() }),
            ..Default::default()
        };
        let mut bytes = Vec::new();
        Ebml::default().write_to(&mut bytes).unwrap();
        entry.write_to(&mut bytes).unwrap();
        assert_eq!(open(&bytes).ok().map(|it| (it.track().rotation, it.track().flip)), expected);
    }
}

#[test]
fn matroska_may_pack_its_blocks_crop_them_and_have_its_tracks_last() {
    let frame = b"the frame's own bytes";
    let zlib = miniz_oxide::deflate::compress_to_vec_zlib(frame, 6);
    for (algorithm, stored) in [(0, &zlib[..]), (3, &frame[4..])] {
        let compression = ContentCompression {
            content_comp_algo: ContentCompAlgo(algorithm),
            content_comp_settings: Some(ContentCompSettings(frame[..4].to_vec().into())),
            ..Default::default()
        };
        let encoding =
            ContentEncoding { content_compression: Some(compression), ..Default::default() };
        let video = Video {
            pixel_width: PixelWidth(320),
            pixel_height: PixelHeight(240),
            pixel_crop_top: PixelCropTop(10),
            pixel_crop_bottom: PixelCropBottom(30),
            display_width: Some(DisplayWidth(320)),
            display_height: Some(DisplayHeight(200)),
            ..Default::default()
        };
        let entry = TrackEntry {
            track_number: TrackNumber(1),
            track_type: TrackType(1),
            codec_id: CodecId("V_VP9".into()),
            video: Some(video),
            content_encodings: Some(ContentEncodings {
                content_encoding: vec![encoding],
                ..Default::default()
            }),
            ..Default::default()
        };
        let block = SimpleBlock([&[0x81, 0, 0, 0x80], stored].concat().into());
        let mut bytes = Vec::new();
        Ebml::default().write_to(&mut bytes).unwrap();
        Cluster { blocks: vec![block.into()], ..Default::default() }.write_to(&mut bytes).unwrap();
        Tracks { track_entry: vec![entry], ..Default::default() }.write_to(&mut bytes).unwrap();

        let mut demuxer = open(&bytes).unwrap();
        assert_eq!(demuxer.track().crop.unwrap().to_string(), "320x200+0+10");
        assert_eq!(demuxer.track().pixel_aspect, Some((1, 1)));
        assert_eq!(demuxer.next_packet().unwrap().unwrap().data, frame);
        assert_eq!(demuxer.next_packet().unwrap(), None);
    }
}

#[test]
fn a_matroska_blocks_duration_may_come_before_it_or_after() {
    let entry = TrackEntry {
        track_number: TrackNumber(1),
        track_type: TrackType(1),
        codec_id: CodecId("V_MJPEG".into()),
        video: Some(Video::default()),
        ..Default::default()
    };
    // A group's elements: a block of one byte with its track and its milliseconds, and a duration.
    let block = |track: u8, time: u8| vec![0xa1, 0x85, 0x80 | track, 0, time, 0, 0];
    let lasting = |milliseconds: u8| vec![0x9b, 0x81, milliseconds];
    for (last, milliseconds) in [
        ([block(1, 40), lasting(200)], 240),
        ([lasting(200), block(1, 40)], 240),
        ([block(1, 40), Vec::new()], 80),
    ] {
        let mut bytes = Vec::new();
        Ebml::default().write_to(&mut bytes).unwrap();
        entry.write_to(&mut bytes).unwrap();
        bytes.extend(b"\x1f\x43\xb6\x75\xff");
        for group in [[block(1, 0), lasting(99)], last, [block(2, 50), lasting(111)]] {
            let body = group.concat();
            bytes.extend([0xa0, 0x80 | body.len() as u8].into_iter().chain(body));
        }
        let video = cuda_video::decode::Video::new(&open(&bytes).unwrap(), Default::default());
        assert_eq!(video.unwrap().duration().as_millis(), milliseconds);
    }
}
