//! The definition of a conversion in docs/pixels.md, sample by sample in double precision. It shares
//! no code with the library, and takes every YUV tag as given.

use cuda_video::{FieldOrder, Matrix, Range, Siting, VideoInfo};

use super::picture::{Number, Picture, Plane};

/// Correct rounding, with room for single precision.
fn tolerance(picture: &Picture, name: char, exact: f64) -> f64 {
    match picture.bits(name) {
        Some(bits) => 0.5 + 0.05 * f64::from(1 << bits.saturating_sub(12)),
        None if picture.number() == Number::Half => 1e-5 + exact.abs() / 2048.0,
        None => 1e-5,
    }
}

/// The unrounded result, clamped.
pub(crate) fn convert(source: &Picture, info: VideoInfo) -> Picture {
    let mut result = Picture::from_fn(info, |_, _, _| 0.0);
    let resized = (source.info.width(), source.info.height()) != (info.width(), info.height());
    let alpha = source.plane('A').filter(|_| resized && result.plane('A').is_some());
    let bits: Vec<_> = result.planes.iter().map(|plane| result.bits(plane.name)).collect();

    for (plane, bits) in result.planes.iter_mut().zip(bits) {
        let (name, step, width) = (plane.name, plane.step, plane.width);
        for (i, code) in plane.codes.iter_mut().enumerate() {
            let value_of = |name| {
                let from = source.plane(name)?;
                let code = resample(
                    source.info,
                    from,
                    alpha.filter(|_| name != 'A'),
                    info,
                    step,
                    (i % width, i / width),
                );
                let (zero, span) = scale(source.info, source.bits(name), name);
                Some((code - zero) / span)
            };
            let value = if name == 'A' {
                value_of('A').unwrap_or(1.0)
            } else {
                let rgb = match value_of('Y') {
                    Some(y) => to_rgb(
                        source.info,
                        y,
                        value_of('U').unwrap_or(0.0),
                        value_of('V').unwrap_or(0.0),
                    ),
                    None => ['R', 'G', 'B'].map(|name| value_of(name).unwrap()),
                };
                from_rgb(info, rgb, name)
            };
            let (zero, span) = scale(info, bits, name);
            *code = bits
                .map_or(value, |bits| (value * span + zero).clamp(0.0, f64::from((1 << bits) - 1)));
        }
    }
    result
}

/// Fails unless `bytes` is the rounded conversion of `source`. Returns the mean error.
#[track_caller]
pub(crate) fn check(source: &Picture, info: VideoInfo, bytes: &[u8]) -> f64 {
    let (expected, actual) = (convert(source, info), Picture::from_bytes(info, bytes));
    let (mut sum, mut count) = (0.0, 0.0);
    for (exact, got) in expected.planes.iter().zip(&actual.planes) {
        for (i, (want, code)) in exact.codes.iter().zip(&got.codes).enumerate() {
            let (name, x, y) = (exact.name, i % exact.width, i / exact.width);
            assert!(
                (code - want).abs() <= tolerance(&actual, name, *want),
                "{name} at ({x}, {y}) is {code}, not {want}\nfrom {:?}\nto {info:?}",
                source.info
            );
            sum += code - want;
            count += 1.0;
        }
    }
    sum / count
}

/// The code of zero, and the codes in a value of one.
fn scale(info: VideoInfo, bits: Option<u32>, name: char) -> (f64, f64) {
    let Some(bits) = bits else { return (0.0, 1.0) };
    let (eighth, top) = (2f64.powi(bits as i32 - 8), 2f64.powi(bits as i32) - 1.0);
    let limited = || info.tags().range.unwrap() == Range::Limited;
    match name {
        'Y' if limited() => (16.0 * eighth, 219.0 * eighth),
        'U' | 'V' if limited() => (128.0 * eighth, 224.0 * eighth),
        'U' | 'V' => (128.0 * eighth, top),
        _ => (0.0, top),
    }
}

