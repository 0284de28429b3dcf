//! Pools. A frame goes back with its fences, so its next user waits on the GPU and nobody on the CPU.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Condvar, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::frame::Body;
use super::view::Description;
use super::{Allocator, Frame, PitchedAllocator};
use crate::error::log;
use crate::sync::Mutex;
use crate::{Context, Error, ErrorKind, Result, Stream, VideoInfo};

/// How a [`FramePool`] is set up.
#[derive(Clone, Debug)]
pub struct PoolOptions {
    /// How many frames are allocated when the pool is activated. Zero by default.
    pub min: usize,
    /// The most frames that exist at once.
    pub max: usize,
    /// [`PitchedAllocator`] by default.
    pub allocator: Arc<dyn Allocator>,
    /// The stream on which the frames' host maps download. By default they use the context's own.
    #[doc(alias = "gst_buffer_pool_config_set_cuda_stream")]
    pub stream: Option<Stream>,
}

impl PoolOptions {
    /// The defaults, for at most `max` frames.
    pub fn new(max: usize) -> Self {
        Self { min: 0, max, allocator: Arc::new(PitchedAllocator), stream: None }
    }
}

/// What a pool holds now, and what it has done since it was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolStats {
    /// Frames that are ready to be acquired.
    pub idle: usize,
    /// Frames that callers hold.
    pub held: usize,
    /// Threads that are waiting for a frame.
    pub waiting: usize,
    /// How many frames have been acquired.
    pub acquired: u64,
    /// How many frames have been allocated.
    pub allocated: u64,
    /// How often a caller found every frame held. If this grows, the pool is too small.
    pub exhausted: u64,
}

/// A bounded set of frames of one description, reused so that steady work allocates nothing. Clones
/// share it, and dropping the last one deactivates it.
///
/// A frame returns when it is dropped, and keeps its pixels and attachments, but not its holder's
/// tags or timestamp. It may outlive the pool.
///
/// ```
/// use cuda_video::{Format, FramePool, VideoInfo};
///
/// # let gpu = cuda_video::Context::emulated()?;
/// let pool = FramePool::new(&gpu, VideoInfo::new(Format::Nv12, 2, 2)?, 1)?;
/// let frame = pool.acquire()?;
/// assert!(pool.try_acquire()?.is_none());
/// drop(frame);
/// let _reused = pool.acquire()?;
/// assert_eq!(pool.stats().allocated, 1);
/// # Ok::<(), cuda_video::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "GstCudaBufferPool", alias = "GstCudaPoolAllocator")]
pub struct FramePool(Arc<Handle>);

/// Shared by the pool's clones but not by its frames, so that dropping the last clone deactivates the pool.
struct Handle(Arc<Shared>);

pub(super) struct Shared {
    context: Context,
    info: VideoInfo,
    options: PoolOptions,
    /// The most idle frames that are kept. A frame that returns when there are this many is freed.
    most_idle: usize,
    state: Mutex<State>,
    changed: Condvar,
    /// Held while the pool allocates, is activated or is deactivated, so that the allocator hears of
    /// those in order.
    switching: Mutex<()>,
}

#[derive(Default)]
struct State {
    active: bool,
    /// Lets a waiter see a deactivation that has been undone by the time it wakes.
    deactivations: u64,
    /// The frame that has been idle longest comes first, as its work is the most likely to be over.
    idle: VecDeque<Box<Body>>,
    /// `stats.held` includes frames that are being allocated or freed. `stats.idle` is not kept up to date.
    stats: PoolStats,
}

impl FramePool {
    /// Makes an active pool of at most `max` frames, which are allocated as they are needed.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `max` is zero.
    pub fn new(context: &Context, info: VideoInfo, max: usize) -> Result<Self> {
        Self::with_options(context, info, PoolOptions::new(max))
    }

