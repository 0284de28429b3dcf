//! What a file says about all its frames.

use std::str::FromStr;

use cuda_video::{ConvertOptions, FieldOrder, Fit, Ratio, Rect, Tags, VideoInfo};

#[derive(Clone, Copy)]
pub(crate) struct Clip {
    pub(crate) info: VideoInfo,
    /// Frames a second.
    pub(crate) rate: Option<Ratio>,
}

impl Clip {
    /// The picture's width over its height, as it is shown.
    fn shape(self) -> f64 {
        let pixel = self.info.tags().pixel_aspect.unwrap_or(Ratio::ONE).to_f64();
        f64::from(self.info.width()) * pixel / f64::from(self.info.height())
    }

    /// The picture's size in square pixels, at its own height.
    pub(crate) fn display_size(self) -> Size {
        let Size { width, height } = Sizing::Height(self.info.height(), 1).for_clip(self);
        Size { width: width.min(VideoInfo::MAX_SIDE), height }
    }

    /// The size and the pixels' shape before any scaling. On its side, a picture has no fields.
    pub(crate) fn cropped_and_turned(self, options: &ConvertOptions) -> cuda_video::Result<Self> {
        let unfitted = ConvertOptions { fit: Fit::Stretch, ..*options };
        let Rect { mut width, mut height, .. } = unfitted.mapping(self.info, self.info)?.source();
        let mut tags = self.info.tags();
        if options.rotation.swaps_sides() {
            (width, height) = (height, width);
            tags.pixel_aspect = tags.pixel_aspect.map(Ratio::recip);
            tags.field_order = tags.field_order.and(Some(FieldOrder::Progressive));
        }
        Ok(Self {
            info: VideoInfo::new(self.info.format(), width, height)?.with_tags(tags)?,
            ..self
        })
    }

    /// With these tags in place of its own.
    pub(crate) fn overridden(self, tags: Tags) -> cuda_video::Result<Self> {
        Ok(Self { info: self.info.with_tags(tags.or(self.info.tags()))?, ..self })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Size {
    pub(crate) width: u32,
    pub(crate) height: u32,
}

impl Size {
    /// The largest size of this shape that fits in `room`.
    pub(crate) fn fitted(self, room: Self) -> Self {
        let scale = f64::min(
            f64::from(room.width) / f64::from(self.width),
            f64::from(room.height) / f64::from(self.height),
        );
        let [width, height] =
            [self.width, self.height].map(|side| ((f64::from(side) * scale).round() as u32).max(1));
        Self { width, height }
    }
}

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text
            .split_once(['x', 'X', '×'])
            .map(|(width, height)| (width.parse(), height.parse()))
        {
            Some((Ok(width), Ok(height))) => Ok(Self { width, height }),
            _ => Err("expected WxH in pixels, such as 1920x1080, with at most 32768 a side"),
        }
    }
}

/// A size, of which one side may be left to follow from the picture's shape.
#[derive(Clone, Copy)]
pub(crate) enum Sizing {
    Both(Size),
    /// The other side is a multiple of the second number.
    Width(u32, u32),
    Height(u32, u32),
}

impl Sizing {
    /// The side that follows makes the pixels of `clip` square.
    pub(crate) fn for_clip(self, clip: Clip) -> Size {
        let shape = clip.shape();
        let side = |exact: f64, step: u32| {
            ((exact / f64::from(step)).round() as u32).max(1).saturating_mul(step)
        };
        match self {
            Self::Both(size) => size,
            Self::Width(width, step) => {
                Size { width, height: side(f64::from(width) / shape, step) }
            }
            Self::Height(height, step) => {
                Size { width: side(f64::from(height) * shape, step), height }
            }
        }
    }
}

impl FromStr for Sizing {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let step = |side: &str| if side == "-1" { 1 } else { 2 };
        let sizing = match text.split_once(['x', 'X', '×']) {
            Some((width, free @ ("-1" | "-2"))) => {
                width.parse().ok().map(|it| Self::Width(it, step(free)))
            }
            Some((free @ ("-1" | "-2"), height)) => {
                height.parse().ok().map(|it| Self::Height(it, step(free)))
            }
            _ => text.parse().ok().map(Self::Both),
        };
        sizing.ok_or("expected WxH in pixels, such as 1920x1080, with at most 32768 a side; one side may be -1")
    }
}
