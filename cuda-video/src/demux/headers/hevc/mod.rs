//! Follows an HEVC stream from picture to picture.

mod references;
mod sets;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::bits::Bits;
use super::nal::{self, Kind, SLICE_HEADER_BYTES, START_CODE};
use super::shared::wrapped_distance;
use super::{Headers, ORDER_GAP, Picture, Sequence, Start, sei};
use crate::demux::Codec;
use references::ReferenceSet;
pub(super) use sets::Sps;
use sets::{Ordering, Pps};

/// The NAL unit types of RASL pictures, which are shown before their key frame and refer to pictures before it.
const SKIPPED_LEADING: RangeInclusive<u8> = 8..=9;
/// RASL pictures, and RADL pictures: the leading pictures that refer to nothing before their key frame.
const LEADING: RangeInclusive<u8> = 6..=9;
/// BLA pictures: a key frame that follows a splice, so that its leading pictures cannot be decoded.
const BROKEN_LINK: RangeInclusive<u8> = 16..=18;
const IDR: RangeInclusive<u8> = 19..=20;

#[derive(Default)]
pub(super) struct Stream {
    sps: BTreeMap<u32, Sps>,
    pps: BTreeMap<u32, Pps>,
    /// The low bits of the order of each short-term reference that a decoder has, if that is known.
    kept: Option<Vec<u32>>,
    has_ended: bool,
    /// How many pictures a decoder has yet to show.
    unshown: u32,
    /// The display order of the last picture, which keeps rising where the stream's picture order count wraps or starts
    /// again.
    display_order: i64,
    /// The display order of the picture from which the next picture's order counts (8.3.1), and its low bits.
    anchor: (i64, u32),
}

impl Stream {
    pub(super) fn scan(&mut self, headers: &mut Headers, data: &[u8]) -> Option<Picture> {
        let mut picture = None;
        for unit in nal::units(data) {
            match Kind::of(Codec::Hevc, unit) {
                Kind::VideoParameters => {
                    let id = unit.get(2).map_or(0, |byte| byte >> 4);
                    headers.store((0, id.into()), [&START_CODE, unit]);
                }
                Kind::SequenceParameters => {
                    let Some(sps) = Sps::parse(unit) else { continue };
                    headers.store((1, sps.id), [&START_CODE, unit]);
                    self.sps.insert(sps.id, sps);
                }
                Kind::PictureParameters => {
                    let Some(pps) = Pps::parse(unit) else { continue };
                    headers.store((2, pps.id), [&START_CODE, unit]);
                    self.pps.insert(pps.id, pps);
                }
                Kind::Sei => sei::note_peaks(Codec::Hevc, unit, headers),
                Kind::EndOfSequence => self.has_ended = true,
                Kind::Slice { is_first, is_key } if picture.is_none() => {
                    let read = is_first.then(|| self.read_picture(headers, unit, is_key)).flatten();
                    picture = Some(read.unwrap_or_else(|| {
                        self.kept = None;
                        Picture { display_order: Some(self.display_order), ..Picture::PLAIN }
                    }));
                }
                _ => {}
            }
        }
        picture
    }

    /// Reads a picture from the header of its first slice (7.3.6.1).
    fn read_picture(
        &mut self,
        headers: &mut Headers,
        unit: &[u8],
        is_key: bool,
    ) -> Option<Picture> {
        let payload = nal::payload(Codec::Hevc, &unit[..unit.len().min(SLICE_HEADER_BYTES)])?;
        let (bits, kind) = (&mut Bits::new(&payload), unit[0] >> 1);
        bits.skip(1)?;
        let discards = is_key && bits.flag()?;
        let pps = self.pps.get(&bits.code()?)?;
        let sps = self.sps.get(&pps.sps)?;
        headers.sequence = Sequence { may_hide_pictures: pps.has_output_flag, ..sps.sequence };
        bits.skip(pps.extra_bits)?;
        bits.skip_codes(1)?;
        let is_shown = !pps.has_output_flag || bits.flag()?;
        bits.skip(if sps.has_separate_planes { 2 } else { 0 })?;

        let (is_idr, has_ended) = (IDR.contains(&kind), std::mem::take(&mut self.has_ended));
        let is_broken = BROKEN_LINK.contains(&kind);
        // How many earlier pictures a new sequence discards unshown (C.5.2.2).
        let restart = match discards {
            true if is_idr || is_broken => Some(self.unshown),
            _ if is_key && has_ended && !is_idr && !is_broken => Some(self.unshown),
            _ => is_broken.then_some(0),
        };
        let earlier = if is_idr || restart.is_some() { 0 } else { self.unshown };
        self.unshown = sps
            .ordering
            .as_ref()
            .map_or(0, |it| it.reordered)
            .min(earlier.saturating_add(is_shown.into()));
        let (mut lacks_reference, mut low_bits) = (false, 0);
        self.kept = match &sps.ordering {
            _ if is_idr => Some(vec![0]),
            None => None,
            Some(ordering) => read_references(bits, ordering).map(|(own, references)| {
                low_bits = own;
                let has = |order| self.kept.as_ref().is_none_or(|kept| kept.contains(order));
                lacks_reference = references.iter().any(|(order, is_used)| *is_used && !has(order));
                references
                    .iter()
                    .map(|it| &it.0)
                    .filter(|it| has(it))
                    .copied()
                    .chain([own])
                    .collect()
            }),
        };
        self.display_order = match sps.ordering.as_ref().filter(|_| !is_idr && restart.is_none()) {
            Some(it) => self.anchor.0 + wrapped_distance(self.anchor.1, low_bits, it.count_bits),
            None => self.display_order + ORDER_GAP,
        };
        let layer = unit[1] & 7;
        if layer == 1 && !LEADING.contains(&kind) && (is_key || kind % 2 == 1) {
            self.anchor = (self.display_order, low_bits);
        }
        Some(Picture {
            display_order: Some(self.display_order),
            start: if is_idr {
                Start::Clean
            } else if is_key {
                Start::Recovery(0)
            } else {
                Start::No
            },
            restart,
            order: -i64::from(SKIPPED_LEADING.contains(&kind)),
            frames_on: 0,
            // A picture with an even NAL unit type is referred to only by higher temporal layers.
            is_reference: is_key || kind % 2 == 1 || layer < sps.layers,
            lacks_reference,
            yields_frame: Some(is_shown),
            ..Picture::PLAIN
        })
    }
}

/// Returns the low bits of the picture's order count. With them come the low bits of each reference that it keeps, and
/// whether the picture itself uses that reference.
fn read_references(bits: &mut Bits<'_>, ordering: &Ordering) -> Option<(u32, Vec<(u32, bool)>)> {
    let Ordering { count_bits, reference_sets, .. } = ordering;
    let own = bits.number(*count_bits)?;
    let set = match bits.flag()? {
        false => &ReferenceSet::read(bits, reference_sets, true)?,
        true => {
            let index_bits = reference_sets.len().next_power_of_two().ilog2();
            reference_sets.get(bits.number(index_bits)? as usize)?
        }
    };
    let order_of = |distance| own.wrapping_add_signed(distance) % (1 << count_bits);
    Some((own, set.0.iter().map(|it| (order_of(it.distance), it.is_used)).collect()))
}
