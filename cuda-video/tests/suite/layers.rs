//! Composition: frames and rectangles drawn in order.

use cuda_video::{
    Blend, ConvertOptions, ErrorKind, FieldOrder, Filter, Fit, Flip, Format, Frame, Layer, Matrix,
    Primaries, Range, Rect, Rotation, Siting, Tags, Tensor, TensorInfo, Transfer, VideoInfo,
};
use fastrand::Rng;

use crate::geometry::random_rect;
use crate::support::blending::{Drawing, Paint};
use crate::support::picture::Picture;
use crate::support::{Rig, info, randomly_tagged, tagged, with_emulated_rig, with_rig};

fn rect(x: u32, y: u32, width: u32, height: u32) -> Rect {
    Rect { x, y, width, height }
}

fn drawn<'a>(
    rig: &Rig,
    canvas: VideoInfo,
    bytes: &[u8],
    layers: impl IntoIterator<Item = Layer<'a>>,
) -> Vec<u8> {
    let mut frame = rig.frame_of(canvas, bytes);
    rig.converter.compose(&rig.stream, layers, &mut frame).unwrap();
    frame.map_read().unwrap().to_vec()
}

/// It may lie partly outside the canvas. A third are at their own size on whole tiles, which is another kernel's.
fn random_drawing(source: Option<Format>, canvas: VideoInfo, random: &mut Rng) -> Drawing {
    let (sides, is_plain) = ([canvas.width(), canvas.height()], random.u8(..3) == 0);
    let mut corner = sides.map(|side| random.i32(-6..side.cast_signed()));
    let mut size = sides.map(|side| random.u32(1..side + 6));
    if is_plain {
        corner = corner.map(|start| start.max(0) & -4 & -random.choice([4, 16]).unwrap());
        size = [0, 1].map(|axis| {
            size[axis].next_multiple_of(4).min(sides[axis] - corner[axis].cast_unsigned())
        });
    }
    let paint = source.map_or(
        Paint::Colour { colour: random.u32(..).to_le_bytes(), thickness: random.u32(0..8) },
        |format| {
            let own = if is_plain || random.bool() {
                size
            } else {
                [random.u32(1..40), random.u32(1..24)]
            };
            let from = randomly_tagged(info(format, own[0], own[1]), random);
            // Where negative weights cancel the alpha, colour is a ratio of two rounding errors.
            let filters = if format.has(cuda_video::Component::A) {
                &[Filter::Bilinear, Filter::Area]
            } else {
                Filter::ALL
            };
            let mut options = ConvertOptions::default();
            if !is_plain {
                options.filter = *random.choice(filters).unwrap();
                options.crop = (random.u8(..4) == 0).then(|| random_rect(from, (1, 1), random));
                options.rotation = *random.choice(Rotation::ALL).unwrap();
            }
            options.flip = (random.u8(..4) == 0).then(|| *random.choice(Flip::ALL).unwrap());
            options.target = Some(rect(0, 0, size[0], size[1]));
            Paint::Picture(Picture::noise(from, random), options)
        },
    );
    let opacity = if random.bool() { 1.0 } else { 0.1 + 0.9 * random.f32() };
    Drawing { paint, corner, size, opacity, blend: *random.choice(Blend::ALL).unwrap() }
}

fn layer_of<'a>(drawing: &Drawing, frame: Option<&'a Frame>) -> Layer<'a> {
    let &Drawing { corner: [x, y], size: [width, height], opacity, blend, .. } = drawing;
    let layer = match drawing.paint {
        Paint::Picture(_, options) => Layer::new((frame.unwrap(), options)),
        Paint::Colour { colour, thickness } => {
            Layer::outline(rect(0, 0, width, height), thickness, colour)
        }
    };
    layer.at(x, y).opacity(opacity).blend(blend)
}

