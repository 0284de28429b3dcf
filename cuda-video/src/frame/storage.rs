//! Device memory with its fences, and a pinned copy that is made when the host first needs one.
//! Bytes move between the two only when the side that is wanted is stale.

use super::{Access, DevicePlane, Fences, Tracked};
use crate::driver::{DeviceBuffer, Fence, PinnedBuffer, Queue, Rows, Waiter};
use crate::sync::Mutex;
use crate::video::Layout;
use crate::{Context, Result};

/// Which side holds the current bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Latest {
    Device,
    Host,
    /// Both, once `State::copy` is done.
    Both,
}

pub(crate) struct Storage {
    // Dropped first: its fences wait for the work on the memory.
    state: Mutex<State>,
    memory: DeviceBuffer,
    device: Layout,
    host: Layout,
}

struct State {
    fences: Fences,
    staging: Option<PinnedBuffer>,
    latest: Latest,
    /// Fresh memory is cleared by its first use, on that use's stream.
    cleared: bool,
    /// The last copy to or from the staging memory. Each is ordered after the one before.
    copy: Option<(Fence, Direction)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Upload,
    Download,
}

impl Storage {
    /// The two layouts have the same planes and rows.
    pub(crate) fn new(context: &Context, device: Layout, host: Layout) -> Result<Self> {
        let memory = DeviceBuffer::new(context, device.size())?;
        let state = State {
            fences: Fences::default(),
            staging: None,
            latest: Latest::Device,
            cleared: false,
            copy: None,
        };
        Ok(Self { state: Mutex::new(state), memory, device, host })
    }

    /// Plain bytes, which need no clearing because they are always written before they are read.
    pub(crate) fn linear(context: &Context, capacity: usize) -> Result<Self> {
        let layout = Layout::linear(capacity, capacity);
        let mut storage = Self::new(context, layout, layout)?;
        storage.state.get_mut().cleared = true;
        Ok(storage)
    }

    /// Replaces the contents of [linear](Self::linear) storage with `len` bytes, to be filled in.
    pub(crate) fn refill(&mut self, len: usize) -> Result<&mut [u8]> {
        assert!(len <= self.capacity());
        self.device = Layout::linear(len, self.capacity());
        self.host = self.device;
        Ok(&mut self.overwrite_on_host()?[..len])
    }

    pub(crate) fn context(&self) -> &Context {
        self.memory.context()
    }

    pub(crate) fn capacity(&self) -> usize {
        self.device.size()
    }

    pub(crate) fn address(&self) -> u64 {
        self.memory.address()
    }

    pub(crate) fn planes(&self) -> impl Iterator<Item = DevicePlane> {
        self.device.planes().iter().map(|plane| DevicePlane {
            address: self.address() + plane.offset as u64,
            pitch: plane.pitch,
            row_bytes: plane.row_bytes,
            rows: plane.rows,
        })
    }

    pub(super) fn host_layout(&self) -> &Layout {
        &self.host
    }

    /// Starts bringing the device up to date, if it is not.
    pub(super) fn flush(&self, queue: &Queue<'_>) -> Result<()> {
        self.update_device(&mut self.state.lock(), queue)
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
        if let Some(write) = stale {
            // Waiting here keeps the context's own stream free for other frames.
            write.as_ref().map_or(Ok(()), Fence::wait)?;
            self.prefetch(&self.context().own_queue()?)?;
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

    /// Sleeps until all the work queued on it so far is done.
    pub(super) fn synchronize(&self) -> Result<()> {
        let fences: Vec<_> = self.state.lock().fences.all().cloned().collect();
        fences.iter().try_for_each(Fence::wait)
    }

    fn allocate_staging<'a>(&self, state: &'a mut State) -> Result<&'a PinnedBuffer> {
        match &mut state.staging {
            Some(staging) => Ok(staging),
            none => Ok(none.insert(PinnedBuffer::zeroed(self.context(), self.host.size())?)),
        }
    }

    fn update_device(&self, state: &mut State, queue: &Queue<'_>) -> Result<()> {
        if !state.cleared {
            // SAFETY: this is the memory's first use, and the fence keeps it valid.
            unsafe { queue.clear(self.address(), self.device.size()) }?;
            state.fences.add(&queue.fence(Waiter::Gpu)?, Access::Write);
            state.cleared = true;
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
