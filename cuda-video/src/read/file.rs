//! A file's frames, from its start to its end.

use std::fmt;
use std::path::Path;
use std::time::{Duration, Instant};

use super::decoding::{Packets, Source, Step};
use super::options::{damage_error, no_frames};
use super::pipeline::Pipeline;
use super::splitter::{Buffered, Splitter};
use super::turner::Turner;
use super::workers::Task;
use super::{Damage, FileOptions, Reader};
use crate::decode::{Backend, Demuxer, Output, Recipe, Stated, Track};
use crate::{Context, Error, ErrorKind, Frame, Ratio, Result, VideoInfo};

/// Read-ahead grows by one run every `FRAMES_PER_STEP` frames, while the caller spends over `WAITING_SHARE` of its time
/// waiting. So a short read, or a slow one such as a player's, starts no decoders that it does not need.
const FRAMES_PER_STEP: u64 = 2;
const WAITING_SHARE: f64 = 0.125;

/// The frames of one of a file's video tracks, as a [`Decoder`](crate::decode::Decoder) gives them, with the
/// container's tags, edit list, crop and orientation applied. It needs no index, and its memory does not grow with the
/// file's length.
///
/// If frames are taken faster than one engine makes them, later groups of pictures are decoded ahead on the other
/// engines, within the [`Reader`]'s budget. A pipe is decoded on one engine.
///
/// If the file is cut off or damaged, the frames before that come first, and the error last.
///
/// ```no_run
/// use cuda_video::Context;
/// use cuda_video::decode::{Damage, Demuxer, FileOptions, VideoFile};
///
/// let gpu = Context::primary(0)?;
/// let options = FileOptions { damage: Damage::Skip, ..Default::default() };
/// let file = VideoFile::new(&gpu, Demuxer::open("clip.mp4")?, options)?;
/// println!("{}", file.info());
/// for frame in file {
///     println!("{:?}", frame?.timestamp());
/// }
/// # Ok::<(), cuda_video::Error>(())
/// ```
pub struct VideoFile {
    frames: Sequential,
    turner: Turner,
    first: Option<Frame>,
    info: VideoInfo,
    /// What the headers stated at the stream's start.
    stated: Stated,
}

/// What a [`VideoFile`] or a [`Video`](super::Video) has passed over, where [`Damage::Fail`] would have given an error.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Losses {
    /// How many damaged frames were left out.
    pub skipped: u64,
    /// In how many places frames were seen to be missing. Their number is not known.
    pub gaps: u64,
    /// Why the frames ended before the input did, as when it is cut off or its codec changes.
    pub early_end: Option<Error>,
}

struct Sequential {
    reader: Reader,
    splitter: Splitter,
    recipe: Recipe,
    damage: Damage,
    pipeline: Pipeline,
    /// The run that takes its packets from the splitter as it goes, because its end has not been found.
    open: Option<u64>,
    /// The run after those in the pipeline, while it waits for room.
    upcoming: Option<Task>,
    /// How many runs may be decoded ahead.
    depth: usize,
    /// When the first frame was given, and how long the caller has waited since.
    waiting: Option<(Instant, Duration)>,
    /// How many frames have been given.
    count: u64,
    /// Where the latest frame was decoded, and what its headers stated.
    backend: Backend,
    stated: Stated,
    losses: Losses,
    has_ended: bool,
}

impl VideoFile {
    /// Opens a file as [`Demuxer::open`] does, and decodes its first frame.
    ///
    /// # Errors
    ///
    /// As [`Demuxer::open`] and [`new`](Self::new).
    pub fn open(context: &Context, path: impl AsRef<Path>) -> Result<Self> {
        Self::new(context, Demuxer::open(path)?, FileOptions::default())
    }

