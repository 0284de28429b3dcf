//! A set of live sources, and their newest frames.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use super::source::LiveSource;
use super::status::SourceStatus;
use super::watch::{Board, Place, Switch, Watch};
use crate::read::Reader;
use crate::sync::Mutex;
use crate::{ConvertOptions, Error, Mapping, ReadOnlyFrame, Result, Stream, Tensor};

type Thread = (Arc<Switch>, thread::JoinHandle<()>);

/// Names a source in its set. IDs count from 0 in the order of adding, and are never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceId(pub u64);

/// A source's newest frame.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LiveFrame {
    /// The source that the frame came from.
    pub source: SourceId,
    /// The frame. Its [timestamp](crate::Frame::timestamp) is the stream's, which may start again with each connection.
    pub frame: ReadOnlyFrame,
    /// When the last byte of the frame's packet was read.
    pub arrival: Instant,
    /// Whether no earlier call has returned this frame.
    pub is_new: bool,
}

impl LiveFrame {
    /// The time since its [arrival](Self::arrival).
    pub fn age(&self) -> Duration {
        self.arrival.elapsed()
    }
}

/// Which sources' newest frames a call gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Which {
    /// Every source that has ever given a frame. A failed source keeps its last frame, which grows old.
    All,
    /// Only the sources whose newest frame no earlier call has returned.
    New,
}

/// Live sources, each decoded as it comes. Only the newest frame of each is kept, so a slow reader misses frames and
/// never falls behind. A source that fails is opened again, and no call waits for it.
///
/// Threads can share the set, and add and remove sources while it is read.
///
/// ```no_run
/// use std::time::Duration;
///
/// use cuda_video::decode::{Cameras, LiveSource, Reader, Which};
///
/// # let gpu = cuda_video::Context::primary(0)?;
/// let cameras = Cameras::new(&Reader::new(&gpu)?);
/// cameras.add(LiveSource::url("rtsp://admin:secret@10.0.0.5/stream")?)?;
/// while cameras.wait(Duration::from_secs(60)) {
///     for live in cameras.newest(Which::New) {
///         println!("{:?}: {}, {:?} old", live.source, live.frame.info(), live.age());
///     }
/// }
/// # Ok::<(), cuda_video::Error>(())
/// ```
pub struct Cameras {
    reader: Reader,
    board: Arc<Board>,
    /// Each source's thread, including the threads of removed sources that have yet to end.
    threads: Mutex<BTreeMap<SourceId, Thread>>,
    added: AtomicU64,
    reads: AtomicU64,
}

impl Cameras {
    /// An empty set, which takes its decoders and memory from `reader`. Each source gets a decoder, even beyond the
    /// reader's budget.
    pub fn new(reader: &Reader) -> Self {
        let (board, threads, added, reads) = Default::default();
        Self { reader: reader.clone(), board, threads, added, reads }
    }

    /// Starts a source, and returns at once.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the source's `timeout` or `longest_pause` is zero, and
    /// [`Io`](crate::ErrorKind::Io) if its thread cannot be started. A failure to connect shows in
    /// [`status`](Self::status) instead.
    pub fn add(&self, source: LiveSource) -> Result<SourceId> {
        if source.options.timeout.is_zero() || source.options.longest_pause.is_zero() {
            return Err(Error::invalid(
                "a source's time limit and its longest pause may not be zero",
            ));
        }
        let id = SourceId(self.added.fetch_add(1, Relaxed));
        let gpu = Mutex::new(Some((self.reader.clone(), None)));
        let switch = Arc::new(Switch { is_removed: Arc::default(), gpu });
        let watch =
            Watch { id, source, board: Arc::clone(&self.board), switch: Arc::clone(&switch) };
        // The lock keeps `remove` from finding the place without the thread.
        let mut threads = self.threads.lock();
        threads.retain(|_, (_, thread)| !thread.is_finished());
        self.board.places.lock().insert(id, Place::default());
        let spawned = thread::Builder::new().name("cuda-video-live".into()).spawn(|| watch.run());
        let thread = spawned.map_err(|error| {
            self.board.places.lock().remove(&id);
            Error::io("start a source's thread", error)
        })?;
        threads.insert(id, (switch, thread));
        Ok(id)
    }