/// Each layer is checked as it is drawn alone, and all of them in one call must give the same bytes.
fn random_compositions(rig: &Rig, sources: &[Option<Format>], destination: Format, rounds: usize) {
    let random = &mut Rng::with_seed(destination as u64);
    for round in 0..rounds {
        let width = if round % 8 == 0 { random.u32(130..200) } else { random.u32(1..40) };
        let canvas = randomly_tagged(
            info(destination, width, random.u32(1..if round % 8 == 1 { 50 } else { 14 })),
            random,
        );
        let field_order = (round % 3 == 1).then_some(FieldOrder::TopFirst);
        let canvas = canvas.with_tags(Tags { field_order, ..canvas.tags() }).unwrap();
        let background = Picture::noise(canvas, random);
        let drawings: Vec<_> = (0..4)
            .map(|_| random_drawing(*random.choice(sources).unwrap(), canvas, random))
            .collect();
        let upload = |drawing: &Drawing| match &drawing.paint {
            Paint::Picture(picture, _) => Some(rig.frame_of(picture.info, &picture.to_bytes())),
            Paint::Colour { .. } => None,
        };
        let frames: Vec<_> = drawings.iter().map(upload).collect();
        let layers =
            drawings.iter().zip(&frames).map(|(drawing, frame)| layer_of(drawing, frame.as_ref()));
        let mut below = background.clone();
        for (drawing, layer) in drawings.iter().zip(layers.clone()) {
            let result =
                Picture::from_bytes(canvas, &drawn(rig, canvas, &below.to_bytes(), [layer]));
            drawing.check(&below, &result);
            below = result;
        }
        assert!(
            drawn(rig, canvas, &background.to_bytes(), layers) == below.to_bytes(),
            "{canvas} {drawings:?}"
        );
    }
}

macro_rules! random_layers {
    ($($name:ident: $source:ident on $destination:ident,)*) => {$(
        #[test]
        fn $name() {
            let sources = [Some(Format::$source), Some(Format::$source), None];
            with_rig(|rig| random_compositions(rig, &sources, Format::$destination, 24));
        }
    )*};
}

random_layers! {
    rgba_on_nv12: Rgba on Nv12,
    argb_on_p010: Argb on P010,
    nv12_on_i420: Nv12 on I420,
    bgra_on_rgba: Bgra on Rgba,
    a420_on_a420: A420 on A420,
    rgba_on_a420: Rgba on A420,
    vuya_on_pairs: Vuya on Uyvy,
    rgba64_on_411: Rgba64 on Y41b,
    halves_on_bit_fields: RgbaF16 on Rgb10A2,
    rgba_on_halves: Rgba on RgbaF16,
    rgba_on_r210: Rgba on R210,
    v210_on_v210: V210 on V210,
}

#[test]
fn rectangles_on_every_format() {
    with_rig(|rig| {
        Format::ALL.iter().for_each(|&format| random_compositions(rig, &[None], format, 3))
    });
}

#[test]
fn what_is_clear_leaves_what_is_below() {
    with_rig(|rig| {
        let (canvas, grey) = (info(Format::Nv12, 2, 2), [126, 126, 126, 126, 128, 128]);
        let white = |alpha| rig.frame_of(info(Format::Rgba, 1, 1), &[255, 255, 255, alpha]);
        assert_eq!(drawn(rig, canvas, &grey, [Layer::new(&white(0))]), grey);
        assert_eq!(
            drawn(rig, canvas, &grey, [Layer::new(&white(0)).blend(Blend::Replace)])[0],
            235
        );
        // 126 + (235 − 126) · 51 / 255.
        assert_eq!(
            drawn(rig, canvas, &grey, [Layer::new(&white(51)).at(1, 0)]),
            [126, 148, 126, 126, 128, 128]
        );
    });
}

#[test]
fn bars_are_drawn_by_their_own_alpha() {
    with_rig(|rig| {
        let (canvas, source) =
            (info(Format::Gray8, 4, 2), rig.frame_of(info(Format::Gray8, 1, 1), &[200]));
        let boxed = |alpha| {
            Layer::new((
                &source,
                ConvertOptions {
                    fit: Fit::Contain,
                    padding: [0, 0, 0, alpha],
                    ..Default::default()
                },
            ))
        };
        let row = |layer| drawn(rig, canvas, &[100; 8], [layer])[..4].to_vec();
        assert_eq!(row(boxed(255)), [0, 200, 200, 0]);
        assert_eq!(row(boxed(0)), [100, 200, 200, 100]);
        assert_eq!(row(boxed(255).opacity(0.5)), [50, 150, 150, 50]);
    });
}

