//! Live sources.

use std::sync::{PoisonError, RwLock};
use std::time::Duration;

use cuda_video::decode::{self, LiveOptions, LiveSource, SourceId, Which};
use cuda_video::{Result, Stream};
use pyo3::prelude::*;

use crate::array::Array;
use crate::conversion::{Conversion, unlike};
use crate::device::{self, Choice, Held};
use crate::error::{detached, invalid};
use crate::video::SIGNAL_INTERVAL;

/// A frame's source, and its timestamp and its age in seconds.
type Origin = (u64, Option<f64>, f64);
/// A source with its state, its last error, and its counts: decoded, dropped, damaged and reconnected.
type Status = (u64, &'static str, Option<String>, [u64; 4]);

struct Open {
    set: decode::Cameras,
    stream: Stream,
}

#[pyclass(frozen, weakref, module = "cuda_video._native")]
pub(crate) struct Cameras {
    /// None once it is closed.
    open: Held<RwLock<Option<Open>>>,
    device: Choice,
}

impl Cameras {
    fn with<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Open) -> Result<T> + Send,
    ) -> PyResult<T> {
        detached(py, || {
            let open = self.open.get()?.read().unwrap_or_else(PoisonError::into_inner);
            work(open.as_ref().ok_or_else(|| invalid("the cameras are closed"))?)
        })
    }
}

#[pymethods]
impl Cameras {
    #[new]
    fn new(py: Python<'_>, device: Choice) -> PyResult<Self> {
        detached(py, || {
            let reader = &device::open(device)?.reader;
            let stream = Stream::new(reader.context())?;
            let open = Open { set: decode::Cameras::new(reader), stream };
            Ok(Self { open: Held::new(RwLock::new(Some(open))), device })
        })
    }

    fn add(&self, py: Python<'_>, url: &str, transport: &str, timeout: f64) -> PyResult<u64> {
        self.with(py, |open| {
            let timeout = Duration::try_from_secs_f64(timeout)
                .map_err(|why| invalid(format!("bad timeout: {why}")))?;
            let options =
                LiveOptions { transport: transport.parse()?, timeout, ..Default::default() };
            open.set.add(LiveSource::url(url)?.with_options(options)).map(|id| id.0)
        })
    }

    fn remove(&self, py: Python<'_>, source: u64) -> PyResult<bool> {
        self.with(py, |open| Ok(open.set.remove(SourceId(source))))
    }

    fn status(&self, py: Python<'_>) -> PyResult<Vec<Status>> {
        let all = self.with(py, |open| Ok(open.set.status()))?.into_iter().map(|(id, it)| {
            let counts = [it.decoded, it.dropped, it.damaged, it.reconnected];
            (id.0, it.state.name(), it.error.map(|error| error.to_string()), counts)
        });
        Ok(all.collect())
    }

    /// It waits only briefly, so that its caller's loop sees Ctrl-C.
    fn wait(&self, py: Python<'_>, seconds: f64) -> PyResult<bool> {
        let time = Duration::from_secs_f64(seconds.max(0.0).min(SIGNAL_INTERVAL.as_secs_f64()));
        self.with(py, |open| Ok(open.set.wait(time)))
    }

    fn newest(
        &self,
        py: Python<'_>,
        only_new: bool,
        conversion: Conversion,
    ) -> PyResult<Option<(Array, Vec<Origin>)>> {
        self.with(py, |Open { set, stream }| {
            let frames = set.newest(if only_new { Which::New } else { Which::All });
            let (info, options) = conversion.parse(frames.len(), unlike)?;
            if frames.is_empty() {
                return Ok(None);
            }
            let opened = device::open(self.device)?;
            let (tensor, _) = opened.pool.fill(info, |tensor| {
                opened.converter.convert_to_tensor(
                    stream,
                    frames.iter().map(|it| &it.frame),
                    tensor,
                    &options,
                )
            })?;
            let origins = frames.iter().map(|it| {
                (
                    it.source.0,
                    it.frame.timestamp().map(|it| it.as_secs_f64()),
                    it.age().as_secs_f64(),
                )
            });
            Ok(Some((Array::new(tensor, &[frames.len()], &opened), origins.collect())))
        })
    }

    /// Stops its sources. A forked child has none.
    fn close(&self, py: Python<'_>) {
        py.detach(|| {
            drop(
                self.open.get().map(|it| it.write().unwrap_or_else(PoisonError::into_inner).take()),
            )
        });
    }
}
