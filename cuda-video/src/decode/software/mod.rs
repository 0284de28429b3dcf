//! Decoding on the CPU, by libavcodec.

mod pixels;

use std::collections::{BTreeSet, VecDeque};
use std::ffi::{CString, c_int};
use std::ptr;
use std::sync::Arc;

use ffmpeg_sys_next as av;

use super::engine::{Coded, Engine, Event, Stated};
use super::{Recipe, Resources};
use crate::demux::colour::Colour;
use crate::demux::gate::MOST_OVERTAKEN;
use crate::demux::{Codec, Demuxer, Track};
use crate::libav::{self, Owned, Parameters};
use crate::{Error, ErrorKind, FieldOrder, Range, Result};
use pixels::Uploader;

const CANNOT_DECODE: &str = "libavcodec cannot decode it";

/// The codec parameters from the container, for a codec whose stream does not describe itself fully.
///
/// Only clones are equal. libavcodec carries some of a stream's settings into the next, so each file gets its own
/// decoder.
#[derive(Clone, Default)]
pub(super) struct Setup(Arc<Option<Owned<Parameters>>>);

impl PartialEq for Setup {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Setup {
    pub(super) fn of(demuxer: &Demuxer) -> Result<Self> {
        let Track { codec, width, height, .. } = *demuxer.track();
        // The other codecs' packets have been given their headers, perhaps in another framing than the container's.
        if !matches!(codec, Codec::Mpeg4 | Codec::Vc1 | Codec::Mjpeg | Codec::Other(_)) {
            return Ok(Self::default());
        }
        // SAFETY: the two functions are a pair.
        let mut copy =
            unsafe { Owned::new(av::avcodec_parameters_alloc(), av::avcodec_parameters_free) }?;
        // MJPEG's decoder tells from the container's height whether its pictures are fields.
        copy.codec_type = av::AVMediaType::AVMEDIA_TYPE_VIDEO;
        (copy.width, copy.height) = (width.cast_signed(), height.cast_signed());
        if let Some(parameters) = demuxer.parameters() {
            // SAFETY: the call makes a deep copy.
            let status = unsafe { av::avcodec_parameters_copy(copy.as_mut_ptr(), parameters) };
            libav::check(status, CANNOT_DECODE)?;
        }
        // libavcodec passes over the pictures' own marks, and would take any AVI to start with the bottom field.
        if let Some(order) = demuxer.field_order {
            copy.field_order = match order {
                FieldOrder::BottomFirst => av::AVFieldOrder::AV_FIELD_BB,
                _ => av::AVFieldOrder::AV_FIELD_TT,
            };
        }
        Ok(Self(Arc::new(Some(copy))))
    }
}

pub(super) struct Software {
    codec: Codec,
    decoder: Owned<av::AVCodecContext>,
    uploader: Uploader,
    stated: Stated,
    /// The serials of the latest pictures whose frames are not wanted.
    hidden: BTreeSet<u64>,
    events: VecDeque<Event>,
}

impl Software {
    pub(super) fn new(resources: &Resources, recipe: &Recipe) -> Result<Self> {
        let (&Recipe { codec, cpu_threads, ref setup, .. }, low_latency) =
            (recipe, resources.low_latency);
        // SAFETY: the two functions are a pair, and the codec is one of libavcodec's constants.
        let mut decoder = unsafe {
            Owned::new(av::avcodec_alloc_context3(find(codec)?), av::avcodec_free_context)
        }?;
        if let Some(parameters) = &*setup.0 {
            let id = decoder.codec_id;
            // SAFETY: the call makes a deep copy.
            let status =
                unsafe { av::avcodec_parameters_to_context(decoder.as_mut_ptr(), &**parameters) };
            libav::check(status, CANNOT_DECODE)?;
            decoder.codec_id = id;
        }
        // Crop exactly, and output every picture: the gate and the ledger decide which ones are whole.
        decoder.flags |= (av::AV_CODEC_FLAG_UNALIGNED | av::AV_CODEC_FLAG_OUTPUT_CORRUPT) as c_int;
        decoder.flags2 |= av::AV_CODEC_FLAG2_SHOW_ALL;
        // With threads, H.264 and MPEG-4 lose their reports of damage, and Theora and VP3 give different pixels.
        let needs_one_thread =
            matches!(codec, Codec::H264 | Codec::Mpeg4 | Codec::Other("theora" | "vp3"));
        decoder.thread_count =
            if low_latency || needs_one_thread { 1 } else { cpu_threads as c_int };
        if codec == Codec::H264 && !low_latency {
            // Otherwise libavcodec guesses how far pictures are reordered, and drops one each time that it was wrong.
            decoder.strict_std_compliance = av::FF_COMPLIANCE_STRICT;
        }
        // SAFETY: the context was made for its codec.
        let status =
            unsafe { av::avcodec_open2(decoder.as_mut_ptr(), ptr::null(), ptr::null_mut()) };
        libav::check(status, CANNOT_DECODE)?;
        Ok(Self {
            codec,
            decoder,
            uploader: Uploader::new(resources, !matches!(codec, Codec::Other(_)))?,
            hidden: BTreeSet::new(),
            stated: Stated::default(),
            events: VecDeque::new(),
        })
    }

