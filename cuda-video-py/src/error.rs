//! The library's errors, as Python's exceptions.

use std::io;

use cuda_video::{Error, ErrorKind};
use pyo3::prelude::*;

use crate::source;

/// The class of `cuda_video._errors` for its kind, with its message.
pub(crate) fn raise(error: Error) -> PyErr {
    let class = match error.kind() {
        ErrorKind::InvalidArgument | ErrorKind::WrongContext => "ArgumentError",
        ErrorKind::InvalidData => "DataError",
        ErrorKind::Unsupported => "UnsupportedError",
        ErrorKind::Io if error.io_kind() == Some(io::ErrorKind::NotFound) => "NotFoundError",
        ErrorKind::Io | ErrorKind::TimedOut | ErrorKind::Closed => "InputError",
        ErrorKind::OutOfMemory => "OutOfMemoryError",
        _ => "DeviceError",
    };
    Python::attach(|py| {
        let made = py
            .import("cuda_video._errors")
            .and_then(|it| it.call_method1(class, (error.to_string(),)));
        made.map_or_else(|failure| failure, PyErr::from_value)
    })
}

/// Runs `work` without the GIL.
pub(crate) fn detached<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> cuda_video::Result<T> + Send,
) -> PyResult<T> {
    let outcome = py.detach(work);
    source::take_interruption().map_or_else(|| outcome.map_err(raise), Err)
}

pub(crate) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}
