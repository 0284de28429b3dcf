//! Contexts, and who owns them. There is no ambient one: each call pushes its own.

use std::any::Any;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Weak};
use std::{fmt, thread};

use cuda_sys::{CUcontext, CUctx_st};

use super::callback::Worker;
use super::current::{Current, OutsideCapture};
use super::fence::SpareEvents;
use super::frees::PendingFrees;
use super::stream::RawStream;
use super::{ContextFlags, Device, Driver, Handle, Queue, RETRY_INTERVAL};
use crate::error::log;
use crate::sync::Mutex;
use crate::{Error, ErrorKind, Result};

/// A device's address space and the work in it. Clones share it, and every object made in a context
/// keeps it alive. Two values with the same handle are equal.
///
/// No safe call changes which context is current on the thread, so other CUDA code is undisturbed.
///
/// ```
/// use cuda_video::Context;
///
/// # /*
/// let gpu = Context::primary(0)?;
/// # */ let gpu = Context::emulated()?;
/// assert_eq!(Context::current(gpu.driver())?, None);
///
/// // Other CUDA code needs a current context.
/// let current = gpu.with_pushed(|| Context::current(gpu.driver()))??;
/// assert_eq!(current, Some(gpu));
/// # Ok::<(), cuda_video::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "GstCudaContext", alias = "CUcontext")]
pub struct Context {
    /// The context's cached value, or `None` in a [detached](Self::detached) context. This field is dropped first,
    /// while the context can still be used.
    #[cfg_attr(not(feature = "decode"), expect(dead_code))]
    resident: Option<Arc<Resident>>,
    shared: Arc<Shared>,
}

/// A value cached in a context. It lives as long as the caller holds the context, and may itself use the context.
type Resident = Mutex<Option<Arc<dyn Any + Send + Sync>>>;

struct Shared {
    device: Device,
    raw: Handle<CUctx_st>,
    spare_events: SpareEvents,
    pending_frees: Arc<PendingFrees>,
    /// The internal stream, for copies and frees for which the caller gives no stream.
    own_stream: Mutex<Option<RawStream>>,
    worker: Worker,
    resident: Mutex<Weak<Resident>>,
    ownership: Ownership,
}

enum Ownership {
    Primary,
    Owned,
    Borrowed { _owner: Box<dyn Any + Send + Sync> },
}

/// A driver's contexts, so that a handle can be traced to its owner.
#[derive(Default)]
pub(super) struct LiveContexts(Mutex<Vec<Live>>);

struct Live {
    raw: Handle<CUctx_st>,
    is_primary: bool,
    shared: Weak<Shared>,
    pending_frees: Weak<PendingFrees>,
}

impl Context {
    /// The primary context of NVIDIA's device `ordinal`, which PyTorch, cudarc and FFmpeg can share.
    ///
    /// # Errors
    ///
    /// As [`Driver::load`] and [`Driver::device`].
    pub fn primary(ordinal: u32) -> Result<Self> {
        Driver::load()?.device(ordinal)?.primary_context()
    }

    /// Creates a context of its own on `device`. Contexts on one device take turns on it, so prefer
    /// the [primary](Self::primary) one.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `flags` has more than one scheduling flag.
    #[doc(alias = "gst_cuda_context_new", alias = "cuCtxCreate", alias = "cuCtxDestroy")]
    pub fn new(device: &Device, flags: ContextFlags) -> Result<Self> {
        let driver = device.driver();
        let _outside_capture = OutsideCapture::new(driver)?;
        // SAFETY: the driver pushes the new context, which is popped at once.
        unsafe {
            let context = Self::wrap(
                device,
                get!(driver, cuCtxCreate_v2(_, flags.bits(), device.as_raw()))?,
                Ownership::Owned,
            );
            Self::pop(driver).map(|_| context)
        }
    }

    /// Borrows another library's context. `owner` is dropped after the last use of it.
    ///
    /// Borrow it once and clone the result. Each borrow has its own thread for callbacks.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    ///
    /// # Safety
    ///
    /// `raw` is a context of `driver`, and stays one for as long as `owner` lives.
    #[doc(alias = "gst_cuda_context_new_wrapped")]
    pub unsafe fn from_raw(
        driver: &Driver,
        raw: CUcontext,
        owner: impl Any + Send + Sync,
    ) -> Result<Self> {
        // SAFETY: by this function's contract.
        let device = unsafe { Current::new(driver, raw) }?.current_device()?;
        Ok(Self::wrap(&device, raw, Ownership::Borrowed { _owner: Box::new(owner) }))
    }

