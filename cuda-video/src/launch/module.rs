//! Modules that are loaded in a context, and their kernels.

use std::ffi::CString;
use std::fmt;
use std::sync::Arc;

use cuda_sys::{CUfunction, CUmodule};

use super::Launch;
use crate::driver::{Function, RawModule};
use crate::frame::{Access, Fences, Tracked};
use crate::sync::Mutex;
use crate::{Context, Cubin, Error, Result};

/// Kernels that are loaded in a context. Clones share them, and the last drop waits for their work.
///
/// ```no_run
/// # use cuda_video::{Context, Module};
/// # let gpu = Context::primary(0)?;
/// let ptx = ".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry idle() { ret; }";
/// let module = Module::from_ptx(&gpu, ptx)?;
/// assert!(module.kernel("idle").is_ok());
/// # Ok::<(), cuda_video::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "CUmodule")]
pub struct Module(Arc<Loaded>);

struct Loaded {
    // Declared before `raw`, so that dropping it waits for the launches before the module is unloaded.
    launches: Mutex<Fences>,
    raw: RawModule,
}

impl Module {
    /// Has the driver compile `ptx`, and loads the result.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the text is not valid PTX; the message holds the
    /// compiler's log. [`Unsupported`](crate::ErrorKind::Unsupported) if the PTX is newer than the driver, or the
    /// driver is the emulator.
    pub fn from_ptx(context: &Context, ptx: &str) -> Result<Self> {
        // The driver tells a binary by its first bytes, and then trusts the sizes in it.
        let text = CString::new(ptx).ok().filter(|_| ptx.trim_start().starts_with(['/', '.', '#']));
        let text = text.ok_or_else(|| Error::invalid("that is not PTX"))?;
        // SAFETY: the image is text, and ends in a zero.
        unsafe { RawModule::load(context, text.as_bytes_with_nul()) }.map(Self::new)
    }

    /// Loads machine code that was compiled for the context's device.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if `cubin` was compiled for another architecture, or
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the driver rejects the image.
    pub fn from_cubin(context: &Context, cubin: &Cubin) -> Result<Self> {
        // SAFETY: a `Cubin` is from NVRTC, or keeps the contract of `Cubin::from_bytes`.
        unsafe { RawModule::load(context, cubin.as_bytes()) }.map(Self::new)
    }

    fn new(raw: RawModule) -> Self {
        Self(Arc::new(Loaded { launches: Mutex::default(), raw }))
    }

    /// Looks up a kernel by name. A C++ kernel's name is mangled unless it is `extern "C"`.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the module has no such kernel.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let entry =
            CString::new(name).map_err(|_| Error::invalid("a kernel's name holds a zero byte"))?;
        let function = self.0.raw.function(&entry);
        let function = function.map_err(|error| {
            error.with_detail(&format!("Is there an `extern \"C\"` kernel named `{name}`?"))
        })?;
        Ok(Kernel { module: self.clone(), function })
    }

    /// The context that the module is loaded in.
    pub fn context(&self) -> &Context {
        self.0.raw.context()
    }

    /// The driver's handle, valid while this module, a clone or one of its kernels lives.
    pub fn as_raw(&self) -> CUmodule {
        self.0.raw.as_raw()
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("context", self.context()).finish_non_exhaustive()
    }
}

/// One kernel, which keeps its module loaded. [`Launch`] shows how to pass frames to it.
///
/// ```no_run
/// # use cuda_video::{Compiler, Context, Module, Source, Stream};
/// # let gpu = Context::primary(0)?;
/// # let stream = Stream::new(&gpu)?;
/// let code = r#"extern "C" __global__ void idle() {}"#;
/// let cubin = Compiler::load()?.compile_cubin(Source { code, ..Source::default() }, gpu.device())?;
/// let idle = Module::from_cubin(&gpu, &cubin)?.kernel("idle")?;
/// assert!(idle.max_shared_memory()? >= 48 << 10);
/// // SAFETY: the kernel has no parameters, and touches no memory.
/// unsafe { idle.launch([1, 1, 1], [32, 1, 1]).queue(&stream) }?;
/// # Ok::<(), cuda_video::Error>(())
/// ```
#[derive(Clone, Debug)]
#[doc(alias = "CUfunction")]
pub struct Kernel {
    pub(super) module: Module,
    pub(crate) function: Function,
}

impl Kernel {
    /// Begins a launch of `grid` blocks of `block` threads.
    pub fn launch(&self, grid: [u32; 3], block: [u32; 3]) -> Launch<'_> {
        Launch::new(self, grid, block)
    }

    /// The most bytes that [`Launch::shared_memory`] can give this kernel: what this GPU has for a block, less the
    /// kernel's own `__shared__` variables.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn max_shared_memory(&self) -> Result<u32> {
        self.module.0.raw.max_shared_memory(self.function)
    }

    /// The driver's handle, as for an occupancy query. It is valid while the kernel's module is loaded.
    /// Unloading does not wait for launches that were made with the handle alone.
    pub fn as_raw(&self) -> CUfunction {
        self.function.as_raw()
    }

    pub(crate) fn allow_shared_memory(&self, bytes: u32) -> Result<()> {
        self.module.0.raw.allow_shared_memory(self.function, bytes)
    }

    pub(crate) fn tracked(&self) -> (&dyn Tracked, Access) {
        (&self.module.0.launches, Access::Read)
    }
}
