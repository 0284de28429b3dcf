//! What the kernels need to take one frame's codes to another's, whatever the geometry.

use super::abi::{self, BIAS, CODE, FLOAT_UNIT, LIFT};
use crate::video::{CodeMatrix, Recolouring};
use crate::{Component, Format, Tags, VideoInfo};

/// All that decides the colours. Both frames' tags have been filled in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Palette {
    pub(super) src: (Format, Tags),
    pub(super) dst: (Format, Tags),
    pub(super) padding: [u8; 4],
    /// Whether the destination has blue where its format has red, and red for blue.
    pub(super) swapped: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Colours {
    /// From the source's codes to the destination's, if that is linear.
    pub(super) direct: Option<Mixing>,
    /// To linear light and back, and from there to the destination's codes. Where one frame of a launch
    /// needs this, the others take it too, with light that does not change.
    pub(super) recolouring: (abi::Recolouring, Mixing),
    /// The direct matrix for samples that hold [`BIAS`], if they are short enough for that.
    pub(super) biased: Option<abi::Matrix>,
    pub(super) padding: [f32; 4],
    /// The source's channel of alpha, if the destination has one too.
    pub(super) alpha: Option<u8>,
}

#[derive(Clone, Copy)]
pub(super) struct Mixing {
    pub(super) matrix: abi::Matrix,
    /// A bit for each entry that is not zero, a nibble to a row.
    pub(super) terms: u16,
}

impl Colours {
    pub(super) fn new(palette: &Palette) -> Self {
        let [src, dst] = [palette.src, palette.dst].map(|(format, tags)| {
            VideoInfo::new(format, 1, 1)
                .and_then(|it| it.with_tags(tags))
                .expect("a frame has these tags")
        });
        let order = if palette.swapped { [2, 1, 0, 3] } else { [0, 1, 2, 3] };
        let ordered = |CodeMatrix(rows)| order.map(|row| rows[row]);
        let lifted = if src.format().is_float() { FLOAT_UNIT * LIFT } else { CODE };
        let (direct, light) =
            (ordered(CodeMatrix::between(&src, &dst)), Recolouring::between(&src, &dst));
        let Recolouring { transfers, primaries, tone_mapped, clipped } =
            light.unwrap_or(Recolouring::NONE);
        let recolouring = abi::Recolouring {
            decode: Mixing::new(CodeMatrix::decoding(&src).0, lifted, 0.0).matrix,
            primaries: primaries.map(|row| row.map(|entry| entry as f32)),
            transfers: transfers.map(|it| it as u32),
            tone_mapped: tone_mapped.into(),
            clipped: clipped.into(),
            unused: [0; 3],
        };
        let padding = CodeMatrix::codes_of(palette.padding, &dst);
        let alpha = src.format().channels().position(|channel| channel.component == Component::A);
        Self {
            direct: light.is_none().then(|| Mixing::new(direct, lifted, 0.0)),
            recolouring: (recolouring, Mixing::new(ordered(CodeMatrix::encoding(&dst)), 1.0, 0.0)),
            biased: (src.format().depth() == 8 && dst.format().depth() <= 10)
                .then(|| Mixing::new(direct, 1.0, BIAS).matrix),
            padding: order.map(|channel| padding[channel] as f32),
            alpha: alpha.filter(|_| dst.format().has(Component::A)).map(|channel| channel as u8),
        }
    }
}

impl Mixing {
    /// For samples that the kernel holds as `code × unit + bias`.
    fn new(rows: [[f64; 5]; 4], unit: f64, bias: f64) -> Self {
        let entries = rows.iter().flat_map(|row| &row[..4]).enumerate();
        let matrix = rows.map(|[a, b, c, d, offset]| {
            let [a, b, c, d] = [a, b, c, d].map(|entry| (entry / unit) as f32);
            [a, b, c, d, (offset - bias * [a, b, c, d].map(f64::from).iter().sum::<f64>()) as f32]
        });
        Self { matrix, terms: entries.map(|(bit, &entry)| u16::from(entry != 0.0) << bit).sum() }
    }
}
