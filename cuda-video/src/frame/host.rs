//! A frame's bytes on the host. The maps have no `Drop`: all their bookkeeping is done when they are
//! made, so forgetting one changes nothing.

use std::fmt;
use std::ops::{Deref, DerefMut};

use super::{Frame, Latest, queue_for};
use crate::{Error, Layout, Result, Stream};

/// A frame's bytes in pinned host memory, with no padding between rows or planes.
pub struct HostMap<'a> {
    bytes: &'a [u8],
    layout: Layout,
}

/// As [`HostMap`], for writing. The bytes go to the GPU when it next needs them, or at
/// [`Frame::flush`].
pub struct HostMapMut<'a> {
    bytes: &'a mut [u8],
    layout: Layout,
}

impl Frame {
    /// Replaces the pixels with `bytes`, which have no padding, and starts their copy to the GPU. The slice can be
    /// reused as soon as this returns. Inherited tags are dropped.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) unless `bytes` is exactly the frame's
    /// [packed size](crate::VideoInfo::packed_size).
    pub fn upload(&mut self, stream: &Stream, bytes: &[u8]) -> Result<()> {
        self.require_packed_size(bytes.len())?;
        self.upload_with_layout(stream, bytes, Layout::packed(self.info()))
    }

    /// As [`upload`](Self::upload), for bytes with padding. The last row's padding may be left off.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `layout` was not made for this format and size, or
    /// `bytes` is shorter than [`Layout::min_size`].
    pub fn upload_with_layout(
        &mut self,
        stream: &Stream,
        bytes: &[u8],
        layout: Layout,
    ) -> Result<()> {
        layout.check(&self.info())?;
        let needed = layout.min_size();
        if needed > bytes.len() {
            return Err(Error::invalid(format!(
                "the layout needs {needed} bytes, not {}",
                bytes.len()
            )));
        }
        let queue = queue_for(stream, [&self.body().storage])?;
        let map = self.map_overwrite()?;
        for (from, to) in layout.planes().iter().zip(map.layout.planes()) {
            from.row_ranges()
                .zip(to.row_ranges())
                .for_each(|(from, to)| map.bytes[to].copy_from_slice(&bytes[from]));
        }
        self.body().storage.flush(&queue)
    }

    /// Copies the pixels to `bytes`, with no padding, and waits for that.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) unless `bytes` is exactly the frame's
    /// [packed size](crate::VideoInfo::packed_size).
    pub fn download(&self, stream: &Stream, bytes: &mut [u8]) -> Result<()> {
        self.require_packed_size(bytes.len())?;
        self.prefetch(stream)?;
        bytes.copy_from_slice(&self.map_read()?);
        Ok(())
    }

    /// Waits for the pixels and lends them. They are copied only if the GPU's are newer.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    #[doc(alias = "GST_MAP_READ")]
    pub fn map_read(&self) -> Result<HostMap<'_>> {
        let storage = &self.body().storage;
        Ok(HostMap { bytes: storage.read_on_host()?, layout: *storage.host_layout() })
    }

    /// Waits for the pixels and lends them to be changed.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    #[doc(alias = "GST_MAP_READWRITE")]
    pub fn map_write(&mut self) -> Result<HostMapMut<'_>> {
        let storage = &mut self.body_mut().storage;
        storage.read_on_host()?;
        Ok(HostMapMut { layout: *storage.host_layout(), bytes: storage.overwrite_on_host()? })
    }

    /// Discards the pixels and lends memory for new ones, which holds zeros or earlier pixels of this
    /// frame. Nothing is downloaded, and inherited tags are dropped.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    #[doc(alias = "GST_MAP_WRITE", alias = "map_discard")]
    pub fn map_overwrite(&mut self) -> Result<HostMapMut<'_>> {
        let body = self.body_mut();
        let map = HostMapMut {
            layout: *body.storage.host_layout(),
            bytes: body.storage.overwrite_on_host()?,
        };
        (body.description.info, body.description.is_damaged) = (body.description.declared, false);
        Ok(map)
    }

    /// Starts copying what was written through a map to the GPU. The next work on the frame would do
    /// so anyway; on a stream of its own, the copy overlaps with other work.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn flush(&self, stream: &Stream) -> Result<()> {
        let storage = &self.body().storage;
        storage.flush(&queue_for(stream, [storage])?)
    }

    /// Starts copying the pixels to the host, so that a later map has less to wait for.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn prefetch(&self, stream: &Stream) -> Result<()> {
        let storage = &self.body().storage;
        storage.prefetch(&queue_for(stream, [storage])?)
    }

    /// Which side holds the current pixels.
    #[doc(alias = "GstCudaMemoryTransfer")]
    pub fn latest(&self) -> Latest {
        self.body().storage.latest()
    }

    fn require_packed_size(&self, len: usize) -> Result<()> {
        match self.body().storage.host_layout().size() {
            size if size == len => Ok(()),
            size => Err(Error::invalid(format!(
                "a frame of {} is {size} bytes, not {len}",
                self.info()
            ))),
        }
    }
}

fn plane_range(layout: &Layout, index: usize) -> Option<std::ops::Range<usize>> {
    layout.planes().get(index).map(|plane| plane.offset..plane.end())
}

impl<'a> HostMap<'a> {
    /// Where the planes are.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The bytes of one plane, if the format has it.
    pub fn plane(&self, index: usize) -> Option<&'a [u8]> {
        plane_range(&self.layout, index).map(|range| &self.bytes[range])
    }
}

impl HostMapMut<'_> {
    /// Where the planes are.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The bytes of one plane, if the format has it.
    pub fn plane_mut(&mut self, index: usize) -> Option<&mut [u8]> {
        plane_range(&self.layout, index).map(|range| &mut self.bytes[range])
    }
}

impl Deref for HostMap<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.bytes
    }
}

impl AsRef<[u8]> for HostMap<'_> {
    fn as_ref(&self) -> &[u8] {
        self.bytes
    }
}

impl Deref for HostMapMut<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.bytes
    }
}

impl DerefMut for HostMapMut<'_> {
    fn deref_mut(&mut self) -> &mut [u8] {
        self.bytes
    }
}

impl fmt::Debug for HostMap<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HostMap").field(&self.layout).finish()
    }
}

impl fmt::Debug for HostMapMut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HostMapMut").field(&self.layout).finish()
    }
}
