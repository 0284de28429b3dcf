//! Follows an H.264 stream from picture to picture.

mod lead_in;
mod sets;
mod slice;

use std::collections::BTreeMap;

use super::bits::Bits;
use super::nal::{self, Kind, SLICE_HEADER_BYTES, START_CODE};
use super::shared::wrapped_distance;
use super::{Headers, ORDER_GAP, Picture, Start, sei};
use crate::demux::Codec;
pub(super) use sets::Sps;
use sets::{OrderCount, Pps};
use slice::Slice;

#[derive(Default)]
pub(super) struct Stream {
    sps: BTreeMap<u32, Sps>,
    pps: BTreeMap<u32, Option<Pps>>,
    last: Option<Slice>,
    /// The `frame_num` of the last reference picture.
    frame_num: Option<u32>,
    /// The display order of the last picture, which keeps rising where the stream's picture order count wraps or starts
    /// again.
    order: i64,
    /// The display order of the last reference picture, and its `pic_order_cnt_lsb`. The next picture's order counts
    /// from these.
    anchor: Option<(i64, u32)>,
    is_field_unpaired: bool,
}

impl Stream {
    pub(super) fn scan(&mut self, headers: &mut Headers, data: &[u8]) -> Option<Picture> {
        let (mut recovery, mut has_sps) = (None, false);
        for unit in nal::units(data) {
            match Kind::of(Codec::H264, unit) {
                Kind::SequenceParameters => {
                    let Some(sps) = Sps::parse(unit) else { continue };
                    headers.store((0, sps.id), [&START_CODE, unit]);
                    self.sps.insert(sps.id, sps);
                    has_sps = true;
                }
                Kind::PictureParameters => {
                    let Some((id, pps)) = Pps::parse(unit) else { continue };
                    headers.store((1, id), [&START_CODE, unit]);
                    self.pps.insert(id, pps);
                }
                Kind::Sei => {
                    recovery = sei::recovery_point(unit).or(recovery);
                    sei::note_peaks(Codec::H264, unit, headers);
                }
                Kind::Slice { is_first, is_key } => {
                    let is_reference = unit[0] >> 5 != 0;
                    let Some(slice) = self.read_slice(unit, is_key, is_reference) else {
                        self.frame_num = None;
                        let has_sets = !self.sps.is_empty() && !self.pps.is_empty();
                        return Some(Picture {
                            display_order: Some(self.order),
                            ..Picture::key_if(is_key && is_first && has_sets)
                        });
                    };
                    headers.sequence = slice.sps.sequence;
                    let start = match recovery {
                        _ if !is_first => Start::No,
                        _ if is_key => Start::Clean,
                        Some((frames, _)) => Start::Recovery(frames),
                        // Some broadcasts mark their open groups only by repeating the headers.
                        None if slice.is_intra && has_sps => Start::Recovery(0),
                        None => Start::No,
                    };
                    let is_exact_start = is_key || recovery.is_some_and(|(_, is_exact)| is_exact);
                    return Some(Picture {
                        start,
                        is_exact_start,
                        ..self.advance(slice, is_key, is_reference)
                    });
                }
                _ => {}
            }
        }
        None
    }

    /// A made-up reference for the latest picture, unless that picture is intra and needs none.
    pub(super) fn lead_in(&self) -> Option<Vec<u8>> {
        self.last.as_ref().filter(|slice| !slice.is_intra).and_then(lead_in::before)
    }

    fn read_slice(&self, unit: &[u8], is_idr: bool, is_reference: bool) -> Option<Slice> {
        let payload = nal::payload(Codec::H264, &unit[..unit.len().min(SLICE_HEADER_BYTES)])?;
        Slice::read(&mut Bits::new(&payload), (is_idr, is_reference), |id| {
            let pps = (*self.pps.get(&id)?)?;
            Some((*self.sps.get(&pps.sps)?, pps))
        })
    }

    fn advance(&mut self, slice: Slice, is_idr: bool, is_reference: bool) -> Picture {
        let last = self.last.replace(slice).filter(|last| !is_idr && !last.resets);
        // Each reference frame adds one to the number of the pictures after it.
        let since =
            |earlier: u32| slice.frame_num.wrapping_sub(earlier) % (1 << slice.sps.frame_num_bits);
        let has_gap = !is_idr && self.frame_num.is_some_and(|reference| since(reference) > 1);
        if is_reference {
            self.frame_num = Some(if slice.resets { 0 } else { slice.frame_num });
        } else if has_gap {
            self.frame_num = Some(slice.frame_num.wrapping_sub(1));
        }
        let anchor = self.anchor.filter(|_| !is_idr && !slice.resets);
        self.order = match (anchor.zip(slice.order), slice.sps.order) {
            (Some(((order, before), now)), OrderCount::LowBits(bits)) => {
                order + wrapped_distance(before, now, bits)
            }
            _ => self.order + ORDER_GAP,
        };
        if is_reference {
            self.anchor = slice.order.map(|low| (self.order, if slice.resets { 0 } else { low }));
        }
        // An order that is coded as differences is not worked out, but without B slices it is the decoding order.
        let is_order_known =
            slice.order.is_some() || slice.sps.sequence.is_in_order || !slice.is_bidirectional;
        let is_second_field = self.is_field_unpaired
            && last.is_some_and(|first| first.frame_num == slice.frame_num)
            && last.and_then(|first| first.field) == slice.field.map(|is_bottom| !is_bottom);
        self.is_field_unpaired = slice.field.is_some() && !is_second_field;
        Picture {
            restart: slice.discards.then_some(0),
            order: self.order,
            display_order: is_order_known.then_some(self.order),
            is_field: slice.field.is_some(),
            frames_on: last.map_or(1, |last| since(last.frame_num)),
            is_reference,
            lacks_reference: has_gap && !slice.sps.allows_gaps,
            // A decoder may drop a field that has no partner.
            yields_frame: slice.field.map_or(Some(true), |_| is_second_field.then_some(false)),
            ..Picture::PLAIN
        }
    }
}
