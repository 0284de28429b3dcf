//! Pixels that are not square.

use cuda_video::{
    ConvertOptions, Fit, Format, Ratio, Rect, Rotation, Tags, Tensor, TensorInfo, VideoInfo,
};

use crate::support::{info, with_rig};

fn shaped(info: VideoInfo, aspect: &str) -> VideoInfo {
    info.with_tags(Tags { pixel_aspect: Some(aspect.parse().unwrap()), ..info.tags() }).unwrap()
}

/// 16:9.
fn pal() -> VideoInfo {
    shaped(info(Format::Gray8, 720, 576), "64:45")
}

#[test]
fn fits_go_by_both_frames_pixels() {
    let (square, plain) = (info(Format::Rgb, 256, 256), ConvertOptions::default());
    let mapping =
        |fit, rotation, to| ConvertOptions { fit, rotation, ..plain }.mapping(pal(), to).unwrap();
    let rect = |x, y, width, height| Rect { x, y, width, height };
    assert_eq!(mapping(Fit::Contain, Rotation::None, square).picture(), rect(0, 56, 256, 144));
    assert_eq!(mapping(Fit::Contain, Rotation::Quarter, square).picture(), rect(56, 0, 144, 256));
    assert_eq!(
        mapping(Fit::Contain, Rotation::None, shaped(square, "4:3")).picture(),
        rect(0, 32, 256, 192)
    );
    for rotation in [Rotation::None, Rotation::Quarter] {
        assert_eq!(mapping(Fit::Cover, rotation, square).source(), rect(157, 0, 405, 576));
    }
}

#[test]
fn a_result_has_the_pixels_that_keep_its_shape() {
    with_rig(|rig| {
        let (source, plain) =
            (rig.frame(shaped(info(Format::Gray8, 10, 8), "64:45")), ConvertOptions::default());
        let aspect = |to, options| {
            let mut result = rig.frame(to);
            rig.converter.convert_with(&rig.stream, &source, &mut result, &options).unwrap();
            result.info().tags().pixel_aspect.map(Ratio::terms)
        };
        let grey = |width, height| info(Format::Gray8, width, height);
        assert_eq!(aspect(grey(16, 9), plain), Some((1, 1)));
        assert_eq!(aspect(grey(4, 4), plain), Some((16, 9)));
        assert_eq!(
            aspect(grey(8, 10), ConvertOptions { rotation: Rotation::Quarter, ..plain }),
            Some((45, 64))
        );
        assert_eq!(aspect(grey(4, 4), ConvertOptions { fit: Fit::Cover, ..plain }), Some((1, 1)));
        assert_eq!(aspect(shaped(grey(4, 4), "2"), plain), Some((2, 1)));
        assert_eq!(
            aspect(
                grey(4, 4),
                ConvertOptions { target: Some(Rect::around([0.0; 2], [2.0; 2])), ..plain }
            ),
            None
        );
        let declared = grey(4, 4).converted_from(source.info()).unwrap();
        assert_eq!(aspect(declared, ConvertOptions { fit: Fit::Contain, ..plain }), Some((1, 1)));

        let (mut tensor, letterbox) = (
            Tensor::new(&rig.gpu, TensorInfo::new(1, 16, 16)).unwrap(),
            ConvertOptions { fit: Fit::Contain, ..plain },
        );
        let mappings = rig
            .converter
            .convert_to_tensor(&rig.stream, [&source], &mut tensor, &letterbox)
            .unwrap();
        assert_eq!(mappings[0].picture().height, 9);
    });
}

#[test]
fn a_copy_follows_a_stream_whose_pixels_change_shape() {
    with_rig(|rig| {
        let small = info(Format::Gray8, 2, 2);
        let mut copy = rig.frame(shaped(small, "16:15"));
        copy.copy_from(&rig.stream, &rig.frame(shaped(small, "64:45"))).unwrap();
        assert_eq!(copy.info().tags().pixel_aspect, Ratio::new(64, 45));
    });
}

#[test]
fn ratios_are_positive_and_in_lowest_terms() {
    assert_eq!(
        [Ratio::new(0, 1), Ratio::new(1, 0), Ratio::new(7, 7)],
        [None, None, Some(Ratio::ONE)]
    );
    assert_eq!(Ratio::nearest(314_159_265, 100_000_000, 1000).terms(), (355, 113));
    assert_eq!(Ratio::nearest(u64::MAX, 1, 9).terms(), (9, 1));
    assert_eq!(Ratio::nearest(u64::MAX, 1, u32::MAX).terms(), (Ratio::MAX_TERM, 1));
    assert_eq!([f64::NAN, f64::INFINITY, -1.0, 0.0].map(Ratio::approximating), [None; 4]);
    for bad in ["0", "-1", "1:0", "a", "1/2/3", ""] {
        assert!(bad.parse::<Ratio>().is_err(), "{bad}");
    }
}
