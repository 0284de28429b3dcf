//! The tone curve of ITU-R BT.2390, as the polynomial that the kernels take. The exact curve converts to PQ and back,
//! which would double the logarithms and powers that a kernel computes.

use std::f64::consts::PI;

use super::pq_table::{from_pq, to_pq};
use crate::program::abi::{HEADROOM_STOPS, TONE_TERMS, ToneCurve, WHITE_NITS};

/// The lowest peak, with white at 1. The curve needs a peak above white, and this is too close to change a code.
const LEAST_PEAK: f64 = 1.0001;

/// Fits a polynomial of `terms` terms to the curve that maps `peak_nits` down to white. Seven terms are within 3 · 10⁻⁶
/// stops for any peak, and five within 7 · 10⁻⁴.
pub(super) fn fit(peak_nits: u16, terms: usize) -> ToneCurve {
    let peak = (f64::from(peak_nits) / f64::from(WHITE_NITS)).max(LEAST_PEAK);
    // `white` and `knee` are PQ values, as fractions of the peak's PQ value.
    let white = to_pq(1.0) / to_pq(peak);
    let knee = 1.5 * white - 0.5;
    let stops_of = |share: f64| from_pq(share * to_pq(peak)).log2();
    let (peak_stops, span) = (peak.log2(), stops_of(knee) - peak.log2());
    let mapped = |x: f64| {
        let t = (to_pq((peak_stops + x * span).exp2()) / to_pq(peak) - knee) / (1.0 - knee);
        // The recommendation's Hermite spline, gathered into powers of t.
        stops_of(knee + (1.0 - knee) * t * (1.0 - t + t * t / 3.0))
    };

    // Chebyshev's nodes, stretched so that the peak and the knee are among them, and exact.
    let cosine = |index: usize| ((index as f64 + 0.5) * PI / (terms + 1) as f64).cos();
    let nodes: Vec<_> = (1..=terms).map(|index| (1.0 - cosine(index) / cosine(0)) / 2.0).collect();
    let polynomial = interpolate(&nodes, |x| mapped(x) / x);
    ToneCurve {
        gain: span.recip() as f32,
        offset: ((f64::from(HEADROOM_STOPS) - peak_stops) / span) as f32,
        terms: polynomial.map(|term| term as f32),
    }
}

/// The polynomial through `function` at the `nodes`, by Newton's divided differences. Its highest term is first.
fn interpolate(nodes: &[f64], function: impl Fn(f64) -> f64) -> [f64; TONE_TERMS as usize] {
    let mut differences: Vec<_> = nodes.iter().map(|&x| function(x)).collect();
    for order in 1..nodes.len() {
        for i in (order..nodes.len()).rev() {
            differences[i] = (differences[i] - differences[i - 1]) / (nodes[i] - nodes[i - order]);
        }
    }
    // Each step multiplies by (x − node), and adds a difference.
    nodes.iter().zip(differences).rfold([0.0; TONE_TERMS as usize], |terms, (node, difference)| {
        std::array::from_fn(|i| terms.get(i + 1).unwrap_or(&difference) - node * terms[i])
    })
}
