//! libavformat, reading a [`Url`](crate::decode::Url) within a time limit.

use std::ffi::{CStr, CString, c_int, c_void};
use std::io;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use ffmpeg_sys_next as av;

use crate::demux::Parsed;
use crate::demux::url::{Address, Scheme, Transport};
use crate::libav::{self, Owned};
use crate::sync::Mutex;

/// How long closing may take to tell an RTSP server, which otherwise keeps the session for a minute.
const FAREWELL: Duration = Duration::from_millis(200);
/// The receive buffer of each UDP socket, so that a key frame's burst is not lost. The system may allow less.
const DATAGRAM_BYTES: &CStr = c"4194304";

/// A connection's time limit. Whenever libavformat waits, it asks this whether to give up.
pub(super) struct Limit {
    address: Address,
    state: Mutex<State>,
}

struct State {
    since: Instant,
    is_closing: bool,
    /// Why a wait was given up. libavformat may take that for the stream's end, and go on with what it has.
    failure: Option<io::ErrorKind>,
}

/// Connects to `address`. The returned limit must outlive the format context.
pub(super) fn open(address: &Address) -> Parsed<(Owned<av::AVFormatContext>, Arc<Limit>)> {
    let state = State { since: Instant::now(), is_closing: false, failure: None };
    let limit = Arc::new(Limit { address: address.clone(), state: Mutex::new(state) });
    let text = |text| CString::new(text).expect("a URL has no control characters");
    // An empty fragment is not sent. It keeps libavformat from taking a name that ends in .jpg for a file's.
    let fragment = if address.url.scheme == Scheme::Http { "#" } else { "" };
    let url = text(address.url.revealed() + fragment);
    // Without this, libavformat takes datagrams on every interface, whichever the URL names.
    let interface = text(address.url.unicast_host().to_owned());
    // No playlist is among the demuxers, so a server cannot make us open a file.
    let (protocols, demuxers, own): (_, _, &[_]) = match address.url.scheme {
        Scheme::Rtsp => {
            let transport = if address.transport == Transport::Udp { c"udp" } else { c"tcp" };
            let own = &[
                (c"rtsp_transport", transport),
                (c"allowed_media_types", c"video"),
                (c"buffer_size", DATAGRAM_BYTES),
            ];
            (c"rtp,tcp,udp", c"rtsp", &{ *own })
        }
        Scheme::Tcp => (c"tcp", c"mpegts", &[]),
        Scheme::Udp => (
            c"udp",
            c"mpegts",
            &[
                (c"buffer_size", DATAGRAM_BYTES),
                (c"overrun_nonfatal", c"1"),
                (c"localaddr", &interface),
            ],
        ),
        Scheme::Http => (c"http,tcp", c"mpjpeg,mjpeg,mpegts", &[]),
    };
    let mut options = ptr::null_mut();
    // SAFETY: the dictionary copies its strings, and is freed here. A failed `avformat_open_input` frees the context.
    unsafe {
        let mut format = av::avformat_alloc_context();
        let context = format.as_mut().ok_or_else(libav::no_memory)?;
        context.interrupt_callback = av::AVIOInterruptCB {
            callback: Some(should_stop),
            opaque: Arc::as_ptr(&limit).cast_mut().cast(),
        };
        let all = [(c"protocol_whitelist", protocols), (c"format_whitelist", demuxers)].into_iter();
        let mut set = all
            .chain(own.iter().copied())
            .map(|(key, value)| av::av_dict_set(&mut options, key.as_ptr(), value.as_ptr(), 0));
        let status = match set.find(|&status| status < 0) {
            // `av_find_input_format` finds no demuxer for a list of several names, and then the contents decide.
            None => av::avformat_open_input(
                &mut format,
                url.as_ptr(),
                av::av_find_input_format(demuxers.as_ptr()),
                &mut options,
            ),
            Some(failure) => failure,
        };
        av::av_dict_free(&mut options);
        let format = Owned::new(format, av::avformat_close_input);
        let refusal = match address.url.scheme {
            // That is how the lists above refuse another format, or a redirection to TLS.
            Scheme::Http if status == av::AVERROR(av::EINVAL) => {
                "it is not Motion JPEG or MPEG-TS over plain HTTP"
            }
            _ => "it is not a stream that can be read",
        };
        libav::check(limit.explain(status)?, refusal)?;
        Ok((format?, limit))
    }
}

impl Limit {
    /// Restarts the time limit.
    pub(super) fn restart(&self) {
        self.state.lock().since = Instant::now();
    }

    /// Switches to the short time limit for closing, [`FAREWELL`].
    pub(super) fn close(&self) {
        *self.state.lock() = State { since: Instant::now(), is_closing: true, failure: None };
    }

    /// Gives back a call's status, unless that was the network's failure.
    pub(super) fn explain(&self, status: c_int) -> io::Result<c_int> {
        /// FFmpeg's own codes are four letters, and lie far below the system's.
        const LOWEST_ERRNO: c_int = -4096;
        let (kind, why) = match (self.state.lock().failure, status) {
            (Some(io::ErrorKind::TimedOut), _) => {
                (io::ErrorKind::TimedOut, format!("no video came for {:?}", self.address.timeout))
            }
            (Some(kind), _) => (kind, "it was removed".to_owned()),
            (_, av::AVERROR_HTTP_UNAUTHORIZED | av::AVERROR_HTTP_FORBIDDEN) => (
                io::ErrorKind::PermissionDenied,
                "the server refused the user's name or password".to_owned(),
            ),
            (_, av::AVERROR_HTTP_NOT_FOUND) => {
                (io::ErrorKind::NotFound, "the server has no such stream".to_owned())
            }
            // libavformat gives these two codes for reasons of its own, so the system's words for them mislead.
            _ if status == av::AVERROR(av::EIO) => (
                io::ErrorKind::Other,
                "the connection failed, or ended with no more video".to_owned(),
            ),
            (_, LOWEST_ERRNO..0) if ![libav::AGAIN, av::AVERROR(av::EINVAL)].contains(&status) => {
                return Err(io::Error::from_raw_os_error(-status));
            }
            _ => return Ok(status),
        };
        Err(io::Error::new(kind, why))
    }
}

unsafe extern "C" fn should_stop(limit: *mut c_void) -> c_int {
    // SAFETY: libavformat passes the limit that it was given, which outlives it.
    let Limit { address, state } = unsafe { &*limit.cast::<Limit>() };
    let state = &mut *state.lock();
    if state.since.elapsed() >= if state.is_closing { FAREWELL } else { address.timeout } {
        state.failure.get_or_insert(io::ErrorKind::TimedOut);
    } else if address.is_cancelled.load(Relaxed) && !state.is_closing {
        state.failure.get_or_insert(io::ErrorKind::ConnectionAborted);
    }
    state.failure.is_some().into()
}
