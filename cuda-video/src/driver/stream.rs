//! Streams.

use std::fmt;
use std::sync::Arc;

use cuda_sys::{CUstream, CUstream_flags, CUstream_st};

use super::context::Current;
use super::{Context, Event, Handle, Queue, Waiter};
use crate::Result;
use crate::error::log;

/// A queue of GPU work that runs in order, beside other streams' work. Clones share it, and
/// dropping the last one lets its work finish.
///
/// It is non-blocking: it does not wait for CUDA's default stream.
#[derive(Clone)]
#[doc(alias = "GstCudaStream", alias = "CUstream")]
pub struct Stream(Arc<Shared>);

struct Shared {
    context: Context,
    raw: RawStream,
}

#[derive(Clone, Copy)]
pub(super) struct RawStream {
    pub(super) handle: Handle<CUstream_st>,
    /// Unique in the process, whereas a destroyed stream's handle is used again.
    pub(super) id: u64,
}

impl RawStream {
    pub(super) fn create(current: &Current<'_>) -> Result<Self> {
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING.0 as _;
        // SAFETY: a context is current, and the stream is destroyed only if nobody will get it.
        unsafe {
            let mut stream =
                Self { handle: Handle(get!(current, cuStreamCreate(_, flags))?), id: 0 };
            call!(current, cuStreamGetId(stream.handle.0, &mut stream.id))
                .inspect_err(|_| log(stream.destroy(current)))?;
            Ok(stream)
        }
    }

    /// # Safety
    ///
    /// The stream is not used again.
    pub(super) unsafe fn destroy(self, current: &Current<'_>) -> Result<()> {
        // SAFETY: by this function's contract. The driver lets queued work finish.
        unsafe { call!(current, cuStreamDestroy_v2(self.handle.0)) }
    }
}

impl Stream {
    /// Creates a stream in `context`.
    pub fn new(context: &Context) -> Result<Self> {
        let raw = RawStream::create(&context.enter()?)?;
        Ok(Self(Arc::new(Shared { context: context.clone(), raw })))
    }

    /// The context that it is in.
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// Marks the end of the work queued so far.
    pub fn record(&self) -> Result<Event> {
        Event::record(&self.queue()?)
    }

    /// Makes later work on this stream wait for `event`, on the GPU. Frames need none of this.
    pub fn wait(&self, event: &Event) -> Result<()> {
        event.hold_back(&self.queue()?)
    }

    /// Sleeps until the work queued so far is done.
    pub fn synchronize(&self) -> Result<()> {
        self.queue()?.fence(Waiter::Cpu)?.wait()
    }

    /// The driver's handle, valid while this stream lives.
    pub fn as_raw(&self) -> CUstream {
        self.0.raw.handle.0
    }

    pub(crate) fn queue(&self) -> Result<Queue<'_>> {
        Ok(Queue::new(self.context(), self.context().enter()?, self.0.raw))
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream")
            .field("id", &self.0.raw.id)
            .field("context", self.context())
            .finish()
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // SAFETY: this was the last owner.
        log(self.context.enter().and_then(|current| unsafe { self.raw.destroy(&current) }));
    }
}
