//! Every other container, through libavformat.

mod description;
mod file;
mod network;
mod prefetch;
mod seek;

use std::collections::VecDeque;
use std::ptr;

use ffmpeg_sys_next::{self as av, AVPacketSideDataType as SideData};

use super::framing::Framing;
use super::matroska::{self, Watch};
use super::{
    Codec, Container, Entry, Input, NO_VIDEO, Opened, Parsed, Reader, Showing, Track, Unpacker,
    explain, nanoseconds_in, track,
};
use crate::error::Error;
use crate::libav::{self, Owned};
use file::File;
use prefetch::Prefetch;
pub(super) use seek::Seeker;

const CANNOT_READ: &str = "libavformat cannot read it";
/// The microseconds of a live stream that libavformat may look at to describe it.
const LIVE_ANALYSIS: i64 = 500_000;
/// In a transport stream, libavformat may mark a packet as corrupt up to this many packets before the actual break.
const MARK_LEAD: usize = 2;

struct Libav {
    file: File,
    stream: i32,
    codec: Codec,
    time_base: av::AVRational,
    /// Undoes DivX's packing of two pictures in one packet, and otherwise changes nothing.
    filter: Owned<av::AVBSFContext>,
    framing: Framing,
    needs_headers: bool,
    /// Whether times of decoding stand in for those of display, as when the first packet has no other.
    has_decoding_times: Option<bool>,
    /// Finds damage in Matroska, which libavformat passes over without reporting.
    watch: Option<Watch>,
    last_dts: Option<i64>,
    /// When the last picture so far is shown, in nanoseconds, and for how many ticks. Zero ticks mean unknown.
    last_shown: Option<(i128, i64)>,
    /// Whether key frames are known only by libavformat's mark, and (`was_key`) whether the last packet had the mark.
    relies_on_marks: bool,
    was_key: bool,
    /// An error that was met while looking ahead, to be reported in its turn.
    failure: Option<Error>,
    /// The current packet, and any that were looked at after it.
    packets: VecDeque<Owned<av::AVPacket>>,
}

pub(super) fn open(input: &Input, wanted: Option<usize>) -> Parsed<Opened> {
    let (tracks, chosen, container) = open_tracks(input, wanted)?;
    // A slow caller must not change the pictures' times. A live source's own thread reads at once.
    let container: Box<dyn Container> = match container.file.format.use_wallclock_as_timestamps {
        1 if !input.is_live => Box::new(Prefetch::start(container)?),
        _ => Box::new(container),
    };
    Ok(Opened { tracks, chosen, container })
}

