//! Signals and waits that take part in the frames' ordering.

use std::fmt;

use super::{ExternalImage, Semaphore, Signal, Wait};
use crate::driver::{Queue, Waiter};
use crate::frame::{Access, Tracked, submit};
use crate::sync::Mutex;
use crate::{Context, Error, FrameMut, Result, Stream};

/// The frames and images that pass between CUDA and another API at one signal or wait.
///
/// ```no_run
/// # use cuda_video::{*, external::*};
/// # fn send(stream: &Stream, camera: &Frame, shared: &mut Frame, free: &Semaphore, ready: &Semaphore, n: u64) -> Result<()> {
/// Handover::new().frame(&mut *shared).wait(stream, &[(free, Wait::Value(n))])?;
/// shared.copy_from(stream, camera)?;
/// Handover::new().frame(shared).signal(stream, &[(ready, Signal::Value(n + 1))])
/// # }
/// ```
#[derive(Default)]
#[must_use = "nothing is handed over until it is signalled or waited for"]
pub struct Handover<'a>(Vec<(&'a dyn Tracked, &'a Context)>);

impl<'a> Handover<'a> {
    /// Creates a handover with no frames or images.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a frame.
    pub fn frame(mut self, frame: impl Into<FrameMut<'a>>) -> Self {
        let storage = frame.into().storage;
        self.0.push((storage, storage.context()));
        self
    }

    /// Adds an image.
    pub fn image(mut self, image: &'a mut ExternalImage) -> Self {
        self.0.push((&image.array.fences, &image.array.context));
        self
    }

    /// Signals the semaphores with one call, after the work queued so far on `stream` and all work on
    /// the frames and images, on any stream.
    ///
    /// A [`Signal::Value`] must be above every value signalled through that semaphore before, and above every value
    /// that `stream` has waited for.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `signals` is empty or lists a semaphore twice, if a
    /// signal does not suit its semaphore's kind, or if a value is too low.
    #[doc(alias = "cuSignalExternalSemaphoresAsync")]
    pub fn signal(self, stream: &Stream, signals: &[(&Semaphore, Signal)]) -> Result<()> {
        // Checking a value and queueing its signal are one step, whichever semaphores a call has.
        static IN_ORDER: Mutex<()> = Mutex::new(());

        let parameters = signals
            .iter()
            .map(|(semaphore, signal)| signal.parameters(semaphore.kind))
            .collect::<Result<Vec<_>>>()?;
        let (queue, raw) = self.prepare(stream, signals.iter().map(|it| it.0))?;
        let _in_order = IN_ORDER.lock();
        let values = || {
            signals.iter().filter_map(|&(semaphore, signal)| {
                if let Signal::Value(value) = signal { Some((semaphore, value)) } else { None }
            })
        };
        for (semaphore, value) in values() {
            let reached = semaphore.timeline.lock().reached_on(queue.id());
            if value <= reached {
                return Err(Error::invalid(format!(
                    "cannot signal {value}: the timeline will already be at {reached}"
                )));
            }
        }
        let fences = signals.iter().map(|it| (&it.0.signals as &dyn Tracked, Access::Write));
        submit(&queue, self.uses().chain(fences), || {
            // SAFETY: the semaphores are alive, `submit` keeps them so, and each has its parameters.
            unsafe {
                call!(
                    queue.current(),
                    cuSignalExternalSemaphoresAsync(
                        raw.as_ptr(),
                        parameters.as_ptr(),
                        raw.len() as u32,
                        queue.raw()
                    )
                )
            }
            .map(|()| {
                values().for_each(|(semaphore, value)| semaphore.timeline.lock().signalled(value))
            })
        })
    }

    /// Makes later work on `stream`, and later work on the frames and images on any stream, wait for
    /// the semaphores. The frames count as written, so a map then downloads them again.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `waits` is empty or lists a semaphore twice, or if a
    /// wait does not suit its semaphore's kind.
    #[doc(alias = "cuWaitExternalSemaphoresAsync")]
    pub fn wait(self, stream: &Stream, waits: &[(&Semaphore, Wait)]) -> Result<()> {
        let parameters = waits
            .iter()
            .map(|(semaphore, wait)| wait.parameters(semaphore.kind))
            .collect::<Result<Vec<_>>>()?;
        let (queue, raw) = self.prepare(stream, waits.iter().map(|it| it.0))?;
        let fences = waits.iter().map(|it| (&it.0.waits as &dyn Tracked, Access::Read));
        // SAFETY: the semaphores are alive, `submit` keeps them so, and each has its parameters.
        submit(&queue, fences, || unsafe {
            call!(
                queue.current(),
                cuWaitExternalSemaphoresAsync(
                    raw.as_ptr(),
                    parameters.as_ptr(),
                    raw.len() as u32,
                    queue.raw()
                )
            )
        })?;
        let passed = queue.fence(Waiter::Gpu)?;
        for &(semaphore, wait) in waits {
            if let Wait::Value(value) = wait {
                semaphore.timeline.lock().awaited(value, &passed);
            }
        }
        // Fence the frames only after the wait: this uploads what the host has written, and until the wait the other
        // API has the memory.
        submit(&queue, self.uses(), || Ok(()))
    }

    fn prepare<'s>(
        &self,
        stream: &'s Stream,
        semaphores: impl Iterator<Item = &'s Semaphore>,
    ) -> Result<(Queue<'s>, Vec<cuda_sys::CUexternalSemaphore>)> {
        self.0.iter().try_for_each(|it| stream.context().require_same(it.1, "frame or image"))?;
        let mut raw = Vec::new();
        for semaphore in semaphores {
            stream.context().require_same(&semaphore.context, "semaphore")?;
            if raw.contains(&semaphore.raw.0) {
                return Err(Error::invalid("a semaphore is listed twice"));
            }
            raw.push(semaphore.raw.0);
        }
        if raw.is_empty() {
            return Err(Error::invalid("a handover needs at least one semaphore"));
        }
        Ok((stream.queue()?, raw))
    }

    /// The other API may read or write, so each frame and image counts as written.
    fn uses(&self) -> impl Iterator<Item = (&dyn Tracked, Access)> + Clone {
        self.0.iter().map(|it| (it.0 as &dyn Tracked, Access::Write))
    }
}

impl fmt::Debug for Handover<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Handover({} frames and images)", self.0.len())
    }
}
