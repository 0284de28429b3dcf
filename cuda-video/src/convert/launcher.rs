//! Sorts tasks into launches, and keeps what is worth keeping between them.

use std::sync::OnceLock;

use bytemuck::Pod;

use super::abi::{WARP, WARPS};
use super::buffers::Buffers;
use super::cache::Cache;
use super::colours::{Colours, Palette};
use super::kernel::{Choices, Specialisation};
use super::task::Task;
use super::{same_size, scale, scale_bytes};
use crate::driver::Queue;
use crate::frame::{Access, Storage, Tracked, queue_for, submit};
use crate::sync::Mutex;
use crate::{Context, Kernel, Result, Stream, Version};

const MAX_PALETTES: usize = 64;
const MAX_KERNELS: usize = 64;

/// One launch, with a layer of the grid for each task.
pub(super) struct Plan<P> {
    pub(super) choices: Choices,
    pub(super) parameter: P,
    /// Parameters end at 4 KiB, so several tasks are described here instead.
    pub(super) list: Vec<u8>,
    /// Where the parameter says that the list is on the device.
    pub(super) set_list: fn(&mut P, u64),
    pub(super) grid: [u32; 2],
}

#[derive(Clone, Copy)]
pub(super) struct Gpu {
    pub(super) capability: Version,
    pub(super) multiprocessors: u32,
}

pub(super) struct Launcher {
    pub(super) context: Context,
    gpu: OnceLock<Gpu>,
    colours: Mutex<Cache<Palette, Colours, MAX_PALETTES>>,
    kernels: Mutex<Cache<Specialisation, Kernel, MAX_KERNELS>>,
    lists: Buffers,
}

impl Launcher {
    pub(super) fn new(context: &Context) -> Self {
        let (gpu, colours, kernels, lists) = Default::default();
        Self { context: context.clone(), gpu, colours, kernels, lists }
    }

    pub(super) fn colours(&self, palette: &Palette) -> Colours {
        let cache = &mut *self.colours.lock();
        cache.get(palette).unwrap_or_else(|| {
            let colours = Colours::new(palette);
            let _evicted = cache.insert(*palette, colours);
            colours
        })
    }

    /// Queues one launch for each kind of task. No two tasks write the same pixels, and the caller has
    /// borrowed every destination exclusively.
    pub(super) fn run(&self, stream: &Stream, tasks: &mut [Task<'_>]) -> Result<()> {
        stream.context().require_same(&self.context, "converter")?;
        let queue =
            queue_for(stream, tasks.iter().flat_map(|task| [task.src.storage, task.dst.storage]))?;
        if !tasks.is_sorted_by_key(Task::kind) {
            tasks.sort_by_cached_key(Task::kind);
        }
        let gpu = self.gpu()?;
        tasks.chunk_by(|a, b| a.kind() == b.kind()).try_for_each(|tasks| {
            if let Some(plan) = same_size::plan(tasks) {
                self.launch(&queue, tasks, plan)
            } else if let Some(plan) = scale_bytes::plan(tasks, gpu) {
                self.launch(&queue, tasks, plan)
            } else {
                self.launch(&queue, tasks, scale::plan(tasks, gpu))
            }
        })
    }

    fn launch<P: Pod>(&self, queue: &Queue<'_>, tasks: &[Task<'_>], plan: Plan<P>) -> Result<()> {
        let Plan { choices, mut parameter, list, set_list, grid } = plan;
        let kernel = self.kernel(Specialisation { formats: tasks[0].formats(), choices })?;
        let list = (!list.is_empty()).then(|| self.lists.fill(&self.context, &list)).transpose()?;
        set_list(&mut parameter, list.as_ref().map_or(0, Storage::address));

        let sides = tasks
            .iter()
            .flat_map(|it| [(it.src.storage, Access::Read), (it.dst.storage, Access::Write)]);
        let memory = list.iter().map(|list| (list, Access::Read)).chain(sides);
        let uses = memory.map(|(storage, access)| (storage as &dyn Tracked, access));
        let launched = submit(queue, uses.chain([kernel.tracked()]), || {
            let (grid, parameter) = ([grid[0], grid[1], tasks.len() as u32], &raw const parameter);
            // SAFETY: the kernel was planned for these tasks, so it stays inside their planes, and
            // `submit` orders it and keeps alive all that it uses.
            unsafe { queue.launch(kernel.function, grid, [WARP, WARPS, 1], 0, &[parameter.cast()]) }
        });
        list.into_iter().for_each(|buffer| self.lists.recycle(buffer));
        launched
    }

    /// Compiles with no lock held, so that other threads' conversions go on meanwhile.
    fn kernel(&self, specialisation: Specialisation) -> Result<Kernel> {
        if let Some(kernel) = self.kernels.lock().get(&specialisation) {
            return Ok(kernel);
        }
        let kernel = specialisation.load(&self.context)?;
        let _evicted = self.kernels.lock().insert(specialisation, kernel.clone());
        Ok(kernel)
    }

    fn gpu(&self) -> Result<Gpu> {
        if let Some(&gpu) = self.gpu.get() {
            return Ok(gpu);
        }
        let device = self.context.device();
        let gpu = Gpu {
            capability: device.compute_capability()?,
            multiprocessors: device.multiprocessors()?,
        };
        Ok(*self.gpu.get_or_init(|| gpu))
    }
}
