//! Plans a launch of `kernels/scale/`. docs/kernels.md defines the terms.

mod choices;
mod filtering;
mod shape;
mod tuning;

use std::ops::Range;

use bytemuck::Zeroable;

use super::task::Task;
use crate::program::abi::{
    BAR_COLUMNS, Pass, STRIP_WARPS, ScaleChoices, ScaleJob, ScaleParameter, WARP,
};
use crate::program::{Gpu, Jobs, Plan, SCALE};
use shape::{Budget, Needs};

/// The range of passes in each launch that `task` needs: 0 is luma's pass, and 1 chroma's. Blending chroma reads the
/// destination's old alpha, so if the luma pass overwrites that alpha, chroma goes first in a launch of its own.
pub(super) fn launches(task: &Task<'_>) -> &'static [Range<usize>] {
    let format = task.dst.info.format();
    match task.is_blended() && format.is_subsampled() && format.has_alpha() {
        true => &[1..2, 0..1],
        false => std::slice::from_ref(&(0..2)),
    }
}

/// Plans one launch for tasks of one kind. `made` is its range of passes, from [`launches`]. `may_overlap` says whether
/// the launch is likely to share the GPU with others.
pub(super) fn plan(
    tasks: &[Task<'_>],
    made: &Range<usize>,
    gpu: Gpu,
    may_overlap: bool,
) -> Plan<ScaleChoices, ScaleParameter, impl Jobs<ScaleParameter>> {
    let mut choices = choices::of(tasks);
    let passes = 1 + usize::from(tasks[0].dst.info.format().is_subsampled());
    // Most batches repeat one geometry, which is planned once. The first is kept in the parameter, so that a single
    // call allocates nothing.
    let is_new = |index: usize| index == 0 || !tasks[index].has_geometry_of(&tasks[index - 1]);
    let planned = (0..tasks.len()).filter(move |&index| is_new(index)).map(|index| &tasks[index]);
    let mut parameter = ScaleParameter::zeroed();
    let mut others: Vec<Pass> = bytemuck::zeroed_vec((planned.clone().count() - 1) * passes);

    // The longest filter decides the slots, and those decide every job's strips.
    let geometries =
        [&mut parameter.job.passes[..passes]].into_iter().chain(others.chunks_mut(passes));
    for (task, passes) in planned.clone().zip(geometries) {
        filtering::plan(task, passes, &mut choices);
    }
    let budget = Budget::new(&mut choices, gpu, tasks.len(), may_overlap);
    let geometries =
        [&mut parameter.job.passes[..passes]].into_iter().chain(others.chunks_mut(passes));
    let (mut most, mut blocks_across) = (Needs::default(), 0);
    for (task, passes) in planned.zip(geometries) {
        most = most.or(budget.shape(passes, &choices));
        for (index, pass) in passes.iter_mut().enumerate() {
            pass.strips *= i32::from(made.contains(&index));
        }
        let strips = passes.iter().map(|pass| pass.strips.cast_unsigned()).sum::<u32>();
        blocks_across = blocks_across.max(strips + bar_blocks(task));
    }
    let warps = ((budget.most_block_bytes - most.block_bytes) / most.warp_bytes)
        .clamp(1, STRIP_WARPS as u32);

    let is_recoloured = choices.colour.src_transfers != 0;
    let mut next_other = 0;
    Plan {
        program: &SCALE,
        choices,
        parameter,
        jobs: move |index: usize, ScaleParameter { job, .. }: &mut ScaleParameter| {
            if index > 0 && is_new(index) {
                job.passes[..passes].copy_from_slice(&others[next_other..][..passes]);
                next_other += passes;
            }
            fill_in(job, &tasks[index], is_recoloured);
        },
        job_bytes: match is_recoloured {
            true => size_of::<ScaleJob>(),
            false if tasks[0].is_blended() => std::mem::offset_of!(ScaleJob, recolouring),
            false => std::mem::offset_of!(ScaleJob, passes) + passes * size_of::<Pass>(),
        },
        grid: [blocks_across, most.runs.div_ceil(warps), tasks.len() as u32],
        block: [WARP as u32, warps, 1],
        shared_bytes: most.block_bytes + warps * most.warp_bytes,
    }
}

fn bar_blocks(task: &Task<'_>) -> u32 {
    let has_bars = task.mapping.has_bars() && !task.is_blended();
    if has_bars { task.area.width.div_ceil(BAR_COLUMNS as u32) } else { 0 }
}

/// Fills in every field of `job` but its passes.
fn fill_in(job: &mut ScaleJob, task: &Task<'_>, is_recoloured: bool) {
    (job.src, job.dst) = (task.src.surface, task.canvas().surface);
    (job.matrix, job.padding) =
        (task.colours.last_matrix(is_recoloured).matrix, task.colours.padding);
    [job.gains, job.offsets] = task.normalisation.copied().unwrap_or_default();
    if task.is_blended() {
        job.blending = task.blending();
    }
    if is_recoloured {
        job.recolouring = task.colours.recolouring;
    }
}