fn open_tracks(input: &Input, wanted: Option<usize>) -> Parsed<(Vec<Track>, usize, Libav)> {
    let mut file = File::open(input)?;
    // `avformat_find_stream_info` mixes in the first frame's colours, which must not override those of later frames.
    let colours: Vec<_> = file.streams().map(|stream| description::colour(stream)).collect();
    // That call also reads seconds of a live stream, so it is skipped if the pictures describe themselves.
    let is_timely = input.is_live || input.address.is_some();
    if is_timely {
        // Otherwise libavformat waits past the time limit for an audio track that is declared and never sent.
        (file.format.max_analyze_duration, file.format.fps_probe_size) = (LIVE_ANALYSIS, 0);
    }
    if !(is_timely && file.streams().any(|stream| description::is_self_described(stream))) {
        // SAFETY: the file is open.
        let status =
            file.call(|format| unsafe { av::avformat_find_stream_info(format, ptr::null_mut()) })?;
        libav::check(status, CANNOT_READ)?;
    }
    // A camera's JPEGs have no times, and libavformat would number them at 25 a second.
    if input.address.is_some() && file.kind().ends_with("jpeg") {
        file.format.use_wallclock_as_timestamps = 1;
        file.streams().for_each(|stream| {
            stream.time_base = av::AVRational { num: 1, den: av::AV_TIME_BASE };
            stream.avg_frame_rate.num = 0;
        });
    }

    let is_matroska = file.kind().starts_with("matroska");
    file.streams().for_each(|stream| stream.discard = av::AVDiscard::AVDISCARD_ALL);
    let mut videos: Vec<_> =
        file.streams().filter(|stream| description::is_video(stream)).collect();
    let describe = |stream: &&mut av::AVStream| {
        description::track(stream)
            .with_colour(colours.get(stream.index as usize).copied().unwrap_or_default())
    };
    let mut tracks: Vec<_> = videos.iter().map(describe).collect();
    if is_matroska && !cfg!(ffmpeg_7_1) {
        take_matroskas_crops(input, &mut tracks);
    }
    let chosen = track::choose(&mut tracks, wanted)?;
    let stream = videos.get_mut(chosen).ok_or(NO_VIDEO)?;
    stream.discard = av::AVDiscard::AVDISCARD_DEFAULT;
    tracks[chosen] = description::turned(tracks[chosen], stream)?;

    let (codec, parameters) = (tracks[chosen].codec, description::parameters(stream));
    // SAFETY: the parameters own their extra data.
    let framing = Framing::new(codec, unsafe {
        libav::bytes(parameters.extradata, parameters.extradata_size)
    })?;
    // SAFETY: the call gives a constant or null.
    let descriptor = unsafe { av::avcodec_descriptor_get(parameters.codec_id).as_ref() };
    let is_intra_only = descriptor.is_some_and(|it| it.props & av::AV_CODEC_PROP_INTRA_ONLY != 0);
    let needs_key_marks = matches!(codec, Codec::Other(_) | Codec::Vc1) && !is_intra_only;
    let (filter, time_base, stream) = (filter(codec, parameters)?, stream.time_base, stream.index);
    // libavformat infers missing times by a rule that does not hold for H.264 and HEVC.
    if !matches!(codec, Codec::H264 | Codec::Hevc) {
        file.format.flags |= av::AVFMT_FLAG_GENPTS;
    }
    let is_watched = is_matroska && input.is_seekable();
    // For bare MPEG-1, libavformat works out the first picture's time of display before it knows of any B-frames.
    let has_decoding_times = (codec == Codec::Mpeg1 && file.kind() == "mpegvideo").then_some(true);
    let container = Libav {
        watch: is_watched.then(|| Watch::new(Reader::new(input))),
        last_dts: None,
        last_shown: None,
        relies_on_marks: input.is_seekable() && needs_key_marks,
        was_key: false,
        failure: None,
        file,
        stream,
        codec,
        time_base,
        filter,
        framing,
        needs_headers: true,
        has_decoding_times,
        packets: VecDeque::new(),
    };
    Ok((tracks, chosen, container))
}

/// Before 7.1, libavformat ignores the crop, and so takes the display size for that of the whole frame.
fn take_matroskas_crops(input: &Input, tracks: &mut [Track]) {
    for (track, ours) in
        tracks.iter_mut().zip(matroska::tracks(Reader::new(input)).unwrap_or_default())
    {
        if ours.crop.is_some() && (ours.width, ours.height) == (track.width, track.height) {
            (track.crop, track.pixel_aspect) = (ours.crop, ours.pixel_aspect);
        }
    }
}

fn filter(codec: Codec, parameters: &av::AVCodecParameters) -> Parsed<Owned<av::AVBSFContext>> {
    let name = if codec == Codec::Mpeg4 { c"mpeg4_unpack_bframes".as_ptr() } else { ptr::null() };
    let mut filter = ptr::null_mut();
    // SAFETY: the first call makes the filter, which owns its parameters.
    unsafe {
        libav::check(av::av_bsf_list_parse_str(name, &mut filter), CANNOT_READ)?;
        let mut filter = Owned::new(filter, av::av_bsf_free)?;
        libav::check(av::avcodec_parameters_copy(filter.par_in, parameters), CANNOT_READ)?;
        libav::check(av::av_bsf_init(filter.as_mut_ptr()), CANNOT_READ)?;
        Ok(filter)
    }
}

