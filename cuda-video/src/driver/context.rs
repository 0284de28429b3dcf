//! Contexts. There is no ambient one: each call pushes its own, and pops it before it returns.

use std::fmt;
use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;

use cuda_sys::{CUcontext, CUctx_st};

use super::fence::SpareEvents;
use super::stream::RawStream;
use super::{Device, Driver, Handle, Queue};
use crate::error::log;
use crate::sync::Mutex;
use crate::{Error, ErrorKind, Result};

/// A device's address space and the work in it. Clones share it, and every object made in a context
/// keeps it alive.
///
/// No call changes which context is current on the thread, so other CUDA libraries are undisturbed.
#[derive(Clone)]
#[doc(alias = "GstCudaContext", alias = "CUcontext")]
pub struct Context(Arc<Shared>);

struct Shared {
    device: Device,
    raw: Handle<CUctx_st>,
    spare_events: SpareEvents,
    /// For copies that no caller's stream is given for.
    own_stream: Mutex<Option<RawStream>>,
}

impl Context {
    /// The primary context of NVIDIA's device `ordinal`, which PyTorch, cudarc and FFmpeg can share.
    pub fn primary(ordinal: u32) -> Result<Self> {
        Driver::load()?.device(ordinal)?.primary_context()
    }

    pub(super) fn retain_primary(device: &Device) -> Result<Self> {
        // SAFETY: the call only writes its result, and `Shared` releases the context.
        let raw = unsafe { get!(device.driver(), cuDevicePrimaryCtxRetain(_, device.as_raw())) }?;
        Ok(Self(Arc::new(Shared {
            device: device.clone(),
            raw: Handle(raw),
            spare_events: SpareEvents::default(),
            own_stream: Mutex::default(),
        })))
    }

    /// The device that it is on.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// The driver that it belongs to.
    pub fn driver(&self) -> &Driver {
        self.0.device.driver()
    }

    /// The driver's handle, valid while this context lives.
    pub fn as_raw(&self) -> CUcontext {
        self.0.raw.0
    }

    /// Makes this context current on the thread while `body` runs, for calls to other CUDA code.
    #[doc(alias = "gst_cuda_context_push", alias = "cuCtxPushCurrent", alias = "cuCtxPopCurrent")]
    pub fn with_pushed<T>(&self, body: impl FnOnce() -> T) -> Result<T> {
        let _current = self.enter()?;
        Ok(body())
    }

    pub(super) fn enter(&self) -> Result<Current<'_>> {
        self.0.enter()
    }

    pub(super) fn spare_events(&self) -> &SpareEvents {
        &self.0.spare_events
    }

    /// Nothing on this stream may wait for other work, or it would hold up unrelated frames.
    pub(crate) fn own_queue(&self) -> Result<Queue<'_>> {
        let current = self.enter()?;
        let mut stream = self.0.own_stream.lock();
        let stream = match *stream {
            Some(stream) => stream,
            None => *stream.insert(RawStream::create(&current)?),
        };
        Ok(Queue::new(self, current, stream))
    }

    /// Fails unless `other`, the context of a `what`, is this one.
    pub(crate) fn require_same(&self, other: &Self, what: &str) -> Result<()> {
        if self == other {
            return Ok(());
        }
        let message = format!("the {what} belongs to {other:?}, and the stream to {self:?}");
        Err(Error::new(ErrorKind::WrongContext, message))
    }
}

impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        self.0.raw.0 == other.0.raw.0 && self.driver() == other.driver()
    }
}

impl Eq for Context {}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Context({:p} on GPU {})", self.as_raw(), self.device().ordinal())
    }
}

impl Shared {
    fn enter(&self) -> Result<Current<'_>> {
        let driver = self.device.driver();
        // SAFETY: the context is alive, and outlives the guard that pops it.
        unsafe { call!(driver, cuCtxPushCurrent_v2(self.raw.0)) }?;
        Ok(Current { driver, _this_thread: PhantomData })
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        log(self.enter().and_then(|current| {
            self.spare_events.destroy(&current);
            // SAFETY: every user of the stream held the context, so none is left.
            self.own_stream.lock().map_or(Ok(()), |stream| unsafe { stream.destroy(&current) })
        }));
        // SAFETY: this is the reference that `retain_primary` took.
        log(unsafe {
            call!(self.device.driver(), cuDevicePrimaryCtxRelease_v2(self.device.as_raw()))
        });
    }
}

/// Proof that a context is current on this thread. It never reaches a caller, who could forget it.
pub(super) struct Current<'a> {
    driver: &'a Driver,
    _this_thread: PhantomData<*const ()>,
}

impl std::ops::Deref for Current<'_> {
    type Target = Driver;

    fn deref(&self) -> &Driver {
        self.driver
    }
}

impl Drop for Current<'_> {
    fn drop(&mut self) {
        // SAFETY: this undoes the push in `enter`, on the same thread.
        log(unsafe { call!(self.driver, cuCtxPopCurrent_v2(ptr::null_mut())) });
    }
}
