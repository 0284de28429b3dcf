//! A frame's format, size and tags, and the rules for tags that were not given.

use std::fmt;

use super::{
    Component, FieldOrder, Format, Layout, Matrix, Primaries, Range, Ratio, Siting, Tags, Transfer,
};
use crate::{Error, Result};

/// A frame's format, size and tags.
///
/// ```
/// use cuda_video::{Format, Matrix, Range, Tags, VideoInfo};
///
/// let jpeg = Tags { matrix: Some(Matrix::Bt601), range: Some(Range::Full), ..Tags::default() };
/// let info = VideoInfo::new(Format::I420, 321, 241)?.with_tags(jpeg)?;
/// assert_eq!(info.packed_size(), 116_323);
/// # Ok::<(), cuda_video::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "GstVideoInfo")]
pub struct VideoInfo {
    format: Format,
    width: u32,
    height: u32,
    tags: Tags,
}

impl VideoInfo {
    /// The most pixels on a side.
    pub const MAX_SIDE: u32 = 32_768;
    /// The most pixels in a frame.
    pub const MAX_PIXELS: u64 = 1 << 28;

    /// Describes an untagged frame.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if a side is zero or above [`MAX_SIDE`](Self::MAX_SIDE),
    /// or if there are more than [`MAX_PIXELS`](Self::MAX_PIXELS) pixels.
    pub fn new(format: Format, width: u32, height: u32) -> Result<Self> {
        let problem = if width == 0 || height == 0 {
            "is empty".to_owned()
        } else if width.max(height) > Self::MAX_SIDE {
            format!("is too large: the limit is {} pixels a side", Self::MAX_SIDE)
        } else if u64::from(width) * u64::from(height) > Self::MAX_PIXELS {
            format!("is too large: the limit is {} (2^28) pixels a frame", Self::MAX_PIXELS)
        } else {
            return Ok(Self { format, width, height, tags: Tags::default() });
        };
        Err(Error::invalid(format!("a frame of {width}x{height} {problem}")))
    }

    /// Replaces the tags. An RGB format drops the matrix and the siting.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](crate::ErrorKind::Unsupported) for RGB with limited range.
    pub fn with_tags(self, tags: Tags) -> Result<Self> {
        if !self.format.is_rgb() {
            return Ok(Self { tags, ..self });
        }
        if tags.range == Some(Range::Limited) {
            return Err(Error::unsupported(format!(
                "{} is full range, never limited",
                self.format
            )));
        }
        Ok(Self { tags: Tags { matrix: None, siting: None, ..tags }, ..self })
    }

    /// The pixel format.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The width in pixels.
    pub fn width(&self) -> u32 {
        self.width
    }

    /// The height in pixels.
    pub fn height(&self) -> u32 {
        self.height
    }

    /// The tags.
    pub fn tags(&self) -> Tags {
        self.tags
    }

    /// The bytes of a frame with no padding.
    pub fn packed_size(&self) -> usize {
        Layout::packed(*self).size()
    }

    /// A width and a height in square pixels. A side that is not given follows from the picture's shape as it is shown,
    /// to the nearest `multiple`. With neither given, the height stays.
    pub fn size_as_shown(
        &self,
        width: Option<u32>,
        height: Option<u32>,
        multiple: u32,
    ) -> (u32, u32) {
        let pixel = self.tags.pixel_aspect.unwrap_or(Ratio::ONE).to_f64();
        let shape = f64::from(self.width) * pixel / f64::from(self.height);
        let side = |exact: f64| {
            ((exact / f64::from(multiple)).round() as u32).max(1).saturating_mul(multiple)
        };
        match (width, height) {
            (Some(width), Some(height)) => (width, height),
            (Some(width), None) => (width, side(f64::from(width) / shape)),
            (None, Some(height)) => (side(f64::from(height) * shape), height),
            (None, None) => (side(f64::from(self.height) * shape).min(Self::MAX_SIDE), self.height),
        }
    }

    /// Fills in the tags that a conversion assumes of an untagged source.
    ///
    /// YUV is limited range and left-sited; it is BT.709 from 1280 wide or above 576 high, and else
    /// BT.601. RGB and grey are full range. Primaries and transfer are never guessed.
    #[must_use]
    #[inline]
    pub fn guessed(self) -> Self {
        let is_hd = self.width >= 1280 || self.height > 576;
        let is_yuv = !self.format.is_rgb();
        let guess = Tags {
            matrix: is_yuv.then_some(if is_hd { Matrix::Bt709 } else { Matrix::Bt601 }),
            range: Some(if self.format.has(Component::Cb) { Range::Limited } else { Range::Full }),
            siting: is_yuv.then_some(Siting::Left),
            field_order: Some(FieldOrder::Progressive),
            ..Tags::default()
        };
        Self { tags: self.tags.or(guess), ..self }
    }

