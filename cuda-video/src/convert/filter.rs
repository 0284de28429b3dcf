//! The weights with which samples on one grid make those on another, along one axis.

use std::f64::consts::PI;

use crate::{Filter, Siting, VideoInfo};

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

/// How one axis of the source is carried to the destination.
#[derive(Clone, Copy)]
pub(super) struct Resampling {
    /// The first pixel and the number of pixels that are read.
    pub(super) from: (u32, u32),
    /// Those that they fill.
    pub(super) to: (u32, u32),
    pub(super) reversed: bool,
    /// If even and odd samples are filtered apart: the pixels of the frame before the first output.
    pub(super) fields: Option<u32>,
    pub(super) filter: Filter,
    pub(super) antialias: bool,
}

/// A filter at the spacing of its inputs and outputs.
struct Kernel {
    filter: Filter,
    input: i64,
    output: i64,
}

impl Kernel {
    /// Nothing further away has any weight.
    fn reach(&self) -> i64 {
        let widest = self.input.max(self.output);
        match self.filter {
            Filter::Nearest => self.input / 2,
            Filter::Area => (self.input + self.output) / 2,
            Filter::Bilinear => widest,
            Filter::Bicubic => 2 * widest,
            Filter::Lanczos => 3 * widest,
        }
    }

    /// Of an input that lies this far after the output, within reach.
    fn weight(&self, distance: i64) -> f64 {
        let (widest, overlap) = (self.input.max(self.output), self.reach() - distance.abs());
        let x = distance.abs() as f64 / widest as f64;
        match self.filter {
            Filter::Nearest => f64::from(distance > -self.reach()),
            Filter::Area => overlap.min(self.input).min(self.output) as f64,
            _ if distance % widest == 0 => f64::from(distance == 0),
            Filter::Bilinear => 1.0 - x,
            Filter::Bicubic if x < 1.0 => (1.5 * x - 2.5) * x * x + 1.0,
            Filter::Bicubic => ((2.5 - 0.5 * x) * x - 4.0) * x + 2.0,
            Filter::Lanczos => 3.0 * (PI * x).sin() * (PI * x / 3.0).sin() / (PI * x).powi(2),
        }
    }
}

/// Output i is the sum over t of `weights[i][t]` times input `first[i] + t`. Every output has `taps`
/// weights, all of inputs that exist. `first` never falls, or if reversed never rises.
pub(super) struct Weights {
    pub(super) taps: usize,
    pub(super) first: Vec<u32>,
    weights: Vec<f64>,
}

impl Weights {
    pub(super) fn new(from: Grid, to: Grid, how: Resampling) -> Self {
        let [(start, len), (to_start, to_len)] =
            [how.from, how.to].map(|(start, len)| (i64::from(start), i64::from(len)));
        let (lowest, highest) =
            (start / i64::from(from.step), (start + len - 1) / i64::from(from.step));
        // In units of half a pixel of both frames at once, every distance is whole, so a weight that
        // should be zero is.
        let spacing = 2 * i64::from(from.step) * to_len;
        let stride = if how.fields.is_some() && highest > lowest { 2 } else { 1 };
        let output =
            (2 * i64::from(to.step) * len).min(if how.antialias { i64::MAX } else { spacing });
        let kernel =
            Kernel { filter: how.filter, input: spacing * stride, output: output * stride };

        let taps_of = |output: i64| {
            let field = output + i64::from(how.fields.unwrap_or(0) / to.step);
            let along = to.position(output) - 2 * to_start;
            let along = if how.reversed { 2 * to_len - along } else { along };
            let centre = along * len + (2 * start - from.position(0)) * to_len;
            let distance = |input: i64| input * spacing - centre;
            let within = |reach: i64| {
                let [low, high] = [-reach, reach]
                    .map(|end| (centre + end).div_euclid(spacing).clamp(lowest, highest));
                ((low - 2).max(lowest)..=(high + 2).min(highest))
                    .filter(move |input| (input - field) % stride == 0)
            };
            let reached =
                within(kernel.reach()).filter(|&input| distance(input).abs() <= kernel.reach());
            let taps: Vec<_> = reached
                .map(|input| (input, kernel.weight(distance(input))))
                .filter(|tap| tap.1 != 0.0)
                .collect();
            if taps.iter().map(|tap| tap.1).sum::<f64>() > 0.0 {
                return taps;
            }
            vec![(
                within(0).min_by_key(|&input| (distance(input).abs(), -input)).unwrap_or(lowest),
                1.0,
            )]
        };
        let outputs: Vec<_> = (0..i64::from(to.len())).map(taps_of).collect();

        let mut first: Vec<_> = outputs.iter().map(|taps| taps[0].0).collect();
        for i in 1..first.len() {
            let (low, high) =
                if how.reversed { (i, i - 1) } else { (first.len() - 1 - i, first.len() - i) };
            first[low] = first[low].min(first[high]);
        }
        let widths =
            outputs.iter().zip(&first).map(|(taps, first)| taps[taps.len() - 1].0 - first + 1);
        let width = widths.max().unwrap_or(1);
        let first: Vec<_> =
            first.into_iter().map(|first| first.min(highest + 1 - width) as u32).collect();

        let mut weights = vec![0.0; outputs.len() * width as usize];
        for ((taps, &first), weights) in
            outputs.iter().zip(&first).zip(weights.chunks_mut(width as usize))
        {
            let total: f64 = taps.iter().map(|tap| tap.1).sum();
            for &(input, weight) in taps {
                weights[input as usize - first as usize] = weight / total;
            }
        }
        Self { taps: width as usize, first, weights }
    }

    /// Zero for an output or a tap past the last.
    pub(super) fn weight(&self, output: usize, tap: usize) -> f64 {
        let exists = output < self.first.len() && tap < self.taps;
        if exists { self.weights[output * self.taps + tap] } else { 0.0 }
    }
}
