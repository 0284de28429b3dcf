//! Where a conversion puts each point.

use super::{Rect, VideoInfo};

/// Where a conversion puts each point. A pixel's corners have whole coordinates, so the first pixel's
/// centre is at (0.5, 0.5).
///
/// ```
/// use cuda_video::{ConvertOptions, Fit, Format, Rect, VideoInfo};
///
/// let (camera, input) = (VideoInfo::new(Format::Nv12, 64, 48)?, VideoInfo::new(Format::Rgb, 32, 32)?);
/// let mapping = ConvertOptions { fit: Fit::Contain, ..Default::default() }.mapping(camera, input)?;
/// assert_eq!(mapping.picture(), Rect { x: 0, y: 4, width: 32, height: 24 });
/// // A detection at the centre of the model's input is at the centre of the camera's frame.
/// assert_eq!(mapping.to_source([16.0, 16.0]), [32.0, 24.0]);
/// # Ok::<(), cuda_video::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mapping {
    pub(super) source: Rect,
    /// Where all of `source` goes, and in `target` the same with its bars. A layer may reach past any edge of the
    /// destination, so both are on a *sheet*: shifted coordinates in which the destination is `frame`.
    pub(crate) whole_picture: Rect,
    pub(crate) target: Rect,
    pub(crate) frame: Rect,
    /// Whether the source's rows become columns.
    pub(crate) transposed: bool,
    /// Whether the source is read from the right, and from the bottom.
    pub(crate) reversed: [bool; 2],
}

impl Mapping {
    /// The part of the source that is taken.
    pub fn source(&self) -> Rect {
        self.source
    }

    /// The part of the destination that shows the source, without any bars. For a layer that reaches past the
    /// destination's edge, this is only the visible part, and may be empty.
    pub fn picture(&self) -> Rect {
        self.shown(self.whole_picture)
    }

    /// The point of the source that is shown at (x, y) in the destination.
    pub fn to_source(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        let on_sheet = [x + f64::from(self.frame.x), y + f64::from(self.frame.y)];
        self.carry(self.turned(on_sheet), self.whole_picture.turned(self.transposed), self.source)
    }

    /// Where the source's point (x, y) is shown.
    pub fn to_destination(&self, point: [f64; 2]) -> [f64; 2] {
        let [x, y] =
            self.turned(self.carry(point, self.source, self.whole_picture.turned(self.transposed)));
        [x - f64::from(self.frame.x), y - f64::from(self.frame.y)]
    }

    /// The mapping of a solid rectangle, which counts as its own source.
    pub(crate) fn of_rectangle(
        rect: Rect,
        corner: Option<[i32; 2]>,
        destination: VideoInfo,
    ) -> Self {
        let (target, frame) = on_sheet(rect, corner, destination);
        let (transposed, reversed) = Default::default();
        Self { source: rect, whole_picture: target, target, frame, transposed, reversed }
    }

    /// The part of the destination that the picture and its bars cover.
    pub(crate) fn shown_target(&self) -> Rect {
        self.shown(self.target)
    }

    pub(crate) fn has_bars(&self) -> bool {
        self.whole_picture != self.target
    }

    /// Whether the target reaches past the destination's edge.
    pub(crate) fn is_clipped(&self) -> bool {
        self.target.within(self.frame) != Some(self.target)
    }

    /// The size of the whole picture, in the source's axes.
    pub(crate) fn scaled_size(&self) -> [u32; 2] {
        let Rect { width, height, .. } = self.whole_picture.turned(self.transposed);
        [width, height]
    }

    fn shown(&self, rect: Rect) -> Rect {
        let moved = |it: Rect| Rect { x: it.x - self.frame.x, y: it.y - self.frame.y, ..it };
        rect.within(self.frame).map(moved).unwrap_or_default()
    }

    fn turned(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        if self.transposed { [y, x] } else { [x, y] }
    }

    fn carry(&self, point: [f64; 2], from: Rect, to: Rect) -> [f64; 2] {
        [0, 1].map(|axis| {
            let [(start, len), (to_start, to_len)] = [from, to]
                .map(|rect| rect.span(axis))
                .map(|(start, len)| (f64::from(start), f64::from(len)));
            let along = (point[axis] - start) * to_len / len;
            to_start + if self.reversed[axis] { to_len - along } else { along }
        })
    }
}

/// Returns `rect`, moved to `corner` if there is one, and the destination's rectangle. Both are shifted alike, onto a
/// sheet on which no coordinate is negative.
pub(super) fn on_sheet(
    rect: Rect,
    corner: Option<[i32; 2]>,
    destination: VideoInfo,
) -> (Rect, Rect) {
    /// The shift is a multiple of this, so that chroma samples start on the same multiples on the sheet.
    const WIDEST_CELL: u32 = 4;
    let frame = Rect::all_of(destination);
    let Some(corner) = corner else { return (rect, frame) };
    let shifts = corner.map(|start| start.min(0).unsigned_abs().next_multiple_of(WIDEST_CELL));
    let [x, y] = [0, 1].map(|axis| shifts[axis].wrapping_add_signed(corner[axis]));
    (Rect { x, y, ..rect }, Rect { x: shifts[0], y: shifts[1], ..frame })
}
