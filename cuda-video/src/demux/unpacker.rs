//! Makes packets of the bytes that our own containers store, in any order.

use super::framing::Framing;
use super::headers::nal::{Kind, SLICE_HEADER_BYTES};
use super::matroska::Encoding;
use super::reader::check_size;
use super::{Codec, Parsed, Reader};

/// Where a packet is stored.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Place {
    pub(super) offset: u64,
    pub(super) size: u32,
    /// In MP4, the index of the packet's sample description, from 0. From libavformat, a hash of some of its bytes.
    pub(super) detail: u16,
}

impl Place {
    pub(super) fn new(offset: u64, size: u64) -> Parsed<Self> {
        check_size(size).map(|()| Self { offset, size: size as u32, detail: 0 })
    }
}

#[derive(Clone)]
pub(super) struct Unpacker {
    /// A framing for each sample description.
    framings: Vec<Framing>,
    encoding: Encoding,
    /// The sample description of the last packet.
    description: Option<u16>,
    sample: Vec<u8>,
}

impl Unpacker {
    pub(super) fn new(framings: Vec<Framing>, encoding: Encoding) -> Self {
        Self { framings, encoding, description: None, sample: Vec::new() }
    }

    /// An unpacker for a container that stores packets as they are.
    pub(super) fn verbatim(codec: Codec) -> Option<Self> {
        Framing::new(codec, &[]).ok().map(|framing| Self::new(vec![framing], Encoding::Plain))
    }

    /// Goes on at `place`, for a decoder that has been given the headers that are in force there.
    pub(super) fn resume_at(&mut self, place: Place) {
        self.description = Some(place.detail);
        self.withhold_headers();
    }

    /// From now on the container's headers are added only where the sample description changes, not at key frames.
    pub(super) fn withhold_headers(&mut self) {
        self.framings.iter_mut().for_each(Framing::withhold_headers);
    }

    /// Appends the packet at `place`. Returns false if it is damaged.
    pub(super) fn load(
        &mut self,
        reader: &mut Reader,
        place: Place,
        packet: &mut Vec<u8>,
    ) -> Parsed<bool> {
        self.sample.clear();
        reader.go_to(place.offset)?;
        reader.append(place.size.into(), &mut self.sample)?;
        self.unpack(place, packet)
    }

    /// Whether [`load_outline`](Self::load_outline) can do without most of a packet's bytes.
    pub(super) fn has_outlines(&self) -> bool {
        matches!(self.encoding, Encoding::Plain)
            && self.framings.iter().all(|it| it.length_bytes().is_some())
    }

    /// As [`load`](Self::load), but with each slice cut off after its header.
    pub(super) fn load_outline(
        &mut self,
        reader: &mut Reader,
        place: Place,
        packet: &mut Vec<u8>,
    ) -> Parsed<bool> {
        let framing = self.framing(place)?;
        let (codec, length_bytes) = (framing.codec(), framing.length_bytes().unwrap_or(1));
        let (mut offset, end) = (place.offset, place.offset.saturating_add(place.size.into()));
        self.sample.clear();
        while end - offset >= length_bytes as u64 {
            let start = self.sample.len();
            reader.go_to(offset)?;
            reader.append(length_bytes as u64, &mut self.sample)?;
            let length =
                self.sample[start..].iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
            offset += length_bytes as u64 + length;
            if offset > end {
                return self.load(reader, place, packet);
            }
            let head = length.min(SLICE_HEADER_BYTES as u64);
            reader.append(head, &mut self.sample)?;
            match Kind::of(codec, &self.sample[start + length_bytes..]) {
                Kind::Slice { .. } | Kind::Other => {
                    let shortened = &head.to_be_bytes()[8 - length_bytes..];
                    self.sample[start..][..length_bytes].copy_from_slice(shortened);
                }
                _ => reader.append(length - head, &mut self.sample)?,
            }
        }
        self.unpack(place, packet)
    }

    fn unpack(&mut self, place: Place, packet: &mut Vec<u8>) -> Parsed<bool> {
        let mut sample = std::mem::take(&mut self.sample);
        let is_sound = self.encoding.undo(&mut sample);
        let is_first = self.description.replace(place.detail) != Some(place.detail);
        let is_whole = self.framing(place)?.apply(&sample, is_first, packet);
        self.sample = sample;
        Ok(is_sound && is_whole)
    }

    fn framing(&mut self, place: Place) -> Parsed<&mut Framing> {
        Ok(self.framings.get_mut(usize::from(place.detail)).ok_or("a sample has no description")?)
    }
}
