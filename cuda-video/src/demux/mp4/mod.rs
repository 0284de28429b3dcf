//! MP4 and QuickTime, whole or in fragments.

mod boxes;
mod description;
mod edits;
mod fragments;
mod tables;

use std::collections::VecDeque;

use mp4_atom::{Elst, Matrix, Mdhd, Mvhd, Tkhd};

use super::framing::Framing;
use super::input::{KEPT_AT_START, cannot_go_back};
use super::{
    Container, Entry, NO_VIDEO, Opened, Parsed, Place, Reader, Showing, Track, Unpacker, explain,
    ratio, track, unsupported,
};
use boxes::Span;
use edits::Edits;
use fragments::Fragments;
use tables::Tables;

/// The boxes that a file may start with.
pub(super) const FIRST_BOXES: [&[u8; 4]; 6] =
    [b"ftyp", b"moov", b"mdat", b"free", b"skip", b"wide"];
/// The frame rate comes from the median duration of this many samples, as the first duration is often odd.
const SAMPLES_FOR_RATE: usize = 9;

#[derive(Clone, Copy, Default)]
struct Sample {
    offset: u64,
    size: u32,
    /// The number of the sample's entry in the `stsd` box, from 1.
    description: u32,
    /// When it is shown, before edits.
    ticks: i128,
    duration: u32,
    is_key: bool,
}

struct Mp4 {
    reader: Reader,
    tables: Tables,
    fragments: Option<Fragments>,
    /// Samples that were looked up early, for the frame rate. An error waits its turn.
    ahead: VecDeque<crate::Result<Sample>>,
    /// The latest sample that is stored, and the ticks of the latest that is shown.
    latest: Sample,
    last_shown: Option<i128>,
    edits: Edits,
    unpacker: Unpacker,
}

/// A video track's boxes.
struct Trak {
    whole: Span,
    media: Span,
    tables: Span,
    header: Tkhd,
    /// A framing for each of the track's sample descriptions.
    framings: Parsed<Vec<Framing>>,
}

pub(super) fn open(mut file: Reader, wanted: Option<usize>) -> Parsed<Opened> {
    let reader = &mut file;
    let movie = find_movie(reader)?;
    let extension = movie.find(reader, b"mvex")?;
    let (mut tracks, mut traks) = video_tracks(reader, movie, extension.is_some())?;
    let chosen = track::choose(&mut tracks, wanted)?;
    let Trak { whole, media, tables, header, framings } = traks.swap_remove(chosen);
    let framings = framings?;

    let rate = media.require_child::<Mdhd>(reader)?.timescale;
    let fragments = extension.map(|it| Fragments::open(reader, header.track_id, it)).transpose()?;
    let entries = match whole.find(reader, b"edts")? {
        Some(edits) => edits.child::<Elst>(reader)?.map(|list| list.entries),
        None => None,
    };
    let movie_rate = movie.require_child::<Mvhd>(reader)?.timescale;
    let edits = Edits::new(&entries.unwrap_or_default(), movie_rate, rate, fragments.is_some())?;
    let mut file = Mp4 {
        tables: Tables::open(reader, tables)?,
        reader: file,
        fragments,
        ahead: VecDeque::new(),
        latest: Sample::default(),
        last_shown: None,
        edits,
        unpacker: Unpacker::new(framings, Default::default()),
    };
    let Matrix { a, b, c, d, .. } = header.matrix;
    let frame_rate = ratio(rate.into(), file.usual_duration().into());
    tracks[chosen] = Track { frame_rate, ..tracks[chosen] }.with_matrix([a, b, c, d])?;
    Ok(Opened { tracks, chosen, container: Box::new(file) })
}

/// The body of the `moov` box, which holds the index.
fn find_movie(reader: &mut Reader) -> Parsed<Span> {
    let mut rest = Span::FILE;
    while let Some((kind, body)) = rest.next_box(reader)? {
        if kind == b"moov".into() {
            return Ok(body);
        }
        if !reader.is_seekable && body.end > KEPT_AT_START as u64 {
            return Err(cannot_go_back().into());
        }
    }
    Err("it has no index (`moov` box), as when a recording is cut off".into())
}