    /// The description that this destination has after a conversion from all of `source`.
    ///
    /// Tags that were not given come from the [guessed](Self::guessed) source; between RGB and YUV, the matrix, range
    /// and siting are guessed instead. The peaks are the source's, unless the transfer changes. The pixel aspect is
    /// left to the conversion, as it depends on the [`Fit`](crate::Fit).
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if this asks for primaries or a transfer that the source
    /// lacks the tags to be converted to, as pixels are never relabelled. A change of primaries needs both tags.
    #[inline]
    pub fn converted_from(self, source: Self) -> Result<Self> {
        let (mut offered, wanted) = (source.guessed().tags, self.tags);
        let changes_primaries = wanted.or(offered).primaries != offered.primaries;
        for (what, is_needed, is_known) in [
            ("primaries", changes_primaries, offered.primaries.is_some()),
            (
                "transfer",
                changes_primaries || wanted.transfer.is_some(),
                offered.transfer.is_some(),
            ),
        ] {
            if is_needed && !is_known {
                return Err(Error::invalid(format!(
                    "cannot convert the colours: the source has no {what} tag, and that is never guessed"
                )));
            }
        }
        if self.format.is_rgb() != source.format.is_rgb() {
            offered = Tags { matrix: None, range: None, siting: None, ..offered };
        }
        let mut tags = wanted.or(Tags { pixel_aspect: None, ..offered.with_peak(None) });
        if tags.transfer == offered.transfer {
            tags = tags.with_peaks_of(offered);
        }
        Ok(Self { tags, ..self }.guessed())
    }

    /// Sets the pixel aspect to `aspect()`, unless one is given already.
    pub(crate) fn or_aspect(mut self, aspect: impl FnOnce() -> Option<Ratio>) -> Self {
        self.tags.pixel_aspect = self.tags.pixel_aspect.or_else(aspect);
        self
    }

    /// Sets the field order to progressive, unless one is given already.
    pub(crate) fn or_progressive(mut self) -> Self {
        self.tags.field_order.get_or_insert(FieldOrder::Progressive);
        self
    }

    /// The description that this destination has after a plain copy of `source`'s samples. Fails if the destination was
    /// given a tag that would need a conversion.
    pub(crate) fn copied_from(self, source: Self) -> Result<Self> {
        let offered = source.guessed().tags;
        // A stream's pixel aspect and peaks may change, and a copy follows them.
        let wanted = Tags { pixel_aspect: None, ..self.tags.with_peak(None) };
        if wanted.or(offered) != offered {
            return Err(Error::invalid(format!(
                "cannot copy pixels with {offered:?} to a frame with {wanted:?}; convert them"
            )));
        }
        self.with_tags(source.tags.or(self.tags).with_peaks_of(source.tags))
    }

    /// Fills in this destination's tags so that an HDR `source` is tone-mapped for an ordinary screen: sRGB's transfer
    /// and, if the source has primaries, BT.709's. Changes nothing if the source is SDR or the destination is HDR.
    #[must_use]
    pub fn or_sdr(self, source: Self) -> Self {
        let [from, to] = [source, self].map(|it| it.tags.transfer.is_some_and(Transfer::is_hdr));
        let screen = Tags {
            primaries: source.tags.primaries.and(Some(Primaries::Bt709)),
            transfer: Some(Transfer::Srgb),
            ..Tags::default()
        };
        if from && !to { Self { tags: self.tags.or(screen), ..self } } else { self }
    }

    /// Fills in this source's tags for drawing on a part of `canvas`, which keeps its own tags.
    ///
    /// Missing primaries and transfer are taken from the canvas. On an HDR canvas that would make white glare, so a
    /// source with no transfer is taken as sRGB, unless it is YUV of ten bits or more.
    pub(crate) fn drawn_on(self, canvas: Self) -> Result<Self> {
        let Tags { primaries, transfer, .. } = canvas.tags;
        if transfer.is_none() && self.tags.transfer.is_some_and(Transfer::is_hdr) {
            return Err(Error::invalid(
                "cannot draw HDR into a part of a frame that has no transfer tag; give the frame one, such as bt709",
            ));
        }
        let mut light = Tags { primaries, transfer, ..Tags::default() };
        let may_be_hdr = self.format.has(Component::Cb) && self.format.depth() >= 10;
        if !may_be_hdr && self.tags.transfer.is_none() && transfer.is_some_and(Transfer::is_hdr) {
            (light.primaries, light.transfer) =
                (primaries.and(Some(Primaries::Bt709)), Some(Transfer::Srgb));
        }
        let source = Self { tags: self.tags.or(light), ..self }.guessed();
        canvas.converted_from(source).map(|_| source)
    }

    /// The width and height of `plane`, in [groups](Format::group_bytes) of components. Chroma sizes round up.
    pub(crate) fn plane_size(&self, plane: usize) -> (u32, u32) {
        let (across, down) = self.format.plane_subsampling(plane);
        (self.width.div_ceil(across), self.height.div_ceil(down))
    }

    /// Whether each chroma sample belongs to two rows of one field, as in interlaced 4:2:0. Chroma row `r` then has
    /// luma row `4 * (r / 2) + r % 2`, and the row two below that.
    pub(crate) fn has_chroma_by_field(&self) -> bool {
        self.format.subsampling().1 == 2 && self.tags.is_interlaced()
    }

    /// The least block of pixels, across and down, that shares no chroma sample with another.
    pub(crate) fn chroma_block(&self) -> (u32, u32) {
        let (across, down) = self.format.subsampling();
        (across, down << u32::from(self.has_chroma_by_field()))
    }

    /// Whether `other` has the same format and size, whatever its tags.
    pub(crate) fn same_shape(&self, other: &Self) -> bool {
        (self.format, self.width, self.height) == (other.format, other.width, other.height)
    }
}

impl fmt::Display for VideoInfo {
    /// As in `1920x1080 NV12`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{} {}", self.width, self.height, self.format)
    }
}