    /// Makes an active pool.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `max` is zero or less than `min`. Also as
    /// [`activate`](Self::activate).
    pub fn with_options(context: &Context, info: VideoInfo, options: PoolOptions) -> Result<Self> {
        Self::keeping(usize::MAX, context, info, options)
    }

    /// Makes an active pool that keeps at most `most_idle` frames that are not held.
    pub(crate) fn keeping(
        most_idle: usize,
        context: &Context,
        info: VideoInfo,
        options: PoolOptions,
    ) -> Result<Self> {
        let PoolOptions { min, max, .. } = options;
        if max == 0 || min > max {
            return Err(Error::invalid(format!(
                "a pool cannot have at least {min} frames and at most {max}"
            )));
        }
        options
            .stream
            .iter()
            .try_for_each(|stream| context.require_same(stream.context(), "stream"))?;
        let (state, changed, switching) = Default::default();
        let pool = Self(Arc::new(Handle(Arc::new(Shared {
            context: context.clone(),
            info,
            options,
            most_idle,
            state,
            changed,
            switching,
        }))));
        pool.activate().map(|()| pool)
    }

    /// The format, size and tags of the pool's frames.
    pub fn info(&self) -> VideoInfo {
        self.shared().info
    }

    /// The options that the pool was made with.
    #[doc(alias = "gst_buffer_pool_config_get_cuda_stream")]
    pub fn options(&self) -> &PoolOptions {
        &self.shared().options
    }

    /// Takes a frame, and sleeps while all are held.
    ///
    /// # Errors
    ///
    /// [`Closed`](crate::ErrorKind::Closed) if the pool is, or becomes, inactive. If a frame has to be allocated, as
    /// [`Frame::with_allocator`].
    #[doc(alias = "gst_cuda_pool_allocator_acquire_memory")]
    pub fn acquire(&self) -> Result<Frame> {
        self.acquire_timeout(Duration::MAX)
    }

    /// As [`acquire`](Self::acquire), but waits for at most `timeout`.
    ///
    /// # Errors
    ///
    /// As [`acquire`](Self::acquire). Also [`TimedOut`](crate::ErrorKind::TimedOut) if all frames are still held after
    /// `timeout`.
    pub fn acquire_timeout(&self, timeout: Duration) -> Result<Frame> {
        let timed_out = || {
            Error::new(
                ErrorKind::TimedOut,
                format!("all {} frames of the pool are held", self.options().max),
            )
        };
        self.shared().acquire(timeout)?.ok_or_else(timed_out)
    }

    /// As [`acquire`](Self::acquire), but returns `None` if all frames are held.
    ///
    /// # Errors
    ///
    /// [`Closed`](crate::ErrorKind::Closed) if the pool is, or becomes, inactive. If a frame has to be allocated, as
    /// [`Frame::with_allocator`].
    pub fn try_acquire(&self) -> Result<Option<Frame>> {
        self.shared().acquire(Duration::ZERO)
    }

    /// Lets frames be acquired again, and allocates the minimum.
    ///
    /// # Errors
    ///
    /// As [`Allocator::set_active`] and [`Frame::with_allocator`]. The pool then stays inactive.
    #[doc(alias = "gst_buffer_pool_set_active")]
    pub fn activate(&self) -> Result<()> {
        let pool = self.shared();
        let _switching = pool.switching.lock();
        if self.is_active() {
            return Ok(());
        }
        pool.options.allocator.set_active(true)?;
        let missing = pool.options.min.saturating_sub(self.stats().held);
        let frames: Result<VecDeque<_>> = (0..missing).map(|_| pool.allocate()).collect();
        let frames = frames.inspect_err(|_| log(pool.options.allocator.set_active(false)))?;
        let mut state = pool.state.lock();
        state.stats.allocated += frames.len() as u64;
        (state.idle, state.active) = (frames, true);
        Ok(())
    }

