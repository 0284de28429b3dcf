//! What a publisher knows of its subscribers: the slots that each has mapped, and the frames it holds.
//!
//! Dropping a frame may retire its slot, which takes the lock. So no frame is dropped while the lock is held.

use std::collections::{HashMap, HashSet};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use super::malformed;
use super::message::Message;
use super::socket::Socket;
use crate::sync::Mutex;
use crate::{ErrorKind, Export, Frame, Key, Result};

pub(super) struct Peers {
    list: Mutex<Vec<Peer>>,
    frames_each: usize,
    device: [u8; 16],
    slot: Key<Slot>,
}

struct Peer {
    socket: Arc<Socket>,
    slots: HashSet<u64>,
    /// Retired slots that this subscriber has not been told of.
    retired: Vec<u64>,
    /// The frames that this subscriber holds, by sequence number.
    loans: HashMap<u64, Arc<Loan>>,
    ended: bool,
}

/// Attached to a frame's memory, so that subscribers hear when that is freed. The slot's number is the sequence number
/// of the first frame published in that memory.
struct Slot(u64, Weak<Peers>);

struct Loan {
    frame: Frame,
    /// Set if a subscriber that holds the frame is disconnected: it may still be reading, and can no longer say when it
    /// has finished.
    abandoned: AtomicBool,
}

impl Peers {
    pub(super) fn new(device: [u8; 16], frames_each: usize) -> Arc<Self> {
        Arc::new(Self { list: Mutex::default(), frames_each, device, slot: Key::new() })
    }

    pub(super) fn sockets(&self) -> Vec<Arc<Socket>> {
        self.list.lock().iter().map(|peer| Arc::clone(&peer.socket)).collect()
    }

    /// Once a subscriber has the greeting, it is offered every later frame.
    pub(super) fn greet(&self, socket: Socket) {
        let mut list = self.list.lock();
        if socket.send(Message::Hello { device: self.device }, None) {
            let (slots, retired, loans) = Default::default();
            list.push(Peer { socket: Arc::new(socket), slots, retired, loans, ended: false });
        }
    }

    /// Lends a finished frame to each subscriber that has room for it.
    pub(super) fn offer(self: &Arc<Self>, mut frame: Frame, sequence: u64) -> Result<()> {
        let slot = frame.attachment(&self.slot).map_or(sequence, |slot| slot.0);
        if slot == sequence {
            frame.attach(&self.slot, Slot(slot, Arc::downgrade(self)));
        }
        let loan = Arc::new(Loan { frame, abandoned: AtomicBool::new(false) });
        let (mut returned, mut outcome) = (Vec::new(), Ok(()));
        for peer in self.list.lock().iter_mut() {
            if peer.loans.len() == self.frames_each {
                peer.listen(&mut returned);
            }
            if !peer.ended && peer.loans.len() < self.frames_each {
                outcome = outcome.and(peer.lend(&loan, sequence, slot));
            }
        }
        outcome
    }

    /// Takes back the frames that the `readable` subscribers have released, and forgets those that have gone.
    /// `readable` is indexed as the list is, which holds because only one thread adds and removes subscribers.
    pub(super) fn listen(&self, readable: &[bool]) {
        let mut returned = Vec::new();
        let mut list = self.list.lock();
        let speaking = list.iter_mut().zip(readable).filter(|(_, readable)| **readable);
        speaking.for_each(|(peer, _)| peer.listen(&mut returned));
        let _gone: Vec<_> = list.extract_if(.., |peer| peer.ended).collect();
        drop(list);
    }

    pub(super) fn dismiss(&self) {
        let _gone = std::mem::take(&mut *self.list.lock());
    }
}

impl Peer {
    fn lend(&mut self, loan: &Arc<Loan>, sequence: u64, slot: u64) -> Result<()> {
        self.send_retirements();
        let (info, timestamp) = (loan.frame.info(), loan.frame.timestamp());
        if !self.slots.contains(&slot) {
            let Export { handle, size, layout } = loan.frame.export()?;
            if !self.socket.send(Message::Slot { slot, size, info, layout }, Some(handle.as_fd())) {
                return Ok(());
            }
            self.slots.insert(slot);
        }
        if self.socket.send(Message::Frame { sequence, slot, timestamp, tags: info.tags() }, None) {
            self.loans.insert(sequence, Arc::clone(loan));
        }
        Ok(())
    }

    /// Reads this subscriber's releases. Each message ends a loan or the connection, so no subscriber can keep the loop
    /// going.
    fn listen(&mut self, returned: &mut Vec<Arc<Loan>>) {
        let error = loop {
            let message = match self.socket.receive() {
                Ok(Some((message, _))) => message,
                Ok(None) => return self.send_retirements(),
                Err(error) => break error,
            };
            match message {
                Message::Release { sequence } if self.loans.contains_key(&sequence) => {
                    returned.extend(self.loans.remove(&sequence));
                }
                _ => break malformed(format_args!("`{message}` out of turn")),
            }
        };
        if error.kind() != ErrorKind::Closed {
            tracing::warn!(%error, "a subscriber was disconnected");
        }
        self.socket.close();
        self.ended = true;
    }

    fn send_retirements(&mut self) {
        self.retired.retain(|&slot| !self.socket.send(Message::Retire { slot }, None));
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.socket.close();
        self.loans.values().for_each(|loan| loan.abandoned.store(true, Ordering::Relaxed));
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let Some(peers) = self.1.upgrade() else { return };
        for peer in peers.list.lock().iter_mut() {
            peer.retired.extend(peer.slots.take(&self.0));
            peer.send_retirements();
        }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // The subscriber's mapping keeps the memory, and nothing here can write it again.
        if *self.abandoned.get_mut() {
            self.frame.leave_pool();
        }
    }
}
