//! Many sources in one call, and what a converter keeps between calls.

use cuda_video::{
    ConvertOptions, Converter, ErrorKind, FieldOrder, Filter, Fit, Format, Frame, Matrix, Range,
    Rect, Siting, Tags,
};
use fastrand::Rng;

use crate::geometry::random_rect;
use crate::support::picture::Picture;
use crate::support::{info, randomly_tagged, reference, tagged, with_emulated_rig, with_rig};

#[test]
fn a_batch_converts_each_frame() {
    let random = &mut Rng::with_seed(6);
    with_rig(|rig| {
        let from = tagged(info(Format::Nv12, 21, 9), Matrix::Bt709, Range::Limited, Siting::Left);
        // 100 jobs do not fit a launch's parameters, and these rounds go through all the spare buffers.
        for (round, count) in [100, 2, 1, 0, 3, 70, 3, 3, 3, 3, 5, 90, 2, 4].into_iter().enumerate()
        {
            let to =
                if round % 2 == 0 { info(Format::Rgb, 21, 9) } else { info(Format::Rgb, 10, 5) };
            let pictures: Vec<_> = (0..count).map(|_| Picture::noise(from, random)).collect();
            let sources: Vec<_> =
                pictures.iter().map(|picture| rig.frame_of(from, &picture.to_bytes())).collect();
            let mut results: Vec<_> = (0..count).map(|_| rig.frame(to)).collect();
            rig.converter.convert_batch(&rig.stream, sources.iter().zip(&mut results)).unwrap();
            for (picture, result) in pictures.iter().zip(&results) {
                reference::check(picture, to, &result.map_read().unwrap());
            }
        }
    });
}

#[test]
fn frames_of_one_size_keep_their_own_siting_and_fields_in_a_batch() {
    use FieldOrder::{Progressive, TopFirst};
    use Siting::{Center, Left};
    let random = &mut Rng::with_seed(7);
    let described = |width, height, (siting, order)| {
        let tags = Tags { siting: Some(siting), field_order: Some(order), ..Tags::default() };
        info(Format::Nv12, width, height).with_tags(tags).unwrap().guessed()
    };
    // Each pair differs from the one before in one tag of one side.
    let pairs = [
        ((Left, Progressive), (Left, Progressive)),
        ((Center, Progressive), (Left, Progressive)),
        ((Center, Progressive), (Center, Progressive)),
        ((Center, TopFirst), (Center, Progressive)),
        ((Center, TopFirst), (Center, TopFirst)),
    ];
    with_rig(|rig| {
        let pictures = pairs.map(|(from, _)| Picture::noise(described(20, 16, from), random));
        let sources = pictures.each_ref().map(|it| rig.frame_of(it.info, &it.to_bytes()));
        let mut results = pairs.map(|(_, to)| rig.frame(described(14, 12, to)));
        rig.converter.convert_batch(&rig.stream, sources.iter().zip(&mut results)).unwrap();
        for (picture, result) in pictures.iter().zip(&results) {
            reference::check(picture, result.info(), &result.map_read().unwrap());
        }
    });
}

#[test]
fn a_batch_is_one_launch_and_one_fence() {
    with_emulated_rig(|rig, emulator| {
        let source = rig.frame(info(Format::Nv12, 8, 8));
        let mut results: Vec<Frame> = (0..64).map(|_| rig.frame(info(Format::Rgb, 4, 4))).collect();
        let mut counts = || {
            rig.converter
                .convert_batch(&rig.stream, results.iter_mut().map(|result| (&source, result)))
                .unwrap();
            (emulator.calls("cuLaunchKernel"), emulator.calls("cuEventRecord"))
        };
        let (warm, next) = (counts(), counts());
        // The other fence is that of the job list's upload.
        assert_eq!((next.0 - warm.0, next.1 - warm.1), (1, 2));
    });
}

