//! A file whose sizes and offsets cannot be trusted.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;

use super::Parsed;
use crate::decode::Packet;

pub(super) struct Reader {
    file: BufReader<File>,
    position: u64,
}

impl Reader {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { file: BufReader::with_capacity(1 << 16, File::open(path)?), position: 0 })
    }

    pub(super) fn position(&self) -> u64 {
        self.position
    }

    /// Some of the next bytes, and none only at the end.
    pub(super) fn peek(&mut self) -> io::Result<&[u8]> {
        self.file.fill_buf()
    }

    pub(super) fn go_to(&mut self, position: u64) -> Parsed<()> {
        let distance =
            i64::try_from(position).map_err(|_| "an offset is too large")? - self.position as i64;
        Seek::seek_relative(&mut self.file, distance)?;
        self.position = position;
        Ok(())
    }

    pub(super) fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.read_exact(&mut bytes).map(|()| bytes)
    }

    /// Appends `count` bytes to `data`, which grows only as they arrive.
    pub(super) fn append(&mut self, count: u64, data: &mut Vec<u8>) -> Parsed<()> {
        check_size(count)?;
        if (self.take(count).read_to_end(data)? as u64) < count {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        Ok(())
    }
}

impl Read for Reader {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.file.read(bytes).inspect(|&count| self.position += count as u64)
    }
}

pub(super) fn check_size(bytes: u64) -> Parsed<()> {
    if bytes > Packet::MAX_BYTES as u64 {
        return Err(format!(
            "a packet or header is over the limit of {} MiB",
            Packet::MAX_BYTES >> 20
        )
        .into());
    }
    Ok(())
}
