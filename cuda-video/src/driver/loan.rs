//! Taking back memory from another library, which may return it at a moment when its stream cannot be used.

use std::mem::ManuallyDrop;
use std::thread;

use super::{RETRY_INTERVAL, Stream};
use crate::error::log;
use crate::{Error, ErrorKind, Result};

impl Stream {
    /// Ends another library's use of `lent`: calls `fence`, which orders later uses after that library's work, and then
    /// drops `lent`. This is for deleters and release callbacks, which have nobody to give an error to.
    ///
    /// If `fence` fails, as it does while the stream is being captured into a graph, this returns at once. A thread then
    /// keeps `lent` and the stream, and tries every millisecond until it succeeds or the context is lost.
    pub fn end_loan<T: Send + 'static>(
        &self,
        mut lent: T,
        fence: fn(&mut T, &Stream) -> Result<()>,
    ) {
        let is_over = move |lent: &mut T, stream: &Stream| {
            let is_final =
                |error: Error| matches!(error.kind(), ErrorKind::DeviceLost | ErrorKind::Closed);
            fence(lent, stream).err().is_none_or(is_final)
        };
        if is_over(&mut lent, self) {
            return;
        }
        // The other library's work may go on, so `lent` is leaked if the thread cannot start.
        let (mut lent, stream) = (ManuallyDrop::new(lent), self.clone());
        let retry = move || {
            while !is_over(&mut lent, &stream) {
                thread::sleep(RETRY_INTERVAL);
            }
            drop(ManuallyDrop::into_inner(lent));
        };
        let started = thread::Builder::new().name("cuda-video-loan".into()).spawn(retry);
        log(started.map(drop).map_err(|error| Error::io("start a thread", error)));
    }
}
