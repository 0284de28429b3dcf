//! A driver in software, for tests and machines without a GPU. It runs this crate's own kernels on
//! the CPU, and reports races, leaks and misuse that a GPU would let pass.
//!
//! ```
//! use cuda_video::emulator::Emulator;
//! use cuda_video::{Driver, Format, Frame, VideoInfo};
//!
//! let emulator = Emulator::new();
//! {
//!     let gpu = Driver::emulated(&emulator)?.device(0)?.primary_context()?;
//!     let frame = Frame::new(&gpu, VideoInfo::new(Format::Gray8, 2, 1)?)?;
//!     assert_eq!(*frame.map_read()?, [0, 0]);
//! }
//! assert!(emulator.violations().is_empty() && emulator.live_objects().is_empty());
//! # Ok::<(), cuda_video::Error>(())
//! ```

pub use cuda_emu::{Config, CountingAllocator, Emulator};
use cuda_sys::LoadError;

use crate::program::EMULATED;
use crate::{Context, Driver, Error, ErrorKind, Result};

impl Driver {
    /// The driver that `emulator` implements.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Other`] if too many emulators were alive when `emulator` was made.
    pub fn emulated(emulator: &Emulator) -> Result<Self> {
        if let Err(error @ LoadError::Broken { .. }) = emulator.api() {
            return Err(Error::new(ErrorKind::Other, error.to_string()));
        }
        EMULATED.iter().for_each(|kernel| emulator.add_kernel(kernel));
        let emulator = emulator.clone();
        // SAFETY: the exports keep the driver's contracts, and the closure keeps the emulator alive.
        unsafe { Self::from_exports(Box::new(move |name| emulator.export(name))) }
    }
}

impl Context {
    /// The primary context of a new emulator's only device.
    ///
    /// # Errors
    ///
    /// As [`Driver::emulated`].
    pub fn emulated() -> Result<Self> {
        Driver::emulated(&Emulator::new())?.device(0)?.primary_context()
    }
}
