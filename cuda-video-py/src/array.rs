//! A result: a tensor, and its way out through DLPack or to the host.

use std::sync::Arc;

use cuda_video::{DataType, Result, Stream, Tensor, dlpack};
use dlpark::ffi::{
    DLDataType, DLDataTypeCode, DLDevice, DLManagedTensor, DLManagedTensorVersioned,
};
use dlpark::metadata::Dynamic;
use dlpark::{Managed, ManagedTensorBase};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyByteArray;

use crate::conversion::DATA_TYPES;
use crate::device::{Choice, Held, Trimmer};
use crate::error::{detached, invalid, raise};

/// DLPack's numbers for no stream, and for the per-thread one. Neither can be made to wait from here.
const UNNAMED_STREAMS: [isize; 2] = [-1, 2];

#[pyclass(frozen, module = "cuda_video._native")]
pub(crate) struct Array {
    tensor: Held<(Arc<Tensor>, Trimmer)>,
    /// The tensor's, with its first axis split or left out.
    #[pyo3(get)]
    shape: Vec<usize>,
    data_type: DataType,
    #[pyo3(get)]
    device: Choice,
}

impl Array {
    /// The `leading` axes stand for the tensor's pictures.
    pub(crate) fn new(tensor: (Arc<Tensor>, Trimmer), leading: &[usize], device: Choice) -> Self {
        let info = tensor.0.info();
        assert_eq!(leading.iter().product::<usize>(), info.batch);
        let shape = [leading, &info.shape()[1..]].concat();
        Self { tensor: Held::new(tensor), shape, data_type: info.data_type, device }
    }

    fn export<M: ManagedTensorBase>(&self, stream: isize) -> Result<Managed<M>> {
        let (tensor, trimmer) = self.tensor.get()?;
        let Some(ordinal) = self.device else {
            // No other library knows the emulator, so it gets a copy on the host. Words keep that aligned.
            let words = tensor.map_read()?.chunks(4).map(|bytes| {
                let mut word = [0; 4];
                word[..bytes.len()].copy_from_slice(bytes);
                u32::from_ne_bytes(word)
            });
            let mut copy: Vec<_> = words.collect();
            return self.described(copy.as_mut_ptr().cast(), DLDevice::CPU, copy);
        };
        let consumer = if UNNAMED_STREAMS.contains(&stream) {
            tensor.synchronize().and_then(|()| Stream::default_of(tensor.context()))
        } else {
            // SAFETY: DLPack numbers streams as the driver does, and the package's manual has the consumer keep its own.
            unsafe { Stream::from_raw(tensor.context(), stream as _, ()) }
        }?;
        let loan = dlpack::export_tensor_read_only(Arc::clone(tensor), &consumer)?;
        let address = loan.validate().map_err(|why| invalid(why.to_string()))?.data_ptr();
        self.described(
            address as _,
            DLDevice::cuda(ordinal.cast_signed()),
            Held::new((loan, trimmer.clone())),
        )
    }

    /// `owner` keeps this array's numbers at `address`.
    fn described<M: ManagedTensorBase>(
        &self,
        address: *mut std::ffi::c_void,
        device: DLDevice,
        owner: impl Send + 'static,
    ) -> Result<Managed<M>> {
        let lengths: Vec<_> = self.shape.iter().map(|&it| it as i64).collect();
        let strides: Vec<i64> =
            (1..=lengths.len()).map(|axis| lengths[axis..].iter().product()).collect();
        let data_type = match self.data_type {
            DataType::U8 => DLDataType::scalar(DLDataTypeCode::UINT, 8),
            DataType::F16 => DLDataType::scalar(DLDataTypeCode::FLOAT, 16),
            _ => DLDataType::scalar(DLDataTypeCode::FLOAT, 32),
        };
        let exported = Dynamic::new(lengths, strides).initialize_as(Box::new(owner));
        let mut exported = exported.map_err(|why| invalid(why.to_string()))?;
        exported.set_data(address).set_device(device).set_dtype(data_type);
        // SAFETY: `new` has checked that the shape covers just the tensor, whose memory the owner keeps.
        Ok(unsafe { exported.finish() })
    }
}

#[pymethods]
impl Array {
    #[getter]
    fn dtype(&self) -> Option<&'static str> {
        DATA_TYPES.iter().find(|it| it.1 == self.data_type).map(|it| it.0)
    }

    /// A capsule of either version, for a consumer that works on `stream`.
    fn capsule(&self, py: Python<'_>, stream: isize, is_versioned: bool) -> PyResult<Py<PyAny>> {
        match is_versioned {
            true => {
                detached(py, || self.export::<DLManagedTensorVersioned>(stream))?.into_py_any(py)
            }
            false => detached(py, || self.export::<DLManagedTensor>(stream))?.into_py_any(py),
        }
    }

    fn download<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyByteArray>> {
        let (tensor, _) = self.tensor.get().map_err(raise)?;
        let bytes = detached(py, || tensor.map_read())?;
        PyByteArray::new_with(py, bytes.len(), |room| {
            py.detach(|| room.copy_from_slice(bytes));
            Ok(())
        })
    }
}
