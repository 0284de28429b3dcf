//! The side that receives frames.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::fmt;
use std::ops::Deref;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::message::Message;
use super::socket::{Socket, closed, wait};
use super::{failed, malformed};
use crate::driver::VirtualMemory;
use crate::error::log;
use crate::sync::Mutex;
use crate::{
    Context, Error, ErrorKind, Frame, FrameRef, Layout, Memory, ReadOnlyFrame, Result, VideoInfo,
};

const GREETING_TIMEOUT: Duration = Duration::from_secs(5);

/// Receives a [`Publisher`](super::Publisher)'s frames. It has no thread: to wait for several, or in
/// an event loop, poll its descriptor and then [receive](Self::receive_timeout) with no time to wait.
///
/// ```
/// use cuda_video::ErrorKind;
/// use cuda_video::share::Subscriber;
///
/// # let (gpu, folder) = (cuda_video::Context::emulated()?, tempfile::tempdir().unwrap());
/// # let path = folder.path().join("camera");
/// # let mut publisher = cuda_video::share::Publisher::bind(&gpu, &path)?;
/// let mut subscriber = Subscriber::connect(&gpu, &path)?;
/// # let pool = publisher.pool(cuda_video::VideoInfo::new(cuda_video::Format::Gray8, 2, 1)?)?;
/// # publisher.publish(pool.acquire()?)?;
/// # drop(publisher);
/// // The publisher sends one frame, and ends.
/// assert_eq!(subscriber.receive()?.sequence(), 0);
/// assert_eq!(subscriber.receive().unwrap_err().kind(), ErrorKind::Closed);
/// # Ok::<(), cuda_video::Error>(())
/// ```
pub struct Subscriber {
    context: Context,
    connection: Arc<Connection>,
}

/// The link to the publisher. Received frames keep it open, since their releases are sent through it.
struct Connection {
    socket: Socket,
    /// The publisher's blocks of memory, by slot number. `None` once the connection has ended.
    slots: Mutex<Option<HashMap<u64, Slot>>>,
}

enum Slot {
    Unmapped { handle: OwnedFd, size: usize, info: VideoInfo, layout: Layout },
    Idle(Frame),
    Held,
}

/// A finished frame in the publisher's memory, which nothing writes while this lives, even if the
/// publisher dies. It derefs to a [`Frame`], so it can be read as any other.
///
/// Dropping it waits for the reads that were queued, and then releases it.
pub struct Received {
    /// `None` only during `drop`.
    frame: Option<Frame>,
    sequence: u64,
    slot: u64,
    connection: Arc<Connection>,
}

impl Subscriber {
    /// Connects to the publisher at `path`, and will be offered every frame that it publishes from now on.
    ///
    /// # Errors
    ///
    /// [`Io`](crate::ErrorKind::Io) if nothing listens at `path` or permission is refused, and
    /// [`WrongContext`](crate::ErrorKind::WrongContext) if the publisher is on another GPU.
    /// [`TimedOut`](crate::ErrorKind::TimedOut), [`Closed`](crate::ErrorKind::Closed) or
    /// [`InvalidData`](crate::ErrorKind::InvalidData) if no valid greeting comes within five seconds, and
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if its version of the protocol is unknown.
    pub fn connect(context: &Context, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let socket =
            Socket::connect(path).map_err(failed(format_args!("connect to {}", path.display())))?;
        let connection = Connection { socket, slots: Mutex::new(Some(HashMap::new())) };
        match connection.next(Instant::now(), GREETING_TIMEOUT)?.0 {
            Message::Hello { device } => context.require_device(device, "publisher")?,
            message => return Err(malformed(format_args!("`{message}` in place of a greeting"))),
        }
        Ok(Self { context: context.clone(), connection: Arc::new(connection) })
    }

    /// Sleeps until the next frame comes.
    ///
    /// # Errors
    ///
    /// [`Closed`](crate::ErrorKind::Closed) once the publisher has gone and the frames that it had sent have been
    /// received. [`InvalidData`](crate::ErrorKind::InvalidData) if it breaks the protocol, or
    /// [`Io`](crate::ErrorKind::Io) if the socket fails; both end the connection.
    pub fn receive(&mut self) -> Result<Received> {
        self.receive_timeout(Duration::MAX)
    }

    /// As [`receive`](Self::receive), but waits for at most `timeout`.
    ///
    /// # Errors
    ///
    /// As [`receive`](Self::receive). Also [`TimedOut`](crate::ErrorKind::TimedOut) if no frame comes within `timeout`.
    pub fn receive_timeout(&mut self, timeout: Duration) -> Result<Received> {
        let start = Instant::now();
        loop {
            // A second greeting is out of turn, whatever its version.
            let next = self.connection.next(start, timeout).map_err(|error| match error.kind() {
                ErrorKind::Unsupported => malformed("a greeting out of turn"),
                _ => error,
            });
            match next.and_then(|(message, handle)| self.take(message, handle)) {
                Ok(None) => {}
                Ok(Some(received)) => return Ok(received),
                Err(error) => {
                    if let ErrorKind::Closed | ErrorKind::InvalidData | ErrorKind::Io = error.kind()
                    {
                        self.connection.socket.close();
                        let _slots = self.connection.slots.lock().take();
                    }
                    return Err(error);
                }
            }
        }
    }

