//! Where a frame's rows lie in a block of memory, on the host or on a device.

use super::VideoInfo;
use crate::{Error, Result};

pub(crate) const MAX_PLANES: usize = 4;

/// The largest pitch that the driver's 2D copies accept.
pub(super) const MAX_PITCH: usize = i32::MAX as usize;

/// Where one plane's rows lie.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct PlaneLayout {
    /// The bytes before the first row.
    pub offset: usize,
    /// The bytes from one row to the next.
    #[doc(alias = "stride")]
    pub pitch: usize,
    /// The bytes of a row that hold samples. The rest of the pitch is padding.
    pub row_bytes: usize,
    /// The number of rows.
    pub rows: usize,
}

impl PlaneLayout {
    /// The offset of the byte after the last row's padding.
    pub(crate) fn end(&self) -> usize {
        self.offset + self.pitch * self.rows
    }

    /// The bytes from the plane's first sample to just after its last.
    pub(crate) fn span(&self) -> usize {
        self.pitch * (self.rows - 1) + self.row_bytes
    }

    /// For each row, the range of bytes that hold samples.
    pub(crate) fn row_ranges(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        (self.offset..self.end()).step_by(self.pitch).map(|start| start..start + self.row_bytes)
    }
}

/// Where the planes of a frame lie in one block of memory.
///
/// ```
/// use cuda_video::{Format, Layout, VideoInfo};
///
/// let info = VideoInfo::new(Format::Nv12, 64, 48)?;
/// assert_eq!(Layout::packed(info).planes()[1].offset, 64 * 48);
/// assert_eq!(Layout::new(info, &[(0, 128), (8192, 128)])?.size(), 8192 + 128 * 24);
/// # Ok::<(), cuda_video::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    planes: [PlaneLayout; MAX_PLANES],
    count: usize,
    size: usize,
}

impl Layout {
    /// A layout whose rows and planes follow one another with no padding.
    pub fn packed(info: VideoInfo) -> Self {
        Self::aligned(&info, 1, 1)
    }

    /// The layout in which decoders and cameras usually store a frame. The first plane has `pitch` bytes a row and room
    /// for `rows` rows, the others are padded in proportion, and each follows the last.
    ///
    /// ```
    /// # use cuda_video::{Format, Layout, VideoInfo};
    /// let layout = Layout::padded(VideoInfo::new(Format::Nv12, 1920, 1080)?, 2048, 1088)?;
    /// assert_eq!(layout.planes()[1].offset, 2048 * 1088);
    /// # Ok::<(), cuda_video::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `rows` is below the frame's height or above twice
    /// [`VideoInfo::MAX_SIDE`], or if [`new`](Self::new) would refuse the pitch.
    pub fn padded(info: VideoInfo, pitch: usize, rows: usize) -> Result<Self> {
        let format = info.format();
        let most_rows = 2 * VideoInfo::MAX_SIDE as usize;
        if !(info.height() as usize..=most_rows).contains(&rows) {
            let least = info.height();
            return Err(Error::invalid(format!(
                "{info} needs from {least} to {most_rows} stored rows, not {rows}"
            )));
        }
        let mut size = 0usize;
        let mut places = Vec::new();
        for index in 0..format.planes().len() {
            let (across, down) = format.plane_subsampling(index);
            let pixel = format.group_bytes(index);
            let pitch = match index {
                0 => pitch,
                _ => pitch.div_ceil(across as usize * format.sample_bytes()).saturating_mul(pixel),
            };
            places.push((size, pitch));
            size = size.saturating_add(pitch.saturating_mul(rows.div_ceil(down as usize)));
        }
        Ok(Self { size, ..Self::new(info, &places)? })
    }

