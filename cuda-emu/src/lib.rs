//! A CUDA driver in software, for tests and for machines without a GPU.
//!
//! It is strict where a GPU is merely lucky. Stream work runs as late as it may, and the emulator
//! tracks what happens before what, so two conflicting accesses with no wait between them are
//! reported on every run. So are a wrong or missing current context, a stale handle, an access
//! outside an allocation, and a release of something still in use.
//!
//! ```
//! let emulator = cuda_emu::Emulator::new();
//! let cuda = emulator.api()?;
//! let mut address = 0;
//! // SAFETY: the emulator is alive, and the pointer is valid.
//! unsafe {
//!     cuda.cuInit(0);
//!     cuda.cuMemAlloc_v2(&mut address, 16);
//! }
//! assert_eq!(emulator.violations(), ["cuMemAlloc_v2: no context is current"]);
//! # Ok::<(), cuda_sys::LoadError>(())
//! ```

mod api;
mod block;
mod callbacks;
mod clock;
mod counting;
mod gl;
mod kernel;
mod memory;
mod slots;
mod state;
mod work;

use std::ffi::{CStr, c_void};
use std::fmt;
use std::sync::{Arc, MutexGuard};

use cuda_sys::{CUresult, DriverApi, LoadError};

pub use counting::CountingAllocator;
pub use kernel::Kernel;
use slots::Slot;
use state::State;

/// What the emulated machine has.
#[derive(Clone, Debug)]
pub struct Config {
    /// The number of devices. One by default.
    pub devices: usize,
    /// Each device's memory in bytes. 8 GiB by default.
    pub memory: usize,
    /// The devices' compute capability. 8.0 by default.
    pub capability: (u8, u8),
    /// Whether the devices can address each other's memory. They can by default.
    pub peer_access: bool,
    /// Whether the thread's OpenGL context counts as being on device 0. If so, it must be 4.5 or later
    /// and from EGL, as Mesa's is; its objects are copied at each map and unmap. Off by default.
    pub gl_interop: bool,
    /// Whether external semaphores can be imported. They order nothing, and only
    /// [record](Emulator::semaphore_calls) what they are given. Off by default.
    pub inert_semaphores: bool,
    /// Exports that the driver lacks. None by default.
    pub missing_exports: Vec<&'static str>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            devices: 1,
            memory: 8 << 30,
            capability: (8, 0),
            peer_access: true,
            gl_interop: false,
            inert_semaphores: false,
            missing_exports: Vec::new(),
        }
    }
}

/// One emulated driver, independent of all others. Clones share it.
///
/// At most 64 exist at once; creating another waits for one to be dropped. If none is for five seconds,
/// the new one has no functions, and [`api`](Self::api) says why.
#[derive(Clone)]
pub struct Emulator(Arc<Slot>);

impl Emulator {
    /// Creates a driver with one device.
    pub fn new() -> Self {
        Self::with_config(Config::default())
    }

    /// Creates a driver for the given machine.
    pub fn with_config(config: Config) -> Self {
        Self(Arc::new(Slot::claim(State::new(config))))
    }

    /// The driver's functions. Call them only while this emulator is alive.
    ///
    /// # Errors
    ///
    /// [`LoadError::Broken`] if too many emulators were alive when this one was made. [`LoadError::MissingSymbol`] if
    /// [`Config::missing_exports`] names a required function.
    pub fn api(&self) -> Result<DriverApi, LoadError> {
        if let Slot::Refused(_) = *self.0 {
            return Err(LoadError::Broken {
                name: "another emulator".into(),
                reason: format!("at most {} can be alive at once; drop one first", slots::COUNT),
            });
        }
        // SAFETY: `api::export` checks each signature against the table's as it is compiled.
        unsafe { DriverApi::from_fn(|name| self.export(name)) }
    }

    /// The address of one of the driver's functions, OpenGL's included, or null.
    pub fn export(&self, name: &CStr) -> *const c_void {
        let present =
            |name: &&str| self.with_state(|state| !state.config.missing_exports.contains(name));
        name.to_str().ok().filter(present).map_or(std::ptr::null(), |name| self.0.export(name))
    }

    /// Makes `kernel` stand for the PTX entry of the same name. Other PTX is "not supported".
    #[doc(hidden)]
    pub fn add_kernel(&self, kernel: &'static Kernel) {
        self.with_state(|state| {
            state.kernels.retain(|known| known.name() != kernel.name());
            state.kernels.push(kernel);
        });
    }

    /// How often the export `name` has been called.
    pub fn calls(&self, name: &str) -> u64 {
        self.with_state(|state| state.calls.get(name).copied().unwrap_or(0))
    }

    /// How often the kernel with this entry's name has been launched.
    pub fn launches(&self, kernel: &str) -> u64 {
        self.with_state(|state| state.launches.get(kernel).copied().unwrap_or(0))
    }

    /// The PTX of each module that is loaded, which a GPU's driver would have compiled, and the most dynamic
    /// shared memory that it has been launched with.
    #[doc(hidden)]
    pub fn loaded_ptx(&self) -> Vec<(String, u32)> {
        self.with_state(|state| {
            state.modules.values().map(|it| (it.ptx.clone(), it.used_shared_bytes)).collect()
        })
    }

    /// Makes one call fail with `code`: the one after `skip` more calls of the export `name`, or of
    /// any export if there is no name. A call that releases something still does so. With
    /// `CUDA_ERROR_ILLEGAL_ADDRESS`, the device is [lost](Self::lose_device) from then on.
    ///
    /// # Panics
    ///
    /// If `code` is `CUDA_SUCCESS`.
    pub fn fail_call(&self, name: Option<&'static str>, skip: u64, code: CUresult) {
        assert_ne!(code, CUresult::CUDA_SUCCESS, "a call that does nothing cannot succeed");
        self.with_state(|state| {
            state.planned_failure = Some(state::PlannedFailure { name, skip, code });
            state.failed_call = None;
        });
    }

    /// The export that the last [`fail_call`](Self::fail_call) made fail, once it has.
    pub fn failed_call(&self) -> Option<&'static str> {
        self.with_state(|state| state.failed_call)
    }

    /// The bytes of each struct that was given to signal or wait for a semaphore, in order. An import
    /// is there as five 64-bit words: its type, handle, name and flags, and the sum of what is reserved.
    #[doc(hidden)]
    pub fn semaphore_calls(&self) -> Vec<Vec<u8>> {
        self.with_state(|state| state.semaphore_calls.clone())
    }

    /// Acts as after a kernel's fault: from now on, allocating, queueing work and waiting fail, and
    /// callbacks get the error.
    pub fn lose_device(&self) {
        self.with_state(State::lose_device);
    }

    /// Runs all queued work, and lists every broken rule so far.
    pub fn violations(&self) -> Vec<String> {
        self.with_state(|state| {
            state.run_everything();
            state.violations.clone()
        })
    }

    /// Lists the contexts, allocations, streams, events and other objects that exist, one name for each.
    /// After everything has been dropped, these are leaks.
    pub fn live_objects(&self) -> Vec<&'static str> {
        self.with_state(|state| {
            state.run_everything();
            state.live_objects()
        })
    }

    fn with_state<T>(&self, action: impl FnOnce(&mut State) -> T) -> T {
        let mut state: MutexGuard<'_, _> = self.0.lock();
        action(state.as_mut().expect("a claimed slot holds a state"))
    }
}

impl Default for Emulator {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Emulator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Emulator").finish_non_exhaustive()
    }
}
