//! What the kernels need to take one frame's codes to another's, whatever the geometry.

use std::sync::LazyLock;

use bytemuck::Zeroable;

use crate::program::abi::{self, BIAS, CODE, FLOAT_UNIT, HEADROOM_STOPS, LIFT};
use crate::video::{CodeMatrix, Component, Format, Recolouring, Tags, Transfer, VideoInfo};

/// All that decides the colours. Both frames' tags have been filled in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct ColourKey {
    pub(super) src: (Format, Tags),
    pub(super) dst: (Format, Tags),
    pub(super) padding: [u8; 4],
    /// Whether the destination has blue where its format has red, and red for blue.
    pub(super) swapped: bool,
}

pub(super) struct Colours {
    /// From the source's codes to the destination's, if that is linear.
    pub(super) direct: Option<Mixing>,
    /// To linear light and back. Where one frame of a launch needs this, the others take it too, with light that
    /// does not change.
    pub(super) recolouring: abi::Recolouring,
    /// The [terms](Mixing::terms) of `recolouring.decode`.
    decode_terms: u16,
    /// From there to the destination's codes.
    encoding: Mixing,
    /// The direct matrix for samples that hold [`BIAS`], if they are short enough for that.
    pub(super) biased: Option<abi::Matrix>,
    /// Whether each of the destination's channels is the same channel of the source, in the same whole codes.
    pub(super) keeps_codes: bool,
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
    pub(super) fn new(key: &ColourKey) -> Self {
        let [src, dst] = [key.src, key.dst].map(|(format, tags)| {
            VideoInfo::new(format, 1, 1)
                .and_then(|it| it.with_tags(tags))
                .expect("a frame has these tags")
        });
        let order = if key.swapped { [2, 1, 0, 3] } else { [0, 1, 2, 3] };
        let ordered = |CodeMatrix(rows)| order.map(|row| rows[row]);
        let lifted = if src.format().is_float() { FLOAT_UNIT * LIFT } else { CODE }.into();
        let (direct, light) =
            (ordered(CodeMatrix::between(&src, &dst)), Recolouring::between(&src, &dst));
        let Recolouring { transfers, primaries, tone_mapped, clipped } =
            light.unwrap_or(Recolouring::NONE);
        let headroom = f64::from(if tone_mapped { 1 << HEADROOM_STOPS } else { 1 });
        let decoding = Mixing::new(CodeMatrix::decoding(&src).0, lifted, 0.0);
        let recolouring = abi::Recolouring {
            decode: decoding.matrix,
            primaries: primaries.map(|row| row.map(|entry| (entry / headroom) as f32)),
            unused: [0; 3],
            from: transfer(transfers[0]),
            to: transfer(transfers[1]),
            tone_mapping: tone_mapped.into(),
            clipped: clipped.into(),
        };
        let mut rows = direct.iter().enumerate().take(dst.format().channels().count());
        let is_identity =
            rows.all(|(to, row)| (0..5).all(|from| row[from] == f64::from(from == to)));
        let padding = CodeMatrix::codes_of(key.padding, &dst);
        let alpha = src.format().channels().position(|channel| channel.component == Component::A);
        Self {
            direct: light.is_none().then(|| Mixing::new(direct, lifted, 0.0)),
            recolouring,
            decode_terms: decoding.terms,
            encoding: Mixing::new(ordered(CodeMatrix::encoding(&dst)), 1.0, 0.0),
            biased: (src.format().depth() == 8 && dst.format().depth() <= 10)
                .then(|| Mixing::new(direct, 1.0, BIAS.into()).matrix),
            keeps_codes: light.is_none()
                && !src.format().is_float()
                && !dst.format().is_float()
                && is_identity,
            padding: order.map(|channel| padding[channel] as f32),
            alpha: alpha.filter(|_| dst.format().has(Component::A)).map(|channel| channel as u8),
        }
    }

    /// The last matrix on the way, in a launch that changes light or not.
    pub(super) fn mixing(&self, is_recoloured: bool) -> &Mixing {
        self.direct.as_ref().filter(|_| !is_recoloured).unwrap_or(&self.encoding)
    }
}

/// What a kernel is compiled for, to take these colours between the two formats.
pub(super) fn choices<'a>(
    formats: [Format; 2],
    colours: impl Iterator<Item = &'a Colours> + Clone,
) -> abi::ColourChoices {
    static FORMATS: LazyLock<Vec<abi::Format>> =
        LazyLock::new(|| Format::ALL.iter().copied().map(describe).collect());

    let [src, dst] = formats.map(|format| FORMATS[format as usize]);
    let mut choices = abi::ColourChoices { src, dst, ..Zeroable::zeroed() };
    let is_recoloured = colours.clone().any(|it| it.direct.is_none());
    for colours in colours {
        choices.terms |= i32::from(colours.mixing(is_recoloured).terms);
        choices.decode_terms |= if is_recoloured { colours.decode_terms.into() } else { 0 };
        choices.src_transfers |= i32::from(is_recoloured) << colours.recolouring.from;
        choices.dst_transfers |= i32::from(is_recoloured) << colours.recolouring.to;
    }
    choices
}

fn describe(format: Format) -> abi::Format {
    let mut described = abi::Format {
        channels: format.channels().count() as i32,
        planes: format.planes().len() as i32,
        bytes: format.sample_bytes() as i32,
        is_float: format.is_float().into(),
        sub_x: format.subsampling().0.ilog2().cast_signed(),
        sub_y: format.subsampling().1.ilog2().cast_signed(),
        ..Zeroable::zeroed()
    };
    for (index, channel) in format.channels().enumerate() {
        described.steps[index] = channel.step as i32;
        described.offsets[index] = channel.offset as i32;
        described.shifts[index] = channel.shift.cast_signed();
        described.depths[index] = channel.depth.cast_signed();
    }
    described
}

fn transfer(transfer: Transfer) -> abi::Transfer {
    match transfer {
        Transfer::Bt709 => abi::Transfer_BT709,
        Transfer::Srgb => abi::Transfer_SRGB,
        Transfer::Linear => abi::Transfer_LINEAR,
        Transfer::Pq => abi::Transfer_PQ,
        Transfer::Hlg => abi::Transfer_HLG,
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
