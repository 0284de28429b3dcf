//! The definition of a conversion in docs/pixels.md, sample by sample in double precision. It shares
//! no code with the library, and takes as given every YUV tag, and the rectangles that a fit picks.

use std::f64::consts::PI;

use cuda_video::{
    ChannelOrder, ConvertOptions, FieldOrder, Filter, Flip, Matrix, Range, Rect, Rotation, Siting,
    TensorInfo, VideoInfo,
};

use super::picture::{Number, Picture, Plane};

/// Correct rounding, with room for single precision.
pub(super) fn tolerance(picture: &Picture, name: char, exact: f64) -> f64 {
    match picture.bits(name) {
        Some(bits) => 0.5 + 0.05 * f64::from(1 << bits.saturating_sub(12)),
        None if picture.number() == Number::Half => 1e-5 + exact.abs() / 2048.0,
        None => 1e-5,
    }
}

/// The unrounded result, clamped. Samples outside the target are NaN.
fn convert(source: &Picture, info: VideoInfo, options: &ConvertOptions) -> Picture {
    let mut result = Picture::from_fn(info, |_, _, _| f64::NAN);
    let mapping = options.mapping(source.info, info).unwrap();
    let geometry = Geometry {
        options,
        source: mapping.source(),
        picture: mapping.picture(),
        corner: [mapping.picture().x, mapping.picture().y].map(f64::from),
        from: source.info,
        to: info,
    };
    let alpha =
        source.plane('A').filter(|_| geometry.scale() != [1.0; 2] && result.plane('A').is_some());
    let bits: Vec<_> = result.planes.iter().map(|plane| result.bits(plane.name)).collect();

    for (plane, bits) in result.planes.iter_mut().zip(bits) {
        let (name, step, width) = (plane.name, plane.step, plane.width);
        for (i, code) in plane.codes.iter_mut().enumerate() {
            let (x, y) = ((i % width * step.0) as u32, (i / width * step.1) as u32);
            let is_in = |it: Rect| {
                (it.x..it.x + it.width).contains(&x) && (it.y..it.y + it.height).contains(&y)
            };
            if !options.target.is_none_or(is_in) {
                continue;
            }
            let value_of = |name| {
                if !is_in(geometry.picture) {
                    return Some(f64::from(options.padding["RGBA".find(name)?]) / 255.0);
                }
                geometry.value(source, name, alpha, step, (i % width, i / width))
            };
            let value = value_in(info, name, source.info, value_of);
            let (zero, span) = scale(info, bits, name);
            *code = bits
                .map_or(value, |bits| (value * span + zero).clamp(0.0, f64::from((1 << bits) - 1)));
        }
    }
    result
}

/// One component of a frame like `info`, from the values of those that a frame like `source` has.
pub(super) fn value_in(
    info: VideoInfo,
    name: char,
    source: VideoInfo,
    value_of: impl Fn(char) -> Option<f64>,
) -> f64 {
    if name == 'A' {
        return value_of('A').unwrap_or(1.0);
    }
    let rgb = match value_of('Y') {
        Some(y) => to_rgb(source, y, value_of('U').unwrap_or(0.0), value_of('V').unwrap_or(0.0)),
        None => ['R', 'G', 'B'].map(|name| value_of(name).unwrap()),
    };
    from_rgb(info, rgb, name)
}

/// Fails unless `bytes` is the rounded conversion of `source`. Returns the mean error.
#[track_caller]
pub(crate) fn check(source: &Picture, info: VideoInfo, bytes: &[u8]) -> f64 {
    check_with(source, info, &ConvertOptions::default(), bytes)
}

/// As [`check`]. Outside the target, every code must be zero, as in a new frame.
#[track_caller]
pub(crate) fn check_with(
    source: &Picture,
    info: VideoInfo,
    options: &ConvertOptions,
    bytes: &[u8],
) -> f64 {
    let (expected, actual) = (convert(source, info, options), Picture::from_bytes(info, bytes));
    let (mut sum, mut count) = (0.0, 0.0);
    for (exact, got) in expected.planes.iter().zip(&actual.planes) {
        for (i, (want, code)) in exact.codes.iter().zip(&got.codes).enumerate() {
            let (name, x, y) = (exact.name, i % exact.width, i / exact.width);
            let want = if want.is_nan() { &0.0 } else { want };
            assert!(
                (code - want).abs() <= tolerance(&actual, name, *want),
                "{name} at ({x}, {y}) is {code}, not {want}\nfrom {:?}\nto {info:?}\nwith {options:?}",
                source.info
            );
            sum += code - want;
            count += 1.0;
        }
    }
    sum / count
}

