//! Conversion of the user's own arrays.

use std::collections::HashMap;

use cuda_video::dlpack::{self, Dlpack};
use cuda_video::{Result, Tags};
use dlpark::python::{ImportedDlpack, from_dlpack};
use pyo3::prelude::*;

use crate::array::{Array, Description};
use crate::conversion::Conversion;
use crate::device::{self, Choice};
use crate::error::{detached, invalid};

/// The stream that producers must make wait for the arrays that they give to [`convert`].
#[pyfunction]
pub(crate) fn input_stream(py: Python<'_>, device: Choice) -> PyResult<usize> {
    detached(py, || Ok(device::open(device)?.inputs.as_raw().addr()))
}

/// `source` has the format and the tags by name. With `is_list`, the result has one axis for all the pictures.
#[pyfunction]
pub(crate) fn convert(
    py: Python<'_>,
    capsules: Vec<Bound<'_, PyAny>>,
    is_list: bool,
    source: HashMap<String, String>,
    conversion: Conversion,
    device: Choice,
) -> PyResult<Array> {
    let arrays = capsules
        .iter()
        .map(|it| from_dlpack(it.as_borrowed(), None, None))
        .collect::<PyResult<Vec<_>>>()?;
    detached(py, || {
        let (device, (format, tags)) = (device::open(device)?, parse(&source)?);
        let (stream, mut frames, mut leading) = (&device.inputs, Vec::new(), Vec::new());
        for array in arrays {
            // SAFETY: the package has given the producers this stream, and their later work is made to wait for it
            // before the frames go.
            let pictures =
                unsafe { dlpack::import_pictures(versioned(array)?, format, tags, stream) }?;
            frames.extend(pictures.frames);
            leading = if is_list { vec![frames.len()] } else { pictures.batch_shape };
        }
        let first =
            || frames.first().map(|it| it.info()).ok_or_else(|| invalid("there are no pictures"));
        let (info, options) = conversion.parse(frames.len(), first)?;
        let filled = device.pool.fill(info, |tensor| {
            device.converter.convert_to_tensor(stream, &frames, tensor, &options)
        });
        stream.precede_context().or_else(|_| stream.synchronize())?;
        Ok(Array::new(filled?.0, &leading, &device))
    })
}

fn parse(source: &HashMap<String, String>) -> Result<(Option<cuda_video::Format>, Tags)> {
    fn named<T: std::str::FromStr>(name: Option<&String>) -> Result<Option<T>, T::Err> {
        name.map(|it| it.parse()).transpose()
    }
    let tags = Tags {
        matrix: named(source.get("matrix"))?,
        range: named(source.get("range"))?,
        siting: named(source.get("siting"))?,
        primaries: named(source.get("primaries"))?,
        transfer: named(source.get("transfer"))?,
        field_order: named(source.get("field_order"))?,
        ..Tags::default()
    };
    let format = source.get("format");
    Ok((named(format)?, tags.or(format.map(|it| Tags::of_format_name(it)).unwrap_or_default())))
}

/// The library takes only DLPack 1.0, and JAX gives the form before it.
fn versioned(array: ImportedDlpack) -> Result<Dlpack> {
    let legacy = match array {
        ImportedDlpack::Versioned(array) => return Ok(array),
        ImportedDlpack::Legacy(array) => array,
    };
    let malformed = |why| invalid(format!("the DLPack tensor is malformed: {why}"));
    let tensor = legacy.validate().map_err(malformed)?;
    let description = Description {
        address: tensor.data_ptr().cast_mut().wrapping_byte_add(tensor.byte_offset() as usize),
        device: tensor.device(),
        data_type: tensor.dtype(),
        lengths: tensor.shape().to_vec(),
        strides: tensor.strides_or_compact().map_err(malformed)?.into_owned(),
    };
    // SAFETY: that is the array's own description.
    unsafe { description.owned_by(legacy) }
}
