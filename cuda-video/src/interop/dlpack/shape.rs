//! Tensors and planes, as DLPack describes them.

use dlpark::ffi::{DLDataType, DLDataTypeCode, DLDevice};

use crate::{Context, Error, ErrorKind, Format, Result, TensorInfo, VideoInfo};

pub(super) struct Shape {
    pub(super) lengths: Vec<i64>,
    /// Each axis's stride, in elements.
    pub(super) strides: Vec<i64>,
    pub(super) data_type: DLDataType,
    pub(super) device: DLDevice,
}

impl Shape {
    pub(super) fn of_tensor(context: &Context, info: &TensorInfo) -> Result<Self> {
        Ok(Self::compact(context, info.picture()?.format(), &info.shape()))
    }

    /// The shape of `plane`, with no padding between its rows.
    pub(super) fn of_plane(context: &Context, info: &VideoInfo, plane: usize) -> Self {
        let (format, (columns, rows)) = (info.format(), info.plane_size(plane));
        let components = format.group_bytes(plane) / format.sample_bytes();
        let lengths = [rows as usize, columns as usize, components];
        Self::compact(context, format, &lengths[..if components > 1 { 3 } else { 2 }])
    }

    fn compact(context: &Context, format: Format, lengths: &[usize]) -> Self {
        let lengths: Vec<_> = lengths.iter().map(|&length| length as i64).collect();
        Self {
            strides: (1..=lengths.len()).map(|axis| lengths[axis..].iter().product()).collect(),
            lengths,
            data_type: data_type_of(format),
            device: device_of(context),
        }
    }
}

pub(super) fn data_type_of(format: Format) -> DLDataType {
    let code = if format.is_float() { DLDataTypeCode::FLOAT } else { DLDataTypeCode::UINT };
    DLDataType::scalar(code, 8 * format.sample_bytes() as u8)
}

fn device_of(context: &Context) -> DLDevice {
    DLDevice::cuda(context.device().ordinal().cast_signed())
}

pub(super) fn require_device(device: DLDevice, context: &Context) -> Result<()> {
    if device == device_of(context) {
        return Ok(());
    }
    let (kind, number, ours) = (device.device_type.0, device.device_id, context.device().ordinal());
    let message =
        format!("the DLPack tensor is on device {number} of type {kind}, not on GPU {ours}");
    Err(Error::new(ErrorKind::WrongContext, message))
}

pub(super) fn name_of(DLDataType { code, bits, lanes }: DLDataType) -> String {
    match (code, lanes) {
        (DLDataTypeCode::INT, 1) => format!("int{bits}"),
        (DLDataTypeCode::UINT, 1) => format!("uint{bits}"),
        (DLDataTypeCode::FLOAT, 1) => format!("float{bits}"),
        _ => format!("type {} in {lanes} lanes of {bits} bits", code.0),
    }
}

pub(super) fn refuse(problem: String) -> Error {
    Error::invalid(format!("the DLPack tensor {problem}"))
}

pub(super) fn malformed(why: dlpark::tensor::Error) -> Error {
    refuse(format!("is malformed: {why}"))
}