#[test]
fn a_layer_with_no_light_of_its_own_has_the_canvass_but_does_not_glare_on_hdr() {
    let lit = |primaries, transfer| {
        let canvas =
            tagged(info(Format::Y444P10, 1, 1), Matrix::Bt709, Range::Limited, Siting::Left);
        let (primaries, transfer, field_order) =
            (Some(primaries), Some(transfer), Some(FieldOrder::TopFirst));
        canvas.with_tags(Tags { primaries, transfer, field_order, ..canvas.tags() }).unwrap()
    };
    with_rig(|rig| {
        let luma = |canvas, pixel: [u8; 4], blend| {
            let logo = rig.frame_of(info(Format::Rgba, 1, 1), &pixel);
            let bytes = drawn(rig, canvas, &[64, 0, 0, 2, 0, 2], [Layer::new(&logo).blend(blend)]);
            u16::from_le_bytes([bytes[0], bytes[1]])
        };
        assert_eq!(luma(lit(Primaries::Bt709, Transfer::Bt709), [255; 4], Blend::Straight), 940);
        // BT.2408 puts the white of graphics at 573. A fifth of the way there from black is 166.
        let hdr = lit(Primaries::Bt2020, Transfer::Pq);
        assert_eq!(luma(hdr, [255; 4], Blend::Straight), 573);
        assert_eq!(luma(hdr, [255, 255, 255, 51], Blend::Straight), 166);
        assert_eq!(luma(hdr, [51; 4], Blend::Premultiplied), 166);
        for (format, white) in [(Format::Gray8, &[255][..]), (Format::Y444, &[235, 128, 128])] {
            let logo = rig.frame_of(info(format, 1, 1), white);
            assert_eq!(drawn(rig, hdr, &[0; 6], [Layer::new(&logo)])[..2], 573u16.to_le_bytes());
        }
    });
}

#[test]
fn a_detection_past_the_edge_is_clamped_and_its_mapping_says_so() {
    with_rig(|rig| {
        let mut frame = rig.frame(info(Format::Nv12, 16, 10));
        let found = [rect(2, 2, 4, 4), Rect::around([11.5, -3.0], [40.0, 5.2])];
        let mut tensor = Tensor::new(&rig.gpu, TensorInfo::new(2, 4, 4)).unwrap();
        let crops = found.map(|it| (&frame, it));
        let mappings = rig
            .converter
            .convert_to_tensor(&rig.stream, crops, &mut tensor, &Default::default())
            .unwrap();
        assert_eq!([mappings[0].source(), mappings[1].source()], [found[0], rect(11, 0, 5, 6)]);

        let boxes = [found[1], rect(16, 0, 3, 3), rect(u32::MAX, 1, u32::MAX, 1)]
            .map(|it| Layer::outline(it, 1, [255; 4]));
        let mappings = rig.converter.compose(&rig.stream, boxes, &mut frame).unwrap();
        let shown: Vec<_> = mappings.iter().map(|it| it.picture()).collect();
        assert_eq!(shown, [rect(11, 0, 5, 6), Rect::default(), Rect::default()]);
    });
}

#[test]
fn a_layer_may_hang_off_any_edge() {
    with_rig(|rig| {
        let (logo, mut canvas) = (
            rig.frame_of(info(Format::Gray8, 3, 1), &[1, 2, 3]),
            rig.frame(info(Format::Gray8, 4, 1)),
        );
        let layers = [-2, 3, i32::MIN, i32::MAX].map(|x| Layer::new(&logo).at(x, 0));
        let mappings = rig.converter.compose(&rig.stream, layers, &mut canvas).unwrap();
        assert_eq!(*canvas.map_read().unwrap(), [3, 0, 0, 1]);
        assert_eq!(
            (mappings[0].picture(), mappings[0].to_source([0.5, 0.5])),
            (rect(0, 0, 1, 1), [2.5, 0.5])
        );
    });
}

