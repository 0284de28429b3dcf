//! Where a video's bytes come from.

use std::collections::VecDeque;
use std::fmt;
use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::{Address, Transport, Url};
use crate::error::{Error, Result};
use crate::sync::Mutex;

/// This many of a stream's first bytes are kept, as they hold the index and are read again by each demuxer that is
/// tried.
pub(super) const KEPT_AT_START: usize = 40 << 20;
/// This many of a stream's latest bytes are kept, as a demuxer steps back within a fragment's header.
const KEPT_AT_END: usize = 4 << 20;

/// The bytes of a video: a file, memory, any reader, or a URL. Clones share it, and each is read from the start, which
/// a stream can do only while it [keeps those bytes](Self::stream).
///
/// ```no_run
/// use cuda_video::decode::{Demuxer, Input};
///
/// let piped = Demuxer::new(Input::stream(std::io::stdin()), None)?;
/// let in_memory = Demuxer::new(Input::bytes(std::fs::read("clip.mp4")?), None)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Input {
    source: Arc<Mutex<Box<dyn Source>>>,
    is_seekable: bool,
    /// Whether the input is live: opening reads as few packets as it can, and nothing is read twice.
    pub(super) is_live: bool,
    /// The URL, if the input is one. libavformat then fetches the bytes itself.
    pub(super) address: Option<Arc<Address>>,
}

trait Source: Send {
    fn read_at(&mut self, position: u64, bytes: &mut [u8]) -> io::Result<usize>;

    fn len(&mut self) -> io::Result<u64>;

    /// Stops adding to the bytes that are kept from a stream's start.
    fn stop_keeping(&mut self) {}
}

impl Input {
    /// The file of that name, which may be a pipe. A name is never taken for a URL.
    ///
    /// # Errors
    ///
    /// [`Io`](crate::ErrorKind::Io) if the file cannot be opened.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let opened = File::open(path).and_then(|file| Ok((file.metadata()?.is_file(), file)));
        match opened.map_err(Error::of_input)? {
            #[cfg(unix)]
            (true, file) => Ok(Self::of(Box::new(file), true)),
            #[cfg(not(unix))]
            (true, file) => Ok(Self::seekable(file)),
            (false, pipe) => Ok(Self::stream(pipe)),
        }
    }

    /// A file's contents, in memory.
    pub fn bytes(bytes: impl AsRef<[u8]> + Send + 'static) -> Self {
        Self::seekable(Cursor::new(bytes))
    }

    /// All that `reader` holds, from its start.
    pub fn seekable(reader: impl Read + Seek + Send + 'static) -> Self {
        Self::of(Box::new(Seekable { reader, position: None }), true)
    }

    /// What `reader` yields from now on. Its container must not need to go back, as an MP4 file does whose
    /// index follows more than 40 MiB of video.
    pub fn stream(reader: impl Read + Send + 'static) -> Self {
        let stream = Stream {
            reader,
            start: Vec::new(),
            room: KEPT_AT_START,
            latest: VecDeque::new(),
            end: 0,
        };
        Self::of(Box::new(stream), false)
    }

    /// The live stream at `url`, to which each [`Demuxer`](crate::decode::Demuxer) makes a connection of its own.
    /// Opening the connection, and then each packet, may take `timeout`. A failure ends the connection; use
    /// [`Cameras`](crate::decode::Cameras) to reconnect.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `timeout` is zero, and
    /// [`Unsupported`](crate::ErrorKind::Unsupported) without the `ffmpeg` feature.
    pub fn url(url: &Url, transport: Transport, timeout: Duration) -> Result<Self> {
        if timeout.is_zero() {
            return Err(Error::invalid("a URL's time limit may not be zero"));
        }
        let address =
            Address { url: url.clone(), transport, timeout, is_cancelled: Arc::default() };
        Url::require_support().map(|()| Self::at(address))
    }

    pub(crate) fn at(address: Address) -> Self {
        Self { address: Some(Arc::new(address)), ..Self::stream(io::empty()) }
    }

    pub(crate) fn live(self) -> Self {
        Self { is_live: true, ..self }
    }

    fn of(source: Box<dyn Source>, is_seekable: bool) -> Self {
        Self { source: Arc::new(Mutex::new(source)), is_seekable, is_live: false, address: None }
    }

    /// Call this once a demuxer has been opened: a live input then stops keeping its first bytes.
    pub(super) fn note_opened(&self) {
        if self.is_live {
            self.source.lock().stop_keeping();
        }
    }

    /// Whether it is anything but a [stream](Self::stream) or a URL, and so can be [indexed](crate::decode::Video).
    pub fn is_seekable(&self) -> bool {
        self.is_seekable
    }

    pub(super) fn len(&self) -> io::Result<u64> {
        self.source.lock().len()
    }

    /// Another reader of the same bytes, at their start.
    pub(super) fn cursor(&self) -> InputCursor {
        InputCursor { input: self.clone(), position: 0 }
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Input").field("is_seekable", &self.is_seekable).finish_non_exhaustive()
    }
}

