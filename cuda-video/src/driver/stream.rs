//! Streams.

use std::any::Any;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use cuda_sys::{
    CU_STREAM_LEGACY, CU_STREAM_PER_THREAD, CUstream, CUstream_flags, CUstream_st,
    CUstreamCaptureStatus,
};

use super::current::Current;
use super::overlap::Overlap;
use super::{Completion, Context, Event, Handle, Queue, Waiter};
use crate::error::log;
use crate::{Error, ErrorKind, Result};

/// A queue of GPU work that runs in order, beside other streams' work. Clones share it, and
/// dropping the last one lets its work finish. `(&stream).await` waits for the work queued so far.
///
/// While it is being captured into a CUDA graph, this crate refuses to queue anything on it: a replay
/// of the graph would bypass the frames' fences.
///
/// ```
/// use cuda_video::Stream;
///
/// # let gpu = cuda_video::Context::emulated()?;
/// let (first, second) = (Stream::new(&gpu)?, Stream::new(&gpu)?);
/// let event = first.record()?;
/// second.wait(&event)?; // on the GPU
/// second.synchronize()?; // on the CPU
/// assert!(event.is_done()?);
/// # Ok::<(), cuda_video::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "GstCudaStream", alias = "CUstream")]
pub struct Stream(Arc<Shared>);

struct Shared {
    raw: RawStream,
    /// Keeps a borrowed stream alive. `None` if the stream is ours to destroy.
    owner: Option<Box<dyn Any + Send + Sync>>,
    overlap: Overlap,
    context: Context,
}

/// Identifies a stream uniquely in the process, whereas a destroyed stream's handle is used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StreamId {
    /// The context's handle, which tells the default streams of different contexts apart.
    context: usize,
    id: u64,
}

#[derive(Clone, Copy)]
pub(super) struct RawStream {
    pub(super) handle: Handle<CUstream_st>,
    pub(super) id: StreamId,
}

impl RawStream {
    pub(super) fn create(context: &Context, current: &Current<'_>, priority: i32) -> Result<Self> {
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING.0 as _;
        // SAFETY: the context is current, and the stream is destroyed only if nobody will get it.
        unsafe {
            let raw = get!(current, cuStreamCreateWithPriority(_, flags, priority))?;
            Self::identify(context, current, raw)
                .inspect_err(|_| log(call!(current, cuStreamDestroy_v2(raw))))
        }
    }

    /// # Safety
    ///
    /// `raw` is a stream of `context`, which is current.
    unsafe fn identify(context: &Context, current: &Current<'_>, raw: CUstream) -> Result<Self> {
        let mut id = 0;
        // SAFETY: by this function's contract.
        unsafe { call!(current, cuStreamGetId(raw, &mut id)) }?;
        Ok(Self { handle: Handle(raw), id: StreamId { context: context.as_raw().addr(), id } })
    }

    /// # Safety
    ///
    /// The stream is not used again.
    pub(super) unsafe fn destroy(self, current: &Current<'_>) -> Result<()> {
        // SAFETY: by this function's contract. The driver lets queued work finish.
        unsafe { call!(current, cuStreamDestroy_v2(self.handle.0)) }
    }
}

/// # Safety
///
/// `raw` is a stream of the current context.
unsafe fn refuse_capture(current: &Current<'_>, raw: CUstream) -> Result<()> {
    let mut status = CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
    // SAFETY: by this function's contract.
    unsafe { call!(current, cuStreamIsCapturing(raw, &mut status)) }?;
    if status == CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE {
        return Ok(());
    }
    Err(Error::unsupported(
        "the stream is being captured into a CUDA graph, whose replays would bypass the frames' ordering",
    ))
}

impl Stream {
    /// Creates a stream that does not wait for the default stream.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    #[doc(alias = "gst_cuda_stream_new")]
    pub fn new(context: &Context) -> Result<Self> {
        Self::with_priority(context, 0)
    }

    /// As [`new`](Self::new). A lower number is more urgent, and the driver clamps it to
    /// [`Context::stream_priorities`].
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn with_priority(context: &Context, priority: i32) -> Result<Self> {
        context.make_room_for(|| Self::without_waiting(context, priority))
    }

    /// Creates a stream without waiting for pending frees if memory has run out, for a caller that must not block.
    pub(super) fn without_waiting(context: &Context, priority: i32) -> Result<Self> {
        let raw = RawStream::create(context, &context.enter()?, priority)?;
        Ok(Self(Arc::new(Shared {
            raw,
            owner: None,
            overlap: Overlap::default(),
            context: context.clone(),
        })))
    }

    /// The context's default stream, which CUDA code uses when it names none.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    #[doc(alias = "CU_STREAM_LEGACY")]
    pub fn default_of(context: &Context) -> Result<Self> {
        // SAFETY: every context has that stream for all its life.
        unsafe { Self::from_raw(context, CU_STREAM_LEGACY, ()) }
    }

