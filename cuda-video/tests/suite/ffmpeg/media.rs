//! Files that others wrote, from the folder that `CUDA_VIDEO_MEDIA` names.

use cuda_video::decode::{Damage, FileOptions, VideoFile};
use cuda_video::{Frame, Matrix, Tags};

use super::frames::*;
use super::*;
use crate::support::{on_real_gpu, with_rig};

fn folder() -> PathBuf {
    std::env::var_os("CUDA_VIDEO_MEDIA").unwrap().into()
}

fn size_of(frame: &Frame) -> String {
    format!("{}x{}", frame.info().width(), frame.info().height())
}

/// The MD5 of the frames' hexadecimal MD5s, joined.
fn digest(frames: &[Frame]) -> String {
    let md5 = |bytes: Vec<u8>| format!("{:x}", md5::compute(bytes));
    md5(frames.iter().map(planar).map(md5).collect::<String>().into())
}

#[test]
#[ignore = "needs FFmpeg and the folder that CUDA_VIDEO_MEDIA names"]
fn real_files_are_exact() {
    let folder = folder();
    with_rig(|rig| {
        for (name, runs) in [
            ("test-25fps.h264", &[(250, "320x240")][..]),
            ("bear.h265", &[(30, "320x180")]),
            ("test_res_change.h264", &[(49, "848x464"), (47, "424x232")]),
            ("bt601_full_range.mp4", &[(60, "320x240")]),
            ("testsrc2_hdr.mp4", &[(60, "320x180")]),
            ("testsrc2_odd_height_and_width_vp9_10bit.mp4", &[(25, "321x241")]),
        ] {
            let frames = check_file(rig, &folder.join(name), 0);
            let expected =
                runs.iter().flat_map(|&(count, shape)| std::iter::repeat_n(shape, count));
            assert!(frames.iter().map(size_of).eq(expected), "{name}");
        }
    });
}

/// `expected.tsv` has what FFmpeg 9 decodes.
#[test]
#[ignore = "needs FFmpeg and the folder that CUDA_VIDEO_MEDIA names"]
fn awkward_clips_give_their_right_answers() {
    let folder = folder().join("awkward");
    let table = fs::read_to_string(folder.join("expected.tsv")).unwrap();
    with_rig(|rig| {
        for line in table.lines().skip(1) {
            let [name, _, size, count, md5] =
                line.split('\t').collect::<Vec<_>>().try_into().unwrap();
            let path = folder.join(name);
            let read = |options| read(rig, Input::open(&path).unwrap(), options);
            let plain = FileOptions::default();
            let refusal = match name {
                "damaged-slice.mp4" | "lost-key-frame.mp4" => {
                    Some((" is damaged", FileOptions { damage: Damage::Conceal, ..plain }))
                }
                "ycgco.mp4" => {
                    let tags = Tags { matrix: Some(Matrix::Bt709), ..Tags::default() };
                    Some(("the YCgCo matrix is not supported", FileOptions { tags, ..plain }))
                }
                _ => None,
            };
            if let Some((cause, _)) = refusal {
                let error = read(plain).1;
                assert!(error.as_ref().is_some_and(|it| it.contains(cause)), "{name}: {error:?}");
            }
            let (frames, error) = read(refusal.map_or(plain, |it| it.1));
            // Decoders differ in how many frames they give up after a loss.
            let is_short = frames.len() < count.parse().unwrap();
            assert!(
                frames.len().to_string() == count || (name == "lost-key-frame.mp4" && !is_short),
                "{name}: {}",
                frames.len()
            );
            assert_eq!(error, None, "{name}");
            assert!(size_of(&frames[0]) == size, "{name}");
            let sound = frames.iter().filter(|frame| !frame.is_damaged());
            assert!(sound.filter_map(Frame::timestamp).is_sorted_by(|a, b| a < b), "{name}");
            match name {
                "interlaced-turned.mp4" => {
                    assert!(frames.iter().all(|it| !it.info().tags().is_interlaced()))
                }
                _ if md5 != "-" => assert_eq!(digest(&frames), md5, "{name}"),
                _ if refusal.is_some() => {}
                // FFmpeg moves chroma samples without regard to their siting, so only luma can agree.
                "turn-in-stream.mp4" => {
                    assert!(planar(&frames[0])[..240 * 320] == pixels_of(&path)[..240 * 320])
                }
                // NVDEC rounds the inverse transform otherwise, as the standard allows, and that adds up over a group.
                "mpeg2.mpg" if on_real_gpu() => assert_pixels(&frames, &pixels_of(&path), 6, name),
                _ => assert_pixels(&frames, &pixels_of(&path), 3, name),
            }
        }
    });
}

#[test]
#[ignore = "needs the folder that CUDA_VIDEO_MEDIA names"]
fn awkward_clips_keep_their_length_shape_and_matrix() {
    with_rig(|rig| {
        let open = |name| VideoFile::open(&rig.gpu, folder().join("awkward").join(name)).unwrap();
        assert_eq!(open("sixty-in-milliseconds.mp4").frame_rate(), Some((60, 1)));
        for (name, seconds) in [("variable-rate.mp4", 4.0), ("soft-telecine.mkv", 2.0)] {
            let (frames, per) = open(name).frame_rate().unwrap();
            let length = open(name).count() as f64 * f64::from(per) / f64::from(frames);
            assert!((length - seconds).abs() < 0.04, "{name} lasts {length} s");
        }
        assert_eq!(open("container-crop.mkv").pixel_aspect(), Some((1, 1)));
        assert_eq!(open("smpte240m.mp4").info().tags().matrix, Some(Matrix::Smpte240m));
        assert!(open("alpha.webm").track().has_separate_alpha);
    });
}

#[test]
#[ignore = "needs the folder that CUDA_VIDEO_MEDIA names"]
fn any_frames_of_every_clip_are_those_of_reading_from_the_start() {
    let entries = [folder(), folder().join("awkward")].map(|it| fs::read_dir(it).unwrap());
    let mut paths: Vec<_> = entries.into_iter().flatten().map(|it| it.unwrap().path()).collect();
    let is_compressed = |path: &PathBuf| {
        path.extension()
            .is_some_and(|it| !["md", "tsv", "y4m", "yuv"].contains(&it.to_str().unwrap()))
    };
    paths.retain(is_compressed);
    paths.sort();
    assert!(paths.len() > 40);
    with_rig(|rig| {
        for (seed, path) in (0..).zip(&paths) {
            let name = path.file_name().unwrap().to_str().unwrap();
            let tags =
                Tags { matrix: (name == "ycgco.mp4").then_some(Matrix::Bt709), ..Tags::default() };
            let damage = if name.contains("damaged") || name.contains("lost") {
                Damage::Conceal
            } else {
                Damage::Fail
            };
            super::selections::check(
                rig,
                path,
                FileOptions { tags, damage, ..Default::default() },
                seed,
            );
        }
    });
}
