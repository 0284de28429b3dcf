//! A file whose sizes and offsets cannot be trusted.

use std::io::{self, BufRead, BufReader, Read, Seek};

use super::input::InputCursor;
use super::{Input, Packet, Parsed};

pub(super) struct Reader {
    file: BufReader<InputCursor>,
    position: u64,
    pub(super) is_seekable: bool,
}

impl Reader {
    pub(super) fn new(input: &Input) -> Self {
        Self::with_buffer(input, 1 << 16)
    }

    /// A small buffer suits reading a little here and there.
    pub(super) fn with_buffer(input: &Input, bytes: usize) -> Self {
        let file = BufReader::with_capacity(bytes, input.cursor());
        Self { file, position: 0, is_seekable: input.is_seekable() }
    }

    /// The file's first `N` bytes, or all if it is shorter. The position stays at its start.
    pub(super) fn first_bytes<const N: u64>(&mut self) -> Parsed<Vec<u8>> {
        let mut bytes = Vec::new();
        self.take(N).read_to_end(&mut bytes)?;
        self.go_to(0).map(|()| bytes)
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

    /// Appends the bytes that can be had at once. Returns false at the end.
    pub(super) fn append_some(&mut self, data: &mut Vec<u8>) -> Parsed<bool> {
        let count = self.peek()?.len() as u64;
        self.append(count, data).map(|()| count > 0)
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