    /// Stops a source without waiting for it, and returns whether it was in the set. Frames that you hold stay valid.
    pub fn remove(&self, id: SourceId) -> bool {
        let switch =
            self.threads.lock().get(&id).inspect(|it| stop(it)).map(|it| Arc::clone(&it.0));
        // The thread may block for ever in the caller's own reader, so its decoder is freed here.
        if let Some(mut gpu) = switch.as_ref().and_then(|it| it.gpu.try_lock()) {
            *gpu = None;
        }
        let place = self.board.places.lock().remove(&id);
        place.is_some()
    }

    /// Each source's state and counts.
    pub fn status(&self) -> BTreeMap<SourceId, SourceStatus> {
        self.board.places.lock().iter().map(|(&id, place)| (id, place.status.clone())).collect()
    }

    /// Sleeps until some source has a [new](Which::New) frame, or for `timeout`. Returns whether one has.
    pub fn wait(&self, timeout: Duration) -> bool {
        let has_none =
            |places: &mut BTreeMap<_, Place>| !places.values().any(|it| is_wanted(it, Which::New));
        let waited =
            self.board.changed.wait_timeout_while(self.board.places.lock(), timeout, has_none);
        !waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()
    }

    /// The sources' newest frames, in the order of their adding. It never waits.
    pub fn newest(&self, which: Which) -> Vec<LiveFrame> {
        self.take(which, usize::MAX)
    }

    /// Queues the conversion of the [`newest`](Self::newest) frames into the first pictures of `tensor`, and returns
    /// each frame with its mapping. If there are more frames than the tensor holds, the sources take turns.
    ///
    /// # Errors
    ///
    /// As [`Converter::convert_to_tensor`](crate::Converter::convert_to_tensor). Frames that were new then stay so.
    pub fn newest_into(
        &self,
        which: Which,
        stream: &Stream,
        tensor: &mut Tensor,
        options: &ConvertOptions,
    ) -> Result<Vec<(LiveFrame, Mapping)>> {
        let frames = self.take(which, tensor.info().batch);
        let sources = frames.iter().map(|live| &live.frame);
        let mappings = self
            .reader
            .workers
            .converter
            .convert_to_tensor(stream, sources, tensor, options)
            .inspect_err(|_| self.put_back(&frames))?;
        Ok(frames.into_iter().zip(mappings).collect())
    }

    /// Marks frames that were taken as new, but never returned, as new again. Their sources have still had their turn,
    /// so that one whose frames always fail holds up no others.
    fn put_back(&self, frames: &[LiveFrame]) {
        let mut places = self.board.places.lock();
        for live in frames.iter().filter(|it| it.is_new) {
            let Some(Place { newest: Some(newest), status, .. }) = places.get_mut(&live.source)
            else {
                continue;
            };
            match std::ptr::eq(&*newest.frame, &*live.frame) {
                true => newest.is_new = true,
                false => status.dropped += 1,
            }
        }
        self.board.changed.notify_all();
    }

    /// The newest frames of up to `most` sources, preferring the sources that were read the longest ago.
    fn take(&self, which: Which, most: usize) -> Vec<LiveFrame> {
        let (mut places, now) = (self.board.places.lock(), self.reads.fetch_add(1, Relaxed) + 1);
        let mut wanted: Vec<_> = places.iter_mut().filter(|it| is_wanted(it.1, which)).collect();
        wanted.sort_by_key(|it| it.1.last_read);
        wanted.truncate(most);
        wanted.sort_by_key(|it| *it.0);
        let read = |(_, place): (_, &mut Place)| {
            place.last_read = now;
            let newest = place.newest.as_mut()?;
            Some(LiveFrame { is_new: std::mem::take(&mut newest.is_new), ..newest.clone() })
        };
        wanted.into_iter().filter_map(read).collect()
    }
}

fn is_wanted(place: &Place, which: Which) -> bool {
    place.newest.as_ref().is_some_and(|newest| newest.is_new || which == Which::All)
}

fn stop((switch, thread): &Thread) {
    switch.is_removed.store(true, SeqCst);
    thread.thread().unpark();
}

/// Dropping the set waits for pictures that are being decoded, but never for a source's connection.
impl Drop for Cameras {
    fn drop(&mut self) {
        let threads = self.threads.get_mut();
        threads.values().for_each(stop);
        threads.values().for_each(|(switch, _)| *switch.gpu.lock() = None);
        // The threads share the board, and the last to end must have no frames to free.
        let places = std::mem::take(&mut *self.board.places.lock());
        drop(places);
    }
}

impl fmt::Debug for Cameras {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.status()).finish()
    }
}
