//! Running host code when GPU work ends.
//!
//! The driver skips `cuLaunchHostFunc` after a fault, and forbids CUDA calls inside any callback,
//! which a closure could make by merely dropping a frame. So `cuStreamAddCallback` only hands the
//! closure to the context's worker thread.

use std::ffi::c_void;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::task::{self, Poll, Waker};
use std::thread;

use cuda_sys::{CUresult, CUstream};

use super::{Context, Queue, Stream};
use crate::sync::Mutex;
use crate::{Error, Result};

struct Job {
    /// Keeps the context, and with it the worker, alive until the callback has come.
    context: Context,
    closure: Box<dyn FnOnce(Result<()>) + Send>,
}

/// The thread that runs a context's callbacks. It starts with the first callback and ends with the context.
#[derive(Default)]
pub(super) struct Worker(Mutex<Option<Sender<(Job, CUresult)>>>);

impl Worker {
    fn sender(&self) -> Result<Sender<(Job, CUresult)>> {
        let mut running = self.0.lock();
        if let Some(sender) = &*running {
            return Ok(sender.clone());
        }
        let (sender, jobs) = mpsc::channel();
        let run = |(Job { context, closure }, status)| {
            let result = context.driver().check("the work before a callback", status);
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                drop(context);
                closure(result);
            }));
            // The panic hook has reported it. Dropping its payload could panic again, and end this thread.
            std::mem::forget(outcome);
        };
        thread::Builder::new()
            .name("cuda-video".into())
            .spawn(move || jobs.into_iter().for_each(run))
            .map_err(|error| Error::io("start the callback thread", error))?;
        Ok(running.insert(sender).clone())
    }
}

impl Queue<'_> {
    pub(super) fn on_done(&self, closure: Box<dyn FnOnce(Result<()>) + Send>) -> Result<()> {
        type Message = (Sender<(Job, CUresult)>, Job);

        unsafe extern "C" fn signal(_: CUstream, status: CUresult, message: *mut c_void) {
            // SAFETY: the driver passes the box from below, exactly once.
            let (sender, job) = *unsafe { Box::from_raw(message.cast::<Message>()) };
            // The worker outlives every sender, so this cannot fail and drop the job here.
            let _ = sender.send((job, status));
        }

        let job = Job { context: self.context().clone(), closure };
        let message: *mut Message =
            Box::into_raw(Box::new((self.context().worker().sender()?, job)));
        // SAFETY: the stream is alive. The box is the callback's if this succeeds, and else still ours.
        unsafe {
            call!(self.current(), cuStreamAddCallback(self.raw(), Some(signal), message.cast(), 0))
                .inspect_err(|_| drop(Box::from_raw(message)))
        }
    }
}

/// The end of some GPU work, as a future: what `.await` on a stream, an event or a frame waits for.
///
/// It works with any executor, and needs none to make progress. It is woken from the thread that
/// [`Stream::on_done`] describes. Dropping it cancels nothing.
#[must_use = "futures do nothing unless they are awaited"]
pub struct Completion(Arc<Mutex<State>>);

enum State {
    Waiting(Option<Waker>),
    Done(Result<()>),
}

impl Completion {
    pub(super) fn of(stream: &Stream) -> Self {
        let state = Arc::new(Mutex::new(State::Waiting(None)));
        let shared = Arc::clone(&state);
        let queued = stream.on_done(move |result| {
            let before = std::mem::replace(&mut *shared.lock(), State::Done(result));
            if let State::Waiting(Some(waker)) = before {
                waker.wake();
            }
        });
        queued.map_or_else(|error| Self::ready(Err(error)), |()| Self(state))
    }

    pub(crate) fn ready(result: Result<()>) -> Self {
        Self(Arc::new(Mutex::new(State::Done(result))))
    }

    /// A future that completes after the waits that `hold_back` queues. The waits get a stream of their own, so that
    /// they neither hold up other work nor wait for it.
    pub(crate) fn after(
        context: &Context,
        hold_back: impl FnOnce(&Queue<'_>) -> Result<()>,
    ) -> Self {
        let stream = Stream::without_waiting(context, 0).and_then(|stream| {
            hold_back(&stream.queue()?)?;
            Ok(stream)
        });
        stream.map_or_else(|error| Self::ready(Err(error)), |stream| Self::of(&stream))
    }
}

impl Future for Completion {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Result<()>> {
        match &mut *self.0.lock() {
            State::Done(result) => Poll::Ready(result.clone()),
            State::Waiting(waker) => {
                *waker = Some(context.waker().clone());
                Poll::Pending
            }
        }
    }
}

impl fmt::Debug for Completion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Completion")
            .field("done", &matches!(*self.0.lock(), State::Done(_)))
            .finish()
    }
}
