//! Matroska and WebM, read from front to back with no use of the index.

use mkv_element::io::blocking_impl::ReadFrom;
use mkv_element::prelude::{
    Block, BlockGroup, Cluster, Colour, Element, Header, Info, Projection, Segment, SimpleBlock,
    Timestamp, TimestampScale, TrackEntry, Tracks, VInt64, Video,
};

use super::framing::Framing;
use super::{
    CUT_OFF, Container, NO_VIDEO, Opened, Parsed, Reader, Showing, Track, time_of, unsupported,
};
use crate::decode::{Codec, range_of, ratio, tags_of};
use crate::{Flip, Rotation, Siting, Tags};

const NANOSECONDS: u32 = 1_000_000_000;
/// `is_unknown` recognises only the one-byte form.
const LONG_UNKNOWN_SIZE: u64 = (1 << 56) - 1;
const VIDEO_TRACK: u64 = 1;
const INVISIBLE: u8 = 0x08;
const LACING: u8 = 0x06;

struct Matroska {
    elements: Elements,
    track: u64,
    framing: Framing,
    is_first: bool,
    sample: Vec<u8>,
}

/// The file as one flat run of elements, which also serves live recordings, whose segment and
/// clusters have no size.
struct Elements {
    reader: Reader,
    /// Of the element whose header was read last.
    end: u64,
    /// Zero if the file does not say.
    segment_end: u64,
    tick_nanoseconds: u64,
    cluster_ticks: u64,
}

pub(super) fn open(reader: Reader) -> Parsed<Opened> {
    let mut elements = Elements {
        reader,
        end: 0,
        segment_end: 0,
        tick_nanoseconds: *TimestampScale::default(),
        cluster_ticks: 0,
    };
    let entry = loop {
        if elements.next()?.ok_or(NO_VIDEO)? == TrackEntry::ID {
            let entry: TrackEntry = elements.body()?;
            if *entry.track_type == VIDEO_TRACK {
                break entry;
            }
        }
    };
    if entry.content_encodings.is_some() {
        return Err(unsupported("an encrypted or further compressed track"));
    }
    let private = entry.codec_private.as_ref().map_or(&[][..], |it| &it[..]);
    let (codec, framing) = match &*entry.codec_id {
        // Browsers have recorded it so, with start codes.
        "V_MPEG4/ISO/AVC" if private.is_empty() => (Codec::H264, Framing::default()),
        "V_MPEG4/ISO/AVC" => (Codec::H264, Framing::h264(private)?),
        "V_MPEGH/ISO/HEVC" => (Codec::Hevc, Framing::hevc(private)?),
        "V_MPEG2" => (Codec::Mpeg2, Framing::after(private.to_vec())),
        "V_VP8" => (Codec::Vp8, Framing::default()),
        "V_VP9" => (Codec::Vp9, Framing::default()),
        "V_AV1" => (Codec::Av1, Framing::default()),
        other => return Err(unsupported(format_args!("the codec `{}`", other.escape_debug()))),
    };
    let video = entry.video.as_ref().ok_or(NO_VIDEO)?;
    let (rotation, flip) =
        video.projection.as_ref().map_or(Ok((Rotation::None, None)), orientation)?;
    let track = Track {
        tags: video.colour.as_ref().map(tags).unwrap_or_default(),
        rotation,
        flip,
        frame_rate: entry.default_duration.and_then(|it| frame_rate(*it)),
        pixel_aspect: pixel_aspect(video),
        ..Track::new(codec, (*video.pixel_width).try_into()?, (*video.pixel_height).try_into()?)
    };
    let file = Matroska {
        elements,
        track: *entry.track_number,
        framing,
        is_first: true,
        sample: Vec::new(),
    };
    Ok((track, Box::new(file)))
}

impl Elements {
    /// Moves to the body of the next element that is not about time or structure.
    fn next(&mut self) -> Parsed<Option<VInt64>> {
        loop {
            self.reader.go_to(self.end)?;
            if self.reader.peek()?.is_empty() {
                return if self.end < self.segment_end { Err(CUT_OFF.into()) } else { Ok(None) };
            }
            let Header { id, size } = Header::read_from(&mut self.reader)?;
            self.end = self.reader.position();
            if id == Segment::ID && !size.is_unknown && *size != LONG_UNKNOWN_SIZE {
                self.segment_end = self.end + *size;
            }
            if [Segment::ID, Info::ID, Tracks::ID, Cluster::ID, BlockGroup::ID].contains(&id) {
                continue;
            }
            self.end += *size;
            match id {
                TimestampScale::ID => self.tick_nanoseconds = *self.body::<TimestampScale>()?,
                Timestamp::ID => self.cluster_ticks = *self.body::<Timestamp>()?,
                _ => return Ok(Some(id)),
            }
        }
    }

