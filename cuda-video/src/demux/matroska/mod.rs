//! Matroska and WebM, read from front to back with no use of the index.

mod description;
mod elements;
mod encoding;
#[cfg(feature = "ffmpeg")]
mod watch;

use mkv_element::io::blocking_impl::ReadFrom;
use mkv_element::prelude::{
    Block, BlockDuration, BlockGroup, Cluster, Element, SimpleBlock, TrackEntry, VInt64,
};

use super::{
    Container, Entry, Opened, Parsed, Place, Reader, Showing, Unpacker, for_ffmpeg, track,
};
use description::NANOSECONDS;
use elements::Elements;
pub(super) use encoding::Encoding;
use encoding::{BLOCKS, CODEC_PRIVATE};
#[cfg(feature = "ffmpeg")]
pub(super) use watch::Watch;

const VIDEO_TRACK: u64 = 1;
/// The bits of a block's flags.
const KEY: u8 = 0x80;
const INVISIBLE: u8 = 0x08;
const LACING: u8 = 0x06;
const DAMAGED_END: &str = "its last part is damaged";

struct Matroska {
    elements: Elements,
    track: u64,
    unpacker: Unpacker,
    /// The ticks at which the last picture so far is shown, and for how many if its group says.
    last_shown: i128,
    duration: Option<u64>,
    /// Whether that picture's block is the current one.
    is_at_last: bool,
}

pub(super) fn open(reader: Reader, wanted: Option<usize>) -> Parsed<Opened> {
    let mut elements = Elements::new(reader);
    let entries = video_entries(&mut elements)?;
    let mut tracks = entries.iter().map(description::track).collect::<Parsed<Vec<_>>>()?;
    let chosen = track::choose(&mut tracks, wanted)?;
    let entry = &entries[chosen];
    (tracks[chosen].rotation, tracks[chosen].flip) = description::orientation(entry)?;

    let mut private = entry.codec_private.as_ref().map(|it| it.to_vec()).unwrap_or_default();
    Encoding::of(entry, CODEC_PRIVATE)?.undo(&mut private);
    let framings = vec![description::framing(entry, &private)?];
    let unpacker = Unpacker::new(framings, Encoding::of(entry, BLOCKS)?);
    let file = Matroska {
        elements,
        track: *entry.track_number,
        unpacker,
        last_shown: i128::MIN,
        duration: None,
        is_at_last: false,
    };
    Ok(Opened { tracks, chosen, container: Box::new(file) })
}

/// Describes the video tracks, whatever their codecs, except for their orientation.
#[cfg(feature = "ffmpeg")]
pub(super) fn tracks(reader: Reader) -> Parsed<Vec<super::Track>> {
    video_entries(&mut Elements::new(reader))?.iter().map(description::track).collect()
}

/// Leaves `elements` at the first cluster. A tool that edits the tracks may move them behind the clusters.
fn video_entries(elements: &mut Elements) -> Parsed<Vec<TrackEntry>> {
    let (mut entries, mut has_tracks, mut first_cluster) = (Vec::new(), false, None);
    loop {
        match elements.next() {
            Ok(Some(TrackEntry::ID)) => {
                has_tracks = true;
                match elements.body::<TrackEntry>() {
                    Ok(entry) if *entry.track_type == VIDEO_TRACK => entries.push(entry),
                    Err(error) if entries.is_empty() => return Err(error),
                    _ => {}
                }
            }
            Ok(Some(Cluster::ID)) => {
                first_cluster.get_or_insert((elements.start(), elements.has_skipped));
                if has_tracks {
                    break;
                }
                elements.leave_cluster();
            }
            Ok(Some(_)) => {}
            Err(error) if !has_tracks => return Err(error),
            // Reading the packets will come to the same error.
            Ok(None) | Err(_) => break,
        }
    }
    let (start, has_skipped) = first_cluster.unwrap_or((elements.start(), false));
    elements.resume_at(start);
    elements.has_skipped = has_skipped;
    Ok(entries)
}

impl Container for Matroska {
    fn next(&mut self) -> Parsed<Option<Entry>> {
        let elements = &mut self.elements;
        // A group may have its duration before its block or after it.
        let mut early_duration = None;
        let duration = loop {
            let Some(id) = elements.next()? else {
                return if elements.has_skipped { Err(DAMAGED_END.into()) } else { Ok(None) };
            };
            match id {
                BlockGroup::ID => (self.is_at_last, early_duration) = (false, None),
                BlockDuration::ID if elements.bytes_left()? <= size_of::<u64>() as u64 => {
                    let ticks = Some(*elements.body::<BlockDuration>()?);
                    *if self.is_at_last { &mut self.duration } else { &mut early_duration } = ticks;
                }
                SimpleBlock::ID | Block::ID
                    if *VInt64::read_from(&mut elements.reader)? == self.track =>
                {
                    break early_duration.filter(|_| id == Block::ID);
                }
                _ => {}
            }
        };
        let [high, low, flags] = elements.reader.array()?;
        if flags & LACING != 0 {
            return Err(for_ffmpeg("video in laced blocks"));
        }
        let ticks =
            i128::from(elements.cluster_ticks) + i128::from(i16::from_be_bytes([high, low]));
        self.is_at_last = (ticks >= self.last_shown || flags & KEY != 0) && flags & INVISIBLE == 0;
        if self.is_at_last {
            (self.last_shown, self.duration) = (ticks, duration);
        }
        let time =
            Showing::after(ticks.saturating_mul(elements.tick_nanoseconds.into()), NANOSECONDS)?;
        Ok(Some(Entry {
            showing: if flags & INVISIBLE == 0 { time } else { Showing::Hidden },
            is_key: flags & KEY != 0,
            follows_loss: std::mem::take(&mut elements.has_skipped),
            place: Place::new(elements.reader.position(), elements.bytes_left()?)?,
            ..Entry::default()
        }))
    }

    fn load(&mut self, entry: &mut Entry, data: &mut Vec<u8>) -> Parsed<()> {
        let reader = &mut self.elements.reader;
        self.unpacker.load(reader, entry.place, data).map(|is_whole| entry.is_damaged = !is_whole)
    }

    fn last_duration(&self) -> Option<i128> {
        i128::from(self.duration?).checked_mul(self.elements.tick_nanoseconds.into())
    }

    fn unpacker(&self) -> Option<Unpacker> {
        Some(self.unpacker.clone())
    }
}
