//! Which context is current on a thread. Every safe way to change that is undone before it returns.

use std::marker::PhantomData;
use std::ptr;

use cuda_sys::{CUcontext, CUstreamCaptureMode};

use super::{Context, Driver};
use crate::Result;
use crate::error::log;

impl Context {
    /// Pushes this context on the thread's stack while `body` runs, for calls to other CUDA code.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    #[doc(alias = "gst_cuda_context_push", alias = "cuCtxPushCurrent")]
    pub fn with_pushed<T>(&self, body: impl FnOnce() -> T) -> Result<T> {
        // SAFETY: the context is borrowed until it is popped.
        let _pushed = unsafe { Pushed::new(self.driver(), self.as_raw()) }?;
        Ok(body())
    }

    /// Replaces the thread's current context with this one while `body` runs.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    #[doc(alias = "cuCtxSetCurrent")]
    pub fn with_current<T>(&self, body: impl FnOnce() -> T) -> Result<T> {
        struct Restore<'a>(&'a Driver, CUcontext);

        impl Drop for Restore<'_> {
            fn drop(&mut self) {
                // SAFETY: whoever made the earlier context current keeps it alive for as long as it is meant to be
                // current.
                log(unsafe { call!(self.0, cuCtxSetCurrent(self.1)) });
            }
        }

        let previous = self.driver().current_raw()?;
        // SAFETY: the context is borrowed until the earlier one is restored.
        unsafe { self.set_current() }?;
        let _restore = Restore(self.driver(), previous);
        Ok(body())
    }

    /// Pushes this context on the thread's stack, and leaves it there.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    ///
    /// # Safety
    ///
    /// The context is popped before it is destroyed, and before any enclosing scope of this crate ends.
    pub unsafe fn push(&self) -> Result<()> {
        // SAFETY: by this function's contract.
        unsafe { call!(self.driver(), cuCtxPushCurrent_v2(self.as_raw())) }
    }

    /// Pops the thread's current context, and returns its handle.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    ///
    /// # Safety
    ///
    /// No code that is still running on this thread relies on that context being current.
    #[doc(alias = "gst_cuda_context_pop", alias = "cuCtxPopCurrent")]
    pub unsafe fn pop(driver: &Driver) -> Result<CUcontext> {
        // SAFETY: by this function's contract.
        unsafe { get!(driver, cuCtxPopCurrent_v2(_)) }
    }

    /// Replaces the thread's current context with this one, and leaves it there.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    ///
    /// # Safety
    ///
    /// As for [`push`](Self::push) and [`pop`](Self::pop) together.
    pub unsafe fn set_current(&self) -> Result<()> {
        // SAFETY: by this function's contract.
        unsafe { call!(self.driver(), cuCtxSetCurrent(self.as_raw())) }
    }
}

impl Driver {
    /// The handle of the thread's current context, or null. [`Context::current`] gives a context.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn current_raw(&self) -> Result<CUcontext> {
        // SAFETY: the call only writes its result.
        unsafe { get!(self, cuCtxGetCurrent(_)) }
    }
}

struct Pushed<'a> {
    driver: &'a Driver,
    _this_thread: PhantomData<*const ()>,
}

impl<'a> Pushed<'a> {
    /// # Safety
    ///
    /// The context outlives the guard.
    unsafe fn new(driver: &'a Driver, context: CUcontext) -> Result<Self> {
        // SAFETY: by this function's contract.
        unsafe { call!(driver, cuCtxPushCurrent_v2(context)) }?;
        Ok(Self { driver, _this_thread: PhantomData })
    }
}

impl Drop for Pushed<'_> {
    fn drop(&mut self) {
        // SAFETY: this undoes the push in `new`, on the same thread.
        log(unsafe { call!(self.driver, cuCtxPopCurrent_v2(ptr::null_mut())) });
    }
}

/// While any thread captures a CUDA graph, the driver by default fails every other thread's allocations and waits, and
/// the capture with them. This guard puts the thread in relaxed capture mode, which exempts its calls.
pub(super) struct OutsideCapture<'a> {
    driver: &'a Driver,
    previous: CUstreamCaptureMode,
    _this_thread: PhantomData<*const ()>,
}

impl<'a> OutsideCapture<'a> {
    pub(super) fn new(driver: &'a Driver) -> Result<Self> {
        let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the call only swaps the mode.
        unsafe { call!(driver, cuThreadExchangeStreamCaptureMode(&mut mode)) }?;
        Ok(Self { driver, previous: mode, _this_thread: PhantomData })
    }
}

impl Drop for OutsideCapture<'_> {
    fn drop(&mut self) {
        // SAFETY: the call only swaps the mode.
        log(unsafe { call!(self.driver, cuThreadExchangeStreamCaptureMode(&mut self.previous)) });
    }
}

/// Proof that a context is current on this thread. The guard is never given to users, who could leak it with
/// `mem::forget`.
pub(crate) struct Current<'a> {
    _outside_capture: OutsideCapture<'a>,
    pushed: Pushed<'a>,
}

impl<'a> Current<'a> {
    /// # Safety
    ///
    /// The context outlives the guard.
    pub(super) unsafe fn new(driver: &'a Driver, context: CUcontext) -> Result<Self> {
        // SAFETY: by this function's contract.
        let pushed = unsafe { Pushed::new(driver, context) }?;
        Ok(Self { _outside_capture: OutsideCapture::new(driver)?, pushed })
    }
}

impl std::ops::Deref for Current<'_> {
    type Target = Driver;

    fn deref(&self) -> &Driver {
        self.pushed.driver
    }
}
