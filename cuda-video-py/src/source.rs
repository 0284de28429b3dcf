//! What a video is read from.

use std::cell::Cell;
use std::collections::HashMap;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

use cuda_video::Result;
use cuda_video::decode::{Demuxer, FileOptions, Input, Video};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use crate::error::raise;

thread_local! {
    static IS_IN_FILE_OBJECT: Cell<bool> = const { Cell::new(false) };
    /// One that came in a file object's method and is no fault of the file, such as `KeyboardInterrupt`.
    static INTERRUPTION: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// Whether this thread is inside a method of a user's file object.
pub(crate) fn is_in_file_object() -> bool {
    IS_IN_FILE_OBJECT.get()
}

pub(crate) fn take_interruption() -> Option<PyErr> {
    INTERRUPTION.take()
}

/// A file is opened only when it is read, as a loader may have millions.
#[derive(Clone)]
pub(crate) enum Source {
    Path(PathBuf),
    Open(Input),
}

/// The package's `Opening`.
#[derive(FromPyObject)]
pub(crate) struct Opening {
    track: Option<usize>,
    damage: String,
}

impl Source {
    /// From bytes, a binary file object or a path.
    pub(crate) fn new(source: &Bound<'_, PyAny>) -> PyResult<Self> {
        if let Ok(bytes) = source.extract::<PyBackedBytes>() {
            return Ok(Self::Open(Input::bytes(bytes)));
        }
        match source.hasattr("seek")? {
            true => Ok(Self::Open(Input::seekable(FileObject(source.clone().unbind())))),
            false => source.extract().map(Self::Path),
        }
    }

    /// A file object has one position, so all the entries that are the same object share one input.
    pub(crate) fn all(sources: &[Bound<'_, PyAny>]) -> PyResult<Vec<Self>> {
        let mut open = HashMap::new();
        let shared = |object: &Bound<'_, PyAny>| match Self::new(object)? {
            path @ Self::Path(_) => Ok(path),
            input => Ok(open.entry(object.as_ptr()).or_insert(input).clone()),
        };
        sources.iter().map(shared).collect()
    }

    pub(crate) fn open(&self, (track, options): (Option<usize>, FileOptions)) -> Result<Video> {
        let input = match self {
            Self::Path(path) => Input::open(path)?,
            Self::Open(input) => input.clone(),
        };
        Video::new(&Demuxer::new(input, track)?, options)
    }
}

impl Opening {
    pub(crate) fn parse(&self) -> PyResult<(Option<usize>, FileOptions)> {
        Ok((
            self.track,
            FileOptions { damage: self.damage.parse().map_err(raise)?, ..Default::default() },
        ))
    }
}

struct FileObject(Py<PyAny>);

impl FileObject {
    fn call<T>(&self, work: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T>) -> io::Result<T> {
        let was_inside = IS_IN_FILE_OBJECT.replace(true);
        let outcome = Python::try_attach(|py| {
            work(self.0.bind(py)).map_err(|error| {
                let message = error.to_string();
                INTERRUPTION.set((!error.is_instance_of::<PyException>(py)).then_some(error));
                message
            })
        });
        IS_IN_FILE_OBJECT.set(was_inside);
        outcome.unwrap_or_else(|| Err("Python is ending".to_owned())).map_err(io::Error::other)
    }
}

impl Read for FileObject {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        self.call(|file| {
            let given = file.call_method1("read", (room.len(),))?;
            Ok(given.cast::<PyBytes>()?.as_bytes().read(room)?)
        })
    }
}

impl Seek for FileObject {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let place: (i128, u8) = match to {
            SeekFrom::Start(offset) => (offset.into(), 0),
            SeekFrom::Current(offset) => (offset.into(), 1),
            SeekFrom::End(offset) => (offset.into(), 2),
        };
        self.call(|file| {
            file.call_method1("seek", place).and_then(|_| file.call_method0("tell"))?.extract()
        })
    }
}
