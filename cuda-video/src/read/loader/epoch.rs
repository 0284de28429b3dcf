//! One pass of a loader. Its threads take the batches in turn, and each hands over its own.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{fmt, iter, mem, panic};

use super::{ClipBatch, LoadError, Shared};
use crate::{Error, Result};

type Item = Result<ClipBatch, LoadError>;

/// What a thread hands over of one batch.
struct Part {
    items: Vec<Item>,
    /// Whether the turn then passes to the next thread.
    is_last: bool,
}

/// The batches of one pass over a [`Loader`](super::Loader)'s videos.
///
/// A video that fails is an error, which comes just before the batch that lacks it. Keep iterating to skip that video.
/// Dropping this waits for the batches that are being decoded.
pub struct Epoch {
    /// The loading threads, in rotation: the one at the front has the next batch.
    threads: VecDeque<(Receiver<Part>, JoinHandle<()>)>,
    ready: VecDeque<Item>,
    is_dropped: Arc<AtomicBool>,
}

impl Epoch {
    pub(super) fn start(loader: &Arc<Shared>, number: u64) -> Result<Self> {
        let order: Arc<[usize]> = loader.options.order(loader.videos, number).into();
        let mut epoch =
            Self { threads: VecDeque::new(), ready: VecDeque::new(), is_dropped: Arc::default() };
        for first in 0..loader.batches_ahead {
            let (loader, order, is_dropped) =
                (Arc::clone(loader), Arc::clone(&order), Arc::clone(&epoch.is_dropped));
            let (sender, receiver) = mpsc::sync_channel(0);
            let work = move || {
                let mut stand_ins =
                    order.iter().copied().take_while(|_| !is_dropped.load(Relaxed)).peekable();
                for videos in order
                    .chunks(loader.options.tensor.batch)
                    .skip(first)
                    .step_by(loader.batches_ahead)
                {
                    let videos = videos.iter().copied().take_while(|_| !is_dropped.load(Relaxed));
                    let mut items = loader.load(videos, number);
                    // Other shards have a batch here, so the first good video stands in for one that is all bad. The
                    // errors go first, as the search may be long and the caller may stop at them.
                    if loader.options.drop_last && items.iter().all(Result::is_err) {
                        let Ok(()) =
                            sender.send(Part { items: mem::take(&mut items), is_last: false })
                        else {
                            return;
                        };
                        while items.is_empty()
                            && let Some(&video) = stand_ins.peek()
                        {
                            match loader.load(iter::once(video), number).pop().filter(Result::is_ok)
                            {
                                Some(batch) => items.push(batch),
                                None => drop(stand_ins.next()),
                            }
                        }
                    }
                    let Ok(()) = sender.send(Part { items, is_last: true }) else { return };
                }
            };
            let thread = thread::Builder::new().name("cuda-video-load".into()).spawn(work);
            let thread = thread.map_err(|error| Error::io("start a thread to load", error))?;
            epoch.threads.push_back((receiver, thread));
        }
        Ok(epoch)
    }

    /// Sleeps until [`next`](Self::next) can return without blocking, or for about `timeout`. Returns whether it can.
    pub fn wait(&mut self, timeout: Duration) -> bool {
        while self.ready.is_empty() {
            let Some((receiver, _)) = self.threads.front() else { break };
            match receiver.recv_timeout(timeout) {
                Ok(Part { items, is_last }) => {
                    self.ready.extend(items);
                    self.threads.rotate_left(is_last.into());
                }
                Err(RecvTimeoutError::Timeout) => return false,
                // A panic in the caller's `open` goes on in the caller's thread.
                Err(RecvTimeoutError::Disconnected) => {
                    let ending = self.threads.pop_front().map(|(_, thread)| thread.join());
                    ending.transpose().unwrap_or_else(|panic| panic::resume_unwind(panic));
                }
            }
        }
        true
    }
}

impl Iterator for Epoch {
    type Item = Item;

    fn next(&mut self) -> Option<Item> {
        self.wait(Duration::MAX);
        self.ready.pop_front()
    }
}

impl std::iter::FusedIterator for Epoch {}

/// The threads are joined, as none may be inside the driver when the process exits.
impl Drop for Epoch {
    fn drop(&mut self) {
        self.is_dropped.store(true, Relaxed);
        let threads: Vec<_> = self.threads.drain(..).map(|(_, thread)| thread).collect();
        threads.into_iter().for_each(|thread| drop(thread.join()));
    }
}

impl fmt::Debug for Epoch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Epoch").finish_non_exhaustive()
    }
}
