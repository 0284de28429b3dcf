//! A result: a tensor, and its way out through DLPack or to the host.

use std::ffi::c_void;
use std::sync::Arc;

use cuda_video::dlpack::{self, Dlpack};
use cuda_video::{Result, Stream, Tensor};
use dlpark::ffi::{DLDataType, DLDevice, DLManagedTensor, DLManagedTensorVersioned};
use dlpark::metadata::Dynamic;
use dlpark::{Managed, ManagedTensorBase};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::conversion::DATA_TYPES;
use crate::device::{Choice, Device, Held, Trimmer};
use crate::error::{detached, invalid};

/// DLPack's number for a consumer that wants no wait.
const NO_STREAM: isize = -1;
/// DLPack's number for the per-thread default stream, which the library cannot borrow.
const PER_THREAD_STREAM: isize = 2;

#[derive(Clone)]
struct Parts {
    tensor: Arc<Tensor>,
    /// The device's [stream for results](Device::results).
    stream: Stream,
    _trimmer: Trimmer,
}

#[pyclass(frozen, module = "cuda_video._native")]
pub(crate) struct Array {
    parts: Held<Parts>,
    /// The tensor's shape, with its first axis split or left out.
    #[pyo3(get)]
    shape: Vec<usize>,
    /// NumPy's name for its numbers.
    #[pyo3(get)]
    dtype: &'static str,
    #[pyo3(get)]
    device: Choice,
}

impl Array {
    /// The `leading` axes stand for the tensor's pictures.
    pub(crate) fn new(tensor: Arc<Tensor>, leading: &[usize], device: &Arc<Device>) -> Self {
        let info = tensor.info();
        assert_eq!(leading.iter().product::<usize>(), info.batch);
        let shape = [leading, &info.shape()[1..]].concat();
        let (dtype, _) = *DATA_TYPES
            .iter()
            .find(|it| it.1 == info.data_type)
            .expect("it was parsed from that table");
        let parts = Parts {
            tensor,
            stream: device.results.clone(),
            _trimmer: Trimmer(Arc::downgrade(device)),
        };
        Self { parts: Held::new(parts), shape, dtype, device: device.choice }
    }

    fn export<M: ManagedTensorBase>(&self, consumer: isize, is_lent: bool) -> Result<Managed<M>> {
        let parts = self.parts.get()?;
        let export = dlpack::export_tensor_read_only(Arc::clone(&parts.tensor), &parts.stream)?;
        let whole = export.validate().map_err(|why| invalid(why.to_string()))?;
        let lengths: Vec<_> = self.shape.iter().map(|&it| it as i64).collect();
        let strides =
            dlpark::tensor::compact_strides(&lengths).map_err(|why| invalid(why.to_string()))?;
        let (address, device, data_type) =
            (whole.data_ptr().cast_mut(), whole.device(), whole.dtype());
        let description = Description { address, device, data_type, lengths, strides };
        if self.device.is_none() {
            // No other library knows the emulator, so it gets a copy on the host. Words keep that aligned.
            let mut copy = vec![0u32; whole.num_bytes().div_ceil(4)];
            let address = copy.as_mut_ptr().cast();
            // SAFETY: the words hold the tensor's bytes, and any bytes make words.
            return unsafe {
                parts.tensor.download(
                    &parts.stream,
                    std::slice::from_raw_parts_mut(address as _, whole.num_bytes()),
                )?;
                Description { address, device: DLDevice::CPU, ..description }.owned_by(copy)
            };
        }
        match consumer {
            NO_STREAM => {}
            PER_THREAD_STREAM if is_lent => parts.tensor.context().synchronize()?,
            PER_THREAD_STREAM => parts.tensor.synchronize()?,
            raw => {
                // SAFETY: DLPack numbers streams as the driver does, and the consumer's is not used after this call.
                let consumer = unsafe { Stream::from_raw(parts.tensor.context(), raw as _, ()) }?;
                if is_lent {
                    consumer.follow_context()?;
                }
                parts.tensor.read_on(&consumer, drop)?;
            }
        }
        // SAFETY: `new` has checked that the shape covers just the tensor, which the loan keeps.
        unsafe { description.owned_by(Held::new(Loan(Some((export, parts.clone()))))) }
    }
}

/// A consumer's use of a tensor. The stream that it named may be gone by the end, as CuPy's can be, and its work may be
/// on others, as JAX's is. So the tensor's next use waits for all that the context has queued when this is dropped.
struct Loan(Option<(Dlpack, Parts)>);

impl Drop for Loan {
    fn drop(&mut self) {
        if let Some(lent) = self.0.take() {
            lent.1.stream.clone().end_loan(lent, |_, stream| stream.follow_context());
        }
    }
}

/// What DLPack says of an array.
pub(crate) struct Description {
    pub(crate) address: *mut c_void,
    pub(crate) device: DLDevice,
    pub(crate) data_type: DLDataType,
    pub(crate) lengths: Vec<i64>,
    pub(crate) strides: Vec<i64>,
}

impl Description {
    /// # Safety
    ///
    /// `owner` keeps such an array alive.
    pub(crate) unsafe fn owned_by<M: ManagedTensorBase>(
        self,
        owner: impl Send + 'static,
    ) -> Result<Managed<M>> {
        let managed = Dynamic::new(self.lengths, self.strides).initialize_as(Box::new(owner));
        let mut managed = managed.map_err(|why| invalid(why.to_string()))?;
        managed.set_data(self.address).set_device(self.device).set_dtype(self.data_type);
        // SAFETY: by this function's contract.
        Ok(unsafe { managed.finish() })
    }
}

#[pymethods]
impl Array {
    /// A capsule of either version, for a consumer that works on `stream`. With `is_lent`, that also waits for
    /// whatever an earlier consumer has written.
    fn capsule(
        &self,
        py: Python<'_>,
        stream: isize,
        is_versioned: bool,
        is_lent: bool,
    ) -> PyResult<Py<PyAny>> {
        match is_versioned {
            true => detached(py, || self.export::<DLManagedTensorVersioned>(stream, is_lent))?
                .into_py_any(py),
            false => {
                detached(py, || self.export::<DLManagedTensor>(stream, is_lent))?.into_py_any(py)
            }
        }
    }

    /// Fills the `len` bytes at `address`. With `is_lent`, that comes after whatever a consumer has written.
    fn download(&self, py: Python<'_>, address: usize, len: usize, is_lent: bool) -> PyResult<()> {
        detached(py, || {
            let Parts { tensor, stream, .. } = self.parts.get()?;
            // The shared stream also waits for other results.
            let own = Stream::new(stream.context())?;
            if is_lent {
                own.follow_context()?;
            }
            // SAFETY: the package passes a new NumPy array, which nothing else has yet.
            tensor
                .download(&own, unsafe { std::slice::from_raw_parts_mut(address as *mut u8, len) })
        })
    }
}