#[test]
fn a_stream_that_is_held_up_keeps_no_other_waiting_for_a_list() {
    with_emulated_rig(|rig, emulator| {
        let gray = info(Format::Gray8, 1, 1);
        let mut frames = [(); 2].map(|()| (rig.frame(gray), [rig.frame(gray), rig.frame(gray)]));
        let mut batch = |which: usize, stream| {
            let (source, results) = &mut frames[which];
            rig.converter
                .convert_batch(stream, results.iter_mut().map(|result| (&*source, result)))
                .unwrap();
        };
        let [held, other] = rig.streams();
        batch(0, &held);
        let mut allocations = Vec::new();
        for _ in 0..20 {
            batch(1, &other);
            other.synchronize().unwrap();
            allocations.push(emulator.calls("cuMemAlloc_v2"));
        }
        assert_eq!(allocations[0], allocations[19]);
    });
}

#[test]
fn threads_that_share_a_converter_share_its_buffers() {
    with_emulated_rig(|rig, emulator| {
        let gray = info(Format::Gray8, 1, 1);
        let work = |stream| {
            let (source, mut results) = (rig.frame(gray), [rig.frame(gray), rig.frame(gray)]);
            for _ in 0..100 {
                rig.converter
                    .convert_batch(&stream, results.iter_mut().map(|result| (&source, result)))
                    .unwrap();
            }
        };
        std::thread::scope(|scope| {
            rig.streams::<4>().into_iter().for_each(|stream| drop(scope.spawn(|| work(stream))))
        });
        assert!(emulator.calls("cuMemAlloc_v2") <= 4 * 3 + 16);
    });
}

#[test]
fn a_batch_may_mix_formats_sizes_tags_and_crops() {
    let random = &mut Rng::with_seed(7);
    with_rig(|rig| {
        let mut any = |formats: [Format; 2], most: u32| {
            let shape =
                info(random.choice(formats).unwrap(), random.u32(5..most), random.u32(5..most));
            let picture = Picture::noise(randomly_tagged(shape, random), random);
            (random_rect(shape, (1, 1), random), picture)
        };
        let cases: Vec<_> = (0..40)
            .map(|_| {
                (any([Format::Nv12, Format::Bgr], 40), any([Format::I420, Format::Rgba], 7).1.info)
            })
            .collect();
        let sources: Vec<_> = cases
            .iter()
            .map(|((crop, picture), _)| (rig.frame_of(picture.info, &picture.to_bytes()), *crop))
            .collect();
        let mut results: Vec<_> = cases.iter().map(|case| rig.frame(case.1)).collect();
        let pairs = sources.iter().map(|(frame, crop)| (frame, *crop)).zip(&mut results);
        let mappings = rig
            .converter
            .convert_batch_with(&rig.stream, pairs, &ConvertOptions::default())
            .unwrap();
        for (i, ((crop, picture), to)) in cases.iter().enumerate() {
            assert_eq!(mappings[i].source(), *crop);
            let options = ConvertOptions { crop: Some(*crop), ..Default::default() };
            reference::check_with(picture, *to, &options, &results[i].map_read().unwrap());
        }
    });
}

#[test]
fn one_bad_source_is_named_before_any_work() {
    with_rig(|rig| {
        let source = rig.frame_of(info(Format::Gray8, 1, 1), &[9]);
        let mut results = [(); 2].map(|()| rig.frame(source.info()));
        let regions = [0, 1].map(|x| (&source, Rect { x, y: 0, width: 1, height: 1 }));
        let error = rig
            .converter
            .convert_batch(&rig.stream, regions.into_iter().zip(&mut results))
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument);
        assert!(error.to_string().contains("source 1"), "{error}");
        assert_eq!(*results[0].map_read().unwrap(), [0]);
    });
}

fn tile(x: u32, y: u32, width: u32, height: u32) -> ConvertOptions {
    ConvertOptions { target: Some(Rect { x, y, width, height }), ..Default::default() }
}

