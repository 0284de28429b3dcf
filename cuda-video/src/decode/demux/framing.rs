//! Containers keep a stream's headers apart, and give units lengths. Decoders want the headers in
//! the stream, and start codes.

use mp4_atom::{Atom, Hvcc};

use super::Parsed;
use crate::decode::Codec;
use crate::decode::nal::Kind;

const LONG_START_CODE: [u8; 4] = [0, 0, 0, 1];

#[derive(Default)]
pub(super) struct Framing {
    headers: Vec<u8>,
    /// The codec, and the bytes of each length, if packets are made of units.
    units: Option<(Codec, usize)>,
    /// Whether the stream has brought headers of its own, which ours must not undo.
    is_outdated: bool,
}

impl Framing {
    /// For packets that need no change but `headers` before the first.
    pub(super) fn after(headers: Vec<u8>) -> Self {
        Self { headers, ..Self::default() }
    }

    /// From the body of an `avcC` box, of which writers often get the end wrong.
    pub(super) fn h264(config: &[u8]) -> Parsed<Self> {
        let read = || {
            let (&[.., lengths], mut rest) = config.split_first_chunk::<5>()?;
            let mut sets = Vec::new();
            for count_mask in [0x1f, 0xff] {
                for _ in 0..rest.split_off_first()? & count_mask {
                    sets.push(take_unit(&mut rest, 2)?);
                }
            }
            Some(Self::of_units(Codec::H264, lengths, sets))
        };
        Ok(read().ok_or("its H.264 headers are malformed")?)
    }

    /// From the body of an `hvcC` box.
    pub(super) fn hevc(mut config: &[u8]) -> Parsed<Self> {
        let config =
            Hvcc::decode_body(&mut config).map_err(|_| "its HEVC headers are malformed")?;
        let sets = config.arrays.iter().flat_map(|array| &array.nalus).map(Vec::as_slice);
        Ok(Self::of_units(Codec::Hevc, config.length_size_minus_one, sets))
    }

    fn of_units<'a>(codec: Codec, lengths: u8, sets: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let headers =
            sets.into_iter().flat_map(|set| LONG_START_CODE.iter().chain(set)).copied().collect();
        Self { headers, units: Some((codec, usize::from(lengths & 3) + 1)), is_outdated: false }
    }

    /// Appends the packet for `sample`. Key frames get the headers too, so that decoding can start at
    /// any of them.
    pub(super) fn apply(
        &mut self,
        mut sample: &[u8],
        is_first: bool,
        packet: &mut Vec<u8>,
    ) -> Parsed<()> {
        let mut is_key = false;
        match self.units {
            None => packet.extend(sample),
            Some((codec, length_bytes)) => {
                while sample.len() >= length_bytes {
                    let unit = take_unit(&mut sample, length_bytes)
                        .ok_or("a unit is longer than its packet")?;
                    let kind = Kind::of(codec, unit);
                    is_key |= matches!(kind, Kind::Slice { is_key: true, .. });
                    self.is_outdated |=
                        matches!(kind, Kind::SequenceParameters | Kind::PictureParameters);
                    packet.extend(LONG_START_CODE);
                    packet.extend(unit);
                }
            }
        }
        if is_first || (is_key && !self.is_outdated) {
            packet.splice(..0, self.headers.iter().copied());
        }
        Ok(())
    }
}

/// Takes a length of `length_bytes` bytes off `data`, and then that many bytes.
fn take_unit<'a>(data: &mut &'a [u8], length_bytes: usize) -> Option<&'a [u8]> {
    let length =
        data.split_off(..length_bytes)?.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
    data.split_off(..length)
}