    /// Sends a packet, or else the stream's end, and takes every frame that is ready.
    fn exchange(&mut self, packet: Option<&av::AVPacket>) -> Result<()> {
        // SAFETY: the decoder is open, and takes its own reference to the packet's data.
        let status = unsafe {
            av::avcodec_send_packet(
                self.decoder.as_mut_ptr(),
                packet.map_or(ptr::null(), ptr::from_ref),
            )
        };
        self.note(status)?;
        loop {
            let mut picture = libav::new_frame()?;
            // SAFETY: the decoder is open, and the frame is empty.
            match unsafe {
                av::avcodec_receive_frame(self.decoder.as_mut_ptr(), picture.as_mut_ptr())
            } {
                0 => self.deliver(&mut picture)?,
                libav::AGAIN | av::AVERROR_EOF => return Ok(()),
                failure => self.note(failure)?,
            }
        }
    }

    /// Checks libavcodec's `status`. Bad data becomes an [`Event::Failed`], not an error.
    fn note(&mut self, status: c_int) -> Result<()> {
        match libav::check(status, CANNOT_DECODE) {
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                self.events.push_back(Event::Failed);
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn deliver(&mut self, picture: &mut av::AVFrame) -> Result<()> {
        let serial = picture.pts.cast_unsigned();
        // H.264's flag means only that libavcodec has seen no recovery point.
        let is_flagged =
            picture.flags & av::AV_FRAME_FLAG_CORRUPT != 0 && self.codec != Codec::H264;
        if is_flagged || picture.decode_error_flags != 0 {
            self.events.push_back(Event::Damaged { serial });
        }
        self.stated = Stated { frame_rate: libav::ratio_of(self.decoder.framerate) };
        let frame =
            (!self.hidden.remove(&serial)).then(|| self.uploader.upload(picture)).transpose()?;
        self.events.push_back(Event::Frame { serial, frame, colour: self.colour_of(picture) });
        Ok(())
    }

    /// A codec that NVDEC also has gets the tags that it would get there.
    fn colour_of(&self, picture: &av::AVFrame) -> Colour {
        let codes = (&picture.color_primaries, &picture.color_trc, &picture.colorspace);
        let mut colour = libav::colour_of(codes, picture.color_range, picture.chroma_location);
        // libavcodec keeps an earlier sequence's colours for a sequence that states none. Our scanner reads the colours
        // of these two codecs anyway.
        if matches!(self.codec, Codec::H264 | Codec::Hevc) {
            colour = Colour::default();
        }
        colour = colour.with_aspect(libav::ratio_of(picture.sample_aspect_ratio).or(Some((1, 1))));
        colour.tags.field_order = Some(field_order(picture));
        if matches!(self.codec, Codec::Other(_)) {
            return colour;
        }
        colour.tags.range.get_or_insert(Range::Limited);
        colour.with_siting(None)
    }
}

impl Engine for Software {
    fn send(&mut self, picture: &Coded<'_>) -> Result<()> {
        let (mut packet, Coded { data, palette, .. }) = (libav::new_packet()?, *picture);
        // SAFETY: each copy goes to memory that was just made for that many bytes. No packet has 2 GiB.
        unsafe {
            libav::check(
                av::av_new_packet(packet.as_mut_ptr(), data.len() as c_int),
                CANNOT_DECODE,
            )?;
            packet.data.copy_from_nonoverlapping(data.as_ptr(), data.len());
            if !palette.is_empty() {
                let kind = av::AVPacketSideDataType::AV_PKT_DATA_PALETTE;
                let room = av::av_packet_new_side_data(packet.as_mut_ptr(), kind, palette.len());
                let room = ptr::NonNull::new(room).ok_or_else(libav::no_memory)?;
                room.as_ptr().copy_from_nonoverlapping(palette.as_ptr(), palette.len());
            }
        }
        // Some decoders, such as PNG's, add a picture to the one before unless it is marked as a key frame.
        packet.flags = if picture.is_key { av::AV_PKT_FLAG_KEY } else { 0 };
        packet.pts = picture.serial.cast_signed();
        self.hidden.extend(picture.is_hidden.then_some(picture.serial));
        if self.hidden.len() > 2 * MOST_OVERTAKEN {
            self.hidden.pop_first();
        }
        // A field cannot be sent twice, as the decoder would take it for the next one.
        let frame_height = self.decoder.height.cast_unsigned();
        let is_field =
            picture.sequence.visible.is_some_and(|it| it.height <= frame_height.div_ceil(2));
        self.decoder.err_recognition = 0;
        if self.codec != Codec::Mjpeg || is_field {
            return self.exchange(Some(&packet));
        }
        // MJPEG's decoder reports a broken picture only by giving it up. Asked again, it gives what there is.
        let earlier_events = self.events.len();
        self.decoder.err_recognition = av::AV_EF_EXPLODE;
        self.exchange(Some(&packet))?;
        let Some(failure @ Event::Failed) = self.events.get_mut(earlier_events) else {
            return Ok(());
        };
        (*failure, self.decoder.err_recognition) = (Event::Damaged { serial: picture.serial }, 0);
        self.exchange(Some(&packet))
    }

    fn flush(&mut self) -> Result<()> {
        let outcome = self.exchange(None);
        // SAFETY: the decoder is open.
        unsafe { av::avcodec_flush_buffers(self.decoder.as_mut_ptr()) };
        outcome
    }

    fn reset(&mut self) {
        // SAFETY: the decoder is open.
        unsafe { av::avcodec_flush_buffers(self.decoder.as_mut_ptr()) };
        self.events.clear();
        self.hidden.clear();
    }

    fn receive(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    fn stated(&self) -> Stated {
        self.stated
    }
}

pub(super) fn has_decoder(codec: Codec) -> bool {
    find(codec).is_ok()
}

fn find(codec: Codec) -> Result<*const av::AVCodec> {
    let name = CString::new(libav::name_of(codec)).unwrap_or_default();
    // SAFETY: both functions give a constant or null.
    let found = unsafe {
        let known = av::avcodec_descriptor_get_by_name(name.as_ptr()).as_ref();
        let video = known.filter(|it| it.type_ == av::AVMediaType::AVMEDIA_TYPE_VIDEO);
        video.map(|it| av::avcodec_find_decoder(it.id)).filter(|it| !it.is_null())
    };
    found.ok_or_else(|| {
        Error::unsupported(format!("this build of libavcodec has no decoder for {codec}"))
    })
}

fn field_order(picture: &av::AVFrame) -> FieldOrder {
    #[cfg(ffmpeg_6_1)]
    let flags = [av::AV_FRAME_FLAG_INTERLACED, av::AV_FRAME_FLAG_TOP_FIELD_FIRST]
        .map(|it| picture.flags & it);
    #[cfg(not(ffmpeg_6_1))]
    let flags = [picture.interlaced_frame, picture.top_field_first];
    match flags {
        [0, _] => FieldOrder::Progressive,
        [_, 0] => FieldOrder::BottomFirst,
        _ => FieldOrder::TopFirst,
    }
}
