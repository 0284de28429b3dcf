//! Bare H.264 and HEVC: units after start codes, with nothing to mark where a picture ends.

use memchr::memmem;

use super::reader::check_size;
use super::{Container, Opened, Parsed, Reader, Showing, Track, UNKNOWN};
use crate::Rect;
use crate::decode::Codec;
use crate::decode::headers::Headers;
use crate::decode::nal::{HEAD_BYTES, Kind, START_CODE};

/// How far into the file the first sequence parameter set may be, as in a capture that starts between
/// key frames.
const MOST_BEFORE_HEADERS: u64 = 1 << 25;

struct AnnexB {
    reader: Reader,
    codec: Codec,
    /// What has been read, of which the packets so far took the first `taken` bytes.
    buffer: Vec<u8>,
    taken: usize,
}

/// Only the parameter sets say which codec it is: neither's is valid in the other.
pub(super) fn open(reader: Reader) -> Parsed<Opened> {
    let mut file = AnnexB { reader, codec: Codec::H264, buffer: Vec::new(), taken: 0 };
    // MPEG-2's files have start codes too, but open with one that no unit may have.
    let first = file.find_unit(0)?;
    let mut next = first.filter(|start| {
        file.buffer.get(start + START_CODE.len()).is_some_and(|header| header >> 7 == 0)
    });
    while let Some(start) = next.filter(|_| file.reader.position() < MOST_BEFORE_HEADERS) {
        next = file.find_unit(start + START_CODE.len())?;
        let unit = &file.buffer[start..next.unwrap_or(file.buffer.len())];
        for codec in [Codec::H264, Codec::Hevc] {
            if let Some(Rect { width, height, .. }) =
                Headers::of(codec, unit).and_then(|it| it.visible)
            {
                return Ok((Track::new(codec, width, height), Box::new(AnnexB { codec, ..file })));
            }
        }
    }
    Err(UNKNOWN.into())
}

impl AnnexB {
    /// Finds the next start code, and reads at least the head of its unit. Both places count from the
    /// start of the next packet.
    fn find_unit(&mut self, mut from: usize) -> Parsed<Option<usize>> {
        loop {
            let unread = &self.buffer[self.taken..];
            let found = memmem::find(&unread[from..], &START_CODE).map(|offset| from + offset);
            if found.is_some_and(|start| start + START_CODE.len() + HEAD_BYTES <= unread.len()) {
                return Ok(found);
            }
            from = found.unwrap_or(from.max(unread.len().saturating_sub(START_CODE.len())));
            check_size(unread.len() as u64)?;
            let available = self.reader.peek()?.len();
            if available == 0 {
                return Ok(found);
            }
            self.buffer.drain(..std::mem::take(&mut self.taken));
            self.reader.append(available as u64, &mut self.buffer)?;
        }
    }

    /// The length of the next packet: up to the first unit after its slices that opens a picture.
    fn packet_length(&mut self) -> Parsed<usize> {
        let (mut from, mut has_slice) = (0, false);
        while let Some(start) = self.find_unit(from)? {
            let unread = &self.buffer[self.taken..];
            from = start + START_CODE.len();
            match Kind::of(self.codec, &unread[from..]) {
                Kind::SequenceParameters
                | Kind::PictureParameters
                | Kind::Prefix
                | Kind::Slice { is_first: true, .. }
                    if has_slice =>
                {
                    // A zero before the start code is its first byte.
                    return Ok(start - usize::from(unread[start - 1] == 0));
                }
                kind => has_slice |= matches!(kind, Kind::Slice { .. }),
            }
        }
        Ok(self.buffer.len() - self.taken)
    }
}

impl Container for AnnexB {
    fn read(&mut self, data: &mut Vec<u8>) -> Parsed<Option<Showing>> {
        let length = self.packet_length()?;
        data.extend(&self.buffer[self.taken..][..length]);
        self.taken += length;
        Ok((length > 0).then_some(Showing::Untimed))
    }
}