    /// As [`open`](Self::open), for any [`Input`](crate::decode::Input) and track.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if the stream cannot be decoded.
    /// [`InvalidData`](crate::ErrorKind::InvalidData) if it has no frame, or the first is damaged and the options
    /// refuse that. Reading fails as [`Demuxer::next_packet`] does.
    pub fn new(context: &Context, demuxer: Demuxer, options: FileOptions) -> Result<Self> {
        Self::with_reader(&Reader::new(context)?, demuxer, options)
    }

    /// As [`new`](Self::new), with the decoders and the budget of `reader`.
    ///
    /// # Errors
    ///
    /// As [`new`](Self::new).
    pub fn with_reader(reader: &Reader, demuxer: Demuxer, options: FileOptions) -> Result<Self> {
        let FileOptions { damage, backend, tags, upright } = options;
        let mut turner = Turner::new(reader, demuxer.track(), upright);
        let mut frames = Sequential {
            reader: reader.clone(),
            recipe: Recipe::for_track(&demuxer, tags, backend)?,
            splitter: Splitter::new(demuxer),
            damage,
            pipeline: Pipeline::new(reader)?,
            open: None,
            upcoming: None,
            depth: 0,
            waiting: None,
            count: 0,
            backend: Backend::Gpu,
            stated: Stated::default(),
            losses: Losses::default(),
            has_ended: false,
        };
        let first = turner.turn(frames.next()?.ok_or_else(no_frames)?)?;
        Ok(Self { stated: frames.stated, frames, turner, info: first.info(), first: Some(first) })
    }

    /// What the container says.
    pub fn track(&self) -> &Track {
        self.frames.splitter.demuxer.track()
    }

    /// The first frame's format, size and tags. Later frames may differ.
    pub fn info(&self) -> VideoInfo {
        self.info
    }

    /// The rate as (frames, seconds), from [`Demuxer::frame_rate`] or else from the stream's headers.
    pub fn frame_rate(&self) -> Option<(u32, u32)> {
        self.frames.splitter.demuxer.frame_rate().map(Ratio::terms).or(self.stated.frame_rate)
    }

    /// The width and height of a pixel of the first frame, as its [tags](crate::Tags::pixel_aspect) have them.
    pub fn pixel_aspect(&self) -> Option<(u32, u32)> {
        self.info.tags().pixel_aspect.map(Ratio::terms)
    }

    /// Where the latest frame was decoded.
    pub fn backend(&self) -> Backend {
        self.frames.backend
    }

    /// How long the last frame is shown, if the frames have ended and the container says. Every other frame lasts until
    /// the next one's timestamp.
    pub fn last_duration(&self) -> Option<Duration> {
        let Sequential { splitter, has_ended, losses, .. } = &self.frames;
        splitter.demuxer.last_duration().filter(|_| *has_ended && losses.early_end.is_none())
    }

    /// What has been lost so far. Iterate [by reference](Iterator::by_ref) to ask at the end.
    pub fn losses(&self) -> &Losses {
        &self.frames.losses
    }
}

impl Iterator for VideoFile {
    type Item = Result<Frame>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Some(first) = self.first.take() {
            return Some(Ok(first));
        }
        Some(self.frames.next().transpose()?.and_then(|stored| self.turner.turn(stored)))
    }
}

impl std::iter::FusedIterator for VideoFile {}

impl fmt::Debug for VideoFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("VideoFile").field("track", self.track()).field("info", &self.info).finish()
    }
}

impl Sequential {
    /// The next frame as it is stored. There are no frames after an error.
    fn next(&mut self) -> Result<Option<Frame>> {
        if self.has_ended {
            return Ok(None);
        }
        let (asked, outcome) = (Instant::now(), self.advance());
        if !matches!(outcome, Ok(Some(_))) {
            self.has_ended = true;
            self.pipeline.cancel();
        }
        match &mut self.waiting {
            None => self.waiting = Some((Instant::now(), Duration::ZERO)),
            Some((since, waited)) => {
                *waited += asked.elapsed();
                let is_hungry = *waited > since.elapsed().mul_f64(WAITING_SHARE);
                let deeper = self.depth
                    + usize::from(is_hungry && self.count.is_multiple_of(FRAMES_PER_STEP));
                self.depth = deeper.min(self.reader.workers.useful_runs());
            }
        }
        outcome
    }

