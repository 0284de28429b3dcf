//! Works out which packets some frames need. It reads nothing and decodes nothing.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::demux::PictureId;
use crate::demux::index::{IndexedFrame, Marks};

/// Starting a run costs about as much as a picture, so a run of fewer packets is joined to the next if they touch.
pub(super) const SHORTEST_RUN: usize = 24;

/// Packets from a key frame to the last that is wanted. The decoder skips unwanted pictures that nothing refers to; it
/// must read their headers in any case, to see losses.
#[derive(Debug, PartialEq)]
pub(super) struct Run {
    pub(super) packets: Range<u32>,
    /// The wanted pictures in decoding order, each with its frame's index.
    pub(super) wanted: Vec<(PictureId, usize)>,
}

impl Run {
    /// The index of `picture`'s frame, if that frame is wanted.
    pub(super) fn frame_of(&self, picture: PictureId) -> Option<usize> {
        self.wanted.binary_search_by_key(&picture, |it| it.0).ok().map(|found| self.wanted[found].1)
    }

    pub(super) fn wants_packet(&self, packet: u32) -> bool {
        self.wanted.binary_search_by_key(&packet, |it| it.0.packet).is_ok()
    }
}

/// The runs that give each of the `wanted` frames once. `marks` has an entry for each packet.
pub(super) fn plan(frames: &[IndexedFrame], marks: &[Marks], wanted: &[usize]) -> Vec<Run> {
    let mut wanted: Vec<_> =
        wanted.iter().map(|&it| (frames[it].key, frames[it].picture, it)).collect();
    wanted.sort_unstable();
    wanted.dedup();
    let mut runs = Vec::<Run>::new();
    for group in wanted.chunk_by(|a, b| a.0 == b.0) {
        let (key, last, _) = group[group.len() - 1];
        let has_second_field =
            marks.get(last.packet as usize + 1).is_some_and(|it| it.contains(Marks::CONTINUES));
        let (end, wanted) =
            (last.packet + 1 + u32::from(has_second_field), group.iter().map(|it| (it.1, it.2)));
        match runs
            .last_mut()
            .filter(|run| key <= run.packets.end && run.packets.len() < SHORTEST_RUN)
        {
            Some(run) => {
                run.packets.end = run.packets.end.max(end);
                run.wanted.extend(wanted);
                run.wanted.sort_unstable();
            }
            None => runs.push(Run { packets: key..end, wanted: wanted.collect() }),
        }
    }
    runs
}

/// The start of a selection that is planned at once, so that its frames can be given in order.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Window {
    /// How many of the selection's indices the window covers.
    pub(super) len: usize,
    /// How many frames need room. A frame that comes in several stretches is counted in each.
    pub(super) frames: usize,
}

/// Parts of `selection` that each go forward within one group, and so need no frame to wait its turn.
pub(super) fn stretches<'a>(
    frames: &'a [IndexedFrame],
    selection: &'a [usize],
) -> impl Iterator<Item = &'a [usize]> {
    selection.chunk_by(|&a, &b| a <= b && frames[a].key == frames[b].key)
}

/// The first whole stretches of `selection`, with no more than `most` frames. Once it has [`SHORTEST_RUN`] frames, it
/// enters no new group. The window is empty if the first stretch alone has more than `most`.
pub(super) fn window(frames: &[IndexedFrame], selection: &[usize], most: usize) -> Window {
    let (mut window, mut keys) = (Window::default(), BTreeSet::new());
    for stretch in stretches(frames, selection) {
        let count = window.frames + stretch.chunk_by(usize::eq).count();
        let is_new_group = keys.insert(frames[stretch[0]].key);
        if count > most || (is_new_group && window.frames >= SHORTEST_RUN) {
            break;
        }
        window = Window { len: window.len + stretch.len(), frames: count };
    }
    window
}

#[cfg(test)]
mod tests;
