//! A clip that is read a frame at a time.

use anyhow::{Context as _, Result};
use cuda_video::decode::{Backend, FileOptions, Track, VideoFile};
use cuda_video::{Context, Frame, FramePool, Stream, Tags, VideoInfo};

use super::clip::MAX_TERM;
use super::originals::Originals;
use super::{Clip, Contents, Location, Opened, Ratio};
use crate::device::DeviceChoice;
use crate::source::Description;

/// One kind of file that holds pixels.
pub(crate) trait Frames: Send {
    fn clip(&self) -> Clip;

    /// If it is known beforehand.
    fn count(&self) -> Option<u64>;

    /// Moves to the next frame, if there is one and the reader has not `finished`.
    fn advance(&mut self, finished: bool) -> Result<bool>;

    /// Reads that frame, without any padding.
    fn read(&mut self, pixels: &mut [u8]) -> Result<()>;
}

pub(crate) struct Input {
    location: Location,
    originals: Originals,
    contents: Contents<VideoFile>,
    clip: Clip,
    /// The user's.
    rate: Option<Ratio>,
    /// The user's, which every frame takes.
    overrides: Tags,
    /// How many more are wanted.
    left: u64,
}

impl Input {
    /// Only compressed video needs the device so soon. Unless its frames come `upright`, the caller applies the
    /// [track](Self::track)'s crop and turn.
    pub(crate) fn new(
        opened: Opened,
        given: &Description,
        upright: bool,
        device: DeviceChoice,
    ) -> Result<Self> {
        let Opened { location, originals, contents, frames: left } = opened;
        let (overrides, rate) = (given.tags(), given.raw.in_rate);
        let (clip, contents) = match contents {
            Contents::Pixels(frames) => (frames.clip(), Contents::Pixels(frames)),
            Contents::Compressed(demuxer) => {
                let (backend, damage) = (given.compressed.backend(), given.compressed.damage());
                let options = FileOptions { backend, damage, tags: overrides, upright };
                let file =
                    VideoFile::new(&device.open()?.device.primary_context()?, *demuxer, options)?;
                let mut clip = Clip {
                    info: file.info(),
                    rate: rate.or_else(|| {
                        file.track().frame_rate.or_else(|| file.frame_rate()).map(ratio)
                    }),
                    aspect: file.pixel_aspect().map(ratio),
                };
                if !upright {
                    clip = clip.cropped_and_turned(
                        &file.track().upright(clip.info, &Default::default())?,
                    )?;
                }
                (clip, Contents::Compressed(Box::new(file)))
            }
        };
        Ok(Self { location, originals, contents, clip, rate, overrides, left })
    }

    /// The right way up, and with the rate at its start.
    pub(crate) fn clip(&self) -> Clip {
        self.clip
    }

    /// The rate at which all its frames last as long as it does. This may go through the whole file.
    pub(crate) fn mean_rate(&self) -> Option<Ratio> {
        let file = self.file().filter(|_| self.rate.is_none() && self.left == u64::MAX);
        file.and_then(VideoFile::frame_rate).map(ratio).or(self.clip.rate)
    }

    pub(crate) fn track(&self) -> Option<Track> {
        self.file().map(|file| *file.track())
    }

    pub(crate) fn backend(&self) -> Option<Backend> {
        self.file().map(VideoFile::backend)
    }

    fn file(&self) -> Option<&VideoFile> {
        match &self.contents {
            Contents::Pixels(_) => None,
            Contents::Compressed(file) => Some(file),
        }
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

fn ratio((top, bottom): (u32, u32)) -> Ratio {
    Ratio::nearest(top.into(), bottom.into(), MAX_TERM)
}
