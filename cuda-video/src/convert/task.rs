//! One source on its way to one destination.

use std::sync::Arc;

use bytemuck::Zeroable;

use super::axis::{Fields, Resampling, reduced};
use super::colours::Colours;
use super::filter::{Descriptor, Profile};
use super::layer::Blend;
use crate::frame::{DevicePlane, FrameRef, Storage};
use crate::program::abi::{self, TILE};
use crate::video::{ConvertOptions, FieldOrder, Filter, Format, Mapping, Rect, VideoInfo};

/// The source or the destination of a conversion, with its tags filled in.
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

    #[inline]
    pub(super) fn of_source(frame: FrameRef<'a>, bottom_first: bool) -> Self {
        Self::new(frame.storage, frame.info().guessed(), frame.storage.planes(), bottom_first)
    }

    /// A side like this one, but `bytes` further on in the same storage.
    #[inline]
    pub(super) fn further_on(mut self, bytes: usize) -> Self {
        // An absent plane's address stays zero, and so aligned.
        self.surface.base = self.surface.base.map(|it| if it == 0 { 0 } else { it + bytes as u64 });
        self
    }

    /// This side with its surface starting at the top left of `part`, which must be on a chroma sample's boundary.
    fn starting_at(mut self, part: Rect) -> Self {
        let format = self.info.format();
        for index in 0..format.planes().len() {
            let (across, down) = format.plane_subsampling(index);
            let offset = i64::from(part.y / down) * i64::from(self.surface.pitch[index])
                + i64::from(part.x / across) * format.group_bytes(index) as i64;
            self.surface.base[index] = self.surface.base[index].wrapping_add_signed(offset);
        }
        self
    }

    /// This side's tags, in `other`'s memory and format.
    fn moved_to<'b>(&self, other: Side<'b>) -> Side<'b> {
        Side {
            info: other.info.with_tags(self.info.tags()).expect("both have one colour model"),
            ..other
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

/// How a layer is blended.
#[derive(Clone, Copy)]
pub(super) struct Mixing {
    pub(super) blend: Blend,
    pub(super) opacity: f32,
}

impl Mixing {
    pub(super) fn mode(self) -> abi::Blend {
        match self.blend {
            Blend::Straight => abi::Blend_STRAIGHT,
            Blend::Premultiplied => abi::Blend_PREMULTIPLIED,
            Blend::Replace => abi::Blend_REPLACE,
        }
    }
}

/// The conversion of one source into one area of a destination.
#[derive(Clone)]
pub(super) struct Task<'a> {
    pub(super) src: Side<'a>,
    pub(super) dst: Side<'a>,
    pub(super) mapping: Mapping,
    /// The pixels of the destination that the task writes. A blended layer's bars are not among them.
    pub(super) area: Rect,
    pub(super) kind: Kind,
    pub(super) filter: Filter,
    pub(super) antialias: bool,
    opacity: f32,
    pub(super) colours: Arc<Colours>,
    /// For a tensor of floats, each stored channel's gain and offset, which are applied after clamping.
    pub(super) normalisation: Option<&'a [[f32; 4]; 2]>,
}

/// What the tasks of one launch have in common. That includes the area's size, so that they need similar CUDA grids.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Kind {
    formats: [u8; 2],
    size: [u32; 2],
    pub(super) filter: Profile,
    pub(super) transposed: bool,
    /// The index of the source's alpha channel, if colours are weighted by alpha as they are resampled.
    pub(super) weighting_alpha: Option<u8>,
    pub(super) blend: abi::Blend,
    /// Whether a blend also changes primaries or transfer. The kernel then holds alpha in another channel and scale, so
    /// such blends cannot share a launch with others.
    blends_in_new_light: bool,
}

impl<'a> Task<'a> {
    /// A conversion that overwrites its target.
    #[inline]
    pub(super) fn new(
        src: Side<'a>,
        dst: Side<'a>,
        options: &ConvertOptions,
        mapping: Mapping,
        colours: Arc<Colours>,
    ) -> Self {
        let &ConvertOptions { filter, antialias, .. } = options;
        let (from, area) = (mapping.source(), mapping.target);
        let is_weighted =
            || [from.width, from.height] != mapping.scaled_size() && dst.info.format().has_alpha();
        let kind = Kind {
            formats: [src.info, dst.info].map(|info| info.format() as u8),
            size: [area.width, area.height],
            filter: Descriptor::of(filter).profile,
            transposed: mapping.transposed,
            weighting_alpha: colours.alpha.filter(|_| is_weighted()),
            blend: abi::Blend_OVERWRITE,
            blends_in_new_light: false,
        };
        Self {
            src,
            dst,
            mapping,
            area,
            kind,
            filter,
            antialias,
            opacity: 1.0,
            colours,
            normalisation: None,
        }
    }