    fn advance(&mut self) -> Result<Option<Frame>> {
        loop {
            self.look_ahead();
            let Some(id) = self.pipeline.first().or_else(|| self.start_here()) else {
                return Ok(None);
            };
            let more = (self.open == Some(id)).then_some(&mut self.splitter as &mut dyn Packets);
            match self.pipeline.step(id, more) {
                Step::Frame(Output { frame, follows_loss, .. }, origin) => {
                    self.pipeline.release_frame(id);
                    (self.backend, self.stated) = (origin.backend, origin.stated);
                    match (self.damage, frame.is_damaged(), follows_loss) {
                        (Damage::Fail, true, _) => {
                            return Err(self.fault(frame.timestamp(), "damaged"));
                        }
                        (Damage::Fail, _, true) => return Err(self.fault(None, "missing")),
                        _ => self.losses.gaps += u64::from(follows_loss),
                    }
                    if self.damage == Damage::Skip && frame.is_damaged() {
                        self.losses.skipped += 1;
                        continue;
                    }
                    self.count += 1;
                    return Ok(Some(frame));
                }
                Step::End(Ok(true)) if self.damage == Damage::Fail => {
                    return Err(self.fault(None, "missing"));
                }
                Step::End(Ok(ends_in_loss)) => {
                    self.losses.gaps += u64::from(ends_in_loss);
                    self.pipeline.remove(id);
                    self.open.take_if(|open| *open == id);
                }
                Step::End(Err(error)) if error.kind() != ErrorKind::InvalidData => {
                    return Err(error);
                }
                Step::End(Err(error)) if self.damage != Damage::Fail && self.count > 0 => {
                    self.losses.early_end = Some(error);
                    return Ok(None);
                }
                Step::End(Err(error)) => {
                    return Err(Error::new(
                        error.kind(),
                        format!("at frame {}, {error}", self.count + 1),
                    ));
                }
            }
        }
    }

    /// Gives later runs to the workers, as far as there is room for their frames.
    fn look_ahead(&mut self) {
        while self.depth > 0 && self.pipeline.len() <= self.depth {
            let Some(task) = self.upcoming.take().or_else(|| self.cut()) else { return };
            match self.reader.workers.grant(task.bytes()) {
                Some(mut room) => drop(self.pipeline.send_away(task, &mut room)),
                None => return self.upcoming = Some(task),
            }
        }
    }

    /// The next run, if its end can be found.
    fn cut(&mut self) -> Option<Task> {
        let most =
            (self.reader.workers.frame_budget() / self.splitter.footprint().frame_bytes()) as usize;
        if let Some(open) = self.open {
            self.pipeline.set_packets(open, self.splitter.cut(most)?);
            self.open = None;
        }
        self.splitter.cut(most).map(|packets| self.task(packets))
    }

    /// Takes the next run for this thread, unless the file is over.
    fn start_here(&mut self) -> Option<u64> {
        if let Some(task) = self.upcoming.take() {
            return Some(self.pipeline.keep(task));
        }
        self.open = (!self.splitter.is_finished())
            .then(|| self.pipeline.keep(self.task(Buffered::default())));
        self.open
    }

    fn task(&self, packets: Buffered) -> Task {
        let source = Source {
            recipe: self.recipe.clone(),
            footprint: self.splitter.footprint(),
            damage: self.damage,
        };
        let count = packets.len();
        Task::new(source, packets, count, count)
    }

    /// The error that says the next frame `is` damaged or missing. Its message counts frames from 1.
    fn fault(&self, time: Option<Duration>, is: &str) -> Error {
        damage_error(self.damage, format_args!("frame {}", self.count + 1), time, is)
    }
}
