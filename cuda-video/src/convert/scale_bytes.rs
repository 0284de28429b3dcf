//! Plans a launch of `kernels/scale_bytes.cu`, which explains the constants.

use bytemuck::Zeroable;

use super::abi::{self, TILE};
use super::axis::WholeWeights;
use super::job::{self, Choices, Room, Sharing};
use super::kernel;
use super::launcher::{Gpu, Plan};
use super::task::Task;
use crate::Version;

const OLDEST_GPU: Version = Version { major: 8, minor: 0 };
const WIDEST: u32 = 128;
const TALLEST: u32 = 256;
const TILE_ROWS: u32 = 32;
const TABLE_BYTES: u32 = 32 << 10;
/// Across, and down: the inputs in a group, and its parts of 16 bytes.
const GROUPS: [(u32, u32); 2] = [(16, 4), (4, 2)];
/// Between groups, which spreads a quad of lanes over the banks.
const SKEW: u32 = 32;

/// An output's sum across then stays within 27 bits, and its lowest five hardly matter.
const WHOLE_WEIGHTS: WholeWeights = WholeWeights { most: 1 << 17, enlarged: true };

fn blocks_at_once(choices: Choices) -> u32 {
    if choices.channels.iter().all(|bits| bits.count_ones() <= 2) { 4 } else { 3 }
}

pub(super) fn values(choices: Choices) -> Vec<(&'static str, i32)> {
    let own = [
        ("BLOCKS", blocks_at_once(choices).cast_signed()),
        ("LUMA_CHANNELS", choices.channels[0].into()),
        ("CHROMA_CHANNELS", choices.channels[1].into()),
    ];
    choices.values().into_iter().chain(own).collect()
}

/// None unless that kernel can do all the tasks, which are of one kind.
pub(super) fn plan(tasks: &[Task<'_>], gpu: Gpu) -> Option<Plan<abi::Launch<abi::Bytes>>> {
    let (choices, [src, dst]) = (Choices::new(tasks), tasks[0].formats());
    let is_suited = gpu.capability >= OLDEST_GPU
        && [src, dst].map(|format| format.depth()) == [8; 2]
        && src.group_bytes(0) == 1
        && !dst.is_in_pairs()
        && choices.can_round(dst)
        && !choices.recoloured
        && tasks[0].kind().weighting_alpha.is_none()
        && tasks.iter().all(|task| task.src.is_aligned() && task.dst.is_aligned());
    let sharing = &mut Sharing::new(blocks_at_once(choices) * gpu.multiprocessors, tasks.len());
    let job_of = |task: &Task<'_>| job_of(choices, task, sharing);
    is_suited.then(|| {
        job::plan(kernel::Choices::ScaleBytes(choices), tasks, job_of, |own, task| {
            own.src = task.src.surface
        })
    })?
}

fn job_of(
    choices: Choices,
    task: &Task<'_>,
    sharing: &mut Sharing,
) -> Option<abi::Job<abi::Bytes>> {
    let mut passes = choices.passes(task, WHOLE_WEIGHTS);
    let groups = passes.each_ref().map(groups_of);
    let rooms = [room(&passes[0], groups[0])?, room(&passes[1], groups[1])?];
    sharing.share_out(&mut passes, rooms);

    let paired_bytes = 2 * task.src.info.width().div_ceil(task.src.info.format().subsampling().0);
    let mut own = abi::Bytes { paired_bytes, ..Zeroable::zeroed() };
    for (index, pass) in passes.iter().enumerate() {
        let mut start = 0;
        for grid in pass.grids() {
            own.tables[index][grid] = [0, 1].map(|axis| {
                let part_pitch = pass.block_size[axis] / 2 * 16;
                let (group_pitch, groups) =
                    (GROUPS[axis].1 * part_pitch + SKEW, groups[index][grid][axis]);
                let table = abi::Table { start, group_pitch, part_pitch, groups };
                start += (groups + 1) * group_pitch;
                table
            });
        }
    }
    Some(abi::Job { output: choices.output(task), passes, own })
}

/// For each grid and axis, the most groups that a pair of outputs reaches.
fn groups_of(pass: &abi::Pass) -> [[u32; 2]; 2] {
    let mut groups = [[0; 2]; 2];
    for grid in pass.grids() {
        groups[grid] = [0, 1].map(|axis| {
            let along = &pass.axes[grid][axis];
            let inputs = along.taps()
                + along.advance.unsigned_abs().div_ceil(along.spacing as u32)
                + 4 * along.odd;
            (inputs - 1).div_ceil(GROUPS[axis].0) + 1
        });
    }
    groups
}

/// None if not even one tile's tables fit.
fn room(pass: &abi::Pass, groups: [[u32; 2]; 2]) -> Option<Room> {
    // With the groups of zeros.
    let [across, down] =
        [0, 1].map(|axis| pass.grids().map(|grid| groups[grid][axis] + 1).sum::<u32>());
    let [column_bytes, row_bytes] = [across * GROUPS[0].1 * 8, down * GROUPS[1].1 * 8];
    let left = TABLE_BYTES.checked_sub((across + down) * SKEW)?;
    // Where both cannot have all they want, the columns get two thirds.
    let for_columns = left.saturating_sub(TILE_ROWS * row_bytes).max(left / 3 * 2);
    let widest = if WIDEST * (column_bytes + row_bytes) <= left { WIDEST } else { WIDEST / 2 };
    let width =
        (for_columns / column_bytes.max(1)).min(widest).checked_ilog2().map_or(0, |bits| 1 << bits);
    let rows = ((left - width * column_bytes) / row_bytes.max(1)).min(TALLEST);
    let tallest = rows - rows % if rows > TILE_ROWS { TILE_ROWS } else { TILE };
    (width >= TILE && tallest >= TILE).then_some(Room {
        width,
        shortest: TILE,
        tallest,
        band: TILE_ROWS,
        step: TILE_ROWS,
    })
}