    /// Wakes every waiter with [`ErrorKind::Closed`] and frees the idle frames. Those that are held
    /// stay valid, and are freed as they return.
    ///
    /// # Errors
    ///
    /// As [`Allocator::set_active`]. The pool is inactive all the same.
    pub fn deactivate(&self) -> Result<()> {
        self.shared().deactivate()
    }

    /// Whether frames can be acquired.
    pub fn is_active(&self) -> bool {
        self.shared().state.lock().active
    }

    /// The pool's current counts.
    pub fn stats(&self) -> PoolStats {
        let state = self.shared().state.lock();
        PoolStats { idle: state.idle.len(), ..state.stats }
    }

    fn shared(&self) -> &Arc<Shared> {
        &self.0.0
    }
}

impl Shared {
    fn allocate(&self) -> Result<Box<Body>> {
        let mut body = Body::allocate(&self.context, self.info, &*self.options.allocator)?;
        body.storage.stream = self.options.stream.clone();
        Ok(body)
    }

    fn acquire(self: &Arc<Self>, timeout: Duration) -> Result<Option<Frame>> {
        let mut state = self.state.lock();
        let epoch = state.deactivations;
        let closed = |state: &State| !state.active || state.deactivations != epoch;
        let exhausted = |state: &State| {
            !closed(state) && state.idle.is_empty() && state.stats.held >= self.options.max
        };
        let flushing =
            || Error::new(ErrorKind::Closed, "the pool is flushing: it has been deactivated");
        if exhausted(&state) {
            let start = Instant::now();
            state.stats.exhausted += 1;
            while exhausted(&state) {
                let Some(left) =
                    timeout.checked_sub(start.elapsed()).filter(|left| !left.is_zero())
                else {
                    return Ok(None);
                };
                state.stats.waiting += 1;
                state = self
                    .changed
                    .wait_timeout(state, left)
                    .unwrap_or_else(PoisonError::into_inner)
                    .0;
                state.stats.waiting -= 1;
            }
        }
        if closed(&state) {
            return Err(flushing());
        }

        state.stats.held += 1;
        let body = match state.idle.pop_front() {
            Some(body) => body,
            None => {
                drop(state);
                let place = Place(self);
                let switching = self.switching.lock();
                if closed(&self.state.lock()) {
                    return Err(flushing());
                }
                let body = self.allocate()?;
                drop(switching);
                std::mem::forget(place);
                state = self.state.lock();
                state.stats.allocated += 1;
                body
            }
        };
        state.stats.acquired += 1;
        Ok(Some(Frame::from_body(body, Some(Arc::clone(self)))))
    }

    pub(super) fn release(&self, mut body: Box<Body>) {
        body.description = Description::new(self.info);
        let mut state = self.state.lock();
        if state.active && state.idle.len() < self.most_idle {
            state.idle.push_back(body);
            self.vacate(state);
        } else {
            drop(state);
            let _place = Place(self);
            drop(body);
        }
    }

    fn vacate(&self, mut state: MutexGuard<'_, State>) {
        state.stats.held -= 1;
        // Waking is a system call even when nobody waits.
        if state.stats.waiting > 0 {
            self.changed.notify_one();
        }
    }

    fn deactivate(&self) -> Result<()> {
        let _switching = self.switching.lock();
        let mut state = self.state.lock();
        if !std::mem::take(&mut state.active) {
            return Ok(());
        }
        state.deactivations += 1;
        let idle = std::mem::take(&mut state.idle);
        drop(state);
        self.changed.notify_all();
        drop(idle);
        self.options.allocator.set_active(false)
    }
}

/// A place in the pool that is given up when this is dropped, even if an allocator's code panics.
pub(super) struct Place<'a>(pub(super) &'a Shared);

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.0.vacate(self.0.state.lock());
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        log(self.0.deactivate());
    }
}

impl fmt::Debug for FramePool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FramePool")
            .field("info", &self.info())
            .field("stats", &self.stats())
            .finish()
    }
}
