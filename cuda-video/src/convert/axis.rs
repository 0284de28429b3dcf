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

/// How a kernel wants its weights where it takes them as whole numbers of 16 bits.
#[derive(Clone, Copy)]
pub(super) struct WholeWeights {
    /// What an output's may roughly add up to.
    pub(super) most: u32,
    /// Whether a trapezoid's are made as large as they can be.
    pub(super) enlarged: bool,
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
    pub(super) fn axis(&self, from: Grid, to: Grid, whole: WholeWeights) -> abi::Axis {
        let [(start, len), (to_start, to_len)] =
            [self.from, self.to].map(|(start, len)| (i64::from(start), i64::from(len)));
        let [step, to_step] = [from.step, to.step].map(i64::from);
        let (lowest, highest) = (start / step, (start + len - 1) / step);
        let stride = if self.fields.is_some() && highest > lowest { 2 } else { 1 };

        let outputs = [to_start, to_start + to_len - 1].map(|pixel| pixel as u32 / to.step);
        let along = to.first() - 2 * to_start;
        let along = if self.reversed { 2 * to_len - along } else { along };
        // In lowest terms, weights such as a half's are exact, and so are their ties.
        let common = greatest_common_divisor(self.from.1, self.to.1);
        let [len, to_len] = [self.from.1, self.to.1].map(|len| i64::from(len / common));
        let (spacing, advance) = (2 * step * to_len, 2 * to_step * len);
        let centre = along * len + (2 * start - from.first()) * to_len;

        let input = spacing * stride;
        let output = if self.antialias { advance } else { advance.min(spacing) } * stride;
        let widest = if self.filter == Filter::Nearest { input } else { input.max(output) };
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
        // A trapezoid's weights are whole already, and stay so under a power of two.
        let peak = f32::from(i16::MAX).min(whole.most as f32 * input as f32 / widest as f32);
        let unit = match lobes(self.filter) {
            1 => {
                f32::from_bits((peak / lobe.min(reach) as f32).to_bits() & f32::INFINITY.to_bits())
                    .min(if whole.enlarged { f32::MAX } else { 1.0 })
            }
            _ => peak,
        };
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
            outputs,
            field: self.fields.unwrap_or(0) / to.step,
            ahead: (advance * i64::from(super::scale::ROWS) / spacing) as i32,
            unit,
        }
    }
}

fn greatest_common_divisor(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

impl abi::Axis {
    /// The inputs for each output.
    pub(super) fn ratio(&self) -> f32 {
        self.advance.unsigned_abs() as f32 / self.spacing
    }

    /// The most inputs that an output reaches.
    pub(super) fn taps(&self) -> u32 {
        if self.spacing == 0.0 { 0 } else { (2 * self.reach as u32).div_ceil(self.spacing as u32) }
    }
}
