//! Modules and launches. PTX is never run: an entry stands for the host kernel of the same name.

use std::ffi::{CStr, c_char, c_uint, c_void};
use std::sync::Arc;

use cuda_sys::{CUfunction, CUjit_option, CUmodule, CUresult, CUstream};

use super::Out;
use crate::clock::Clock;
use crate::kernel::{Constants, Launch};
use crate::state::{Module, Outcome, State, misuse, stale};
use crate::work::Work;

const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
const MAX_BLOCK_THREADS: u32 = 1024;

fn constants_of(ptx: &str) -> Constants {
    let comment = ptx.lines().next().and_then(|line| line.strip_prefix("//")).unwrap_or_default();
    let pairs = comment.split_whitespace().filter_map(|word| word.split_once('='));
    pairs.filter_map(|(name, value)| Some((name.to_owned(), value.parse().ok()?))).collect()
}

/// The compute capability of its `.target`.
fn target_of(ptx: &str) -> Option<(u8, u8)> {
    let name = ptx.lines().find_map(|line| line.strip_prefix(".target sm_"))?;
    let number: u8 = name.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok()?;
    Some((number / 10, number % 10))
}

impl State {
    fn module(&self, module: CUmodule) -> Outcome<&Module> {
        let module = self.modules.get(&module.addr()).ok_or_else(|| stale("module"))?;
        self.require_current(module.context, "module").map(|()| module)
    }

    /// # Safety
    ///
    /// `image` ends in a zero byte.
    pub(super) unsafe fn cuModuleLoadDataEx(
        &mut self,
        module: Out<CUmodule>,
        image: *const c_void,
        _option_count: c_uint,
        _options: *mut CUjit_option,
        _values: *mut *mut c_void,
    ) -> Outcome {
        let context = self.current_context()?;
        // SAFETY: by this function's contract.
        let ptx = unsafe { CStr::from_ptr(image.cast()) }.to_string_lossy();
        let kernels = self.kernels.clone().into_iter();
        let known = kernels.filter(|kernel| ptx.contains(&format!(".entry {}(", kernel.name())));
        let functions: Vec<_> = known.map(|kernel| (self.new_handle(), kernel)).collect();
        if functions.is_empty() {
            return Err(CUresult::CUDA_ERROR_NOT_SUPPORTED.into());
        }
        if let Some((major, minor)) = target_of(&ptx).filter(|&it| it > self.config.capability) {
            let violation = format!("PTX for sm_{major}{minor} was loaded on an older GPU");
            return Err(misuse(CUresult::CUDA_ERROR_INVALID_PTX, violation));
        }
        let (handle, constants) = (self.new_handle(), Arc::new(constants_of(&ptx)));
        self.modules.insert(
            handle,
            Module {
                context,
                ptx: ptx.into_owned(),
                constants,
                functions,
                launches: Clock::default(),
            },
        );
        module.set(handle as CUmodule)
    }

    pub(super) fn cuModuleUnload(&mut self, module: CUmodule) -> Outcome {
        if !self.host.covers_all(&self.module(module)?.launches) {
            self.report("a module was unloaded without waiting for its kernels".into());
        }
        self.modules.remove(&module.addr());
        Ok(())
    }

    /// # Safety
    ///
    /// `name` ends in a zero byte.
    pub(super) unsafe fn cuModuleGetFunction(
        &self,
        function: Out<CUfunction>,
        module: CUmodule,
        name: *const c_char,
    ) -> Outcome {
        // SAFETY: by this function's contract.
        let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
        let found = self.module(module)?.functions.iter().find(|(_, kernel)| kernel.name() == name);
        function.set(found.ok_or(CUresult::CUDA_ERROR_NOT_FOUND)?.0 as CUfunction)
    }

    /// # Safety
    ///
    /// `parameters` holds one pointer, to the kernel's parameter.
    #[allow(clippy::too_many_arguments)]
    pub(super) unsafe fn cuLaunchKernel(
        &mut self,
        function: CUfunction,
        grid_x: c_uint,
        grid_y: c_uint,
        grid_z: c_uint,
        block_x: c_uint,
        block_y: c_uint,
        block_z: c_uint,
        _shared_bytes: c_uint,
        stream: CUstream,
        parameters: *mut *mut c_void,
        _extra: *mut *mut c_void,
    ) -> Outcome {
        let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        let within = |size: [u32; 3], most: [u32; 3]| {
            size.iter().zip(most).all(|(n, most)| (1..=most).contains(n))
        };
        if !within(grid, MAX_GRID)
            || !within(block, MAX_BLOCK)
            || block.iter().product::<u32>() > MAX_BLOCK_THREADS
        {
            let violation =
                format!("no GPU can launch a grid of {grid:?} blocks of {block:?} threads");
            return Err(misuse(CUresult::CUDA_ERROR_INVALID_VALUE, violation));
        }
        let found = self.modules.iter().find_map(|(&handle, module)| {
            module
                .functions
                .iter()
                .find(|(it, _)| *it == function.addr())
                .map(|&(_, kernel)| (handle, kernel))
        });
        let (module, kernel) = found.ok_or_else(|| stale("function"))?;
        let constants = Arc::clone(&self.module(module as CUmodule)?.constants);
        // SAFETY: by this function's contract.
        let parameter =
            unsafe { std::slice::from_raw_parts((*parameters).cast(), kernel.parameter_bytes) }
                .to_vec();

        let launch = Launch { kernel, constants, grid, block, parameter };
        let moment = self.enqueue(self.stream(stream)?, Work::Launch(launch));
        *self.launches.entry(kernel.name()).or_default() += 1;
        self.modules.entry(module).and_modify(|module| module.launches.add(moment));
        Ok(())
    }
}
