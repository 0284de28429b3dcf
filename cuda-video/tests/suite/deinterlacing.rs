//! Interlaced frames made into pictures of one moment.

use std::time::Duration;

use cuda_video::sys::CUresult;
use cuda_video::{
    ConvertOptions, DataType, Deinterlacer, ErrorKind, Field, FieldOrder, FieldRate, Format, Frame,
    Layout, ReadOnlyFrame, Rotation, Tags, Tensor, TensorInfo, VideoInfo,
};
use fastrand::Rng;

use crate::support::picture::{Picture, Plane};
use crate::support::{Rig, assert_all, info, with_emulated_rig, with_rig};

pub(crate) fn ordered(info: VideoInfo, order: FieldOrder) -> VideoInfo {
    info.with_tags(Tags { field_order: Some(order), ..info.tags() }).unwrap()
}

pub(crate) fn deinterlaced(
    rig: &Rig,
    rate: FieldRate,
    frames: impl IntoIterator<Item = Frame>,
) -> Vec<ReadOnlyFrame> {
    let mut deinterlacer = Deinterlacer::new(&rig.gpu, rate);
    frames.into_iter().for_each(|frame| deinterlacer.send(&rig.stream, frame).unwrap());
    deinterlacer.flush(&rig.stream).unwrap();
    std::iter::from_fn(|| deinterlacer.receive()).collect()
}

#[test]
fn a_tensor_or_a_progressive_frame_gets_the_first_field() {
    with_rig(|rig| {
        for (order, first) in [(FieldOrder::TopFirst, 200), (FieldOrder::BottomFirst, 20)] {
            let source =
                rig.frame_of(ordered(info(Format::Gray8, 1, 8), order), &[200, 20].repeat(4));
            let bytes = TensorInfo { data_type: DataType::U8, ..TensorInfo::new(1, 1, 4) };
            let mut tensor = Tensor::new(&rig.gpu, bytes).unwrap();
            rig.converter
                .convert_to_tensor(&rig.stream, [&source], &mut tensor, &Default::default())
                .unwrap();
            assert_eq!(tensor.map_read().unwrap(), [first; 12]);
            assert_all(
                &rig.converted(&source, ordered(source.info(), FieldOrder::Progressive)),
                first,
            );

            let (mut turned, rotation) = (rig.frame(info(Format::Gray8, 8, 1)), Rotation::Quarter);
            rig.converter
                .convert_with(
                    &rig.stream,
                    &source,
                    &mut turned,
                    &ConvertOptions { rotation, ..Default::default() },
                )
                .unwrap();
            assert_all(&turned, first);
            assert_eq!(turned.info().tags().field_order, Some(FieldOrder::Progressive));
        }
    });
}

/// A missing sample by docs/deinterlacing.md, unrounded. `frames` are the previous, the current and the next.
fn missing_sample(frames: [&Plane; 3], is_second: bool, is_alone: bool, x: usize, y: usize) -> f64 {
    let at = |frame: usize, down: isize| {
        let (plane, wanted) = (frames[frame], y as isize + down);
        let in_field = (0..plane.height).filter(|&row| (row as isize - wanted) % 2 == 0);
        plane.codes[in_field.min_by_key(|&row| wanted.abs_diff(row as isize)).unwrap_or(0)
            * plane.width
            + x]
    };
    let (before, after) = if is_second { (1, 2) } else { (0, 1) };
    let mean = |down| (at(before, down) + at(after, down)) / 2.0;
    let (above, below) = (at(1, -1), at(1, 1));
    let bend = above + below - at(1, -3) - at(1, 3);
    let sharpness = if is_alone { 0.0 } else { 2.0 * mean(0) - mean(-2) - mean(2) };
    let spatial = ((above + below) / 2.0 + (bend + sharpness) / 16.0)
        .clamp(above.min(below), above.max(below));
    let changes = [(0, -1), (0, 1), (2, -1), (2, 1)]
        .map(|(frame, down)| (at(frame, down) - at(1, down)).abs());
    let motion = (at(before, 0) - at(after, 0)).abs() + changes.iter().sum::<f64>() / 2.0;
    let detail = (above - below).abs() / 2.0 + bend.abs() / 4.0;
    let share =
        if motion == 0.0 { 0.0 } else { motion.powi(2) / (motion.powi(2) + detail.powi(2)) };
    if is_alone { spatial } else { mean(0) + share * (spatial - mean(0)) }
}

