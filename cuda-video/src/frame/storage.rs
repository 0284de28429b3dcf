//! Device memory with its fences, and a pinned copy that is made when the host first needs one.
//! Bytes move between the two only when the side that is wanted is stale.

use super::attachments::Attachments;
use super::{Access, DevicePlane, Fences, Memory, Tracked};
use crate::driver::{
    Fence, OrderedBuffer, PinnedBuffer, Queue, Rows, TextureObject, Ticket, Waiter,
};
use crate::error::log;
use crate::sync::Mutex;
use crate::{Completion, Context, Layout, Result, Sampling, Stream};

/// Which side holds a frame's current pixels. The other is brought up to date when it is next used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Latest {
    /// The GPU: a map would download the pixels.
    Device,
    /// The host: the next GPU work would upload the pixels.
    Host,
    /// Both, once any copy in flight is done.
    Both,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// Our own memory, to be cleared by its first use, on that use's stream.
    Fresh,
    /// Our own memory, which is already cleared or needs no clearing.
    Ready,
    /// Wrapped memory. Its owner will read it again, so writes on the host are uploaded before it is released.
    Foreign,
}

pub(crate) struct Storage {
    // Dropped first: its fences wait for the work on the memory.
    state: Mutex<State>,
    pub(super) attachments: Attachments,
    pub(super) memory: Memory,
    host: Layout,
    /// The stream on which host maps download. With `None`, they use the context's internal stream.
    pub(super) stream: Option<Stream>,
}

struct State {
    fences: Fences,
    staging: Option<PinnedBuffer>,
    textures: Vec<(usize, Sampling, TextureObject)>,
    latest: Latest,
    origin: Origin,
    /// The last copy to or from the staging memory. Each is ordered after the one before.
    copy: Option<(Fence, Direction)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Upload,
    Download,
}

impl Storage {
    /// `host` has the same planes and rows as the memory's layout.
    pub(super) fn new(mut memory: Memory, host: Layout, origin: Origin) -> Self {
        let mut fences = Fences::default();
        if let Some(allocated) = memory.ordered.as_mut().and_then(|ordered| ordered.1.take()) {
            fences.add(&allocated, Access::Write);
        }
        let state = State {
            fences,
            staging: None,
            textures: Vec::new(),
            latest: Latest::Device,
            origin,
            copy: None,
        };
        Self {
            state: Mutex::new(state),
            attachments: Attachments::new(),
            memory,
            host,
            stream: None,
        }
    }

    /// Allocates plain bytes, which need no clearing because they are always written before they are read.
    pub(crate) fn linear(context: &Context, capacity: usize) -> Result<Self> {
        let layout = Layout::linear(capacity, capacity);
        Ok(Self::new(Memory::new(context, layout)?, layout, Origin::Ready))
    }

    /// Wraps memory that another API lends, from the fence `since` until it is [handed back](Self::hand_back).
    ///
    /// # Safety
    ///
    /// The memory is valid in the context of `since` for that long.
    #[cfg(feature = "gl")]
    pub(crate) unsafe fn on_loan(
        context: &Context,
        address: u64,
        layout: Layout,
        since: &Fence,
    ) -> Self {
        let storage = Self::new(
            Memory::with_release(context, address, layout, (), drop),
            layout,
            Origin::Ready,
        );
        storage.after(since, Access::Write);
        storage
    }

    /// Drops the storage after making `queue` wait for all its work, so that the CPU need not. If it has textures, the
    /// CPU still waits.
    #[cfg(feature = "gl")]
    pub(crate) fn hand_back(mut self, queue: &Queue<'_>) {
        let state = self.state.get_mut();
        if state.textures.is_empty() {
            state.fences.leave_to(queue);
        }
    }

    /// Replaces the contents of [linear](Self::linear) storage with `len` bytes, to be filled in.
    pub(crate) fn refill(&mut self, len: usize) -> Result<&mut [u8]> {
        assert!(len <= self.capacity());
        self.host = Layout::linear(len, self.capacity());
        self.memory.layout = self.host;
        Ok(&mut self.overwrite_on_host()?[..len])
    }

    pub(crate) fn context(&self) -> &Context {
        &self.memory.context
    }

    pub(crate) fn capacity(&self) -> usize {
        self.memory.layout.size()
    }

    pub(crate) fn address(&self) -> u64 {
        self.memory.address
    }

    /// Whether all the work that conflicts with `access` was queued before `horizon`.
    pub(crate) fn is_settled(&self, horizon: Ticket, access: Access) -> bool {
        self.state.lock().fences.precede(horizon, access)
    }

