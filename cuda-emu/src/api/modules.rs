//! Modules and launches. PTX is never run: an entry stands for the host kernel of the same name.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::Arc;

use cuda_sys::{
    CUfunction, CUfunction_attribute, CUjit_option, CUlaunchAttributeID, CUlaunchConfig, CUmodule,
    CUresult, CUstream,
};

use super::Out;
use crate::clock::Clock;
use crate::kernel::{Constants, Kernel, Launch};
use crate::state::{Handle, Module, Outcome, State, misuse, stale};
use crate::work::Work;

const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
const MAX_BLOCK_THREADS: u32 = 1024;
const OVERLAP_CAPABILITY: (u8, u8) = (9, 0);
const DEFAULT_SHARED_BYTES: c_int = 48 << 10;

fn constants_of(ptx: &str) -> Constants {
    let comment = ptx.lines().next().and_then(|line| line.strip_prefix("//")).unwrap_or_default();
    comment.split_whitespace().map_while(|word| word.parse().ok()).collect()
}

/// The compute capability in the PTX's `.target` directive.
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

    /// The module of `function`, and the host kernel that it stands for.
    fn function(&self, function: CUfunction) -> Outcome<(Handle, &'static Kernel)> {
        let found = self.modules.iter().find_map(|(&handle, module)| {
            let own = module.functions.iter().find(|(it, _)| *it == function.addr());
            own.map(|&(_, kernel)| (handle, kernel))
        });
        found.ok_or_else(|| stale("function"))
    }

    /// A kernel's static `__shared__` variables live in host memory, so their size is reported as zero.
    pub(super) fn cuFuncGetAttribute(
        &self,
        value: Out<c_int>,
        attribute: CUfunction_attribute,
        function: CUfunction,
    ) -> Outcome {
        let module = self.module(self.function(function)?.0 as CUmodule)?;
        value.set(match attribute {
            CUfunction_attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES => 0,
            CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => {
                module.allowed_shared_bytes
            }
            _ => return Err(CUresult::CUDA_ERROR_NOT_SUPPORTED.into()),
        })
    }

    pub(super) fn cuFuncSetAttribute(
        &mut self,
        function: CUfunction,
        attribute: CUfunction_attribute,
        value: c_int,
    ) -> Outcome {
        if attribute != CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES {
            return Err(CUresult::CUDA_ERROR_NOT_SUPPORTED.into());
        }
        if value > self.shared_memory().1 {
            return Err(CUresult::CUDA_ERROR_INVALID_VALUE.into());
        }
        let (module, _) = self.function(function)?;
        self.modules.entry(module).and_modify(|module| module.allowed_shared_bytes = value);
        Ok(())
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
                allowed_shared_bytes: DEFAULT_SHARED_BYTES,
                used_shared_bytes: 0,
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
        shared_bytes: c_uint,
        stream: CUstream,
        parameters: *mut *mut c_void,
        _extra: *mut *mut c_void,
    ) -> Outcome {
        let shape = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z], shared_bytes);
        // SAFETY: by this function's contract.
        unsafe { self.launch(function, shape, stream, parameters, false) }
    }

    /// # Safety
    ///
    /// As for `cuLaunchKernel`, and `config` and its attributes can be read.
    pub(super) unsafe fn cuLaunchKernelEx(
        &mut self,
        config: *const CUlaunchConfig,
        function: CUfunction,
        parameters: *mut *mut c_void,
        _extra: *mut *mut c_void,
    ) -> Outcome {
        // SAFETY: by this function's contract.
        let it = unsafe { &*config };
        let mut overlaps = false;
        for index in 0..it.numAttrs as usize {
            // SAFETY: by this function's contract.
            let attribute = unsafe { &*it.attrs.add(index) };
            if attribute.id
                != CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
                || self.config.capability < OVERLAP_CAPABILITY
            {
                return Err(CUresult::CUDA_ERROR_NOT_SUPPORTED.into());
            }
            // SAFETY: the id names this member.
            overlaps = unsafe { attribute.value.programmaticStreamSerializationAllowed } != 0;
        }
        let grid = [it.gridDimX, it.gridDimY, it.gridDimZ];
        let shape = (grid, [it.blockDimX, it.blockDimY, it.blockDimZ], it.sharedMemBytes);
        // SAFETY: by this function's contract.
        unsafe { self.launch(function, shape, it.hStream, parameters, overlaps) }
    }

    /// # Safety
    ///
    /// As for `cuLaunchKernel`.
    unsafe fn launch(
        &mut self,
        function: CUfunction,
        (grid, block, shared_bytes): ([u32; 3], [u32; 3], u32),
        stream: CUstream,
        parameters: *mut *mut c_void,
        overlaps: bool,
    ) -> Outcome {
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
        let (module, kernel) = self.function(function)?;
        if shared_bytes.cast_signed() > self.module(module as CUmodule)?.allowed_shared_bytes {
            let violation =
                format!("the kernel has not been allowed {shared_bytes} bytes of shared memory");
            return Err(misuse(CUresult::CUDA_ERROR_INVALID_VALUE, violation));
        }
        let constants = Arc::clone(&self.module(module as CUmodule)?.constants);
        if size_of_val(&constants[..]) != kernel.constant_bytes {
            let violation =
                format!("the PTX does not start with the constants of {}", kernel.name());
            return Err(misuse(CUresult::CUDA_ERROR_INVALID_PTX, violation));
        }
        // SAFETY: by this function's contract.
        let parameter =
            unsafe { std::slice::from_raw_parts((*parameters).cast(), kernel.parameter_bytes) }
                .to_vec();

        let launch = Launch {
            kernel,
            constants,
            grid,
            block,
            shared_bytes: shared_bytes as usize,
            parameter,
            overlaps,
        };
        let moment = self.enqueue(self.stream(stream)?, Work::Launch(launch));
        *self.launches.entry(kernel.name()).or_default() += 1;
        self.modules.entry(module).and_modify(|module| {
            module.launches.add(moment);
            module.used_shared_bytes = module.used_shared_bytes.max(shared_bytes);
        });
        Ok(())
    }
}
