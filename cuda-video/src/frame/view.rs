//! Borrowed views, which are what operations take. A view cannot be swapped or kept, so memory that
//! is only on loan can be offered as one.

use std::fmt;

use super::{Access, Frame, Storage, Tracked, submit};
use crate::driver::{Queue, Rows};
use crate::{Error, Result, Stream, VideoInfo};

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
    fn rows(&self) -> Rows {
        Rows { address: self.address, pitch: self.pitch }
    }
}

/// A frame that is lent for reading. `&Frame` turns into one.
#[derive(Clone, Copy)]
pub struct FrameRef<'a> {
    pub(crate) storage: &'a Storage,
    pub(crate) info: VideoInfo,
}

/// A frame that is lent for writing. `&mut Frame` turns into one.
pub struct FrameMut<'a> {
    pub(crate) storage: &'a Storage,
    /// With only the tags that the frame was given.
    pub(crate) declared: VideoInfo,
    pub(crate) info: &'a mut VideoInfo,
}

impl<'a> FrameRef<'a> {
    /// Its format, size and tags.
    pub fn info(&self) -> VideoInfo {
        self.info
    }

    /// Gives the planes' addresses to `work`, which may queue reads of them on `stream` and on no
    /// other. Those reads take part in the frame's ordering. The context is current meanwhile.
    #[doc(alias = "GST_MAP_CUDA")]
    pub fn read_on<T>(self, stream: &Stream, work: impl FnOnce(&[DevicePlane]) -> T) -> Result<T> {
        lend(self.storage, Access::Read, stream, work)
    }

    pub(crate) fn tracked(&self) -> (&'a dyn Tracked, Access) {
        (self.storage, Access::Read)
    }
}

impl<'a> FrameMut<'a> {
    /// Its format, size and tags.
    pub fn info(&self) -> VideoInfo {
        *self.info
    }

    /// As [`FrameRef::read_on`], for work that reads and writes.
    #[doc(alias = "GST_MAP_CUDA")]
    pub fn write_on<T>(
        &mut self,
        stream: &Stream,
        work: impl FnOnce(&[DevicePlane]) -> T,
    ) -> Result<T> {
        lend(self.storage, Access::Write, stream, work)
    }

    /// Copies the pixels of `source`, which has the same format and size, and takes its tags. Fails
    /// if this frame was given a tag that the source does not share, since that needs a conversion.
    pub fn copy_from<'b>(
        &mut self,
        stream: &Stream,
        source: impl Into<FrameRef<'b>>,
    ) -> Result<()> {
        let (source, declared) = (source.into(), self.declared);
        if !declared.same_shape(&source.info) {
            return Err(Error::invalid(format!(
                "cannot copy {} to {declared}; convert it",
                source.info
            )));
        }
        let offered = source.info.guessed().tags();
        if declared.tags().or(offered) != offered {
            let wanted = declared.tags();
            return Err(Error::invalid(format!(
                "cannot copy pixels with {offered:?} to a frame with {wanted:?}; convert them"
            )));
        }
        let queue = queue_for(stream, [source.storage, self.storage])?;
        submit(&queue, [source.tracked(), self.tracked()].into_iter(), || {
            source.storage.planes().zip(self.storage.planes()).try_for_each(|(from, to)| {
                // SAFETY: `submit` orders the copy and keeps both frames' memory valid for it.
                unsafe { queue.copy(from.rows(), to.rows(), to.row_bytes, to.rows) }
            })
        })?;
        *self.info = declared.with_tags(declared.tags().or(source.info.tags()))?;
        Ok(())
    }

    pub(crate) fn tracked(&self) -> (&'a dyn Tracked, Access) {
        (self.storage, Access::Write)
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

fn lend<T>(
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

impl<'a> From<&'a mut Frame> for FrameMut<'a> {
    fn from(frame: &'a mut Frame) -> Self {
        frame.view_mut()
    }
}

impl<'a> From<&'a FrameMut<'_>> for FrameRef<'a> {
    fn from(view: &'a FrameMut<'_>) -> Self {
        Self { storage: view.storage, info: *view.info }
    }
}

impl<'a> From<&'a mut FrameMut<'_>> for FrameMut<'a> {
    fn from(view: &'a mut FrameMut<'_>) -> Self {
        Self { storage: view.storage, declared: view.declared, info: view.info }
    }
}

impl fmt::Debug for FrameRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FrameRef").field(&self.info).finish()
    }
}

impl fmt::Debug for FrameMut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FrameMut").field(&self.info).finish()
    }
}
