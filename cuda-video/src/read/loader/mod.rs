//! Files in, batches of clips out.

mod clips;
mod epoch;
mod options;

use std::fmt;
use std::sync::Arc;

pub use clips::Clips;
pub use epoch::Epoch;
pub use options::LoaderOptions;

use super::{Reader, Request, Video};
use crate::{Error, Mapping, Result, Tensor, TensorPool};

/// Makes batches of clips, one clip from each video, ahead of their use and on all the GPU's engines. The same
/// [options](LoaderOptions) and epoch give the same batches.
///
/// ```no_run
/// use cuda_video::TensorInfo;
/// use cuda_video::decode::{Clips, Loader, LoaderOptions, Reader, Video};
///
/// # let (gpu, paths) = (cuda_video::Context::primary(0)?, ["a.mp4", "b.mp4"]);
/// let clips = Clips { frames: 16, stride: Some(4), random: true };
/// let options = LoaderOptions { shuffle: true, ..LoaderOptions::new(clips, TensorInfo::new(8, 224, 224)) };
/// let loader = Loader::new(&Reader::new(&gpu)?, paths.len(), move |it| Video::open(paths[it]), options)?;
/// for batch in loader.epoch(0)? {
///     match batch {
///         Ok(batch) => println!("{:?}", batch.tensor.info().shape()),
///         Err(bad) => eprintln!("{}: {}", paths[bad.video], bad.error),
///     }
/// }
/// # Ok::<(), cuda_video::Error>(())
/// ```
#[derive(Clone)]
pub struct Loader(Arc<Shared>);

/// How many of a batch's videos stay open until it is read. Any others are opened again as their turn comes, so that a
/// large batch does not use up the process's file descriptors.
const MOST_KEPT_OPEN: usize = 64;

/// A video's number, and the video itself if it has been kept open.
type Wanted = (usize, Option<Video>);

struct Shared {
    reader: Reader,
    videos: usize,
    open: Box<dyn Fn(usize) -> Result<Video> + Send + Sync>,
    options: LoaderOptions,
    pool: TensorPool,
    /// How many batches are made at once, each by a thread.
    batches_ahead: usize,
}

/// Some clips, one after another in a tensor.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ClipBatch {
    /// The clips' pictures and nothing else. The loader reuses the tensor once it is dropped.
    pub tensor: Arc<Tensor>,
    /// The clips in the tensor's order, at least one. There are fewer than asked for at the end of an epoch, and where
    /// a video has failed.
    pub clips: Vec<Clip>,
}

/// Where a clip came from.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Clip {
    /// The video's number, by which you find its label.
    pub video: usize,
    /// The indices of the clip's frames in the video.
    pub frames: Vec<usize>,
    /// The mapping from each upright frame to its picture in the tensor. It includes any random crop and flip.
    pub mappings: Vec<Mapping>,
}

/// A video that gave no clip. The error's [kind](Error::kind) tells a bad file from a fault of the GPU.
#[derive(Clone, Debug, thiserror::Error)]
#[error("video {video}: {error}")]
#[non_exhaustive]
pub struct LoadError {
    /// The video's number.
    pub video: usize,
    /// Why the video failed.
    pub error: Error,
}

impl Loader {
    /// Creates a loader for the videos numbered `0..videos`. Its threads call `open` with each video's number as its
    /// turn comes, and in a large batch may do so twice.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if an option is out of range.
    pub fn new(
        reader: &Reader,
        videos: usize,
        open: impl Fn(usize) -> Result<Video> + Send + Sync + 'static,
        options: LoaderOptions,
    ) -> Result<Self> {
        options.check()?;
        let (batches_ahead, batch_bytes) = options.look_ahead()?;
        let pool = TensorPool::new(reader.context(), batches_ahead * batch_bytes);
        Ok(Self(Arc::new(Shared {
            reader: reader.clone(),
            videos,
            open: Box::new(open),
            options,
            pool,
            batches_ahead,
        })))
    }

    /// The number of batches in each epoch. Without [`drop_last`](LoaderOptions::drop_last), a batch whose videos all
    /// fail is left out.
    pub fn batches(&self) -> usize {
        self.0.options.order(self.0.videos, 0).len().div_ceil(self.0.options.tensor.batch)
    }

    /// Starts a pass over the videos. The epoch's `number`, with the seed, decides every random choice.
    ///
    /// # Errors
    ///
    /// [`Io`](crate::ErrorKind::Io) if a thread cannot be started.
    pub fn epoch(&self, number: u64) -> Result<Epoch> {
        Epoch::start(&self.0, number)
    }
}

impl Shared {
    /// Loads one batch. Returns an error for each of the `videos` that fails, and then a batch of any others.
    fn load(
        &self,
        videos: impl Iterator<Item = usize>,
        epoch: u64,
    ) -> Vec<Result<ClipBatch, LoadError>> {
        let (mut items, mut wanted) = (Vec::new(), Vec::new());
        for video in videos {
            match (self.open)(video) {
                Ok(opened) => {
                    wanted.push((video, (wanted.len() < MOST_KEPT_OPEN).then_some(opened)))
                }
                Err(error) => items.push(Err(LoadError { video, error })),
            }
        }
        // A video that fails only as it is decoded leaves a gap in the tensor, so the others are read again.
        while !wanted.is_empty() {
            let (count, mut clips) = (wanted.len(), Vec::new());
            let (tensor, outcomes) = match self.read(&wanted, epoch) {
                Ok((tensor, outcomes)) => (Some(tensor), outcomes),
                Err(error) => (None, vec![Err(error); count]),
            };
            for ((video, kept), outcome) in std::mem::take(&mut wanted).into_iter().zip(outcomes) {
                match outcome {
                    Ok(clip) => {
                        clips.push(clip);
                        wanted.push((video, kept));
                    }
                    Err(error) => items.push(Err(LoadError { video, error })),
                }
            }
            if let Some(tensor) = tensor.filter(|_| clips.len() == count) {
                items.push(Ok(ClipBatch { tensor, clips }));
                break;
            }
        }
        items
    }

    /// Returns the tensor, and each video's clip or why it failed.
    fn read(&self, wanted: &[Wanted], epoch: u64) -> Result<(Arc<Tensor>, Vec<Result<Clip>>)> {
        let (length, mut frames) = (self.options.clips.frames, vec![Vec::new(); wanted.len()]);
        let requests = wanted.iter().enumerate().map(|(clip, (number, kept))| {
            let video = kept.clone().map_or_else(|| (self.open)(*number), Ok)?;
            let request = self.options.request(video, *number, epoch);
            frames[clip].clone_from(&request.frames);
            Ok(Request { places: (clip * length..).take(length).collect(), ..request })
        });
        let (tensor, outcomes) =
            self.pool.fill(self.options.tensor_for(wanted.len()), |tensor| {
                Ok(self.reader.read_many(requests, tensor))
            })?;
        let clips =
            wanted.iter().zip(frames).zip(outcomes).map(|((&(video, _), frames), outcome)| {
                outcome.map(|mappings| Clip { video, frames, mappings })
            });
        Ok((tensor, clips.collect()))
    }
}

impl fmt::Debug for Loader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loader")
            .field("videos", &self.0.videos)
            .field("options", &self.0.options)
            .finish()
    }
}
