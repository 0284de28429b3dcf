//! Which part of a source goes where in a destination, and how it is resampled.

use std::collections::BTreeMap;
use std::fmt;

use super::VideoInfo;
use super::tags::tag;
use crate::{Error, Result};

tag! {
    /// How samples are weighted when they are resampled.
    #[derive(Default)]
    Filter, "filter" {
        /// The sample under the centre.
        Nearest = "nearest",
        /// The triangle.
        #[default]
        Bilinear = "bilinear",
        /// Catmull-Rom.
        Bicubic = "bicubic",
        /// Three lobes.
        Lanczos = "lanczos",
        /// Each sample by how much of the output it covers.
        Area = "area",
    }
}

tag! {
    /// What is done when the picture has another shape than the room for it.
    #[derive(Default)]
    Fit, "fit" {
        /// It is stretched.
        #[default]
        Stretch = "stretch",
        /// All of it is centred between bars of the padding colour.
        Contain = "contain",
        /// Its centre fills the room, and the rest is cut off.
        Cover = "cover",
    }
}

tag! {
    /// A clockwise turn.
    #[derive(Default)]
    Rotation, "rotation" {
        /// None.
        #[default]
        None = "0",
        /// The left edge goes to the top.
        Quarter = "90",
        /// Upside down.
        Half = "180",
        /// The right edge goes to the top.
        ThreeQuarters = "270",
    }
}

impl Rotation {
    /// Whether it makes rows of columns.
    pub fn swaps_sides(self) -> bool {
        matches!(self, Self::Quarter | Self::ThreeQuarters)
    }
}

tag! {
    /// A mirror image.
    Flip, "flip" {
        /// Left and right change places.
        Horizontal = "h",
        /// Top and bottom change places.
        Vertical = "v",
    }
}

/// A rectangle of pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

/// A conversion's geometry and filter. The source is cropped, turned, flipped and then fitted.
///
/// ```
/// # use cuda_video::*;
/// let letterbox = ConvertOptions { fit: Fit::Contain, padding: [114, 114, 114, 255], ..Default::default() };
/// let (camera, input) = (VideoInfo::new(Format::Nv12, 1920, 1080)?, VideoInfo::new(Format::RgbpF32, 640, 640)?);
/// assert_eq!(letterbox.mapping(camera, input)?.to_source([320.0, 320.0]), [960.0, 540.0]);
/// # Ok::<(), cuda_video::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConvertOptions {
    /// Bilinear by default. It resamples chroma too, even at the same size.
    pub filter: Filter,
    /// Whether the filter is widened when reducing, as it is by default.
    pub antialias: bool,
    /// The part of the source to take, at any offset.
    pub crop: Option<Rect>,
    /// None by default. An interlaced frame cannot be turned on its side.
    pub rotation: Rotation,
    /// None by default.
    pub flip: Option<Flip>,
    /// Stretch by default. Pixels are taken as square.
    pub fit: Fit,
    /// The 8-bit R, G, B, A of the bars, in the destination's primaries and transfer. Opaque black by
    /// default.
    pub padding: [u8; 4],
    /// The part of the destination to write, which may not split a chroma sample. The rest keeps its
    /// pixels, so the destination keeps its tags and takes none from the source.
    pub target: Option<Rect>,
}

impl Default for ConvertOptions {
    fn default() -> Self {
        Self {
            filter: Filter::Bilinear,
            antialias: true,
            crop: None,
            rotation: Rotation::None,
            flip: None,
            fit: Fit::Stretch,
            padding: [0, 0, 0, 255],
            target: None,
        }
    }
}

/// Where a conversion puts each point. A pixel's corners have whole coordinates, so the first pixel's
/// centre is at (0.5, 0.5).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mapping {
    source: Rect,
    picture: Rect,
    /// What is written: the picture and its bars.
    pub(crate) target: Rect,
    /// Whether the source's rows become columns.
    pub(crate) transposed: bool,
    /// Whether the source is read from the right, and from the bottom.
    pub(crate) reversed: [bool; 2],
}

impl ConvertOptions {
    /// What a conversion between such frames would return. Fails as it would if the geometry is wrong.
    pub fn mapping(&self, source: VideoInfo, destination: VideoInfo) -> Result<Mapping> {
        let mut from = within(self.crop, source, "crop")?;
        let target = within(self.target, destination, "target")?;
        let (across, down) = destination.format().subsampling();
        let splits = |(start, len): (u32, u32), step, side| {
            start % step != 0 || ((start + len) % step != 0 && start + len != side)
        };
        if splits(target.span(0), across, destination.width())
            || splits(target.span(1), down, destination.height())
        {
            return Err(Error::invalid(format!(
                "the target {target} splits chroma samples of {destination}, which cover {across}x{down} pixels"
            )));
        }

        let (transposed, mut reversed) = match self.rotation {
            Rotation::None => (false, [false, false]),
            Rotation::Quarter => (true, [false, true]),
            Rotation::Half => (false, [true, true]),
            Rotation::ThreeQuarters => (true, [true, false]),
        };
        if transposed && source.tags().is_interlaced() {
            return Err(Error::unsupported(
                "an interlaced frame cannot be turned on its side, as its fields would be columns",
            ));
        }
        if let Some(flip) = self.flip {
            reversed[usize::from((flip == Flip::Vertical) != transposed)] ^= true;
        }

        let picture = match self.fit {
            Fit::Contain => target.centred(from.turned(transposed), [across, down]),
            _ => target,
        };
        if self.fit == Fit::Cover {
            from = from.centred(target.turned(transposed), [1, 1]);
        }
        Ok(Mapping { source: from, picture, target, transposed, reversed })
    }

