//! What a loader's batches are, and all that its seed decides. Nothing here depends on threads or on the GPU.

use std::ops::RangeInclusive;

use fastrand::Rng;

use super::Clips;
use crate::read::{Request, Video, Zoom};
use crate::{ConvertOptions, Error, Flip, Result, TensorInfo};

/// How many batches are made at once. One fills the engines while another's files are opened or its last run ends.
const BATCHES_AHEAD: RangeInclusive<usize> = 3..=12;
/// Small batches are made further ahead, until they have this many clips or bytes, as fewer clips leave engines idle.
const CLIPS_AHEAD: usize = 48;
const BYTES_AHEAD: usize = 512 << 20;

/// What a [`Loader`](super::Loader) makes.
#[derive(Clone, Debug, PartialEq)]
pub struct LoaderOptions {
    /// Which frames are taken from each video.
    pub clips: Clips,
    /// The size, data type and normalisation of each picture. Its `batch` counts clips here, and not pictures.
    pub tensor: TensorInfo,
    /// How each upright frame is converted.
    pub convert: ConvertOptions,
    /// With this, each clip gets a random [`Zoom`] whose area is in the range, in place of the fit. None by default.
    pub random_crop: Option<RangeInclusive<f64>>,
    /// Whether half of the clips are mirrored left to right, at random. Off by default.
    pub random_flip: bool,
    /// Whether each epoch has the videos in an order of its own. Off by default.
    pub shuffle: bool,
    /// The seed that, with the epoch's number, decides every random choice. Zero by default.
    pub seed: u64,
    /// This loader's number, from 0, and how many loaders divide the videos among them. Each needs the same seed. By
    /// default `(0, 1)`.
    pub shard: (usize, usize),
    /// Whether the videos that would not fill a batch in every shard are left out. All the shards then have as many
    /// batches, as training on several GPUs needs: if every video of a batch fails, the shard's first good one takes
    /// their place. Off by default, and each video then comes once.
    pub drop_last: bool,
}

impl LoaderOptions {
    /// Options for batches of `tensor.batch` clips, with nothing else that is random.
    pub fn new(clips: Clips, tensor: TensorInfo) -> Self {
        let (convert, random_crop, random_flip, shuffle, seed, drop_last) = Default::default();
        Self {
            clips,
            tensor,
            convert,
            random_crop,
            random_flip,
            shuffle,
            seed,
            shard: (0, 1),
            drop_last,
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        let (rank, shards) = self.shard;
        let is_share =
            |it: &RangeInclusive<f64>| !it.is_empty() && *it.start() > 0.0 && *it.end() <= 1.0;
        let problem = if self.clips.frames == 0 || self.clips.stride == Some(0) {
            "a clip's frames and its stride are at least 1".to_owned()
        } else if rank >= shards {
            format!("there is no shard {rank} among {shards}, as they count from 0")
        } else if !self.random_crop.iter().all(is_share) {
            "a random crop's area is a range above 0, and up to 1".to_owned()
        } else if self.random_flip && self.convert.flip.is_some() {
            "a random flip does not go with a fixed one".to_owned()
        } else {
            return self.tensor_for(self.tensor.batch).picture().map(drop);
        };
        Err(Error::invalid(problem))
    }

    /// How many batches to make at once, and the bytes of each.
    pub(super) fn look_ahead(&self) -> Result<(usize, usize)> {
        let whole = self.tensor_for(self.tensor.batch);
        let bytes = whole.batch * whole.picture()?.packed_size();
        let wanted = CLIPS_AHEAD.div_ceil(self.tensor.batch).min(BYTES_AHEAD / bytes);
        Ok((wanted.clamp(*BATCHES_AHEAD.start(), *BATCHES_AHEAD.end()), bytes))
    }

    pub(super) fn tensor_for(&self, clips: usize) -> TensorInfo {
        TensorInfo { batch: clips.saturating_mul(self.clips.frames), ..self.tensor }
    }

    /// The numbers of this shard's videos in `epoch`, in order. `videos` counts those of all shards.
    pub(super) fn order(&self, videos: usize, epoch: u64) -> Vec<usize> {
        let ((rank, shards), mut all) = (self.shard, Vec::from_iter(0..videos));
        if self.shuffle {
            self.random(epoch, u64::MAX).shuffle(&mut all);
        }
        if self.drop_last {
            all.truncate(videos - videos % shards.saturating_mul(self.tensor.batch));
        }
        all.into_iter().skip(rank).step_by(shards).collect()
    }

    /// The request for the clip of video `number`, with no places in the tensor yet. The clip is the same in any shard
    /// and any batch.
    pub(super) fn request(&self, video: Video, number: usize, epoch: u64) -> Request {
        let (random, mut options) = (&mut self.random(epoch, number as u64), self.convert);
        let frames = self.clips.indices(video.len(), random);
        let zoom = self.random_crop.as_ref().map(|areas| Zoom {
            area: (areas.start() + (areas.end() - areas.start()) * random.f64()).min(1.0),
            place: [random.f64(), random.f64()],
        });
        if self.random_flip && random.bool() {
            options.flip = Some(Flip::Horizontal);
        }
        Request { video, frames, places: Vec::new(), options, zoom }
    }

    /// A generator seeded from the seed, `epoch` and `subject`, which is a video's number or `u64::MAX` for the
    /// shuffle. Different pairs give unrelated numbers.
    fn random(&self, epoch: u64, subject: u64) -> Rng {
        [epoch, subject, 0]
            .into_iter()
            .fold(Rng::with_seed(self.seed), |mut it, part| Rng::with_seed(it.u64(..) ^ part))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_have_each_video_once_or_as_many_whole_batches() {
        let plain = LoaderOptions::new(
            Clips { frames: 1, stride: None, random: false },
            TensorInfo::new(2, 8, 8),
        );
        let shards = |drop_last, epoch| {
            [0, 1, 2].map(|rank| {
                LoaderOptions { shard: (rank, 3), shuffle: true, drop_last, ..plain.clone() }
                    .order(23, epoch)
            })
        };
        let mut all = shards(false, 0).concat();
        all.sort_unstable();
        assert!(all.into_iter().eq(0..23));
        assert_eq!(shards(true, 0).map(|it| it.len()), [6; 3]);
        assert_ne!(shards(false, 0), shards(false, 1));
        assert_eq!(plain.order(3, 7), [0, 1, 2]);
    }
}
