//! Containers keep a stream's headers apart, and put a length before each NAL unit. Decoders want the headers in the
//! stream, and start codes.

use mp4_atom::{Atom, Hvcc};

use super::headers::nal::{Kind, START_CODE};
use super::{Codec, Parsed};

const LONG_START_CODE: [u8; 4] = [0, 0, 0, 1];

/// Some containers leave this start code off VC-1's pictures.
const VC1_FRAME_CODE: [u8; 4] = [0, 0, 1, 0x0d];

#[derive(Clone)]
pub(super) struct Framing {
    codec: Codec,
    headers: Vec<u8>,
    /// The bytes of each unit's length, if units have lengths.
    length_bytes: Option<usize>,
    /// Whether the stream has brought headers of its own, which ours must not undo.
    is_outdated: bool,
}

impl Framing {
    /// `config` is what the container keeps apart, as in an `avcC`, `hvcC` or `av1C` box.
    pub(super) fn new(codec: Codec, config: &[u8]) -> Parsed<Self> {
        // Browsers have recorded H.264 with start codes, and some containers always have them.
        let has_lengths = !config.is_empty()
            && !config.starts_with(&START_CODE)
            && !config.starts_with(&LONG_START_CODE);
        let headers = match codec {
            Codec::H264 if has_lengths => return Self::h264(config),
            Codec::Hevc if has_lengths => return Self::hevc(config),
            Codec::H264 | Codec::Hevc | Codec::Mpeg1 | Codec::Mpeg2 | Codec::Mpeg4 => config,
            Codec::Vc1 => {
                memchr::memmem::find(config, &START_CODE).map_or(&[][..], |at| &config[at..])
            }
            // The box's own four bytes start with a set bit, which no unit does.
            Codec::Av1 if config.first().is_some_and(|byte| byte >> 7 == 1) => {
                config.get(4..).unwrap_or_default()
            }
            _ => &[],
        };
        Ok(Self { codec, headers: headers.to_vec(), length_bytes: None, is_outdated: false })
    }

    /// Reads an `avcC` box only as far as its parameter sets, as writers often get the end of it wrong.
    fn h264(config: &[u8]) -> Parsed<Self> {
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

    fn hevc(mut config: &[u8]) -> Parsed<Self> {
        let config =
            Hvcc::decode_body(&mut config).map_err(|_| "its HEVC headers are malformed")?;
        let sets = config.arrays.iter().flat_map(|array| &array.nalus).map(Vec::as_slice);
        Ok(Self::of_units(Codec::Hevc, config.length_size_minus_one, sets))
    }

    fn of_units<'a>(codec: Codec, lengths: u8, sets: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let headers =
            sets.into_iter().flat_map(|set| LONG_START_CODE.iter().chain(set)).copied().collect();
        Self {
            codec,
            headers,
            length_bytes: Some(usize::from(lengths & 3) + 1),
            is_outdated: false,
        }
    }

    pub(super) fn codec(&self) -> Codec {
        self.codec
    }

    pub(super) fn length_bytes(&self) -> Option<usize> {
        self.length_bytes
    }

    /// Stops putting the container's headers before key frames. After a seek, the stream may have brought newer ones
    /// that were not seen.
    pub(super) fn withhold_headers(&mut self) {
        self.is_outdated = true;
    }

    /// Appends the packet for `sample`. Key frames get the headers too, so that decoding can start at
    /// any of them. Returns false if a unit's length runs past the sample.
    pub(super) fn apply(
        &mut self,
        mut sample: &[u8],
        is_first: bool,
        packet: &mut Vec<u8>,
    ) -> bool {
        let (mut is_key, mut is_whole) = (false, true);
        match self.length_bytes {
            None => {
                if self.codec == Codec::Vc1
                    && !sample.is_empty()
                    && !sample.starts_with(&START_CODE)
                {
                    packet.extend(VC1_FRAME_CODE);
                }
                packet.extend(sample);
            }
            Some(length_bytes) => {
                while sample.len() >= length_bytes {
                    let unit = take_unit(&mut sample, length_bytes).unwrap_or_else(|| {
                        is_whole = false;
                        std::mem::take(&mut sample)
                    });
                    let kind = Kind::of(self.codec, unit);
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
        is_whole
    }
}

/// Takes a length of `length_bytes` bytes off `data`, and then that many bytes.
fn take_unit<'a>(data: &mut &'a [u8], length_bytes: usize) -> Option<&'a [u8]> {
    let length =
        data.split_off(..length_bytes)?.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
    data.split_off(..length)
}
