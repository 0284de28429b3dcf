//! Batches of clips.

use std::sync::{Mutex, MutexGuard, PoisonError};

use cuda_video::decode::{self, Clips, LoaderOptions};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::array::Array;
use crate::conversion::{Conversion, unlike};
use crate::device::{self, Choice, Held};
use crate::error::{detached, raise};
use crate::source::{Opening, Source};
use crate::video::SIGNAL_INTERVAL;

/// The package's `Sampling`.
#[derive(FromPyObject)]
struct Sampling {
    frames: usize,
    stride: Option<usize>,
    random: bool,
    batch_size: usize,
    random_crop: Option<[f64; 2]>,
    random_flip: bool,
    shuffle: bool,
    seed: u64,
    shard: (usize, usize),
    drop_last: bool,
}

#[pyclass(frozen, module = "cuda_video._native")]
pub(crate) struct Loader {
    loader: Held<decode::Loader>,
    device: Choice,
}

#[pymethods]
impl Loader {
    #[new]
    fn new(
        py: Python<'_>,
        sources: Vec<Bound<'_, PyAny>>,
        opening: Opening,
        sampling: Sampling,
        conversion: Conversion,
        device: Choice,
    ) -> PyResult<Self> {
        let (sources, opening) = (Source::all(&sources)?, opening.parse()?);
        let Sampling {
            frames, stride, random, random_flip, shuffle, seed, shard, drop_last, ..
        } = sampling;
        let (clips, random_crop) =
            (Clips { frames, stride, random }, sampling.random_crop.map(|[low, high]| low..=high));
        detached(py, || {
            let (tensor, convert) = conversion.parse(sampling.batch_size, unlike)?;
            let options = LoaderOptions {
                clips,
                tensor,
                convert,
                random_crop,
                random_flip,
                shuffle,
                seed,
                shard,
                drop_last,
            };
            let (reader, count) = (&device::open(device)?.reader, sources.len());
            let loader =
                decode::Loader::new(reader, count, move |it| sources[it].open(opening), options)?;
            Ok(Self { loader: Held::new(loader), device })
        })
    }

    fn __len__(&self, py: Python<'_>) -> PyResult<usize> {
        detached(py, || Ok(self.loader.get()?.batches()))
    }

    fn epoch(&self, py: Python<'_>, number: u64) -> PyResult<Epoch> {
        let epoch = detached(py, || self.loader.get()?.epoch(number))?;
        Ok(Epoch { epoch: Held::new(Mutex::new(Some(epoch))), device: self.device })
    }
}

#[pyclass(frozen, weakref, module = "cuda_video._native")]
pub(crate) struct Epoch {
    /// None once it is closed.
    epoch: Held<Mutex<Option<decode::Epoch>>>,
    device: Choice,
}

impl Epoch {
    fn lock(&self) -> cuda_video::Result<MutexGuard<'_, Option<decode::Epoch>>> {
        Ok(self.epoch.get()?.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

#[pymethods]
impl Epoch {
    /// An array, with each clip's video and frames. Or an exception, with its video; or at the end, `None`.
    fn next(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        while !detached(py, || Ok(self.lock()?.as_mut().is_none_or(|it| it.wait(SIGNAL_INTERVAL))))?
        {
            py.check_signals()?;
        }
        match detached(py, || Ok(self.lock()?.as_mut().and_then(Iterator::next)))? {
            None => Ok(py.None()),
            Some(Err(bad)) => {
                (raise(bad.error).into_value(py), [bad.video], [[0usize; 0]]).into_py_any(py)
            }
            Some(Ok(batch)) => {
                let (videos, frames): (Vec<_>, Vec<_>) =
                    batch.clips.into_iter().map(|it| (it.video, it.frames)).unzip();
                let leading = [videos.len(), frames[0].len()];
                let array = detached(py, || {
                    Ok(Array::new(batch.tensor, &leading, &device::open(self.device)?))
                })?;
                (array, videos, frames).into_py_any(py)
            }
        }
    }

    /// Ends its threads. A forked child has none.
    fn close(&self, py: Python<'_>) {
        py.detach(|| device::dispose(self.lock().map(|mut it| it.take())));
    }
}