fn random_field(rig: &Rig, deinterlacer: &Deinterlacer, format: Format, random: &mut Rng) {
    let (order, is_second) = (*random.choice(&FieldOrder::ALL[1..]).unwrap(), random.bool());
    let width = if random.u8(..4) == 0 { random.u32(200..400) } else { random.u32(1..40) };
    let plain = info(format, width, random.u32(1..24));
    let current = Picture::noise(ordered(plain, order), random);
    // Some samples are still, and some move a little.
    let mut neighbour = || {
        let mut other = Picture::noise(current.info, random);
        for (plane, own) in other.planes.iter_mut().zip(&current.planes) {
            for (i, (code, &own)) in plane.codes.iter_mut().zip(&own.codes).enumerate() {
                *code = [own, (own - *code % 8.0).max(0.0), *code][i % plane.width % 3];
            }
        }
        (random.u8(..4) > 0).then_some(other)
    };
    let pictures = [neighbour(), Some(current.clone()), neighbour()];
    let mut new_frame = |info| match random.u8(..4) {
        0 => Frame::with_layout(&rig.gpu, info, Layout::packed(info)).unwrap(),
        _ => rig.frame(info),
    };
    let frames = pictures.each_ref().map(|picture| {
        let (picture, mut frame) = (picture.as_ref()?, new_frame(current.info));
        frame.upload(&rig.stream, &picture.to_bytes()).ok().and(Some(frame))
    });
    let ([previous, own, next], mut result) =
        (frames.each_ref().map(|it| it.as_ref().map(Frame::view)), new_frame(plain));
    let field = Field { previous, current: own.unwrap(), next, is_second };
    deinterlacer.deinterlace_batch(&rig.stream, [(field, &mut result)]).unwrap();

    let [previous, _, next] = pictures.each_ref().map(Option::as_ref);
    let all =
        [previous.or(next).unwrap_or(&current), &current, next.or(previous).unwrap_or(&current)];
    let kept = usize::from(order == FieldOrder::BottomFirst) ^ usize::from(is_second);
    for (index, plane) in
        Picture::from_bytes(plain, &result.map_read().unwrap()).planes.iter().enumerate()
    {
        for (i, &code) in plane.codes.iter().enumerate() {
            let (x, y, planes) =
                (i % plane.width, i / plane.width, all.map(|it| &it.planes[index]));
            let exact = match y % 2 == kept {
                true => planes[1].codes[i],
                false => missing_sample(planes, is_second, previous.or(next).is_none(), x, y),
            };
            assert!(
                (code - exact).abs() <= 0.55,
                "{} of {plain} at ({x}, {y}) is {code}, not {exact}",
                plane.name
            );
        }
    }
}

#[test]
fn random_fields_in_every_format_of_whole_numbers() {
    let random = &mut Rng::with_seed(1);
    with_rig(|rig| {
        let deinterlacer = Deinterlacer::new(&rig.gpu, FieldRate::Frame);
        let formats =
            Format::ALL.iter().chain([Format::Nv12, Format::P010].iter().cycle().take(40));
        formats
            .filter(|it| !it.is_float())
            .for_each(|&it| random_field(rig, &deinterlacer, it, random));
    });
}

#[test]
fn a_still_picture_comes_through_exactly_from_its_first_frame_to_its_last() {
    with_rig(|rig| {
        for format in [Format::Nv12, Format::I422P10, Format::V210] {
            let still = Picture::noise(
                ordered(info(format, 50, 22), FieldOrder::TopFirst),
                &mut Rng::with_seed(2),
            );
            let pictures = deinterlaced(
                rig,
                FieldRate::Field,
                (0..3).map(|_| rig.frame_of(still.info, &still.to_bytes())),
            );
            assert_eq!(pictures.len(), 6);
            assert!(pictures.iter().all(|it| *it.map_read().unwrap() == still.to_bytes()));
        }
    });
}

