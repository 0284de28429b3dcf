//! A file with its index.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::Losses;
use super::decoding::{Packets, Source};
use super::options::{damage_error, no_frames};
use super::planner::{self, Run};
use super::workers::Task;
use super::{Damage, FileOptions};
use crate::decode::{Demuxer, Output, Packet, Recipe, Track};
use crate::demux::index::Marks;
use crate::demux::index::{Fetcher, Index};
use crate::{Error, Frame, Ratio, Result};

/// The most indices in one call, so that an endless iterator is an error and does not fill the memory.
const LONGEST_SELECTION: usize = 1 << 26;

/// One of a file's video tracks with its index, from which a [`Reader`](super::Reader) fetches any frames. It needs no
/// GPU. Clones share it, and keep the file open.
///
/// Frame `i` is the one that a [`VideoFile`](super::VideoFile) gives after `i` others, bit for bit. Times count from
/// the first frame. In a damaged file the index counts every picture that is there, though a decoder may give some up.
///
/// ```no_run
/// use std::time::Duration;
///
/// let video = cuda_video::decode::Video::open("clip.mp4")?;
/// println!("{} frames in {:?}", video.len(), video.duration());
/// let at_a_minute = video.index_at(Duration::from_secs(60))?;
/// let two_a_second = video.at_rate("2".parse()?);
/// # Ok::<(), cuda_video::Error>(())
/// ```
#[derive(Clone)]
pub struct Video {
    pub(super) index: Arc<Index>,
    pub(super) source: Source,
    track: Track,
    pub(super) upright: bool,
}

impl Video {
    /// How far a frame's time may be off, as containers round times to milliseconds. A frame counts as on show from
    /// this long before its time.
    pub const ROUNDING: Duration = crate::demux::index::ROUNDING;