    /// The thread's current context, if there is one.
    ///
    /// To use a context that another library created, see [`Driver::current_raw`] and [`from_raw`](Self::from_raw).
    ///
    /// # Errors
    ///
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if the current context is neither a primary context nor known to
    /// this crate, since nothing would keep it alive.
    #[doc(alias = "cuCtxGetCurrent")]
    pub fn current(driver: &Driver) -> Result<Option<Self>> {
        let raw = driver.current_raw()?;
        if raw.is_null() {
            return Ok(None);
        }
        let known = driver
            .live_contexts()
            .0
            .lock()
            .iter()
            .filter(|it| it.raw.0 == raw)
            .find_map(|it| it.shared.upgrade());
        if let Some(shared) = known {
            return Ok(Some(Self::attached(shared)));
        }
        let device = driver.current_device()?;
        match device.primary_is_active()?.then(|| device.primary_context()).transpose()? {
            Some(primary) if primary.as_raw() == raw => Ok(Some(primary)),
            _ => Err(Error::unsupported(
                "the current context belongs to another library; borrow it with Context::from_raw",
            )),
        }
    }

    pub(super) fn retain_primary(device: &Device) -> Result<Self> {
        let _outside_capture = OutsideCapture::new(device.driver())?;
        // SAFETY: the call only writes its result, and `Shared` releases the context.
        let raw = unsafe { get!(device.driver(), cuDevicePrimaryCtxRetain(_, device.as_raw())) }?;
        Ok(Self::wrap(device, raw, Ownership::Primary))
    }

    fn wrap(device: &Device, raw: CUcontext, ownership: Ownership) -> Self {
        let mut live = device.driver().live_contexts().0.lock();
        live.retain(|it| it.shared.strong_count() > 0);
        let same = || live.iter().filter(|it| it.raw.0 == raw);
        let (spare_events, own_stream, worker) = Default::default();
        let shared = Arc::new(Shared {
            device: device.clone(),
            raw: Handle(raw),
            spare_events,
            pending_frees: same().find_map(|it| it.pending_frees.upgrade()).unwrap_or_default(),
            own_stream,
            worker,
            resident: Mutex::default(),
            ownership,
        });
        let is_primary = matches!(shared.ownership, Ownership::Primary);
        // Every handle to a primary context shares one `Shared`, and so one callback thread.
        let mut primaries = same().filter(|it| is_primary && it.is_primary);
        if let Some(earlier) = primaries.find_map(|it| it.shared.upgrade()) {
            // Unlock first, because dropping the new `Shared` calls the driver.
            drop(live);
            return Self::attached(earlier);
        }
        live.push(Live {
            raw: shared.raw,
            is_primary,
            shared: Arc::downgrade(&shared),
            pending_frees: Arc::downgrade(&shared.pending_frees),
        });
        Self::attached(shared)
    }

