//! Compositions, one call for each frame.

use anyhow::Result;
use cuda_video::Format::{Nv12, Rgba};
use cuda_video::{ConvertOptions, Converter, Frame, Layer, Rect};

use super::{Bench, Figures};

const BOXES: usize = 100;
/// The tiles along each side of the wall.
const TILES: u32 = 4;

pub(super) fn measure(bench: &Bench) -> Result<Figures> {
    let converter = Converter::new(&bench.gpu);
    let (hd, uhd) = (bench.info((Nv12, 1920, 1080))?, bench.info((Nv12, 3840, 2160))?);
    let (mut canvases, cameras) = (bench.noise(hd, bench.frames)?, bench.noise(hd, bench.frames)?);
    let logo = bench.noise(bench.info((Rgba, 256, 128))?, 1)?;
    let [right, top] = [1632, 32].map(|side| (side / bench.shrink).cast_signed());

    // A box's sides are from a twentieth of the frame's height to a half, as a crop's are.
    let random = &mut fastrand::Rng::with_seed(0);
    let boxes = [(); BOXES].map(|()| {
        let [(x, width), (y, height)] = [hd.width(), hd.height()].map(|side| {
            let len = random.u32(hd.height().div_ceil(20)..=hd.height() / 2);
            (random.u32(0..=side - len), len)
        });
        (Rect { x, y, width, height }, [random.u8(..), random.u8(..), random.u8(..), 255])
    });
    let outlines = |_| boxes.iter().map(|&(rect, colour)| Layer::outline(rect, 2, colour));
    let boxes = time(bench, &converter, &mut canvases, outlines)?;
    let odd_logo =
        time(bench, &converter, &mut canvases, |_| [Layer::new(&logo[0]).at(right + 1, top + 1)])?;

    let wall = time(bench, &converter, &mut canvases, |index| {
        let (width, height, cameras) = (hd.width() / TILES, hd.height() / TILES, &cameras);
        let tiles = (0..TILES * TILES).map(move |tile| {
            let target = Rect { x: tile % TILES * width, y: tile / TILES * height, width, height };
            let camera =
                &cameras[(index * (TILES * TILES) as usize + tile as usize) % cameras.len()];
            Layer::new((camera, ConvertOptions { target: Some(target), ..Default::default() }))
        });
        tiles.chain([Layer::new(&logo[0]).at(right, top)])
    })?;

    let graphics = bench.noise(bench.info((Rgba, 3840, 2160))?, bench.frames)?;
    let overlay = time(bench, &converter, &mut bench.noise(uhd, bench.frames)?, |index| {
        [Layer::new(&graphics[index])]
    })?;
    Ok(vec![
        ("boxes_us", boxes * 1e6),
        ("logo_us", odd_logo * 1e6),
        ("wall_us", wall * 1e6),
        ("wall_percent", bench.percent((TILES * TILES + 1) as usize * hd.packed_size(), wall)),
        ("overlay_us", overlay * 1e6),
        (
            "overlay_percent",
            bench.percent(graphics[0].info().packed_size() + 2 * uhd.packed_size(), overlay),
        ),
    ])
}

/// The seconds for each canvas, on which the `layers` for its index are drawn.
fn time<'a, L: IntoIterator<Item = Layer<'a>>>(
    bench: &Bench,
    converter: &Converter,
    canvases: &mut [Frame],
    layers: impl Fn(usize) -> L,
) -> Result<f64> {
    let all = bench.median(|| {
        let mut each = canvases.iter_mut().enumerate();
        each.try_for_each(|(index, canvas)| {
            converter.compose(&bench.stream, layers(index), canvas).map(drop)
        })
    })?;
    Ok(all / canvases.len() as f64)
}