    /// A layout in which each plane has its own `(offset, pitch)`, in bytes.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) unless there is one pair for each plane, both are whole
    /// samples, each pitch holds a row and is under 2 GiB, and no plane starts between another's first sample and its
    /// last or ends past `isize::MAX`.
    pub fn new(info: VideoInfo, places: &[(usize, usize)]) -> Result<Self> {
        let mut layout = Self::packed(info);
        if places.len() != layout.count {
            return Err(Error::invalid(format!(
                "{info} has {} planes, not {}",
                layout.count,
                places.len()
            )));
        }
        let sample = info.format().sample_bytes();
        for (index, &(offset, pitch)) in places.iter().enumerate() {
            let (earlier, rest) = layout.planes.split_at_mut(index);
            let plane = PlaneLayout { offset, pitch, ..rest[0] };
            let end = pitch.checked_mul(plane.rows).and_then(|bytes| bytes.checked_add(offset));
            let problem = if pitch < plane.row_bytes {
                format!("a pitch of {pitch} bytes is less than its row of {}", plane.row_bytes)
            } else if pitch > MAX_PITCH || end.is_none_or(|end| end > isize::MAX as usize) {
                format!("offset {offset} and pitch {pitch} are too large")
            } else if offset % sample != 0 || pitch % sample != 0 {
                format!("offset {offset} and pitch {pitch} must be multiples of {sample}")
            } else if earlier
                .iter()
                .any(|it| it.offset < offset + plane.span() && offset < it.offset + it.span())
            {
                "it overlaps an earlier plane".to_owned()
            } else {
                rest[0] = plane;
                continue;
            };
            return Err(Error::invalid(format!("plane {index} of {info}: {problem}")));
        }
        layout.size = layout.planes().iter().map(PlaneLayout::end).max().unwrap_or(0);
        Ok(layout)
    }

    /// A layout with each pitch rounded up to a multiple of `pitch`, and each offset to a multiple of `offset`.
    pub(crate) fn aligned(info: &VideoInfo, pitch: usize, offset: usize) -> Self {
        let format = info.format();
        let mut layout = Self { planes: Default::default(), count: format.planes().len(), size: 0 };
        for index in 0..format.planes().len() {
            let (width, height) = info.plane_size(index);
            let row_bytes = width as usize * format.group_bytes(index);
            let (offset, pitch) =
                (layout.size.next_multiple_of(offset), row_bytes.next_multiple_of(pitch));
            layout.planes[index] = PlaneLayout { offset, pitch, row_bytes, rows: height as usize };
            layout.size = layout.planes[index].end();
        }
        layout
    }

    /// One row of `used` bytes in a block of `size`.
    pub(crate) fn linear(used: usize, size: usize) -> Self {
        Self { size, ..Self::of_rows(used, 1) }
    }

    /// One plane with no padding.
    pub(crate) fn of_rows(row_bytes: usize, rows: usize) -> Self {
        let mut planes = [PlaneLayout::default(); MAX_PLANES];
        planes[0] = PlaneLayout { offset: 0, pitch: row_bytes, row_bytes, rows };
        Self { planes, count: 1, size: row_bytes * rows }
    }

    /// The planes.
    pub fn planes(&self) -> &[PlaneLayout] {
        &self.planes[..self.count]
    }

    /// Each plane's address and pitch in a block that starts at `address`, as
    /// [`Memory::wrap`](crate::Memory::wrap) takes them.
    pub fn planes_at(&self, address: u64) -> Vec<(u64, usize)> {
        self.planes()
            .iter()
            .map(|it| (address.saturating_add(it.offset as u64), it.pitch))
            .collect()
    }

    /// The bytes of the whole block, padding included.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The bytes of the block up to its last sample. The padding after that may be left off an upload, or
    /// off [wrapped](crate::Memory::wrap) memory.
    pub fn min_size(&self) -> usize {
        self.planes().iter().map(|plane| plane.offset + plane.span()).max().unwrap_or(0)
    }

    /// Fails unless this layout was made for frames of `info`'s format and size.
    pub(crate) fn check(&self, info: &VideoInfo) -> Result<()> {
        let places = self.planes.map(|plane| (plane.offset, plane.pitch));
        if Self::new(*info, &places[..self.count])?.planes == self.planes {
            return Ok(());
        }
        Err(Error::invalid(format!("the layout was not made for {info}")))
    }
}
