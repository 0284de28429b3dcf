//! Filters, crops, turns, fits and targets.

use cuda_video::emulator::Config;
use cuda_video::{
    ConvertOptions, Converter, ErrorKind, FieldOrder, Filter, Fit, Flip, Format, Matrix, Range,
    Rect, Rotation, Siting, Tags, Transfer, VideoInfo,
};
use fastrand::Rng;

use crate::sizes::convert_padded;
use crate::support::picture::Picture;
use crate::support::{
    Rig, floats, info, on_emulator, randomly_tagged, reference, tagged, with_emulated_rig, with_rig,
};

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

/// The values are those of `cv2.resize` in OpenCV 5.1.0, with `INTER_LINEAR` on floats.
#[test]
fn bilinear_without_antialiasing_is_opencvs() {
    let bytes: Vec<_> = (0..35u32).map(|i| (i * 97) as u8).collect();
    with_rig(|rig| {
        for (width, height, expected) in [
            (3, 2, &[61.917, 160.25, 173.25, 159.417, 65.75, 164.083][..]),
            (
                9,
                2,
                &[
                    125.25, 61.917, 73.361, 134.583, 160.25, 86.361, 119.139, 173.25, 195.25,
                    222.75, 159.417, 142.417, 139.639, 65.75, 91.417, 152.639, 164.083, 100.75,
                ][..],
            ),
            (
                2,
                8,
                &[
                    121.25, 204.75, 82.312, 165.812, 38.688, 114.188, 103.062, 98.562, 127.438,
                    122.938, 111.812, 187.312, 168.188, 143.688, 213.25, 104.75,
                ][..],
            ),
        ] {
            let (from, to) = (info(Format::Gray8, 7, 5), info(Format::RgbpF32, width, height));
            let found = convert(
                rig,
                from,
                &bytes,
                to,
                ConvertOptions { antialias: false, ..Default::default() },
            );
            for (found, expected) in floats(&found).into_iter().zip(expected) {
                assert!((255.0 * found - expected).abs() < 0.001, "{width}x{height}: {found}");
            }
        }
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
}

pub(crate) fn random_rect(info: VideoInfo, (across, down): (u32, u32), random: &mut Rng) -> Rect {
    let [(x, width), (y, height)] =
        [(info.width(), across), (info.height(), down)].map(|(side, step)| {
            let start = random.u32(..side) / step * step;
            (start, random.u32(1..=side - start).next_multiple_of(step).min(side - start))
        });
    Rect { x, y, width, height }
}

fn random_conversions(rig: &Rig, source: Format, destination: Format) {
    let random = &mut Rng::with_seed(source as u64);
    for round in 0..120 {
        let [mut from, mut to] = [source, destination].map(|format| {
            let width = if random.u8(..8) == 0 { random.u32(1..600) } else { random.u32(1..30) };
            let height = if width < 9 { random.u32(1..300) } else { random.u32(1..14) };
            randomly_tagged(info(format, width, height), random)
        });
        let options = ConvertOptions {
            filter: Filter::ALL[round % Filter::ALL.len()],
            antialias: random.u8(..4) > 0,
            crop: random.bool().then(|| random_rect(from, (1, 1), random)),
            rotation: *random.choice(Rotation::ALL).unwrap(),
            flip: random.choice([None, Some(Flip::Horizontal), Some(Flip::Vertical)]).unwrap(),
            fit: *random.choice(Fit::ALL).unwrap(),
            padding: random.u32(..).to_le_bytes(),
            target: random.bool().then(|| random_rect(to, destination.subsampling(), random)),
        };
        if round % 7 < 2 {
            let order = *random.choice(&FieldOrder::ALL[1..]).unwrap();
            let orders = [
                order,
                if round % 7 == 0 { order } else { *random.choice(FieldOrder::ALL).unwrap() },
            ];
            let with = |it: VideoInfo, order| {
                it.with_tags(Tags { field_order: Some(order), ..it.tags() }).unwrap()
            };
            (from, to) = (with(from, orders[0]), with(to, orders[1]));
        }
        let mut picture = Picture::noise(from, random);
        // Where negative weights cancel the alpha, colour is a ratio of two rounding errors.
        let half = f64::from(1 << picture.bits('A').unwrap_or(0)) / 2.0;
        let alphas = picture.planes.iter_mut().filter(|plane| plane.name == 'A');
        alphas.flat_map(|plane| &mut plane.codes).for_each(|code| *code = code.max(half));
        reference::check_with(
            &picture,
            to,
            &options,
            &match options.target {
                Some(_) => convert(rig, from, &picture.to_bytes(), to, options),
                None => convert_padded(rig, &picture, to, &options, random.bool(), random),
            },
        );
    }
}

#[test]
fn every_filter_takes_the_most_extreme_ratios() {
    let random = &mut Rng::with_seed(2);
    with_rig(|rig| {
        for &filter in Filter::ALL {
            for sizes in [
                [(32_768, 1), (1, 3)],
                [(2, 32_768), (3, 2)],
                [(3, 2), (5000, 1)],
                [(19_001, 4), (9, 4)],
                [(1, 9001), (1, 9000)],
            ] {
                let [from, to] = sizes.map(|(width, height)| {
                    tagged(
                        info(Format::Nv12, width, height),
                        Matrix::Bt709,
                        Range::Full,
                        Siting::Left,
                    )
                });
                let (picture, options) =
                    (Picture::noise(from, random), ConvertOptions { filter, ..Default::default() });
                reference::check_with(
                    &picture,
                    to,
                    &options,
                    &convert(rig, from, &picture.to_bytes(), to, options),
                );
            }
        }
    });
}

#[test]
fn a_turn_moves_floats_bit_for_bit_with_any_filter() {
    let values = [0.1f32, -3e-6, 7e5, 1.0, 0.333, 2.5].repeat(3);
    with_rig(|rig| {
        for &filter in Filter::ALL {
            let (shape, options) = (
                info(Format::RgbpF32, 3, 2),
                ConvertOptions { filter, rotation: Rotation::Half, ..Default::default() },
            );
            let bytes: Vec<_> = values.iter().flat_map(|it| it.to_le_bytes()).collect();
            assert!(
                floats(&convert(rig, shape, &bytes, shape, options)).iter().rev().eq(&values),
                "{filter}"
            );
        }
    });
}

/// On a later GPU this runs the same PTX, in the same shapes.
#[test]
fn the_way_of_a_turing_gpu_gives_the_same_results() {
    with_rig(|rig| {
        let converter = Converter::as_on_turing(&rig.gpu).unwrap();
        random_conversions(
            &Rig { converter, ..Rig::on(rig.gpu.clone()) },
            Format::Nv12,
            Format::I420,
        );
    });
}

#[test]
fn each_gpu_is_given_only_its_own_instructions() {
    for (capability, expected) in
        [((7, 5), [false, false]), ((8, 6), [true, false]), ((12, 0), [true, true])]
    {
        on_emulator(Config { capability, ..Config::default() }, |driver, emulator| {
            let rig = Rig::new(&driver.device(0).unwrap());
            for (side, copies) in [(4, expected[0]), (8, false)] {
                let converter = Converter::new(&rig.gpu);
                let [source, mut result] =
                    [8, side].map(|side| rig.frame(info(Format::Nv12, side, side)));
                converter.convert(&rig.stream, &source, &mut result).unwrap();
                let (ptx, _) = &emulator.loaded_ptx()[0];
                let found = ["cp.async", "griddepcontrol.launch_dependents", "griddepcontrol.wait"]
                    .map(|it| ptx.contains(it));
                assert_eq!(found, [copies, expected[1], expected[1]]);
            }
        });
    }
}

/// The frames are larger than a block. At the odd size, chroma is not symmetric, so some turns need the scaler.
#[test]
fn turns_at_the_same_size_are_exact_whichever_kernel_takes_them() {
    let random = &mut Rng::with_seed(6);
    with_rig(|rig| {
        for (source, destination) in [
            (Format::Nv12, Format::Nv12),
            (Format::P010, Format::Rgb),
            (Format::Yuy2, Format::A420),
            (Format::Bgra, Format::RgbF32),
        ] {
            for (&rotation, flip) in
                Rotation::ALL.iter().flat_map(|it| [(it, None), (it, Some(Flip::Vertical))])
            {
                let (width, height) = random.choice([(134, 38), (134, 38), (131, 37)]).unwrap();
                let from = randomly_tagged(info(source, width, height), random);
                let (width, height) =
                    if rotation.swaps_sides() { (height, width) } else { (width, height) };
                let to = randomly_tagged(info(destination, width, height), random);
                let (picture, options) = (
                    Picture::noise(from, random),
                    ConvertOptions { rotation, flip, ..Default::default() },
                );
                let found = convert_padded(rig, &picture, to, &options, random.bool(), random);
                reference::check_with(&picture, to, &options, &found);
            }
        }
    });
}

#[test]
fn a_quarter_turn_of_a_phones_frame_needs_no_scaler() {
    with_emulated_rig(|rig, emulator| {
        for rotation in [Rotation::Quarter, Rotation::ThreeQuarters] {
            let options = ConvertOptions { rotation, ..Default::default() };
            convert(rig, info(Format::Nv12, 4, 2), &[0; 12], info(Format::Nv12, 2, 4), options);
        }
        assert_eq!(
            ["cuda_video_same_size", "cuda_video_scale"].map(|it| emulator.launches(it)),
            [2, 0]
        );
    });
}

#[test]
fn long_sums_keep_their_precision() {
    with_rig(|rig| {
        for &filter in Filter::ALL {
            for ([width, height], to) in
                [([2, 32_768], [2, 1]), ([32_768, 2], [1, 2]), ([900, 400], [1, 1])]
            {
                let (from, to) =
                    (info(Format::Gray16, width, height), info(Format::Gray16, to[0], to[1]));
                let flat = |info: VideoInfo| 63_912u16.to_le_bytes().repeat(info.packed_size() / 2);
                let options = ConvertOptions { filter, ..Default::default() };
                assert_eq!(
                    convert(rig, from, &flat(from), to, options),
                    flat(to),
                    "{filter} {from}"
                );
            }
        }
    });
}

#[test]
fn ties_round_to_even_when_halving() {
    with_rig(|rig| {
        for (format, channels) in [(Format::Gray8, 1), (Format::Rgb, 3)] {
            let bytes: Vec<_> =
                (1..=248).flat_map(|code| [code].repeat(channels)).collect::<Vec<_>>().repeat(2);
            let options = ConvertOptions { filter: Filter::Area, ..Default::default() };
            let halved = convert(rig, info(format, 248, 2), &bytes, info(format, 124, 1), options);
            assert!(
                halved.chunks(channels).zip(1..).all(|(pixel, i)| pixel[0] == 2 * i),
                "{halved:?}"
            );
            let halved = convert(
                rig,
                info(format, 2, 1),
                &[[2].repeat(channels), [3].repeat(channels)].concat(),
                info(format, 1, 1),
                options,
            );
            assert_eq!(halved[0], 2);
        }
    });
}

#[test]
fn transparent_chroma_does_not_bleed_under_any_filter() {
    let from = tagged(info(Format::A420, 32, 4), Matrix::Bt709, Range::Limited, Siting::Left);
    let halves =
        |left, right, width, rows| [vec![left; width], vec![right; width]].concat().repeat(rows);
    let bytes = [vec![128; 128], halves(128, 240, 8, 4), halves(255, 0, 16, 4)].concat();
    with_rig(|rig| {
        for &filter in Filter::ALL {
            let result = convert(
                rig,
                from,
                &bytes,
                info(Format::A444, 12, 1),
                ConvertOptions { filter, ..Default::default() },
            );
            assert_eq!(result[12..18], [128; 6], "{filter}");
        }
    });
}

#[test]
fn chroma_that_lies_past_the_edge_is_still_rounded_right() {
    let random = &mut Rng::with_seed(5);
    with_rig(|rig| {
        let [from, to] = [(128, Siting::Left), (105, Siting::Center)].map(|(width, siting)| {
            tagged(info(Format::Y41b, width, 40), Matrix::Bt709, Range::Full, siting)
        });
        let (picture, options) = (
            Picture::noise(from, random),
            ConvertOptions { filter: Filter::Bicubic, ..Default::default() },
        );
        reference::check_with(
            &picture,
            to,
            &options,
            &convert(rig, from, &picture.to_bytes(), to, options),
        );
    });
}

/// Many strips and runs, at ratios that take one lane for a column and several.
#[test]
fn large_frames_have_no_seams() {
    let random = &mut Rng::with_seed(4);
    with_rig(|rig| {
        let picture = Picture::noise(randomly_tagged(info(Format::Nv12, 610, 330), random), random);
        for (format, width, height, filter, rotation) in [
            (Format::Nv12, 305, 165, Filter::Lanczos, Rotation::None),
            (Format::I420, 290, 701, Filter::Bilinear, Rotation::Quarter),
            (Format::Rgb, 70, 41, Filter::Area, Rotation::Half),
            (Format::RgbpF16, 300, 280, Filter::Bilinear, Rotation::None),
        ] {
            let (to, options) = (
                randomly_tagged(info(format, width, height), random),
                ConvertOptions { filter, rotation, ..Default::default() },
            );
            reference::check_with(
                &picture,
                to,
                &options,
                &convert(rig, picture.info, &picture.to_bytes(), to, options),
            );
        }
    });
}

macro_rules! random_conversions {
    ($($test:ident: $source:ident $destination:ident,)*) => {$(
        #[test]
        fn $test() {
            with_rig(|rig| random_conversions(rig, Format::$source, Format::$destination));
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
    random_geometry_from_floats: RgbF32 RgbF32,
    random_geometry_between_bit_fields: Y410 Rgb10A2,
    random_geometry_within_one_format: Nv12 Nv12,
    random_geometry_from_planes: Gbra I420,
}
