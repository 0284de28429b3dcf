//! Finds out what a file is, and gives its packets.

use std::collections::VecDeque;
use std::fmt;
use std::path::Path;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::rate::{MOST_REORDERED, RateMeter};
use super::{
    Codec, Container, Entry, ForFfmpeg, Input, Opened, Packet, Parsed, Reader, Showing, TOO_LATE,
    Track, annex_b, explain, headers, ivf, matroska, mp4,
};
use crate::error::Result;
use crate::video::{Ratio, Rotation};

/// Opening reads this many packets, for the first frame's time, the rate, and a turn or alpha in the stream.
const PACKETS_AHEAD: usize = 2 * MOST_REORDERED;
/// Opening stops reading ahead at this many bytes. Large pictures are seldom reordered, and their containers state the
/// rate.
const MOST_BYTES_AHEAD: usize = 16 << 20;

/// Opening a URL stops reading ahead after this long. Its packets come in real time, which may be one a second.
const LONGEST_AHEAD: Duration = Duration::from_secs(2);

/// The packets of one of a file's video tracks, in decoding order. It needs no GPU, and its memory does
/// not grow with the file's length.
///
/// ```no_run
/// use cuda_video::decode::Demuxer;
///
/// let mut demuxer = Demuxer::open("clip.mp4")?;
/// println!("{}", demuxer.track().codec);
/// while let Some(packet) = demuxer.next_packet()? {
///     println!("{} bytes at {:?}", packet.data.len(), packet.timestamp);
/// }
/// # Ok::<(), cuda_video::Error>(())
/// ```
pub struct Demuxer {
    input: Input,
    tracks: Vec<Track>,
    chosen: usize,
    container: Box<dyn Container>,
    /// Whether the container has given its last packet, or an error.
    has_ended: bool,
    /// What was read while opening. An error waits its turn.
    ahead: VecDeque<Result<(Entry, Vec<u8>)>>,
    current: (Entry, Vec<u8>),
    /// The time that counts as zero, in nanoseconds: the earliest frame's, if that is negative.
    origin: i128,
    /// What the container's header gives as the rate.
    stated_rate: Option<(u32, u32)>,
    whole_rate: OnceLock<Option<(u32, u32)>>,
    /// The order of MJPEG's fields, if only its first picture gives that.
    #[cfg(feature = "ffmpeg")]
    pub(crate) field_order: Option<crate::FieldOrder>,
    /// How to tell that a packet is cut off, if the codec is MJPEG.
    pub(crate) jpeg_framing: Option<headers::jpeg::Framing>,
}

