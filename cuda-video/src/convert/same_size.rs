//! Plans a launch of `kernels/same_size/`.

use bytemuck::Zeroable;

use super::axis::{Fields, Grid};
use super::colours;
use super::pq_table::PqTable;
use super::task::Task;
use crate::driver::LaunchSize;
use crate::program::abi::{
    BIAS, Blending, CODE, HANDOVER_PITCH, SameSizeChoices, SameSizeJob, SameSizeParameter, Surface,
    TILE, TILE_WARPS, Transfer_PQ, WARP,
};
use crate::program::{Gpu, Jobs, Plan, SAME_SIZE};
use crate::video::{Filter, Rect, VideoInfo};

/// The blocks per multiprocessor to leave registers for, when the kernel changes light or blends. Left alone, the
/// compiler would allow only one or two, too few to hide memory latency.
const BLOCKS: u32 = 3;
/// Replaces [`BLOCKS`] for a blend without [`BIAS`] or onto a destination with alpha, which would spill registers.
const WIDE_BLENDING_BLOCKS: u32 = 2;

/// Plans one launch for the tasks. None unless all are [simple](is_simple), and have the same descriptions and opacity.
/// The caller supplies any [`PqTable`].
pub(super) fn plan(
    tasks: &[Task<'_>],
    gpu: Gpu,
) -> Option<Plan<SameSizeChoices, SameSizeParameter, impl Jobs<SameSizeParameter>>> {
    let (first, infos) = (&tasks[0], |task: &Task<'_>| [task.src.info, task.dst.info]);
    let blends_alike =
        |task: &Task<'_>| !task.is_blended() || task.blending().opacity == first.blending().opacity;
    if !tasks
        .iter()
        .all(|task| is_simple(task) && infos(task) == infos(first) && blends_alike(task))
    {
        return None;
    }
    let (colours, size, transposed) =
        (&*first.colours, first.mapping.source(), first.mapping.transposed);
    // Dividing by alpha costs a biased sample some of its fraction, which only bytes can spare.
    let biased = colours
        .direct
        .and(colours.biased)
        .filter(|_| !first.is_blended() || first.dst.info.format().depth() == 8);
    let [src_centred, mut dst_centred] =
        infos(first).map(|info| Grid::all(&info)[1].map(|grid| grid.centred.into()));
    dst_centred.rotate_left(transposed.into());
    let dst = first.dst.info.format();
    let colour = colours::choices(&tasks[..1]);
    let has_pq_table = colour.src_transfers == 1 << Transfer_PQ
        && colours.recolouring.tone_mapping != 0.0
        && dst.depth() == 8;
    let table_bytes = usize::from(has_pq_table) * PqTable::BYTES;
    // To transpose, threads hand their tiles over through shared memory, one plane at a time.
    let pixel_bytes =
        (0..dst.planes().len()).map(|plane| dst.group_bytes(plane)).max().unwrap_or(0);
    let handover_bytes = usize::from(transposed)
        * pixel_bytes
        * (TILE * TILE * TILE_WARPS * HANDOVER_PITCH) as usize;
    let blocks = match first.is_blended() {
        true if biased.is_none() || colour.dst_alpha >= 0 => WIDE_BLENDING_BLOCKS,
        false if colour.src_transfers == 0 => 0,
        _ => BLOCKS,
    };
    let [across, down] = [WARP, TILE_WARPS].map(|threads| (threads * TILE) as u32);
    Some(Plan {
        program: &SAME_SIZE,
        choices: SameSizeChoices {
            gpu: gpu.choices(blocks),
            colour,
            src_centred,
            dst_centred,
            src_aligned: tasks.iter().all(|task| task.src.takes_whole_tiles()).into(),
            dst_aligned: tasks.iter().all(|task| writes_whole_tiles(task)).into(),
            biased: biased.is_some().into(),
            transposed: transposed.into(),
            has_pq_table: has_pq_table.into(),
        },
        parameter: SameSizeParameter {
            matrix: biased.unwrap_or(colours.last_matrix(false).matrix),
            recolouring: colours.recolouring,
            blending: if first.is_blended() {
                blending(first, biased.is_some())
            } else {
                Zeroable::zeroed()
            },
            width: size.width.cast_signed(),
            height: size.height.cast_signed(),
            ..Zeroable::zeroed()
        },
        jobs: |index: usize, parameter: &mut SameSizeParameter| parameter.job = job(&tasks[index]),
        job_bytes: size_of::<SameSizeJob>(),
        size: LaunchSize {
            grid: [size.width.div_ceil(across), size.height.div_ceil(down), tasks.len() as u32],
            block: [WARP, TILE_WARPS, 1].map(i32::cast_unsigned),
            shared_bytes: (table_bytes + handover_bytes) as u32,
        },
    })
}

fn blending(task: &Task<'_>, is_biased: bool) -> Blending {
    let lifted = task.blending();
    let alpha_gain = lifted.alpha_gain * CODE;
    if is_biased {
        Blending { alpha_gain, alpha_offset: -BIAS * alpha_gain, ..lifted }
    } else {
        lifted
    }
}

/// Whether the same-size kernel can do `task`. It does not crop or scale, and its only chroma filter is bilinear.
fn is_simple(task: &Task<'_>) -> bool {
    let (src, dst, mapping) = (task.src.info, task.dst.info, task.mapping);
    let whole = Rect::all_of(src);
    let is_unscaled = mapping.source() == whole
        && mapping.scaled_size() == [whole.width, whole.height]
        && Rect { x: 0, y: 0, ..task.area }.turned(mapping.transposed) == whole;
    let (across, down) = dst.format().subsampling();
    let [flips_dst, flips_src] = mapping.reversed;
    let can_turn = (!mapping.transposed || across == down)
        && (!flips_src || is_symmetric(src, whole.height))
        && (!flips_dst || mapping.transposed && is_symmetric(dst, task.area.height));
    let widest = src.format().subsampling().0.max(across);
    let is_short =
        widest == 1 || (widest == 2 && task.filter == Filter::Bilinear && task.antialias);
    let keeps_rows = task.fields().is_none_or(|fields| {
        matches!(fields, Fields::Both { rows_above } if rows_above.is_multiple_of(2 * down))
            && !flips_src
            && Grid::all(&src)[1][1] == Grid::all(&dst)[1][1]
    });
    is_unscaled
        && can_turn
        && is_short
        && keeps_rows
        && can_blend(task)
        && task.normalisation.is_none()
}

/// Whether the kernel can do the task's blend, if it has one. The layer must cover whole chroma samples and not be
/// transposed, and only an integer source with no subsampling can be weighted by alpha.
fn can_blend(task: &Task<'_>) -> bool {
    let src = task.src.info.format();
    let can_weight =
        task.kind.weighting_alpha.is_none() || !(src.is_subsampled() || src.is_float());
    !task.is_blended()
        || (can_weight && !task.mapping.transposed && task.mapping.picture() == task.area)
}

/// Whether the destination can be written in whole tiles. A blend reads them too, so its area must start on one of the
/// frame's own tile columns.
fn writes_whole_tiles(task: &Task<'_>) -> bool {
    task.canvas().takes_whole_tiles()
        && (!task.is_blended() || task.area.x.is_multiple_of(TILE as u32))
}

/// Whether the chroma siting stays the same when `rows` rows are flipped vertically.
fn is_symmetric(info: VideoInfo, rows: u32) -> bool {
    let grid = Grid::all(&info)[1][1];
    grid.step == 1 || grid.centred && rows.is_multiple_of(grid.step)
}

/// The task's two surfaces. The kernel only transposes, so a quarter turn also flips one surface or both vertically, by
/// a negative pitch.
fn job(task: &Task<'_>) -> SameSizeJob {
    let flipped = |mut surface: Surface, info: VideoInfo, height: u32, is_flipped: bool| {
        for plane in (0..info.format().planes().len()).filter(|_| is_flipped) {
            let last = i64::from(height / info.format().plane_subsampling(plane).1 - 1);
            surface.base[plane] =
                surface.base[plane].wrapping_add_signed(last * i64::from(surface.pitch[plane]));
            surface.pitch[plane] *= -1;
        }
        surface
    };
    let (Task { src, dst, area, .. }, [flips_dst, flips_src]) = (task, task.mapping.reversed);
    SameSizeJob {
        src: flipped(src.surface, src.info, src.info.height(), flips_src),
        dst: flipped(task.canvas().surface, dst.info, area.height, flips_dst),
    }
}
