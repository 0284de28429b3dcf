//! What a [`Decoder`](super::Decoder) asks of NVDEC and of libavcodec alike.

use crate::demux::colour::Colour;
use crate::demux::headers::Sequence;
use crate::{Frame, Result};

/// Decodes a stream that is given to it from a place where decoding can start.
pub(super) trait Engine: Send + Sync {
    fn send(&mut self, picture: &Coded<'_>) -> Result<()>;

    /// Ends the stream, so that all its events can be received. The next stream brings its own headers.
    fn flush(&mut self) -> Result<()>;

    /// Ends the stream, and drops its events.
    fn reset(&mut self);

    fn receive(&mut self) -> Option<Event>;

    fn stated(&self) -> Stated;
}

/// One picture's data, after any headers that it needs.
#[derive(Clone, Copy)]
pub(super) struct Coded<'a> {
    pub(super) data: &'a [u8],
    /// The part of `data` that repeats the stream's headers, as the first picture's does.
    pub(super) headers: &'a [u8],
    /// Rises in decoding order, and names the picture in events.
    pub(super) serial: u64,
    /// What our own scanner has read from the stream's headers.
    pub(super) sequence: Sequence,
    /// Whether the picture is known to yield no frame of its own.
    pub(super) is_unshown: bool,
    /// Whether its frame is not wanted, and so is never copied.
    pub(super) is_hidden: bool,
    #[cfg(feature = "ffmpeg")]
    pub(super) is_key: bool,
    #[cfg(feature = "ffmpeg")]
    pub(super) palette: &'a [u8],
}

pub(super) enum Event {
    /// A decoded picture, in display order. `frame` has no tags yet, and is None for a hidden picture. `colour` is what
    /// the engine read from the headers.
    Frame { serial: u64, frame: Option<Frame>, colour: Colour },
    /// The picture's own data is bad. This event comes before the picture's `Frame`.
    Damaged { serial: u64 },
    /// The picture is decoded, and any `Damaged` for it has come. Frames that refer to it need not wait for its own.
    Checked { serial: u64 },
    /// Some recent picture could not be decoded at all.
    #[cfg(feature = "ffmpeg")]
    Failed,
}

impl Event {
    pub(super) fn frame_serial(&self) -> Option<u64> {
        if let Self::Frame { serial, .. } = *self { Some(serial) } else { None }
    }
}

/// What a stream's headers say about how it is shown, beyond its frames' tags.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stated {
    pub(crate) frame_rate: Option<(u32, u32)>,
}
