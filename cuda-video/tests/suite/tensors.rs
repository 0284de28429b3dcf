//! Batches for models.

use std::sync::Arc;

use cuda_video::{
    ChannelOrder, ConvertOptions, DataType, ErrorKind, Filter, Fit, Format, Primaries, Range, Tags,
    Tensor, TensorInfo, TensorLayout, TensorPool, Transfer,
};
use fastrand::Rng;

use crate::geometry::random_rect;
use crate::support::picture::Picture;
use crate::support::{
    Delay, floats, info, randomly_tagged, reference, with_emulated_rig, with_rig,
};

const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const STD: [f32; 3] = [0.229, 0.224, 0.225];

#[test]
fn normalisation_follows_the_colour_in_every_layout_and_order() {
    with_rig(|rig| {
        let source = rig.frame_of(info(Format::Rgb, 2, 1), &[255, 0, 128].repeat(2));
        let [r, g, b] = [2.2489, -2.0357, 0.4265];
        for (layout, order, expected) in [
            (TensorLayout::Nchw, ChannelOrder::Rgb, [r, r, g, g, b, b]),
            (TensorLayout::Nhwc, ChannelOrder::Rgb, [r, g, b, r, g, b]),
            (TensorLayout::Nchw, ChannelOrder::Bgr, [b, b, g, g, r, r]),
            (TensorLayout::Nhwc, ChannelOrder::Bgr, [b, g, r, b, g, r]),
        ] {
            let shape =
                TensorInfo { layout, order, mean: MEAN, std: STD, ..TensorInfo::new(1, 2, 1) };
            let mut tensor = Tensor::new(&rig.gpu, shape).unwrap();
            rig.converter
                .convert_to_tensor(&rig.stream, [&source], &mut tensor, &Default::default())
                .unwrap();
            let found = floats(tensor.map_read().unwrap());
            assert!(
                found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4),
                "{shape:?}: {found:?}"
            );
        }
    });
}

fn mixed_regions(data_type: DataType, layout: TensorLayout, order: ChannelOrder, filter: Filter) {
    let random = &mut Rng::with_seed(data_type as u64);
    with_rig(|rig| {
        let pictures =
            [Format::Nv12, Format::Bgra, Format::P010].repeat(4).into_iter().map(|format| {
                let picture = Picture::noise(
                    randomly_tagged(info(format, random.u32(1..90), random.u32(1..50)), random),
                    random,
                );
                (
                    rig.frame_of(picture.info, &picture.to_bytes()),
                    random_rect(picture.info, (1, 1), random),
                    picture,
                )
            });
        let sources: Vec<_> = pictures.collect();
        let (mean, std) =
            if data_type == DataType::U8 { ([0.0; 3], [1.0; 3]) } else { (MEAN, STD) };
        for (width, height) in [(16, 12), (13, 21)] {
            let shape = TensorInfo {
                data_type,
                layout,
                order,
                mean,
                std,
                ..TensorInfo::new(sources.len() + 1, width, height)
            };
            let mut tensor = Tensor::new(&rig.gpu, shape).unwrap();
            let options = ConvertOptions {
                filter,
                fit: Fit::Contain,
                padding: [10, 114, 200, 255],
                ..Default::default()
            };
            let regions = sources.iter().map(|(frame, crop, _)| (frame, *crop));
            let mappings = rig
                .converter
                .convert_to_tensor(&rig.stream, regions, &mut tensor, &options)
                .unwrap();
            let mut found =
                tensor.map_read().unwrap().chunks(shape.picture().unwrap().packed_size());
            for ((_, crop, picture), mapping) in sources.iter().zip(mappings) {
                assert_eq!(mapping.source(), *crop);
                reference::check_tensor(
                    picture,
                    shape,
                    &ConvertOptions { crop: Some(*crop), ..options },
                    found.next().unwrap(),
                );
            }
            assert!(found.next().unwrap().iter().all(|&byte| byte == 0));
        }
    });
}

#[test]
fn mixed_regions_to_floats() {
    mixed_regions(DataType::F32, TensorLayout::Nchw, ChannelOrder::Rgb, Filter::Bilinear);
    mixed_regions(DataType::F32, TensorLayout::Nhwc, ChannelOrder::Bgr, Filter::Lanczos);
}

#[test]
fn mixed_regions_to_halves() {
    mixed_regions(DataType::F16, TensorLayout::Nchw, ChannelOrder::Bgr, Filter::Bicubic);
    mixed_regions(DataType::F16, TensorLayout::Nhwc, ChannelOrder::Rgb, Filter::Area);
}

#[test]
fn mixed_regions_to_bytes() {
    mixed_regions(DataType::U8, TensorLayout::Nchw, ChannelOrder::Bgr, Filter::Nearest);
    mixed_regions(DataType::U8, TensorLayout::Nhwc, ChannelOrder::Rgb, Filter::Bilinear);
}

/// Limited 10-bit codes for a grey of 203 nits in PQ and in HLG (BT.2408), and for SDR's mid grey.
const GREYS: [(Option<Transfer>, u16); 3] =
    [(Some(Transfer::Pq), 573), (Some(Transfer::Hlg), 721), (None, 502)];

