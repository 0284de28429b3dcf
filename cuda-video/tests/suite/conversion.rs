//! Conversions of noise, against the double-precision reference.

use cuda_video::{FieldOrder, Format, Matrix, Range, Siting, Tags, VideoInfo};
use fastrand::Rng;

use crate::support::picture::Picture;
use crate::support::{Rig, info, randomly_tagged, reference, tagged, with_rig};

#[track_caller]
fn check(rig: &Rig, from: VideoInfo, to: VideoInfo, random: &mut Rng) -> f64 {
    let source = Picture::noise(from, random);
    reference::check(&source, to, &rig.convert(from, &source.to_bytes(), to))
}

#[test]
fn every_siting_to_every_siting() {
    let random = &mut Rng::with_seed(1);
    with_rig(|rig| {
        for (source, destination) in [
            (Format::I420, Format::I420),
            (Format::I420, Format::Y42b),
            (Format::Y42b, Format::I420),
        ] {
            for (&from, &to) in
                Siting::ALL.iter().flat_map(|from| Siting::ALL.iter().map(move |to| (from, to)))
            {
                for (width, height) in [(1, 1), (2, 2), (3, 5), (8, 8), (9, 10), (14, 7)] {
                    let from =
                        tagged(info(source, width, height), Matrix::Bt601, Range::Limited, from);
                    check(
                        rig,
                        from,
                        tagged(info(destination, width, height), Matrix::Bt709, Range::Full, to),
                        random,
                    );
                }
            }
        }
    });
}

#[test]
fn any_ratio_on_either_axis() {
    let random = &mut Rng::with_seed(2);
    let extremes = [
        [1, 1, 300, 200],
        [300, 200, 1, 1],
        [32_768, 2, 1, 1],
        [2, 32_768, 3, 1],
        [32_768, 1, 9, 2],
        [1, 3, 32_768, 1],
        [2000, 3, 37, 40],
        [3, 2000, 40, 37],
        [1000, 9, 999, 9],
    ];
    let mut side = |most| random.u32(1..most);
    let others: Vec<_> = (0..40).map(|_| [side(700), side(24), side(300), side(24)]).collect();
    with_rig(|rig| {
        for (index, [from_width, from_height, width, height]) in
            extremes.into_iter().chain(others).enumerate()
        {
            let (source, destination) = [
                (Format::P010, Format::I420P10),
                (Format::Rgba, Format::Bgra),
                (Format::Nv12, Format::Rgb),
            ][index % 3];
            let from = randomly_tagged(info(source, from_width, from_height), random);
            check(rig, from, randomly_tagged(info(destination, width, height), random), random);
        }
    });
}

#[test]
fn rounding_has_no_bias() {
    let random = &mut Rng::with_seed(3);
    let hd = |info| tagged(info, Matrix::Bt709, Range::Limited, Siting::Left);
    with_rig(|rig| {
        // A quarter of the first one's samples are exact ties.
        for (source, destination, side) in [
            (Format::P010, Format::Nv12, 256),
            (Format::Rgb, Format::Nv12, 256),
            (Format::Nv12, Format::Nv12, 128),
        ] {
            let bias =
                check(rig, hd(info(source, 256, 256)), hd(info(destination, side, side)), random);
            assert!(bias.abs() < 0.01, "{source} to {destination}: {bias}");
        }
    });
}

#[test]
fn repacking_is_exact() {
    let random = &mut Rng::with_seed(4);
    let families: [&[Format]; 9] = [
        &[Format::Nv12, Format::Nv21, Format::I420, Format::Yv12],
        &[Format::P010, Format::I420P10],
        &[Format::P016, Format::I420P16],
        &[Format::Y42b, Format::Yuy2, Format::Uyvy, Format::Nv16],
        &[Format::Y210, Format::P210, Format::I422P10],
        &[Format::Rgb10A2, Format::Bgr10A2],
        &[Format::Rgba64, Format::Argb64],
        &[Format::RgbF16, Format::RgbpF32, Format::RgbF32, Format::RgbpF16],
        &[Format::Rgb, Format::Bgra, Format::Rgba, Format::Bgr],
    ];
    with_rig(|rig| {
        for formats in families {
            let first = info(formats[0], 67, 35);
            let bytes = Picture::noise(first, random).to_bytes();
            let mut frame = rig.frame_of(first, &bytes);
            for &format in formats.iter().cycle().skip(1).take(formats.len()) {
                frame = rig.converted(&frame, info(format, 67, 35));
            }
            assert_eq!(*frame.map_read().unwrap(), bytes);
        }
    });
}

#[test]
fn transparent_pixels_lend_no_colour() {
    with_rig(|rig| {
        let (from, to) = (info(Format::Rgba, 2, 1), info(Format::Rgba, 1, 1));
        assert_eq!(rig.convert(from, &[200, 0, 0, 2, 0, 250, 0, 0], to), [200, 0, 0, 1]);
        assert_eq!(rig.convert(from, &[200, 0, 0, 0, 0, 250, 0, 0], to), [100, 125, 0, 0]);
        assert_eq!(
            rig.convert(from, &[200, 0, 0, 2, 0, 250, 0, 0], info(Format::Rgb, 1, 1)),
            [100, 125, 0]
        );
    });
}

#[test]
fn fields_are_never_blended() {
    let random = &mut Rng::with_seed(5);
    let interlaced = |info| {
        let info = tagged(info, Matrix::Bt601, Range::Limited, Siting::Left);
        info.with_tags(Tags { field_order: Some(FieldOrder::TopFirst), ..info.tags() }).unwrap()
    };
    with_rig(|rig| {
        let from = interlaced(info(Format::I420, 16, 24));
        let stripes = Picture::from_fn(from, |_, _, row| [60.0, 200.0][row % 2]);
        for (format, height) in
            [(Format::Y444, 24), (Format::I420, 24), (Format::I420, 12), (Format::Y42b, 50)]
        {
            let to = interlaced(info(format, 16, height));
            let expected = Picture::from_fn(to, |_, _, row| [60.0, 200.0][row % 2]);
            assert_eq!(rig.convert(from, &stripes.to_bytes(), to), expected.to_bytes());
            check(rig, from, to, random);
        }
        for (from_height, height) in [(1, 4), (2, 7), (3, 3), (7, 2), (9, 1)] {
            check(
                rig,
                interlaced(info(Format::I420, 5, from_height)),
                interlaced(info(Format::Rgb, 5, height)),
                random,
            );
        }
    });
}
