//! What the plans of the two scalers have in common: see `kernels/job.cuh`.

use bytemuck::{Pod, Zeroable};

use super::abi::{self, TILE};
use super::axis::{Grid, WholeWeights};
use super::colours::Mixing;
use super::kernel;
use super::launcher::Plan;
use super::task::Task;
use crate::Format;

/// A bit for each channel that can be subsampled.
pub(super) const CHROMA: u8 = 0b0110;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Choices {
    pub(super) lobes: u32,
    pub(super) transposed: bool,
    normalised: bool,
    pub(super) recoloured: bool,
    pub(super) terms: u16,
    /// A bit for each of the source's channels that the luma pass needs, and the chroma pass.
    pub(super) channels: [u8; 2],
}

impl Choices {
    /// The tasks are of one kind.
    pub(super) fn new(tasks: &[Task<'_>]) -> Self {
        let (kind, [src, dst]) = (tasks[0].kind(), tasks[0].formats());
        let recoloured = tasks.iter().any(|task| task.colours.direct.is_none());
        let terms = tasks.iter().fold(0, |all, task| all | mixing(task, recoloured).terms);
        let needed_by = |rows: &[u16]| match recoloured {
            true => (1 << src.channels().count()) - 1,
            false => rows.iter().fold(0, |all, row| all | (terms >> (4 * row)) as u8 & 0xF),
        };
        Self {
            lobes: kind.lobes,
            transposed: kind.transposed,
            normalised: tasks[0].normalisation.is_some(),
            recoloured,
            terms,
            channels: match dst.is_subsampled() {
                true => [needed_by(&[0, 3]), needed_by(&[1, 2])],
                false => [needed_by(&[0, 1, 2, 3]), 0],
            },
        }
    }

    pub(super) fn values(self) -> Vec<(&'static str, i32)> {
        vec![
            ("LOBES", self.lobes.cast_signed()),
            ("TRANSPOSED", self.transposed.into()),
            ("NORMALISED", self.normalised.into()),
            ("TERMS", self.terms.into()),
        ]
    }

    /// Whether weights of 16 bits will do. They are exact for trapezoids, and otherwise close enough for a
    /// result in bytes; but the last chroma of 4:1:1 can lie so far outside that its lobes nearly cancel.
    pub(super) fn can_round(self, dst: Format) -> bool {
        self.lobes == 1 || (dst.depth() == 8 && dst.subsampling().0 <= 2 && !self.recoloured)
    }

    pub(super) fn output(self, task: &Task<'_>) -> abi::Output {
        abi::Output {
            surface: Zeroable::zeroed(),
            matrix: mixing(task, self.recoloured).matrix,
            padding: task.colours.padding,
            normalisation: task.normalisation.unwrap_or_default(),
        }
    }

    /// The task's passes, with no blocks yet; the second is empty unless chroma is subsampled.
    pub(super) fn passes(self, task: &Task<'_>, whole: WholeWeights) -> [abi::Pass; 2] {
        let ([src, dst], hows) = (task.formats(), [0, 1].map(|axis| task.resampling(axis)));
        let (from, to) = (Grid::all(&task.src.info), Grid::all(&task.dst.info));
        let mut passes = [abi::Pass::zeroed(); 2];
        for (index, pass) in
            passes.iter_mut().enumerate().take(1 + usize::from(dst.is_subsampled()))
        {
            let chroma = if src.is_subsampled() { self.channels[index] & CHROMA } else { 0 };
            pass.grids = match src.is_in_pairs() {
                true => 0b11,
                false => u32::from(self.channels[index] != chroma) | u32::from(chroma != 0) << 1,
            };
            for (axis, how) in hows.iter().enumerate() {
                let turned = axis ^ usize::from(self.transposed);
                let (to, pixels) = (to[index][turned], task.mapping.target.span(turned).1);
                // At an odd width, the last pair's second luma sample repeats its first.
                let extra =
                    u32::from(index == 0 && turned == 0 && dst.is_in_pairs()) * (pixels % 2);
                let (start, len) = how.to;
                pass.size[axis] = pixels.div_ceil(to.step) + extra;
                pass.picture[axis] = [
                    start / to.step,
                    len.div_ceil(to.step) + if start + len == pixels { extra } else { 0 },
                ];
                for grid in pass.grids() {
                    pass.axes[grid][axis] = how.axis(from[grid][axis], to, whole);
                }
            }
        }
        passes
    }
}

fn mixing(task: &Task<'_>, recoloured: bool) -> Mixing {
    task.colours.direct.filter(|_| !recoloured).unwrap_or(task.colours.recolouring.1)
}

impl abi::Pass {
    /// Those of the source's that it reads.
    pub(super) fn grids(&self) -> impl Iterator<Item = usize> + Clone + use<> {
        let bits = self.grids;
        (0..2).filter(move |grid| bits >> grid & 1 != 0)
    }
}

/// The sizes that a pass's blocks may have.
#[derive(Clone, Copy, Default)]
pub(super) struct Room {
    pub(super) width: u32,
    /// A shorter block would take as long.
    pub(super) shortest: u32,
    pub(super) tallest: u32,
    /// The rows that a block makes at a time.
    pub(super) band: u32,
    /// Heights above this are a multiple of it.
    pub(super) step: u32,
}

/// Chooses the height of a launch's blocks. Tall ones share their columns' taps, but the GPU runs them in
/// waves, and the last should be nearly full.
pub(super) struct Sharing {
    wave: u32,
    jobs: u32,
    /// As the first job would have it.
    height: Option<u32>,
}

impl Sharing {
    /// The GPU runs `wave` blocks at once.
    pub(super) fn new(wave: u32, jobs: usize) -> Self {
        Self { wave, jobs: jobs as u32, height: None }
    }

