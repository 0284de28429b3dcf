//! One source on its way to one destination.

use std::sync::Arc;

use bytemuck::Zeroable;

use super::axis::{Resampling, reduced};
use super::colours::{ColourKey, Colours};
use super::filter::{Descriptor, Profile};
use crate::error::Result;
use crate::frame::{DevicePlane, Storage};
use crate::program::abi::{self, TILE};
use crate::video::{ConvertOptions, Filter, Format, Mapping, Rect, VideoInfo};

/// The pixels on one side of a conversion. Their tags have been filled in.
#[derive(Clone, Copy)]
pub(super) struct Side<'a> {
    pub(super) storage: &'a Storage,
    pub(super) info: VideoInfo,
    pub(super) surface: abi::Surface,
    /// Whether each row has room for whole tiles.
    roomy: bool,
    /// Whether a plane's memory ends so soon after its last sample that a read of 16 bytes would run past it.
    cut_short: bool,
}

impl<'a> Side<'a> {
    /// `planes` lie in `storage`. With `bottom_first`, their rows are stored in reverse.
    #[inline]
    pub(super) fn new(
        storage: &'a Storage,
        info: VideoInfo,
        planes: impl Iterator<Item = DevicePlane>,
        bottom_first: bool,
    ) -> Self {
        let mut side =
            Self { storage, info, surface: Zeroable::zeroed(), roomy: true, cut_short: false };
        for (index, plane) in planes.enumerate() {
            let (row, direction) = if bottom_first { (plane.rows - 1, -1) } else { (0, 1) };
            side.surface.base[index] = plane.address + (row * plane.pitch) as u64;
            side.surface.pitch[index] = direction * plane.pitch as i32;
            let tile_bytes = TILE as usize * info.format().group_bytes(index);
            let last_row = plane.pitch - storage.missing_padding(index);
            side.roomy &= plane.row_bytes.next_multiple_of(tile_bytes) <= last_row;
            side.cut_short |= plane.row_bytes.next_multiple_of(16) > last_row;
        }
        side
    }

    /// Moves the surface to the corner of `part`.
    fn start_at(&mut self, part: Rect) {
        let format = self.info.format();
        for index in 0..format.planes().len() {
            let (across, down) = format.plane_subsampling(index);
            let offset = i64::from(part.y / down) * i64::from(self.surface.pitch[index])
                + i64::from(part.x / across) * format.group_bytes(index) as i64;
            self.surface.base[index] = self.surface.base[index].wrapping_add_signed(offset);
        }
    }

    /// Whether every row starts on 16 bytes, and can be read 16 at a time.
    pub(super) fn is_aligned(&self) -> bool {
        let abi::Surface { base, pitch } = self.surface;
        !self.cut_short
            && base.iter().all(|base| base % 16 == 0)
            && pitch.iter().all(|pitch| pitch % 16 == 0)
    }

    pub(super) fn takes_whole_tiles(&self) -> bool {
        self.roomy && self.is_aligned()
    }
}

/// What a tensor asks for beyond its format.
#[derive(Clone, Copy, Default)]
pub(super) struct Finish<'a> {
    pub(super) swapped: bool,
    /// For each stored channel, what is multiplied in and what is then added, after clamping.
    pub(super) normalisation: Option<&'a [[f32; 4]; 2]>,
}

pub(super) struct Task<'a> {
    pub(super) src: Side<'a>,
    /// Its surface starts at the target.
    pub(super) dst: Side<'a>,
    pub(super) mapping: Mapping,
    pub(super) kind: Kind,
    pub(super) filter: Filter,
    pub(super) antialias: bool,
    pub(super) colours: Arc<Colours>,
    pub(super) normalisation: Option<&'a [[f32; 4]; 2]>,
}

/// What the tasks of one launch have in common. With one size of target, they take similar grids.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Kind {
    formats: [u8; 2],
    size: [u32; 2],
    pub(super) filter: Profile,
    pub(super) transposed: bool,
    /// The source's channel by which its colours are weighted.
    pub(super) weighting_alpha: Option<u8>,
}

impl<'a> Task<'a> {
    #[inline]
    pub(super) fn new(
        src: Side<'a>,
        mut dst: Side<'a>,
        options: &ConvertOptions,
        Finish { swapped, normalisation }: Finish<'a>,
        colours_of: impl FnOnce(&ColourKey) -> Arc<Colours>,
    ) -> Result<Self> {
        let (mapping, &ConvertOptions { filter, antialias, padding, .. }) =
            (options.mapping(src.info, dst.info)?, options);
        if options.target.is_some() {
            dst.start_at(mapping.target);
        }
        let [from, to] = [src.info, dst.info].map(|info| (info.format(), info.tags()));
        let colours = colours_of(&ColourKey { src: from, dst: to, padding, swapped });
        let Mapping { target, transposed, .. } = mapping;
        let (from, to) = (mapping.source(), mapping.picture().turned(transposed));
        let is_resized = (from.width, from.height) != (to.width, to.height);
        let kind = Kind {
            formats: [src.info, dst.info].map(|info| info.format() as u8),
            size: [target.width, target.height],
            filter: Descriptor::of(filter).profile,
            transposed,
            weighting_alpha: colours.alpha.filter(|_| is_resized),
        };
        Ok(Self { src, dst, mapping, kind, filter, antialias, colours, normalisation })
    }

    pub(super) fn formats(&self) -> [Format; 2] {
        [self.src.info.format(), self.dst.info.format()]
    }

    /// Whether the two take the same samples to the same places.
    pub(super) fn has_geometry_of(&self, other: &Self) -> bool {
        let rest = |it: &Self| (it.src.info, it.dst.info, it.filter, it.antialias);
        self.mapping == other.mapping && rest(self) == rest(other)
    }

    /// Along the source's axis: across (0) or down (1).
    #[inline(always)]
    pub(super) fn resampling(&self, axis: usize) -> Resampling {
        let (picture, target) = (self.mapping.picture(), self.mapping.target);
        let within = Rect { x: picture.x - target.x, y: picture.y - target.y, ..picture };
        let (from, to) =
            (self.mapping.source().span(axis), within.turned(self.mapping.transposed).span(axis));
        Resampling {
            from,
            to,
            ratio: reduced([from.1, to.1]),
            reversed: self.mapping.reversed[axis],
            fields: (axis == 1 && self.src.info.tags().is_interlaced()).then_some(target.y),
            filter: Descriptor::of(self.filter),
            antialias: self.antialias,
        }
    }
}