    /// Borrows another library's stream; null is the default stream. `owner` is dropped after the last use of it.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for the per-thread default stream, as it differs from
    /// thread to thread. [`WrongContext`](crate::ErrorKind::WrongContext) if `raw` is not in `context`.
    ///
    /// # Safety
    ///
    /// `raw` is a stream, and stays one for as long as `owner` lives.
    pub unsafe fn from_raw(
        context: &Context,
        raw: CUstream,
        owner: impl Any + Send + Sync,
    ) -> Result<Self> {
        if raw == CU_STREAM_PER_THREAD {
            return Err(Error::invalid("the per-thread default stream cannot be borrowed"));
        }
        let (current, mut home) = (context.enter()?, std::ptr::null_mut());
        // SAFETY: by this function's contract, and its context is checked before the id is asked for.
        let raw = unsafe {
            call!(current, cuStreamGetCtx(raw, &mut home))?;
            if home != context.as_raw() {
                return Err(Error::new(
                    ErrorKind::WrongContext,
                    format!("the stream does not belong to {context:?}"),
                ));
            }
            refuse_capture(&current, raw)?;
            RawStream::identify(context, &current, raw)?
        };
        let overlap = Overlap::default();
        overlap.forbid();
        Ok(Self(Arc::new(Shared {
            raw,
            owner: Some(Box::new(owner)),
            overlap,
            context: context.clone(),
        })))
    }

    /// The context that the stream is in.
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// The stream's priority. A lower number is more urgent.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn priority(&self) -> Result<i32> {
        let (queue, mut priority) = (self.queue()?, 0);
        // SAFETY: the stream is alive, and the call only writes its result.
        unsafe { call!(queue.current(), cuStreamGetPriority(self.0.raw.handle.0, &mut priority)) }
            .map(|()| priority)
    }

    /// Marks the end of the work queued so far.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn record(&self) -> Result<Event> {
        Event::record(&self.queue()?)
    }

    /// Makes later work on this stream wait for `event`, on the GPU. Work on frames is ordered without this.
    ///
    /// # Errors
    ///
    /// [`WrongContext`](crate::ErrorKind::WrongContext) if `event` belongs to another driver. An event of another
    /// context is accepted.
    pub fn wait(&self, event: &Event) -> Result<()> {
        event.hold_back(&self.queue()?)
    }

    /// Sleeps until the work queued so far is done.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn synchronize(&self) -> Result<()> {
        let fence = {
            let queue = self.queue()?;
            // Launches on either side of a wait do not share the GPU, so the scaler must not plan as if they did.
            queue.interrupt();
            queue.fence(Waiter::Cpu)?
        };
        fence.wait()
    }

    /// Runs `closure` once the work queued so far is done, or has failed. Later work does not wait.
    ///
    /// It runs on the context's worker thread, named `cuda-video`, which starts at the first callback
    /// and ends with the context. It may call CUDA. That thread runs one closure at a time and also
    /// wakes the context's futures, so a closure should be short and must not wait for either.
    ///
    /// # Errors
    ///
    /// [`Io`](crate::ErrorKind::Io) if the worker thread cannot be started. After any error, `closure` is dropped
    /// without being called.
    #[doc(alias = "cuStreamAddCallback", alias = "cuLaunchHostFunc")]
    pub fn on_done(&self, closure: impl FnOnce(Result<()>) + Send + 'static) -> Result<()> {
        self.queue()?.on_done(Box::new(closure))
    }

    /// The driver's handle, valid while this stream lives. Work that is queued with it is out of this crate's sight, so
    /// from the first call on, conversions on this stream no longer overlap one another.
    #[doc(alias = "gst_cuda_stream_get_handle")]
    pub fn as_raw(&self) -> CUstream {
        self.0.overlap.forbid();
        self.0.raw.handle.0
    }

    pub(crate) fn queue(&self) -> Result<Queue<'_>> {
        let current = self.context().enter()?;
        // SAFETY: the stream is alive, and its context is current.
        unsafe { refuse_capture(&current, self.0.raw.handle.0) }?;
        Ok(Queue::new(self.context(), current, self.0.raw, Some(&self.0.overlap)))
    }
}

impl IntoFuture for &Stream {
    type Output = Result<()>;
    type IntoFuture = Completion;

    fn into_future(self) -> Completion {
        Completion::of(self)
    }
}

impl PartialEq for Stream {
    fn eq(&self, other: &Self) -> bool {
        self.0.raw.id == other.0.raw.id && self.context() == other.context()
    }
}

impl Eq for Stream {}

impl Hash for Stream {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.raw.id.id.hash(state);
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream")
            .field("id", &self.0.raw.id.id)
            .field("context", self.context())
            .finish()
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if self.owner.is_none() {
            // SAFETY: the stream is ours, and this was its last user.
            self.context.release(|current| unsafe { self.raw.destroy(current) });
        }
    }
}