/// A position in an [`Input`]. Seeking only moves the position, so if a stream cannot go back, the next read fails.
pub(super) struct InputCursor {
    input: Input,
    position: u64,
}

impl Read for InputCursor {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let count = loop {
            match self.input.source.lock().read_at(self.position, bytes) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                outcome => break outcome?,
            }
        };
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for InputCursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(distance) => self.position.checked_add_signed(distance),
            SeekFrom::End(distance) => self.input.source.lock().len()?.checked_add_signed(distance),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// Positioned reads take one system call and not two, which helps indexing, as that reads a little here and there.
#[cfg(unix)]
impl Source for File {
    fn read_at(&mut self, position: u64, bytes: &mut [u8]) -> io::Result<usize> {
        match std::os::unix::fs::FileExt::read_at(self, bytes, position) {
            Err(error) if is_out_of_reach(&error) => Ok(0),
            outcome => outcome,
        }
    }

    fn len(&mut self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }
}

/// A damaged index may point further than any file can reach.
fn is_out_of_reach(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::InvalidInput
}

struct Seekable<R> {
    reader: R,
    /// The reader's position, if it is known.
    position: Option<u64>,
}

impl<R: Read + Seek + Send> Source for Seekable<R> {
    fn read_at(&mut self, position: u64, bytes: &mut [u8]) -> io::Result<usize> {
        if self.position.take() != Some(position) {
            match self.reader.seek(SeekFrom::Start(position)) {
                Err(error) if is_out_of_reach(&error) => return Ok(0),
                outcome => outcome?,
            };
        }
        self.reader.read(bytes).inspect(|&count| self.position = Some(position + count as u64))
    }

    fn len(&mut self) -> io::Result<u64> {
        self.position = None;
        self.reader.seek(SeekFrom::End(0))
    }
}

struct Stream<R> {
    reader: R,
    start: Vec<u8>,
    /// How long `start` may grow.
    room: usize,
    /// The bytes just before `end`, once `start` is full.
    latest: VecDeque<u8>,
    /// How many bytes the reader has given.
    end: u64,
}

impl<R: Read + Send> Source for Stream<R> {
    fn read_at(&mut self, position: u64, bytes: &mut [u8]) -> io::Result<usize> {
        while position >= self.end {
            let count = self.reader.read(bytes)?;
            if count == 0 {
                return Ok(0);
            }
            let (early, late) = bytes[..count].split_at(count.min(self.room - self.start.len()));
            self.start.extend(early);
            self.latest.drain(..self.latest.len().saturating_sub(KEPT_AT_END));
            self.latest.extend(late);
            self.end += count as u64;
        }
        if position < self.start.len() as u64 {
            return (&self.start[position as usize..]).read(bytes);
        }
        let Some(offset) = (self.latest.len() as u64).checked_sub(self.end - position) else {
            return Err(cannot_go_back());
        };
        let ((front, back), offset) = (self.latest.as_slices(), offset as usize);
        let mut kept =
            if offset < front.len() { &front[offset..] } else { &back[offset - front.len()..] };
        kept.read(bytes)
    }

    fn len(&mut self) -> io::Result<u64> {
        Err(cannot_go_back())
    }

    fn stop_keeping(&mut self) {
        self.room = self.start.len();
    }
}

pub(super) fn cannot_go_back() -> io::Error {
    let why = "its parts are not in the order in which they are needed, and a pipe cannot go back; \
               read it from a file";
    io::Error::new(io::ErrorKind::NotSeekable, why)
}