    /// Makes the task blend one of its picture's [bands](Rect::bands) over the destination, instead of overwriting.
    pub(super) fn blended(mut self, mixing: Mixing, band: Rect) -> Self {
        self.area = band;
        self.opacity = mixing.opacity;
        self.kind = Kind {
            size: [self.area.width, self.area.height],
            weighting_alpha: match mixing.blend {
                Blend::Straight => self.colours.alpha,
                Blend::Premultiplied => None,
                Blend::Replace => self.kind.weighting_alpha,
            },
            blend: mixing.mode(),
            blends_in_new_light: self.colours.direct.is_none(),
            ..self.kind
        };
        self
    }

    /// The same task on other memory, which has the same samples in the same order.
    pub(super) fn between<'b>(&self, src: Side<'b>, dst: Side<'b>) -> Task<'b>
    where
        'a: 'b,
    {
        let (src, dst) = (self.src.moved_to(src), self.dst.moved_to(dst));
        let formats = [src, dst].map(|side| side.info.format() as u8);
        Task { src, dst, kind: Kind { formats, ..self.kind }, ..self.clone() }
    }

    /// The destination, with its surface starting at the top left of the task's area.
    #[inline(always)]
    pub(super) fn canvas(&self) -> Side<'a> {
        if self.area.x | self.area.y == 0 { self.dst } else { self.dst.starting_at(self.area) }
    }

    pub(super) fn is_blended(&self) -> bool {
        self.kind.blend != abi::Blend_OVERWRITE
    }

    pub(super) fn blending(&self) -> abi::Blending {
        let (info, picture) = (self.dst.info, self.mapping.picture());
        let (across, down) = info.format().subsampling();
        let mut coverage = [(0, across), (1, down)].map(|(axis, step)| {
            let ((start, end), (first, last)) = (picture.edges(axis), self.area.edges(axis));
            [first / step, (last - 1) / step].map(|sample| {
                let (pixel, apart) = match axis == 1 && info.has_chroma_by_field() {
                    true => (sample / 2 * 4 + sample % 2, 2),
                    false => (sample * step, 1),
                };
                let pixels = (0..step).map(|it| pixel + it * apart).filter(|&it| it < last);
                let covered = pixels.clone().filter(|it| (start..end).contains(it));
                covered.count() as f32 / pixels.count().max(1) as f32
            })
        });
        coverage.rotate_left(self.mapping.transposed.into());
        let (black, alpha_gain) = (self.colours.black, self.colours.alpha_gain());
        abi::Blending { black, coverage, opacity: self.opacity, alpha_gain, ..Zeroable::zeroed() }
    }

    /// How an interlaced source's rows are taken.
    pub(super) fn fields(&self) -> Option<Fields> {
        let [from, to] = [self.src.info.tags(), self.dst.info.tags()];
        from.is_interlaced().then(|| {
            match from.field_order == to.field_order && !self.mapping.transposed {
                true => Fields::Both { rows_above: self.area.y },
                false => Fields::One { is_odd: from.field_order == Some(FieldOrder::BottomFirst) },
            }
        })
    }

    pub(super) fn formats(&self) -> [Format; 2] {
        [self.src.info.format(), self.dst.info.format()]
    }

    /// Whether two tasks of one kind resample alike, so that they can share the scaler's passes.
    #[inline]
    pub(super) fn has_geometry_of(&self, other: &Self) -> bool {
        // The kind has the formats, and only these tags say where samples lie.
        let grids = |side: &Side<'_>| (side.info.tags().siting, side.info.tags().field_order);
        let rest = |it: &Self| (grids(&it.src), grids(&it.dst), it.area, it.filter, it.antialias);
        self.mapping == other.mapping && rest(self) == rest(other)
    }

    /// How the source's `axis` is resampled: 0 is across, and 1 is down.
    #[inline(always)]
    pub(super) fn resampling(&self, axis: usize) -> Resampling {
        let Mapping { whole_picture, frame, transposed, .. } = self.mapping;
        let span = |rect: Rect| rect.turned(transposed).span(axis);
        let (from, (start, len)) = (self.mapping.source().span(axis), span(whole_picture));
        let corner = span(frame).0 + span(self.area).0;
        Resampling {
            from,
            to: (start.wrapping_sub(corner).cast_signed(), len),
            ratio: reduced([from.1, len]),
            reversed: self.mapping.reversed[axis],
            fields: if axis == 1 { self.fields() } else { None },
            filter: Descriptor::of(self.filter),
            antialias: self.antialias,
        }
    }
}
