//! A video with its index.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use cuda_video::decode::{self, Request};
use cuda_video::{ConvertOptions, Result, VideoInfo};
use pyo3::prelude::*;

use crate::array::Array;
use crate::conversion::Conversion;
use crate::device::{self, Choice};
use crate::error::{detached, invalid};
use crate::source::{Opening, Source};

/// How often a long call looks for Ctrl-C.
pub(crate) const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);
/// A read is cut into requests of at least so many frames, between which it can be interrupted.
const FRAMES_PER_REQUEST: usize = 32;

/// The first frame's width and height, its pixel aspect, and its other tags by name.
type Description = (u32, u32, f64, BTreeMap<&'static str, String>);

#[pyclass(frozen, module = "cuda_video._native")]
pub(crate) struct Video {
    video: decode::Video,
    /// The last key frame that was decoded for its description: its index, and that description when upright.
    described: Mutex<Option<(usize, VideoInfo)>>,
}

#[pymethods]
impl Video {
    #[new]
    fn new(source: &Bound<'_, PyAny>, opening: Opening) -> PyResult<Self> {
        let (py, source, opening) = (source.py(), Source::new(source)?, opening.parse()?);
        detached(py, || {
            source.open(opening).map(|video| Self { video, described: Mutex::default() })
        })
    }

    fn __len__(&self) -> usize {
        self.video.len()
    }

    fn duration(&self) -> f64 {
        self.video.duration().as_secs_f64()
    }

    fn fps(&self) -> f64 {
        self.video.frame_rate().to_f64()
    }

    fn timestamps(&self) -> Vec<f64> {
        self.video.times().map(|it| it.as_secs_f64()).collect()
    }

    fn indices_at(&self, py: Python<'_>, seconds: Vec<f64>) -> PyResult<Vec<usize>> {
        let index = |&time: &f64| match Duration::try_from_secs_f64(time) {
            Ok(time) => self.video.index_at(time),
            Err(_) => Err(invalid(format!("there is no frame at {time} s"))),
        };
        detached(py, || seconds.iter().map(index).collect())
    }

    fn describe(&self, py: Python<'_>, device: Choice) -> PyResult<Description> {
        let info = detached(py, || self.info_at(0, device))?;
        let tags = info.tags();
        let names = [
            ("format", Some(info.format().name())),
            ("matrix", tags.matrix.map(|it| it.name())),
            ("range", tags.range.map(|it| it.name())),
            ("siting", tags.siting.map(|it| it.name())),
            ("primaries", tags.primaries.map(|it| it.name())),
            ("transfer", tags.transfer.map(|it| it.name())),
            ("field_order", tags.field_order.map(|it| it.name())),
        ];
        let known = names.into_iter().filter_map(|(key, name)| Some((key, name?.to_owned())));
        Ok((
            info.width(),
            info.height(),
            tags.pixel_aspect.map_or(1.0, |it| it.to_f64()),
            known.collect(),
        ))
    }

    /// With `is_single`, the one frame's array has no axis for the frames.
    fn read(
        &self,
        py: Python<'_>,
        indices: Vec<usize>,
        is_single: bool,
        conversion: Conversion,
        device: Choice,
    ) -> PyResult<Array> {
        let (mut interruption, mut last_look) = (Ok(()), Instant::now());
        let first = || self.info_at(indices.first().copied().unwrap_or(0), device);
        let array = detached(py, || {
            let ((info, options), opened) =
                (conversion.parse(indices.len(), first)?, device::open(device)?);
            let requests = self.requests(&indices, options).take_while(|_| {
                if last_look.elapsed() > SIGNAL_INTERVAL {
                    (interruption, last_look) =
                        (Python::attach(|py| py.check_signals()), Instant::now());
                }
                interruption.is_ok()
            });
            let (tensor, ()) = opened.pool.fill(info, |tensor| {
                opened
                    .reader
                    .read_many(requests, tensor)
                    .into_iter()
                    .try_for_each(|it| it.map(drop))
            })?;
            Ok(Array::new(tensor, &[indices.len()][usize::from(is_single)..], &opened))
        });
        interruption.and(array)
    }
}

impl Video {
    /// Describes the upright frame at `index` by its key frame, which is quicker to decode and serves its whole group.
    fn info_at(&self, index: usize, device: Choice) -> Result<VideoInfo> {
        let key = self.video.key_frames().take_while(|&key| key <= index).last().unwrap_or(0);
        let described = || self.described.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, info)) = described().filter(|it| it.0 == key) {
            return Ok(info);
        }
        let decode = |index| {
            let frame = device::open(device)?.reader.frames(&self.video, [index])?.next();
            Result::Ok(frame.ok_or_else(|| invalid(format!("there is no frame {index}")))??.info())
        };
        // An error must be that of the frame which was asked for.
        decode(key).inspect(|&info| *described() = Some((key, info))).or_else(|_| decode(index))
    }

    /// The requests part only at key frames, so that no picture is decoded twice.
    fn requests(
        &self,
        indices: &[usize],
        options: ConvertOptions,
    ) -> impl Iterator<Item = Result<Request>> {
        let mut wanted: Vec<_> = indices.iter().copied().zip(0..).collect();
        wanted.sort_unstable();
        let keys: Vec<_> = if wanted.len() > FRAMES_PER_REQUEST {
            self.video.key_frames().collect()
        } else {
            Vec::new()
        };
        let group = |index: usize| keys.partition_point(|&key| key <= index);
        let mut parts = vec![(Vec::new(), Vec::new())];
        for in_group in wanted.chunk_by(|a, b| group(a.0) == group(b.0)) {
            match parts.last_mut() {
                Some(part) if part.0.len() < FRAMES_PER_REQUEST => {
                    part.extend(in_group.iter().copied())
                }
                _ => parts.push(in_group.iter().copied().unzip()),
            }
        }
        parts.into_iter().map(move |(frames, places)| {
            Ok(Request { video: self.video.clone(), frames, places, options, zoom: None })
        })
    }
}
