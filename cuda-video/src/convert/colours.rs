//! What the kernels need to take one frame's codes to another's, whatever the geometry.

use std::sync::LazyLock;

use bytemuck::Zeroable;

use super::task::Task;
use super::tone_curve;
use crate::program::abi::{
    self, BIAS, BYTE_TONE_TERMS, CODE, FLOAT_UNIT, HEADROOM_STOPS, LIFT, TONE_TERMS,
};
use crate::video::{CodeMatrix, Component, Format, Recolouring, Tags, Transfer, VideoInfo};

/// Everything that a [`Colours`] depends on, and so its key in the cache. Both frames' tags have been filled in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct ColourKey {
    pub(super) src: (Format, Tags),
    pub(super) dst: (Format, Tags),
    pub(super) padding: [u8; 4],
    /// Whether the destination has blue where its format has red, and red for blue.
    pub(super) swapped: bool,
}

impl ColourKey {
    pub(super) fn new([src, dst]: [VideoInfo; 2], padding: [u8; 4], swapped: bool) -> Self {
        // Every stretched picture has another pixel aspect, which would make another key.
        let side = |info: VideoInfo| (info.format(), Tags { pixel_aspect: None, ..info.tags() });
        Self { src: side(src), dst: side(dst), padding, swapped }
    }
}

/// The matrices and curves that take one format and set of tags to another.
pub(super) struct Colours {
    /// The one matrix from the source's codes to the destination's. None if the primaries or the transfer change.
    pub(super) direct: Option<Linear>,
    /// The way to linear light and back. If one task of a launch changes light, all go this way, the others with a
    /// recolouring that changes nothing.
    pub(super) recolouring: abi::Recolouring,
    /// The [terms](Linear::terms) of `recolouring.decode`.
    decode_terms: u16,
    /// The matrix from recoloured R, G, B and A to the destination's codes.
    encoding: Linear,
    /// The direct matrix for samples that hold [`BIAS`]. Only for an 8-bit source and a destination of up to 10 bits.
    pub(super) biased: Option<abi::Matrix>,
    /// Whether each of the destination's channels is the same channel of the source, in the same whole codes.
    pub(super) keeps_codes: bool,
    pub(super) padding: [f32; 4],
    pub(super) black: [f32; 4],
    /// The index of the source's alpha channel.
    pub(super) alpha: Option<u8>,
}

/// A matrix, as a kernel takes it.
#[derive(Clone, Copy)]
pub(super) struct Linear {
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
        let Recolouring { transfers, primaries, peak, clipped } =
            light.unwrap_or(Recolouring::NONE);
        let headroom = f64::from(if peak.is_some() { 1 << HEADROOM_STOPS } else { 1 });
        let decoding = Linear::new(CodeMatrix::decoding(&src).0, lifted, 0.0);
        let terms = if dst.format().sample_bytes() == 1 { BYTE_TONE_TERMS } else { TONE_TERMS };
        let recolouring = abi::Recolouring {
            decode: decoding.matrix,
            primaries: primaries.map(|row| row.map(|entry| (entry / headroom) as f32)),
            tone_curve: peak
                .map_or(Zeroable::zeroed(), |peak| tone_curve::fit(peak, terms as usize)),
            unused: [0; 2],
            from: transfer(transfers[0]),
            to: transfer(transfers[1]),
            tone_mapping: peak.is_some().into(),
            clipped: clipped.into(),
        };
        let mut rows = direct.iter().enumerate().take(dst.format().channels().count());
        let is_identity =
            rows.all(|(to, row)| (0..5).all(|from| row[from] == f64::from(from == to)));
        let codes_of = |colour| {
            let codes = CodeMatrix::codes_of(colour, &dst);
            order.map(|channel| codes[channel] as f32)
        };
        Self {
            direct: light.is_none().then(|| Linear::new(direct, lifted, 0.0)),
            recolouring,
            decode_terms: decoding.terms,
            encoding: Linear::new(ordered(CodeMatrix::encoding(&dst)), 1.0, 0.0),
            biased: (src.format().depth() == 8 && dst.format().depth() <= 10)
                .then(|| Linear::new(direct, 1.0, BIAS.into()).matrix),
            keeps_codes: light.is_none()
                && !src.format().is_float()
                && !dst.format().is_float()
                && is_identity,
            padding: codes_of(key.padding),
            black: codes_of([0; 4]),
            alpha: alpha_of(src.format()),
        }
    }

    /// The factor that scales the source's alpha, as a kernel holds it just before the last matrix, to 0–1.
    pub(super) fn alpha_gain(&self) -> f32 {
        let channel = self.alpha.filter(|_| self.direct.is_some());
        channel.map_or(1.0, |channel| self.recolouring.decode[3][usize::from(channel)])
    }

    /// The matrix that yields the destination's codes. `is_recoloured` says whether any task of the launch changes
    /// light.
    pub(super) fn last_matrix(&self, is_recoloured: bool) -> &Linear {
        self.direct.as_ref().filter(|_| !is_recoloured).unwrap_or(&self.encoding)
    }
}

fn alpha_of(format: Format) -> Option<u8> {
    format.channels().position(|channel| channel.component == Component::A).map(|it| it as u8)
}

/// The colour choices, a kernel's compile-time constants, that the source's and destination's formats alone decide.
pub(super) fn of_formats(formats: [Format; 2]) -> abi::ColourChoices {
    static FORMATS: LazyLock<Vec<(abi::Format, i32)>> = LazyLock::new(|| {
        Format::ALL.iter().map(|&it| (describe(it), alpha_of(it).map_or(-1, i32::from))).collect()
    });

    let [(src, src_alpha), (dst, dst_alpha)] = formats.map(|format| FORMATS[format as usize]);
    abi::ColourChoices { src, dst, src_alpha, dst_alpha, weighting_alpha: -1, ..Zeroable::zeroed() }
}

/// The colour choices of a kernel that can do all of `tasks`, which are of one kind.
pub(super) fn choices(tasks: &[Task<'_>]) -> abi::ColourChoices {
    let (kind, colours) = (tasks[0].kind, tasks.iter().map(|task| &*task.colours));
    let mut choices = of_formats(tasks[0].formats());
    (choices.blend, choices.weighting_alpha) =
        (kind.blend, kind.weighting_alpha.map_or(-1, i32::from));
    let is_recoloured = colours.clone().any(|it| it.direct.is_none());
    if is_recoloured && choices.src_alpha >= 0 {
        choices.src_alpha = abi::CHANNELS - 1;
    }
    for colours in colours {
        choices.terms |= i32::from(colours.last_matrix(is_recoloured).terms);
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
        is_big_endian: format.is_big_endian().into(),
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

impl Linear {
    /// Adapts `rows`, a matrix on codes, to samples that the kernel holds as `code × unit + bias`.
    fn new(rows: [[f64; 5]; 4], unit: f64, bias: f64) -> Self {
        let entries = rows.iter().flat_map(|row| &row[..4]).enumerate();
        let matrix = rows.map(|[a, b, c, d, offset]| {
            let [a, b, c, d] = [a, b, c, d].map(|entry| (entry / unit) as f32);
            [a, b, c, d, (offset - bias * [a, b, c, d].map(f64::from).iter().sum::<f64>()) as f32]
        });
        Self { matrix, terms: entries.map(|(bit, &entry)| u16::from(entry != 0.0) << bit).sum() }
    }
}