    /// What this crop, turn and flip make of `source`, before any scaling.
    #[cfg(feature = "decode")]
    pub(crate) fn unscaled(&self, source: VideoInfo) -> Result<VideoInfo> {
        let kept = within(self.crop, source, "crop")?.turned(self.rotation.swaps_sides());
        VideoInfo::new(source.format(), kept.width, kept.height)
    }

    /// One conversion that crops, turns and flips `source` as this does, and then does what `then` does.
    #[cfg(feature = "decode")]
    pub(crate) fn followed_by(&self, source: VideoInfo, then: &Self) -> Result<Self> {
        let between = self.unscaled(source)?;
        let (first, part) = (self.mapping(source, between)?, within(then.crop, between, "crop")?);
        let corners = [(part.x, part.y), (part.x + part.width, part.y + part.height)];
        let [[a, b], [c, d]] =
            corners.map(|(x, y)| first.to_source([x.into(), y.into()]).map(|it| it as u32));
        let crop = Rect { x: a.min(c), y: b.min(d), width: a.abs_diff(c), height: b.abs_diff(d) };

        // Each is some quarter turns and then perhaps a horizontal flip, after which turns go the other way.
        let [(turns, is_mirrored), (more_turns, mirrors_again)] = [self, then].map(|it| {
            (
                it.rotation as usize + 2 * usize::from(it.flip == Some(Flip::Vertical)),
                it.flip.is_some(),
            )
        });
        Ok(Self {
            crop: Some(crop).filter(|&it| it != Rect::all_of(source)),
            rotation: Rotation::ALL[(turns + more_turns * if is_mirrored { 3 } else { 1 }) % 4],
            flip: (is_mirrored != mirrors_again).then_some(Flip::Horizontal),
            ..*then
        })
    }
}

fn within(rect: Option<Rect>, info: VideoInfo, what: &str) -> Result<Rect> {
    let (whole, rect) = (Rect::all_of(info), rect.unwrap_or(Rect::all_of(info)));
    let fits = |axis| {
        let (start, len) = rect.span(axis);
        len > 0 && start.saturating_add(len) <= whole.span(axis).1
    };
    if fits(0) && fits(1) {
        return Ok(rect);
    }
    Err(Error::invalid(format!("the {what} {rect} is empty or reaches outside {info}")))
}

/// Two of the rectangles that share a pixel, if any do.
pub(crate) fn overlap(rects: impl Iterator<Item = Rect>) -> Option<[Rect; 2]> {
    let mut rects: Vec<_> = rects.collect();
    rects.sort_unstable_by_key(|rect| rect.y);
    // The lowest so far in each range of columns, by its right edge.
    let mut skyline = BTreeMap::<u32, Rect>::new();
    for rect in rects {
        while let Some((&right, &above)) =
            skyline.range(rect.x + 1..).next().filter(|it| it.1.x < rect.x + rect.width)
        {
            if above.y + above.height > rect.y {
                return Some([above, rect]);
            }
            skyline.remove(&right);
        }
        skyline.insert(rect.x + rect.width, rect);
    }
    None
}

impl Rect {
    pub(crate) fn all_of(info: VideoInfo) -> Self {
        Self { x: 0, y: 0, width: info.width(), height: info.height() }
    }

    /// Its start and length across (0) or down (1).
    pub(crate) fn span(self, axis: usize) -> (u32, u32) {
        [(self.x, self.width), (self.y, self.height)][axis]
    }

    pub(crate) fn turned(self, transposed: bool) -> Self {
        let [(x, width), (y, height)] =
            [transposed, !transposed].map(|down| self.span(down.into()));
        Self { x, y, width, height }
    }

    /// The largest rectangle in the middle of this one that has nearly the shape of `shape`, and edges
    /// on multiples of `steps`.
    fn centred(self, shape: Self, steps: [u32; 2]) -> Self {
        let ratios =
            [0, 1].map(|axis| f64::from(self.span(axis).1) / f64::from(shape.span(axis).1));
        let [(x, width), (y, height)] = [0, 1].map(|axis| {
            let ((start, room), step) = (self.span(axis), steps[axis]);
            let exact = f64::from(shape.span(axis).1) * ratios[0].min(ratios[1]);
            let nearest = ((exact / f64::from(step)).round() as u32).max(1) * step;
            let len = if ratios[axis] <= ratios[1 - axis] { room } else { nearest.min(room) };
            (start + (room - len) / 2 / step * step, len)
        });
        Self { x, y, width, height }
    }
}

impl fmt::Display for Rect {
    /// As in `640x360+10+20`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}+{}+{}", self.width, self.height, self.x, self.y)
    }
}

impl Mapping {
    /// The part of the source that is shown.
    pub fn source(&self) -> Rect {
        self.source
    }

    /// The part of the destination that shows it.
    pub fn picture(&self) -> Rect {
        self.picture
    }

    /// The point of the source that is shown at (x, y) in the destination.
    pub fn to_source(&self, point: [f64; 2]) -> [f64; 2] {
        self.carry(self.turned(point), self.picture.turned(self.transposed), self.source)
    }

    /// Where the source's point (x, y) is shown.
    pub fn to_destination(&self, point: [f64; 2]) -> [f64; 2] {
        self.turned(self.carry(point, self.source, self.picture.turned(self.transposed)))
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
