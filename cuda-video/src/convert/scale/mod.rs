//! Plans a launch of `kernels/scale/`. docs/kernels.md defines the terms.

mod arrangement;
mod choices;
mod filtering;
mod shape;
mod tuning;

use std::ops::Range;

use bytemuck::Zeroable;

use super::task::Task;
use crate::program::abi::{Pass, ScaleChoices, ScaleJob, ScaleParameter};
use crate::program::{Cache, Gpu, Jobs, Plan, SCALE};
use crate::sync::Mutex;
use arrangement::{Arrangement, Changes, Key};
use tuning::TUNING;

const MAX_ARRANGEMENTS: usize = 8;

/// The range of passes in each launch that `task` needs: 0 is luma's pass, and 1 chroma's. Blending chroma reads the
/// destination's old alpha, so if the luma pass overwrites that alpha, chroma goes first in a launch of its own.
pub(super) fn launches(task: &Task<'_>) -> &'static [Range<usize>] {
    let format = task.dst.info.format();
    match task.is_blended() && format.is_subsampled() && format.has_alpha() {
        true => &[1..2, 0..1],
        false => std::slice::from_ref(&(0..2)),
    }
}

/// Plans one GPU's launches. It keeps the arrangements of recent single tasks, since programs that convert one
/// frame per call tend to repeat a few geometries.
#[derive(Default)]
pub(super) struct Planner(Mutex<Cache<Key, Arrangement, MAX_ARRANGEMENTS>>);

impl Planner {
    /// Plans one launch for tasks of one kind. `made` is its range of passes, from [`launches`]. `overlap` is how
    /// many single launches are likely to share the GPU.
    pub(super) fn plan<'t, 'a>(
        &self,
        tasks: &'t [Task<'a>],
        made: &Range<usize>,
        gpu: Gpu,
        overlap: usize,
    ) -> Plan<ScaleChoices, ScaleParameter, impl Jobs<ScaleParameter> + use<'t, 'a>> {
        // A batch is always a barrier.
        let jobs = match tasks.len() {
            1 => overlap.min(TUNING.overlapping_launches),
            jobs => jobs,
        };
        let arrange = || Arrangement::new(tasks, made, gpu, jobs);
        let (Arrangement { choices, first, size }, changes) = match tasks {
            [task] => (self.recall(Key::new(task, made, jobs), || arrange().0), Changes::default()),
            _ => arrange(),
        };
        let (passes, is_recoloured) = (pass_count(&tasks[0]), choices.colour.src_transfers != 0);
        let mut parameter = ScaleParameter::zeroed();
        parameter.job.passes = first;
        let mut next = 0;
        Plan {
            program: &SCALE,
            choices,
            parameter,
            jobs: move |index: usize, ScaleParameter { job, .. }: &mut ScaleParameter| {
                if changes.indices.get(next) == Some(&index) {
                    job.passes[..passes]
                        .copy_from_slice(&changes.passes[next * passes..][..passes]);
                    next += 1;
                }
                fill_in(job, &tasks[index], is_recoloured);
            },
            job_bytes: match is_recoloured {
                true => size_of::<ScaleJob>(),
                false if tasks[0].is_blended() => std::mem::offset_of!(ScaleJob, recolouring),
                false => std::mem::offset_of!(ScaleJob, passes) + passes * size_of::<Pass>(),
            },
            size,
        }
    }

    /// The arrangement that is kept for `key`, or else the one from `arrange`, which is then kept.
    fn recall(&self, key: Key, arrange: impl Fn() -> Arrangement) -> Arrangement {
        if let Some(&known) = self.0.lock().get(|known| *known == key) {
            debug_assert!(known == arrange(), "the key lacks something that planning reads");
            return known;
        }
        let arrangement = arrange();
        let _evicted = self.0.lock().insert(key, arrangement);
        arrangement
    }
}

/// How many passes a task has: two if its destination's chroma has a grid of its own.
fn pass_count(task: &Task<'_>) -> usize {
    1 + usize::from(task.dst.info.format().is_subsampled())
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
