//! Rectangles of pixels.

use std::fmt;

use super::VideoInfo;

/// A rectangle of pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Rect {
    /// The leftmost column, from 0.
    pub x: u32,
    /// The top row, from 0.
    pub y: u32,
    /// The width in pixels.
    pub width: u32,
    /// The height in pixels.
    pub height: u32,
}

impl Rect {
    /// The pixels that a detector's box touches, from two opposite corners. Negative coordinates are clamped to 0. The
    /// [`Layer`](crate::Layer) that takes the rectangle clips it to the frame's right and bottom edges.
    ///
    /// ```
    /// # use cuda_video::Rect;
    /// assert_eq!(Rect::around([-3.2, 10.5], [20.1, 30.0]), Rect { x: 0, y: 10, width: 21, height: 20 });
    /// ```
    pub fn around(corner: [f64; 2], opposite: [f64; 2]) -> Self {
        Self::of_edges([0, 1].map(|axis| {
            let (a, b) = (corner[axis], opposite[axis]);
            (a.min(b).floor() as u32, a.max(b).ceil() as u32)
        }))
    }

    pub(crate) fn all_of(info: VideoInfo) -> Self {
        Self { x: 0, y: 0, width: info.width(), height: info.height() }
    }

    /// Makes a rectangle from `[(left, right), (top, bottom)]`.
    pub(super) fn of_edges([(x, right), (y, bottom)]: [(u32, u32); 2]) -> Self {
        Self { x, y, width: right.saturating_sub(x), height: bottom.saturating_sub(y) }
    }

    /// The start and length along `axis`: 0 is across, and 1 is down.
    pub(crate) fn span(self, axis: usize) -> (u32, u32) {
        if axis == 0 { (self.x, self.width) } else { (self.y, self.height) }
    }

    /// The start and exclusive end along `axis`.
    pub(crate) fn edges(self, axis: usize) -> (u32, u32) {
        let (start, len) = self.span(axis);
        (start, start.saturating_add(len))
    }

    pub(crate) fn is_empty(self) -> bool {
        self.width == 0 || self.height == 0
    }

    pub(crate) fn turned(self, transposed: bool) -> Self {
        let Self { x, y, width, height } = self;
        if transposed { Self { x: y, y: x, width: height, height: width } } else { self }
    }

    /// The intersection with `other`, unless it is empty.
    #[inline]
    pub(crate) fn within(self, other: Self) -> Option<Self> {
        let shared = |axis| {
            let (a, b) = (self.edges(axis), other.edges(axis));
            (a.0.max(b.0), a.1.min(b.1))
        };
        Some(Self::of_edges([shared(0), shared(1)])).filter(|it| !it.is_empty())
    }

    /// The bounding box of this rectangle and `other`.
    pub(crate) fn joined(self, other: Self) -> Self {
        Self::of_edges([0, 1].map(|axis| {
            let (a, b) = (self.edges(axis), other.edges(axis));
            (a.0.min(b.0), a.1.max(b.1))
        }))
    }

    /// This rectangle shrunk by `margin` on every side. If nothing is left, the empty rectangle at (0, 0).
    pub(crate) fn inset(self, margin: u32) -> Self {
        let inner = Self::of_edges([0, 1].map(|axis| {
            let (start, end) = self.edges(axis);
            (start.saturating_add(margin), end.saturating_sub(margin))
        }));
        if inner.is_empty() { Self::default() } else { inner }
    }

    /// This rectangle grown to cover whole chroma samples of `frame`.
    pub(crate) fn on_whole_samples(self, frame: VideoInfo) -> Self {
        self.on_blocks(frame.chroma_block(), frame)
    }

    /// Cuts [`on_whole_samples`](Self::on_whole_samples) into horizontal *bands*, in each of which this rectangle
    /// covers all but the outermost chroma samples fully. There is one band, except in interlaced 4:2:0, where a top or
    /// bottom edge can split two rows of chroma.
    pub(crate) fn bands(self, frame: VideoInfo) -> impl Iterator<Item = Self> {
        let (whole, rows) = (self.on_whole_samples(frame), frame.chroma_block().1);
        let ((top, bottom), (start, end)) = (whole.edges(1), self.edges(1));
        let mut cuts = [top, top, bottom, bottom];
        if frame.has_chroma_by_field() {
            cuts[1] = start.next_multiple_of(rows).min(bottom);
            cuts[2] = (end / rows * rows).max(cuts[1]);
        }
        let band = move |at: usize| Self::of_edges([whole.edges(0), (cuts[at], cuts[at + 1])]);
        (0..3).map(band).filter(|it| !it.is_empty())
    }

    /// This rectangle grown to whole blocks of `across` by `down` pixels, both powers of two, and clipped to `frame`.
    pub(super) fn on_blocks(self, (across, down): (u32, u32), frame: VideoInfo) -> Self {
        let axes = [(0, across - 1, frame.width()), (1, down - 1, frame.height())];
        Self::of_edges(axes.map(|(axis, low_bits, side)| {
            let (start, end) = self.edges(axis);
            (start & !low_bits, ((end + low_bits) & !low_bits).min(side))
        }))
    }

    /// The largest rectangle centred in this one that has nearly the proportions of `shape`, a width and a height. The
    /// edges that it does not share with this one lie on multiples of `steps`.
    pub(super) fn centred(self, shape: [f64; 2], steps: [u32; 2]) -> Self {
        let ratios = [0, 1].map(|axis| f64::from(self.span(axis).1) / shape[axis]);
        Self::of_edges([0, 1].map(|axis| {
            let ((start, room), step) = (self.span(axis), steps[axis]);
            let exact = shape[axis] * ratios[0].min(ratios[1]);
            let nearest = ((exact / f64::from(step)).round() as u32).max(1) * step;
            let len = if ratios[axis] <= ratios[1 - axis] { room } else { nearest.min(room) };
            let first = ((start + (room - len) / 2) / step * step).max(start);
            (first, (first + len).next_multiple_of(step).min(start + room))
        }))
    }
}

impl fmt::Display for Rect {
    /// As in `640x360+10+20`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}+{}+{}", self.width, self.height, self.x, self.y)
    }
}
