//! What a container says about a video track, and which track is read.

use super::colour::{Colour, Unknown};
use super::packet::Codec;
use super::{NO_VIDEO, Parsed, unsupported};
use crate::error::{Error, Result};
use crate::video::{ConvertOptions, Flip, Rect, Rotation, Tags, VideoInfo};

/// What a container says about one of its video tracks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Track {
    /// Its place among the file's video tracks, from 0.
    pub index: usize,
    /// How it is compressed.
    pub codec: Codec,
    /// The pixels across, before any crop or turn. The stream itself may say otherwise.
    pub width: u32,
    /// The pixels down, before any crop or turn.
    pub height: u32,
    /// The container's tags, which override the stream's.
    pub tags: Tags,
    /// The part that is shown. It applies only to frames of the track's `width` and `height`.
    pub crop: Option<Rect>,
    /// The turn that puts the frames the right way up.
    pub rotation: Rotation,
    /// The mirroring that follows the rotation.
    pub flip: Option<Flip>,
    /// The rate at the track's start, as (frames, seconds).
    pub frame_rate: Option<(u32, u32)>,
    /// The width and height of a pixel, before any turn.
    pub pixel_aspect: Option<(u32, u32)>,
    /// How many packets there are, hidden ones included, if an index says so.
    pub packets: Option<u64>,
    /// Whether the file marks it as one to play.
    pub is_default: bool,
    /// Whether it has alpha in a stream of its own, as WebM and Apple's HEVC may. That is not decoded, so its frames
    /// are opaque. For HEVC, this is known only of the track that is read.
    pub has_separate_alpha: bool,
    pub(super) unknown_colour: Unknown,
}

impl Track {
    pub(super) fn new(codec: Codec, width: u32, height: u32) -> Self {
        Self {
            index: 0,
            codec,
            width,
            height,
            tags: Tags::default(),
            crop: None,
            rotation: Rotation::None,
            flip: None,
            frame_rate: None,
            pixel_aspect: None,
            packets: None,
            is_default: true,
            has_separate_alpha: false,
            unknown_colour: Unknown::default(),
        }
    }

    /// The options that do to a `stored` frame what `then` would do to the upright one, so that the track's crop and
    /// turn are a part of that one conversion.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the crop of `then` is empty or reaches outside the
    /// upright frame, or the track's own crop does not fit `stored`.
    pub fn upright(&self, stored: VideoInfo, then: &ConvertOptions) -> Result<ConvertOptions> {
        self.geometry(stored).followed_by(stored, then)
    }

    pub(crate) fn geometry(&self, stored: VideoInfo) -> ConvertOptions {
        let fits = (stored.width(), stored.height()) == (self.width, self.height);
        let (crop, rotation, flip) = (self.crop.filter(|_| fits), self.rotation, self.flip);
        ConvertOptions { crop, rotation, flip, ..Default::default() }
    }

    pub(crate) fn colour(&self) -> Colour {
        Colour { tags: self.tags, unknown: self.unknown_colour }
    }

    pub(super) fn with_colour(self, Colour { tags, unknown }: Colour) -> Self {
        Self { tags, unknown_colour: unknown, ..self }
    }

    /// Crops these margins, in pixels, off the left, top, right and bottom. A crop that leaves nothing is ignored.
    pub(super) fn with_margins(self, [left, top, right, bottom]: [u64; 4]) -> Self {
        let span = |side: u32, before: u64, after: u64| {
            let len =
                u64::from(side).checked_sub(before)?.checked_sub(after).filter(|&it| it > 0)?;
            Some((before as u32, len as u32))
        };
        let crop = span(self.width, left, right).zip(span(self.height, top, bottom));
        let crop = crop.map(|((x, width), (y, height))| Rect { x, y, width, height });
        Self { crop: crop.filter(|it| (it.width, it.height) != (self.width, self.height)), ..self }
    }

    /// Sets the rotation and the flip from MP4's matrix, which takes (x, y) to (ax + cy, bx + dy).
    pub(super) fn with_matrix(self, matrix: [i32; 4]) -> Parsed<Self> {
        let [a, b, c, d] = matrix.map(i32::signum);
        let is_mirrored = a * d < b * c;
        let rotation = match if is_mirrored { [-a, b, -c, d] } else { [a, b, c, d] } {
            [1, 0, 0, 1] | [0, 0, 0, 0] => Rotation::None,
            [0, 1, -1, 0] => Rotation::Quarter,
            [-1, 0, 0, -1] => Rotation::Half,
            [0, -1, 1, 0] => Rotation::ThreeQuarters,
            _ => return Err(unsupported(ODD_TURN)),
        };
        Ok(Self { rotation, flip: is_mirrored.then_some(Flip::Horizontal), ..self })
    }

    /// Matroska does not count a track's packets, so there a thumbnail is known by its codec.
    fn is_still(&self) -> bool {
        let is_picture = matches!(self.codec, Codec::Mjpeg | Codec::Other("png"));
        self.packets.map_or(is_picture, |packets| packets <= 1)
    }
}

pub(super) const ODD_TURN: &str = "a picture that is turned by other than quarters";

/// Numbers the tracks, and returns the `wanted` one's index. By default that is the first that is marked to be
/// played, or else the first; but a still is taken only if there is nothing else.
pub(super) fn choose(tracks: &mut [Track], wanted: Option<usize>) -> Parsed<usize> {
    tracks.iter_mut().enumerate().for_each(|(index, track)| track.index = index);
    let best = tracks.iter().min_by_key(|track| (track.is_still(), !track.is_default));
    match wanted.unwrap_or(best.ok_or(NO_VIDEO)?.index) {
        index if index < tracks.len() => Ok(index),
        index => {
            let last = tracks.len() - 1;
            Err(Error::invalid(format!("it has no video track {index}; its last is {last}")).into())
        }
    }
}
