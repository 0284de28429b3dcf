//! The part of a plan that holds no addresses.

use std::ops::Range;

use bytemuck::{Zeroable, bytes_of};

use super::shape::{Budget, Needs};
use super::{choices, filtering, pass_count};
use crate::convert::task::{Kind, Task};
use crate::driver::LaunchSize;
use crate::program::Gpu;
use crate::program::abi::{BAR_COLUMNS, Pass, STRIP_WARPS, ScaleChoices, WARP};
use crate::video::{Filter, Mapping, Rect, VideoInfo};

/// A launch's kernel and size, and how its first task is shared among the threads.
#[derive(Clone, Copy)]
pub(super) struct Arrangement {
    pub(super) choices: ScaleChoices,
    pub(super) first: [Pass; 2],
    pub(super) size: LaunchSize,
}

/// The tasks of a batch whose geometry differs from the one before. Most batches have none.
#[derive(Default)]
pub(super) struct Changes {
    pub(super) indices: Vec<usize>,
    /// The passes of each, in turn.
    pub(super) passes: Vec<Pass>,
}

impl Arrangement {
    /// Arranges a launch, for a GPU that so many `jobs` share. For a single task this allocates nothing.
    pub(super) fn new(
        tasks: &[Task<'_>],
        made: &Range<usize>,
        gpu: Gpu,
        jobs: usize,
    ) -> (Self, Changes) {
        let (mut choices, passes) = (choices::of(tasks), pass_count(&tasks[0]));
        let indices: Vec<_> =
            (1..tasks.len()).filter(|&it| !tasks[it].has_geometry_of(&tasks[it - 1])).collect();
        let planned = [0].iter().chain(&indices).map(|&it| &tasks[it]);
        let mut first = <[Pass; 2]>::zeroed();
        let mut others: Vec<Pass> = bytemuck::zeroed_vec(indices.len() * passes);

        // The longest filter decides the slots, and those decide every job's strips.
        let geometries = [&mut first[..passes]].into_iter().chain(others.chunks_mut(passes));
        for (task, passes) in planned.clone().zip(geometries) {
            filtering::plan(task, passes, &mut choices);
        }
        let budget = Budget::new(&mut choices, gpu, jobs);
        let geometries = [&mut first[..passes]].into_iter().chain(others.chunks_mut(passes));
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
        let size = LaunchSize {
            grid: [blocks_across, most.runs.div_ceil(warps), tasks.len() as u32],
            block: [WARP as u32, warps, 1],
            shared_bytes: most.block_bytes + warps * most.warp_bytes,
        };
        (Self { choices, first, size }, Changes { indices, passes: others })
    }
}

impl PartialEq for Arrangement {
    fn eq(&self, other: &Self) -> bool {
        bytes_of(&self.choices) == bytes_of(&other.choices)
            && bytes_of(&self.first) == bytes_of(&other.first)
            && self.size == other.size
    }
}

fn bar_blocks(task: &Task<'_>) -> u32 {
    let has_bars = task.mapping.has_bars() && !task.is_blended();
    if has_bars { task.area.width.div_ceil(BAR_COLUMNS as u32) } else { 0 }
}

/// All that the arrangement of a single task depends on, besides the GPU.
#[derive(PartialEq)]
pub(super) struct Key {
    mapping: Mapping,
    area: Rect,
    infos: [VideoInfo; 2],
    kind: Kind,
    filter: Filter,
    antialias: bool,
    /// The last matrix's terms. They follow from `infos`, except that a BGR tensor swaps two rows.
    terms: u16,
    is_normalised: bool,
    is_src_aligned: bool,
    dst_misalignments: [usize; 4],
    made: Range<usize>,
    jobs: usize,
}

impl Key {
    #[inline]
    pub(super) fn new(task: &Task<'_>, made: &Range<usize>, jobs: usize) -> Self {
        let &Task { src, dst, mapping, area, kind, filter, antialias, .. } = task;
        Self {
            mapping,
            area,
            infos: [src.info, dst.info],
            kind,
            filter,
            antialias,
            terms: task.colours.last_matrix(false).terms,
            is_normalised: task.normalisation.is_some(),
            is_src_aligned: src.is_aligned(),
            dst_misalignments: choices::misalignments(std::slice::from_ref(task)),
            made: made.clone(),
            jobs,
        }
    }
}