impl Libav {
    /// Whether the current packet is marked as corrupt only because two transport streams were joined there, with
    /// nothing lost. A key frame then follows, and the times do not leap ahead.
    fn is_at_joint(&mut self) -> Parsed<bool> {
        if self.file.kind() != "mpegts" {
            return Ok(false);
        }
        self.fill(1 + MARK_LEAD)?;
        let times = self.last_dts.into_iter().chain(self.packets.iter().map(|packet| packet.dts));
        let times: Vec<_> = times.filter(|&time| time != av::AV_NOPTS_VALUE).collect();
        let steps =
            times.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).filter(|&step| step > 0);
        let (shortest, longest) = (steps.clone().min().unwrap_or(1), steps.max().unwrap_or(0));
        let has_key =
            self.packets.iter().skip(1).any(|packet| packet.flags & av::AV_PKT_FLAG_KEY != 0);
        // Pulldown makes some frames half as long again as others, and a lost frame doubles a step.
        Ok(has_key && (longest as f64) < 1.75 * shortest as f64)
    }

    /// Where libavformat cannot tell key frames apart, as in an AVI that lacks its index, it marks every packet as a
    /// key frame. So a mark is doubted if a neighbour has one too, unless the packet bears it out.
    fn is_key_doubtful(&mut self, is_key: bool) -> bool {
        /// FFV1's first range-coded bit marks a key frame. It is set if the packet's first two bytes are at least
        /// these.
        const FFV1_KEY: [u8; 2] = [0x7f, 0x80];
        let was_key = std::mem::replace(&mut self.was_key, is_key);
        if !is_key || !self.relies_on_marks {
            return false;
        }
        // SAFETY: the packet owns its data.
        let data =
            self.packets.front().map_or(&[][..], |it| unsafe { libav::bytes(it.data, it.size) });
        match self.codec {
            Codec::Other("ffv1") => data < &FFV1_KEY[..],
            Codec::Other("png") => false,
            _ => {
                self.failure = self.fill(2).err().map(explain);
                was_key
                    || self.packets.get(1).is_some_and(|next| next.flags & av::AV_PKT_FLAG_KEY != 0)
            }
        }
    }

    /// A transport stream's tables can give a track another codec.
    fn has_new_codec(&mut self) -> bool {
        // SAFETY: the filter owns its parameters.
        let first = unsafe { (*self.filter.par_in).codec_id };
        let stream = self.file.streams().nth(self.stream as usize);
        stream.is_some_and(|stream| description::parameters(stream).codec_id != first)
    }

    /// Reads until there are `count` packets, or no more.
    fn fill(&mut self, count: usize) -> Parsed<()> {
        self.file.restart_limit();
        while self.packets.len() < count {
            let mut packet = libav::new_packet()?;
            let (filter, raw) = (self.filter.as_mut_ptr(), packet.as_mut_ptr());
            // SAFETY: the filter is ready, and the packet is empty.
            match unsafe { av::av_bsf_receive_packet(filter, raw) } {
                av::AVERROR_EOF => break,
                libav::AGAIN => {}
                status => {
                    libav::check(status, CANNOT_READ)?;
                    self.packets.push_back(packet);
                    continue;
                }
            }
            // SAFETY: the file is open, and the packet is empty.
            let status = match self.file.call(|format| unsafe { av::av_read_frame(format, raw) })? {
                libav::AGAIN => continue,
                0 if packet.stream_index != self.stream || packet.size == 0 => continue,
                0 if self.has_new_codec() => return Err("its codec changed".into()),
                // SAFETY: the filter takes the packet's contents. An empty one ends its stream.
                0 | av::AVERROR_EOF => unsafe {
                    av::av_bsf_send_packet(filter, packet.as_mut_ptr())
                },
                failure => failure,
            };
            libav::check(status, CANNOT_READ)?;
        }
        Ok(())
    }
}

