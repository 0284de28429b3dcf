//! The library's errors, as Python's exceptions.

use std::error::Error as _;
use std::io;

use cuda_video::{Error, ErrorKind};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;

use crate::source;

/// The class of `cuda_video._errors` for its kind, with its message and any `errno`.
pub(crate) fn raise(error: Error) -> PyErr {
    let class = match error.kind() {
        ErrorKind::InvalidArgument | ErrorKind::WrongContext => "ArgumentError",
        ErrorKind::InvalidData => "DataError",
        ErrorKind::Unsupported => "UnsupportedError",
        ErrorKind::Io if error.io_kind() == Some(io::ErrorKind::NotFound) => "NotFoundError",
        ErrorKind::Io if error.io_kind() == Some(io::ErrorKind::OutOfMemory) => "OutOfMemoryError",
        ErrorKind::Io | ErrorKind::TimedOut | ErrorKind::Closed => "InputError",
        ErrorKind::OutOfMemory => "OutOfMemoryError",
        _ => "DeviceError",
    };
    let errno = error.source().and_then(|it| it.downcast_ref::<io::Error>()?.raw_os_error());
    let make = |py: Python<'_>| {
        let made = py.import("cuda_video._errors")?.call_method1(class, (error.to_string(),))?;
        errno.map_or(Ok(()), |it| made.setattr("errno", it)).map(|()| PyErr::from_value(made))
    };
    Python::attach(make).unwrap_or_else(|failure| failure)
}

/// Runs `work` without the GIL.
pub(crate) fn detached<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> cuda_video::Result<T> + Send,
) -> PyResult<T> {
    let (outcome, exception) = source::catching(|| py.detach(work));
    match exception {
        // Such as `KeyboardInterrupt`, which is no fault of the file.
        Some(interruption) if !interruption.is_instance_of::<PyException>(py) => Err(interruption),
        cause => outcome.map_err(raise).inspect_err(|error| error.set_cause(py, cause)),
    }
}

pub(crate) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}
