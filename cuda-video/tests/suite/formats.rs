//! Every format as source and as destination, against the double-precision reference.

use cuda_video::Format;
use fastrand::Rng;

use crate::sizes::check_padded;
use crate::support::picture::Picture;
use crate::support::{Rig, info, randomly_tagged, reference, tagged, with_rig};

const PARTS: usize = 16;

/// 131 is wider than one warp's share, so both the whole and the cut tiles are written.
fn check_pair(rig: &Rig, source: Format, destination: Format, random: &mut Rng) {
    let from = randomly_tagged(info(source, 131, 11), random);
    let tags = randomly_tagged(info(destination, 1, 1), random).tags();
    for (width, height) in [(131, 11), (45, 7), (141, 14)] {
        let (picture, to) = (
            Picture::noise(from, random),
            info(destination, width, height).with_tags(tags).unwrap(),
        );
        reference::check(&picture, to, &rig.convert(from, &picture.to_bytes(), to));
    }
}

/// Every format once on each side, in a seeded order.
fn pairs(seed: u64, part: usize) -> impl Iterator<Item = (Format, Format)> {
    let mut destinations = Format::ALL.to_vec();
    Rng::with_seed(seed).shuffle(&mut destinations);
    Format::ALL.iter().copied().zip(destinations).skip(part).step_by(PARTS)
}

fn seeded_pairs(part: usize) {
    let random = &mut Rng::with_seed(part as u64);
    let with_alpha = [Format::A420, Format::Argb, Format::Y410, Format::Gbra];
    with_rig(|rig| {
        check_pair(rig, with_alpha[part / 4], with_alpha[part % 4], random);
        if let Some(&destination) = with_alpha.get(part) {
            check_pair(rig, Format::A444P16, destination, random);
        }
        for (source, destination) in (0..3).flat_map(|seed| pairs(seed, part)) {
            check_pair(rig, source, destination, random);
        }
        for (source, destination) in pairs(3, part) {
            let from = randomly_tagged(info(source, 23, 11), random);
            for (width, height) in [(23, 11), (13, 17)] {
                let to = randomly_tagged(info(destination, width, height), random);
                check_padded(rig, from, to, false, random);
            }
        }
    });
}

fn all_pairs(part: usize) {
    let random = &mut Rng::with_seed(part as u64);
    with_rig(|rig| {
        for &source in Format::ALL.iter().skip(part).step_by(PARTS) {
            Format::ALL
                .iter()
                .for_each(|&destination| check_pair(rig, source, destination, random));
        }
    });
}

// Each pair compiles kernels, so the work is split for the runner to share out.
macro_rules! parts {
    ($($name:ident = $part:literal)*) => {
        mod seeded_pairs {$(
            #[test]
            fn $name() {
                super::seeded_pairs($part);
            }
        )*}

        mod sweep {$(
            #[test]
            #[ignore = "takes minutes"]
            fn $name() {
                super::all_pairs($part);
            }
        )*}
    };
}

parts! {
    a = 0 b = 1 c = 2 d = 3 e = 4 f = 5 g = 6 h = 7 i = 8 j = 9 k = 10 l = 11 m = 12 n = 13 o = 14 p = 15
}

#[test]
fn packed_pairs_have_their_published_byte_order() {
    use cuda_video::{Matrix::Bt601, Range::Limited, Siting::Left};

    with_rig(|rig| {
        for (format, bytes) in
            [(Format::Yuy2, [120, 90, 120, 170]), (Format::Uyvy, [90, 120, 170, 120])]
        {
            let from = tagged(info(format, 2, 1), Bt601, Limited, Left);
            assert_eq!(
                rig.convert(from, &bytes, info(Format::Rgb, 2, 1)),
                [188, 102, 44].repeat(2)
            );
        }
    });
}

#[test]
fn a_float_that_is_not_finite_harms_no_neighbour() {
    let samples = [f32::NAN, 0.2, f32::INFINITY, 0.2, f32::NEG_INFINITY, 0.2];
    let bytes: Vec<_> = samples.iter().flat_map(|&it| [it; 3]).flat_map(f32::to_le_bytes).collect();
    with_rig(|rig| {
        for height in [1, 2] {
            let result =
                rig.convert(info(Format::RgbF32, 6, 1), &bytes, info(Format::Gray8, 6, height));
            assert_eq!(result, [0, 51, 255, 51, 0, 51].repeat(height as usize));
        }
    });
}
