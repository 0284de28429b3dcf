//! All that decides a conversion besides the frames' addresses.

use super::filter::{Grid, Resampling};
use crate::video::Recolouring;
use crate::{Filter, Mapping, Rect, VideoInfo};

/// What a plan is made for. Both descriptions have had their tags filled in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Request {
    pub(super) src: VideoInfo,
    pub(super) dst: VideoInfo,
    pub(super) mapping: Mapping,
    pub(super) filter: Filter,
    pub(super) antialias: bool,
    pub(super) padding: [u8; 4],
    /// For the source and for the destination: every row starts on 16 bytes and has room for whole tiles.
    pub(super) aligned: [bool; 2],
}

impl Request {
    /// Whether the same-size kernel, with its one short filter, cannot do it.
    pub(super) fn needs_tables(&self) -> bool {
        let Self { src, dst, mapping, .. } = self;
        let whole = Rect::all_of(*src);
        let in_place = mapping.source() == whole
            && mapping.picture() == mapping.target
            && Rect { x: 0, y: 0, ..mapping.target } == whole
            && (mapping.transposed, mapping.reversed) == (false, [false; 2]);
        let widest = src.format().subsampling().0.max(dst.format().subsampling().0);
        let is_short =
            widest == 1 || (widest == 2 && self.filter == Filter::Bilinear && self.antialias);
        let changes_parity = !mapping.target.y.is_multiple_of(2 * dst.format().subsampling().1);
        let mixes_fields = src.tags().is_interlaced()
            && (changes_parity || Grid::chroma(src)[1] != Grid::chroma(dst)[1]);
        !in_place || !is_short || mixes_fields || Recolouring::between(src, dst).is_some()
    }

    /// The grids of the target, in the order of the source's axes.
    pub(super) fn grids(&self, of: fn(&VideoInfo) -> [Grid; 2]) -> [Grid; 2] {
        let Mapping { target, transposed, .. } = self.mapping;
        [transposed, !transposed]
            .map(usize::from)
            .map(|axis| Grid { pixels: target.span(axis).1, ..of(&self.dst)[axis] })
    }

    /// The picture within the target.
    fn picture(&self) -> Rect {
        let (picture, target) = (self.mapping.picture(), self.mapping.target);
        Rect { x: picture.x - target.x, y: picture.y - target.y, ..picture }
    }

    pub(super) fn resampling(&self, axis: usize) -> Resampling {
        Resampling {
            from: self.mapping.source().span(axis),
            to: self.picture().turned(self.mapping.transposed).span(axis),
            reversed: self.mapping.reversed[axis],
            fields: (axis == 1 && self.src.tags().is_interlaced()).then_some(self.mapping.target.y),
            filter: self.filter,
            antialias: self.antialias,
        }
    }
}
