//! A clip that is read a frame at a time.

use std::num::NonZeroU64;

use anyhow::{Context as _, Result, ensure};
use cuda_video::decode::VideoFile;
use cuda_video::{Context, Frame, FramePool, Stream, Tags, VideoInfo};
use same_file::Handle;

use super::clip::MAX_TERM;
use super::originals::Originals;
use super::packed::Packed;
use super::pictures::Pictures;
use super::{Clip, Kind, Location, Ratio, RawOptions};
use crate::device::DeviceChoice;

/// One kind of file that holds pixels.
pub(super) trait Frames: Send {
    fn clip(&self) -> Clip;

    /// If it is known beforehand.
    fn count(&self) -> Option<u64>;

    /// Moves to the next frame, if there is one and the reader has not `finished`.
    fn advance(&mut self, finished: bool) -> Result<bool>;

    /// Reads that frame, without any padding.
    fn read(&mut self, pixels: &mut [u8]) -> Result<()>;
}

enum Contents {
    Pixels(Box<dyn Frames>),
    Compressed(Box<VideoFile>),
}

pub(crate) struct Input {
    location: Location,
    originals: Originals,
    contents: Contents,
    clip: Clip,
    /// The user's, which every frame takes.
    overrides: Tags,
    /// How many more are wanted.
    left: u64,
}

impl Input {
    /// It ends after `frames`, if that is given. Only compressed video needs the device so soon.
    pub(crate) fn open(
        location: &Location,
        raw: &RawOptions,
        overrides: Tags,
        frames: Option<NonZeroU64>,
        device: DeviceChoice,
    ) -> Result<Self> {
        ensure!(location.kind != Kind::Npy, "arrays are written, but not read");
        raw.check(location.kind)?;
        let (mut originals, left) =
            (Originals::default(), frames.map_or(u64::MAX, NonZeroU64::get));
        let contents = match (&location.path, location.kind) {
            (Some(name), Kind::Png) => {
                let pictures = Pictures::open(name, raw.rate(), overrides, left)?;
                // One that cannot be opened is reported when its turn comes.
                for picture in pictures.files().flat_map(Handle::from_path) {
                    originals.add(&picture)?;
                }
                Contents::Pixels(Box::new(pictures))
            }
            (Some(path), Kind::Compressed) => {
                originals.add(&Handle::from_path(path)?)?;
                let file = VideoFile::open(&device.open()?.device.primary_context()?, path)?;
                Contents::Compressed(Box::new(file))
            }
            (path, kind) => {
                let handle = path.as_ref().map_or_else(Handle::stdin, Handle::from_path)?;
                originals.add(&handle)?;
                let file = handle.as_file().try_clone()?;
                ensure!(!file.metadata()?.is_dir(), "it is a folder");
                Contents::Pixels(Box::new(Packed::open(file, kind, raw)?))
            }
        };
        let ratio = |(top, bottom): (u32, u32)| Ratio::nearest(top.into(), bottom.into(), MAX_TERM);
        let clip = match &contents {
            Contents::Pixels(frames) => frames.clip(),
            Contents::Compressed(file) => Clip {
                info: file.info(),
                rate: raw.in_rate.or(file.frame_rate().map(ratio)),
                aspect: file.pixel_aspect().map(ratio),
            },
        };
        Ok(Self { location: location.clone(), originals, contents, clip, overrides, left })
    }

    pub(crate) fn clip(&self) -> Clip {
        self.clip
    }

    pub(super) fn originals(&self) -> Originals {
        self.originals.clone()
    }

    /// The most frames that will come, if that is known. Fewer may, as not every packet holds one.
    pub(crate) fn expected_frames(&self) -> Option<u64> {
        let count = match &self.contents {
            Contents::Pixels(frames) => frames.count(),
            Contents::Compressed(file) => file.track().packets,
        };
        count.map(|count| count.min(self.left))
    }

    /// The frames on the GPU, where the first is `info`. Pixels are read straight into the pinned
    /// memory of `pooled` frames, and uploaded on a stream of their own.
    pub(crate) fn frames(
        mut self,
        gpu: &Context,
        info: VideoInfo,
        pooled: usize,
    ) -> Result<impl Iterator<Item = Result<Frame>> + Send + use<>> {
        let (pool, upload) = (FramePool::new(gpu, info, pooled)?, Stream::new(gpu)?);
        Ok(std::iter::from_fn(move || {
            self.next(&pool, &upload)
                .with_context(|| format!("cannot read {}", self.location))
                .transpose()
        }))
    }

    fn next(&mut self, pool: &FramePool, upload: &Stream) -> Result<Option<Frame>> {
        let finished = self.left == 0;
        self.left = self.left.saturating_sub(1);
        match &mut self.contents {
            Contents::Pixels(frames) => {
                if !frames.advance(finished)? {
                    return Ok(None);
                }
                let mut frame = pool.acquire()?;
                frames.read(&mut frame.map_overwrite()?)?;
                frame.flush(upload)?;
                Ok(Some(frame))
            }
            Contents::Compressed(_) if finished => Ok(None),
            Contents::Compressed(file) => {
                let Some(mut frame) = file.next().transpose()? else { return Ok(None) };
                // The output has one field order, and a guess must not change with the size.
                let first = pool.info().tags();
                let own = Tags { field_order: None, ..frame.info().tags() };
                frame.set_tags(self.overrides.or(own).or(first))?;
                Ok(Some(frame))
            }
        }
    }
}
