//! Borrowing a producer's memory.

use dlpark::DlpackFlags;

use super::Dlpack;
use super::shape::{Shape, malformed, name_of, refuse, require_device};
use crate::{
    Context, Error, Frame, Memory, ReadOnlyFrame, Result, Stream, Tensor, TensorInfo, VideoInfo,
};

/// A tensor in a producer's memory, which must be contiguous and have the shape and type of `info`.
/// The deleter is called once the GPU has done with it, or at once if this fails.
///
/// To give the result back without waiting, [export](super::export_tensor) it.
///
/// # Errors
///
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `exported` is malformed, flagged read-only or not
/// contiguous, or if its shape or type differs from `info`'s. [`WrongContext`](crate::ErrorKind::WrongContext) if it is
/// not on the stream's GPU. Also as [`Tensor::wrap`].
///
/// # Safety
///
/// The memory is valid in the context of `stream`, and the producer has made `stream` wait for its work. Until the
/// deleter is called, the producer uses the memory only as the consumer of an export.
pub unsafe fn import_tensor(exported: Dlpack, info: TensorInfo, stream: &Stream) -> Result<Tensor> {
    require_writable(&exported)?;
    let wanted = Shape::of_tensor(stream.context(), &info)?;
    let (address, _) = locate(&exported, stream.context(), &wanted, false)?;
    // SAFETY: by this function's contract, and `stream` is its first use.
    let mut tensor = unsafe { Tensor::wrap(stream.context(), info, address, exported) }?;
    tensor.write_on(stream, |_| ()).map(|()| tensor)
}

/// As [`import_tensor`], for a frame whose planes each have their own tensor. Rows may be padded.
///
/// # Errors
///
/// As [`import_planes_read_only`]. Also [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if a plane is flagged
/// read-only.
///
/// # Safety
///
/// As for [`import_tensor`].
pub unsafe fn import_planes(
    planes: Vec<Dlpack>,
    info: VideoInfo,
    stream: &Stream,
) -> Result<Frame> {
    planes.iter().try_for_each(require_writable)?;
    // SAFETY: by this function's contract.
    unsafe { frame_in(planes, info, stream) }
}

/// As [`import_planes`], for planes that are flagged read-only or that the producer goes on reading.
///
/// # Errors
///
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) unless there is one well-formed tensor for each plane, with
/// that plane's shape and type and contiguous rows. [`WrongContext`](crate::ErrorKind::WrongContext) if one is not on
/// the stream's GPU. Also as [`Memory::wrap`].
///
/// # Safety
///
/// As for [`import_tensor`], except that the producer may read the memory.
pub unsafe fn import_planes_read_only(
    planes: Vec<Dlpack>,
    info: VideoInfo,
    stream: &Stream,
) -> Result<ReadOnlyFrame> {
    // SAFETY: by this function's contract, and nothing can write the result.
    unsafe { frame_in(planes, info, stream) }.map(Into::into)
}

/// # Safety
///
/// As for [`import_planes`], or the frame is never written.
unsafe fn frame_in(planes: Vec<Dlpack>, info: VideoInfo, stream: &Stream) -> Result<Frame> {
    let count = info.format().planes().len();
    if planes.len() != count {
        return Err(Error::invalid(format!("{info} has {count} planes, not {}", planes.len())));
    }
    let locate = |(index, plane)| {
        locate(plane, stream.context(), &Shape::of_plane(stream.context(), &info, index), true)
            .map_err(|error| error.with_detail(&format!("That is plane {index} of {info}.")))
    };
    let places = planes.iter().enumerate().map(locate).collect::<Result<Vec<_>>>()?;
    // SAFETY: by this function's contract, and `stream` is its first use.
    let memory = unsafe { Memory::wrap(stream.context(), info, &places, planes, drop) }?;
    let mut frame = Frame::from_memory(memory, info)?;
    frame.write_on(stream, |_| ()).map(|()| frame)
}

fn require_writable(exported: &Dlpack) -> Result<()> {
    match exported.flags().contains(DlpackFlags::READ_ONLY) {
        true => Err(Error::invalid("the DLPack tensor is flagged read-only")),
        false => Ok(()),
    }
}

/// Checks `exported` against `wanted`, and returns its address and its pitch in bytes.
fn locate(
    exported: &Dlpack,
    context: &Context,
    wanted: &Shape,
    may_be_padded: bool,
) -> Result<(u64, usize)> {
    let tensor = exported.validate().map_err(malformed)?;
    let (lengths, strides) = (tensor.shape(), tensor.strides_or_compact().map_err(malformed)?);
    require_device(tensor.device(), context)?;
    if tensor.dtype() != wanted.data_type {
        let [given, wanted] = [tensor.dtype(), wanted.data_type].map(name_of);
        return Err(refuse(format!("holds {given}, not {wanted}")));
    }
    // A plane of one component may have an axis for it.
    if lengths != wanted.lengths && lengths.strip_suffix(&[1]) != Some(&wanted.lengths) {
        return Err(refuse(format!("has the shape {lengths:?}, not {:?}", wanted.lengths)));
    }
    // An axis of one element may have any stride.
    let stride =
        |axis: usize| if lengths[axis] == 1 { wanted.strides[axis] } else { strides[axis] };
    let is_compact = (usize::from(may_be_padded)..wanted.lengths.len())
        .all(|axis| stride(axis) == wanted.strides[axis]);
    let pitch = usize::try_from(stride(0)).ok().filter(|_| is_compact);
    let pitch =
        pitch.ok_or_else(|| refuse(format!("has the strides {strides:?}; make it contiguous")))?;
    let address = (tensor.data_ptr() as u64).saturating_add(tensor.byte_offset());
    Ok((address, pitch.saturating_mul(wanted.data_type.element_size())))
}