    pub(super) fn share_out(&mut self, passes: &mut [abi::Pass; 2], rooms: [Room; 2]) {
        for (pass, room) in passes.iter_mut().zip(rooms) {
            (pass.block_size[0], pass.blocks_across) =
                (room.width, pass.size[0].div_ceil(room.width));
        }
        let height = self.height.unwrap_or_else(|| self.best_height(passes, rooms));
        self.height = Some(height);
        for (index, (pass, room)) in passes.iter_mut().zip(rooms).enumerate() {
            pass.block_size[1] = room.height(height, index);
            pass.blocks = pass.blocks_across * pass.size[1].div_ceil(pass.block_size[1]);
        }
    }

    fn best_height(&self, passes: &[abi::Pass; 2], rooms: [Room; 2]) -> u32 {
        let Room { shortest, tallest, band, step, .. } = rooms[0];
        let ratio =
            passes[0].grids().map(|grid| passes[0].axes[grid][1].ratio()).fold(1.0, f32::max);
        let cost = |&height: &u32| {
            let blocks = |index: usize| {
                passes[index].blocks_across
                    * passes[index].size[1].div_ceil(rooms[index].height(height, index))
            };
            let waves = (u64::from(blocks(0) + blocks(1)) * u64::from(self.jobs))
                .div_ceil(self.wave.into());
            // Rows read, rows made, and the start, which takes about as long as two bands are made in.
            waves * u64::from((height as f32 * ratio) as u32 + height.max(band) + 2 * band)
        };
        let heights = [TILE, 2 * TILE, 4 * TILE]
            .into_iter()
            .filter(|&it| it < step)
            .chain((step..=tallest).step_by(step as usize));
        heights.filter(|&it| it >= shortest).min_by_key(cost).unwrap_or(tallest)
    }
}

impl Room {
    /// A block of chroma makes two channels, so it gets half the rows.
    fn height(self, wanted: u32, pass: usize) -> u32 {
        let height =
            (wanted >> pass).next_multiple_of(if wanted > self.step { self.step } else { TILE });
        height.clamp(self.shortest, self.tallest)
    }
}

/// None if any task has no job. `place` gives a job the addresses of a task's source.
pub(super) fn plan<Own: Pod>(
    choices: kernel::Choices,
    tasks: &[Task<'_>],
    mut job_of: impl FnMut(&Task<'_>) -> Option<abi::Job<Own>>,
    place: impl Fn(&mut Own, &Task<'_>),
) -> Option<Plan<abi::Launch<Own>>> {
    let listed = if tasks.len() > 1 { tasks.len() } else { 0 };
    let mut plan = Plan {
        choices,
        parameter: abi::Launch::zeroed(),
        list: Vec::with_capacity(listed * size_of::<abi::Job<Own>>()),
        set_list: |parameter, address| parameter.jobs = address,
        grid: [1; 2],
    };
    for alike in tasks.chunk_by(Task::is_like) {
        let abi::Job { mut output, passes, mut own } = job_of(&alike[0])?;
        plan.grid[0] = plan.grid[0].max(passes[0].blocks + passes[1].blocks);
        for task in alike {
            output.surface = task.dst.surface;
            place(&mut own, task);
            match listed {
                0 => plan.parameter.job = abi::Job { output, passes, own },
                _ => plan.list.extend_from_slice(bytemuck::bytes_of(&abi::Job {
                    output,
                    passes,
                    own,
                })),
            }
        }
    }
    Some(plan)
}