    /// Whether all the work queued on this storage is done.
    pub(crate) fn is_idle(&self) -> bool {
        self.state.lock().fences.all().all(|fence| fence.is_done().unwrap_or(false))
    }

    #[cfg(all(feature = "share", unix))]
    pub(crate) fn last_write(&self) -> Option<Fence> {
        self.state.lock().fences.last_write().cloned()
    }

    /// Marks the host copy stale, after another process has written the memory. No host map may be alive.
    #[cfg(all(feature = "share", unix))]
    pub(crate) fn forget_host_copy(&self) {
        self.state.lock().latest = Latest::Device;
    }

    pub(super) fn latest(&self) -> Latest {
        self.state.lock().latest
    }

    pub(super) fn texture(
        &self,
        plane: usize,
        sampling: Sampling,
        create: impl FnOnce() -> Result<TextureObject>,
    ) -> Result<u64> {
        let textures = &mut self.state.lock().textures;
        let index = textures
            .iter()
            .position(|known| (known.0, known.1) == (plane, sampling))
            .unwrap_or(textures.len());
        if index == textures.len() {
            textures.push((plane, sampling, create()?));
        }
        Ok(textures[index].2.raw())
    }

    pub(crate) fn planes(&self) -> impl Iterator<Item = DevicePlane> {
        self.memory.layout.planes().iter().map(|plane| DevicePlane::at(self.address(), plane))
    }

    /// The bytes at the end of a plane's last row that must not be read, as they may not exist.
    pub(crate) fn missing_padding(&self, plane: usize) -> usize {
        self.memory.missing_padding[plane]
    }

    pub(super) fn host_layout(&self) -> &Layout {
        &self.host
    }

    /// Starts bringing the device up to date, if it is not.
    pub(crate) fn flush(&self, queue: &Queue<'_>) -> Result<()> {
        self.update_device(&mut self.state.lock(), queue)
    }

    /// As [`flush`](Self::flush), for a caller that has no stream in this context.
    pub(crate) fn flush_unaided(&self) -> Result<()> {
        let state = self.state.lock();
        if state.origin != Origin::Fresh && state.latest != Latest::Host {
            return Ok(());
        }
        // The context's own stream may not be made to wait, and making another may wait for memory.
        drop(state);
        self.flush(&Stream::new(self.context())?.queue()?)
    }

    /// Starts bringing the host up to date, if it is not.
    pub(super) fn prefetch(&self, queue: &Queue<'_>) -> Result<()> {
        let state = &mut *self.state.lock();
        if state.latest == Latest::Device {
            self.allocate_staging(state)?;
            self.update_device(state, queue)?;
            self.transfer(state, queue, Direction::Download)?;
        }
        Ok(())
    }

    /// Waits for the current bytes on the host.
    pub(super) fn read_on_host(&self) -> Result<&[u8]> {
        // The lock is never held across a wait, which would stall other threads' reads.
        let stale = {
            let state = self.state.lock();
            (state.latest == Latest::Device).then(|| state.fences.last_write().cloned())
        };
        match (stale, &self.stream) {
            (None, _) => {}
            (Some(_), Some(stream)) => self.prefetch(&stream.queue()?)?,
            (Some(write), None) => {
                // Waiting here keeps the context's own stream free for other frames.
                write.as_ref().map_or(Ok(()), Fence::wait)?;
                self.prefetch(&self.context().own_queue()?)?;
            }
        }
        let (bytes, copy) = {
            let state = &mut *self.state.lock();
            (self.allocate_staging(state)?.as_ptr(), state.copy.clone())
        };
        if let Some((fence, Direction::Download)) = copy {
            fence.wait()?;
        }
        // SAFETY: the staging memory is initialised and lives as long as `self`. No download is
        // running, and the next needs a write first, which needs an exclusive borrow.
        Ok(unsafe { &*bytes })
    }

    /// Lends the staging memory, whatever it holds, and makes it the current side.
    pub(super) fn overwrite_on_host(&mut self) -> Result<&mut [u8]> {
        let state = &mut *self.state.lock();
        let bytes = self.allocate_staging(state)?.as_ptr();
        if let Some((fence, _)) = &state.copy {
            fence.wait()?;
        }
        state.latest = Latest::Host;
        // SAFETY: as in `read_on_host`. No copy is running, and none starts while `self` is borrowed.
        Ok(unsafe { &mut *bytes })
    }

    /// Sleeps until all the work queued on this storage so far is done.
    pub(crate) fn synchronize(&self) -> Result<()> {
        self.fences().iter().try_for_each(Fence::wait)
    }

