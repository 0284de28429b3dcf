//! The affine map from one frame's codes to another's, in double precision.

use super::format::Channel;
use super::{Component, Matrix, Range, VideoInfo};

/// Red, green and blue, or luma and the two chromas; then alpha; then the constant 1.
type Vector = [f64; 5];
const ALPHA: usize = 3;
const ONE: usize = 4;

/// Below this, a coefficient is the rounding error of an exact zero.
const NEGLIGIBLE: f64 = 1e-9;

/// Row i gives the destination's channel i from the source's channels and 1. Channels are in the
/// format's order. Padding has a row and a column of zeros.
pub(crate) struct CodeMatrix(pub(crate) [Vector; 4]);

impl CodeMatrix {
    /// The map from `src`'s codes to `dst`'s. The tags of both must have been filled in.
    pub(crate) fn between(src: &VideoInfo, dst: &VideoInfo) -> Self {
        Self::encode(Self::decoding(src).0, dst)
    }

    /// The map from R, G, B and A, each from 0 to 1, to `dst`'s codes.
    pub(crate) fn encoding(dst: &VideoInfo) -> Self {
        Self::encode([0, 1, 2, 3].map(|row| std::array::from_fn(|i| f64::from(i == row))), dst)
    }

    /// The map from `src`'s codes to R, G, B and A, each from 0 to 1.
    pub(crate) fn decoding(src: &VideoInfo) -> Self {
        // Each value as a function of the source's codes. Missing chroma is zero; alpha, opaque.
        let mut values = [[0.0; 5]; 4];
        values[ALPHA][ONE] = 1.0;
        for (index, channel) in src.format().channels().enumerate() {
            let Some(place) = place(channel.component) else { continue };
            let (zero, span) = quantisation(src, channel);
            (values[place][index], values[place][ONE]) = (1.0 / span, -zero / span);
        }
        let [a, b, c, alpha] = values;
        let [r, g, b] = src.tags().matrix.map_or([a, b, c], |matrix| to_rgb(matrix, [a, b, c]));
        Self([r, g, b, alpha])
    }

    fn encode([r, g, b, alpha]: [Vector; 4], dst: &VideoInfo) -> Self {
        let [a, b, c] = dst.tags().matrix.map_or([r, g, b], |matrix| to_yuv(matrix, [r, g, b]));
        let values = [a, b, c, alpha];

        let mut rows = [[0.0; 5]; 4];
        for (row, channel) in rows.iter_mut().zip(dst.format().channels()) {
            let Some(place) = place(channel.component) else { continue };
            let (zero, span) = quantisation(dst, channel);
            *row = mix([(span, values[place])]);
            row[ONE] += zero;
            *row = row.map(|entry| if entry.abs() < NEGLIGIBLE { 0.0 } else { entry });
        }
        Self(rows)
    }

    /// The map from an 8-bit R, G, B, A colour to `dst`'s codes.
    pub(crate) fn from_rgba(dst: &VideoInfo) -> Self {
        let byte = |row| std::array::from_fn(|i| f64::from(i == row) / 255.0);
        Self::encode([0, 1, 2, 3].map(byte), dst)
    }

    /// The unrounded codes of an 8-bit R, G, B, A `colour` in a frame described by `info`.
    pub(crate) fn codes_of(colour: [u8; 4], info: &VideoInfo) -> [f64; 4] {
        Self::from_rgba(info).0.map(|row| {
            let terms = row.into_iter().zip(colour.into_iter().chain([1]));
            terms.map(|(weight, code)| weight * f64::from(code)).sum()
        })
    }
}

/// The index of `component` in a [`Vector`]. Padding has none.
fn place(component: Component) -> Option<usize> {
    match component {
        Component::Y | Component::R => Some(0),
        Component::Cb | Component::G => Some(1),
        Component::Cr | Component::B => Some(2),
        Component::A => Some(ALPHA),
        Component::X => None,
    }
}

/// The code of the value 0, and the codes that a value of 1 spans.
fn quantisation(info: &VideoInfo, Channel { component, depth, .. }: Channel) -> (f64, f64) {
    if info.format().is_float() {
        return (0.0, 1.0);
    }
    let unit = f64::from(1 << depth) / 256.0;
    let full = 256.0 * unit - 1.0;
    let limited = info.tags().range == Some(Range::Limited);
    match component {
        Component::Y if limited => (16.0 * unit, 219.0 * unit),
        Component::Cb | Component::Cr => (128.0 * unit, if limited { 224.0 * unit } else { full }),
        _ => (0.0, full),
    }
}

/// The shares of red, green and blue in luma.
fn luma_weights(matrix: Matrix) -> (f64, f64, f64) {
    let (red, blue) = match matrix {
        Matrix::Bt601 => (0.299, 0.114),
        Matrix::Bt709 => (0.2126, 0.0722),
        Matrix::Bt2020 => (0.2627, 0.0593),
        Matrix::Smpte240m => (0.212, 0.087),
        Matrix::Fcc => (0.30, 0.11),
    };
    (red, 1.0 - red - blue, blue)
}

fn to_rgb(matrix: Matrix, [y, cb, cr]: [Vector; 3]) -> [Vector; 3] {
    let (kr, kg, kb) = luma_weights(matrix);
    let r = mix([(1.0, y), (2.0 * (1.0 - kr), cr)]);
    let b = mix([(1.0, y), (2.0 * (1.0 - kb), cb)]);
    [r, mix([(1.0 / kg, y), (-kr / kg, r), (-kb / kg, b)]), b]
}

fn to_yuv(matrix: Matrix, [r, g, b]: [Vector; 3]) -> [Vector; 3] {
    let (kr, kg, kb) = luma_weights(matrix);
    let y = mix([(kr, r), (kg, g), (kb, b)]);
    let difference = |colour, k: f64| mix([(0.5 / (1.0 - k), colour), (-0.5 / (1.0 - k), y)]);
    [y, difference(b, kb), difference(r, kr)]
}

fn mix<const N: usize>(terms: [(f64, Vector); N]) -> Vector {
    std::array::from_fn(|i| terms.iter().map(|(weight, vector)| weight * vector[i]).sum())
}
