//! The deinterlacer's public calls, and the frames that it holds between them.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use super::plan::{self, Field};
use crate::driver::{Context, Stream};
use crate::error::{Error, Result};
use crate::frame::{Frame, FrameMut, ReadOnlyFrame, Supply, queue_for};
use crate::program::Launcher;
use crate::video::{FieldOrder, MAX_BATCH, Tags, tag};

tag! {
    /// How many pictures are made of each interlaced frame.
    #[derive(Default)]
    FieldRate, "rate" {
        /// One picture, from the frame's first field.
        #[default]
        Frame = "frame",
        /// Two pictures, one from each field, which keeps all the motion.
        Field = "field",
    }
}

/// Turns a video's interlaced frames into progressive ones. Still areas keep their full detail, and moving areas are
/// interpolated from one field. `docs/deinterlacing.md` defines the filter.
///
/// [`send`](Self::send) and [`receive`](Self::receive) follow one video. For many videos at once, or to write into
/// frames of your own, use [`deinterlace_batch`](Self::deinterlace_batch).
///
/// ```
/// use cuda_video::{Deinterlacer, FieldOrder, FieldRate, Format, Frame, Stream, Tags, VideoInfo};
///
/// # let gpu = cuda_video::Context::emulated()?;
/// # let fields = Tags { field_order: Some(FieldOrder::TopFirst), ..Tags::default() };
/// # let info = VideoInfo::new(Format::Nv12, 16, 16)?.with_tags(fields)?;
/// # let camera = [Frame::new(&gpu, info)?, Frame::new(&gpu, info)?];
/// let (stream, mut deinterlacer) = (Stream::new(&gpu)?, Deinterlacer::new(&gpu, FieldRate::Field));
/// let mut pictures = Vec::new();
/// for frame in camera {
///     deinterlacer.send(&stream, frame)?;
///     pictures.extend(std::iter::from_fn(|| deinterlacer.receive()));
/// }
/// deinterlacer.flush(&stream)?;
/// pictures.extend(std::iter::from_fn(|| deinterlacer.receive()));
/// assert_eq!(pictures.len(), 4);
/// # Ok::<(), cuda_video::Error>(())
/// ```
pub struct Deinterlacer {
    launcher: Launcher,
    supply: Supply,
    rate: FieldRate,
    previous: Option<ReadOnlyFrame>,
    /// An interlaced frame that waits for the next, and after an error the frames that have come since.
    waiting: VecDeque<ReadOnlyFrame>,
    ready: VecDeque<ReadOnlyFrame>,
}

impl Deinterlacer {
    /// Makes a deinterlacer for frames in `context`. This does no work yet.
    pub fn new(context: &Context, rate: FieldRate) -> Self {
        let (launcher, supply) = (Launcher::new(context), Supply::new(context));
        Self {
            launcher,
            supply,
            rate,
            previous: None,
            waiting: VecDeque::new(),
            ready: VecDeque::new(),
        }
    }

    /// Takes the video's next frame. An interlaced frame is deinterlaced when the frame after it arrives. A progressive
    /// frame is passed on at once, and is not doubled at field rate. The size and the format may change between frames.
    ///
    /// A second field's timestamp lies halfway to the next frame's.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](crate::ErrorKind::Unsupported) for an interlaced frame of floats, which is then ignored.
    /// Otherwise as [`flush`](Self::flush), and `frame` is still taken.
    pub fn send(&mut self, stream: &Stream, frame: impl Into<ReadOnlyFrame>) -> Result<()> {
        let frame = frame.into();
        if frame.info().tags().is_interlaced() {
            self.launcher.context().require_same(frame.context(), "frame")?;
            Field { previous: None, current: frame.view(), next: None, is_second: false }
                .check(frame.info())?;
        }
        self.waiting.push_back(frame);
        self.make_ready(stream, false)
    }

    /// Returns the next progressive frame, if one is ready. Its memory is reused once it is dropped.
    pub fn receive(&mut self) -> Option<ReadOnlyFrame> {
        self.ready.pop_front()
    }

    /// Ends the video, so that its last frame's pictures can be received. Another video may follow.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](crate::ErrorKind::Unsupported) below compute capability 7.5. After an error, such as a lack of
    /// memory, the frames are kept until another call succeeds or the deinterlacer is [reset](Self::reset).
    pub fn flush(&mut self, stream: &Stream) -> Result<()> {
        self.make_ready(stream, true)?;
        self.previous = None;
        Ok(())
    }

    /// Ends the video and drops every frame that has not been received, as for a seek.
    pub fn reset(&mut self) {
        (self.previous, self.waiting, self.ready) = Default::default();
    }

