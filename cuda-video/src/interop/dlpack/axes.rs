//! Finds the pictures in an array from its shape and its strides.

use dlpark::ffi::DLDataType;

use super::shape::data_type_of;
use crate::{Component, Format, Layout, VideoInfo};

/// What an array is taken for when no format is named.
const INTERLEAVED: [Format; 7] = {
    use Format::*;
    [Rgb, Rgba, Rgb48, Rgba64, RgbF16, RgbaF16, RgbF32]
};
/// A planar format for each type and set of channels. Planes can be taken in any order.
const PLANAR: [Format; 5] =
    [Format::Rgbp, Format::Gbra, Format::Gbr16, Format::RgbpF16, Format::RgbpF32];

#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub(super) length: usize,
    /// The bytes from one index to the next.
    pub(super) stride: usize,
}

impl Axis {
    /// None if it is empty or runs backwards.
    pub(super) fn new(length: i64, stride: i64, data_type: DLDataType) -> Option<Self> {
        let (length, stride) = (usize::try_from(length).ok()?, usize::try_from(stride).ok()?);
        Some(Self { length, stride: stride.checked_mul(data_type.element_size())? })
            .filter(|_| length > 0)
    }

    /// Its stride, or `compact` for an axis of one element, whose stride means nothing.
    fn stride_or(self, compact: usize) -> usize {
        if self.length == 1 { compact } else { self.stride }
    }

    fn steps_by(self, bytes: usize) -> bool {
        self.stride_or(bytes) == bytes
    }
}

/// One way to take an array's last axes for a picture.
pub(super) struct Reading {
    pub(super) info: VideoInfo,
    /// Each plane's offset and pitch.
    pub(super) places: Vec<(usize, usize)>,
    /// How many of the array's axes the picture takes.
    pub(super) rank: usize,
    pub(super) has_channels_first: bool,
}

/// The ways in which the array holds pictures of `format`, or else of RGB. Planes stand in for interleaved channels, unless
/// the format is named and fits as it is.
pub(super) fn readings(
    format: Option<Format>,
    data_type: DLDataType,
    axes: &[Axis],
) -> Vec<Reading> {
    let is_typed = |format: &&Format| data_type_of(**format) == data_type;
    // The name of an order of channels, such as RGB, serves for any type.
    let is_alike = |it: &&Format| {
        format.is_none_or(|named| named.depth() == 8 && named.planes() == it.planes())
    };
    let formats = match format.as_ref().filter(is_typed) {
        Some(named) => vec![named],
        None => INTERLEAVED.iter().filter(is_typed).filter(is_alike).collect(),
    };
    let mut found: Vec<_> = formats.into_iter().flat_map(|&it| of_format(it, axes)).collect();
    if format.is_none() || found.is_empty() {
        let order = format.unwrap_or(Format::Rgba).planes().concat();
        let planar = PLANAR.iter().filter(is_typed).flat_map(|&it| of_format(it, axes));
        let is_whole = |it: &Reading| format.is_none() || it.places.len() == order.len();
        found.extend(planar.filter(is_whole).filter_map(|it| it.reordered(&order)));
    }
    found
}

/// Whether some format has samples of this type.
pub(super) fn is_sample_type(data_type: DLDataType) -> bool {
    INTERLEAVED.into_iter().any(|it| data_type_of(it) == data_type)
}

/// The axes of a contiguous copy of an array with these positive `lengths`.
pub(super) fn compact(lengths: &[i64], data_type: DLDataType) -> Vec<Axis> {
    let stride = |axis: usize| lengths[axis + 1..].iter().copied().fold(1, i64::saturating_mul);
    (0..lengths.len())
        .filter_map(|axis| Axis::new(lengths[axis], stride(axis), data_type))
        .collect()
}

impl Reading {
    /// For an array whose planes hold the components in this `order`.
    fn reordered(self, order: &[Component]) -> Option<Self> {
        let place = |plane: &&[Component]| {
            self.places.get(order.iter().position(|it| *it == plane[0])?).copied()
        };
        let places = self.info.format().planes().iter().map(place).collect::<Option<_>>()?;
        Some(Self { places, ..self })
    }
}

fn of_format(format: Format, axes: &[Axis]) -> Vec<Reading> {
    let planes = format.planes().len();
    let (group, sample) = (format.group_bytes(0), format.sample_bytes());
    let is_stacked = planes * group == sample
        || (1..planes)
            .any(|it| format.plane_subsampling(it) != (1, 1) || format.group_bytes(it) != group);
    match *axes {
        // Some libraries give a lone channel an axis.
        [.., rows, columns, Axis { length: 1, .. }] if is_stacked => {
            Vec::from_iter(stacked(format, rows, columns).map(|it| Reading { rank: 3, ..it }))
        }
        [.., rows, columns] if is_stacked => Vec::from_iter(stacked(format, rows, columns)),
        // OpenCV gives each pixel of YUY2 two channels, where the format has four for each pair.
        [.., rows, columns, channels @ Axis { length: 2, .. }]
            if format.is_in_pairs() && columns.length % 2 == 0 =>
        {
            let pairs = Axis { length: columns.length / 2, stride: group };
            let reading = with_channels(format, rows, pairs, Axis { length: 4, ..channels });
            Vec::from_iter(reading.filter(|_| columns.steps_by(group / 2)))
        }
        [.., a, b, c] => {
            let first =
                with_channels(format, b, c, a).map(|it| Reading { has_channels_first: true, ..it });
            with_channels(format, a, b, c).into_iter().chain(first).collect()
        }
        _ => Vec::new(),
    }
}

fn info_of(format: Format, width: usize, height: usize) -> Option<VideoInfo> {
    VideoInfo::new(format, width.try_into().ok()?, height.try_into().ok()?).ok()
}

/// A picture whose channels are either interleaved, or each a plane.
fn with_channels(format: Format, rows: Axis, columns: Axis, channels: Axis) -> Option<Reading> {
    let (planes, group, sample) =
        (format.planes().len(), format.group_bytes(0), format.sample_bytes());
    let fits = channels.length == planes * group / sample
        && columns.steps_by(group)
        && (planes > 1 || channels.steps_by(sample));
    let width = columns.length * format.plane_subsampling(0).0 as usize;
    let pitch = rows.stride_or(columns.length * group);
    let places = (0..planes).map(|plane| (plane * channels.stride, pitch)).collect();
    Some(Reading {
        info: info_of(format, width, rows.length).filter(|_| fits)?,
        places,
        rank: 3,
        has_channels_first: false,
    })
}

/// A picture whose planes lie one below another. Padded rows need all the planes to be equally wide.
fn stacked(format: Format, rows: Axis, columns: Axis) -> Option<Reading> {
    let row_bytes = columns.length * format.sample_bytes();
    let (bytes, pitch) = (rows.length * row_bytes, rows.stride_or(row_bytes));
    let pair_bytes = info_of(format, columns.length, 2)?.packed_size();
    let info = info_of(format, columns.length, 2 * bytes / pair_bytes)?;
    let layout = Layout::packed(info);
    let is_regular =
        pitch == row_bytes || layout.planes().iter().all(|it| it.row_bytes == row_bytes);
    let padded = |bytes: usize| bytes + bytes / row_bytes * pitch.saturating_sub(row_bytes);
    let places = layout.planes().iter().map(|it| (padded(it.offset), padded(it.pitch))).collect();
    let fits = is_regular
        && pitch >= row_bytes
        && info.packed_size() == bytes
        && columns.steps_by(format.sample_bytes());
    fits.then_some(Reading { info, places, rank: 2, has_channels_first: false })
}
