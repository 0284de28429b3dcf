//! The way to ask for frames.

use std::fmt;
use std::sync::Arc;

use super::workers::Workers;
use super::{Frames, ReaderOptions, Request, Video, batch};
use crate::{Context, ConvertOptions, Mapping, Result, Tensor};

/// Fetches any frames of any [`Video`]s, on all the GPU's engines at once. Clones share it, and so can threads.
///
/// It keeps its decoders warm from call to call, and frees them and its spare frames after ten idle seconds. It decodes
/// only the pictures that the wanted frames need.
///
/// ```no_run
/// use cuda_video::decode::{Reader, Video};
/// use cuda_video::{Context, Tensor, TensorInfo};
///
/// let gpu = Context::primary(0)?;
/// let (reader, video) = (Reader::new(&gpu)?, Video::open("clip.mp4")?);
/// let mut tensor = Tensor::new(&gpu, TensorInfo::new(3, 224, 224))?;
/// reader.read_into(&video, [0, 30, 60], &mut tensor, &Default::default())?;
/// for frame in reader.frames(&video, (300..video.len()).step_by(5))? {
///     println!("{:?}", frame?.timestamp());
/// }
/// # Ok::<(), cuda_video::Error>(())
/// ```
#[derive(Clone)]
pub struct Reader {
    pub(super) workers: Arc<Workers>,
    context: Context,
}

impl Reader {
    /// The context's own reader, which [`VideoFile`](super::VideoFile) uses too. It has the default options.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn new(context: &Context) -> Result<Self> {
        let (workers, context) =
            context.resident(|| Workers::new(context, ReaderOptions::default()))?;
        Ok(Self { workers, context })
    }

    /// A reader with decoders and a budget of its own.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if [`cpu_cores`](ReaderOptions::cpu_cores) is above zero without
    /// the `ffmpeg` feature.
    pub fn with_options(context: &Context, options: ReaderOptions) -> Result<Self> {
        Ok(Self { workers: Arc::new(Workers::new(context, options)?), context: context.clone() })
    }

    /// The context that its frames are in.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The frames with these `indices`, in that order. They may go back, and may repeat.
    ///
    /// # Errors
    ///
    /// As [`Request::new`], before any work. Errors of reading and decoding come from the iterator.
    pub fn frames(
        &self,
        video: &Video,
        indices: impl IntoIterator<Item = usize>,
    ) -> Result<Frames> {
        Frames::new(self, video, video.select(indices)?)
    }

    /// Makes the frames with these `indices` the first pictures of `tensor`. The file's crop and turn are a part of the
    /// one conversion, and `options` apply to the upright frame. Returns each picture's mapping from that frame.
    ///
    /// It returns once the last conversion is queued.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if an index is past the end, the tensor is too small, or
    /// `options` do not fit a frame. [`InvalidData`](crate::ErrorKind::InvalidData) for a damaged or missing frame,
    /// [`Unsupported`](crate::ErrorKind::Unsupported) for a stream that cannot be decoded or converted, and
    /// [`Io`](crate::ErrorKind::Io) if the file cannot be read.
    pub fn read_into(
        &self,
        video: &Video,
        indices: impl IntoIterator<Item = usize>,
        tensor: &mut Tensor,
        options: &ConvertOptions,
    ) -> Result<Vec<Mapping>> {
        let request =
            Request::new(video.clone(), indices, 0).map(|it| Request { options: *options, ..it });
        self.read_many([request], tensor).remove(0)
    }

    /// As [`read_into`](Self::read_into), for any places of the tensor and any number of files. Returns each request's
    /// outcome. A request that fails spoils no other, though some of its own places may have been written.
    ///
    /// Requests are taken one at a time while earlier ones are decoded. So open the files in the iterator: that costs
    /// no time then, and few are open at once.
    ///
    /// ```no_run
    /// # use cuda_video::decode::*;
    /// # use cuda_video::*;
    /// # let gpu = Context::primary(0)?;
    /// # let (reader, paths) = (Reader::new(&gpu)?, ["a.mp4", "b.mp4"]);
    /// let mut clips = Tensor::new(&gpu, TensorInfo::new(16 * paths.len(), 224, 224))?;
    /// let requests = paths.iter().enumerate().map(|(clip, path)| {
    ///     let video = Video::open(path)?;
    ///     let len = video.len();
    ///     Request::new(video, (0..16).map(|step| step * len / 16), 16 * clip)
    /// });
    /// for (path, outcome) in paths.iter().zip(reader.read_many(requests, &mut clips)) {
    ///     if let Err(error) = outcome {
    ///         eprintln!("{path}: {error}");
    ///     }
    /// }
    /// # Ok::<(), cuda_video::Error>(())
    /// ```
    pub fn read_many(
        &self,
        requests: impl IntoIterator<Item = Result<Request>>,
        tensor: &mut Tensor,
    ) -> Vec<Result<Vec<Mapping>>> {
        batch::read(self, &mut requests.into_iter(), tensor)
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").field("context", &self.context).finish_non_exhaustive()
    }
}