#[test]
fn hdr_is_tone_mapped_beside_sdr_that_is_not() {
    with_rig(|rig| {
        let sources = GREYS.map(|(transfer, code)| {
            let tags = Tags {
                transfer,
                primaries: Some(Primaries::Bt2020),
                range: Some(Range::Limited),
                ..Tags::default()
            };
            rig.frame_of(info(Format::Gray10, 1, 1).with_tags(tags).unwrap(), &code.to_le_bytes())
        });
        let mut tensor = Tensor::new(&rig.gpu, TensorInfo::new(3, 1, 1)).unwrap();
        rig.converter
            .convert_to_tensor(&rig.stream, &sources, &mut tensor, &Default::default())
            .unwrap();
        // BT.2390 takes 203 nits of 1,000 to 159 of 203, which is 0.898 in sRGB.
        let found = floats(tensor.map_read().unwrap());
        assert!(found[..6].iter().all(|it| (it - 0.898).abs() < 0.002), "{found:?}");
        assert!(found[6..].iter().all(|it| (it - 0.5).abs() < 1e-5), "{found:?}");
    });
}

#[test]
fn each_source_format_is_one_launch() {
    let random = &mut Rng::with_seed(3);
    with_emulated_rig(|rig, emulator| {
        let sources: Vec<_> = (0..30)
            .map(|i| {
                let shape = randomly_tagged(
                    info([Format::Nv12, Format::P010][i % 2], 4 + i as u32 / 4, 4),
                    random,
                );
                rig.frame(
                    shape.with_tags(Tags { transfer: GREYS[i % 3].0, ..shape.tags() }).unwrap(),
                )
            })
            .collect();
        let mut tensor = Tensor::new(
            &rig.gpu,
            TensorInfo { data_type: DataType::U8, ..TensorInfo::new(30, 4, 4) },
        )
        .unwrap();
        rig.converter
            .convert_to_tensor(&rig.stream, &sources, &mut tensor, &Default::default())
            .unwrap();
        assert_eq!(emulator.calls("cuLaunchKernel"), 2);
    });
}

#[test]
fn a_wrapped_tensor_is_ordered_and_keeps_its_owner_until_it_is_written() {
    with_rig(|rig| {
        let ([first, second], delay) = (rig.streams(), Delay::new(&rig.gpu));
        let shape = TensorInfo { data_type: DataType::U8, ..TensorInfo::new(1, 4, 2) };
        let sources = [1, 2].map(|value| rig.frame_of(info(Format::Gray8, 1, 1), &[value]));
        let mut home = Tensor::new(&rig.gpu, TensorInfo { batch: 2, ..shape }).unwrap();
        rig.converter
            .convert_to_tensor(&first, [&sources[0]], &mut home, &Default::default())
            .unwrap();
        let (address, owner) = (home.write_on(&first, |address| address).unwrap(), Arc::new(()));
        home.synchronize().unwrap();

        // SAFETY: `home` is idle, and is not used again until the wrapped tensors have been dropped.
        let wrap =
            |offset| unsafe { Tensor::wrap(&rig.gpu, shape, address + offset, Arc::clone(&owner)) };
        assert_eq!(wrap(1 << 46).map(drop).map_err(|_| Arc::strong_count(&owner)), Err(1));
        let mut tensor = wrap(24).unwrap();
        delay.queue(&first, 50);
        for (stream, source) in [&first, &second].into_iter().zip(&sources) {
            rig.converter
                .convert_to_tensor(stream, [source], &mut tensor, &Default::default())
                .unwrap();
        }
        drop(tensor);
        assert_eq!(
            (home.map_read().unwrap(), Arc::strong_count(&owner)),
            ([[1; 24], [2; 24]].as_flattened(), 1)
        );
    });
}

#[test]
fn bad_tensors_name_their_fault() {
    let plain = TensorInfo::new(1, 2, 2);
    with_rig(|rig| {
        for (shape, why) in [
            (TensorInfo { batch: 0, ..plain }, "from 1 to 65535 pictures"),
            (TensorInfo { width: 0, ..plain }, "is empty"),
            (TensorInfo::new(1, 16_384, 16_384), "under 2 GiB"),
            (TensorInfo { std: [1.0, 0.0, 1.0], ..plain }, "positive deviation"),
            (TensorInfo { mean: [f32::NAN; 3], ..plain }, "finite mean"),
            (TensorInfo { data_type: DataType::U8, mean: MEAN, ..plain }, "cannot be normalised"),
        ] {
            let error = Tensor::new(&rig.gpu, shape).unwrap_err();
            assert!(
                error.kind() == ErrorKind::InvalidArgument && error.to_string().contains(why),
                "{error}"
            );
        }
        let (source, mut tensor) =
            (rig.frame(info(Format::Nv12, 2, 2)), Tensor::new(&rig.gpu, plain).unwrap());
        let error = rig
            .converter
            .convert_to_tensor(&rig.stream, [&source; 2], &mut tensor, &Default::default())
            .unwrap_err();
        assert!(error.to_string().contains("room for only 1"), "{error}");
    });
}

#[test]
fn a_pool_lends_no_tensor_twice_and_frees_what_is_past_its_room() {
    with_emulated_rig(|rig, emulator| {
        // It has room for one spare tensor of 8 pictures.
        let pool = TensorPool::new(&rig.gpu, 8 * 3 * 4);
        let take = |batch| {
            pool.fill(TensorInfo::new(batch, 1, 1), |it| it.write_on(&rig.stream, |at| at)).unwrap()
        };
        let ((first, address), (_second, other)) = (take(8), take(8));
        assert_ne!(address, other);
        drop(first);
        assert_eq!(take(8).1, address);

        drop(take(7));
        let freed = emulator.calls("cuMemFree_v2");
        drop(take(6));
        assert_eq!(emulator.calls("cuMemFree_v2"), freed + 1);
    });
}
