//! Rectangles of pixels.

use std::fmt;

use super::VideoInfo;

/// A rectangle of pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Rect {
    /// The pixels to its left.
    pub x: u32,
    /// The pixels above it.
    pub y: u32,
    /// The pixels across it.
    pub width: u32,
    /// The pixels down it.
    pub height: u32,
}

impl Rect {
    /// The pixels that a detector's box touches, from two opposite corners. What lies left of the frame or above it
    /// is cut off here, and what lies past its other edges by the [`Layer`](crate::Layer) that takes it.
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

    /// From its start and end on each axis.
    pub(super) fn of_edges([(x, right), (y, bottom)]: [(u32, u32); 2]) -> Self {
        Self { x, y, width: right.saturating_sub(x), height: bottom.saturating_sub(y) }
    }

    /// Its start and length across (0) or down (1).
    pub(crate) fn span(self, axis: usize) -> (u32, u32) {
        [(self.x, self.width), (self.y, self.height)][axis]
    }

    /// Its start and end on that axis.
    pub(crate) fn edges(self, axis: usize) -> (u32, u32) {
        let (start, len) = self.span(axis);
        (start, start.saturating_add(len))
    }

    pub(crate) fn is_empty(self) -> bool {
        self.width == 0 || self.height == 0
    }

    pub(crate) fn turned(self, transposed: bool) -> Self {
        let [(x, width), (y, height)] =
            [transposed, !transposed].map(|down| self.span(down.into()));
        Self { x, y, width, height }
    }

    /// The pixels that it shares with `other`, if there are any.
    pub(crate) fn within(self, other: Self) -> Option<Self> {
        let shared = [0, 1].map(|axis| {
            let (a, b) = (self.edges(axis), other.edges(axis));
            (a.0.max(b.0), a.1.min(b.1))
        });
        Some(Self::of_edges(shared)).filter(|it| !it.is_empty())
    }

    /// The least rectangle around both.
    pub(crate) fn joined(self, other: Self) -> Self {
        Self::of_edges([0, 1].map(|axis| {
            let (a, b) = (self.edges(axis), other.edges(axis));
            (a.0.min(b.0), a.1.max(b.1))
        }))
    }

    /// The pixels that are further than `margin` from its edge.
    pub(crate) fn inset(self, margin: u32) -> Self {
        let inner = Self::of_edges([0, 1].map(|axis| {
            let (start, end) = self.edges(axis);
            (start.saturating_add(margin), end.saturating_sub(margin))
        }));
        if inner.is_empty() { Self::default() } else { inner }
    }

    /// With the rest of each chroma sample that it touches, in such a frame.
    pub(crate) fn on_whole_samples(self, frame: VideoInfo) -> Self {
        self.on_blocks(frame.chroma_block(), frame)
    }

    /// [`on_whole_samples`](Self::on_whole_samples), cut so that only each part's outermost chroma samples are partly
    /// covered. That is one part, except in interlaced 4:2:0, where a row splits two of them.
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

    /// With the rest of each block of that size that it touches, in such a frame.
    pub(super) fn on_blocks(self, (across, down): (u32, u32), frame: VideoInfo) -> Self {
        let axes = [(0, across - 1, frame.width()), (1, down - 1, frame.height())];
        Self::of_edges(axes.map(|(axis, low_bits, side)| {
            let (start, end) = self.edges(axis);
            (start & !low_bits, ((end + low_bits) & !low_bits).min(side))
        }))
    }

    /// The largest rectangle in the middle of this one that has nearly that `shape`, and its own edges on multiples
    /// of `steps`.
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
