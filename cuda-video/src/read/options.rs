//! How files are read, and with what.

use std::time::Duration;

use crate::decode::Backend;
use crate::video::{Tags, tag};
use crate::{Error, ErrorKind};

tag! {
    /// What reading a file does at frames that are damaged or missing.
    #[derive(Default)]
    Damage, "choice for damage" {
        /// Reading ends, with an error that names the frame.
        #[default]
        Fail = "fail",
        /// Such frames are left out. Reading into a tensor still fails, as each frame has a place to fill.
        Skip = "skip",
        /// Damaged frames are given as the decoder guessed them, [marked](crate::Frame::is_damaged).
        Conceal = "conceal",
    }
}

/// How a [`VideoFile`](super::VideoFile) or a [`Video`](super::Video) is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileOptions {
    /// What to do at a damaged or missing frame. By default that is an error.
    pub damage: Damage,
    /// The only backend to decode on. By default the GPU is used, and the CPU for what the GPU refuses.
    pub backend: Option<Backend>,
    /// Tags that override the file's.
    pub tags: Tags,
    /// Whether frames are cropped and turned as the file says, as they are by default. If you convert them anyway,
    /// [`Track::upright`](crate::decode::Track::upright) does that in the same pass, and resamples chroma only once.
    pub upright: bool,
}

impl Default for FileOptions {
    fn default() -> Self {
        Self { damage: Damage::Fail, backend: None, tags: Tags::default(), upright: true }
    }
}

/// What a [`Reader`](super::Reader) may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReaderOptions {
    /// The bytes of GPU memory for its decoders and for frames that it has read ahead, half for each. By default that
    /// is an eighth of the GPU's, or half of what is free if that is less.
    ///
    /// Each call and each iterator gets one decoder, even beyond this budget. Frames that you hold do not count.
    pub memory: Option<usize>,
    /// How many CPU cores decode H.264, HEVC, VP8 and VP9 beside the GPU's engines, to the same bits. The default is
    /// zero, and more needs the `ffmpeg` feature. At most three quarters of the machine's cores are taken.
    pub cpu_cores: usize,
}

/// The error for a `frame` that `is` damaged or missing. It names only the choices that are more lenient than `damage`.
pub(super) fn damage_error(
    damage: Damage,
    frame: std::fmt::Arguments<'_>,
    time: Option<Duration>,
    is: &str,
) -> Error {
    let when = time.map(|time| format!(", at {:.3} s,", time.as_secs_f64())).unwrap_or_default();
    let cure = match damage {
        Damage::Fail => "; to read on, choose to skip or conceal damage",
        Damage::Skip => "; a tensor cannot skip it, so to read on, choose to conceal damage",
        Damage::Conceal => "",
    };
    Error::new(ErrorKind::InvalidData, format!("{frame}{when} is {is}{cure}"))
}

pub(super) fn no_frames() -> Error {
    Error::new(ErrorKind::InvalidData, "it holds no frame that can be decoded")
}
