//! Frames for a stream whose size and format may change.

use crate::{Context, Frame, FramePool, Result, VideoInfo};

/// Its pool has no limit, since frames that the caller holds must not stop a decoder.
pub(crate) struct Supply {
    context: Context,
    pool: Option<FramePool>,
}

impl Supply {
    pub(crate) fn new(context: &Context) -> Self {
        Self { context: context.clone(), pool: None }
    }

    /// A frame of this format and size, with no tags.
    pub(crate) fn acquire(&mut self, info: VideoInfo) -> Result<Frame> {
        match &mut self.pool {
            Some(pool) if pool.info().same_shape(&info) => pool.acquire(),
            other => {
                let untagged = VideoInfo::new(info.format(), info.width(), info.height())?;
                other.insert(FramePool::new(&self.context, untagged, usize::MAX)?).acquire()
            }
        }
    }
}