fn video_tracks(
    reader: &mut Reader,
    mut movie: Span,
    grows: bool,
) -> Parsed<(Vec<Track>, Vec<Trak>)> {
    let (mut tracks, mut traks) = (Vec::new(), Vec::new());
    while let Some(whole) = movie.next_of(reader, b"trak")? {
        match video_track(reader, whole) {
            Ok(None) => {}
            Ok(Some((track, trak))) => {
                tracks.push(Track { packets: track.packets.filter(|_| !grows), ..track });
                traks.push(trak);
            }
            // A malformed track after the video need not matter.
            Err(_) if !tracks.is_empty() => {}
            Err(error) => return Err(error),
        }
    }
    Ok((tracks, traks))
}

/// Describes a `trak` box by its first sample description. None if the track is not video.
fn video_track(reader: &mut Reader, whole: Span) -> Parsed<Option<(Track, Trak)>> {
    let media = whole.require(reader, b"mdia")?;
    if media.require(reader, b"hdlr")?.bytes(reader)?.get(8..12) != Some(b"vide") {
        return Ok(None);
    }
    let tables = media.require(reader, b"minf")?.require(reader, b"stbl")?;
    let (mut entries, mut first, mut framings) =
        (tables.require(reader, b"stsd")?.after(8), None, Vec::new());
    while let Some((kind, body)) = entries.next_box(reader)? {
        let (track, framing) = description::describe(reader, kind, body)?;
        let is_alike = first.get_or_insert(track).codec == track.codec;
        framings.push(if is_alike {
            framing
        } else {
            Err(unsupported("a track that changes its codec"))
        });
    }
    let header: Tkhd = whole.require_child(reader)?;
    let packets = Some(Tables::open(reader, tables)?.left.into());
    let track = Track { packets, is_default: header.enabled, ..first.ok_or(NO_VIDEO)? };
    Ok(Some((
        track,
        Trak { whole, media, tables, header, framings: framings.into_iter().collect() },
    )))
}

impl Mp4 {
    fn next_sample(&mut self) -> Parsed<Option<Sample>> {
        match (self.tables.next(&mut self.reader)?, &mut self.fragments) {
            (None, Some(fragments)) => fragments.next(&mut self.reader, &mut self.tables.clock),
            (sample, _) => Ok(sample),
        }
    }

    fn usual_duration(&mut self) -> u32 {
        for _ in 0..SAMPLES_FOR_RATE {
            let sample = self.next_sample().map_err(explain).transpose();
            self.ahead.extend(sample);
        }
        let mut durations: Vec<_> =
            self.ahead.iter().flatten().map(|sample| sample.duration).collect();
        durations.sort_unstable();
        durations.get(durations.len() / 2).copied().unwrap_or(0)
    }
}

impl Container for Mp4 {
    fn next(&mut self) -> Parsed<Option<Entry>> {
        let next = self.ahead.pop_front().map_or_else(|| self.next_sample(), |it| Ok(Some(it?)))?;
        let Some(sample @ Sample { offset, size, description, ticks, is_key, .. }) = next else {
            return Ok(None);
        };
        let showing = self.edits.showing(ticks)?;
        self.latest = sample;
        if matches!(showing, Showing::At(_)) {
            self.last_shown = self.last_shown.max(Some(ticks));
        }
        let detail = description.wrapping_sub(1).try_into().unwrap_or(u16::MAX);
        Ok(Some(Entry {
            showing,
            is_key,
            place: Place { detail, ..Place::new(offset, size.into())? },
            listed_order: ticks.try_into().ok(),
            ..Entry::default()
        }))
    }

    fn load(&mut self, entry: &mut Entry, data: &mut Vec<u8>) -> Parsed<()> {
        self.unpacker
            .load(&mut self.reader, entry.place, data)
            .map(|is_whole| entry.is_damaged = !is_whole)
    }

    fn last_duration(&self) -> Option<i128> {
        // Durations are steps in decoding, so only the last sample's can be its picture's. Some writers' are negative.
        let (ticks, duration) = (self.last_shown?, self.latest.duration.cast_signed().into());
        self.edits.shown_for(ticks, (self.latest.ticks == ticks).then_some(duration))
    }

    fn unpacker(&self) -> Option<Unpacker> {
        Some(self.unpacker.clone())
    }
}
