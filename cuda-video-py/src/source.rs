//! What a video is read from.

use std::cell::Cell;
use std::collections::HashMap;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

use cuda_video::Result;
use cuda_video::decode::{Damage, Demuxer, FileOptions, Input, Video};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyWeakrefProxy};

use crate::error::{invalid, raise};

thread_local! {
    static IS_IN_FILE_OBJECT: Cell<bool> = const { Cell::new(false) };
    /// Whether this thread is inside [`catching`]. Elsewhere nothing would take `EXCEPTION`, whose traceback keeps the
    /// file alive.
    static IS_CALLER: Cell<bool> = const { Cell::new(false) };
    /// The latest exception that a file object's method has raised.
    static EXCEPTION: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// Whether this thread is inside a method of a user's file object.
pub(crate) fn is_in_file_object() -> bool {
    IS_IN_FILE_OBJECT.get()
}

/// Runs `work`, and also returns the last exception that a file object raised meanwhile on this thread.
pub(crate) fn catching<T>(work: impl FnOnce() -> T) -> (T, Option<PyErr>) {
    let was_caller = IS_CALLER.replace(true);
    let outcome = work();
    IS_CALLER.set(was_caller);
    (outcome, EXCEPTION.take())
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
    /// From bytes, a path, or a binary file object that the caller keeps alive.
    pub(crate) fn new(source: &Bound<'_, PyAny>) -> PyResult<Self> {
        if let Ok(bytes) = source.extract::<PyBackedBytes>() {
            return Ok(Self::Open(Input::bytes(bytes)));
        }
        match source.hasattr("seek")? {
            true => Ok(Self::Open(Input::seekable(FileObject::new(source)))),
            false => source.extract().map(Self::Path),
        }
    }

    /// A file object has one position, so all the entries that are the same object share one input. Paths are made
    /// absolute, as the working directory may change before they are opened.
    pub(crate) fn all(sources: &[Bound<'_, PyAny>]) -> PyResult<Vec<Self>> {
        let (mut open, folder) = (HashMap::new(), std::env::current_dir().unwrap_or_default());
        let shared = |object: &Bound<'_, PyAny>| match Self::new(object)? {
            Self::Path(path) => Ok(Self::Path(folder.join(path))),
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
        let damage = match self.damage.parse() {
            Ok(damage @ (Damage::Fail | Damage::Conceal)) => damage,
            _ => {
                let why = "damage is 'fail' or 'conceal', as a batch has a place for each frame";
                return Err(raise(invalid(format!("{why}; it is not '{}'", self.damage))));
            }
        };
        Ok((self.track, FileOptions { damage, ..Default::default() }))
    }
}

struct FileObject(Py<PyAny>);

impl FileObject {
    /// Refers to `file` weakly if its type allows that. The collector cannot see a reference from here, so a file that
    /// holds its own video would never be freed.
    fn new(file: &Bound<'_, PyAny>) -> Self {
        Self(PyWeakrefProxy::new(file).map_or_else(|_| file.clone(), Bound::into_any).unbind())
    }

    fn call<T>(&self, work: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T>) -> io::Result<T> {
        let was_inside = IS_IN_FILE_OBJECT.replace(true);
        let outcome = Python::try_attach(|py| {
            work(self.0.bind(py)).map_err(|error| {
                let failure = match error.is_instance_of::<PyMemoryError>(py) {
                    true => io::Error::new(io::ErrorKind::OutOfMemory, error.to_string()),
                    false => io::Error::other(error.to_string()),
                };
                EXCEPTION.set(IS_CALLER.get().then_some(error));
                failure
            })
        });
        IS_IN_FILE_OBJECT.set(was_inside);
        outcome.unwrap_or_else(|| Err(io::Error::other("Python is ending")))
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
