//! Launches plans, and caches their compiled kernels and their buffers of jobs.

use std::sync::OnceLock;

use bytemuck::Pod;

use super::abi::JobList;
use super::cache::Cache;
use super::gpu::Gpu;
use super::lists::Lists;
use super::table::Program;
use crate::driver::{Context, LaunchSize, Queue};
use crate::error::Result;
use crate::frame::{Access, Storage, Tracked, submit};
use crate::launch::Kernel;
use crate::sync::Mutex;

const MAX_KERNELS: usize = 64;

/// One kernel launch, with a `blockIdx.z` for each job. The *choices* `C` are compiled in, and the parameter `P` is
/// passed at run time.
pub(crate) struct Plan<C: 'static, P: 'static, J> {
    pub(crate) program: &'static Program<C, P>,
    pub(crate) choices: C,
    /// The kernel's parameter: a [`JobList`], which the launcher fills in, and then room for one job.
    pub(crate) parameter: P,
    pub(crate) jobs: J,
    /// How many bytes at the start of a job the kernel reads. The rest is not uploaded.
    pub(crate) job_bytes: usize,
    pub(crate) size: LaunchSize,
}

/// Writes the job with the given index into the parameter. It is called once for each job, in order.
pub(crate) trait Jobs<P>: FnMut(usize, &mut P) {}

impl<P, F: FnMut(usize, &mut P)> Jobs<P> for F {}

/// A compiled kernel's key in the cache: its entry's name, and its choices as 32-bit words.
type Specialisation = (&'static str, Box<[i32]>);

pub(crate) struct Launcher {
    context: Context,
    gpu: OnceLock<Gpu>,
    kernels: Mutex<Cache<Specialisation, Kernel, MAX_KERNELS>>,
    lists: Lists,
}

impl Launcher {
    pub(crate) fn new(context: &Context) -> Self {
        let (gpu, kernels, lists) = Default::default();
        Self { context: context.clone(), gpu, kernels, lists }
    }

    #[cfg(feature = "emulator")]
    pub(crate) fn as_on_turing(context: &Context) -> Result<Self> {
        Ok(Self { gpu: Gpu::of(context.device())?.as_turing().into(), ..Self::new(context) })
    }

    pub(crate) fn context(&self) -> &Context {
        &self.context
    }

    pub(crate) fn gpu(&self) -> Result<Gpu> {
        if let Some(&gpu) = self.gpu.get() {
            return Ok(gpu);
        }
        let gpu = Gpu::of(self.context.device())?;
        Ok(*self.gpu.get_or_init(|| gpu))
    }

    /// # Safety
    ///
    /// The plan's kernel uses only the memory of `uses`, as they say, and no two of its jobs write the same
    /// bytes. The caller has borrowed all that it writes exclusively.
    pub(crate) unsafe fn launch<'a, C: Pod, P: Pod>(
        &self,
        queue: &Queue<'_>,
        plan: &mut Plan<C, P, impl Jobs<P>>,
        uses: impl Iterator<Item = (&'a Storage, Access)> + Clone,
    ) -> Result<()> {
        let can_overlap = self.gpu()?.can_overlap();
        let kernel = self.kernel(plan.program, &plan.choices)?;
        let list = self.list(plan)?;
        let header = JobList {
            address: list.as_ref().map_or(0, Storage::address),
            stride: plan.job_bytes as u64,
        };
        let parameter = bytemuck::bytes_of_mut(&mut plan.parameter);
        parameter[..size_of::<JobList>()].copy_from_slice(bytemuck::bytes_of(&header));

        let listed = list.iter().map(|list| (list, Access::Read));
        let memory = listed.chain(uses.map(|(storage, access)| (storage as &Storage, access)));
        let tracked = memory.clone().map(|(storage, access)| (storage as &dyn Tracked, access));
        let launched = submit(queue, tracked.chain([kernel.tracked()]), || {
            let is_independent = |horizon| {
                can_overlap && memory.clone().all(|(it, access)| it.is_settled(horizon, access))
            };
            // SAFETY: by this function's contract, and `submit` orders the kernel and keeps alive all that it uses.
            // Every kernel in the table holds an `Overlap`, and the fences tell of all work on its memory.
            unsafe {
                queue.launch_overlapping(
                    kernel.function,
                    plan.size,
                    &[parameter.as_ptr().cast()],
                    is_independent,
                )
            }
        });
        list.into_iter().for_each(|list| self.lists.recycle(list));
        launched
    }

    /// Uploads the plan's jobs to a device buffer, as a kernel's parameters are limited to 4 KiB. A single job stays in
    /// the parameter, and this returns None.
    fn list<C, P: Pod>(&self, plan: &mut Plan<C, P, impl Jobs<P>>) -> Result<Option<Storage>> {
        let Plan { parameter, jobs, job_bytes, size: LaunchSize { grid: [.., count], .. }, .. } =
            plan;
        if *count == 1 {
            jobs(0, parameter);
            return Ok(None);
        }
        let fill = |list: &mut [u8]| {
            for (index, place) in list.chunks_exact_mut(*job_bytes).enumerate() {
                jobs(index, parameter);
                place.copy_from_slice(
                    &bytemuck::bytes_of(parameter)[size_of::<JobList>()..][..*job_bytes],
                );
            }
        };
        self.lists.fill(&self.context, *count as usize * *job_bytes, fill).map(Some)
    }

    /// The kernel for `choices`, from the cache or newly compiled. No lock is held while it compiles, so that other
    /// threads' launches go on.
    fn kernel<C: Pod, P>(&self, program: &Program<C, P>, choices: &C) -> Result<Kernel> {
        let words: &[i32] = bytemuck::cast_slice(std::slice::from_ref(choices));
        let known =
            self.kernels.lock().get(|key| key.0 == program.entry && *key.1 == *words).cloned();
        known.map_or_else(
            || {
                let kernel = program.load(&self.context, words)?;
                let _evicted =
                    self.kernels.lock().insert((program.entry, words.into()), kernel.clone());
                Ok(kernel)
            },
            Ok,
        )
    }
}
