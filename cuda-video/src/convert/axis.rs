//! Where the destination's samples (outputs) lie among the source's (inputs), along one axis. The scaler works out its
//! filter weights from these positions.

use super::filter::{Descriptor, Support};
use crate::program::abi;
use crate::video::{Siting, VideoInfo};

/// The samples of a plane along one axis.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Grid {
    /// The pixels per sample, a power of two.
    pub(super) step: u32,
    /// Whether a sample lies at the centre of several pixels, and not on the first.
    pub(super) centred: bool,
}

impl Grid {
    /// A frame's grids, indexed first by luma (0) or chroma (1), and then by across (0) or down (1).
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

    /// The number of samples that cover `pixels` pixels.
    pub(super) fn samples(self, pixels: u32) -> u32 {
        self.sample_of(pixels + self.step - 1)
    }

    /// The index of the sample that covers `pixel`. It shifts rather than divides, as a batch of crops calls it
    /// thousands of times.
    pub(super) fn sample_of(self, pixel: u32) -> u32 {
        pixel >> self.step.trailing_zeros()
    }

    /// Where sample 0 lies, in half pixels.
    fn first(self) -> i64 {
        if self.centred { self.step.into() } else { 1 }
    }
}

/// How the rows of an interlaced source are taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fields {
    /// Each output row is made from its own field. `rows_above` counts the destination's rows above the first output.
    Both { rows_above: u32 },
    /// Every output row is made from one field: the odd rows or the even.
    One { is_odd: bool },
}

/// How one axis of the source is carried to the destination.
#[derive(Clone, Copy)]
pub(super) struct Resampling {
    /// The first pixel and the number of pixels that are read.
    pub(super) from: (u32, u32),
    /// The first pixel and the number of pixels of the whole scaled picture, counted from the first that is written.
    pub(super) to: (i32, u32),
    /// The lengths of `from` and `to`, [`reduced`].
    pub(super) ratio: [u32; 2],
    pub(super) reversed: bool,
    pub(super) fields: Option<Fields>,
    pub(super) filter: Descriptor,
    pub(super) antialias: bool,
}

impl Resampling {
    /// The kernel's parameters for resampling grid `from` to grid `to`. With `whole`, its weights are 16-bit integers.
    #[inline(always)]
    pub(super) fn axis(&self, from: Grid, to: Grid, whole: bool) -> abi::Axis {
        let (start, to_start, to_len) =
            (i64::from(self.from.0), i64::from(self.to.0), i64::from(self.to.1));
        let [step, to_step] = [from.step, to.step].map(i64::from);
        let [lowest, highest] =
            [self.from.0, self.from.0 + self.from.1 - 1].map(|it| i64::from(from.sample_of(it)));
        let stride = if self.fields.is_some() && highest > lowest { 2 } else { 1 };

        let along = to.first() - 2 * to_start;
        let along = if self.reversed { 2 * to_len - along } else { along };
        let [len, to_len] = self.ratio.map(i64::from);
        let (spacing, advance) = (2 * step * to_len, 2 * to_step * len);
        let centre = along * len + (2 * start - from.first()) * to_len;

        let input = spacing * stride;
        let (alternates, field) = match self.fields {
            Some(Fields::Both { rows_above }) => (stride == 2, to.sample_of(rows_above) % 2),
            Some(Fields::One { is_odd }) => (false, is_odd.into()),
            None => (false, 0),
        };
        let output = advance << u32::from(alternates);
        let output = if self.antialias { output } else { output.min(input) };
        let Descriptor { profile, support } = self.filter;
        let widest = if support == Support::Point { input } else { input.max(output) };
        // Where every output lies on an input, and the filter is not widened, no other input has any weight.
        let on_inputs = stride == 1
            && widest == input
            && advance >= spacing
            && advance % spacing == 0
            && centre % spacing == 0;
        let (reach, lobe) = match if on_inputs { Support::Point } else { support } {
            Support::Point => (input / 2, input),
            Support::Cells => ((input + output) / 2, input.min(output)),
            Support::Lobes => (i64::from(profile.radius) * widest, widest),
        };
        // An output at an odd edge lies up to two of its own spacings outside the inputs.
        let origin = lowest - i64::from((reach + 2 * advance) as u32 / spacing as u32) - 2;
        // A trapezoid's weights are whole already, and stay exact under a power of two.
        let above_peak = (lobe as u32 + 1).next_power_of_two() as f32;
        let unit = match (profile.is_whole(), whole) {
            (true, true) => f32::min(1.0, (1 << 15) as f32 / above_peak),
            (true, false) => 1.0 / above_peak,
            (false, true) => i16::MAX.into(),
            (false, false) => 1.0,
        };
        abi::Axis {
            spacing: spacing as u32,
            inverse: u32::MAX / spacing as u32,
            reach: reach as u32,
            lobe: lobe as f32,
            unit,
            centre: (centre - origin * spacing) as u32,
            advance: if self.reversed { -advance } else { advance } as i32,
            origin: origin as i32,
            // On a tie, nearest takes the higher input.
            closed: (support == Support::Point).into(),
            lowest: lowest as i32,
            highest: highest as i32,
            interlaced: (stride == 2).into(),
            alternates: alternates.into(),
            field: field as u16,
        }
    }
}

/// Cancels common factors of `ratio`, reaching its lowest terms whenever one of those is a power of two. The weights
/// are then exact binary fractions, so ties in rounding are exact too.
pub(super) fn reduced(ratio: [u32; 2]) -> [u32; 2] {
    let [a, b] = ratio.map(|it| it >> it.trailing_zeros());
    let twos = (ratio[0] | ratio[1]).trailing_zeros();
    let [from, to] = ratio.map(|it| it >> twos);
    if a.max(b).is_multiple_of(a.min(b)) { [from / a.min(b), to / a.min(b)] } else { [from, to] }
}

impl abi::Axis {
    /// The number of inputs per output, counting only the fields that are read.
    pub(super) fn ratio(&self) -> f32 {
        self.advance.unsigned_abs() as f32
            / (self.spacing << (self.interlaced - self.alternates)) as f32
    }

    /// How many inputs may be read.
    pub(super) fn inputs(&self) -> u32 {
        self.highest.abs_diff(self.lowest) + 1
    }

    /// The most inputs that one output's filter covers, ignoring the picture's edges.
    pub(super) fn taps(&self) -> u32 {
        (2 * self.reach).div_ceil(self.spacing << self.interlaced)
    }
}
