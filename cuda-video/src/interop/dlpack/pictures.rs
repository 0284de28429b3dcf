//! Whole pictures in one array, as programs in Python hold them.

use std::any::Any;
use std::sync::Arc;

use dlpark::ffi::DLDevice;

use super::Dlpack;
use super::axes::{Axis, Reading, compact, is_sample_type, readings};
use super::shape::{malformed, name_of, refuse, require_device};
use crate::frame::Storage;
use crate::{Error, Format, Frame, Layout, Memory, ReadOnlyFrame, Result, Stream, Tags};

/// What [`import_pictures`] finds in an array.
#[derive(Debug)]
#[non_exhaustive]
pub struct Pictures {
    /// The pictures, in the array's order.
    pub frames: Vec<ReadOnlyFrame>,
    /// The lengths of the batch axes, which come before a picture's own axes. Empty for a single picture.
    pub batch_shape: Vec<usize>,
}

/// The pictures in an array, whose last axes are those of one picture. An array on the host is uploaded, and dropping its
/// frames waits for the work on them.
///
/// | Format | A picture's axes |
/// |---|---|
/// | Interleaved, such as RGB or YUY2 | Rows, columns and channels |
/// | Planar at full size, such as Y444 | Channels, rows and columns |
/// | One channel | Rows and columns |
/// | Planar and subsampled, such as NV12 | Rows and columns, with the other planes below the first |
///
/// With no `format` it is RGB or RGBA. Any order of those channels may also be planar, in any type that a planar format
/// has. The channels' axis may come first or last, as the strides decide. Rows may be padded.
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
    let refusal = |problem: &str| {
        refuse(format!(
            "{problem}: it is {} with the shape {shape:?} and the strides {strides:?}",
            name_of(data_type)
        ))
    };
    let axis = |(&length, &stride): (&i64, &i64)| Axis::new(length, stride, data_type);
    if shape.contains(&0) {
        return Err(refusal("is empty"));
    }
    let axes = shape.iter().zip(strides.iter()).map(axis).collect::<Option<Vec<_>>>();
    let axes = axes.ok_or_else(|| refusal("runs backwards, unless you make it contiguous"))?;

    let mut found = readings(format, data_type, &axes).into_iter();
    let Some(Reading { info, mut places, rank, has_channels_first }) = found.next() else {
        let cure = match readings(format, data_type, &compact(shape, data_type))[..] {
            [] if is_sample_type(data_type) => "",
            [] => ", as samples are uint8, uint16, float16 or float32",
            _ => ", unless you make it contiguous",
        };
        return Err(refusal(&format!(
            "holds no {} pictures{cure}",
            format.map_or("RGB or RGBA", Format::name)
        )));
    };
    // A picture of one column is both planar and interleaved, which does no harm.
    if found.any(|other| other.has_channels_first != has_channels_first) {
        return Err(refusal("may have its channels first or last, unless you name its format"));
    }
    let (info, batch) = (info.with_tags(tags)?, &axes[..axes.len() - rank]);
    let address = (tensor.data_ptr() as u64).saturating_add(tensor.byte_offset());
    let mut starts = batch.iter().fold(vec![address], |starts, axis| {
        let along = |start| (0..axis.length).map(move |step| start + (step * axis.stride) as u64);
        starts.into_iter().flat_map(along).collect()
    });

    let is_on_host = tensor.device() == DLDevice::CPU;
    let owner: Arc<dyn Any + Send + Sync> = if is_on_host {
        // Only the pictures' own rows are copied, as a view may take little of a large array.
        let (theirs, ours) = (Layout::new(info, &places)?, Layout::packed(info));
        let bytes = starts
            .len()
            .checked_mul(ours.size())
            .ok_or_else(|| Error::invalid("there are too many pictures"))?;
        let mut copy = Storage::linear(context, bytes)?;
        for (picture, &start) in copy.refill(bytes)?.chunks_mut(ours.size()).zip(&starts) {
            let rows = |layout: &Layout| {
                layout.planes().iter().flat_map(|it| it.row_ranges()).collect::<Vec<_>>()
            };
            for (from, to) in rows(&theirs).into_iter().zip(rows(&ours)) {
                // SAFETY: the row is a run of the array's elements, which `array` keeps.
                let row = unsafe {
                    std::slice::from_raw_parts((start as *const u8).add(from.start), from.len())
                };
                picture[to].copy_from_slice(row);
            }
        }
        copy.flush(&stream.queue()?)?;
        starts =
            (0..bytes).step_by(ours.size()).map(|offset| copy.address() + offset as u64).collect();
        places = ours.planes().iter().map(|it| (it.offset, it.pitch)).collect();
        Arc::new(copy)
    } else {
        require_device(tensor.device(), context)?;
        Arc::new(array)
    };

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
