//! A source's thread: it opens the source, decodes it until it fails, pauses, and starts again.

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Condvar};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::cameras::{LiveFrame, SourceId};
use super::feed::Feed;
use super::source::LiveSource;
use super::status::{SourceState, SourceStatus};
use crate::read::{Damage, Reader};
use crate::sync::Mutex;
use crate::{Error, ErrorKind, Frame, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// A connection is given up after this many time limits with no undamaged frame. It gets several, as its key frames may
/// be far apart.
const FRAMELESS_TIMEOUTS: u32 = 6;

/// What the threads leave for the reader.
#[derive(Default)]
pub(super) struct Board {
    pub(super) places: Mutex<BTreeMap<SourceId, Place>>,
    /// Notified when a source has a new frame.
    pub(super) changed: Condvar,
}

#[derive(Default)]
pub(super) struct Place {
    pub(super) newest: Option<LiveFrame>,
    pub(super) status: SourceStatus,
    /// The number of the call that last read this source, so that sources can take turns.
    pub(super) last_read: u64,
}

/// What a thread shares with the set, by which the set stops it.
pub(super) struct Switch {
    pub(super) is_removed: Arc<AtomicBool>,
    /// The thread's GPU resources, which it uses only under this lock. A read may block for ever, so the thread is
    /// never joined. Emptying this slot keeps the thread out of the driver, where it must not be when the process
    /// exits.
    pub(super) gpu: Mutex<Option<(Reader, Option<Feed>)>>,
}

pub(super) struct Watch {
    pub(super) id: SourceId,
    pub(super) source: LiveSource,
    pub(super) board: Arc<Board>,
    pub(super) switch: Arc<Switch>,
}

impl Watch {
    pub(super) fn run(mut self) {
        let error = panic::catch_unwind(AssertUnwindSafe(|| self.keep_playing()))
            .unwrap_or_else(|_| Error::new(ErrorKind::Other, "the source's thread panicked"));
        self.report(SourceState::Ended, Some(error));
        // The decoder is freed under the lock, so that dropping the set waits for that.
        *self.switch.gpu.lock() = None;
    }

    /// Plays the source, reopening it after each failure. Returns the error that ends it for good.
    fn keep_playing(&mut self) -> Error {
        let (options, mut pause) = (self.source.options, Duration::ZERO);
        loop {
            let mut played = None;
            let Err(error) = self.play(&mut played);
            let is_kept = self
                .with_gpu(|_, feed| {
                    *feed = None;
                    Ok(())
                })
                .is_ok();
            if !is_kept || error.kind() == ErrorKind::DeviceLost {
                return error;
            }
            pause = match error.io_kind() {
                // Cameras lock an account that is tried too often.
                Some(io::ErrorKind::PermissionDenied) => options.longest_pause,
                // A source that fails as soon as it plays has not recovered, so it must outlast the pause.
                _ if played.is_some_and(|(first, last)| last - first > pause) => FIRST_PAUSE,
                _ => pause.saturating_mul(2).max(FIRST_PAUSE),
            }
            .min(options.longest_pause);
            tracing::debug!("{:?} has failed, and is tried again in {pause:?}: {error}", self.id);
            self.report(SourceState::Waiting, Some(error));
            let since = Instant::now();
            while since.elapsed() < pause && !self.switch.is_removed.load(Relaxed) {
                thread::park_timeout(pause.saturating_sub(since.elapsed()));
            }
        }
    }

    /// Opens the source, and decodes it until that fails. `played` has the times of its first frame and its last.
    fn play(
        &mut self,
        played: &mut Option<(Instant, Instant)>,
    ) -> Result<std::convert::Infallible> {
        self.with_gpu(|_, _| Ok(()))?;
        self.report(SourceState::Connecting, None);
        let (options, mut connection) =
            (self.source.options, self.source.open(&self.switch.is_removed)?);
        self.with_gpu(|reader, feed| {
            Feed::new(reader, &connection, &options).map(|new| *feed = Some(new))
        })?;
        let mut last_sound_frame = Instant::now();
        loop {
            let packet = connection
                .next_packet()?
                .ok_or_else(|| Error::new(ErrorKind::Closed, "the stream ended"))?;
            let arrival = Instant::now();
            let take = |frame: Frame, its_arrival| {
                played.get_or_insert((arrival, arrival)).1 = arrival;
                if !frame.is_damaged() {
                    last_sound_frame = arrival;
                }
                self.post(frame, its_arrival)
            };
            self.with_gpu(|_, feed| {
                feed.as_mut().expect("it was just made").send(packet, arrival, take)
            })?;
            // Frames stop if the codec changes unannounced, as when an encoder is restarted behind a relay.
            let has_stopped = played.is_some_and(|(_, last)| arrival - last > options.timeout);
            if has_stopped
                || arrival - last_sound_frame > options.timeout.saturating_mul(FRAMELESS_TIMEOUTS)
            {
                return Err(Error::new(
                    ErrorKind::InvalidData,
                    "packets come, but yield no sound frame",
                ));
            }
        }
    }

    /// Runs `work` with the GPU resources locked. Fails once the source has been removed.
    fn with_gpu(&self, work: impl FnOnce(&Reader, &mut Option<Feed>) -> Result<()>) -> Result<()> {
        let outcome = self.switch.gpu.lock().as_mut().map(|(reader, feed)| work(reader, feed));
        // `Cameras::remove` cannot free the decoder while `work` holds the lock, so it is freed here.
        if self.switch.is_removed.load(SeqCst) {
            *self.switch.gpu.lock() = None;
        }
        outcome.unwrap_or_else(|| Err(Error::new(ErrorKind::Closed, "it was removed")))
    }

    fn post(&self, frame: Frame, arrival: Instant) -> Result<()> {
        let (is_damaged, damage) = (frame.is_damaged(), self.source.options.damage);
        let mut other =
            Some(LiveFrame { source: self.id, frame: frame.into(), arrival, is_new: true });
        if let Some(Place { newest, status, .. }) = self.board.places.lock().get_mut(&self.id) {
            status.reconnected +=
                u64::from(status.state != SourceState::Playing && status.decoded > 0);
            (status.state, status.decoded) = (SourceState::Playing, status.decoded + 1);
            status.damaged += u64::from(is_damaged);
            if !is_damaged || damage == Damage::Conceal {
                std::mem::swap(newest, &mut other);
                status.dropped += u64::from(other.as_ref().is_some_and(|older| older.is_new));
            }
        }
        self.board.changed.notify_all();
        // Dropping a frame may wait for the GPU, so the board is not held for that.
        drop(other);
        match is_damaged && damage == Damage::Fail {
            true => Err(Error::new(ErrorKind::InvalidData, "a frame is damaged")),
            false => Ok(()),
        }
    }

    fn report(&self, state: SourceState, error: Option<Error>) {
        if let Some(Place { status, .. }) = self.board.places.lock().get_mut(&self.id) {
            (status.state, status.error) = (state, error.or(status.error.take()));
        }
    }
}