impl Demuxer {
    /// Opens a file at its default track. The contents decide the format, not the name.
    ///
    /// # Errors
    ///
    /// As [`Input::open`] and [`new`](Self::new).
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(Input::open(path)?, None)
    }

    /// Opens `input` at the video track with this [index](Track::index). With `None`, that is the track that is marked
    /// to be played, or else the first; but a still is taken only if there is nothing else.
    ///
    /// # Errors
    ///
    /// [`InvalidData`](crate::ErrorKind::InvalidData) if the input is not a known container, is malformed or has no
    /// video. [`Unsupported`](crate::ErrorKind::Unsupported) for a feature that cannot be read, such as encryption.
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if there is no such `track`. [`Io`](crate::ErrorKind::Io)
    /// or [`TimedOut`](crate::ErrorKind::TimedOut) if reading fails.
    pub fn new(input: Input, track: Option<usize>) -> Result<Self> {
        let (mut opened, ahead) = open(&input, track).map_err(explain)?;
        input.note_opened();
        let chosen = &mut opened.tracks[opened.chosen];
        let stated_rate = chosen.frame_rate;
        let (mut meter, mut origin) = (RateMeter::new(stated_rate), 0);
        for (entry, data) in ahead.packets.iter().flatten() {
            if let Showing::At(time) = entry.showing {
                if !hides_its_frame(chosen.codec, data) {
                    meter.add(time);
                }
                origin = time.min(origin);
            }
        }
        // A camera that is too slow to fill the look-ahead does not reorder its pictures.
        chosen.frame_rate = match (ahead.has_ended, ahead.was_slow) {
            (true, _) => meter.finish(opened.container.last_duration()).rate,
            (false, true) => meter.finish(None).rate,
            (false, false) => meter.measure(None).rate,
        };
        let mut packets = ahead.packets.iter().flatten();
        chosen.has_separate_alpha |=
            packets.clone().any(|(_, data)| headers::has_alpha_layer(chosen.codec, data));
        if (chosen.rotation, chosen.flip) == (Rotation::None, None)
            && let Some(matrix) =
                packets.find_map(|(_, data)| headers::orientation(chosen.codec, data))
        {
            *chosen = chosen.with_matrix(matrix).map_err(explain)?;
        }
        let (Opened { tracks, chosen, container }, Ahead { packets, has_ended, .. }) =
            (opened, ahead);
        Ok(Self {
            #[cfg(feature = "ffmpeg")]
            field_order: packets.iter().flatten().next().and_then(|(_, data)| {
                let Track { codec, height, .. } = tracks[chosen];
                let is_stated = container.parameters().is_some_and(crate::libav::may_state_fields);
                headers::jpeg::field_order(data, height)
                    .filter(|_| codec == Codec::Mjpeg && !is_stated)
            }),
            jpeg_framing: (tracks[chosen].codec == Codec::Mjpeg).then(|| {
                let data = packets.iter().flatten().map(|(_, data)| &data[..]);
                headers::jpeg::Framing::of(data, tracks[chosen].height, has_ended)
            }),
            input,
            tracks,
            chosen,
            container,
            has_ended,
            ahead: packets,
            current: Default::default(),
            origin,
            stated_rate,
            whole_rate: OnceLock::new(),
        })
    }

    /// What the container says about the track that is read.
    pub fn track(&self) -> &Track {
        &self.tracks[self.chosen]
    }

    /// All the file's video tracks.
    pub fn tracks(&self) -> &[Track] {
        &self.tracks
    }

    /// Frames a second, by all the frames' times: the stated rate or a usual one if each
    /// time fits that within a millisecond, and otherwise the mean. A clip that was cut among its B-frames, after 16
    /// frames or more, keeps its rate.
    ///
    /// The first call goes through the whole index, or through the file if it has none. A
    /// [stream](Input::stream) has only [the rate at its start](Track::frame_rate).
    pub fn frame_rate(&self) -> Option<Ratio> {
        let measure = || {
            let (mut container, mut meter) =
                (self.reopen().ok()?, RateMeter::new(self.stated_rate));
            let (codec, mut data) = (self.track().codec, Vec::new());
            while let Ok(Some(Entry { showing, .. })) = match codec {
                Codec::Vp8 => read(&mut *container, &mut data),
                _ => container.next(),
            } {
                match showing {
                    Showing::At(_) if hides_its_frame(codec, &data) => {}
                    Showing::At(time) => meter.add(time),
                    Showing::Untimed => return None,
                    Showing::Hidden => {}
                }
            }
            meter.finish(container.last_duration()).rate
        };
        let whole =
            self.whole_rate.get_or_init(|| self.input.is_seekable().then(measure).flatten());
        whole.or(self.track().frame_rate).and_then(|(frames, seconds)| Ratio::new(frames, seconds))
    }

    /// Reads the next packet. There is none after an error.
    ///
    /// # Errors
    ///
    /// [`InvalidData`](crate::ErrorKind::InvalidData) if the file is malformed or cut off,
    /// [`Unsupported`](crate::ErrorKind::Unsupported) at a feature that cannot be read, and
    /// [`Io`](crate::ErrorKind::Io) or [`TimedOut`](crate::ErrorKind::TimedOut) if reading fails.
    pub fn next_packet(&mut self) -> Result<Option<Packet<'_>>> {
        match self.ahead.pop_front() {
            Some(packet) => self.current = packet?,
            None if self.has_ended => return Ok(None),
            None => {
                self.has_ended = true;
                let entry = read(&mut *self.container, &mut self.current.1).map_err(explain)?;
                let Some(entry) = entry else { return Ok(None) };
                (self.current.0, self.has_ended) = (entry, false);
            }
        }
        let packet = Self::packet_from(self.origin, &self.current.0, &self.current.1);
        if packet.is_err() {
            self.has_ended = true;
            self.ahead.clear();
        }
        packet.map(Some).map_err(explain)
    }

    /// How long the last frame is shown, if the last packet has been read and the container says.
    pub(crate) fn last_duration(&self) -> Option<Duration> {
        let nanoseconds = self.container.last_duration().filter(|&it| self.has_ended && it > 0)?;
        duration_of(nanoseconds).ok()
    }

    pub(crate) fn is_seekable(&self) -> bool {
        self.input.is_seekable()
    }

    /// Whether a codec whose headers we do not read may show its pictures in another order than they are stored.
    pub(super) fn may_reorder(&self) -> bool {
        #[cfg(feature = "ffmpeg")]
        if matches!(self.track().codec, Codec::Other(_)) {
            return self.parameters().is_none_or(|it| it.video_delay > 0);
        }
        true
    }

    pub(super) fn input(&self) -> &Input {
        &self.input
    }

    /// The same track, from its first packet.
    pub(super) fn reopen(&self) -> Parsed<Box<dyn Container>> {
        #[cfg(feature = "ffmpeg")]
        if self.container.unpacker().is_none() {
            return Ok(super::libav::open(&self.input, Some(self.chosen))?.container);
        }
        Ok(open_ours(Reader::new(&self.input), Some(self.chosen))?.container)
    }

    pub(super) fn stated_rate(&self) -> Option<(u32, u32)> {
        self.stated_rate
    }

    /// Makes a packet of its `data` and the container's `entry` for it.
    pub(super) fn packet<'a>(&self, entry: &'a Entry, data: &'a [u8]) -> Parsed<Packet<'a>> {
        Self::packet_from(self.origin, entry, data)
    }

    fn packet_from<'a>(origin: i128, entry: &'a Entry, data: &'a [u8]) -> Parsed<Packet<'a>> {
        let Entry { showing, is_key, is_damaged, follows_loss, has_decoding_time, .. } = *entry;
        let timestamp = match showing {
            Showing::At(time) => Some(duration_of(time - origin)?),
            Showing::Untimed | Showing::Hidden => None,
        };
        Ok(Packet {
            data,
            timestamp: timestamp.filter(|_| !has_decoding_time),
            decoding_time: timestamp.filter(|_| has_decoding_time),
            is_hidden: matches!(showing, Showing::Hidden),
            is_key,
            is_damaged,
            follows_loss,
            is_key_doubtful: entry.is_key_doubtful,
            palette: &entry.palette,
            number: 0,
        })
    }

    #[cfg(feature = "ffmpeg")]
    pub(crate) fn parameters(&self) -> Option<&crate::libav::Parameters> {
        self.container.parameters()
    }
}

