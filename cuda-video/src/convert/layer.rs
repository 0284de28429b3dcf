//! A source with its own crop and geometry, or a rectangle of one colour.

use crate::error::{Error, Result};
use crate::frame::FrameRef;
use crate::video::{ConvertOptions, Rect, tag};

tag! {
    /// How a layer is combined with the pixels below it.
    #[derive(Default)]
    Blend, "blend" {
        /// Source-over, for colours that have not been multiplied by their alpha.
        #[default]
        Straight = "straight",
        /// Source-over, for colours that have been multiplied by their alpha, as Cairo's and Skia's are.
        Premultiplied = "premultiplied",
        /// The layer replaces the pixels below, alpha included, as a conversion would.
        Replace = "replace",
    }
}

/// One source of a batch, a tensor or a [composition](super::Converter::compose).
///
/// | From | It is |
/// |---|---|
/// | `&frame` | The frame, with the call's options |
/// | `(&frame, rect)` | The part of `rect` that is in the frame, with the call's options |
/// | `(&frame, options)` | The frame, with [`ConvertOptions`] of its own |
///
/// Only a composition takes rectangles, or a layer with a position, an opacity or a blend.
///
/// ```
/// # use cuda_video::*;
/// # let gpu = Context::emulated()?;
/// # let (stream, converter) = (Stream::new(&gpu)?, Converter::new(&gpu));
/// # let mut video = Frame::new(&gpu, VideoInfo::new(Format::Nv12, 320, 180)?)?;
/// # let logo = Frame::new(&gpu, VideoInfo::new(Format::Rgba, 32, 32)?)?;
/// let face = Rect { x: 101, y: 33, width: 40, height: 51 };
/// let layers = [Layer::outline(face, 2, [0, 255, 0, 255]), Layer::new(&logo).at(280, 8).opacity(0.8)];
/// converter.compose(&stream, layers, &mut video)?;
/// # Ok::<(), cuda_video::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Layer<'a> {
    pub(super) content: Content<'a>,
    pub(super) corner: Option<[i32; 2]>,
    pub(super) opacity: f32,
    pub(super) blend: Blend,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Content<'a> {
    Frame(FrameRef<'a>, Geometry),
    Colour { rect: Rect, thickness: u32, colour: [u8; 4] },
}

/// Which options a layer's frame is converted with: the call's, the call's with another crop, or its own.
#[derive(Clone, Copy, Debug)]
pub(super) enum Geometry {
    Common,
    Crop(Rect),
    Own(ConvertOptions),
}

impl<'a> Layer<'a> {
    /// Makes a layer of `source`, so that it can be given a position, an opacity or a blend.
    pub fn new(source: impl Into<Self>) -> Self {
        source.into()
    }

    /// The part of `rect` that is in the destination, filled with an 8-bit R, G, B, A colour. The colour
    /// is in the destination's primaries and transfer.
    pub fn rectangle(rect: Rect, colour: [u8; 4]) -> Self {
        Self::outline(rect, u32::MAX, colour)
    }

    /// As [`rectangle`](Self::rectangle), but only the pixels within `thickness` of that part's edge.
    pub fn outline(rect: Rect, thickness: u32, colour: [u8; 4]) -> Self {
        Self::of(Content::Colour { rect, thickness, colour })
    }

    /// Puts the layer's top left corner at this pixel, which may be outside the destination. A frame that has no
    /// [`target`](ConvertOptions::target) keeps its own size.
    pub fn at(self, x: i32, y: i32) -> Self {
        Self { corner: Some([x, y]), ..self }
    }

    /// Sets the opacity, from 0, which draws nothing, to 1, which is the default.
    pub fn opacity(self, opacity: f32) -> Self {
        Self { opacity, ..self }
    }

    /// Sets how the layer is blended. The default is [`Blend::Straight`].
    pub fn blend(self, blend: Blend) -> Self {
        Self { blend, ..self }
    }

    fn of(content: Content<'a>) -> Self {
        Self { content, corner: None, opacity: 1.0, blend: Blend::Straight }
    }

    /// The layer's frame and options, for a call that has the `common` options and does not blend. Fails for a layer
    /// that only a composition can draw.
    #[inline(always)]
    pub(super) fn unblended(
        &self,
        common: &ConvertOptions,
    ) -> Result<(FrameRef<'a>, ConvertOptions)> {
        let is_plain =
            self.corner.is_none() && self.opacity == 1.0 && self.blend != Blend::Premultiplied;
        match self.content {
            Content::Frame(frame, geometry) if is_plain => {
                Ok((frame, geometry.options(frame, common)))
            }
            _ => Err(Error::invalid(
                "only `compose` takes a rectangle, a position, an opacity or premultiplied alpha",
            )),
        }
    }
}

impl Geometry {
    #[inline]
    pub(super) fn options(self, frame: FrameRef<'_>, common: &ConvertOptions) -> ConvertOptions {
        match self {
            Self::Common => *common,
            // A crop that misses the frame is kept as given, so that the error can name it.
            Self::Crop(crop) => {
                let kept = crop.within(Rect::all_of(frame.info())).unwrap_or(crop);
                ConvertOptions { crop: Some(kept), ..*common }
            }
            Self::Own(options) => options,
        }
    }
}

impl<'a, F: Into<FrameRef<'a>>> From<F> for Layer<'a> {
    fn from(frame: F) -> Self {
        Self::of(Content::Frame(frame.into(), Geometry::Common))
    }
}

impl<'a, F: Into<FrameRef<'a>>> From<(F, Rect)> for Layer<'a> {
    fn from((frame, crop): (F, Rect)) -> Self {
        Self::of(Content::Frame(frame.into(), Geometry::Crop(crop)))
    }
}

impl<'a, F: Into<FrameRef<'a>>> From<(F, ConvertOptions)> for Layer<'a> {
    fn from((frame, options): (F, ConvertOptions)) -> Self {
        Self::of(Content::Frame(frame.into(), Geometry::Own(options)))
    }
}