    /// Appends what is left of the element.
    fn rest(&mut self, data: &mut Vec<u8>) -> Parsed<()> {
        let left = self.end.checked_sub(self.reader.position()).ok_or("a block is too short")?;
        self.reader.append(left, data)
    }

    fn body<T: Element>(&mut self) -> Parsed<T> {
        let mut body = Vec::new();
        self.rest(&mut body)?;
        Ok(T::decode_body(&mut &body[..])?)
    }
}

impl Container for Matroska {
    fn read(&mut self, data: &mut Vec<u8>) -> Parsed<Option<Showing>> {
        let elements = &mut self.elements;
        loop {
            let Some(id) = elements.next()? else { return Ok(None) };
            if [SimpleBlock::ID, Block::ID].contains(&id)
                && *VInt64::read_from(&mut elements.reader)? == self.track
            {
                break;
            }
        }
        let [high, low, flags] = elements.reader.array()?;
        if flags & LACING != 0 {
            return Err(unsupported("video in laced blocks"));
        }
        self.sample.clear();
        elements.rest(&mut self.sample)?;
        self.framing.apply(&self.sample, std::mem::take(&mut self.is_first), data)?;
        let ticks =
            i128::from(elements.cluster_ticks) + i128::from(i16::from_be_bytes([high, low]));
        let time = time_of(ticks.saturating_mul(elements.tick_nanoseconds.into()), NANOSECONDS)?;
        Ok(Some(if flags & INVISIBLE == 0 { Showing::At(time) } else { Showing::Hidden }))
    }
}

fn tags(colour: &Colour) -> Tags {
    Tags {
        range: match *colour.range {
            range @ (1 | 2) => range_of(range == 2),
            _ => None,
        },
        // Each is 1 on a pixel, and 2 between two.
        siting: match (*colour.chroma_siting_horz, *colour.chroma_siting_vert) {
            (1, 1) => Some(Siting::TopLeft),
            (1, 2) => Some(Siting::Left),
            (2, 2) => Some(Siting::Center),
            _ => None,
        },
        ..tags_of(*colour.primaries, *colour.transfer_characteristics, *colour.matrix_coefficients)
    }
}

/// A flat picture is mirrored by half a turn of yaw, and then rolled anticlockwise.
fn orientation(projection: &Projection) -> Parsed<(Rotation, Option<Flip>)> {
    if *projection.projection_type != 0 {
        return Ok((Rotation::None, None));
    }
    let (yaw, pitch, roll) = (
        *projection.projection_pose_yaw,
        *projection.projection_pose_pitch,
        *projection.projection_pose_roll,
    );
    let is_mirrored = yaw.abs() == 180.0;
    let quarters = (if is_mirrored { roll } else { -roll } / 90.0).rem_euclid(4.0);
    match Rotation::ALL.get(quarters as usize) {
        Some(&rotation)
            if quarters.fract() == 0.0 && pitch == 0.0 && (is_mirrored || yaw == 0.0) =>
        {
            Ok((rotation, is_mirrored.then_some(Flip::Horizontal)))
        }
        _ => Err(unsupported("a picture that is turned by other than quarters")),
    }
}

/// A frame's duration is rounded to nanoseconds, which hides the usual rates.
fn frame_rate(nanoseconds: u64) -> Option<(u32, u32)> {
    let exact = |seconds: u64| {
        let span = seconds * u64::from(NANOSECONDS);
        let frames = (span + nanoseconds / 2).checked_div(nanoseconds)?;
        ratio(frames, seconds).filter(|_| (span / frames).abs_diff(nanoseconds) <= 1)
    };
    exact(1).or_else(|| exact(1001)).or_else(|| ratio(NANOSECONDS.into(), nanoseconds))
}

fn pixel_aspect(video: &Video) -> Option<(u32, u32)> {
    let (wide, tall) = (*video.display_width?, *video.display_height?);
    ratio(wide.checked_mul(*video.pixel_height)?, tall.checked_mul(*video.pixel_width)?)
}
