//! Which part of a source goes where in a destination, and how it is resampled.

use super::mapping::on_sheet;
use super::tags::tag;
use super::{Mapping, Ratio, Rect, Tags, VideoInfo};
use crate::{Error, Result};

tag! {
    /// How samples are weighted when they are resampled.
    #[derive(Default)]
    Filter, "filter" {
        /// The sample under the centre.
        Nearest = "nearest",
        /// Linear interpolation: the triangle filter.
        #[default]
        Bilinear = "bilinear",
        /// The Catmull-Rom cubic.
        Bicubic = "bicubic",
        /// The Lanczos windowed sinc, with three lobes.
        Lanczos = "lanczos",
        /// The box filter: each sample is weighted by how much of the output pixel it covers.
        Area = "area",
    }
}

tag! {
    /// What is done when the picture's aspect ratio differs from the target's.
    #[derive(Default)]
    Fit, "fit" {
        /// The picture is stretched to fill the target.
        #[default]
        Stretch = "stretch",
        /// The whole picture is centred between bars of the padding colour: a letterbox.
        Contain = "contain",
        /// The picture's centre fills the target, and the rest is cropped.
        Cover = "cover",
    }
}

tag! {
    /// A clockwise turn.
    #[derive(Default)]
    Rotation, "rotation" {
        /// No turn.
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
    /// Whether this turn swaps the width and the height.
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
    /// The resampling filter, bilinear by default. It resamples chroma too, even at the same size.
    pub filter: Filter,
    /// Whether the filter is widened when reducing, as it is by default.
    pub antialias: bool,
    /// The part of the source to take, at any offset.
    pub crop: Option<Rect>,
    /// The clockwise turn, none by default. A quarter turn of an interlaced frame uses only its first field.
    pub rotation: Rotation,
    /// The flip that follows the turn, none by default.
    pub flip: Option<Flip>,
    /// How the picture is fitted to the target, by default stretched. `Contain` and `Cover` allow for both frames'
    /// [pixel aspect](Tags::pixel_aspect).
    pub fit: Fit,
    /// The 8-bit R, G, B, A of the bars, in the destination's primaries and transfer. Opaque black by
    /// default.
    pub padding: [u8; 4],
    /// The part of the destination to write. The rest keeps its pixels, so the destination keeps its tags
    /// and takes none from the source. Only in a [composition](crate::Converter::compose) may it split a
    /// chroma sample, or reach past the edge.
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

impl ConvertOptions {
    /// The [`Mapping`] that a conversion from `source` to `destination` would return, without converting anything.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the crop or the target is empty or reaches outside its
    /// frame, or if the target splits a chroma sample.
    #[inline(always)]
    pub fn mapping(&self, source: VideoInfo, destination: VideoInfo) -> Result<Mapping> {
        let (target, frame) =
            (within(self.target, destination, "target")?, Rect::all_of(destination));
        let (across, down) = destination.format().subsampling();
        if self.target.is_some() && target.on_blocks((across, down), destination) != target {
            return Err(Error::invalid(format!(
                "the target {target} splits chroma samples of {destination}, which cover {across}x{down} pixels"
            )));
        }
        self.fitted(source, destination, (target, frame))
    }

    /// As [`mapping`](Self::mapping), for a layer that may have a `corner` and whose target may lie anywhere.
    pub(crate) fn placed(
        &self,
        source: VideoInfo,
        destination: VideoInfo,
        corner: Option<[i32; 2]>,
    ) -> Result<Mapping> {
        let target = match (self.target, corner) {
            (Some(target), _) => target,
            (None, Some(_)) => Rect::all_of(self.unscaled(source)?),
            (None, None) => Rect::all_of(destination),
        };
        let (most, furthest) = (VideoInfo::MAX_SIDE, i32::MAX.cast_unsigned());
        if target.is_empty()
            || target.width.max(target.height) > most
            || target.x.max(target.y) > furthest
        {
            return Err(Error::invalid(format!(
                "the target {target} is empty, or past the limits of {most} pixels a side and 2^31 from the corner"
            )));
        }
        self.fitted(source, destination, on_sheet(target, corner, destination))
    }

    #[inline(always)]
    fn fitted(
        &self,
        source: VideoInfo,
        destination: VideoInfo,
        (target, frame): (Rect, Rect),
    ) -> Result<Mapping> {
        let mut from = within(self.crop, source, "crop")?;
        let (transposed, mut reversed) = match self.rotation {
            Rotation::None => (false, [false, false]),
            Rotation::Quarter => (true, [false, true]),
            Rotation::Half => (false, [true, true]),
            Rotation::ThreeQuarters => (true, [true, false]),
        };
        if let Some(flip) = self.flip {
            reversed[usize::from((flip == Flip::Vertical) != transposed)] ^= true;
        }

        let mut whole_picture = target;
        if self.fit != Fit::Stretch {
            let [own, theirs] =
                [source, destination].map(|it| it.tags().pixel_aspect.unwrap_or(Ratio::ONE));
            // How much wider the source's pixels are, once they are turned, than the destination's.
            let stretch = if transposed { own.recip() } else { own }.to_f64() / theirs.to_f64();
            let shape = |rect: Rect, stretch| [f64::from(rect.width) * stretch, rect.height.into()];
            let turned = from.turned(transposed);
            if self.fit == Fit::Contain {
                let steps = destination.chroma_block().into();
                whole_picture = target.centred(shape(turned, stretch), steps);
            } else {
                from = turned.centred(shape(target, stretch.recip()), [1, 1]).turned(transposed);
            }
        }
        Ok(Mapping { source: from, whole_picture, target, frame, transposed, reversed })
    }

    /// The description of `source` after this crop, turn and flip, before any scaling.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the crop is empty or runs past the source.
    pub fn unscaled(&self, source: VideoInfo) -> Result<VideoInfo> {
        let (is_turned, tags) = (self.rotation.swaps_sides(), source.tags());
        let kept = within(self.crop, source, "crop")?.turned(is_turned);
        let pixel_aspect = tags.pixel_aspect.map(|it| if is_turned { it.recip() } else { it });
        VideoInfo::new(source.format(), kept.width, kept.height)?
            .with_tags(Tags { pixel_aspect, ..tags })
    }

    /// The destination's pixel aspect after a conversion has filled it, given the `source`'s pixel aspect.
    pub(crate) fn pixel_aspect(&self, source: Ratio, mapping: &Mapping) -> Ratio {
        let (from, [width, height]) = (mapping.source(), mapping.scaled_size());
        let stretched = || source.scaled(from.width * height, from.height * width);
        match self.fit {
            Fit::Stretch if mapping.transposed => stretched().recip(),
            Fit::Stretch => stretched(),
            _ => Ratio::ONE,
        }
    }

    /// The options of one conversion that crops, turns and flips `source` as `self` does, and then applies `then`.
    #[cfg(feature = "decode")]
    pub(crate) fn followed_by(&self, source: VideoInfo, then: &Self) -> Result<Self> {
        let between = self.unscaled(source)?;
        let (first, part) = (self.mapping(source, between)?, within(then.crop, between, "crop")?);
        let corners = [(part.x, part.y), (part.x + part.width, part.y + part.height)];
        let [[a, b], [c, d]] =
            corners.map(|(x, y)| first.to_source([x.into(), y.into()]).map(|it| it as u32));
        let crop = Rect { x: a.min(c), y: b.min(d), width: a.abs_diff(c), height: b.abs_diff(d) };

        // Write each orientation as quarter turns and then an optional horizontal flip. A flip reverses later turns.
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

/// `rect`, which must lie in the frame, or without one the whole frame.
#[inline(always)]
fn within(rect: Option<Rect>, info: VideoInfo, what: &str) -> Result<Rect> {
    #[cold]
    fn outside(rect: Rect, info: VideoInfo, what: &str) -> Error {
        Error::invalid(format!("the {what} {rect} is empty or reaches outside {info}"))
    }
    let Some(rect) = rect else { return Ok(Rect::all_of(info)) };
    let fits = rect.edges(0).1 <= info.width() && rect.edges(1).1 <= info.height();
    if fits && !rect.is_empty() { Ok(rect) } else { Err(outside(rect, info, what)) }
}
