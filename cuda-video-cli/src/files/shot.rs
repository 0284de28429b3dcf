//! A frame on its way out of an input.

use std::time::Duration;

use anyhow::Result;
use cuda_video::{Context, Frame, FramePool, ReadOnlyFrame, Stream, Tags, VideoInfo};

/// A frame, and when to show it, counting from the input's first.
pub(crate) struct Shot {
    pub(crate) frame: ReadOnlyFrame,
    pub(crate) time: Duration,
}

/// Gives frames their place on the GPU, and their tags.
pub(super) struct Uploader {
    /// It has no limit, as the queue after it has one.
    pool: FramePool,
    stream: Stream,
    overrides: Tags,
}

impl Uploader {
    /// The input's first frame is `info`. Every frame takes the user's `overrides`.
    pub(super) fn new(gpu: &Context, info: VideoInfo, overrides: Tags) -> Result<Self> {
        Ok(Self {
            pool: FramePool::new(gpu, info, usize::MAX)?,
            stream: Stream::new(gpu)?,
            overrides,
        })
    }

    /// Pixels are `read` straight into pinned memory, and uploaded on a stream of their own.
    pub(super) fn upload(&self, read: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Frame> {
        let mut frame = self.pool.acquire()?;
        read(&mut frame.map_overwrite()?)?;
        frame.flush(&self.stream)?;
        Ok(frame)
    }

    /// A guess must not change with the size.
    pub(super) fn tag(&self, mut decoded: Frame) -> Result<Frame> {
        decoded.set_tags(self.overrides.or(decoded.info().tags()).or(self.pool.info().tags()))?;
        Ok(decoded)
    }
}
