//! Where a live source's packets come from, each time that it is opened.

use std::fmt;
use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use crate::decode::{Backend, Codec, Demuxer, Input, Packet, Recipe, Track, Transport, Url};
use crate::demux::Address;
use crate::demux::survey::Survey;
use crate::read::Damage;
use crate::{Error, Result, Tags};

/// How a live source is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LiveOptions {
    /// How long opening may take, and then each packet. Five seconds by default. The source is also opened again if its
    /// frames stop for that long, or if none that is undamaged comes for six times as long.
    pub timeout: Duration,
    /// The pause after a failure starts at a tenth of a second, and doubles up to this. Ten seconds by default.
    pub longest_pause: Duration,
    /// How RTSP carries the pictures. TCP by default.
    pub transport: Transport,
    /// What to do with damaged frames. By default they are skipped. With [`Damage::Fail`], the source is opened again.
    pub damage: Damage,
    /// The only backend to decode on. By default the GPU is used, and the CPU for what the GPU refuses.
    pub backend: Option<Backend>,
    /// Tags that override the stream's.
    pub tags: Tags,
}

impl Default for LiveOptions {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(5),
            longest_pause: Duration::from_secs(10),
            transport: Transport::Tcp,
            damage: Damage::Skip,
            backend: None,
            tags: Tags::default(),
        }
    }
}

/// A stream that can be opened again and again, for [`Cameras`](super::Cameras).
///
/// ```no_run
/// use std::time::Duration;
///
/// use cuda_video::decode::{LiveOptions, LiveSource};
///
/// let options = LiveOptions { timeout: Duration::from_secs(2), ..Default::default() };
/// let camera = LiveSource::url("rtsp://admin:secret@10.0.0.5/stream")?.with_options(options);
/// # Ok::<(), cuda_video::Error>(())
/// ```
pub struct LiveSource {
    /// None if the caller's own function opens the source.
    url: Option<Url>,
    open: Open,
    pub(super) options: LiveOptions,
}

/// Opens a connection. The flag is set once the source has been removed.
type Open = Box<dyn FnMut(&LiveOptions, &Arc<AtomicBool>) -> Result<Connection> + Send>;

/// A picture's data, and when it is to be shown.
type OwnPacket = (Vec<u8>, Option<Duration>);

/// One opening of a source.
pub(super) enum Connection {
    Demuxed(Box<Demuxer>),
    Packets {
        codec: Codec,
        packets: Box<dyn Iterator<Item = io::Result<OwnPacket>>>,
        current: Vec<u8>,
    },
}

impl LiveSource {
    /// The stream at a [`Url`]. Nothing is opened yet.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `url` does not parse, and
    /// [`Unsupported`](crate::ErrorKind::Unsupported) without the `ffmpeg` feature.
    pub fn url(url: &str) -> Result<Self> {
        let url: Url = url.parse()?;
        Url::require_support()?;
        let own = url.clone();
        let source = Self::new(move |options, is_removed| {
            let (LiveOptions { transport, timeout, .. }, is_cancelled) =
                (*options, Arc::clone(is_removed));
            Connection::of(Input::at(Address {
                url: own.clone(),
                transport,
                timeout,
                is_cancelled,
            }))
        });
        Ok(Self { url: Some(url), ..source })
    }

    /// Any container or bare stream that a [`Demuxer`] reads from a pipe.
    ///
    /// `open` is called on the source's own thread, at first and after each failure or end. It is given the
    /// [time limit](LiveOptions::timeout), which it and its reader must keep themselves, as a socket can.
    ///
    /// ```
    /// # use cuda_video::decode::LiveSource;
    /// use std::net::TcpStream;
    ///
    /// let camera = LiveSource::bytes(|timeout| {
    ///     let socket = TcpStream::connect_timeout(&([10, 0, 0, 5], 8888).into(), timeout)?;
    ///     socket.set_read_timeout(Some(timeout)).map(|()| socket)
    /// });
    /// ```
    pub fn bytes<R: Read + Send + 'static>(
        mut open: impl FnMut(Duration) -> io::Result<R> + Send + 'static,
    ) -> Self {
        Self::new(move |options, _| {
            Connection::of(Input::stream(open(options.timeout).map_err(Error::of_input)?))
        })
    }

    /// As [`bytes`](Self::bytes), for a transport that gives whole pictures. Each item is a picture's
    /// [data](Packet::data), and perhaps its timestamp. That saves latency, as no picture waits for the next one to
    /// show where it ends.
    pub fn packets<P: Iterator<Item = io::Result<(Vec<u8>, Option<Duration>)>> + 'static>(
        mut open: impl FnMut(Duration) -> io::Result<(Codec, P)> + Send + 'static,
    ) -> Self {
        Self::new(move |options, _| {
            let (codec, packets) = open(options.timeout).map_err(Error::of_input)?;
            Ok(Connection::Packets { codec, packets: Box::new(packets), current: Vec::new() })
        })
    }

    /// Replaces the source's options.
    #[must_use]
    pub fn with_options(self, options: LiveOptions) -> Self {
        Self { options, ..self }
    }

    fn new(
        open: impl FnMut(&LiveOptions, &Arc<AtomicBool>) -> Result<Connection> + Send + 'static,
    ) -> Self {
        Self { url: None, open: Box::new(open), options: LiveOptions::default() }
    }

    pub(super) fn open(&mut self, is_removed: &Arc<AtomicBool>) -> Result<Connection> {
        (self.open)(&self.options, is_removed)
    }
}

impl fmt::Debug for LiveSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LiveSource")
            .field("url", &self.url)
            .field("options", &self.options)
            .finish()
    }
}

impl Connection {
    fn of(input: Input) -> Result<Self> {
        Demuxer::new(input.live(), None).map(|demuxer| Self::Demuxed(Box::new(demuxer)))
    }

    /// The recipe for this connection's decoder, a survey for its packets, and its track if it has a container.
    pub(super) fn describe(
        &self,
        options: &LiveOptions,
    ) -> Result<(Recipe, Survey, Option<Track>)> {
        let LiveOptions { tags, backend, .. } = *options;
        Ok(match self {
            Self::Demuxed(it) => {
                (Recipe::for_track(it, tags, backend)?, Survey::new(it), Some(*it.track()))
            }
            &Self::Packets { codec, .. } => {
                (Recipe::new(codec, tags, backend), Survey::of_codec(codec), None)
            }
        })
    }

    pub(super) fn next_packet(&mut self) -> Result<Option<Packet<'_>>> {
        match self {
            Self::Demuxed(demuxer) => demuxer.next_packet(),
            Self::Packets { packets, current, .. } => {
                let Some((data, timestamp)) =
                    packets.next().transpose().map_err(Error::of_input)?
                else {
                    return Ok(None);
                };
                *current = data;
                Ok(Some(Packet::new(current, timestamp)))
            }
        }
    }
}
