//! Events, for callers who time work or order their own.

use std::thread;
use std::time::{Duration, Instant};

use cuda_sys::{CUevent, CUevent_flags, CUevent_st, CUresult};

use super::current::Current;
use super::{Completion, Context, Handle, Queue, Stream};
use crate::Result;

/// Polls an event that lacks `CU_EVENT_BLOCKING_SYNC`, with sleeps that grow with the wait.
pub(super) fn poll(mut is_done: impl FnMut() -> Result<bool>) -> Result<()> {
    // The system's shortest sleep is about this long.
    const SPIN: Duration = Duration::from_micros(50);
    const LONGEST_SLEEP: Duration = Duration::from_millis(1);

    let start = Instant::now();
    while !is_done()? {
        match start.elapsed() {
            waited if waited < SPIN => thread::yield_now(),
            waited => thread::sleep((waited / 16).min(LONGEST_SLEEP)),
        }
    }
    Ok(())
}

/// An event that someone else owns, and keeps alive while this is used.
#[derive(Clone, Copy, Debug)]
pub(super) struct RawEvent(pub(super) Handle<CUevent_st>);

impl RawEvent {
    pub(super) fn create(current: &Current<'_>, flags: &[CUevent_flags]) -> Result<Self> {
        let flags = flags.iter().fold(0, |all, flag| all | flag.0);
        // SAFETY: a context is current.
        Ok(Self(Handle(unsafe { get!(current, cuEventCreate(_, flags as _)) }?)))
    }

    /// Waits for the event. The CPU spins, unless the event has `CU_EVENT_BLOCKING_SYNC`.
    pub(super) fn wait(self, current: &Current<'_>) -> Result<()> {
        // SAFETY: the event is alive.
        unsafe { call!(current, cuEventSynchronize(self.0.0)) }
    }

    pub(super) fn is_done(self, current: &Current<'_>) -> Result<bool> {
        // SAFETY: the event is alive.
        match unsafe { (current.api().cuEventQuery)(self.0.0) } {
            CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            status => current.check("cuEventQuery", status).map(|()| true),
        }
    }

    /// # Safety
    ///
    /// The event is not used again.
    pub(super) unsafe fn destroy(self, current: &Current<'_>) -> Result<()> {
        // SAFETY: by this function's contract. Queued records and waits stay valid.
        unsafe { call!(current, cuEventDestroy_v2(self.0.0)) }
    }
}

/// A point in a stream's work, made by [`Stream::record`](super::Stream::record). `(&event).await` waits for it.
///
/// ```
/// # let stream = cuda_video::Stream::new(&cuda_video::Context::emulated()?)?;
/// let start = stream.record()?;
/// // Queue some work.
/// let took = stream.record()?.duration_since(&start)?;
/// # Ok::<(), cuda_video::Error>(())
/// ```
#[derive(Debug)]
#[doc(alias = "CUevent")]
pub struct Event {
    context: Context,
    raw: RawEvent,
}

impl Event {
    /// Creates an event. Until it is recorded, it counts as done.
    fn new(context: &Context, current: &Current<'_>) -> Result<Self> {
        let raw = RawEvent::create(current, &[CUevent_flags::CU_EVENT_BLOCKING_SYNC])?;
        Ok(Self { context: context.clone(), raw })
    }

    pub(super) fn record(queue: &Queue<'_>) -> Result<Self> {
        let event = Self::new(queue.context(), queue.current())?;
        queue.record(event.raw).map(|()| event)
    }

    pub(super) fn hold_back(&self, queue: &Queue<'_>) -> Result<()> {
        queue.context().driver().require_same(self.context.driver(), "event")?;
        queue.wait_for_event(self.raw)
    }

    /// Whether the stream has reached this point.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn is_done(&self) -> Result<bool> {
        self.raw.is_done(&self.context.enter()?)
    }

    /// Sleeps until the stream reaches this point.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn synchronize(&self) -> Result<()> {
        self.raw.wait(&self.context.enter()?)
    }

    /// Waits for both events, and gives the GPU's time from `earlier` to this one, or zero if this
    /// one came first.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    #[doc(alias = "cuEventElapsedTime")]
    pub fn duration_since(&self, earlier: &Self) -> Result<Duration> {
        self.context.require_same(&earlier.context, "earlier event")?;
        let current = self.context.enter()?;
        earlier.raw.wait(&current)?;
        self.raw.wait(&current)?;
        // SAFETY: both events are alive.
        let milliseconds =
            unsafe { get!(current, cuEventElapsedTime(_, earlier.as_raw(), self.as_raw())) }?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }

    /// The driver's handle, valid while this event lives.
    pub fn as_raw(&self) -> CUevent {
        self.raw.0.0
    }
}

/// These calls order memory that is shared with a library whose streams are unknown. Both calls concern every stream,
/// so like [`Context::synchronize`] they fail while any is being captured into a graph, and the driver fails that
/// capture.
impl Stream {
    /// Makes later work on this stream wait for all that has been queued in its context, on any stream and by any
    /// library. Before driver 555, the CPU waits instead.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    #[doc(alias = "cuCtxRecordEvent")]
    pub fn follow_context(&self) -> Result<()> {
        let (context, queue) = (self.context(), self.queue()?);
        let [Some(record), _] = context.driver().context_events() else {
            return context.synchronize();
        };
        let event = Event::new(context, queue.current())?;
        // SAFETY: the context and its event are alive.
        let status = unsafe { record(context.as_raw(), event.as_raw()) };
        context.driver().check("cuCtxRecordEvent", status).and_then(|()| event.hold_back(&queue))
    }

    /// Makes all later work in its context, on any stream and by any library, wait for what has been queued on this
    /// stream. Before driver 555, the CPU waits instead.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    #[doc(alias = "cuCtxWaitEvent")]
    pub fn precede_context(&self) -> Result<()> {
        let (context, queue) = (self.context(), self.queue()?);
        let event = Event::record(&queue)?;
        let [_, Some(wait)] = context.driver().context_events() else { return event.synchronize() };
        // SAFETY: the context and its event are alive.
        context.driver().check("cuCtxWaitEvent", unsafe { wait(context.as_raw(), event.as_raw()) })
    }
}

impl IntoFuture for &Event {
    type Output = Result<()>;
    type IntoFuture = Completion;

    fn into_future(self) -> Completion {
        match self.is_done() {
            Ok(false) => Completion::after(&self.context, |queue| self.hold_back(queue)),
            done => Completion::ready(done.map(drop)),
        }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: this is the event's only owner.
        self.context.release(|current| unsafe { self.raw.destroy(current) });
    }
}
