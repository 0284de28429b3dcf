//! HDR's peaks and the pixels' shape, from streams and containers to frames.

use std::fs;
use std::path::Path;

use cuda_video::decode::{Demuxer, Reader, Video, VideoFile};
use cuda_video::{Ratio, Tags};

use super::{AV1, H264, HEVC, SIZE, Studio, VP9};
use crate::support::with_rig;

const DISPLAY: &str = "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(40000000,50)";

fn peaks(tags: Tags) -> [Option<u16>; 2] {
    [tags.mastering_peak, tags.max_cll]
}

/// Every frame has them, also one that is decoded from a later key frame.
#[track_caller]
fn check(path: &Path) {
    with_rig(|rig| {
        let (reader, video) = (Reader::new(&rig.gpu).unwrap(), Video::open(path).unwrap());
        let last = reader.frames(&video, [video.len() - 1]).unwrap();
        for frame in VideoFile::open(&rig.gpu, path).unwrap().chain(last) {
            assert_eq!(peaks(frame.unwrap().info().tags()), [Some(4000), Some(1500)], "{path:?}");
        }
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn from_h264_and_hevc() {
    let studio = Studio::new();
    let hevc = format!("{HEVC}:master-display={DISPLAY}:max-cll=1500,400 -pix_fmt yuv420p10le");
    let h264 = format!("{H264} -x264-params mastering-display={DISPLAY}:cll=1500,400");
    for (options, name) in
        [(&hevc, "a.mp4"), (&hevc, "a.h265"), (&hevc, "a.ts"), (&h264, "b.mkv"), (&h264, "b.h264")]
    {
        check(&studio.clip(SIZE, options, name));
    }
}

/// The two units are put before the first frame, as section 5.8 of the specification lays them out.
#[test]
#[ignore = "needs FFmpeg"]
fn from_av1() {
    let studio = Studio::new();
    let mut file = fs::read(studio.clip(SIZE, &format!("{AV1} -g 12"), "plain.ivf")).unwrap();
    let levels = [&[0x2a, 6, 1][..], &1500u16.to_be_bytes(), &[0, 0, 0x80]].concat();
    let display =
        [&[0x2a, 26, 2][..], &[1; 16], &(4000u32 << 8).to_be_bytes(), &[0, 0, 0, 1, 0x80]].concat();
    // After the two headers of IVF come a temporal delimiter and the sequence header.
    let (units, at) = ([levels, display].concat(), 32 + 12 + 2 + 2 + usize::from(file[47]));
    let length = u32::from_le_bytes(file[32..36].try_into().unwrap()) + units.len() as u32;
    file[32..36].copy_from_slice(&length.to_le_bytes());
    file.splice(at..at, units);
    check(&studio.write("bright.ivf", file));
}

#[test]
#[ignore = "needs FFmpeg"]
fn from_matroska_and_mp4() {
    use mkv_element::io::blocking_impl::{ReadFrom, WriteTo};
    use mkv_element::prelude::*;

    let studio = Studio::new();
    let plain = fs::read(studio.clip(SIZE, VP9, "plain.webm")).unwrap();
    let (mut rest, mut file) = (&plain[..], Vec::new());
    Ebml::read_from(&mut rest).unwrap().write_to(&mut file).unwrap();
    let mut segment =
        Segment { seek_head: Vec::new(), cues: None, ..Segment::read_from(&mut rest).unwrap() };
    let display = MasteringMetadata {
        luminance_max: Some(LuminanceMax(4000.0)),
        luminance_min: Some(LuminanceMin(0.005)),
        primary_r_chromaticity_x: Some(PrimaryRChromaticityX(0.68)),
        primary_r_chromaticity_y: Some(PrimaryRChromaticityY(0.32)),
        primary_g_chromaticity_x: Some(PrimaryGChromaticityX(0.265)),
        primary_g_chromaticity_y: Some(PrimaryGChromaticityY(0.69)),
        primary_b_chromaticity_x: Some(PrimaryBChromaticityX(0.15)),
        primary_b_chromaticity_y: Some(PrimaryBChromaticityY(0.06)),
        white_point_chromaticity_x: Some(WhitePointChromaticityX(0.3127)),
        white_point_chromaticity_y: Some(WhitePointChromaticityY(0.329)),
        ..Default::default()
    };
    let (max_cll, max_fall) = (Some(MaxCll(1500)), Some(MaxFall(400)));
    let colour =
        Colour { mastering_metadata: Some(display), max_cll, max_fall, ..Default::default() };
    segment.tracks.as_mut().unwrap().track_entry[0].video.as_mut().unwrap().colour = Some(colour);
    segment.write_to(&mut file).unwrap();
    let tagged = studio.write("tagged.mkv", file);
    for path in [studio.ffmpeg("-i tagged.mkv -c copy", "tagged.mp4"), tagged] {
        assert_eq!(
            peaks(Demuxer::open(&path).unwrap().track().tags),
            [Some(4000), Some(1500)],
            "{path:?}"
        );
        check(&path);
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_frame_has_its_streams_pixel_aspect_unless_the_container_has_one() {
    let studio = Studio::new();
    let stream = studio.clip("160x144", &format!("{H264} -aspect 20:9"), "wide.h264");
    let contained = studio.ffmpeg("-i wide.h264 -c copy -aspect 5:3", "other.mp4");
    with_rig(|rig| {
        for (path, aspect) in [(stream, Ratio::new(2, 1)), (contained, Ratio::new(3, 2))] {
            let mut frames = VideoFile::open(&rig.gpu, &path).unwrap();
            assert!(
                frames.all(|frame| frame.unwrap().info().tags().pixel_aspect == aspect),
                "{path:?}"
            );
        }
    });
}
