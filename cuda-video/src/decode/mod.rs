//! Compressed video, decoded by the GPU's NVDEC engines straight into frames.
//!
//! ```no_run
//! use cuda_video::Context;
//! use cuda_video::decode::VideoFile;
//!
//! let gpu = Context::primary(0)?;
//! for frame in VideoFile::open(&gpu, "clip.mp4")? {
//!     let frame = frame?;
//!     println!("{} at {:?}", frame.info(), frame.timestamp());
//! }
//! # Ok::<(), cuda_video::Error>(())
//! ```
//!
//! A [`VideoFile`] joins a [`Demuxer`], which needs no GPU, to a [`Decoder`], which takes packets
//! from anywhere.

/// Calls NVDEC with `$current`'s context current, and turns its status into a `Result`.
macro_rules! cuvid {
    ($current:expr, $api:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $current.check(stringify!($function), ($api.$function)($($argument),*))
    };
}

mod decoder;
mod demux;
mod file;
mod headers;
mod library;
mod nal;
mod packet;
mod parser;
mod sequence;
mod session;
mod surfaces;

pub use decoder::{Decoder, DecoderOptions};
pub use demux::{Demuxer, Track};
pub use file::VideoFile;
pub use packet::{Codec, Packet};

use crate::Tags;
use crate::video::Cicp;

/// The tags that ITU-T H.273's numbers stand for.
fn tags_of<Code: TryInto<u8>>(primaries: Code, transfer: Code, matrix: Code) -> Tags {
    fn tag<T: Cicp>(code: impl TryInto<u8>) -> Option<T> {
        T::from_code(code.try_into().ok()?)
    }
    Tags {
        primaries: tag(primaries),
        transfer: tag(transfer),
        matrix: tag(matrix),
        ..Tags::default()
    }
}

fn range_of(is_full: bool) -> Option<crate::Range> {
    Some(if is_full { crate::Range::Full } else { crate::Range::Limited })
}

/// In lowest terms. None if a term is zero, as files say "unknown", or is too large.
fn ratio(top: u64, bottom: u64) -> Option<(u32, u32)> {
    let (mut divisor, mut rest) = (top, bottom);
    while rest != 0 {
        (divisor, rest) = (rest, divisor % rest);
    }
    let term = |term: u64| term.checked_div(divisor)?.try_into().ok().filter(|&it| it != 0);
    term(top).zip(term(bottom))
}
