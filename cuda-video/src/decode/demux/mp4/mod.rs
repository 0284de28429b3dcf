//! MP4 and QuickTime, whole or in fragments.

mod boxes;
mod description;
mod edits;
mod fragments;
mod tables;

use std::collections::VecDeque;

use mp4_atom::{Elst, Mdhd, Mvhd, Tkhd};

use super::framing::Framing;
use super::{Container, NO_VIDEO, Opened, Parsed, Reader, Showing, Track, explain, unsupported};
use crate::decode::ratio;
use boxes::Span;
use edits::Edits;
use fragments::Fragments;
use tables::Tables;

/// What a file may start with.
pub(super) const FIRST_BOXES: [&[u8; 4]; 6] =
    [b"ftyp", b"moov", b"mdat", b"free", b"skip", b"wide"];
/// The frame rate is that of the middle duration among so many, as the first is often odd.
const SAMPLES_FOR_RATE: usize = 9;

struct Sample {
    offset: u64,
    size: u32,
    /// From 1.
    description: u32,
    /// When it is shown, before edits.
    ticks: i128,
    duration: u32,
}

struct Mp4 {
    reader: Reader,
    tables: Tables,
    fragments: Option<Fragments>,
    /// Looked up early, for the frame rate. An error waits its turn.
    ahead: VecDeque<crate::Result<Sample>>,
    edits: Edits,
    framings: Vec<Framing>,
    last_description: Option<u32>,
    sample: Vec<u8>,
}

pub(super) fn open(mut file: Reader) -> Parsed<Opened> {
    let reader = &mut file;
    let movie = Span::FILE
        .find(reader, b"moov")?
        .ok_or("it has no index (`moov` box), as when a recording is cut off")?;
    let (trak, media) = video_track(reader, movie)?;
    let header: Tkhd = trak.require_child(reader)?;
    let rate = media.require_child::<Mdhd>(reader)?.timescale;
    let tables = media.require(reader, b"minf")?.require(reader, b"stbl")?;
    let (track, framings) = descriptions(reader, tables)?;
    let fragments = match movie.find(reader, b"mvex")? {
        Some(extension) => Some(Fragments::open(reader, header.track_id, extension)?),
        None => None,
    };
    let entries = match trak.find(reader, b"edts")? {
        Some(edits) => edits.child::<Elst>(reader)?.map(|list| list.entries),
        None => None,
    };
    let movie_rate = movie.require_child::<Mvhd>(reader)?.timescale;
    let edits = Edits::new(&entries.unwrap_or_default(), movie_rate, rate, fragments.is_some())?;
    let tables = Tables::open(reader, tables)?;
    let packets = fragments.is_none().then_some(tables.left.into());

    let mut file = Mp4 {
        reader: file,
        tables,
        fragments,
        ahead: VecDeque::new(),
        edits,
        framings,
        last_description: None,
        sample: Vec::new(),
    };
    let frame_rate = ratio(rate.into(), file.usual_duration().into());
    let (rotation, flip) = description::orientation(&header.matrix)?;
    Ok((Track { rotation, flip, frame_rate, packets, ..track }, Box::new(file)))
}

/// Its `trak` and `mdia` boxes.
fn video_track(reader: &mut Reader, mut movie: Span) -> Parsed<(Span, Span)> {
    while let Some(trak) = movie.next_of(reader, b"trak")? {
        let media = trak.require(reader, b"mdia")?;
        if media.require(reader, b"hdlr")?.bytes(reader)?.get(8..12) == Some(b"vide") {
            return Ok((trak, media));
        }
    }
    Err(NO_VIDEO.into())
}

/// The track as its first description has it, and the framing of each.
fn descriptions(reader: &mut Reader, tables: Span) -> Parsed<(Track, Vec<Framing>)> {
    let (mut entries, mut first, mut framings) =
        (tables.require(reader, b"stsd")?.after(8), None, Vec::new());
    while let Some((kind, body)) = entries.next_box(reader)? {
        let (track, framing) = description::describe(reader, kind, body)?;
        if first.get_or_insert(track).codec != track.codec {
            return Err(unsupported("a track that changes its codec"));
        }
        framings.push(framing);
    }
    Ok((first.ok_or(NO_VIDEO)?, framings))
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
    fn read(&mut self, data: &mut Vec<u8>) -> Parsed<Option<Showing>> {
        let next = self.ahead.pop_front().map_or_else(|| self.next_sample(), |it| Ok(Some(it?)))?;
        let Some(Sample { offset, size, description, ticks, .. }) = next else { return Ok(None) };
        let framing = self.framings.get_mut((description as usize).wrapping_sub(1));
        let framing = framing.ok_or("a sample has no description")?;
        self.sample.clear();
        self.reader.go_to(offset)?;
        self.reader.append(size.into(), &mut self.sample)?;
        let is_first = self.last_description.replace(description) != Some(description);
        framing.apply(&self.sample, is_first, data)?;
        self.edits.showing(ticks).map(Some)
    }
}