    pub(super) fn completion(&self) -> Completion {
        if self.is_idle() {
            return Completion::ready(Ok(()));
        }
        let fences = self.fences();
        Completion::after(self.context(), |queue| {
            fences.iter().try_for_each(|fence| fence.hold_back(queue))
        })
    }

    fn fences(&self) -> Vec<Fence> {
        self.state.lock().fences.all().cloned().collect()
    }

    /// Releases the memory in the order of `stream`, without the CPU waiting for the work on it.
    fn free_in_order(&self, stream: &Stream) -> Result<()> {
        let (state, queue) = (&mut *self.state.lock(), stream.queue()?);
        if let Some((copy, _)) = &state.copy {
            copy.wait()?;
        }
        state.fences.hold_back(&queue, Access::Write)?;
        // The memory's next user relies on the stream's order alone.
        queue.interrupt();
        if let Some(buffer) = self.memory.owner::<OrderedBuffer>() {
            // SAFETY: the stream now waits for every use.
            unsafe { buffer.free_on(&queue) }?;
        }
        self.memory.pending.iter().for_each(|pending| pending.add(&state.fences));
        state.fences.forget();
        Ok(())
    }

    fn allocate_staging<'a>(&self, state: &'a mut State) -> Result<&'a PinnedBuffer> {
        match &mut state.staging {
            Some(staging) => Ok(staging),
            none => Ok(none.insert(PinnedBuffer::zeroed(self.context(), self.host.size())?)),
        }
    }

    fn update_device(&self, state: &mut State, queue: &Queue<'_>) -> Result<()> {
        if state.origin == Origin::Fresh {
            state.fences.hold_back(queue, Access::Write)?;
            let queued = self.memory.layout.planes().iter().try_for_each(|plane| {
                // What follows wrapped memory's last sample may be somebody else's.
                let is_wrapped = self.memory.origin == Origin::Foreign;
                let bytes = if is_wrapped { plane.span() } else { plane.pitch * plane.rows };
                // SAFETY: the memory was held back, and is fenced below.
                unsafe { queue.fill(self.address() + plane.offset as u64, 0, bytes) }
            });
            state.fences.add(&queue.fence(Waiter::Gpu)?, Access::Write);
            queued.map(|()| state.origin = Origin::Ready)?;
        }
        if state.latest == Latest::Host {
            self.transfer(state, queue, Direction::Upload)?;
        }
        Ok(())
    }

    fn transfer(&self, state: &mut State, queue: &Queue<'_>, direction: Direction) -> Result<()> {
        let staging = self.allocate_staging(state)?.address();
        let access = if direction == Direction::Upload { Access::Write } else { Access::Read };
        state.fences.hold_back(queue, access)?;
        // Two downloads are both reads, so after a failed one nothing else would order them.
        state.copy.iter().try_for_each(|(earlier, _)| earlier.hold_back(queue))?;
        let queued = self.planes().zip(self.host.planes()).try_for_each(|(plane, host)| {
            let device = Rows { address: plane.address, pitch: plane.pitch };
            let host = Rows { address: staging + host.offset as u64, pitch: host.pitch };
            let (from, to) =
                if direction == Direction::Upload { (host, device) } else { (device, host) };
            // SAFETY: the device side was held back, and both sides are fenced below. No map that
            // conflicts is lent: a stale host side has none, and a mutable one excludes this call.
            unsafe { queue.copy(from, to, plane.row_bytes, plane.rows) }
        });
        let fence = queue.fence(Waiter::Cpu)?;
        state.fences.add(&fence, access);
        state.copy = Some((fence, direction));
        queued.map(|()| state.latest = Latest::Both)
    }
}

impl Tracked for Storage {
    fn before(&self, queue: &Queue<'_>, access: Access) -> Result<()> {
        let state = &mut *self.state.lock();
        self.update_device(state, queue)?;
        if access == Access::Write {
            state.latest = Latest::Device;
        }
        state.fences.hold_back(queue, access)
    }

    fn after(&self, fence: &Fence, access: Access) {
        self.state.lock().fences.add(fence, access);
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        let state = self.state.get_mut();
        let only_memory = state.textures.is_empty() && self.attachments.is_empty();
        if state.origin == Origin::Foreign {
            log(self.flush_unaided());
        }
        if let Some((stream, _)) = self.memory.ordered.as_ref().filter(|_| only_memory) {
            // If the stream cannot be used, dropping the fences waits for the work instead.
            let _ = self.free_in_order(stream);
        }
        if !self.attachments.is_empty() {
            log(self.synchronize());
            let _current = self.memory.context.enter_for_drop();
            self.attachments.clear();
        }
    }
}
