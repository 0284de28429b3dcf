//! Goes to any packet through libavformat, whose own seeks are only roughly right. So each is checked against the
//! index, and if that fails the file is read from its start.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use ffmpeg_sys_next as av;

use super::{Libav, open_tracks};
use crate::demux::{Container, Entry, Input, Parsed, Place};
use crate::libav;

/// The offset of a packet that shares a container's unit with the one before.
const UNKNOWN_OFFSET: u64 = u64::MAX;
/// This many bytes from each end of a packet are hashed.
const HASHED_BYTES: usize = 64;

/// Identifies a packet by its offset, its size and a hash of its two ends.
pub(super) fn place_of(packet: &av::AVPacket) -> Place {
    // SAFETY: the packet owns its data.
    let data = unsafe { libav::bytes(packet.data, packet.size) };
    let count = data.len().min(HASHED_BYTES);
    let ends = (&data[..count], &data[data.len() - count..]);
    Place {
        offset: packet.pos.try_into().unwrap_or(UNKNOWN_OFFSET),
        size: data.len() as u32,
        detail: BuildHasherDefault::<DefaultHasher>::default().hash_one(ends) as u16,
    }
}

pub(in crate::demux) struct Seeker {
    input: Input,
    track: usize,
    file: Libav,
    /// The number of the packet that comes next, if that is known.
    upcoming: Option<usize>,
}

impl Seeker {
    pub(in crate::demux) fn open(input: &Input, track: usize) -> Parsed<Self> {
        let file =
            Libav { watch: None, relies_on_marks: false, ..open_tracks(input, Some(track))?.2 };
        Ok(Self { input: input.clone(), track, file, upcoming: Some(0) })
    }

    /// `places` lists the file's packets from the first to the wanted one, which this appends to `data`. If it must
    /// seek, it tries the `targets` in turn, each a packet's number and its [`Entry::seek_time`].
    pub(in crate::demux) fn load(
        &mut self,
        places: &[Place],
        mut targets: impl Iterator<Item = (usize, i64)>,
        data: &mut Vec<u8>,
    ) -> Parsed<Entry> {
        let wanted = places.len() - 1;
        let mut found = match self.upcoming.take() {
            Some(upcoming) if upcoming == wanted => self.skip_to_last(&places[wanted..])?,
            _ => None,
        };
        while found.is_none()
            && let Some((packet, time)) = targets.next()
        {
            found = if self.seek(places[packet], time)? { self.find(places)? } else { None };
        }
        if found.is_none() {
            *self = Self { upcoming: None, ..Self::open(&self.input, self.track)? };
            self.forget_headers();
            found = self.skip_to_last(places)?;
        }
        let mut entry = found.ok_or("it has changed since it was opened")?;
        self.file.load(&mut entry, data)?;
        self.upcoming = Some(wanted + 1);
        Ok(entry)
    }

    /// Seeks to `time`, or to the offset of `place` if times are unreliable. Returns whether libavformat could.
    fn seek(&mut self, place: Place, time: i64) -> Parsed<bool> {
        // SAFETY: an open file has a demuxer, which is a constant.
        let flags = unsafe { (*self.file.file.format.iformat).flags };
        let has_unsure_times = flags & (av::AVFMT_TS_DISCONT | av::AVFMT_NOTIMESTAMPS) != 0;
        let (target, how) = match i64::try_from(place.offset) {
            Ok(offset) if has_unsure_times || time == av::AV_NOPTS_VALUE => {
                (offset, av::AVSEEK_FLAG_BYTE)
            }
            _ if time == av::AV_NOPTS_VALUE => return Ok(false),
            _ => (time, av::AVSEEK_FLAG_BACKWARD),
        };
        let stream = self.file.stream;
        // SAFETY: the file is open, and has that stream.
        let status = self
            .file
            .file
            .call(|format| unsafe { av::av_seek_frame(format, stream, target, how) })?;
        // SAFETY: the filter is ready.
        unsafe { av::av_bsf_flush(self.file.filter.as_mut_ptr()) };
        self.file.packets.clear();
        self.forget_headers();
        Ok(status >= 0)
    }

    /// Stops adding the container's headers. They may be out of date, and the index has the ones in force.
    fn forget_headers(&mut self) {
        self.file.needs_headers = false;
        self.file.framing.withhold_headers();
    }

    /// Reads on from an unknown packet to the last of `places`. None if that has been passed.
    fn find(&mut self, places: &[Place]) -> Parsed<Option<Entry>> {
        // Packets that share an offset may also be alike, so they are counted from the first.
        let has_own_offset = |&number: &usize| {
            let offset = places[number].offset;
            offset != UNKNOWN_OFFSET && places[..number].last().is_none_or(|it| it.offset != offset)
        };
        let Some(anchor) = (0..places.len()).rev().find(has_own_offset) else { return Ok(None) };
        while let Ok(Some(entry)) = self.file.next() {
            if entry.place == places[anchor] {
                let rest = &places[anchor + 1..];
                return if rest.is_empty() { Ok(Some(entry)) } else { self.skip_to_last(rest) };
            }
            if (places[anchor].offset..UNKNOWN_OFFSET).contains(&entry.place.offset) {
                break;
            }
        }
        Ok(None)
    }

    /// Reads a packet for each of `places`. Returns the last, or None if any differs from its place.
    fn skip_to_last(&mut self, places: &[Place]) -> Parsed<Option<Entry>> {
        let mut last = None;
        for place in places {
            // A parser may give another offset after a seek.
            let is_alike =
                |it: &Entry| (it.place.size, it.place.detail) == (place.size, place.detail);
            last = self.file.next()?.filter(is_alike);
            if last.is_none() {
                break;
            }
        }
        Ok(last)
    }
}
