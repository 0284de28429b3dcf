//! What the scaler is compiled for, as far as formats and colours decide it.

use bytemuck::Zeroable;

use crate::convert::colours;
use crate::convert::filter::Profile;
use crate::convert::task::Task;
use crate::program::abi::{Blend_REPLACE, GridChoices, PassChoices, SECTOR, ScaleChoices};
use crate::video::Format;

/// A bit for each channel that can be subsampled.
const CHROMA: i32 = 0b0110;
/// The bytes of the widest store.
const WORD: usize = 4;

/// The choices for tasks of one kind, except the slots and the blocks, which `filtering` and `shape` fill in later.
pub(super) fn of(tasks: &[Task<'_>]) -> ScaleChoices {
    let (kind, [src, dst]) = (tasks[0].kind, tasks[0].formats());
    let mut choices = ScaleChoices {
        colour: colours::choices(tasks),
        curve: kind.filter.curve,
        radius: kind.filter.radius.into(),
        src_aligned: tasks.iter().all(|task| task.src.is_aligned()).into(),
        transposed: kind.transposed.into(),
        normalised: tasks[0].normalisation.is_some().into(),
        ..Zeroable::zeroed()
    };
    choices.keeps_codes = (kind.weighting_alpha.is_none()
        && !tasks[0].is_blended()
        && tasks.iter().all(|task| task.colours.keeps_codes))
    .into();
    choices.whole_weights = takes_whole_weights(tasks, kind.filter, &choices).into();
    let store_bytes = choose_stores(tasks, &mut choices);

    // For each pass, a bit mask of the destination's channels that it writes.
    let made: &[i32] = if dst.is_subsampled() { &[!CHROMA, CHROMA] } else { &[!0] };
    for (index, made) in made.iter().enumerate() {
        let channels = made & ((1 << choices.colour.dst.channels) - 1);
        let rows = (0..4).filter(|row| channels >> row & 1 != 0);
        let needed = match choices.colour.src_transfers {
            0 => rows.fold(0, |all, row| all | choices.colour.terms >> (4 * row) & 0xF),
            _ => (1 << choices.colour.src.channels) - 1,
        };
        let blends_by_alpha = tasks[0].is_blended() && kind.blend != Blend_REPLACE;
        let needed = needed
            | tasks[0].colours.alpha.filter(|_| blends_by_alpha).map_or(0, |alpha| 1 << alpha);
        let chroma = if src.is_subsampled() { needed & CHROMA } else { 0 };
        choices.passes[index] = PassChoices {
            channels,
            store_bytes: std::array::from_fn(|channel| {
                store_bytes[channel] * (channels >> channel & 1)
            }),
            tile_rows: SECTOR / store_bytes[index],
            grids: [
                grid(needed & !chroma, 0, &choices),
                grid(chroma, choices.colour.src.sub_x, &choices),
            ],
            ..Zeroable::zeroed()
        };
    }
    choices
}

/// Whether bytes can be filtered with weights of 16 bits.
fn takes_whole_weights(tasks: &[Task<'_>], filter: Profile, choices: &ScaleChoices) -> bool {
    let [src, dst] = tasks[0].formats();
    // Rounded weights are close enough for a result in bytes. But the last chroma of 4:1:1 can lie so far outside
    // that its lobes nearly cancel.
    let may_round =
        dst.depth() == 8 && dst.subsampling().0 <= 2 && choices.colour.src_transfers == 0;
    // A trapezoid's height is at most a sample's spacing, in half pixels of both frames.
    let is_exact = |task: &Task<'_>| {
        let (from, [width, _]) = (task.mapping.source(), task.mapping.scaled_size());
        let height = 2 * (src.subsampling().0 * width).max(dst.subsampling().0 * from.width);
        height <= i16::MAX as u32
    };
    src.depth() == 8
        && choices.colour.weighting_alpha < 0
        && (may_round || filter.is_whole() && tasks.iter().all(is_exact))
}

/// For each channel, the bytes of the store that starts with it, or 0 if an earlier channel's store includes it. A
/// pixel's channels share a store where its size and alignment allow. Also sets `choices.dst_aligned`.
fn choose_stores(tasks: &[Task<'_>], choices: &mut ScaleChoices) -> [i32; 4] {
    let mut store_bytes = [0; 4];
    let (dst, described): (Format, _) = (tasks[0].dst.info.format(), choices.colour.dst);
    let starts = misalignments(tasks);
    for (channel, store) in store_bytes.iter_mut().enumerate().take(described.channels as usize) {
        let (plane, pixel) =
            (channel.min(described.planes as usize - 1), described.steps[channel] as usize);
        let whole = pixel.min(WORD);
        let joins =
            pixel.is_power_of_two() && !dst.is_in_pairs() && starts[plane].is_multiple_of(whole);
        let bytes = if joins { whole } else { dst.sample_bytes() };
        let leads = match dst.has_bit_fields() {
            true => channel == 0,
            false => (described.offsets[channel] as usize).is_multiple_of(bytes),
        };
        *store = if leads { bytes as i32 } else { 0 };
    }
    choices.dst_aligned = (choices.transposed != 0 && starts == [0; 4]).into();
    store_bytes
}

/// For each plane of the destinations, the low bits of every base and pitch, ORed. Zero means that all rows start on a word.
#[inline]
pub(super) fn misalignments(tasks: &[Task<'_>]) -> [usize; 4] {
    let mut starts = [0; 4];
    for surface in tasks.iter().map(|task| task.canvas().surface) {
        for (plane, bits) in starts.iter_mut().enumerate() {
            *bits |= (surface.base[plane] as usize | surface.pitch[plane] as usize) % WORD;
        }
    }
    starts
}

/// The choices for one grid of the source, from the bit mask of `needed` channels. If colours are weighted by alpha,
/// the grid also reads every `2^sub_x`-th sample of alpha.
fn grid(needed: i32, sub_x: i32, choices: &ScaleChoices) -> GridChoices {
    let alpha = choices.colour.weighting_alpha;
    let alpha = if alpha >= 0 && needed != 0 { 1 << alpha } else { 0 };
    let mut grid = GridChoices { channels: needed | alpha, ..Zeroable::zeroed() };
    let mut last_plane = None;
    for channel in (0..4).filter(|channel| (needed | alpha) >> channel & 1 != 0) {
        let plane = Some(channel.min(choices.colour.src.planes - 1));
        grid.planes += i32::from(std::mem::replace(&mut last_plane, plane) != plane);
        grid.plane_places[channel as usize] = grid.planes - 1;
        let step =
            choices.colour.src.steps[channel as usize] << if channel == 3 { sub_x } else { 0 };
        grid.widest_step = grid.widest_step.max(step);
    }
    grid
}