impl fmt::Debug for Demuxer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Demuxer").field(self.track()).finish()
    }
}

/// A file's first packets.
#[derive(Default)]
struct Ahead {
    packets: VecDeque<Result<(Entry, Vec<u8>)>>,
    has_ended: bool,
    /// Whether reading them took [`LONGEST_AHEAD`].
    was_slow: bool,
}

/// Opens `input` with one of our own demuxers if it will do, and otherwise with libavformat.
fn open(input: &Input, track: Option<usize>) -> Parsed<(Opened, Ahead)> {
    let read_ahead = |opened| read_ahead(opened, input);
    let ours = match input.address {
        Some(_) => Err(ForFfmpeg::Container.into()),
        None => open_ours(Reader::new(input), track).and_then(read_ahead),
    };
    #[cfg(feature = "ffmpeg")]
    if ours.as_ref().is_err_and(|error| error.is::<ForFfmpeg>()) {
        return super::libav::open(input, track).and_then(read_ahead);
    }
    ours
}

fn open_ours(mut reader: Reader, track: Option<usize>) -> Parsed<Opened> {
    let start = reader.first_bytes::<8>()?;
    let is_box = |kind: &[u8; 4]| start.get(4..8) == Some(kind);
    match start[..] {
        [] => Err("it is empty".into()),
        [b'D', b'K', b'I', b'F', ..] => ivf::open(reader, track),
        [0x1a, 0x45, 0xdf, 0xa3, ..] => matroska::open(reader, track),
        _ if mp4::FIRST_BOXES.into_iter().any(is_box) => mp4::open(reader, track),
        _ => annex_b::open(reader, track),
    }
}

fn read_ahead(mut opened: Opened, input: &Input) -> Parsed<(Opened, Ahead)> {
    let (packets, start) = (if input.is_live { 1 } else { PACKETS_AHEAD }, Instant::now());
    let (mut ahead, mut bytes) = (Ahead::default(), 0);
    while !ahead.has_ended && ahead.packets.len() < packets && bytes < MOST_BYTES_AHEAD {
        let mut data = Vec::new();
        let entry = match read(&mut *opened.container, &mut data) {
            Err(error) if error.is::<ForFfmpeg>() => return Err(error),
            entry => entry.map_err(explain),
        };
        bytes += data.len();
        ahead.has_ended = !matches!(entry, Ok(Some(_)));
        ahead.packets.extend(entry.map(|entry| entry.map(|it| (it, data))).transpose());
        if input.address.is_some() && ahead.packets.len() > 2 && start.elapsed() > LONGEST_AHEAD {
            ahead.was_slow = true;
            break;
        }
        // Without times, only the first packet has anything to tell, and a live stream should not wait for more.
        if matches!(ahead.packets.back(), Some(Ok((Entry { showing: Showing::Untimed, .. }, _)))) {
            break;
        }
    }
    Ok((opened, ahead))
}

/// Moves to the next packet, and puts its bytes in `data`.
pub(super) fn read(container: &mut dyn Container, data: &mut Vec<u8>) -> Parsed<Option<Entry>> {
    data.clear();
    let Some(mut entry) = container.next()? else { return Ok(None) };
    container.load(&mut entry, data).map(|()| Some(entry))
}

/// Whether the container has a time for a picture that the stream does not show.
fn hides_its_frame(codec: Codec, packet: &[u8]) -> bool {
    codec == Codec::Vp8 && headers::vp8::is_shown(packet) == Some(false)
}

/// Converts a time in nanoseconds. A negative time becomes zero.
fn duration_of(nanoseconds: i128) -> Parsed<Duration> {
    const SECOND: i128 = 1_000_000_000;
    let nanoseconds = nanoseconds.max(0);
    let seconds = (nanoseconds / SECOND).try_into().map_err(|_| TOO_LATE)?;
    Ok(Duration::new(seconds, (nanoseconds % SECOND) as u32))
}
