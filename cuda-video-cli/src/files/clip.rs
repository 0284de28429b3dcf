//! What a file says about all its frames.

use std::str::FromStr;

use cuda_video::{ConvertOptions, FieldOrder, Ratio, Tags, VideoInfo};

#[derive(Clone, Copy)]
pub(crate) struct Clip {
    pub(crate) info: VideoInfo,
    /// Frames a second.
    pub(crate) rate: Option<Ratio>,
}

impl Clip {
    /// The picture's size in square pixels, at its own height.
    pub(crate) fn display_size(self) -> Size {
        Sizing { width: None, height: None, multiple: 1 }.for_clip(self)
    }

    /// The size and the pixels' shape before any scaling. On its side, a picture has no fields.
    pub(crate) fn cropped_and_turned(self, options: &ConvertOptions) -> cuda_video::Result<Self> {
        let kept = Self { info: options.unscaled(self.info)?, ..self };
        let loses_fields = options.rotation.swaps_sides() && kept.info.tags().field_order.is_some();
        let field_order = loses_fields.then_some(FieldOrder::Progressive);
        kept.overridden(Tags { field_order, ..Tags::default() })
    }

    /// The same clip, with these tags in place of its own.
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
pub(crate) struct Sizing {
    width: Option<u32>,
    height: Option<u32>,
    /// What the side that follows is a multiple of.
    multiple: u32,
}

impl Sizing {
    /// The side that follows makes the pixels of `clip` square.
    pub(crate) fn for_clip(self, clip: Clip) -> Size {
        let (width, height) = clip.info.size_as_shown(self.width, self.height, self.multiple);
        Size { width, height }
    }
}

impl FromStr for Sizing {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let side = |text: &str| match text {
            "-1" => Some((None, 1)),
            "-2" => Some((None, 2)),
            _ => text.parse().ok().map(|pixels| (Some(pixels), 1)),
        };
        let parse = || {
            let (width, height) = text.split_once(['x', 'X', '×'])?;
            let ((width, across), (height, down)) = (side(width)?, side(height)?);
            width.or(height).map(|_| Self { width, height, multiple: across * down })
        };
        parse().ok_or("expected WxH in pixels, such as 1920x1080, with at most 32768 a side; one side may be -1")
    }
}
