//! An open file or pipe, whose first bytes can be looked at before it is read.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};

use anyhow::{Result, ensure};
use cuda_video::decode;

const HEAD_BYTES: u64 = 16;

pub(super) struct Peeked {
    /// Only a pipe's is read again from here.
    head: Cursor<Vec<u8>>,
    rest: File,
    /// That of a regular file which was opened at its start. Only such a file can seek.
    pub(super) length: Option<u64>,
}

impl Peeked {
    pub(super) fn new(mut file: File) -> Result<Self> {
        let (metadata, mut head) = (file.metadata()?, Cursor::new(Vec::new()));
        ensure!(!metadata.is_dir(), "it is a folder");
        let is_whole = metadata.is_file() && file.stream_position()? == 0;
        io::copy(&mut (&file).take(HEAD_BYTES), &mut head)?;
        if is_whole { file.rewind() } else { head.rewind() }?;
        Ok(Self { head, rest: file, length: is_whole.then_some(metadata.len()) })
    }

    pub(super) fn head(&self) -> &[u8] {
        self.head.get_ref()
    }

    pub(super) fn input(self) -> decode::Input {
        if self.length.is_some() {
            decode::Input::seekable(self.rest)
        } else {
            decode::Input::stream(self)
        }
    }
}

impl Read for Peeked {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        (&mut self.head).chain(&self.rest).read(bytes)
    }
}

impl Seek for Peeked {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.rest.seek(to)
    }
}
