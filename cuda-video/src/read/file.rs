//! A file's frames, the right way up.

use std::fmt;
use std::path::Path;

use super::frames::Frames;
use crate::decode::{Backend, Decoder, DecoderOptions, Demuxer, Supply, Track};
use crate::video::tag;
use crate::{
    Context, ConvertOptions, Converter, Error, ErrorKind, Frame, Result, Stream, Tags, VideoInfo,
};

tag! {
    /// What reading a file does at frames that are damaged or missing.
    #[derive(Default)]
    Damage, "choice for damage" {
        /// It ends, with an error that names the frame.
        #[default]
        Fail = "fail",
        /// It leaves them out.
        Skip = "skip",
        /// It gives the decoder's guesses, [marked](Frame::is_damaged).
        Conceal = "conceal",
    }
}

/// How a [`VideoFile`] is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileOptions {
    /// By default it is an error.
    pub damage: Damage,
    /// By default the GPU, and the CPU for what the GPU refuses.
    pub backend: Option<Backend>,
    /// Tags that override the file's.
    pub tags: Tags,
    /// Whether frames are cropped and turned as the file says, as they are by default. If you convert them anyway,
    /// [`Track::upright`] does that in the same pass, and resamples chroma only once.
    pub upright: bool,
}

impl Default for FileOptions {
    fn default() -> Self {
        Self { damage: Damage::Fail, backend: None, tags: Tags::default(), upright: true }
    }
}

/// The frames of one of a file's video tracks, as a [`Decoder`] gives them, with the container's tags,
/// edit list, crop and orientation applied.
///
/// If the file is cut off or damaged, the frames before that come first, and the error last.
pub struct VideoFile {
    frames: Frames,
    turner: Option<Turner>,
    first: Option<Frame>,
    info: VideoInfo,
    /// The stream's, at its start.
    frame_rate: Option<(u32, u32)>,
    pixel_aspect: Option<(u32, u32)>,
}

struct Turner {
    track: Track,
    converter: Converter,
    stream: Stream,
    supply: Supply,
}

impl VideoFile {
    /// Opens a file as [`Demuxer::open`] does, and decodes its first frame.
    pub fn open(context: &Context, path: impl AsRef<Path>) -> Result<Self> {
        Self::new(context, Demuxer::open(path)?, FileOptions::default())
    }

    /// As [`open`](Self::open), for any [`Input`](crate::decode::Input) and track.
    pub fn new(context: &Context, demuxer: Demuxer, options: FileOptions) -> Result<Self> {
        let (FileOptions { damage, backend, tags, upright }, track) = (options, *demuxer.track());
        let decoder = Decoder::for_track(
            context,
            &demuxer,
            DecoderOptions { tags, low_latency: false },
            backend,
        )?;
        let mut frames = Frames::new(demuxer, decoder, damage);
        let mut first = (frames.next()?).ok_or_else(|| {
            Error::new(ErrorKind::InvalidData, "it holds no frame that can be decoded")
        })?;
        let stated = frames.decoder.stated();
        let mut pixel_aspect = track.pixel_aspect.or(stated.pixel_aspect);
        let mut turner = None;
        if upright && track.geometry(first.info()) != ConvertOptions::default() {
            let (converter, stream, supply) =
                (Converter::new(context), Stream::new(context)?, Supply::new(context));
            first = turner.insert(Turner { track, converter, stream, supply }).turn(&first)?;
            if track.rotation.swaps_sides() {
                pixel_aspect = pixel_aspect.map(|(wide, tall)| (tall, wide));
            }
        }
        Ok(Self {
            frames,
            turner,
            info: first.info(),
            first: Some(first),
            frame_rate: stated.frame_rate,
            pixel_aspect,
        })
    }

    /// What the container says.
    pub fn track(&self) -> &Track {
        self.frames.demuxer.track()
    }

    /// What the first frame is. Later ones may differ.
    pub fn info(&self) -> VideoInfo {
        self.info
    }

    /// So many frames in so many seconds, as [`Demuxer::frame_rate`] finds, or else by the stream.
    pub fn frame_rate(&self) -> Option<(u32, u32)> {
        self.frames.demuxer.frame_rate().or(self.frame_rate)
    }

    /// The width and height of a pixel of the frames, by the container or else by the stream.
    pub fn pixel_aspect(&self) -> Option<(u32, u32)> {
        self.pixel_aspect
    }

    /// Where pictures are decoded now.
    pub fn backend(&self) -> Backend {
        self.frames.decoder.backend()
    }
}

impl Iterator for VideoFile {
    type Item = Result<Frame>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Some(first) = self.first.take() {
            return Some(Ok(first));
        }
        Some(match (self.frames.next().transpose()?, &mut self.turner) {
            (Ok(stored), Some(turner)) => turner.turn(&stored),
            (outcome, _) => outcome,
        })
    }
}

impl std::iter::FusedIterator for VideoFile {}

impl fmt::Debug for VideoFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("VideoFile").field("track", self.track()).field("info", &self.info).finish()
    }
}

impl Turner {
    fn turn(&mut self, stored: &Frame) -> Result<Frame> {
        let geometry = self.track.geometry(stored.info());
        let mut upright = self.supply.acquire(geometry.unscaled(stored.info())?)?;
        self.converter.convert_with(&self.stream, stored, &mut upright, &geometry)?;
        Ok(upright)
    }
}
