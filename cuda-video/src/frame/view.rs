//! Borrowed views, which are what operations take. A view cannot be swapped or kept, so memory that
//! is only on loan can be offered as one.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::{Access, Frame, Storage, Tracked, submit};
use crate::driver::{Queue, Rows};
use crate::{PlaneLayout, Result, Stream, VideoInfo};

/// One plane in device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DevicePlane {
    /// The device address of the first row.
    pub address: u64,
    /// The bytes from one row to the next.
    pub pitch: usize,
    /// The bytes of a row that hold samples.
    pub row_bytes: usize,
    /// The number of rows.
    pub rows: usize,
}

impl DevicePlane {
    /// The plane in a block that starts at `address`.
    pub(super) fn at(
        address: u64,
        &PlaneLayout { offset, pitch, row_bytes, rows }: &PlaneLayout,
    ) -> Self {
        Self { address: address + offset as u64, pitch, row_bytes, rows }
    }

    pub(crate) fn rows(&self) -> Rows {
        Rows { address: self.address, pitch: self.pitch }
    }
}

/// What is known of a frame's pixels.
#[derive(Clone, Copy)]
pub(crate) struct Description {
    /// The format and size, with only the tags that the caller gave the frame.
    pub(crate) declared: VideoInfo,
    /// `declared`, plus the tags that the pixels inherited from the source of a conversion or copy.
    pub(super) info: VideoInfo,
    pub(super) timestamp: Option<Duration>,
    pub(super) is_damaged: bool,
}

impl Description {
    pub(crate) fn new(info: VideoInfo) -> Self {
        Self { declared: info, info, timestamp: None, is_damaged: false }
    }

    /// Records that the pixels were made from `source` and are now described by `info`.
    pub(crate) fn inherit(&mut self, info: VideoInfo, source: &FrameRef<'_>) {
        (self.info, self.timestamp) = (info, source.timestamp());
        self.is_damaged = source.description.is_damaged;
    }
}

/// A frame that is lent for reading. `&Frame` turns into one.
#[derive(Clone, Copy)]
pub struct FrameRef<'a> {
    pub(crate) storage: &'a Storage,
    pub(crate) description: &'a Description,
}

/// A frame that is lent for writing. `&mut Frame` turns into one.
pub struct FrameMut<'a> {
    pub(crate) storage: &'a Storage,
    pub(crate) description: &'a mut Description,
}

impl<'a> FrameRef<'a> {
    /// The frame's format, size and tags.
    pub fn info(&self) -> VideoInfo {
        self.description.info
    }

    /// The frame's presentation time.
    pub fn timestamp(&self) -> Option<Duration> {
        self.description.timestamp
    }

    /// Gives the planes' addresses to `work`, which may queue reads of them on `stream` and on no
    /// other. Those reads take part in the frame's ordering. The context is current meanwhile.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    #[doc(alias = "GST_MAP_CUDA")]
    pub fn read_on<T>(self, stream: &Stream, work: impl FnOnce(&[DevicePlane]) -> T) -> Result<T> {
        lend(self.storage, Access::Read, stream, work)
    }

    pub(crate) fn tracked(&self) -> (&'a dyn Tracked, Access) {
        (self.storage, Access::Read)
    }
}

impl<'a> FrameMut<'a> {
    /// The frame's format, size and tags.
    pub fn info(&self) -> VideoInfo {
        self.description.info
    }

    /// As [`FrameRef::read_on`], for work that reads and writes.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    #[doc(alias = "GST_MAP_CUDA")]
    pub fn write_on<T>(
        &mut self,
        stream: &Stream,
        work: impl FnOnce(&[DevicePlane]) -> T,
    ) -> Result<T> {
        lend(self.storage, Access::Write, stream, work)
    }

    pub(crate) fn tracked(&self) -> (&'a dyn Tracked, Access) {
        (self.storage, Access::Write)
    }
}

impl Frame {
    /// Lends the planes' addresses for reading: see [`FrameRef::read_on`].
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn read_on<T>(&self, stream: &Stream, work: impl FnOnce(&[DevicePlane]) -> T) -> Result<T> {
        self.view().read_on(stream, work)
    }

    /// Lends the planes' addresses for writing: see [`FrameMut::write_on`].
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn write_on<T>(
        &mut self,
        stream: &Stream,
        work: impl FnOnce(&[DevicePlane]) -> T,
    ) -> Result<T> {
        self.view_mut().write_on(stream, work)
    }
}

/// Enters `stream` for work on `frames`, which must be in its context.
pub(crate) fn queue_for<'s, 'f>(
    stream: &'s Stream,
    frames: impl IntoIterator<Item = &'f Storage>,
) -> Result<Queue<'s>> {
    frames
        .into_iter()
        .try_for_each(|frame| stream.context().require_same(frame.context(), "frame"))?;
    stream.queue()
}

pub(crate) fn lend<T>(
    storage: &Storage,
    access: Access,
    stream: &Stream,
    work: impl FnOnce(&[DevicePlane]) -> T,
) -> Result<T> {
    let planes: Vec<_> = storage.planes().collect();
    submit(&queue_for(stream, [storage])?, [(storage as _, access)].into_iter(), || {
        Ok(work(&planes))
    })
}

impl<'a> From<&'a Frame> for FrameRef<'a> {
    fn from(frame: &'a Frame) -> Self {
        frame.view()
    }
}

impl<'a> From<&'a Arc<Frame>> for FrameRef<'a> {
    fn from(frame: &'a Arc<Frame>) -> Self {
        frame.view()
    }
}

impl<'a> From<&'a mut Frame> for FrameMut<'a> {
    fn from(frame: &'a mut Frame) -> Self {
        frame.view_mut()
    }
}

impl<'a> From<&'a FrameMut<'_>> for FrameRef<'a> {
    fn from(view: &'a FrameMut<'_>) -> Self {
        Self { storage: view.storage, description: view.description }
    }
}

impl<'a> From<&'a mut FrameMut<'_>> for FrameMut<'a> {
    fn from(view: &'a mut FrameMut<'_>) -> Self {
        Self { storage: view.storage, description: view.description }
    }
}

impl fmt::Debug for FrameRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FrameRef").field(&self.info()).finish()
    }
}

impl fmt::Debug for FrameMut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FrameMut").field(&self.info()).finish()
    }
}
