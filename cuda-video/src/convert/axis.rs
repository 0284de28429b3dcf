//! Where the samples of one grid lie among those of another, along one axis. The kernel works out the
//! weights from that.

use super::abi;
use crate::{Filter, Siting, VideoInfo};

/// The samples of a plane along one axis.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Grid {
    /// The pixels for each sample.
    pub(super) step: u32,
    /// Whether a sample lies at the centre of several pixels, and not on the first.
    pub(super) centred: bool,
}

impl Grid {
    /// Luma's and chroma's; across, and down.
    pub(super) fn all(info: &VideoInfo) -> [[Self; 2]; 2] {
        let ((across, down), siting) = (info.format().subsampling(), info.tags().siting);
        let grid = |step, centred| Self { step, centred: centred && step > 1 };
        [
            [grid(1, false); 2],
            [
                grid(across, siting == Some(Siting::Center)),
                grid(down, siting != Some(Siting::TopLeft)),
            ],
        ]
    }

    /// Where sample 0 lies, in half pixels.
    fn first(self) -> i64 {
        if self.centred { self.step.into() } else { 1 }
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

/// The lobes on each side of a filter. Those with one are all trapezoids.
pub(super) fn lobes(filter: Filter) -> u32 {
    match filter {
        Filter::Nearest | Filter::Bilinear | Filter::Area => 1,
        Filter::Bicubic => 2,
        Filter::Lanczos => 3,
    }
}

impl Resampling {
    pub(super) fn axis(&self, from: Grid, to: Grid) -> abi::Axis {
        let [(start, len), (to_start, to_len)] =
            [self.from, self.to].map(|(start, len)| (i64::from(start), i64::from(len)));
        let [step, to_step] = [from.step, to.step].map(i64::from);
        let (lowest, highest) = (start / step, (start + len - 1) / step);
        let stride = if self.fields.is_some() && highest > lowest { 2 } else { 1 };

        let (spacing, advance) = (2 * step * to_len, 2 * to_step * len);
        let along = to.first() - 2 * to_start;
        let along = if self.reversed { 2 * to_len - along } else { along };
        let centre = along * len + (2 * start - from.first()) * to_len;

        let input = spacing * stride;
        let output = if self.antialias { advance } else { advance.min(spacing) } * stride;
        let widest = input.max(output);
        // Where every output lies on an input, the outer lobes have no weight.
        let on_inputs =
            stride == 1 && widest == input && advance % spacing == 0 && centre % spacing == 0;
        let (reach, lobe) = match self.filter {
            Filter::Nearest => (input / 2, input),
            Filter::Area => ((input + output) / 2, input.min(output)),
            _ if on_inputs => (input, input),
            filter => (i64::from(lobes(filter)) * widest, widest),
        };
        // An output at an odd edge lies up to two of its own spacings outside the inputs.
        let origin = lowest - (reach + 2 * advance) / spacing - 2;
        // A trapezoid's weights are whole already. Each must fit 16 bits, and a sum of bytes 32.
        let peak = (i16::MAX as f64).min((1u32 << 22) as f64 * input as f64 / reach as f64);
        let unit =
            if lobes(self.filter) == 1 { (peak / lobe.min(reach) as f64).min(1.0) } else { peak };
        let advance = if self.reversed { -advance } else { advance };
        abi::Axis {
            spacing: spacing as f32,
            reach: reach as f32,
            lobe: lobe as f32,
            odd: u32::from(stride == 2),
            centre: (centre - origin * spacing) as u32,
            advance: advance as i32,
            origin: origin as i32,
            before: (reach - spacing) as i32,
            // On a tie, nearest takes the higher input.
            after: reach as u32 - u32::from(self.filter != Filter::Nearest),
            inputs: [lowest as u32, highest as u32],
            outputs: [to_start / to_step, (to_start + to_len - 1) / to_step].map(|it| it as u32),
            field: self.fields.unwrap_or(0) / to.step,
            ahead: (advance * i64::from(abi::ROWS) / spacing) as i32,
            unit: unit as f32,
        }
    }
}

impl abi::Axis {
    /// The most inputs that an output reaches.
    pub(super) fn taps(&self) -> u32 {
        if self.spacing == 0.0 { 0 } else { (2 * self.reach as u32).div_ceil(self.spacing as u32) }
    }
}
