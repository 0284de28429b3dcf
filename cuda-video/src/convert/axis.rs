//! Where the samples of one grid lie among those of another, along one axis. The kernel works out the
//! weights from that.

use super::filter::{Descriptor, Support};
use crate::program::abi;
use crate::video::{Siting, VideoInfo};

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

    /// The samples that cover so many pixels.
    pub(super) fn samples(self, pixels: u32) -> u32 {
        self.sample_of(pixels + self.step - 1)
    }

    /// The sample whose cell holds a pixel. A shift is much the cheaper, and a batch of crops takes thousands.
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
    /// Each output from its own field. The destination has so many rows above the first.
    Both { rows_above: u32 },
    /// All from the one field.
    One { is_odd: bool },
}

/// How one axis of the source is carried to the destination.
#[derive(Clone, Copy)]
pub(super) struct Resampling {
    /// The first pixel and the number of pixels that are read.
    pub(super) from: (u32, u32),
    /// Where they go: the first pixel, from the first that is written, and the number of pixels.
    pub(super) to: (i32, u32),
    /// The two numbers of pixels, [`reduced`].
    pub(super) ratio: [u32; 2],
    pub(super) reversed: bool,
    pub(super) fields: Option<Fields>,
    pub(super) filter: Descriptor,
    pub(super) antialias: bool,
}

impl Resampling {
    /// With `whole`, the kernel rounds its weights to whole numbers of 16 bits.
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

/// Gives the lowest terms where one of them is a power of two. The weights are then binary fractions, and exact, and
/// so are their ties.
pub(super) fn reduced(ratio: [u32; 2]) -> [u32; 2] {
    let [a, b] = ratio.map(|it| it >> it.trailing_zeros());
    let twos = (ratio[0] | ratio[1]).trailing_zeros();
    let [from, to] = ratio.map(|it| it >> twos);
    if a.max(b).is_multiple_of(a.min(b)) { [from / a.min(b), to / a.min(b)] } else { [from, to] }
}

impl abi::Axis {
    /// The inputs that may be taken for each output.
    pub(super) fn ratio(&self) -> f32 {
        self.advance.unsigned_abs() as f32
            / (self.spacing << (self.interlaced - self.alternates)) as f32
    }

    /// How many inputs may be read.
    pub(super) fn inputs(&self) -> u32 {
        self.highest.abs_diff(self.lowest) + 1
    }

    /// The most inputs that an output would reach, if they had no end.
    pub(super) fn taps(&self) -> u32 {
        (2 * self.reach).div_ceil(self.spacing << self.interlaced)
    }
}
