//! Frames for other processes, with no copy. Needs the `share` feature and Unix.
//!
//! A [`Publisher`] offers frames on a socket, and each [`Subscriber`] maps them read-only. Either side
//! may die or stall without harm to the other. The project's `docs/sharing.md` has the protocol.
//!
//! ```
//! use cuda_video::share::{Publisher, Subscriber};
//! use cuda_video::{Format, Stream, VideoInfo};
//!
//! # let (gpu, folder) = (cuda_video::Context::emulated()?, tempfile::tempdir().unwrap());
//! # let path = folder.path().join("camera");
//! let mut publisher = Publisher::bind(&gpu, &path)?;
//! let mut subscriber = Subscriber::connect(&gpu, &path)?; // usually in another process
//!
//! let pool = publisher.pool(VideoInfo::new(Format::Gray8, 2, 1)?)?;
//! let mut frame = pool.acquire()?;
//! frame.upload(&Stream::new(&gpu)?, &[16, 235])?;
//! publisher.publish(frame)?;
//!
//! assert_eq!(*subscriber.receive()?.map_read()?, [16, 235]);
//! # Ok::<(), cuda_video::Error>(())
//! ```

mod listener;
mod message;
mod peers;
mod publisher;
mod socket;
mod subscriber;

pub use publisher::{Publisher, PublisherOptions};
pub use subscriber::{Received, Subscriber};

use crate::{Error, ErrorKind};

/// The error for when the other side has broken the protocol.
fn malformed(problem: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidData, format!("the other process sent {problem}"))
}

/// Names what was being done when the system failed.
fn failed<E: Into<std::io::Error>>(action: impl std::fmt::Display) -> impl FnOnce(E) -> Error {
    move |error| Error::io(action, error.into())
}
