//! The weights with which samples on one grid make those on another, along one axis.

use crate::{Siting, VideoInfo};

/// The samples of a plane along one axis.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Grid {
    /// The frame's size.
    pub(super) pixels: u32,
    /// The pixels for each sample.
    pub(super) step: u32,
    /// Whether a sample lies at the centre of several pixels, and not on the first.
    pub(super) centred: bool,
}

impl Grid {
    /// Across, and down.
    pub(super) fn luma(info: &VideoInfo) -> [Self; 2] {
        [info.width(), info.height()].map(|pixels| Self { pixels, step: 1, centred: false })
    }

    /// Across, and down.
    pub(super) fn chroma(info: &VideoInfo) -> [Self; 2] {
        let (across, down) = info.format().subsampling();
        let siting = info.tags().siting;
        let grid = |pixels, step, centred| Self { pixels, step, centred: centred && step > 1 };
        [
            grid(info.width(), across, siting == Some(Siting::Center)),
            grid(info.height(), down, siting != Some(Siting::TopLeft)),
        ]
    }

    pub(super) fn len(self) -> u32 {
        self.pixels.div_ceil(self.step)
    }

    /// Where sample `index` lies, in half pixels.
    fn position(self, index: i64) -> i64 {
        let step = i64::from(self.step);
        2 * step * index + if self.centred { step } else { 1 }
    }
}

/// Output i is the sum over t of `weights[i][t]` times input `first[i] + t`. Every output has `taps`
/// weights, all of inputs that exist.
pub(super) struct Weights {
    pub(super) taps: usize,
    pub(super) first: Vec<u32>,
    weights: Vec<f64>,
}

impl Weights {
    /// The anti-aliased bilinear filter. With `fields`, even and odd samples are filtered apart.
    pub(super) fn new(from: Grid, to: Grid, fields: bool) -> Self {
        // In units of half a pixel of both frames at once, every distance is whole, so a weight that
        // should be zero is.
        let (from_scale, to_scale) = (i64::from(to.pixels), i64::from(from.pixels));
        let from_spacing = 2 * i64::from(from.step) * from_scale;
        let stride = if fields && from.len() > 1 { 2 } else { 1 };
        let radius = from_spacing.max(2 * i64::from(to.step) * to_scale) * stride;
        let last = i64::from(from.len()) - 1;

        let taps_of = |output: i64| {
            let centre = to.position(output) * to_scale - from.position(0) * from_scale;
            let lowest = ((centre - radius).div_euclid(from_spacing) + 1).clamp(0, last);
            let highest = (centre + radius - 1).div_euclid(from_spacing).clamp(0, last);
            let in_field = move |input: &i64| (input - output) % stride == 0;
            let tent = move |input: i64| (input, radius - (input * from_spacing - centre).abs());
            let mut taps: Vec<_> =
                (lowest..=highest).filter(in_field).map(tent).filter(|tap| tap.1 > 0).collect();
            if taps.is_empty() {
                let nearest = (lowest - 1..=highest + 1)
                    .filter(|input| (0..=last).contains(input))
                    .filter(in_field);
                taps.extend(nearest.map(tent).max_by_key(|tap| tap.1).map(|(input, _)| (input, 1)));
            }
            taps
        };
        let outputs: Vec<_> = (0..i64::from(to.len())).map(taps_of).collect();
        let width =
            outputs.iter().map(|taps| taps[taps.len() - 1].0 - taps[0].0 + 1).max().unwrap_or(1);

        let mut this = Self { taps: width as usize, first: Vec::new(), weights: Vec::new() };
        this.weights.resize(outputs.len() * this.taps, 0.0);
        for (taps, weights) in outputs.iter().zip(this.weights.chunks_mut(width as usize)) {
            let first = taps[0].0.min(last + 1 - width);
            let total: i64 = taps.iter().map(|tap| tap.1).sum();
            for &(input, weight) in taps {
                weights[(input - first) as usize] = weight as f64 / total as f64;
            }
            this.first.push(first as u32);
        }
        this
    }

    /// Zero for an output or a tap past the last.
    pub(super) fn weight(&self, output: usize, tap: usize) -> f64 {
        let exists = output < self.first.len() && tap < self.taps;
        if exists { self.weights[output * self.taps + tap] } else { 0.0 }
    }
}
