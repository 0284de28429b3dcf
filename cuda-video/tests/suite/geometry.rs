//! Filters, crops, turns, fits and targets.

use cuda_video::{
    ConvertOptions, ErrorKind, FieldOrder, Filter, Fit, Flip, Format, Matrix, Range, Rect,
    Rotation, Siting, Tags, Transfer, VideoInfo,
};
use fastrand::Rng;

use crate::support::picture::Picture;
use crate::support::{Rig, info, randomly_tagged, reference, tagged, with_rig};

fn convert(
    rig: &Rig,
    from: VideoInfo,
    bytes: &[u8],
    to: VideoInfo,
    options: ConvertOptions,
) -> Vec<u8> {
    let mut result = rig.frame(to);
    rig.converter
        .convert_with(&rig.stream, &rig.frame_of(from, bytes), &mut result, &options)
        .unwrap();
    result.map_read().unwrap().to_vec()
}

fn row(rig: &Rig, bytes: &[u8], width: u32, filter: Filter, antialias: bool) -> Vec<u8> {
    let [from, to] = [bytes.len() as u32, width].map(|width| info(Format::Gray8, width, 1));
    convert(rig, from, bytes, to, ConvertOptions { filter, antialias, ..Default::default() })
}

#[test]
fn each_filter_has_its_known_response() {
    with_rig(|rig| {
        for (filter, antialias, expected) in [
            (Filter::Bilinear, true, [0, 32, 223, 255]),
            (Filter::Bilinear, false, [0, 0, 255, 255]),
            (Filter::Bicubic, true, [0, 17, 238, 255]),
            (Filter::Lanczos, true, [0, 13, 242, 255]),
        ] {
            assert_eq!(row(rig, &[0, 0, 0, 0, 255, 255, 255, 255], 4, filter, antialias), expected);
        }
        for (filter, expected) in [
            (Filter::Bilinear, [142, 113]),
            (Filter::Area, [85, 170]),
            (Filter::Lanczos, [127, 128]),
        ] {
            let mut found = row(rig, &[0, 255].repeat(960), 640, filter, true)[10..630].to_vec();
            found.retain(|code| !expected.contains(code));
            assert_eq!(found, [0; 0], "{filter}");
        }
        assert_eq!(row(rig, &[1, 2, 3, 4], 2, Filter::Nearest, true), [2, 4]);
    });
}

#[test]
fn turns_are_clockwise_and_flips_follow_them() {
    with_rig(|rig| {
        for (rotation, flip, width, expected) in [
            (Rotation::Quarter, None, 2, [4, 1, 5, 2, 6, 3]),
            (Rotation::Half, None, 3, [6, 5, 4, 3, 2, 1]),
            (Rotation::ThreeQuarters, None, 2, [3, 6, 2, 5, 1, 4]),
            (Rotation::None, Some(Flip::Horizontal), 3, [3, 2, 1, 6, 5, 4]),
            (Rotation::None, Some(Flip::Vertical), 3, [4, 5, 6, 1, 2, 3]),
            (Rotation::Quarter, Some(Flip::Horizontal), 2, [1, 4, 2, 5, 3, 6]),
        ] {
            let (from, to) = (info(Format::Gray8, 3, 2), info(Format::Gray8, width, 6 / width));
            let options = ConvertOptions { rotation, flip, ..Default::default() };
            assert_eq!(convert(rig, from, &[1, 2, 3, 4, 5, 6], to, options), expected);

            let (mapping, place) = (
                options.mapping(from, to).unwrap(),
                expected.iter().position(|&it| it == 1).unwrap() as u32,
            );
            let shown = [place % width, place / width].map(|it| f64::from(it) + 0.5);
            assert_eq!(
                (mapping.to_destination([0.5; 2]), mapping.to_source(shown)),
                (shown, [0.5; 2])
            );
        }
    });
}

#[test]
fn a_letterbox_has_bars_and_a_cover_cuts() {
    let (from, to) = (info(Format::Gray8, 1920, 1080), info(Format::RgbpF32, 640, 640));
    let options = ConvertOptions { fit: Fit::Contain, padding: [114; 4], ..Default::default() };
    with_rig(|rig| {
        let bytes = convert(rig, from, &vec![255; 1920 * 1080], to, options);
        for (index, sample) in bytes.chunks(4).enumerate() {
            let expected = if (140..500).contains(&(index / 640 % 640)) { 1.0 } else { 0.44706 };
            assert!(
                (f32::from_le_bytes(sample.try_into().unwrap()) - expected).abs() < 1e-5,
                "{index}"
            );
        }
    });
    let cover = ConvertOptions { fit: Fit::Cover, ..options }.mapping(from, to).unwrap();
    assert_eq!(cover.source(), Rect { x: 420, y: 0, width: 1080, height: 1080 });
}

#[test]
fn the_tiles_of_a_mosaic_share_one_matrix() {
    with_rig(|rig| {
        let mut mosaic = rig.frame(info(Format::Y444, 2, 1));
        for (x, matrix, magenta) in
            [(0, Matrix::Bt601, [84, 184, 198]), (1, Matrix::Bt709, [63, 193, 204])]
        {
            let source = rig.frame_of(
                tagged(info(Format::Y444, 1, 1), matrix, Range::Limited, Siting::Left),
                &magenta,
            );
            let target = Some(Rect { x, y: 0, width: 1, height: 1 });
            rig.converter
                .convert_with(
                    &rig.stream,
                    &source,
                    &mut mosaic,
                    &ConvertOptions { target, ..Default::default() },
                )
                .unwrap();
        }
        let codes = mosaic.map_read().unwrap();
        assert!(
            codes.iter().zip([84, 84, 184, 184, 198, 198]).all(|(a, b)| a.abs_diff(b) <= 1),
            "{:?}",
            &*codes
        );
    });
}

