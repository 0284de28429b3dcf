//! Whole pictures in one array, as programs in Python hold them.

use std::any::Any;
use std::sync::Arc;

use dlpark::ffi::{DLDataType, DLDevice};

use super::Dlpack;
use super::shape::{data_type_of, malformed, name_of, refuse, require_device};
use crate::frame::Storage;
use crate::{Format, Frame, Layout, Memory, ReadOnlyFrame, Result, Stream, Tags, VideoInfo};

/// What an array is taken for when no format is named.
const RGB_FORMATS: [Format; 10] = {
    use Format::*;
    [Rgb, Rgbp, Rgba, Rgb48, Rgba64, RgbF16, RgbpF16, RgbaF16, RgbF32, RgbpF32]
};

/// What [`import_pictures`] finds in an array.
#[derive(Debug)]
#[non_exhaustive]
pub struct Pictures {
    /// The pictures, in the array's order.
    pub frames: Vec<ReadOnlyFrame>,
    /// The lengths of the batch axes, which come before a picture's own axes. Empty for a single picture.
    pub batch_shape: Vec<usize>,
}

/// The pictures in an array, whose last axes are those of one picture. An array on the host is uploaded.
///
/// | Format | A picture's axes |
/// |---|---|
/// | Interleaved, such as RGB, or planar at full size, such as RGBP | Rows, columns and channels, or channels first |
/// | One channel | Rows and columns |
/// | Planar and subsampled, such as NV12 | Rows and columns, with the other planes below the first |
///
/// With no `format` it is RGB or RGBA, interleaved or planar as the strides say. Rows may be padded.
///
/// # Errors
///
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the array's type, shape or strides do not fit the format,
/// or fit in two ways, and [`WrongContext`](crate::ErrorKind::WrongContext) if it is on another GPU.
///
/// # Safety
///
/// The producer has made `stream` wait for its work, and does not write the array until the deleter is called. That
/// does not wait for the GPU: the producer then writes or frees it only after the work queued on `stream`.
pub unsafe fn import_pictures(
    array: Dlpack,
    format: Option<Format>,
    tags: Tags,
    stream: &Stream,
) -> Result<Pictures> {
    let tensor = array.validate().map_err(malformed)?;
    let (shape, strides) = (tensor.shape(), tensor.strides_or_compact().map_err(malformed)?);
    let (data_type, context) = (tensor.dtype(), stream.context());
    let described =
        format!("{} with the shape {shape:?} and the strides {strides:?}", name_of(data_type));
    let axis = |(&length, &stride): (&i64, &i64)| Axis::new(length, stride, data_type);
    let Some(axes) = shape.iter().zip(strides.iter()).map(axis).collect::<Option<Vec<_>>>() else {
        return Err(refuse(format!("is empty or runs backwards: it is {described}")));
    };

    let formats = format.as_ref().map_or(&RGB_FORMATS[..], std::slice::from_ref);
    let typed = formats.iter().filter(|&&it| data_type_of(it) == data_type);
    let Reading { info, places, rank, .. } = match &typed
        .flat_map(|&it| readings(it, &axes))
        .collect::<Vec<_>>()[..]
    {
        // A picture of one column is both planar and interleaved.
        [first, others @ ..]
            if others.iter().all(|it| it.has_channels_first == first.has_channels_first) =>
        {
            first.clone()
        }
        [] => {
            let wanted = format.map_or("RGB or RGBA", Format::name);
            return Err(refuse(format!(
                "holds no {wanted} pictures: it is {described}. Name its format, or make it contiguous"
            )));
        }
        _ => {
            return Err(refuse(format!(
                "may have its channels first or last, as it is {described}; name its format"
            )));
        }
    };
    let info = info.with_tags(tags)?;

    let is_on_host = tensor.device() == DLDevice::CPU;
    let mut address = (tensor.data_ptr() as u64).saturating_add(tensor.byte_offset());
    let owner: Arc<dyn Any + Send + Sync> = if is_on_host {
        let bytes = axes.iter().map(|it| (it.length - 1) * it.stride).sum::<usize>()
            + data_type.element_size();
        let mut copy = Storage::linear(context, bytes)?;
        // SAFETY: those are the bytes from the array's first element to its last, which `array` keeps.
        copy.refill(bytes)?
            .copy_from_slice(unsafe { std::slice::from_raw_parts(address as *const u8, bytes) });
        copy.flush(&stream.queue()?)?;
        address = copy.address();
        Arc::new(copy)
    } else {
        require_device(tensor.device(), context)?;
        Arc::new(array)
    };

    let batch = &axes[..axes.len() - rank];
    let starts = batch.iter().fold(vec![address], |starts, axis| {
        let along = |start| (0..axis.length).map(move |step| start + (step * axis.stride) as u64);
        starts.into_iter().flat_map(along).collect()
    });
    let frame_at = |start: u64| {
        let planes: Vec<_> =
            places.iter().map(|&(offset, pitch)| (start + offset as u64, pitch)).collect();
        // SAFETY: by this function's contract, or the memory is the copy, which is uploaded on `stream`. That stream is
        // the frame's first use, and nothing can write the result.
        let memory = unsafe {
            let memory = Memory::wrap(context, info, &planes, Arc::clone(&owner), drop)?;
            if is_on_host { memory } else { memory.released_on(stream)? }
        };
        let mut frame = Frame::from_memory(memory, info)?;
        frame.write_on(stream, |_| ()).map(|()| frame.into())
    };
    let frames = starts.into_iter().map(frame_at).collect::<Result<_>>()?;
    Ok(Pictures { frames, batch_shape: batch.iter().map(|it| it.length).collect() })
}

#[derive(Clone, Copy)]
struct Axis {
    length: usize,
    /// The step between elements, in bytes.
    stride: usize,
}

impl Axis {
    fn new(length: i64, stride: i64, data_type: DLDataType) -> Option<Self> {
        let (length, stride) = (usize::try_from(length).ok()?, usize::try_from(stride).ok()?);
        Some(Self { length, stride: stride.checked_mul(data_type.element_size())? })
            .filter(|_| length > 0)
    }

    /// The axis's stride, or `compact` for an axis of one element, whose stride means nothing.
    fn stride_or(self, compact: usize) -> usize {
        if self.length == 1 { compact } else { self.stride }
    }

    fn steps_by(self, bytes: usize) -> bool {
        self.stride_or(bytes) == bytes
    }
}

/// One way to interpret an array's last axes as a picture.
#[derive(Clone)]
struct Reading {
    info: VideoInfo,
    /// Each plane's offset and pitch.
    places: Vec<(usize, usize)>,
    /// How many of the array's axes the picture takes.
    rank: usize,
    has_channels_first: bool,
}

fn readings(format: Format, axes: &[Axis]) -> Vec<Reading> {
    let planes = format.planes().len();
    let (group, sample) = (format.group_bytes(0), format.sample_bytes());
    let is_stacked = (1..planes)
        .any(|it| format.plane_subsampling(it) != (1, 1) || format.group_bytes(it) != group);
    match *axes {
        [.., rows, columns] if is_stacked || planes * group == sample => {
            Vec::from_iter(stacked(format, rows, columns))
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
