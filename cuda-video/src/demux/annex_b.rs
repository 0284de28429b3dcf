//! Bare H.264 and HEVC: units after start codes, with nothing to mark where a picture ends.

use memchr::memmem;

use super::headers::nal::{self, HEAD_BYTES, Kind, START_CODE};
use super::headers::visible_in_parameter_set;
use super::reader::check_size;
use super::{Codec, Container, Entry, ForFfmpeg, Opened, Parsed, Place, Reader, Track, Unpacker};
use crate::video::Rect;

/// How far into the file the first sequence parameter set may be, as in a capture that starts between
/// key frames.
const MOST_BEFORE_HEADERS: usize = 1 << 25;

struct AnnexB {
    reader: Reader,
    codec: Codec,
    /// What has been read, of which the packets so far took the first `taken` bytes.
    buffer: Vec<u8>,
    taken: usize,
    /// The length of the packet that ends at `taken`.
    length: usize,
}

/// The stream may start anywhere, even inside a unit. Only its parameter sets say which codec it is: an H.264 set is
/// not valid HEVC, nor the reverse.
pub(super) fn open(mut reader: Reader, track: Option<usize>) -> Parsed<Opened> {
    let mut buffer = Vec::new();
    loop {
        // Doubling the buffer keeps the searches linear.
        let wanted = (2 * buffer.len()).max(1);
        let mut has_ended = false;
        while buffer.len() < wanted && !has_ended {
            has_ended = !reader.append_some(&mut buffer)?;
        }
        if let Some((codec, Rect { width, height, .. })) = recognise(&buffer, has_ended)? {
            let taken =
                memmem::find(&buffer, &START_CODE).map_or(0, |it| nal::with_zero(&buffer, it));
            let file = AnnexB { reader, codec, buffer, taken, length: 0 };
            return Opened::single(Track::new(codec, width, height), track, file);
        }
        if has_ended || buffer.len() >= MOST_BEFORE_HEADERS {
            return Err(ForFfmpeg::Container.into());
        }
    }
}

/// The codec and the visible part, or None if `start` does not reach past a sequence parameter set. Other containers
/// hold such streams too, and are told apart by bytes that no bare stream may have.
fn recognise(start: &[u8], has_ended: bool) -> Result<Option<(Codec, Rect)>, ForFfmpeg> {
    let first = memmem::find(start, &START_CODE).unwrap_or(start.len());
    if !nal::is_escaped(&start[..first]) {
        return Err(ForFfmpeg::Container);
    }
    let mut units = nal::units(start).peekable();
    while let Some(unit) = units.next().filter(|_| has_ended || units.peek().is_some()) {
        if unit.first().is_some_and(|header| header >> 7 == 1) || !nal::is_escaped(unit) {
            return Err(ForFfmpeg::Container);
        }
        for codec in [Codec::H264, Codec::Hevc] {
            if let Some(visible) = visible_in_parameter_set(codec, unit) {
                return Ok(Some((codec, visible)));
            }
        }
    }
    Ok(None)
}

impl AnnexB {
    /// Finds the next start code, and reads at least the head of its unit. `from` and the result count from the start
    /// of the next packet.
    fn find_unit(&mut self, mut from: usize) -> Parsed<Option<usize>> {
        loop {
            let unread = &self.buffer[self.taken..];
            let found = memmem::find(&unread[from..], &START_CODE).map(|offset| from + offset);
            if found.is_some_and(|start| start + START_CODE.len() + HEAD_BYTES <= unread.len()) {
                return Ok(found);
            }
            from = found.unwrap_or(from.max(unread.len().saturating_sub(START_CODE.len())));
            check_size(unread.len() as u64)?;
            self.buffer.drain(..std::mem::take(&mut self.taken));
            if !self.reader.append_some(&mut self.buffer)? {
                return Ok(found);
            }
        }
    }

    /// The length of the next packet: up to the first unit after its slices that opens a picture.
    fn packet_length(&mut self) -> Parsed<usize> {
        let (mut from, mut has_slice) = (0, false);
        while let Some(start) = self.find_unit(from)? {
            let unread = &self.buffer[self.taken..];
            from = start + START_CODE.len();
            let kind = Kind::of(self.codec, &unread[from..]);
            if has_slice && kind.opens_picture() {
                return Ok(nal::with_zero(unread, start));
            }
            has_slice |= matches!(kind, Kind::Slice { .. });
        }
        Ok(self.buffer.len() - self.taken)
    }
}

impl Container for AnnexB {
    fn next(&mut self) -> Parsed<Option<Entry>> {
        self.length = self.packet_length()?;
        let offset = self.reader.position() - (self.buffer.len() - self.taken) as u64;
        let place = Place::new(offset, self.length as u64)?;
        self.taken += self.length;
        Ok((self.length > 0).then(|| Entry { place, ..Entry::default() }))
    }

    fn load(&mut self, _: &mut Entry, data: &mut Vec<u8>) -> Parsed<()> {
        data.extend(&self.buffer[self.taken - self.length..self.taken]);
        Ok(())
    }

    fn unpacker(&self) -> Option<Unpacker> {
        Unpacker::verbatim(self.codec)
    }
}