#[test]
fn a_tile_neither_relabels_the_frame_nor_swaps_fields() {
    let with = |height, tags| info(Format::Gray8, 1, height).with_tags(tags).unwrap();
    let target = Some(Rect { x: 0, y: 1, width: 1, height: 4 });
    let options = ConvertOptions { target, ..Default::default() };
    with_rig(|rig| {
        let fields = Tags { field_order: Some(FieldOrder::TopFirst), ..Tags::default() };
        assert_eq!(
            convert(rig, with(4, fields), &[10, 90, 10, 90], with(5, fields), options),
            [0, 90, 10, 90, 10]
        );

        for &transfer in Transfer::ALL {
            let source = rig.frame(with(4, Tags { transfer: Some(transfer), ..Tags::default() }));
            let mut canvas = rig.frame(with(5, Tags::default()));
            let drawn = rig.converter.convert_with(&rig.stream, &source, &mut canvas, &options);
            assert_eq!((drawn.is_err(), canvas.info().tags().transfer), (transfer.is_hdr(), None));
        }
    });
}

#[test]
fn bad_rectangles_name_their_fault() {
    let (nv12, plain) = (info(Format::Nv12, 9, 8), ConvertOptions::default());
    let rect = |x, width| Some(Rect { x, y: 0, width, height: 2 });
    for (options, why) in [
        (ConvertOptions { crop: rect(0, 0), ..plain }, "the crop 0x2+0+0 is empty"),
        (ConvertOptions { crop: rect(u32::MAX, 2), ..plain }, "reaches outside 9x8 NV12"),
        (ConvertOptions { target: rect(8, 2), ..plain }, "the target 2x2+8+0"),
        (ConvertOptions { target: rect(1, 2), ..plain }, "splits chroma"),
        (ConvertOptions { target: rect(2, 3), ..plain }, "splits chroma"),
    ] {
        let error = options.mapping(nv12, nv12).unwrap_err();
        assert!(
            error.kind() == ErrorKind::InvalidArgument && error.to_string().contains(why),
            "{error}"
        );
    }
    ConvertOptions { target: rect(6, 3), ..plain }.mapping(nv12, nv12).unwrap();
    let [square, line] = [(2048, 2048), (32_768, 1)].map(|(w, h)| info(Format::Gray8, w, h));
    ConvertOptions { fit: Fit::Contain, ..plain }.mapping(square, line).unwrap_err();
}

fn random_rect(info: VideoInfo, (across, down): (u32, u32), random: &mut Rng) -> Rect {
    let [(x, width), (y, height)] =
        [(info.width(), across), (info.height(), down)].map(|(side, step)| {
            let start = random.u32(..side) / step * step;
            (start, random.u32(1..=side - start).next_multiple_of(step).min(side - start))
        });
    Rect { x, y, width, height }
}

fn random_conversions(source: Format, destination: Format) {
    let random = &mut Rng::with_seed(source as u64);
    with_rig(|rig| {
        for round in 0..120 {
            let [mut from, mut to] = [source, destination].map(|format| {
                let width =
                    if random.u8(..8) == 0 { random.u32(1..600) } else { random.u32(1..30) };
                randomly_tagged(info(format, width, random.u32(1..14)), random)
            });
            let mut options = ConvertOptions {
                filter: Filter::ALL[round % Filter::ALL.len()],
                antialias: random.u8(..4) > 0,
                crop: random.bool().then(|| random_rect(from, (1, 1), random)),
                rotation: *random.choice(Rotation::ALL).unwrap(),
                flip: random.choice([None, Some(Flip::Horizontal), Some(Flip::Vertical)]).unwrap(),
                fit: *random.choice(Fit::ALL).unwrap(),
                padding: random.u32(..).to_le_bytes(),
                target: random.bool().then(|| random_rect(to, destination.subsampling(), random)),
            };
            if round % 7 == 0 {
                let field_order = Some(FieldOrder::TopFirst);
                [from, to] =
                    [from, to].map(|it| it.with_tags(Tags { field_order, ..it.tags() }).unwrap());
                options.rotation = Rotation::Half;
            }
            let mut picture = Picture::noise(from, random);
            // Where negative weights cancel the alpha, colour is a ratio of two rounding errors.
            let alphas = picture.planes.iter_mut().filter(|plane| plane.name == 'A');
            alphas.flat_map(|plane| &mut plane.codes).for_each(|code| *code = code.max(128.0));
            reference::check_with(
                &picture,
                to,
                &options,
                &convert(rig, from, &picture.to_bytes(), to, options),
            );
        }
    });
}

macro_rules! random_conversions {
    ($($test:ident: $source:ident $destination:ident,)*) => {$(
        #[test]
        fn $test() {
            random_conversions(Format::$source, Format::$destination);
        }
    )*};
}

random_conversions! {
    random_geometry_to_rgb: Nv12 Rgb,
    random_geometry_between_chroma_grids: Y41b P010,
    random_geometry_into_pairs: I420P10 Uyvy,
    random_geometry_with_alpha: Bgra A420,
    random_geometry_with_alpha_and_sparse_chroma: A420 Vuya,
    random_geometry_to_floats: Yuy2 RgbpF32,
}