/// The luma coefficients and colour-difference divisors as the recommendations print them.
fn coefficients(info: VideoInfo) -> ([f64; 3], f64, f64) {
    match info.tags().matrix.unwrap() {
        Matrix::Bt601 => ([0.299, 0.587, 0.114], 1.772, 1.402),
        Matrix::Bt709 => ([0.2126, 0.7152, 0.0722], 1.8556, 1.5748),
        Matrix::Bt2020 => ([0.2627, 0.6780, 0.0593], 1.8814, 1.4746),
        other => panic!("the tests do not know {other}"),
    }
}

fn to_rgb(info: VideoInfo, y: f64, u: f64, v: f64) -> [f64; 3] {
    let ([kr, kg, kb], blue, red) = coefficients(info);
    let (r, b) = (y + red * v, y + blue * u);
    [r, (y - kr * r - kb * b) / kg, b]
}

fn from_rgb(info: VideoInfo, [r, g, b]: [f64; 3], name: char) -> f64 {
    if let Some(index) = "RGB".find(name) {
        return [r, g, b][index];
    }
    let ([kr, kg, kb], blue, red) = coefficients(info);
    let y = kr * r + kg * g + kb * b;
    match name {
        'Y' => y,
        'U' => (b - y) / blue,
        _ => (r - y) / red,
    }
}

/// One axis of a plane.
struct Axis {
    pixels: f64,
    step: f64,
    centred: bool,
}

impl Axis {
    fn both(info: VideoInfo, step: (usize, usize)) -> (Self, Self) {
        let siting = if step == (1, 1) { Siting::Center } else { info.tags().siting.unwrap() };
        (
            Self {
                pixels: info.width().into(),
                step: step.0 as f64,
                centred: siting == Siting::Center,
            },
            Self {
                pixels: info.height().into(),
                step: step.1 as f64,
                centred: siting != Siting::TopLeft,
            },
        )
    }

    fn position(&self, index: usize) -> f64 {
        if self.centred { self.step * (index as f64 + 0.5) } else { self.step * index as f64 + 0.5 }
    }

    /// This axis's samples that make sample `index` of `to`, with weights that are not normalised.
    fn taps(&self, count: usize, to: &Self, index: usize, fields: bool) -> Vec<(usize, f64)> {
        let fields = fields && count > 1;
        let ratio = self.pixels / to.pixels;
        let centre = to.position(index) * ratio;
        let radius = self.step.max(to.step * ratio) * if fields { 2.0 } else { 1.0 };
        let nearby = ((centre - radius) / self.step - 2.0) as usize
            ..count.min(((centre + radius) / self.step + 2.0) as usize);
        let all = nearby
            .filter(|i| !fields || i % 2 == index % 2)
            .map(|i| (i, 1.0 - (self.position(i) - centre).abs() / radius));
        let taps: Vec<_> = all.clone().filter(|&(_, weight)| weight > 1e-12).collect();
        if taps.is_empty() {
            vec![(all.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0, 1.0)]
        } else {
            taps
        }
    }
}

fn resample(
    from: VideoInfo,
    plane: &Plane,
    alpha: Option<&Plane>,
    to: VideoInfo,
    step: (usize, usize),
    (x, y): (usize, usize),
) -> f64 {
    let ((from_x, from_y), (to_x, to_y)) = (Axis::both(from, plane.step), Axis::both(to, step));
    let fields =
        matches!(from.tags().field_order, Some(FieldOrder::TopFirst | FieldOrder::BottomFirst));
    let (columns, rows) =
        (from_x.taps(plane.width, &to_x, x, false), from_y.taps(plane.height, &to_y, y, fields));
    let mean = |alpha: Option<&Plane>| {
        let (mut sum, mut total) = (0.0, 0.0);
        for (row, down) in &rows {
            for (column, across) in &columns {
                let i = row * plane.width + column;
                let at_first_pixel = |alpha: &Plane| {
                    alpha.codes[row * plane.step.1 * alpha.width + column * plane.step.0]
                };
                let weight = down * across * alpha.map_or(1.0, at_first_pixel);
                sum += weight * plane.codes[i];
                total += weight;
            }
        }
        (total > 0.0).then(|| sum / total)
    };
    mean(alpha).or_else(|| mean(None)).unwrap()
}
