//! One CUDA context, as both libraries know it.

use std::fmt;
use std::ops::Deref;
use std::sync::{Mutex, MutexGuard, PoisonError};

use cuda_video::{Context, Driver, Error, ErrorKind, Result};
use gst::glib::translate::{from_glib, from_glib_full};
use gst::glib::{self, WeakRef};
use gst::prelude::*;

use crate::library::{Library, library};
use crate::{CONTEXT_TYPE, invalid, refused, unsupported};

/// A [`Context`] with the `GstCudaContext` that stands for it. Clones share both.
///
/// ```no_run
/// use cuda_video::Context;
/// use cuda_video_gst::CudaContext;
/// use gst::prelude::*;
///
/// let cuda = CudaContext::new(&Context::primary(0)?)?;
/// let pipeline = gst::Pipeline::new();
/// pipeline.set_context(&cuda.to_gst_context()); // before the pipeline starts
/// # Ok::<(), cuda_video::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "GstCudaContext")]
pub struct CudaContext {
    context: Context,
    pub(crate) object: gst::Object,
    pub(crate) library: &'static Library,
}

/// Each context's `GstCudaContext`, or wrapper, by the context's handle. Elements compare the wrappers' addresses, and
/// copy through the CPU if they differ, so there is only ever one.
fn wrappers() -> MutexGuard<'static, Vec<(usize, WeakRef<gst::Object>)>> {
    static WRAPPERS: Mutex<Vec<(usize, WeakRef<gst::Object>)>> = Mutex::new(Vec::new());
    WRAPPERS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl CudaContext {
    /// Wraps `context` for GStreamer, or finds the wrapper that it already has.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](cuda_video::ErrorKind::Unsupported) if GStreamer's CUDA library is missing or older than 1.24,
    /// or if `context` is the emulator's. Also as [`Driver::load`].
    #[doc(alias = "gst_cuda_context_new_wrapped")]
    pub fn new(context: &Context) -> Result<Self> {
        let library = library()?;
        if *context.driver() != Driver::load()? {
            return Err(unsupported(
                "GStreamer calls NVIDIA's driver, and cannot use the emulator",
            ));
        }
        let (mut wrappers, handle) = (wrappers(), context.as_raw().addr());
        let mut known = wrappers.iter().filter(|it| it.0 == handle);
        if let Some(object) = known.find_map(|it| it.1.upgrade()) {
            return Ok(Self { context: context.clone(), object, library });
        }
        // SAFETY: the wrapper is new and ours. It keeps the context alive through data that nothing reads.
        let object = unsafe {
            let raw =
                (library.gst_cuda_context_new_wrapped)(context.as_raw(), context.device().as_raw());
            let object: Option<gst::Object> = from_glib_full(raw);
            let object = object.ok_or_else(|| refused("wrap the context"))?;
            object.set_data("cuda-video-context", context.clone());
            object
        };
        remember(&mut wrappers, handle, &object);
        Ok(Self { context: context.clone(), object, library })
    }

    /// Borrows the context that a pipeline shares, as from a `have-context` message.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](cuda_video::ErrorKind::InvalidArgument) if `shared` holds no CUDA context. Also as
    /// [`new`](Self::new) if GStreamer's CUDA library or the driver cannot be loaded.
    pub fn from_gst_context(shared: &gst::ContextRef) -> Result<Self> {
        let object = shared.structure().get::<gst::Object>(CONTEXT_TYPE).ok();
        // SAFETY: the call only gives the type.
        let wanted: glib::Type = unsafe { from_glib((library()?.gst_cuda_context_get_type)()) };
        let object = object.filter(|object| object.type_().is_a(wanted)).ok_or_else(|| {
            invalid(format!("a `{}` context holds no CUDA context", shared.context_type()))
        })?;
        // SAFETY: its type has been checked.
        unsafe { Self::from_object(object) }
    }

    /// # Safety
    ///
    /// `object` is a `GstCudaContext`.
    pub(crate) unsafe fn from_object(object: gst::Object) -> Result<Self> {
        let library = library()?;
        // SAFETY: by this function's contract, and the wrapper keeps its context alive.
        let context = unsafe {
            let handle = (library.gst_cuda_context_get_handle)(object.as_ptr());
            Context::from_raw(&Driver::load()?, handle, object.clone())?
        };
        remember(&mut wrappers(), context.as_raw().addr(), &object);
        Ok(Self { context, object, library })
    }

    /// What to give a pipeline's `set_context`, so that its elements work in this context.
    #[doc(alias = "gst_context_new_cuda_context")]
    pub fn to_gst_context(&self) -> gst::Context {
        // SAFETY: the wrapper is alive, and the result is ours.
        unsafe { from_glib_full((self.library.gst_context_new_cuda_context)(self.object.as_ptr())) }
    }

    /// Fails unless `other` wraps this context. `what` names the object that belongs to `other`, for the message.
    ///
    /// # Safety
    ///
    /// `other` is a `GstCudaContext`.
    pub(crate) unsafe fn require_same(
        &self,
        other: *mut gst::ffi::GstObject,
        what: &str,
    ) -> Result<()> {
        // SAFETY: by this function's contract.
        if unsafe { (self.library.gst_cuda_context_get_handle)(other) } == self.as_raw() {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::WrongContext,
            format!(
                "the {what} is not in {:?}; give the pipeline that context before it starts",
                self.context
            ),
        ))
    }
}

fn remember(
    wrappers: &mut Vec<(usize, WeakRef<gst::Object>)>,
    handle: usize,
    object: &gst::Object,
) {
    wrappers.retain(|it| it.1.upgrade().is_some_and(|known| known != *object));
    wrappers.push((handle, object.downgrade()));
}

impl Deref for CudaContext {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

impl PartialEq for CudaContext {
    fn eq(&self, other: &Self) -> bool {
        self.object == other.object
    }
}

impl Eq for CudaContext {}

impl fmt::Debug for CudaContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CudaContext").field(&self.context).finish()
    }
}
