//! The publisher's socket and its file.

use std::fs::{self, Permissions};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use rustix::net::{self, SocketAddrUnix, SocketFlags};

use super::socket::Socket;

const BACKLOG: i32 = 1024;

pub(super) struct Listener {
    socket: Socket,
    path: PathBuf,
    /// The socket file's device and inode, so that a file which has replaced ours is not removed.
    file: (u64, u64),
}

impl Listener {
    pub(super) fn bind(path: &Path, mode: u32) -> io::Result<Self> {
        let (socket, address) = (Socket::new()?, SocketAddrUnix::new(path)?);
        if is_abandoned(path) {
            fs::remove_file(path)?;
        }
        net::bind(&socket, &address)?;
        let listener = Self { socket, path: std::path::absolute(path)?, file: identity(path)? };
        // Nobody can connect until it listens.
        fs::set_permissions(path, Permissions::from_mode(mode))?;
        net::listen(&listener.socket, BACKLOG)?;
        Ok(listener)
    }

    pub(super) fn accept(&self) -> rustix::io::Result<Socket> {
        net::accept_with(&self.socket, SocketFlags::CLOEXEC).map(Socket)
    }
}

/// Whether `path` is the socket of a process that has died.
fn is_abandoned(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket())
        && Socket::connect(path).err() == Some(Errno::CONNREFUSED)
}

fn identity(path: &Path) -> io::Result<(u64, u64)> {
    fs::symlink_metadata(path).map(|file| (file.dev(), file.ino()))
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if identity(&self.path).ok() == Some(self.file) {
            // If the file stays, the next publisher replaces it.
            let _ = fs::remove_file(&self.path);
        }
    }
}
