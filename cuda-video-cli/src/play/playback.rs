//! Which frame is on show. A thread reads a few ahead.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender, TryRecvError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use cuda_video::Frame;

use super::clock::Clock;
use crate::files::{DEFAULT_RATE, Ratio, Shot, Shots};

const FRAMES_AHEAD: usize = 4;
/// How soon to look again for a frame that is due but has not been read.
const RETRY: Duration = Duration::from_millis(2);

/// What was read, after how many seeks. None is the clip's end.
type Message = (u64, Option<Result<Shot>>);

/// What is to happen next.
pub(super) enum Cue {
    WakeAt(Instant),
    /// Nothing, until the viewer acts.
    Rest,
    End,
}

pub(super) struct Playback {
    messages: Receiver<Message>,
    seeks: Sender<Duration>,
    seek_count: u64,
    pub(super) clock: Clock,
    pub(super) current: Option<Arc<Frame>>,
    /// What follows it, once that has been read. None within is the end.
    next: Option<Option<Shot>>,
    /// Where play is to go on from, until a frame from there has come. That is shown at once.
    target: Option<Duration>,
    /// Whether a frame has ever followed another, as none does in a still picture.
    has_moved: bool,
    /// Whether the current frame has yet to be drawn, and whether the clock waits for that.
    pub(super) is_fresh: bool,
    is_starting: bool,
    /// Why the frames ended early.
    pub(super) outcome: Result<()>,
}

impl Playback {
    pub(super) fn new(shots: Shots, rate: Option<Ratio>) -> Self {
        let ((sender, messages), (seeks, asked)) =
            (mpsc::sync_channel(FRAMES_AHEAD), mpsc::channel());
        thread::spawn(move || read(shots, &asked, &sender));
        Self {
            messages,
            seeks,
            seek_count: 0,
            clock: Clock::new(rate.unwrap_or(DEFAULT_RATE)),
            current: None,
            next: None,
            target: Some(Duration::ZERO),
            has_moved: false,
            is_fresh: false,
            is_starting: false,
            outcome: Ok(()),
        }
    }

    /// Goes so many seconds on, or back.
    pub(super) fn seek(&mut self, seconds: i8) {
        let (from, step) = (
            self.target.unwrap_or(self.clock.time()),
            Duration::from_secs(seconds.unsigned_abs().into()),
        );
        let target =
            if seconds < 0 { from.saturating_sub(step) } else { from.saturating_add(step) };
        if self.seeks.send(target).is_ok() {
            (self.target, self.next, self.outcome) = (Some(target), None, Ok(()));
            self.seek_count += 1;
        }
    }

    /// The current frame has been drawn. The first also compiles a kernel, which is no part of the clip's time.
    pub(super) fn note_drawn(&mut self) {
        self.is_fresh = false;
        if std::mem::take(&mut self.is_starting) {
            self.clock.restart(self.clock.time());
        }
    }

    /// Takes the frames that are due; if drawing is too slow, all but the last of them are skipped.
    pub(super) fn catch_up(&mut self) -> Cue {
        loop {
            let Some(next) = self.next.take().or_else(|| self.receive()) else {
                return Cue::WakeAt(Instant::now() + RETRY);
            };
            let (is_first, is_jump) = (self.current.is_none(), self.target.take().is_some());
            let due = self.clock.due(next.as_ref().map(|shot| shot.time));
            match next {
                Some(Shot { frame, time })
                    if is_jump || due.is_some_and(|due| due <= Instant::now()) =>
                {
                    (self.current, self.is_fresh) = (Some(frame), true);
                    self.has_moved |= !is_jump;
                    if is_jump {
                        self.clock.restart(time);
                        self.is_starting = is_first;
                        return Cue::WakeAt(Instant::now());
                    }
                    self.clock.advance(time);
                }
                waiting => {
                    let is_still = waiting.is_none() && !is_first && !self.has_moved;
                    self.next = Some(waiting);
                    return match due.filter(|_| !is_still) {
                        None => Cue::Rest,
                        Some(due) if due > Instant::now() => Cue::WakeAt(due),
                        Some(_) if matches!(self.next, Some(None)) => Cue::End,
                        Some(_) => continue,
                    };
                }
            }
        }
    }

    fn receive(&mut self) -> Option<Option<Shot>> {
        loop {
            match self.messages.try_recv() {
                Ok((seeks, _)) if seeks < self.seek_count => {}
                Ok((_, Some(Ok(shot)))) => return Some(Some(shot)),
                // The last good frame still has its time.
                Ok((_, Some(Err(error)))) => {
                    self.outcome = Err(error);
                    return Some(None);
                }
                Ok((_, None)) | Err(TryRecvError::Disconnected) => return Some(None),
                Err(TryRecvError::Empty) => return None,
            }
        }
    }
}

/// After the last frame it waits, as the viewer may still go back.
fn read(mut shots: Shots, seeks: &Receiver<Duration>, to: &SyncSender<Message>) {
    let (mut count, mut has_ended) = (0, false);
    loop {
        let awaited = if has_ended { seeks.recv().ok() } else { None };
        if has_ended && awaited.is_none() {
            return;
        }
        let target = awaited.into_iter().chain(seeks.try_iter()).inspect(|_| count += 1).last();
        let shot = match target.map_or(Ok(()), |time| shots.seek(time)) {
            Ok(()) => shots.next(),
            Err(error) => Some(Err(error)),
        };
        has_ended = !matches!(shot, Some(Ok(_)));
        if to.send((count, shot)).is_err() {
            return;
        }
    }
}
