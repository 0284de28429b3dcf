//! Which frame is on show. A thread reads a few ahead.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use cuda_video::{Ratio, ReadOnlyFrame};

use super::clock::Clock;
use crate::files::{DEFAULT_RATE, Seek, Shot, Shots};

const FRAMES_AHEAD: usize = 4;
/// How soon to look again for a frame that is due but has not been read.
const RETRY: Duration = Duration::from_millis(2);

/// What the reading thread says.
enum Message {
    Shot(Shot),
    /// The end of the frames, with the error if they ended early.
    End(Result<()>),
    /// The answer to a seek: whether the frames that follow are from its target. A pipe's frames go on as before.
    Sought(bool),
}

/// What is to happen next.
pub(super) enum Cue {
    WakeAt(Instant),
    /// Nothing, until the viewer acts.
    Rest,
    End,
}

pub(super) struct Playback {
    messages: Receiver<Message>,
    seeks: Sender<Seek>,
    /// How many seeks have not been answered.
    unanswered: usize,
    pub(super) clock: Clock,
    pub(super) current: Option<ReadOnlyFrame>,
    upcoming: VecDeque<Shot>,
    /// Set once no frame follows those in `upcoming`.
    ending: Option<Result<()>>,
    /// Where play is to go on from, until a frame from there has come. That frame is shown at once.
    target: Option<Seek>,
    /// In a pipe, the frames before this time are passed over.
    not_before: Duration,
    /// Whether a frame has ever followed another, as none does in a still picture.
    has_moved: bool,
    /// Whether the current frame has yet to be drawn.
    pub(super) is_fresh: bool,
}

impl Playback {
    pub(super) fn new(shots: Shots, rate: Option<Ratio>) -> Self {
        let ((sender, messages), (seeks, asked)) =
            (mpsc::sync_channel(FRAMES_AHEAD), mpsc::channel());
        thread::spawn(move || read(shots, &asked, &sender));
        Self {
            messages,
            seeks,
            unanswered: 0,
            clock: Clock::new(rate.unwrap_or(DEFAULT_RATE)),
            current: None,
            upcoming: VecDeque::new(),
            ending: None,
            target: Some(Seek::On(Duration::ZERO)),
            not_before: Duration::ZERO,
            has_moved: false,
            is_fresh: false,
        }
    }

    /// Seeks forward by `seconds`, or back if that is negative.
    pub(super) fn seek(&mut self, seconds: i8) {
        let from =
            self.target.map_or(self.clock.time(), |(Seek::Back(time) | Seek::On(time))| time);
        let step = Duration::from_secs(seconds.unsigned_abs().into());
        let target = if seconds < 0 {
            Seek::Back(from.saturating_sub(step))
        } else {
            Seek::On(from.saturating_add(step))
        };
        if self.current.is_some() && self.seeks.send(target).is_ok() {
            (self.target, self.unanswered) = (Some(target), self.unanswered + 1);
        }
    }

    /// Records that the current frame has been drawn. Drawing the first also compiles a kernel, so the clock restarts
    /// after it.
    pub(super) fn note_drawn(&mut self) {
        if std::mem::take(&mut self.is_fresh) && !self.has_moved {
            self.clock.restart(self.clock.time());
        }
    }

    /// Why the frames ended early, if they did.
    pub(super) fn outcome(self) -> Result<()> {
        self.ending.unwrap_or(Ok(()))
    }

    /// Takes the frames that are due; if drawing is too slow, all but the last of them are skipped.
    pub(super) fn catch_up(&mut self) -> Cue {
        loop {
            if !self.receive() {
                return Cue::WakeAt(Instant::now() + RETRY);
            }
            let (is_jump, next) =
                (self.target.take().is_some(), self.upcoming.front().map(|shot| shot.time));
            let is_still = next.is_none() && self.current.is_some() && !self.has_moved && !is_jump;
            match self.clock.due(next).filter(|_| !is_still) {
                _ if is_jump && next.is_some() => {}
                None => return Cue::Rest,
                Some(due) if due > Instant::now() && !is_jump => return Cue::WakeAt(due),
                Some(_) => {}
            }
            let Some(Shot { frame, time }) = self.upcoming.pop_front() else { return Cue::End };
            self.has_moved |=
                self.current.replace(frame).is_some() && (!is_jump || time != self.clock.time());
            self.is_fresh = true;
            if is_jump {
                self.clock.restart(time);
                return Cue::WakeAt(Instant::now());
            }
            self.clock.advance(time);
        }
    }

    /// Takes the reading thread's messages. Returns whether it is known what follows the current frame.
    fn receive(&mut self) -> bool {
        while self.unanswered > 0 || (self.upcoming.is_empty() && self.ending.is_none()) {
            match self.messages.try_recv() {
                Err(mpsc::TryRecvError::Empty) => return false,
                Err(mpsc::TryRecvError::Disconnected) => {
                    (self.unanswered, self.ending) = (0, Some(Ok(())))
                }
                Ok(Message::Shot(shot)) => self.upcoming.push_back(shot),
                Ok(Message::End(ending)) => self.ending = Some(ending),
                Ok(Message::Sought(has_jumped)) => {
                    self.unanswered -= 1;
                    match self.target {
                        _ if has_jumped => (self.upcoming, self.ending) = Default::default(),
                        Some(Seek::On(time)) => self.not_before = time,
                        _ => self.target = None,
                    }
                }
            }
            self.upcoming.retain(|shot| shot.time >= self.not_before);
        }
        true
    }
}

/// The reading thread's loop. After the last frame it waits, as the viewer may still go back.
fn read(mut shots: Shots, seeks: &Receiver<Seek>, to: &SyncSender<Message>) {
    let mut has_ended = false;
    loop {
        let message = match if has_ended { seeks.recv().ok() } else { seeks.try_recv().ok() } {
            Some(seek) => Message::Sought(shots.seek(seek)),
            None if has_ended => return,
            None => match shots.next() {
                Some(Ok(shot)) => Message::Shot(shot),
                ending => Message::End(ending.transpose().map(drop)),
            },
        };
        has_ended = match message {
            Message::Shot(_) | Message::Sought(true) => false,
            Message::End(_) => true,
            Message::Sought(false) => has_ended,
        };
        if to.send(message).is_err() {
            return;
        }
    }
}
