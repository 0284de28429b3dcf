//! Frames for work whose size and format may change.

use std::sync::Arc;

use crate::sync::Mutex;
use crate::{Context, Frame, FramePool, PoolOptions, Result, VideoInfo};

/// With fewer idle frames than this, one decoder would allocate for every picture.
const FEWEST_KEPT: usize = 8;

/// Clones share it. Its pools have no limit, since frames that the caller holds must not stop a decoder.
#[derive(Clone)]
pub(crate) struct Supply(Arc<Shared>);

struct Shared {
    context: Context,
    /// Pools for other shapes are kept while all the frames take no more than this, and so are idle frames.
    room: Option<u64>,
    /// One for each shape, and the latest used last.
    pools: Mutex<Vec<FramePool>>,
}

impl Supply {
    /// It keeps frames of one shape at a time, and the most that were ever held.
    pub(crate) fn new(context: &Context) -> Self {
        Self::with_room(context, None)
    }

    /// It keeps frames of any shapes, in up to so many bytes.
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

    /// Of its frames, held or not.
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