#[test]
fn a_mosaic_leaves_the_rest_alone() {
    with_rig(|rig| {
        let sources = [1, 2, 3].map(|value| {
            rig.frame_of(info(Format::Gray8, value.into(), 1), &vec![value; value.into()])
        });
        let mut wall = rig.frame_of(info(Format::Gray8, 4, 2), &[9; 8]);
        let tiles = sources.iter().zip([tile(0, 0, 1, 2), tile(2, 0, 2, 1), tile(1, 1, 2, 1)]);
        rig.converter.compose(&rig.stream, tiles, &mut wall).unwrap();
        assert_eq!(*wall.map_read().unwrap(), [1, 9, 2, 2, 1, 3, 3, 9]);
    });
}

#[test]
fn a_mosaic_of_equal_tiles_is_one_launch() {
    with_emulated_rig(|rig, emulator| {
        let sources: Vec<_> = (1..=9).map(|side| rig.frame(info(Format::Nv12, side, 6))).collect();
        let tiles = sources.iter().zip(0..).map(|(source, i)| {
            (source, ConvertOptions { fit: Fit::Contain, ..tile(i % 3 * 6, i / 3 * 6, 6, 6) })
        });
        rig.converter
            .compose(&rig.stream, tiles, &mut rig.frame(info(Format::Nv12, 18, 18)))
            .unwrap();
        assert_eq!(emulator.calls("cuLaunchKernel"), 1);
    });
}

#[test]
fn new_sizes_and_crops_share_a_few_kernels_and_keep_nothing_else() {
    let random = &mut Rng::with_seed(9);
    with_emulated_rig(|rig, emulator| {
        let converter = Converter::new(&rig.gpu);
        let source = rig.frame_of(info(Format::Gray8, 70, 9), &[50; 630]);
        for _ in 0..10_000 {
            let mut result = rig.frame(info(Format::Gray8, random.u32(1..60), random.u32(1..5)));
            let crop = Some(random_rect(source.info(), (1, 1), random));
            let options =
                ConvertOptions { crop, fit: Fit::Contain, padding: [50; 4], ..Default::default() };
            converter.convert_with(&rig.stream, &source, &mut result, &options).unwrap();
            crate::support::assert_all(&result, 50);
        }
        // Eight classes of ratio, the four longest of which gather or scatter; and the three whose taps are split.
        let kernels = emulator.calls("cuModuleLoadDataEx") as usize;
        assert!(kernels <= 8 + 4 + 2 * 3, "{kernels}");
        // Each kernel keeps the fence of its last launch.
        assert!(emulator.live_objects().len() <= 15 + 2 * kernels, "{:?}", emulator.live_objects());
    });
}

/// A batch is compiled for its longest filter, and cut into other strips and runs than each of its crops would be.
#[test]
fn a_batch_gives_the_same_bits_as_single_calls() {
    let random = &mut Rng::with_seed(10);
    with_rig(|rig| {
        for (&filter, format) in
            Filter::ALL.iter().zip([Format::Nv12, Format::P010].into_iter().cycle())
        {
            let picture = Picture::noise(randomly_tagged(info(format, 420, 300), random), random);
            let source = rig.frame_of(picture.info, &picture.to_bytes());
            let rect = |width, height| Rect { x: 3, y: 1, width, height };
            let crops = [rect(5, 4), rect(19, 299), rect(417, 6), rect(60, 41), rect(12, 3)];
            let (to, options) =
                (info(Format::RgbpF32, 12, 3), ConvertOptions { filter, ..Default::default() });
            let mut together = crops.map(|_| rig.frame(to));
            let pairs = crops.map(|crop| (&source, crop)).into_iter().zip(&mut together);
            rig.converter.convert_batch_with(&rig.stream, pairs, &options).unwrap();
            for (crop, together) in crops.into_iter().zip(&together) {
                let (mut alone, options) =
                    (rig.frame(to), ConvertOptions { crop: Some(crop), ..options });
                rig.converter.convert_with(&rig.stream, &source, &mut alone, &options).unwrap();
                assert_eq!(
                    *alone.map_read().unwrap(),
                    *together.map_read().unwrap(),
                    "{filter} {crop}"
                );
                reference::check_with(&picture, to, &options, &alone.map_read().unwrap());
            }
        }
    });
}