impl Container for Libav {
    fn next(&mut self) -> Parsed<Option<Entry>> {
        self.last_dts = self.packets.pop_front().map(|packet| packet.dts);
        self.failure.take().map_or(Ok(()), Err)?;
        self.fill(1)?;
        let Some(&av::AVPacket { flags, pts, dts, duration, pos, .. }) =
            self.packets.front().map(|it| &**it)
        else {
            return self.watch.take().map_or(Ok(()), Watch::finish).map(|()| None);
        };
        let is_damaged = flags & av::AV_PKT_FLAG_CORRUPT != 0 && !self.is_at_joint()?;
        let has_skipped = (self.watch.as_mut().zip(pos.try_into().ok()))
            .is_some_and(|(watch, pos)| watch.skips_before(pos));
        // libavformat counts RTSP's times from its first picture, and then loses that one's.
        let is_first_of_rtsp = self.has_decoding_times.is_none() && self.file.kind() == "rtsp";
        let pts = if is_first_of_rtsp && pts == av::AV_NOPTS_VALUE { 0 } else { pts };
        let has_decoding_time = *self.has_decoding_times.get_or_insert(pts == av::AV_NOPTS_VALUE);
        let showing = match if has_decoding_time { dts } else { pts } {
            _ if flags & av::AV_PKT_FLAG_DISCARD != 0 => Showing::Hidden,
            av::AV_NOPTS_VALUE => Showing::Untimed,
            ticks => {
                let av::AVRational { num, den } = self.time_base;
                Showing::after(i128::from(ticks) * i128::from(num), den.try_into()?)?
            }
        };
        let is_key = flags & av::AV_PKT_FLAG_KEY != 0;
        if let Showing::At(time) = showing {
            // A key frame is shown after all that came before it, even if the clock goes back there.
            self.last_shown = self.last_shown.filter(|_| !is_key).max(Some((time, duration)));
        }
        Ok(Some(Entry {
            showing,
            is_key,
            is_key_doubtful: self.is_key_doubtful(is_key),
            is_damaged,
            follows_loss: is_damaged || has_skipped,
            has_decoding_time,
            place: self.packets.front().map(|packet| seek::place_of(packet)).unwrap_or_default(),
            seek_time: if dts == av::AV_NOPTS_VALUE { pts } else { dts },
            ..Entry::default()
        }))
    }

    fn load(&mut self, entry: &mut Entry, data: &mut Vec<u8>) -> Parsed<()> {
        let Some(packet) = self.packets.front() else { return Ok(()) };
        let side_data = |kind| {
            let mut len = 0;
            // SAFETY: the packet owns the data.
            unsafe { libav::bytes(av::av_packet_get_side_data(&**packet, kind, &mut len), len) }
        };
        if let config @ [_, ..] = side_data(SideData::AV_PKT_DATA_NEW_EXTRADATA) {
            (self.framing, self.needs_headers) = (Framing::new(self.codec, config)?, true);
        }
        entry.palette = side_data(SideData::AV_PKT_DATA_PALETTE).to_vec();
        // SAFETY: the packet owns its data.
        let sample = unsafe { libav::bytes(packet.data, packet.size) };
        entry.is_damaged |=
            !self.framing.apply(sample, std::mem::take(&mut self.needs_headers), data);
        Ok(())
    }

    fn last_duration(&self) -> Option<i128> {
        let av::AVRational { num, den } = self.time_base;
        nanoseconds_in(i128::from(self.last_shown?.1) * i128::from(num), den.try_into().ok()?).ok()
    }

    fn unpacker(&self) -> Option<Unpacker> {
        None
    }

    fn parameters(&self) -> Option<&libav::Parameters> {
        // SAFETY: the filter owns its parameters.
        Some(unsafe { &*self.filter.par_out })
    }
}
