//! Carries steps from the workers to the thread that asked for them.

use std::any::Any;
use std::sync::{Condvar, PoisonError};
use std::{mem, panic};

use crate::read::decoding::Step;
use crate::sync::Mutex;

/// Each step has its run's ID.
pub(in crate::read) type Mail = Vec<(u64, Step)>;

pub(super) struct Mailbox {
    /// A worker waits if its frame would take the mailbox over this many bytes.
    pub(super) most_bytes: u64,
    state: Mutex<State>,
    posted: Condvar,
    emptied: Condvar,
}

#[derive(Default)]
struct State {
    mail: Mail,
    /// The bytes of the frames in `mail`, and of the frames that the receiver is still working on.
    bytes: u64,
    /// A worker's panic, such as one in the caller's own reader. It is resumed on the caller's thread.
    panic: Option<Box<dyn Any + Send>>,
    is_closed: bool,
}

impl Mailbox {
    pub(super) fn new(most_bytes: u64) -> Self {
        Self {
            most_bytes,
            state: Mutex::default(),
            posted: Condvar::new(),
            emptied: Condvar::new(),
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.state.lock().is_closed
    }

    pub(super) fn post(&self, id: u64, step: Step) {
        let bytes = bytes_of(&step);
        let is_full = |state: &mut State| {
            !state.is_closed && state.bytes.min(bytes) > 0 && state.bytes + bytes > self.most_bytes
        };
        let mut state = self
            .emptied
            .wait_while(self.state.lock(), is_full)
            .unwrap_or_else(PoisonError::into_inner);
        if !state.is_closed {
            state.bytes += bytes;
            state.mail.push((id, step));
            self.posted.notify_one();
        }
    }

    pub(super) fn post_panic(&self, panic: Box<dyn Any + Send>) {
        self.state.lock().panic.get_or_insert(panic);
        self.posted.notify_one();
    }

    /// Gives `receive` all the mail, after waiting for some if `wait`. The frames count against the limit until
    /// `receive` returns.
    pub(super) fn take(&self, wait: bool, receive: impl FnOnce(Mail)) {
        let is_awaited = |state: &mut State| wait && state.mail.is_empty() && state.panic.is_none();
        let mut state = self
            .posted
            .wait_while(self.state.lock(), is_awaited)
            .unwrap_or_else(PoisonError::into_inner);
        let (mail, bytes, panic) = (mem::take(&mut state.mail), state.bytes, state.panic.take());
        drop(state);
        if let Some(panic) = panic {
            panic::resume_unwind(panic);
        }
        receive(mail);
        self.state.lock().bytes -= bytes;
        self.emptied.notify_all();
    }

    /// Drops the mail, and all that is posted later.
    pub(super) fn close(&self) {
        let mut state = self.state.lock();
        let _mail = mem::take(&mut state.mail);
        state.is_closed = true;
        drop(state);
        self.emptied.notify_all();
    }
}

fn bytes_of(step: &Step) -> u64 {
    match step {
        Step::Frame(output, _) => output.frame.info().packed_size() as u64,
        Step::End(_) => 0,
    }
}
