//! Frames for work whose size and format may change.

use std::sync::Arc;

use crate::sync::Mutex;
use crate::{Context, Frame, FramePool, PoolOptions, Result, VideoInfo};

/// With fewer idle frames than this, one decoder would allocate for every picture.
const FEWEST_KEPT: usize = 8;

/// A source of frames, with one pool for each shape (format and size). Clones share it. Its pools have no limit, since
/// frames that the caller holds must not stop a decoder.
#[derive(Clone)]
pub(crate) struct Supply(Arc<Shared>);

struct Shared {
    context: Context,
    /// A budget in bytes. Pools of other shapes are evicted once all the frames together exceed it, and it caps each
    /// pool's idle frames.
    room: Option<u64>,
    /// One pool for each shape, with the most recently used last.
    pools: Mutex<Vec<FramePool>>,
}

impl Supply {
    /// Creates a supply that keeps frames of one shape at a time, as many as were ever held at once.
    pub(crate) fn new(context: &Context) -> Self {
        Self::with_room(context, None)
    }

    /// Creates a supply that keeps frames of several shapes, within `room` bytes. With `None`, this is
    /// [`new`](Self::new).
    pub(crate) fn with_room(context: &Context, room: Option<u64>) -> Self {
        Self(Arc::new(Shared { context: context.clone(), room, pools: Mutex::default() }))
    }

    /// A frame of this format and size, with no tags.
    pub(crate) fn acquire(&self, info: VideoInfo) -> Result<Frame> {
        let mut pools = self.0.pools.lock();
        let pool = match pools.iter().rposition(|pool| pool.info().same_shape(&info)) {
            Some(position) => pools.remove(position),
            None => {
                let untagged = VideoInfo::new(info.format(), info.width(), info.height())?;
                let fitting = self
                    .0
                    .room
                    .map_or(usize::MAX, |room| (room / untagged.packed_size() as u64) as usize);
                FramePool::keeping(
                    fitting.max(FEWEST_KEPT),
                    &self.0.context,
                    untagged,
                    PoolOptions::new(usize::MAX),
                )?
            }
        };
        let mut evicted = Vec::new();
        if pool.stats().idle == 0 {
            let mut bytes =
                pools.iter().chain([&pool]).map(bytes_of).sum::<u64>() + info.packed_size() as u64;
            while bytes > self.0.room.unwrap_or(0) && !pools.is_empty() {
                bytes = bytes.saturating_sub(bytes_of(&pools[0]));
                evicted.push(pools.remove(0));
            }
        }
        pools.push(pool.clone());
        // Freeing and allocating may wait for the whole GPU.
        drop(pools);
        drop(evicted);
        pool.acquire()
    }

    /// The packed size of all the pools' frames, held or idle.
    #[cfg(feature = "decode")]
    pub(crate) fn bytes(&self) -> u64 {
        self.0.pools.lock().iter().map(bytes_of).sum()
    }

    /// Frees the idle frames, and each of the others when it is dropped.
    #[cfg(feature = "decode")]
    pub(crate) fn clear(&self) {
        let pools = std::mem::take(&mut *self.0.pools.lock());
        drop(pools);
    }
}

fn bytes_of(pool: &FramePool) -> u64 {
    let stats = pool.stats();
    (stats.idle + stats.held) as u64 * pool.info().packed_size() as u64
}
