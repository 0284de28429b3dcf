//! What a file says about all its frames.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;
use std::time::Duration;

use cuda_video::{ConvertOptions, Fit, Rect, VideoInfo};

/// Readers keep a ratio's terms in a signed 32-bit integer.
pub(super) const MAX_TERM: u32 = i32::MAX as u32;

const NANOSECONDS: u128 = 1_000_000_000;

#[derive(Clone, Copy)]
pub(crate) struct Clip {
    pub(crate) info: VideoInfo,
    /// Frames a second.
    pub(crate) rate: Option<Ratio>,
    /// A pixel's width over its height.
    pub(crate) aspect: Option<Ratio>,
}

impl Clip {
    /// The picture's size in square pixels, at its own height.
    pub(crate) fn display_size(self) -> Size {
        let Ratio(wide, tall) = self.aspect.unwrap_or(Ratio(1, 1));
        let width = (f64::from(self.info.width()) * f64::from(wide) / f64::from(tall)).round();
        Size { width: (width as u32).clamp(1, VideoInfo::MAX_SIDE), height: self.info.height() }
    }

    /// The size and the pixels' shape before any scaling.
    pub(crate) fn cropped_and_turned(self, options: &ConvertOptions) -> cuda_video::Result<Self> {
        let unfitted = ConvertOptions { fit: Fit::Stretch, ..*options };
        let Rect { mut width, mut height, .. } = unfitted.mapping(self.info, self.info)?.source();
        let mut aspect = self.aspect;
        if options.rotation.swaps_sides() {
            (width, height, aspect) = (height, width, aspect.map(|it| Ratio(it.1, it.0)));
        }
        let info =
            VideoInfo::new(self.info.format(), width, height)?.with_tags(self.info.tags())?;
        Ok(Self { info, aspect, ..self })
    }

    /// The clip as it is after stretching to `info`: the pixels change shape, so the picture does not.
    pub(crate) fn converted_to(self, info: VideoInfo) -> Self {
        let wider = u64::from(self.info.width()) * u64::from(info.height());
        let taller = u64::from(self.info.height()) * u64::from(info.width());
        let aspect = self.aspect.map(|Ratio(width, height)| {
            Ratio::nearest(u64::from(width) * wider, u64::from(height) * taller, MAX_TERM)
        });
        Self { info, aspect, ..self }
    }
}

/// Neither term is zero.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Ratio(pub(crate) u32, pub(crate) u32);

impl Ratio {
    /// The last convergent of the continued fraction whose terms are at most `most`: the ratio itself,
    /// in lowest terms, if that fits.
    pub(super) fn nearest(mut top: u64, mut bottom: u64, most: u32) -> Self {
        let (mut before, mut best) = ((0, 1), (1, 0));
        while let Some(whole) = top.checked_div(bottom) {
            let next = (whole * best.0 + before.0, whole * best.1 + before.1);
            if next.0.max(next.1) > most.into() {
                break;
            }
            (before, best, top, bottom) = (best, next, bottom, top % bottom);
        }
        match best {
            (_, 0) => Self(most, 1),
            (0, _) => Self(1, most),
            (top, bottom) => Self(top as u32, bottom as u32),
        }
    }
}

/// As a frame rate.
impl Ratio {
    /// With terms of at most a million, so that 29.97002997 is 30000/1001.
    pub(crate) fn approximating(rate: f64) -> Self {
        Self::nearest((rate.min(1e6) * 1e12).round() as u64, 1_000_000_000_000, 1_000_000)
    }

    /// When the frame with this index begins.
    pub(crate) fn time_of(self, index: u64) -> Duration {
        let nanoseconds = u128::from(index) * u128::from(self.1) * NANOSECONDS / u128::from(self.0);
        Duration::from_nanos(nanoseconds.try_into().unwrap_or(u64::MAX))
    }

    pub(crate) fn span_of(self, index: u64) -> Range<Duration> {
        self.time_of(index)..self.time_of(index + 1)
    }

    /// How many frames begin before `time`.
    pub(crate) fn frames_before(self, time: Duration) -> u64 {
        let frames = time
            .as_nanos()
            .saturating_mul(self.0.into())
            .div_ceil(u128::from(self.1) * NANOSECONDS);
        frames.try_into().unwrap_or(u64::MAX)
    }

    /// That of every `step`th frame.
    pub(crate) fn divided(self, step: u64) -> Self {
        if step == 1 {
            self
        } else {
            Self::nearest(self.0.into(), u64::from(self.1).saturating_mul(step), MAX_TERM)
        }
    }
}

impl From<(u32, u32)> for Ratio {
    fn from((top, bottom): (u32, u32)) -> Self {
        Self::nearest(top.into(), bottom.into(), MAX_TERM)
    }
}

impl fmt::Display for Ratio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.0, self.1)
    }
}

impl FromStr for Ratio {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (top, bottom) = text.split_once([':', '/']).unwrap_or((text, "1"));
        let ratio = match text.parse::<f64>().ok().filter(|_| text.contains('.')) {
            Some(number) => (number > 0.0).then(|| Self::approximating(number)),
            None => {
                top.parse().ok().zip(bottom.parse().ok()).map(|(top, bottom)| Self(top, bottom))
            }
        };
        ratio
            .filter(|it| it.0.min(it.1) > 0)
            .ok_or("expected a positive number or a ratio, such as 25, 0.5 or 30000/1001")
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
        let Ratio(wide, tall) = clip.aspect.unwrap_or(Ratio(1, 1));
        let shape = f64::from(clip.info.width()) * f64::from(wide)
            / f64::from(clip.info.height())
            / f64::from(tall);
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