    fn attached(shared: Arc<Shared>) -> Self {
        let mut known = shared.resident.lock();
        let resident = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&resident);
        drop(known);
        Self { resident: Some(resident), shared }
    }

    /// A handle to the same context that does not keep the [`Resident`] alive. Objects that the resident may own hold
    /// this kind, to avoid a reference cycle.
    pub(crate) fn detached(&self) -> Self {
        Self { resident: None, shared: Arc::clone(&self.shared) }
    }

    /// Returns the one value that this crate caches in the context, calling `make` if there is none. The value stays
    /// cached until the returned context and all the caller's handles have been dropped.
    #[cfg(feature = "decode")]
    pub(crate) fn resident<T: Any + Send + Sync>(
        &self,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<(Arc<T>, Self)> {
        let keeper = Self::attached(Arc::clone(&self.shared));
        let mut slot = keeper.resident.as_deref().expect("it is attached").lock();
        let known = slot.clone().and_then(|it| it.downcast().ok());
        let value = known.map_or_else(|| make().map(Arc::new), Ok)?;
        *slot = Some(value.clone());
        drop(slot);
        Ok((value, keeper))
    }

    /// The device that the context is on.
    #[doc(alias = "cuCtxGetDevice")]
    pub fn device(&self) -> &Device {
        &self.shared.device
    }

    /// The driver that the context belongs to.
    pub fn driver(&self) -> &Driver {
        self.shared.device.driver()
    }

    /// The driver's handle, valid while this context lives.
    #[doc(alias = "gst_cuda_context_get_handle")]
    pub fn as_raw(&self) -> CUcontext {
        self.shared.raw.0
    }

    pub(crate) fn enter(&self) -> Result<Current<'_>> {
        self.shared.enter()
    }

    /// Runs `release` with the context current, for a drop, which has nobody to give an error to.
    pub(crate) fn release(&self, release: impl FnOnce(&Current<'_>) -> Result<()>) {
        log(self.enter_for_drop().and_then(|current| release(&current)));
    }

    /// As [`enter`](Self::enter), but retries, because a drop that gave up would leak.
    pub(crate) fn enter_for_drop(&self) -> Result<Current<'_>> {
        self.shared.enter_for_drop()
    }

    pub(super) fn spare_events(&self) -> &SpareEvents {
        &self.shared.spare_events
    }

    pub(super) fn pending_frees(&self) -> &PendingFrees {
        &self.shared.pending_frees
    }

    pub(super) fn worker(&self) -> &Worker {
        &self.shared.worker
    }

    /// Enters the context's internal stream. Nothing on this stream may wait for other work, or it would hold up
    /// unrelated frames.
    pub(crate) fn own_queue(&self) -> Result<Queue<'_>> {
        self.own_queue_in(self.enter()?)
    }

    pub(super) fn own_queue_in<'a>(&'a self, current: Current<'a>) -> Result<Queue<'a>> {
        let stream = self.own_stream(&current)?;
        Ok(Queue::new(self, current, stream, None))
    }

    /// Returns the context's internal stream, and creates it on first use.
    pub(super) fn own_stream(&self, current: &Current<'_>) -> Result<RawStream> {
        let mut stream = self.shared.own_stream.lock();
        match *stream {
            Some(stream) => Ok(stream),
            None => Ok(*stream.insert(self.make_room_for(|| RawStream::create(self, current, 0))?)),
        }
    }

    /// Fails unless `other` is this context. `what` names the object that belongs to `other`, for the message.
    pub(crate) fn require_same(&self, other: &Self, what: &str) -> Result<()> {
        if self == other {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::WrongContext,
            format!("the {what} belongs to {other:?}, not {self:?}"),
        ))
    }

    /// Fails unless `uuid` identifies this context's GPU. `what` names the imported object, for the message. Importing
    /// from another GPU may fail, or may silently give other memory.
    pub(crate) fn require_device(&self, uuid: [u8; 16], what: &str) -> Result<()> {
        let [theirs, ours] = [uuid, self.device().uuid()?].map(u128::from_be_bytes);
        if theirs == ours {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::WrongContext,
            format!(
                "the {what} is on the GPU with UUID {theirs:032x}, and the context is on {ours:032x}"
            ),
        ))
    }
}

impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        self.shared.raw.0 == other.shared.raw.0 && self.driver() == other.driver()
    }
}

impl Eq for Context {}

impl Hash for Context {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_raw().hash(state);
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Context({:p} on GPU {})", self.as_raw(), self.device().ordinal())
    }
}

impl Shared {
    fn enter(&self) -> Result<Current<'_>> {
        // SAFETY: the guard borrows what keeps the context alive.
        unsafe { Current::new(self.device.driver(), self.raw.0) }
    }

    /// Enters the context, retrying once after any failure and for as long as memory is short. Any other lasting
    /// failure means that the context is gone, with everything in it.
    fn enter_for_drop(&self) -> Result<Current<'_>> {
        let mut entered = self.enter().or_else(|_| self.enter());
        while entered.as_ref().is_err_and(|error| error.kind() == ErrorKind::OutOfMemory) {
            thread::sleep(RETRY_INTERVAL);
            entered = self.enter();
        }
        entered
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let last_frees = Arc::into_inner(std::mem::take(&mut self.pending_frees));
        log(self.enter_for_drop().and_then(|current| {
            // Stream-ordered frees must finish before the context ends, as the driver's memory pool may outlast it.
            if let Some(frees) = last_frees {
                frees.reclaim(&current);
            }
            self.spare_events.destroy(&current);
            // SAFETY: every user of the stream held the context, so none is left.
            self.own_stream.lock().map_or(Ok(()), |stream| unsafe { stream.destroy(&current) })
        }));
        let driver = self.device.driver();
        let _outside_capture = OutsideCapture::new(driver);
        // SAFETY: this gives up the one reference that was taken, and nothing of ours is left in it.
        log(unsafe {
            match self.ownership {
                Ownership::Primary => {
                    call!(driver, cuDevicePrimaryCtxRelease_v2(self.device.as_raw()))
                }
                Ownership::Owned => call!(driver, cuCtxDestroy_v2(self.raw.0)),
                Ownership::Borrowed { .. } => Ok(()),
            }
        });
    }
}
