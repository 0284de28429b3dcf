//! The side that offers frames.

use std::fmt;
use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::failed;
use super::listener::Listener;
use super::peers::Peers;
use super::socket::{closed, wait};
use crate::driver::Fence;
use crate::error::log;
use crate::{
    Context, Error, ExportableAllocator, Frame, FramePool, PoolOptions, Result, VideoInfo,
};

/// The most published frames that the GPU may still be writing.
const MAX_UNFINISHED: usize = 8;
/// The limit of `frames_each`. Every socket's buffer has room for this many releases.
const MAX_FRAMES_EACH: usize = 64;
const MAX_SLOTS: usize = 4096;

/// How a [`Publisher`] is set up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PublisherOptions {
    /// The frames that one subscriber may hold or have waiting, from 1 to 64. With that many, it misses
    /// the next. Three by default.
    pub frames_each: usize,
    /// The socket's permissions: `0o600` by default, for its owner alone. Whoever can connect could
    /// write the frames, by mapping them with code of their own.
    pub mode: u32,
}

impl Default for PublisherOptions {
    fn default() -> Self {
        Self { frames_each: 3, mode: 0o600 }
    }
}

/// Offers frames on a Unix socket, to any number of [subscribers](super::Subscriber).
///
/// It has two threads: one hears from subscribers, and one waits for frames that the GPU has not
/// finished. Dropping it sends those, ends the connections and removes the socket.
///
/// ```
/// use cuda_video::share::Publisher;
/// use cuda_video::{Format, Stream, VideoInfo};
///
/// # let (gpu, folder) = (cuda_video::Context::emulated()?, tempfile::tempdir().unwrap());
/// # let (stream, path) = (Stream::new(&gpu)?, folder.path().join("camera"));
/// let mut publisher = Publisher::bind(&gpu, &path)?;
/// let pool = publisher.pool(VideoInfo::new(Format::Gray8, 2, 1)?)?;
/// for sequence in 0..3 {
///     let mut frame = pool.acquire()?;
///     frame.upload(&stream, &[16, 235])?;
///     assert_eq!(publisher.publish(frame)?, sequence);
/// }
/// # Ok::<(), cuda_video::Error>(())
/// ```
pub struct Publisher {
    context: Context,
    peers: Arc<Peers>,
    published: u64,
    /// How many frames the sender thread has been given and has not yet offered.
    unsent: Arc<AtomicUsize>,
    // Fields drop in order, so the sender offers its last frames before the server ends the connections.
    sender: Thread<SyncSender<(Frame, u64)>>,
    _server: Thread<Stop>,
}

impl Publisher {
    /// Listens at `path`. A socket that a dead process left there is replaced.
    ///
    /// # Errors
    ///
    /// [`Io`](crate::ErrorKind::Io) if anything else is at `path`, or if the socket or a thread cannot be made.
    pub fn bind(context: &Context, path: impl AsRef<Path>) -> Result<Self> {
        Self::with_options(context, path, PublisherOptions::default())
    }

    /// As [`bind`](Self::bind), with options.
    ///
    /// # Errors
    ///
    /// As [`bind`](Self::bind). Also [`InvalidArgument`](crate::ErrorKind::InvalidArgument) unless `frames_each` is
    /// from 1 to 64.
    pub fn with_options(
        context: &Context,
        path: impl AsRef<Path>,
        PublisherOptions { frames_each, mode }: PublisherOptions,
    ) -> Result<Self> {
        if !(1..=MAX_FRAMES_EACH).contains(&frames_each) {
            return Err(Error::invalid(format!(
                "a subscriber may hold from 1 to {MAX_FRAMES_EACH} frames, not {frames_each}"
            )));
        }
        let (path, peers) = (path.as_ref(), Peers::new(context.device().uuid()?, frames_each));
        let listener = Listener::bind(path, mode)
            .map_err(failed(format_args!("listen at {}", path.display())))?;

        let (stopped, stop) = io::pipe().map_err(failed("make a pipe"))?;
        let served = Arc::clone(&peers);
        let server = Thread::start(Stop(stop), move || serve(&listener, &stopped, &served))?;

        let (queue, frames) = mpsc::sync_channel::<(Frame, u64)>(MAX_UNFINISHED - 1);
        let unsent = Arc::new(AtomicUsize::new(0));
        let (offered, count) = (Arc::clone(&peers), Arc::clone(&unsent));
        let sender = Thread::start(queue, move || {
            for (frame, sequence) in frames {
                let written = last_write(&frame).as_ref().map_or(Ok(()), Fence::wait);
                log(written.and_then(|()| offered.offer(frame, sequence)));
                count.fetch_sub(1, Ordering::Release);
            }
        })?;
        Ok(Self { context: context.clone(), peers, published: 0, unsent, sender, _server: server })
    }