    /// Opens a file as [`Demuxer::open`] does, and indexes it.
    ///
    /// # Errors
    ///
    /// As [`Demuxer::open`] and [`new`](Self::new).
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(&Demuxer::open(path)?, FileOptions::default())
    }

    /// Indexes the track of `demuxer`, whose [`Input`](crate::decode::Input) may be anything but a stream.
    ///
    /// # Errors
    ///
    /// [`InvalidData`](crate::ErrorKind::InvalidData) if the track has no frames, or is cut off and the options do not
    /// skip or conceal [damage](Damage). [`Unsupported`](crate::ErrorKind::Unsupported) for a pipe or a URL, an unknown
    /// display order, or 2²⁶ packets or more. [`Io`](crate::ErrorKind::Io) if reading fails.
    pub fn new(demuxer: &Demuxer, options: FileOptions) -> Result<Self> {
        let (FileOptions { damage, backend, tags, upright }, index) =
            (options, Index::new(demuxer)?);
        let count = index.frames.len();
        if let Some(fault) = index.fault.as_ref().filter(|_| damage == Damage::Fail || count == 0) {
            let cure = if count == 0 {
                ""
            } else {
                "; to read what there is, choose to skip or conceal damage"
            };
            return Err(Error::new(fault.kind(), format!("after {count} frames, {fault}{cure}")));
        }
        if count == 0 {
            return Err(no_frames());
        }
        let mut recipe = Recipe::for_track(demuxer, tags, backend)?;
        recipe.is_indexed = true;
        let source = Source { recipe, footprint: index.footprint, damage };
        Ok(Self { index: Arc::new(index), source, track: *demuxer.track(), upright })
    }

    /// The losses that indexing has seen, which [`Damage::Fail`] would not let pass. No frame has been skipped yet.
    pub fn losses(&self) -> Losses {
        let gaps =
            self.index.marks.iter().filter(|it| it.contains(Marks::FOLLOWS_LOSS)).count() as u64;
        Losses { skipped: 0, gaps, early_end: self.index.fault.clone() }
    }

    /// What the container says.
    pub fn track(&self) -> &Track {
        &self.track
    }

    /// How many frames it has, which is at least one.
    #[expect(clippy::len_without_is_empty, reason = "it never is")]
    pub fn len(&self) -> usize {
        self.index.frames.len()
    }

    /// The time from its first frame to the end of its last.
    pub fn duration(&self) -> Duration {
        self.index.timeline.duration()
    }

    /// Frames a second: a usual rate if every frame's time fits it, and otherwise the mean. A clip that was cut among its
    /// B-frames, after 16 frames or more, keeps its rate. A stream with no times has the rate that its headers give, or else 25.
    pub fn frame_rate(&self) -> Ratio {
        self.index.timeline.rate()
    }

    /// When each frame is shown. They start at zero and never fall, whatever the file's own
    /// [timestamps](Frame::timestamp) do.
    pub fn times(&self) -> impl DoubleEndedIterator<Item = Duration> + ExactSizeIterator + Clone {
        self.index.timeline.times()
    }

    /// The index of the frame that is on show at `time`.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the video is over by then.
    pub fn index_at(&self, time: Duration) -> Result<usize> {
        self.index.timeline.frame_at(time).ok_or_else(|| {
            let [time, end] = [time, self.duration()].map(|it| it.as_secs_f64());
            Error::invalid(format!(
                "there is no frame at {time:.3} s, as the video ends at {end:.3} s"
            ))
        })
    }

    /// The indices of the frames that are on show when it is sampled `rate` times a second. Above its own rate, frames
    /// repeat.
    pub fn at_rate(&self, rate: Ratio) -> impl Iterator<Item = usize> {
        self.index.timeline.sampled(rate)
    }

    /// The indices of the frames at which decoding can start, which are the cheapest to fetch.
    pub fn key_frames(&self) -> impl Iterator<Item = usize> {
        let mut latest = None;
        (0..self.len()).filter(move |&index| {
            let key = Some(self.index.frames[index].key);
            let is_new = key > latest;
            latest = latest.max(key);
            is_new
        })
    }

    /// Collects `indices`. Fails at the first that is past the end, or beyond [`LONGEST_SELECTION`] of them.
    pub(super) fn select(&self, indices: impl IntoIterator<Item = usize>) -> Result<Vec<usize>> {
        let check = |(position, index)| match self.len() {
            _ if position == LONGEST_SELECTION => {
                Err(Error::invalid(format!("a selection has at most {LONGEST_SELECTION} frames")))
            }
            len if index >= len => Err(Error::invalid(format!(
                "there is no frame {index}, as the video's last is {}",
                len - 1
            ))),
            _ => Ok(index),
        };
        indices.into_iter().enumerate().map(check).collect()
    }

    pub(super) fn plan(&self, wanted: &[usize]) -> Vec<Arc<Run>> {
        planner::plan(&self.index.frames, &self.index.marks, wanted)
            .into_iter()
            .map(Arc::new)
            .collect()
    }

    pub(super) fn task(&self, run: &Arc<Run>) -> Task {
        let fetcher = Fetcher::new(Arc::clone(&self.index), run.packets.clone());
        let packets = RunPackets { fetcher, run: Arc::clone(run) };
        Task::new(self.source.clone(), packets, run.packets.len(), run.wanted.len())
    }

    /// Makes frame `index` of what a decoder gave for it. Fails at damage, unless that is to be concealed.
    pub(super) fn accept(
        &self,
        index: usize,
        Output { mut frame, follows_loss, .. }: Output,
    ) -> Result<Frame> {
        frame.set_timestamp(self.index.timeline.timestamp(index));
        match self.source.damage {
            Damage::Fail | Damage::Skip if frame.is_damaged() => Err(self.fault(index, "damaged")),
            Damage::Fail if follows_loss => Err(self.fault(index, "after missing frames")),
            _ => Ok(frame),
        }
    }

    /// The error that says frame `index` `is` damaged or missing.
    pub(super) fn fault(&self, index: usize, is: &str) -> Error {
        damage_error(
            self.source.damage,
            format_args!("the frame with index {index}"),
            self.times().nth(index),
            is,
        )
    }
}

impl fmt::Debug for Video {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Video").field("track", &self.track).field("len", &self.len()).finish()
    }
}

/// A run's packets, of which only the wanted ones are shown.
struct RunPackets {
    fetcher: Fetcher,
    run: Arc<Run>,
}

impl Packets for RunPackets {
    fn next_packet(&mut self) -> Result<Option<Packet<'_>>> {
        let Some(packet) = self.fetcher.next_packet()? else { return Ok(None) };
        let is_hidden = packet.is_hidden || !self.run.wants_packet(packet.number);
        // A loss before the key frame spoils nothing, so it is reported only if the key frame itself is wanted.
        let follows_loss =
            packet.follows_loss && !(is_hidden && packet.number == self.run.packets.start);
        Ok(Some(Packet { is_hidden, follows_loss, ..packet }))
    }
}