#[test]
fn bad_layers_are_named_before_any_work() {
    with_rig(|rig| {
        let [source, mut canvas] = [(); 2].map(|()| rig.frame(info(Format::Gray8, 2, 1)));
        let (white, huge) =
            (Layer::rectangle(rect(0, 0, 2, 1), [255; 4]), Some(rect(0, 0, 40_000, 1)));
        for (bad, why) in [
            (white.opacity(f32::NAN), "an opacity is from 0 to 1"),
            (Layer::new((&source, rect(2, 0, 1, 1))), "the crop 1x1+2+0"),
            (
                Layer::new((&source, ConvertOptions { target: huge, ..Default::default() })),
                "32768 pixels",
            ),
        ] {
            let error = rig.converter.compose(&rig.stream, [white, bad], &mut canvas).unwrap_err();
            assert!(
                error.to_string().contains(why) && error.to_string().contains("source 1"),
                "{error}"
            );
        }
        assert_eq!(*canvas.map_read().unwrap(), [0; 2]);
        let error = rig.converter.convert_batch(&rig.stream, [(white, &mut canvas)]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    });
}

#[test]
fn each_source_of_a_batch_may_have_its_own_geometry() {
    with_rig(|rig| {
        let source = rig.frame_of(info(Format::Gray8, 2, 1), &[1, 2]);
        let mirrored = ConvertOptions { flip: Some(Flip::Horizontal), ..Default::default() };
        let mut results = [(); 2].map(|()| rig.frame(source.info()));
        let layers = [Layer::new(&source), Layer::new((&source, mirrored))];
        rig.converter.convert_batch(&rig.stream, layers.into_iter().zip(&mut results)).unwrap();
        assert_eq!(results.map(|it| it.map_read().unwrap().to_vec()), [[1, 2], [2, 1]]);
    });
}

#[test]
fn a_hundred_boxes_are_one_launch_and_their_labels_few_more() {
    let random = &mut Rng::with_seed(1);
    with_emulated_rig(|rig, emulator| {
        let (label, mut frame) =
            (rig.frame(info(Format::Rgba, 4, 2)), rig.frame(info(Format::Nv12, 100, 100)));
        let boxes = (0..100)
            .map(|_| Layer::outline(random_rect(frame.info(), (1, 1), random), 1, [255; 4]));
        rig.converter.compose(&rig.stream, boxes.collect::<Vec<_>>(), &mut frame).unwrap();
        assert_eq!(emulator.calls("cuLaunchKernel"), 1);

        let labelled = (0..100).map(|i| (i % 10 * 10, i / 10 * 10)).flat_map(|(x, y)| {
            [Layer::outline(rect(0, 0, 8, 8), 1, [255; 4]), Layer::new(&label)]
                .map(|it| it.at(x, y))
        });
        rig.converter.compose(&rig.stream, labelled, &mut frame).unwrap();
        assert_eq!(emulator.calls("cuLaunchKernel"), 3);
    });
}

/// More than one launch's shapes, and more than one run of the search for overlaps.
#[test]
fn a_long_list_keeps_its_order() {
    let random = &mut Rng::with_seed(2);
    with_rig(|rig| {
        let (canvas, mut expected) = (info(Format::Gray8, 24, 24), vec![0; 24 * 24]);
        let greys: Vec<_> =
            (0..4).map(|grey| rig.frame_of(info(Format::Gray8, 1, 1), &[grey])).collect();
        let layers = (0..700).map(|index| {
            let (target, is_frame) =
                (rect(random.u32(..21), random.u32(..21), 3, 3), index > 200 && index % 9 == 0);
            let grey = random.u8(..if is_frame { 4 } else { 255 });
            (0..9).for_each(|i| {
                expected[((target.y + i / 3) * 24 + target.x + i % 3) as usize] = grey
            });
            match is_frame {
                true => Layer::new((
                    &greys[usize::from(grey)],
                    ConvertOptions { target: Some(target), ..Default::default() },
                )),
                false => Layer::rectangle(target, [grey, grey, grey, 255]),
            }
        });
        let result = drawn(rig, canvas, &[0; 24 * 24], layers);
        assert_eq!(result, expected);
    });
}