    /// Deinterlaces each field into its destination, which must have the same size and format. The destination takes
    /// the current frame's tags and timestamp, but is progressive. Fields of one size and format share a launch.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument), before any work, if a current frame is not interlaced, a
    /// field's frames and destination differ in size or format, a destination was given a colour tag that its source
    /// does not have, or there are more than 65,535 fields. [`Unsupported`](crate::ErrorKind::Unsupported) for floats,
    /// or below compute capability 7.5.
    pub fn deinterlace_batch<'a, 'b>(
        &self,
        stream: &Stream,
        fields: impl IntoIterator<Item = (Field<'a>, impl Into<FrameMut<'b>>)>,
    ) -> Result<()> {
        stream.context().require_same(self.launcher.context(), "deinterlacer")?;
        let (mut jobs, mut written) = (Vec::new(), Vec::new());
        for (field, destination) in fields {
            if jobs.len() == MAX_BATCH {
                return Err(Error::invalid(format!("a batch has at most {MAX_BATCH} frames")));
            }
            let (destination, source) = (destination.into(), field.current.info());
            field.check(destination.info())?;
            let [declared, source] = [destination.description.declared, source].map(|info| {
                info.with_tags(Tags { field_order: Some(FieldOrder::Progressive), ..info.tags() })
            });
            jobs.push((field, destination.storage));
            written.push((declared?.copied_from(source?)?, destination, field.current));
        }
        let shape = |job: &(Field<'_>, _)| {
            let info = job.0.current.info();
            (info.format() as u8, info.width(), info.height())
        };
        jobs.sort_by_key(shape);
        let queue = queue_for(stream, plan::uses(&jobs).map(|it| it.0))?;
        for jobs in jobs.chunk_by(|a, b| shape(a) == shape(b)) {
            let mut plan = plan::plan(jobs, self.launcher.gpu()?);
            // SAFETY: the kernel uses only these frames' samples, and each destination is borrowed exclusively.
            unsafe { self.launcher.launch(&queue, &mut plan, plan::uses(jobs)) }?;
        }
        for (info, destination, source) in written {
            destination.description.inherit(info, &source);
        }
        Ok(())
    }

    /// Makes the pictures of the waiting frames. An interlaced one needs the next, unless the video `has_ended`.
    fn make_ready(&mut self, stream: &Stream, has_ended: bool) -> Result<()> {
        while let Some(current) = self.waiting.front() {
            let next = self.waiting.get(1);
            if !current.info().tags().is_interlaced() {
                self.ready.push_back(current.clone());
            } else if next.is_some() || has_ended {
                let pictures = self.pictures_of(stream, current, next.map(|it| &**it))?;
                self.ready.extend(pictures.into_iter().map(ReadOnlyFrame::from));
            } else {
                break;
            }
            self.previous = self.waiting.pop_front();
        }
        Ok(())
    }

    /// Deinterlaces `current`, which lies between `self.previous` and `after`.
    fn pictures_of(
        &self,
        stream: &Stream,
        current: &Frame,
        after: Option<&Frame>,
    ) -> Result<Vec<Frame>> {
        let before = self.previous.as_deref();
        let [previous, next] = [before, after].map(|frame| {
            let is_alike = |it: &&Frame| {
                it.info().same_shape(&current.info()) && it.context() == current.context()
            };
            frame.filter(is_alike).map(Frame::view)
        });
        let count = if self.rate == FieldRate::Field { 2 } else { 1 };
        let mut pictures =
            (0..count).map(|_| self.supply.acquire(current.info())).collect::<Result<Vec<_>>>()?;
        let fields = [false, true].map(|is_second| Field {
            previous,
            current: current.view(),
            next,
            is_second,
        });
        self.deinterlace_batch(stream, fields.into_iter().zip(&mut pictures))?;
        if let [_, second] = &mut pictures[..] {
            let [before, now, after] = [before, Some(current), after].map(|it| it?.timestamp());
            second.set_timestamp(now.map(|now| now.saturating_add(period(before, now, after) / 2)));
        }
        Ok(pictures)
    }
}

/// How long the frame at `now` lasts, from its neighbours' timestamps. The last frame lasts as long as the one before.
fn period(before: Option<Duration>, now: Duration, after: Option<Duration>) -> Duration {
    let since = || now.checked_sub(before?);
    after.and_then(|after| after.checked_sub(now)).or_else(since).unwrap_or_default()
}

impl fmt::Debug for Deinterlacer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Deinterlacer")
            .field("context", self.launcher.context())
            .field("rate", &self.rate)
            .finish_non_exhaustive()
    }
}
