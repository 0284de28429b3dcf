//! Containers and codecs' headers: files in, packets out. Nothing here needs a GPU.

mod annex_b;
pub(crate) mod colour;
mod demuxer;
mod framing;
pub(crate) mod gate;
pub(crate) mod headers;
pub(crate) mod index;
mod input;
mod ivf;
#[cfg(feature = "ffmpeg")]
mod libav;
mod matroska;
mod mp4;
mod packet;
mod peaks;
mod rate;
mod reader;
pub(crate) mod survey;
mod track;
mod unpacker;
mod url;

use std::{fmt, io};

pub use demuxer::Demuxer;
pub use input::Input;
pub(crate) use packet::PictureId;
pub use packet::{Codec, Packet};
use reader::Reader;
pub use track::Track;
use unpacker::{Place, Unpacker};
pub(crate) use url::Address;
pub use url::{Transport, Url};

use crate::error::{Error, ErrorKind, Result};

/// The errors of several parsers, which [`explain`] turns into ours.
type Parsed<T> = Result<T, Box<dyn std::error::Error>>;

/// One kind of file, opened at one of its video tracks.
trait Container: Send + Sync {
    /// Moves to the next packet.
    fn next(&mut self) -> Parsed<Option<Entry>>;

    /// Puts the current packet's bytes in `data`, which is empty, and notes any damage or palette in `entry`. It need
    /// not be called.
    fn load(&mut self, entry: &mut Entry, data: &mut Vec<u8>) -> Parsed<()>;

    /// After the last packet: the nanoseconds for which the last picture in display order is shown, if the container
    /// says.
    fn last_duration(&self) -> Option<i128> {
        None
    }

    /// What reads any packet from its [`Place`]. Only our own demuxers have one.
    fn unpacker(&self) -> Option<Unpacker>;

    /// What libavcodec must know of a codec whose stream does not describe itself.
    #[cfg(feature = "ffmpeg")]
    fn parameters(&self) -> Option<&crate::libav::Parameters> {
        None
    }
}

struct Opened {
    tracks: Vec<Track>,
    chosen: usize,
    container: Box<dyn Container>,
}

impl Opened {
    /// Opens a kind of file that has one track.
    fn single(
        track: Track,
        wanted: Option<usize>,
        container: impl Container + 'static,
    ) -> Parsed<Self> {
        let mut tracks = vec![track];
        let chosen = track::choose(&mut tracks, wanted)?;
        Ok(Self { tracks, chosen, container: Box::new(container) })
    }
}

/// What a container says about a packet. The fields are those of [`Packet`].
#[derive(Default)]
struct Entry {
    showing: Showing,
    is_key: bool,
    is_key_doubtful: bool,
    is_damaged: bool,
    follows_loss: bool,
    palette: Vec<u8>,
    /// Whether `showing` has the time of decoding, because the container has no time of display.
    has_decoding_time: bool,
    place: Place,
    /// Its order of display, from a table that lists one frame for each packet and marks the key frames.
    listed_order: Option<i64>,
    /// The time by which libavformat seeks to the packet, in the track's ticks.
    #[cfg(feature = "ffmpeg")]
    seek_time: i64,
}

/// Whether and when a packet's picture is shown.
#[derive(Clone, Copy, Default)]
enum Showing {
    /// Shown at this time in nanoseconds, which may be negative.
    At(i128),
    #[default]
    Untimed,
    Hidden,
}

impl Showing {
    /// Shown after `ticks`, of which `per_second` make a second.
    fn after(ticks: i128, per_second: u32) -> Parsed<Self> {
        nanoseconds_in(ticks, per_second).map(Self::At)
    }
}

fn nanoseconds_in(ticks: i128, per_second: u32) -> Parsed<i128> {
    let scaled = ticks.checked_mul(1_000_000_000).filter(|it| it.unsigned_abs() < 1 << 120);
    let time = scaled.ok_or(TOO_LATE)?.checked_div(per_second.into());
    Ok(time.ok_or("its clock has a rate of zero")?)
}

const CUT_OFF: &str = "it is cut off";
const NO_VIDEO: &str = "it has no video track";
const TOO_LATE: &str = "a timestamp is too large";

/// Something that our own demuxers do not read, and that libavformat may.
#[derive(Debug, thiserror::Error)]
enum ForFfmpeg {
    #[error("it is not MP4, Matroska, WebM, IVF, or H.264 or HEVC in Annex B")]
    Container,
    #[error("{0} is not supported")]
    Feature(String),
}

fn for_ffmpeg(what: impl fmt::Display) -> Box<dyn std::error::Error> {
    ForFfmpeg::Feature(what.to_string()).into()
}

fn unsupported(what: impl fmt::Display) -> Box<dyn std::error::Error> {
    Error::unsupported(format!("{what} is not supported")).into()
}

fn explain(error: Box<dyn std::error::Error>) -> Error {
    let causes = || std::iter::successors(Some(&*error), |error| error.source());
    if let Some(ours) = error.downcast_ref::<Error>() {
        return ours.clone();
    }
    if let Some(reason) = error.downcast_ref::<ForFfmpeg>() {
        let kind = match reason {
            ForFfmpeg::Container => ErrorKind::InvalidData,
            ForFfmpeg::Feature(_) => ErrorKind::Unsupported,
        };
        let cure = if cfg!(feature = "ffmpeg") {
            ""
        } else {
            ". To read more, build with the `ffmpeg` feature"
        };
        return Error::new(kind, format!("{reason}{cure}"));
    }
    match causes().find_map(|cause| cause.downcast_ref::<io::Error>()) {
        Some(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
            Error::new(ErrorKind::InvalidData, CUT_OFF)
        }
        // A parser's error only lends its cause, so that is copied.
        Some(cause) => Error::of_input(cause.raw_os_error().map_or_else(
            || io::Error::new(cause.kind(), cause.to_string()),
            io::Error::from_raw_os_error,
        )),
        None => Error::new(ErrorKind::InvalidData, error.to_string()),
    }
}

/// `top / bottom` in lowest terms. None if a term is zero, as files say "unknown", or is too large.
pub(crate) fn ratio(top: u64, bottom: u64) -> Option<(u32, u32)> {
    let (mut divisor, mut rest) = (top, bottom);
    while rest != 0 {
        (divisor, rest) = (rest, divisor % rest);
    }
    let term = |term: u64| term.checked_div(divisor)?.try_into().ok().filter(|&it| it != 0);
    term(top).zip(term(bottom))
}
