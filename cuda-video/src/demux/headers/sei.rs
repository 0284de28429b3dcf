//! The supplemental messages of H.264 and HEVC that we need (annex D of each).

use h264_reader::nal::sei::{HeaderType, SeiReader};

use super::Headers;
use super::bits::Bits;
use super::nal::{self, Kind, START_CODE};
use crate::demux::{Codec, peaks};

/// If the H.264 `unit` marks a recovery point: how many frames after its picture decoding is right, and whether it is
/// then exactly so.
pub(super) fn recovery_point(unit: &[u8]) -> Option<(u32, bool)> {
    find(Codec::H264, unit, HeaderType::RecoveryPoint, |bits| bits.code().zip(bits.flag()))
}

/// Notes any mastering peak and MaxCLL. Encoders may give those only at the start, so a unit that holds nothing else is
/// kept with the headers, for decoders that start later.
pub(super) fn note_peaks(codec: Codec, unit: &[u8], headers: &mut Headers) {
    /// The types of the two messages.
    const TYPES: [HeaderType; 2] =
        [HeaderType::MasteringDisplayColourVolume, HeaderType::ReservedSeiMessage(144)];
    let (Some(payload), mut scratch) = (nal::payload(codec, unit), Vec::new()) else { return };
    let mut messages = SeiReader::from_rbsp_bytes(&payload[..], &mut scratch);
    let (mut first, mut has_others) = (None, false);
    while let Ok(Some(message)) = messages.next() {
        let Some(which) = TYPES.iter().position(|&it| it == message.payload_type) else {
            has_others = true;
            continue;
        };
        headers.peaks[which] = match which {
            0 => peaks::mastering_peak(message.payload, peaks::ST_2086_UNIT),
            _ => peaks::max_cll(message.payload),
        };
        first.get_or_insert(which);
    }
    if let Some(which) = first.filter(|_| !has_others) {
        headers.store((Headers::PEAKS, which as u32), [&START_CODE, unit]);
    }
}

/// The turn in a packet's display orientation message.
pub(super) fn orientation(codec: Codec, packet: &[u8]) -> Option<[i32; 4]> {
    let mut messages = nal::units(packet).filter(|unit| Kind::of(codec, unit) == Kind::Sei);
    messages.find_map(|unit| find(codec, unit, HeaderType::DisplayOrientation, read_orientation))
}

/// Whether a packet announces a layer of alpha, as Apple's HEVC does (H.265, F.14.2.8).
pub(crate) fn has_alpha_layer(codec: Codec, packet: &[u8]) -> bool {
    const ALPHA_CHANNEL_INFO: HeaderType = HeaderType::ReservedSeiMessage(165);
    const PREFIX_SEI: u8 = 39;
    // The message may be in any layer, and `Kind` knows only the first.
    let is_sei = |unit: &&[u8]| unit.first().is_some_and(|header| header >> 1 == PREFIX_SEI);
    let is_cancelled = |unit| find(codec, unit, ALPHA_CHANNEL_INFO, |bits| bits.flag());
    codec == Codec::Hevc && nal::units(packet).filter(is_sei).find_map(is_cancelled) == Some(false)
}

/// Reads a display orientation message, which mirrors the picture and then turns it anticlockwise.
fn read_orientation(bits: &mut Bits<'_>) -> Option<[i32; 4]> {
    const QUARTER: u32 = 1 << 14;
    let (is_cancelled, mut sign) = (bits.flag()?, || Some(if bits.flag()? { -1 } else { 1 }));
    let (across, down) = (sign()?, sign()?);
    let (cos, sin) = match bits.number(16).filter(|_| !is_cancelled)? {
        turn if turn % QUARTER == 0 => {
            [(1, 0), (0, 1), (-1, 0), (0, -1)][(turn / QUARTER) as usize]
        }
        _ => (1, 1),
    };
    Some([across * cos, -across * sin, down * sin, down * cos])
}

fn find<T>(
    codec: Codec,
    unit: &[u8],
    wanted: HeaderType,
    read: impl FnOnce(&mut Bits<'_>) -> Option<T>,
) -> Option<T> {
    let (payload, mut scratch) = (nal::payload(codec, unit)?, Vec::new());
    let mut messages = SeiReader::from_rbsp_bytes(&payload[..], &mut scratch);
    loop {
        let message = messages.next().ok()??;
        if message.payload_type == wanted {
            return read(&mut Bits::new(message.payload));
        }
    }
}
