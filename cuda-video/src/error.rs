//! The one error type, sorted by what the caller can do about it.

use std::error::Error as StdError;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::{fmt, io};

/// The result of this crate's fallible calls.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, as far as it decides what to do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// NVIDIA's driver is not installed.
    NoDriver,
    /// Device or pinned memory ran out. Free some and try again.
    OutOfMemory,
    /// The driver, the device or this crate cannot do that.
    Unsupported,
    /// An argument is wrong, and nothing was done.
    InvalidArgument,
    /// A file or a compressed stream is malformed or cut off.
    InvalidData,
    /// The system refused a file, a socket or a thread. [`Error::io_kind`] says how.
    Io,
    /// Objects of different contexts were used together, and nothing was done.
    WrongContext,
    /// The other side has shut down.
    Closed,
    /// The time allowed ran out. Try again.
    TimedOut,
    /// The context has faulted, and all work in it fails from now on.
    DeviceLost,
    /// Any other error of the driver.
    Other,
}

/// An error. Its message names the cause and, if the driver failed, the call. Where the system or the driver's loader
/// failed, their own error is also its [`source`](std::error::Error::source), for you to downcast; the message has that
/// text too, so that it is whole when printed alone.
///
/// ```
/// use cuda_video::{ErrorKind, Format, VideoInfo};
///
/// let error = VideoInfo::new(Format::Nv12, 0, 0).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::InvalidArgument);
/// ```
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    driver_code: Option<u32>,
    message: String,
    /// It is never changed, so a panic cannot leave it broken.
    source: Option<Arc<AssertUnwindSafe<Box<dyn StdError + Send + Sync>>>>,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.source.as_deref().map(|source| &*source.0 as _)
    }
}

impl Error {
    /// An error of your own, as an [`Allocator`](crate::Allocator) may need.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, driver_code: None, message: message.into(), source: None }
    }

    /// The same error, with what caused it.
    pub fn with_source(self, source: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        Self { source: Some(Arc::new(AssertUnwindSafe(source.into()))), ..self }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidArgument, message)
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    /// The system's refusal of an `action`, such as "start a thread".
    pub(crate) fn io(action: impl fmt::Display, cause: io::Error) -> Self {
        Self::new(ErrorKind::Io, format!("cannot {action}: {cause}")).with_source(cause)
    }

    /// The failure of a video's file, socket or reader.
    #[cfg(feature = "decode")]
    pub(crate) fn of_input(cause: io::Error) -> Self {
        match cause.kind() {
            // On Unix, the second is how a socket says that its time limit ran out.
            io::ErrorKind::TimedOut | io::ErrorKind::WouldBlock => {
                Self::new(ErrorKind::TimedOut, format!("the time limit ran out: {cause}"))
            }
            _ => Self::new(ErrorKind::Io, cause.to_string()),
        }
        .with_source(cause)
    }

    pub(crate) fn with_driver_code(self, code: u32) -> Self {
        Self { driver_code: Some(code), ..self }
    }

    /// The same error, for a fallback that was tried because of `earlier`.
    #[cfg(feature = "decode")]
    pub(crate) fn after(self, earlier: &Self) -> Self {
        Self { message: format!("{earlier}; {}", self.message), ..self }
    }

    pub(crate) fn with_detail(self, detail: &str) -> Self {
        Self { message: format!("{}\n{detail}", self.message), ..self }
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The `CUresult` that the driver returned, if it was the driver that failed.
    pub fn driver_code(&self) -> Option<u32> {
        self.driver_code
    }

    /// How the system failed, if it did. It always has where the kind is [`ErrorKind::Io`].
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.source()?.downcast_ref().map(io::Error::kind)
    }
}

/// Reports an error that has no caller to go to, as in `Drop`.
pub(crate) fn log(result: Result<()>) {
    if let Err(error) = result {
        tracing::warn!(%error, "cleaning up failed");
    }
}
