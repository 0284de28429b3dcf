//! Motion JPEG as cameras and capture cards write it: in fields, without end markers, and cut off.

use cuda_video::FieldOrder;
use cuda_video::decode::{Codec, Damage, Decoder, DecoderOptions, FileOptions};

use super::frames::*;
use super::*;
use crate::support::with_rig;

/// The frames' side, which NVDEC can decode.
const SIDE: usize = 128;

/// A flat picture of so many rows, with OpenDML's mark for a field if it has a `polarity`.
fn picture(studio: &Studio, colour: &str, rows: usize, polarity: Option<u8>) -> Vec<u8> {
    let flat = format!("-f lavfi -i color={colour}:s={SIDE}x{rows} -frames:v 1 -pix_fmt yuvj420p");
    let plain = fs::read(studio.ffmpeg(&flat, "picture.jpg")).unwrap();
    let mark = polarity.map_or(Vec::new(), |it| [&b"\xff\xe0\0\x07AVI1"[..], &[it]].concat());
    [&plain[..2], &mark, &plain[2..]].concat()
}

/// A black top field and a white bottom one.
fn fields(studio: &Studio, are_marked: bool) -> [Vec<u8>; 2] {
    [("black", 1), ("white", 2)]
        .map(|(colour, mark)| picture(studio, colour, SIDE / 2, are_marked.then_some(mark)))
}

/// FFmpeg writes no such file, so it is given each packet as a grey picture, and the codec is then renamed. That pads the
/// packets with zeros, as some cameras do.
fn avi_of(studio: &Studio, packets: &[&[u8]]) -> Input {
    let padded = packets.iter().flat_map(|it| [it, &vec![0; SIDE * SIDE - it.len()][..]].concat());
    studio.write("packets.raw", padded.collect::<Vec<_>>());
    let wrap =
        format!("-f rawvideo -pix_fmt gray -s {SIDE}x{SIDE} -i packets.raw -c copy -tag:v Y800");
    let mut bytes = fs::read(studio.ffmpeg(&wrap, "a.avi")).unwrap();
    while let Some(at) = bytes.windows(4).position(|it| it == b"Y800") {
        bytes[at..at + 4].copy_from_slice(b"MJPG");
    }
    Input::bytes(bytes)
}

fn top_two_rows(frame: &cuda_video::Frame) -> [u32; 2] {
    [0, SIDE].map(|at| planar(frame)[at].into())
}

#[test]
#[ignore = "needs FFmpeg"]
fn fields_go_where_their_marks_say() {
    let studio = Studio::new();
    let [top, bottom] = &fields(&studio, true);
    with_rig(|rig| {
        for (fields, order) in
            [([top, bottom], FieldOrder::TopFirst), ([bottom, top], FieldOrder::BottomFirst)]
        {
            let input = avi_of(&studio, &[&fields.map(Vec::as_slice).concat()]);
            let (frames, error) = read(rig, input, Default::default());
            assert_eq!((frames[0].info().tags().field_order, error), (Some(order), None));
            assert_eq!(top_two_rows(&frames[0]), [0, 255], "{order}");
        }
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn fields_with_no_marks_are_woven_too() {
    let studio = Studio::new();
    let input = || avi_of(&studio, &[&fields(&studio, false).concat()]);
    with_rig(|rig| {
        let (frames, error) = read(rig, input(), Default::default());
        assert_eq!((frames[0].info().height() as usize, error), (SIDE, None));
        assert_eq!(top_two_rows(&frames[0]).iter().sum::<u32>(), 255);
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_frame_that_lacks_any_of_a_field_is_missing_and_the_next_are_right() {
    let studio = Studio::new();
    let [top, bottom] = fields(&studio, true);
    let whole = &[&top[..], &bottom].concat()[..];
    with_rig(|rig| {
        for length in [top.len() - 9, top.len(), whole.len() - 9] {
            let input = || avi_of(&studio, &[whole, &whole[..length], whole, whole]);
            let (frames, error) = read(rig, input(), Default::default());
            assert_eq!((frames.len(), error.is_some()), (1, true), "{length}");
            let skip = FileOptions { damage: Damage::Skip, ..Default::default() };
            let rows: Vec<_> = read(rig, input(), skip).0.iter().map(top_two_rows).collect();
            assert_eq!(rows, [[0, 255]; 3], "{length}");
        }
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn whole_frames_may_follow_fields() {
    let studio = Studio::new();
    let (pair, frame) = (&fields(&studio, true).concat(), &picture(&studio, "white", SIDE, None));
    with_rig(|rig| {
        let (frames, error) = read(rig, avi_of(&studio, &[pair, pair, frame]), Default::default());
        let rows: Vec<_> = frames.iter().map(top_two_rows).collect();
        assert_eq!((rows, error), (vec![[0, 255], [0, 255], [255, 255]], None));
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_missing_end_marker_is_damage_unless_it_is_the_rule() {
    let studio = Studio::new();
    let whole = &picture(&studio, "white", SIDE, None)[..];
    let [unmarked, cut] = [2, 20].map(|lost| &whole[..whole.len() - lost]);
    with_rig(|rig| {
        for (packets, good) in [(&[unmarked; 3][..], 3), (&[whole, cut, whole], 1)] {
            let (frames, error) = read(rig, avi_of(&studio, packets), Default::default());
            assert_eq!((frames.len(), error.is_some()), (good, good < packets.len()));
        }
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_packet_that_is_cut_off_is_damaged() {
    let studio = Studio::new();
    let pictures = packets_of(&studio.clip(SIZE, MJPEG, "a.mkv")).unwrap();
    with_rig(|rig| {
        // The second camera writes no end markers.
        for (lost, expected) in [([0, 999, 0], [false, true, false]), ([2; 3], [false; 3])] {
            let options = DecoderOptions::default();
            let mut decoder =
                Decoder::with_backend(&rig.gpu, Codec::Mjpeg, options, backend()).unwrap();
            for (picture, lost) in pictures.iter().zip(lost) {
                decoder
                    .send(Packet::new(&picture.data[..picture.data.len() - lost], None))
                    .unwrap();
            }
            decoder.flush().unwrap();
            let damaged = std::iter::from_fn(|| decoder.receive()).map(|it| it.is_damaged());
            assert_eq!(damaged.collect::<Vec<_>>(), expected);
        }
    });
}