    /// A pool of frames that can be published. It grows as subscribers hold frames, up to 4,096, so
    /// those that stall do not exhaust it. For a new size, make a new pool: dropping the old one frees its
    /// frames on both sides.
    ///
    /// Any other pool with the [`ExportableAllocator`] will do too, but subscribers can hold all of a small one.
    ///
    /// # Errors
    ///
    /// None at present, as the frames are allocated only when they are acquired.
    pub fn pool(&self, info: VideoInfo) -> Result<FramePool> {
        let allocator = Arc::new(ExportableAllocator);
        let options = PoolOptions { allocator, ..PoolOptions::new(MAX_SLOTS) };
        FramePool::with_options(&self.context, info, options)
    }

    /// Offers `frame` to every subscriber, once the GPU has written it, and returns its sequence number.
    /// The frame goes back to its pool when all have released it.
    ///
    /// This never waits for a subscriber. It waits for the GPU only while eight earlier frames are
    /// unfinished.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) unless the frame is from the [`ExportableAllocator`].
    pub fn publish(&mut self, frame: Frame) -> Result<u64> {
        self.context.require_same(frame.context(), "frame")?;
        frame.exportable()?;
        frame.view().storage.flush_unaided()?;
        let is_written = last_write(&frame).as_ref().map_or(Ok(true), Fence::is_done)?;
        let sequence = self.published;
        self.published += 1;
        if is_written && self.unsent.load(Ordering::Acquire) == 0 {
            self.peers.offer(frame, sequence)?;
        } else {
            self.unsent.fetch_add(1, Ordering::Relaxed);
            self.sender.link().send((frame, sequence)).map_err(|_| closed())?;
        }
        Ok(sequence)
    }

    /// How many subscribers are connected.
    pub fn subscribers(&self) -> usize {
        self.peers.sockets().len()
    }
}

fn last_write(frame: &Frame) -> Option<Fence> {
    frame.view().storage.last_write()
}

fn serve(listener: &Listener, stopped: &PipeReader, peers: &Peers) {
    /// The sleep after a failure that would recur at once, such as running out of descriptors.
    const PAUSE: Duration = Duration::from_millis(20);

    loop {
        let sockets = peers.sockets();
        let sources = [stopped.as_fd(), listener.as_fd()];
        let sources = sources.into_iter().chain(sockets.iter().map(|socket| socket.as_fd()));
        match wait(sources, Duration::MAX).as_deref() {
            Ok([true, ..]) => return peers.dismiss(),
            Ok([false, is_called, readable @ ..]) => {
                peers.listen(readable);
                if *is_called && listener.accept().map(|socket| peers.greet(socket)).is_err() {
                    thread::sleep(PAUSE);
                }
            }
            _ => thread::sleep(PAUSE),
        }
    }
}

/// Stops the server thread when dropped, by writing to its pipe. Closing the pipe would not be enough, as a forked
/// child may hold it open too.
struct Stop(PipeWriter);

impl Drop for Stop {
    fn drop(&mut self) {
        // The write fails only if the thread has ended.
        let _ = self.0.write_all(&[0]);
    }
}

/// A thread that runs until its link, the sending end of a channel or a pipe, is dropped. Dropping this waits for it.
struct Thread<Link>(Option<(Link, JoinHandle<()>)>);

impl<Link> Thread<Link> {
    fn start(link: Link, work: impl FnOnce() + Send + 'static) -> Result<Self> {
        let thread = thread::Builder::new().name("cuda-video-share".into()).spawn(work);
        Ok(Self(Some((link, thread.map_err(failed("start a thread"))?))))
    }

    fn link(&self) -> &Link {
        &self.0.as_ref().expect("only drop takes the link").0
    }
}

impl<Link> Drop for Thread<Link> {
    fn drop(&mut self) {
        if let Some((link, thread)) = self.0.take() {
            drop(link);
            // The panic hook has reported any panic.
            let _ = thread.join();
        }
    }
}

impl fmt::Debug for Publisher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Publisher")
            .field("context", &self.context)
            .field("published", &self.published)
            .finish_non_exhaustive()
    }
}