    fn take(&self, message: Message, handle: Option<OwnedFd>) -> Result<Option<Received>> {
        let out_of_turn = || malformed(format_args!("`{message}` out of turn"));
        let mut slots = self.connection.slots.lock();
        let slots = slots.as_mut().ok_or_else(closed)?;
        match (message, handle) {
            (Message::Slot { slot, size, info, layout }, Some(handle))
                if !slots.contains_key(&slot) =>
            {
                slots.insert(slot, Slot::Unmapped { handle, size, info, layout });
                Ok(None)
            }
            (Message::Retire { slot }, _)
                if !matches!(slots.get(&slot), None | Some(Slot::Held)) =>
            {
                slots.remove(&slot);
                Ok(None)
            }
            (Message::Frame { sequence, slot, timestamp, tags }, _) => {
                let place = slots.get_mut(&slot).ok_or_else(out_of_turn)?;
                // If the slot cannot be mapped now, this frame is missed and the next in its slot tries again.
                place.map(&self.context).inspect_err(|_| self.connection.release(sequence))?;
                let Slot::Idle(mut frame) = std::mem::replace(place, Slot::Held) else {
                    return Err(out_of_turn());
                };
                frame
                    .set_tags(tags)
                    .map_err(|why| malformed(format_args!("`{message}`, but {why}")))?;
                frame.set_timestamp(timestamp);
                frame.view().storage.forget_host_copy();
                let connection = Arc::clone(&self.connection);
                Ok(Some(Received { frame: Some(frame), sequence, slot, connection }))
            }
            _ => Err(out_of_turn()),
        }
    }
}

impl Connection {
    fn next(&self, start: Instant, timeout: Duration) -> Result<(Message, Option<OwnedFd>)> {
        loop {
            if let Some(message) = self.socket.receive()? {
                return Ok(message);
            }
            let Some(left) = timeout.checked_sub(start.elapsed()) else {
                return Err(Error::new(
                    ErrorKind::TimedOut,
                    format!("the publisher sent nothing for {timeout:?}"),
                ));
            };
            wait([self.socket.as_fd()], left)?;
        }
    }

    fn release(&self, sequence: u64) {
        // If the publisher has gone, the next receive says so.
        self.socket.send(Message::Release { sequence }, None);
    }
}

impl Slot {
    fn map(&mut self, context: &Context) -> Result<()> {
        /// Keeps [`Frame::export`] from passing the memory on.
        struct Imported(#[expect(dead_code)] VirtualMemory);

        let Self::Unmapped { handle, size, info, layout } = &*self else { return Ok(()) };
        let block =
            VirtualMemory::import(context, handle.as_fd(), *size).map_err(|why| {
                match why.kind() {
                    ErrorKind::OutOfMemory | ErrorKind::DeviceLost => why,
                    _ => malformed(format_args!("a slot that cannot be mapped: {why}")),
                }
            })?;
        let planes = layout.planes_at(block.address());
        // SAFETY: the planes lie inside the block, and the publisher leaves alone a frame that is held.
        let memory = unsafe { Memory::wrap(context, *info, &planes, Imported(block), drop) }?;
        *self = Self::Idle(Frame::from_memory(memory, *info)?);
        Ok(())
    }
}

impl Received {
    /// The frame's number among the publisher's frames, from 0. A gap means that frames were missed.
    pub fn sequence(&self) -> u64 {
        self.sequence
    }
}

impl Deref for Received {
    type Target = Frame;

    fn deref(&self) -> &Frame {
        self.frame.as_ref().expect("only drop takes the frame")
    }
}

impl<'a> From<&'a Received> for FrameRef<'a> {
    fn from(received: &'a Received) -> Self {
        received.view()
    }
}

impl Borrow<Frame> for Received {
    fn borrow(&self) -> &Frame {
        self
    }
}

impl From<Received> for ReadOnlyFrame {
    fn from(received: Received) -> Self {
        Self(Arc::new(received))
    }
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        // Frames that are still held keep the connection open, and should keep nothing else.
        self.connection.socket.stop_receiving();
        while let Ok(Some((message, _))) = self.connection.socket.receive() {
            if let Message::Frame { sequence, .. } = message {
                self.connection.release(sequence);
            }
        }
        let _slots = self.connection.slots.lock().take();
    }
}

impl Drop for Received {
    fn drop(&mut self) {
        log(self.synchronize());
        if let (Some(slots), Some(frame)) = (&mut *self.connection.slots.lock(), self.frame.take())
        {
            slots.insert(self.slot, Slot::Idle(frame));
        }
        self.connection.release(self.sequence);
    }
}

impl AsFd for Subscriber {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.connection.socket.as_fd()
    }
}

impl fmt::Debug for Subscriber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscriber").field("context", &self.context).finish_non_exhaustive()
    }
}

impl fmt::Debug for Received {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Received")
            .field("sequence", &self.sequence)
            .field("frame", &**self)
            .finish()
    }
}
