//! Files as other tools write them, or leave them after an edit.

use cuda_video::Rotation;
use cuda_video::decode::Codec;

use super::*;

fn data_in(bytes: Vec<u8>) -> Vec<Vec<u8>> {
    packets_in(Input::bytes(bytes)).unwrap().into_iter().map(|it| it.data).collect()
}

fn find(bytes: &[u8], part: &[u8]) -> usize {
    bytes.windows(part.len()).rposition(|it| it == part).unwrap()
}

/// Adds a box to the sample entry of an MP4 whose index is last, so that no sample moves.
fn add_to_entry(bytes: &mut Vec<u8>, entry: &[u8; 4], kind: &[u8; 4], body: &[u8]) {
    let (added, mut start) = (8 + body.len() as u32, 0);
    for kind in [b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", entry] {
        start = find(bytes, kind) - 4;
        let size = bytes[start..].first_chunk_mut().unwrap();
        *size = (u32::from_be_bytes(*size) + added).to_be_bytes();
    }
    // The entry's boxes follow its header and its 78 bytes of fields.
    bytes.splice(start + 86..start + 86, [&added.to_be_bytes()[..], kind, body].concat());
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_rate_is_found_in_times_that_are_rounded_to_milliseconds() {
    let studio = Studio::new();
    for rate @ (frames, seconds) in [(60, 1), (30, 1), (24000, 1001), (60000, 1001)] {
        let pattern = format!("-f lavfi -i testsrc2=s=32x32:r={frames}/{seconds}:d=4 -c:v libx264");
        for (options, name) in [("-video_track_timescale 1000", "a.mp4"), ("", "a.mkv")] {
            let path = studio.ffmpeg(&format!("{pattern} {options}"), name);
            assert_eq!(
                Demuxer::open(path).unwrap().frame_rate().map(|it| it.terms()),
                Some(rate),
                "{name}"
            );
        }
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn negative_times_keep_their_spacing() {
    let options = format!("{H264} -output_ts_offset -0.2 -avoid_negative_ts disabled");
    let studio = Studio::new();
    let packets = packets_of(&studio.clip(SIZE, &options, "a.mkv")).unwrap();
    let mut times: Vec<_> = packets.iter().map(|it| it.timestamp.unwrap().as_millis()).collect();
    times.sort_unstable();
    assert!(times.iter().copied().eq((0..30).map(|it| 40 * it)), "{times:?}");
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_turn_in_the_stream_is_found() {
    let studio = Studio::new();
    // FFmpeg's option turns anticlockwise.
    let options = format!("{H264} -bsf:v h264_metadata=display_orientation=insert:rotate=90");
    for name in ["a.mp4", "a.h264"] {
        let demuxer = Demuxer::open(studio.clip(SIZE, &options, name)).unwrap();
        assert_eq!(demuxer.track().rotation, Rotation::ThreeQuarters, "{name}");
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn other_entries_and_padding_change_nothing() {
    let studio = Studio::new();
    let read = |options, name| fs::read(studio.clip(SIZE, options, name)).unwrap();
    let (mut dolby, mut padded) = (read(HEVC, "a.mov"), read(H264, "a.mkv"));
    let expected = [&dolby, &padded, &read(H264, "a.mp4")].map(|it| data_in(it.clone()));
    let entry = find(&dolby, b"hev1");
    dolby[entry..][..4].copy_from_slice(b"dvhe");
    padded.extend([0; 5000]);
    assert!([dolby, padded, read(H264, "a.3gp")].map(data_in) == expected);
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_clean_aperture_is_a_crop() {
    let studio = Studio::new();
    let mut bytes = fs::read(studio.clip(SIZE, H264, "a.mp4")).unwrap();
    let words = [180, 1, 280, 2, -4, 1, 0, 1];
    add_to_entry(&mut bytes, b"avc1", b"clap", words.map(i32::to_be_bytes).as_flattened());
    let crop = Demuxer::new(Input::bytes(bytes), None).unwrap().track().crop;
    assert_eq!(crop.unwrap().to_string(), "180x140+6+4");
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_bare_stream_may_start_inside_a_unit() {
    let studio = Studio::new();
    for (codec, options, name) in [(Codec::H264, H264, "a.h264"), (Codec::Hevc, HEVC, "a.h265")] {
        let whole = fs::read(studio.clip(SIZE, options, name)).unwrap();
        let cut = whole[whole.len() / 4..].to_vec();
        assert_eq!(Demuxer::new(Input::bytes(cut.clone()), None).unwrap().track().codec, codec);
        assert!(data_in(cut).ends_with(&data_in(whole)[13..]), "{name}");
    }
}

#[cfg(feature = "ffmpeg")]
#[test]
#[ignore = "needs FFmpeg"]
fn dolby_visions_own_colour_space_is_refused_on_every_route() {
    let studio = Studio::new();
    crate::support::with_rig(|rig| {
        // MPEG-4 part 2 takes both containers through libavformat.
        for (encoder, entry) in [(HEVC, b"hev1"), (MPEG4, b"mp4v")] {
            let plain = fs::read(studio.clip(SIZE, &format!("{encoder} -frames:v 1"), "plain.mp4"))
                .unwrap();
            for (kind, profile, compatibility, is_ipt) in [
                (b"dvcC", 5, 0, true),
                (b"dvvC", 8, 1, false),
                (b"dvvC", 10, 0, true),
                (b"dvvC", 10, 1, false),
            ] {
                let (mut bytes, mut record) = (plain.clone(), [0; 24]);
                record[..5].copy_from_slice(&[1, 0, profile << 1, 0b1101, compatibility << 4]);
                add_to_entry(&mut bytes, entry, kind, &record);
                for path in
                    [studio.write("a.mp4", bytes), studio.ffmpeg("-i a.mp4 -c copy", "a.mkv")]
                {
                    assert_eq!(probe(&path, "stream_side_data=dv_profile"), [profile.to_string()]);
                    let error =
                        frames::read(rig, Input::open(&path).unwrap(), Default::default()).1;
                    let is_refused = error.map(|it| it.contains("Dolby Vision"));
                    assert_eq!(is_refused, is_ipt.then_some(true), "{encoder} {profile} {path:?}");
                }
            }
        }
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn an_alpha_layer_in_hevc_is_found() {
    let studio = Studio::new();
    let plain = fs::read(studio.clip(SIZE, HEVC, "plain.h265")).unwrap();
    let first_slice = plain.windows(4).position(|it| matches!(it, [0, 0, 1, 0x26 | 0x28])).unwrap();
    // H.265's alpha channel information (F.14.2.8), for eight bits from 0 to 255; and its cancelling.
    for (payload, has_alpha) in [(&[0, 0, 0x7f, 0x90][..], true), (&[0xc0], false)] {
        let message = [&[0, 0, 1, 39 << 1, 1, 165, payload.len() as u8], payload, &[0x80]].concat();
        let bare = studio
            .write("a.h265", [&plain[..first_slice], &message, &plain[first_slice..]].concat());
        for path in [bare, studio.ffmpeg("-i a.h265 -c copy -tag:v hvc1", "a.mov")] {
            assert_eq!(
                Demuxer::open(&path).unwrap().track().has_separate_alpha,
                has_alpha,
                "{path:?}"
            );
        }
    }
}

#[cfg(feature = "ffmpeg")]
#[test]
#[ignore = "needs FFmpeg"]
fn matroskas_crop_holds_for_a_codec_that_goes_through_libavformat() {
    use mkv_element::io::blocking_impl::{ReadFrom, WriteTo};
    use mkv_element::prelude::*;

    let plain = fs::read(Studio::new().clip("320x240", MPEG4, "a.mkv")).unwrap();
    let (mut rest, mut file) = (&plain[..], Vec::new());
    Ebml::read_from(&mut rest).unwrap().write_to(&mut file).unwrap();
    let mut segment =
        Segment { seek_head: Vec::new(), cues: None, ..Segment::read_from(&mut rest).unwrap() };
    let video = segment.tracks.as_mut().unwrap().track_entry[0].video.as_mut().unwrap();
    (video.pixel_crop_top, video.pixel_crop_bottom) = (PixelCropTop(10), PixelCropBottom(30));
    (video.display_width, video.display_height) =
        (Some(DisplayWidth(320)), Some(DisplayHeight(200)));
    segment.write_to(&mut file).unwrap();
    for input in [Input::bytes(file.clone()), Input::stream(std::io::Cursor::new(file))] {
        let mut demuxer = Demuxer::new(input, None).unwrap();
        assert_eq!(demuxer.track().crop.unwrap().to_string(), "320x200+0+10");
        assert_eq!(demuxer.track().pixel_aspect, Some((1, 1)));
        assert_eq!(std::iter::from_fn(|| demuxer.next_packet().unwrap().map(drop)).count(), FRAMES);
    }
}