/// Fails unless `bytes` is that picture of a tensor.
#[track_caller]
pub(crate) fn check_tensor(
    source: &Picture,
    tensor: TensorInfo,
    options: &ConvertOptions,
    bytes: &[u8],
) {
    let info = tensor.picture().unwrap();
    let (expected, actual) = (convert(source, info, options), Picture::from_bytes(info, bytes));
    for (channel, name) in "RGB".chars().enumerate() {
        let stored =
            if tensor.order == ChannelOrder::Bgr { ['B', 'G', 'R'][channel] } else { name };
        let [mean, std] = [tensor.mean, tensor.std].map(|it| f64::from(it[channel]));
        for (exact, code) in
            expected.plane(name).unwrap().codes.iter().zip(&actual.plane(stored).unwrap().codes)
        {
            let want = if info.format().is_float() {
                (exact.clamp(0.0, 1.0) - mean) / std
            } else {
                *exact
            };
            assert!(
                (code - want).abs() <= tolerance(&actual, name, want * std) / std,
                "{name} is {code}, not {want}\nfrom {:?}\nto {tensor:?}\nwith {options:?}",
                source.info
            );
        }
    }
}

/// The code of zero, and the codes in a value of one.
pub(super) fn scale(info: VideoInfo, bits: Option<u32>, name: char) -> (f64, f64) {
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
        Matrix::Smpte240m => ([0.212, 0.701, 0.087], 1.826, 1.576),
        Matrix::Fcc => ([0.30, 0.59, 0.11], 1.78, 1.40),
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

/// Where a plane's sample lies, in pixels.
fn position(info: VideoInfo, step: (usize, usize), (column, row): (usize, usize)) -> [f64; 2] {
    let siting = if step == (1, 1) { Siting::Center } else { info.tags().siting.unwrap() };
    [(column, step.0, siting == Siting::Center), (row, step.1, siting != Siting::TopLeft)].map(
        |(index, step, centred)| {
            (index * step) as f64 + if centred { step as f64 / 2.0 } else { 0.5 }
        },
    )
}

/// The weight of a sample at `x` from the output, when outputs are `ratio` samples apart.
fn weight(filter: Filter, x: f64, ratio: f64) -> f64 {
    let t = x.abs() / ratio.max(1.0);
    let sinc = |t: f64| if t == 0.0 { 1.0 } else { (PI * t).sin() / (PI * t) };
    match filter {
        Filter::Nearest => f64::from(-0.5 + 1e-9 < x && x <= 0.5 + 1e-9),
        Filter::Area => ((x + 0.5).min(ratio / 2.0) - (x - 0.5).max(-ratio / 2.0)).max(0.0),
        Filter::Bilinear if t < 1.0 => 1.0 - t,
        Filter::Bicubic if t < 1.0 => 1.5 * t.powi(3) - 2.5 * t * t + 1.0,
        Filter::Bicubic if t < 2.0 => -0.5 * t.powi(3) + 2.5 * t * t - 4.0 * t + 2.0,
        Filter::Lanczos if t < 3.0 => sinc(t) * sinc(t / 3.0),
        _ => 0.0,
    }
}

pub(super) struct Geometry<'a> {
    pub(super) options: &'a ConvertOptions,
    pub(super) from: VideoInfo,
    pub(super) to: VideoInfo,
    pub(super) source: Rect,
    /// Its size is the picture's, and the picture's corner is `corner`, which may be negative.
    pub(super) picture: Rect,
    pub(super) corner: [f64; 2],
}

