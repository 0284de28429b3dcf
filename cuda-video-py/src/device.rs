//! The devices that the process has opened, and the rule that no forked child may use them.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread::{self, JoinHandle};
use std::{mem, process};

use cuda_video::decode::{Reader, ReaderOptions};
use cuda_video::{Context, Converter, Error, ErrorKind, Result, Stream, TensorPool};
use pyo3::prelude::*;

use crate::source;

/// Results that were dropped are kept for the next ones, up to this part of the GPU's memory.
const POOL_DIVISOR: usize = 32;

/// A GPU's number, or `None` for the emulator.
pub(crate) type Choice = Option<u32>;

pub(crate) struct Device {
    /// Not the context's own, so that dropping it ends its threads.
    pub(crate) reader: Reader,
    pub(crate) pool: TensorPool,
    pub(crate) converter: Converter,
    /// The stream on which users' arrays are converted.
    pub(crate) inputs: Stream,
    /// The stream that stands for consumers' use of results. It only ever waits.
    pub(crate) results: Stream,
    pub(crate) choice: Choice,
}

static OPENED: Mutex<BTreeMap<Choice, Arc<Device>>> = Mutex::new(BTreeMap::new());
/// The process that opened the first device, or zero.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// The threads of [`dispose`].
static DISPOSERS: Mutex<Vec<JoinHandle<()>>> = Mutex::new(Vec::new());

/// Opens it at its first use.
pub(crate) fn open(choice: Choice) -> Result<Arc<Device>> {
    require_unforked()?;
    OWNER.store(process::id(), Relaxed);
    let mut opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(device) = opened.get(&choice) {
        return Ok(Arc::clone(device));
    }
    let context = choice.map_or_else(Context::emulated, Context::primary)?;
    let pool = TensorPool::new(&context, context.device().total_memory()? / POOL_DIVISOR);
    let device = Device {
        reader: Reader::with_options(&context, ReaderOptions::default())?,
        pool,
        converter: Converter::new(&context),
        inputs: Stream::new(&context)?,
        results: Stream::new(&context)?,
        choice,
    };
    Ok(Arc::clone(opened.entry(choice).or_insert(Arc::new(device))))
}

/// A child has none of its parent's threads, and CUDA does not work in it.
pub(crate) fn require_unforked() -> Result<()> {
    match [0, process::id()].contains(&OWNER.load(Relaxed)) {
        true => Ok(()),
        false => Err(Error::new(
            ErrorKind::Other,
            "a process that was forked after a device was used cannot use one; start it with `spawn`, or use a \
             Loader, which needs no processes",
        )),
    }
}

/// Ends the devices' threads, so that none is inside the driver or Python when the process exits.
#[pyfunction]
pub(crate) fn shut_down(py: Python<'_>) {
    if require_unforked().is_ok() {
        py.detach(|| {
            let disposers =
                mem::take(&mut *DISPOSERS.lock().unwrap_or_else(PoisonError::into_inner));
            disposers.into_iter().for_each(|thread| drop(thread.join()));
            drop(mem::take(&mut *OPENED.lock().unwrap_or_else(PoisonError::into_inner)));
        });
    }
}

/// Drops something that may wait for the library's threads. The garbage collector can run on one of those, inside a
/// user's file object, and another thread must then do it.
pub(crate) fn dispose(value: impl Send + 'static) {
    if source::is_in_file_object() {
        let mut disposers = DISPOSERS.lock().unwrap_or_else(PoisonError::into_inner);
        disposers.retain(|it| !it.is_finished());
        disposers.push(thread::spawn(|| drop(value)));
    }
}

/// Dropped after a result, it frees what that takes past the room of the device's pool.
#[derive(Clone)]
pub(crate) struct Trimmer(pub(crate) Weak<Device>);

impl Drop for Trimmer {
    fn drop(&mut self) {
        self.0.upgrade().inspect(|device| device.pool.trim());
    }
}

/// Something of a device's that Python owns. It is dropped without the GIL, and in a forked child not at all.
pub(crate) struct Held<T: Send + 'static>(Option<T>);

impl<T: Send + 'static> Held<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Some(value))
    }

    pub(crate) fn get(&self) -> Result<&T> {
        require_unforked().map(|()| self.0.as_ref().expect("only `drop` takes it"))
    }
}

impl<T: Send + 'static> Drop for Held<T> {
    fn drop(&mut self) {
        let mut value = self.0.take();
        if require_unforked().is_err() {
            return mem::forget(value);
        }
        // While the interpreter ends, it is dropped as this returns.
        Python::try_attach(|py| py.detach(|| dispose(value.take())));
    }
}