#[test]
fn a_stream_may_change_its_order_and_its_size() {
    use FieldOrder::{BottomFirst, Progressive, TopFirst};
    with_rig(|rig| {
        let frames = || {
            let kinds = [
                (TopFirst, 1, [10, 20]),
                (BottomFirst, 1, [40, 30]),
                (Progressive, 1, [50; 2]),
                (TopFirst, 2, [60, 70]),
            ];
            kinds.into_iter().zip(0..).map(|((order, width, fields), index)| {
                let rows = fields.map(|grey| vec![grey; width as usize]).concat().repeat(2);
                let mut frame = rig.frame_of(ordered(info(Format::Gray8, width, 4), order), &rows);
                frame.set_timestamp(Some(Duration::from_millis(40 * index)));
                frame
            })
        };
        for (rate, expected) in [
            (FieldRate::Frame, &[(10, 0), (30, 40), (50, 80), (60, 120)][..]),
            (
                FieldRate::Field,
                &[(10, 0), (20, 20), (30, 40), (40, 60), (50, 80), (60, 120), (70, 140)],
            ),
        ] {
            let pictures = deinterlaced(rig, rate, frames());
            assert_eq!(pictures.len(), expected.len());
            for (picture, &(grey, time)) in pictures.iter().zip(expected) {
                assert_all(picture, grey);
                assert_eq!(picture.timestamp(), Some(Duration::from_millis(time)));
                assert_eq!(picture.info().tags().field_order, Some(Progressive));
            }
        }
    });
}

#[test]
fn a_batch_is_one_launch_and_bad_fields_are_refused() {
    with_emulated_rig(|rig, emulator| {
        let (deinterlacer, plain) =
            (Deinterlacer::new(&rig.gpu, FieldRate::Frame), info(Format::Nv12, 8, 8));
        let interlaced = |info| rig.frame(ordered(info, FieldOrder::TopFirst));
        let (current, mut results) = (interlaced(plain), [(); 3].map(|()| rig.frame(plain)));
        let field = Field { previous: None, current: current.view(), next: None, is_second: false };
        deinterlacer
            .deinterlace_batch(&rig.stream, [field; 3].into_iter().zip(&mut results))
            .unwrap();

        let others = [
            rig.frame(plain),
            interlaced(info(Format::Nv12, 8, 6)),
            interlaced(info(Format::RgbF16, 8, 8)),
        ];
        for (bad, kind) in [
            (Field { current: others[0].view(), ..field }, ErrorKind::InvalidArgument),
            (Field { next: Some(others[1].view()), ..field }, ErrorKind::InvalidArgument),
            (Field { current: others[2].view(), ..field }, ErrorKind::Unsupported),
        ] {
            let outcome = deinterlacer
                .deinterlace_batch(&rig.stream, [field, bad].into_iter().zip(&mut results));
            assert_eq!(outcome.unwrap_err().kind(), kind);
        }
        assert_eq!(emulator.calls("cuLaunchKernel"), 1);
    });
}

#[test]
fn no_picture_is_lost_to_a_failure() {
    use FieldOrder::{Progressive, TopFirst};
    with_emulated_rig(|rig, emulator| {
        let mut deinterlacer = Deinterlacer::new(&rig.gpu, FieldRate::Frame);
        let frame =
            |order, grey| rig.frame_of(ordered(info(Format::Gray8, 1, 4), order), &[grey; 4]);
        let fail =
            || emulator.fail_call(Some("cuLaunchKernel"), 0, CUresult::CUDA_ERROR_OUT_OF_MEMORY);
        deinterlacer.send(&rig.stream, frame(TopFirst, 10)).unwrap();
        let second = frame(Progressive, 20);
        fail();
        deinterlacer.send(&rig.stream, second).unwrap_err();
        deinterlacer.send(&rig.stream, frame(TopFirst, 30)).unwrap();
        fail();
        deinterlacer.flush(&rig.stream).unwrap_err();
        deinterlacer.flush(&rig.stream).unwrap();
        for grey in [10, 20, 30] {
            assert_all(&deinterlacer.receive().unwrap(), grey);
        }
        assert!(deinterlacer.receive().is_none());
    });
}