impl Geometry<'_> {
    /// The value of one of the source's components at a sample of the destination, if it has that.
    pub(super) fn value(
        &self,
        source: &Picture,
        name: char,
        alpha: Option<&Plane>,
        step: (usize, usize),
        at: (usize, usize),
    ) -> Option<f64> {
        let code = self.resample(source.plane(name)?, alpha.filter(|_| name != 'A'), step, at);
        let (zero, span) = scale(source.info, source.bits(name), name);
        Some((code - zero) / span)
    }

    /// A pair for the destination's axes, as one for the source's.
    fn turned(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        if self.options.rotation.swaps_sides() { [y, x] } else { [x, y] }
    }

    /// The source's pixels for each of the destination's.
    pub(super) fn scale(&self) -> [f64; 2] {
        let [width, height] = self.turned([self.picture.width, self.picture.height].map(f64::from));
        [f64::from(self.source.width) / width, f64::from(self.source.height) / height]
    }

    fn to_source(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        let [[_, _, width, height], source] =
            [self.picture, self.source].map(|it| [it.x, it.y, it.width, it.height].map(f64::from));
        let (u, v) = ((x - self.corner[0]) / width, (y - self.corner[1]) / height);
        let (u, v) = match self.options.flip {
            Some(Flip::Horizontal) => (1.0 - u, v),
            Some(_) => (u, 1.0 - v),
            None => (u, v),
        };
        let (u, v) = match self.options.rotation {
            Rotation::Quarter => (v, 1.0 - u),
            Rotation::Half => (1.0 - u, 1.0 - v),
            Rotation::ThreeQuarters => (1.0 - v, u),
            _ => (u, v),
        };
        [source[0] + u * source[2], source[1] + v * source[3]]
    }

    /// The samples of `plane` along one axis that make an output, with weights that are not normalised.
    fn taps(
        &self,
        plane: &Plane,
        axis: usize,
        step: (usize, usize),
        at: (usize, usize),
    ) -> Vec<(usize, f64)> {
        let Rect { x, y, width, height } = self.source;
        let (start, len, own_step) = [(x, width, plane.step.0), (y, height, plane.step.1)][axis];
        let kept = start as usize / own_step..=(start + len - 1) as usize / own_step;
        let order = self.from.tags().field_order;
        let interlaced = matches!(order, Some(FieldOrder::TopFirst | FieldOrder::BottomFirst));
        let stride = if interlaced && axis == 1 && kept.start() < kept.end() { 2 } else { 1 };
        let keeps_fields =
            self.to.tags().field_order == order && !self.options.rotation.swaps_sides();
        let field =
            if keeps_fields { at.1 } else { usize::from(order == Some(FieldOrder::BottomFirst)) };

        let centre = self.to_source(position(self.to, step, at))[axis];
        let ratio = self.turned([step.0 as f64, step.1 as f64])[axis] * self.scale()[axis]
            / own_step as f64;
        let ratio = if keeps_fields { ratio } else { ratio / stride as f64 };
        let ratio = if self.options.antialias { ratio } else { ratio.min(1.0) };
        let [low, high] =
            [-1.0, 1.0].map(|side| centre / own_step as f64 + side * 8.0 * ratio.max(1.0));
        let nearby = (low as usize).min(kept.end().saturating_sub(1)).max(*kept.start())
            ..=(high as usize).max(kept.start() + 1).min(*kept.end());
        let all = nearby.filter(|i| i % stride == field % stride).map(|i| {
            (
                i,
                (position(self.from, plane.step, (i, i))[axis] - centre)
                    / (own_step * stride) as f64,
            )
        });
        let weighted = all.clone().map(|(i, x)| (i, weight(self.options.filter, x, ratio)));
        let taps: Vec<_> = weighted.filter(|tap| tap.1.abs() > 1e-11).collect();
        if taps.iter().map(|tap| tap.1).sum::<f64>() > 0.0 {
            return taps;
        }
        vec![(all.min_by(|a, b| a.1.abs().total_cmp(&b.1.abs())).unwrap().0, 1.0)]
    }

    fn resample(
        &self,
        plane: &Plane,
        alpha: Option<&Plane>,
        step: (usize, usize),
        at: (usize, usize),
    ) -> f64 {
        let [columns, rows] = [0, 1].map(|axis| self.taps(plane, axis, step, at));
        let mean = |alpha: Option<&Plane>| {
            let (mut sum, mut total) = (0.0, 0.0);
            for (row, down) in &rows {
                for (column, across) in &columns {
                    let at_first_pixel = |alpha: &Plane| {
                        alpha.codes[row * plane.step.1 * alpha.width + column * plane.step.0]
                    };
                    let weight = down * across * alpha.map_or(1.0, at_first_pixel);
                    sum += weight * plane.codes[row * plane.width + column];
                    total += weight;
                }
            }
            (total != 0.0).then(|| sum / total)
        };
        mean(alpha).or_else(|| mean(None)).unwrap()
    }
}
