//! One connection. It carries whole messages, each with at most one descriptor, and never blocks
//! unless asked to wait.

use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags,
    SendAncillaryBuffer, SendAncillaryMessage, SendFlags, Shutdown, SocketAddrUnix, SocketFlags,
    SocketType,
};

use super::message::Message;
use super::{failed, malformed};
use crate::{Error, ErrorKind, Result};

const MAX_MESSAGE: usize = 512;

pub(super) struct Socket(pub(super) OwnedFd);

impl Socket {
    pub(super) fn new() -> rustix::io::Result<Self> {
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, flags, None).map(Self)
    }

    pub(super) fn connect(path: &Path) -> rustix::io::Result<Self> {
        let socket = Self::new()?;
        net::connect(&socket, &SocketAddrUnix::new(path)?).map(|()| socket)
    }

    /// Sends `message` without blocking, and returns whether it was sent. It is not if the other side has gone, or is
    /// far behind.
    pub(super) fn send(&self, message: Message, descriptor: Option<BorrowedFd<'_>>) -> bool {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if descriptor.is_some() {
            control.push(SendAncillaryMessage::ScmRights(descriptor.as_slice()));
        }
        let text = message.to_string();
        let flags = SendFlags::DONTWAIT | SendFlags::NOSIGNAL;
        net::sendmsg(self, &[IoSlice::new(text.as_bytes())], &mut control, flags).is_ok()
    }

    /// The next message, if one has come.
    pub(super) fn receive(&self) -> Result<Option<(Message, Option<OwnedFd>)>> {
        let mut packet = [0; MAX_MESSAGE];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
        let received =
            match net::recvmsg(self, &mut [IoSliceMut::new(&mut packet)], &mut control, flags) {
                // A reset is reported once, ahead of the messages that were sent before it.
                Err(Errno::AGAIN | Errno::CONNRESET) => return Ok(None),
                received => received.map_err(failed("read the socket"))?,
            };
        let descriptors = control.drain().filter_map(|part| match part {
            RecvAncillaryMessage::ScmRights(descriptors) => Some(descriptors),
            _ => None,
        });
        let mut descriptors: Vec<_> = descriptors.flatten().collect();
        if received.flags.contains(ReturnFlags::TRUNC) {
            return Err(malformed(format_args!("a message of more than {MAX_MESSAGE} bytes")));
        }
        if received.flags.contains(ReturnFlags::CTRUNC) {
            return Err(malformed("more descriptors than this process can take"));
        }
        if received.bytes == 0 {
            return Err(closed());
        }
        let message = Message::parse(&packet[..received.bytes])?;
        if descriptors.len() != usize::from(matches!(message, Message::Slot { .. })) {
            return Err(malformed(format_args!(
                "`{message}` with {} descriptors",
                descriptors.len()
            )));
        }
        Ok(Some((message, descriptors.pop())))
    }

    /// Refuses further messages. Those that have already come can still be received.
    pub(super) fn stop_receiving(&self) {
        let _ = net::shutdown(self, Shutdown::Read);
    }

    /// Ends the connection for both sides, whoever else holds it open.
    pub(super) fn close(&self) {
        // This fails only if the connection has ended already.
        let _ = net::shutdown(self, Shutdown::Both);
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

pub(super) fn closed() -> Error {
    Error::new(ErrorKind::Closed, "the other process has ended, or has closed the connection")
}

/// Sleeps until any of `sources` can be read, or for at most `timeout`, and says which can.
pub(super) fn wait<'a>(
    sources: impl IntoIterator<Item = BorrowedFd<'a>>,
    timeout: Duration,
) -> Result<Vec<bool>> {
    let mut sources: Vec<_> =
        sources.into_iter().map(|it| PollFd::from_borrowed_fd(it, PollFlags::IN)).collect();
    match poll(&mut sources, timeout.try_into().ok().as_ref()) {
        Ok(_) | Err(Errno::INTR) => Ok(sources.iter().map(|it| !it.revents().is_empty()).collect()),
        Err(error) => Err(failed("wait for the socket")(error)),
    }
}
