//! Makes an index from MP4's tables, and reads only enough packets to see that they are the whole truth: the first
//! few, and the key frames, which may bring headers.
//!
//! The tables are not enough if a sample may hold no frame or several, if the times are not in the order of display, or
//! if a key frame is not one.

use super::Index;
use super::walk::Walk;
use crate::demux::survey::{Findings, Sighting, Survey};
use crate::demux::{Codec, Entry, Parsed, Showing};

/// This many packets at the start are read, to check that their headers give the same order as the tables.
const PACKETS_CHECKED: u32 = 32;
/// In a shorter group nothing can be reordered.
const SHORTEST_REORDERED: usize = 3;

/// `next` is the first packet. None if the tables cannot be trusted, or if there is any fault.
pub(super) fn index(mut walk: Walk<'_>, mut next: Parsed<Option<Entry>>) -> Parsed<Option<Index>> {
    let codec = walk.demuxer.track().codec;
    if !matches!(codec, Codec::H264 | Codec::Hevc | Codec::Vp9 | Codec::Av1) {
        return Ok(None);
    }
    let (mut by_headers, mut found, mut early) =
        (Survey::new(walk.demuxer), Findings::default(), Vec::new());
    let (mut group_start, mut may_reorder, mut was_read) = (0, false, false);
    loop {
        let Ok(entry) = next else { return Ok(None) };
        if entry.as_ref().is_none_or(|entry| entry.is_key) {
            // Some writers give every frame its time of decoding, and such a clip may be joined to others.
            let group = std::mem::replace(&mut group_start, walk.places.len())..walk.places.len();
            let is_doubtful = !std::mem::take(&mut walk.is_reordered)
                && may_reorder
                && group.len() >= SHORTEST_REORDERED;
            if is_doubtful && !walk.is_shown_as_stored(group).unwrap_or(false) {
                return Ok(None);
            }
        }
        let Some(mut entry) = entry else { break };
        let (Some(order), number) = (entry.listed_order, walk.places.len() as u32) else {
            return Ok(None);
        };
        let is_alike = walk.places.last().is_some_and(|last| last.detail == entry.place.detail);
        if entry.is_key && codec == Codec::Hevc && !was_read && walk.scan_last_packet().is_err() {
            return Ok(None);
        }
        was_read = number < PACKETS_CHECKED || entry.is_key || !is_alike || entry.place.size == 0;
        let loaded = if was_read { walk.load(&mut entry) } else { walk.check_place(entry.place) };
        let added = loaded.and_then(|()| {
            walk.add(&entry, |survey, packet, findings| {
                if !was_read {
                    return survey.assume(packet, order, findings);
                }
                survey.scan(packet, Some(order), findings);
                if number < PACKETS_CHECKED {
                    by_headers.scan(packet, None, &mut found);
                    early.append(&mut found.sightings);
                }
            })
        });
        let Findings { sightings, discarded, is_gradual, .. } = &walk.findings;
        let is_one_frame = sightings.len() == 1
            || (sightings.is_empty() && matches!(entry.showing, Showing::Hidden));
        if added.is_err() || !is_one_frame || *discarded > 0 || *is_gradual {
            return Ok(None);
        }
        if was_read {
            let sequence = walk.survey.scanner.sequence();
            if sequence.may_hide_pictures {
                return Ok(None);
            }
            may_reorder |= !sequence.is_in_order;
        }
        next = walk.container.next();
    }
    early.sort_by_key(|it| it.order);
    let picture = |it: &Sighting| it.picture;
    let listed = walk.sightings.iter().map(picture).filter(|it| it.packet < PACKETS_CHECKED);
    if (may_reorder && has_squeezed_times(&walk.sightings)) || !listed.eq(early.iter().map(picture))
    {
        return Ok(None);
    }
    walk.finish(None).map(Some)
}

/// Where FFmpeg joins clips whose times overlap, it puts the frames a tick apart in the order of decoding.
fn has_squeezed_times(sightings: &[Sighting]) -> bool {
    /// A gap between frames that is this many times shorter than the mean marks such a join.
    const SQUEEZE: u64 = 16;
    let gaps = || sightings.windows(2).map(|pair| pair[1].order.abs_diff(pair[0].order));
    let mean = gaps().fold(0, u64::saturating_add) / sightings.len().max(1) as u64;
    gaps().any(|gap| gap <= mean / SQUEEZE)
}
