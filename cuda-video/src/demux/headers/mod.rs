//! Reads codecs' headers, for what no decoder tells us: where decoding can start, what each picture needs, and
//! whether one of those is missing. NVDEC's parser also leaves out chroma siting, VP9's colours, a crop on the
//! left or the top, and the odd sizes of VP8.
//!
//! `h264-reader` reads the bits, the escapes and the SEI messages. Its parameter sets are not used, as it refuses
//! a whole set for a fault that decoders overlook, such as a picture too large for its level.

mod av1;
mod bits;
mod h264;
mod hevc;
pub(crate) mod jpeg;
mod mpeg;
pub(super) mod nal;
mod order;
mod sei;
mod shared;
pub(super) mod vp8;
pub(crate) mod vp9;

use std::collections::BTreeMap;

pub(super) use order::Rising;
pub(super) use sei::has_alpha_layer;

use super::Codec;
use super::colour::Colour;
use crate::video::{Matrix, Rect, Siting, Tags};

/// What a stream's latest headers say about the pictures that follow them.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sequence {
    pub(crate) visible: Option<Rect>,
    /// The colour that the headers state, which overrides the decoder's.
    pub(crate) colour: Colour,
    /// The size to which pictures may grow without new headers.
    pub(crate) largest: Option<(u32, u32)>,
    /// What kind of stream it is, if NVDEC would take it and not decode it rightly.
    pub(crate) beyond_nvdec: Option<&'static str>,
    pub(crate) sampling: Sampling,
    /// The rate as (frames, seconds).
    pub(crate) frame_rate: Option<(u32, u32)>,
    /// Whether the headers promise that pictures are shown in the order in which they are decoded.
    pub(crate) is_in_order: bool,
    /// Whether a packet may yield no frame, as a second field or a hidden picture does.
    pub(crate) may_hide_pictures: bool,
}

/// How a picture's samples are stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Sampling {
    /// H.264's `chroma_format_idc`, from 0 to 3: grey, 4:2:0, 4:2:2 and 4:4:4.
    pub(crate) chroma_format: u32,
    pub(crate) depth: u32,
}

impl Default for Sampling {
    fn default() -> Self {
        Self { chroma_format: 1, depth: 8 }
    }
}

/// What one picture's own header says.
#[derive(Clone, Copy)]
pub(crate) struct Picture {
    pub(crate) start: Start,
    /// Whether the stream promises that decoding from this start gives the same pixels as decoding through it.
    pub(crate) is_exact_start: bool,
    /// The sort key for display. Pictures with equal keys are shown in decoding order. None if the header does not
    /// tell.
    pub(crate) display_order: Option<i64>,
    pub(crate) is_field: bool,
    /// Whether its order of display starts again, as the key frame before it was lost.
    pub(crate) lacks_key: bool,
    /// If it begins a new stream, how many of the old one's last frames the standard leaves unshown.
    pub(crate) restart: Option<u32>,
    /// The order relative to a [`Start::Recovery`]. A picture that follows one, and has a lower order, may refer to
    /// pictures from before it.
    pub(crate) order: i64,
    /// How many frames this picture takes off the count of a [`Start::Recovery`].
    pub(crate) frames_on: u32,
    /// Whether later pictures may refer to it.
    pub(crate) is_reference: bool,
    /// Whether a picture that it refers to never came.
    pub(crate) lacks_reference: bool,
    /// Whether a decoder gives a frame for it, if the header tells.
    pub(crate) yields_frame: Option<bool>,
}

/// Whether decoding can start at a picture.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Start {
    No,
    /// Nothing after it refers to anything before it.
    Clean,
    /// Pictures decode correctly after this many frames: zero in an open group, and more in a gradual refresh.
    Recovery(u32),
}

impl Picture {
    /// A picture that is shown, that may be referred to, and of which nothing else is known.
    pub(super) const PLAIN: Self = Self {
        start: Start::No,
        is_exact_start: true,
        display_order: Some(0),
        is_field: false,
        lacks_key: false,
        restart: None,
        order: 0,
        frames_on: 0,
        is_reference: true,
        lacks_reference: false,
        yields_frame: Some(true),
    };

    /// Whether decoding may leave it out, if its own frame is not wanted.
    pub(crate) fn is_disposable(&self) -> bool {
        !self.is_reference && !self.is_field
    }

    fn key_if(is_key: bool) -> Self {
        Self { start: if is_key { Start::Clean } else { Start::No }, ..Self::PLAIN }
    }
}

/// A step in display order that is larger than any real step between two pictures.
const ORDER_GAP: i64 = 1 << 20;

/// What outlasts a picture, in every codec.
#[derive(Default)]
struct Headers {
    sequence: Sequence,
    /// The latest of each header, as it stood in the stream. They are in the order that a decoder needs: by
    /// kind, and then by ID.
    stored: BTreeMap<(u8, u32), Vec<u8>>,
    has_changed: bool,
    /// The latest mastering peak and MaxCLL, which come apart from the sequence's header.
    peaks: [Option<f64>; 2],
}

impl Headers {
    /// No real header is longer, and a stream may have hundreds.
    const MAX_BYTES: usize = 1 << 16;

    /// The kind under which the records of `peaks` are stored, after all others.
    const PEAKS: u8 = u8::MAX;

    fn store(&mut self, key: (u8, u32), parts: [&[u8]; 2]) {
        if parts[1].len() <= Self::MAX_BYTES {
            let header = parts.concat();
            self.has_changed |= self.stored.get(&key) != Some(&header);
            self.stored.insert(key, header);
        }
    }
}

/// Follows one stream.
pub(crate) struct Scanner {
    codec: Codec,
    headers: Headers,
    state: State,
    order: Rising,
}

enum State {
    H264(h264::Stream),
    Hevc(hevc::Stream),
    Av1(av1::Stream),
    Mpeg(mpeg::Stream),
    None,
}

impl Scanner {
    pub(crate) fn new(codec: Codec) -> Self {
        let state = match codec {
            Codec::H264 => State::H264(Default::default()),
            Codec::Hevc => State::Hevc(Default::default()),
            Codec::Av1 => State::Av1(Default::default()),
            Codec::Mpeg1 | Codec::Mpeg2 | Codec::Mpeg4 | Codec::Vc1 => {
                State::Mpeg(Default::default())
            }
            Codec::Vp8 | Codec::Vp9 | Codec::Mjpeg | Codec::Other(_) => State::None,
        };
        let sited = |siting| Tags { siting: Some(siting), ..Tags::default() };
        let implied = match codec {
            Codec::Mpeg2 | Codec::Mpeg4 | Codec::Vc1 => sited(Siting::Left),
            Codec::Mpeg1 => sited(Siting::Center),
            Codec::Mjpeg => Tags { matrix: Some(Matrix::Bt601), ..sited(Siting::Center) },
            _ => Tags::default(),
        };
        // Where the sampling is not read from the headers, assume the largest that is usual.
        let sampling = match codec {
            Codec::Mjpeg => Sampling { chroma_format: 3, depth: 8 },
            Codec::Other(_) => Sampling { chroma_format: 3, depth: 16 },
            _ => Sampling::default(),
        };
        let sequence = Sequence { colour: implied.into(), sampling, ..Sequence::default() };
        Self {
            codec,
            headers: Headers { sequence, ..Headers::default() },
            state,
            order: Rising::default(),
        }
    }

    /// Cuts a packet into parts that have at most one picture each. None if it does not start as a packet must.
    pub(crate) fn split<'a>(&self, packet: &'a [u8]) -> Option<Vec<&'a [u8]>> {
        match self.codec {
            Codec::H264 | Codec::Hevc => nal::pictures(self.codec, packet),
            Codec::Vp9 => Some(vp9::frames(packet)),
            _ => Some(vec![packet]),
        }
    }

    /// Reads the next part from [`split`](Self::split). None if it has no picture. `is_key` is the container's flag.
    pub(crate) fn scan(&mut self, data: &[u8], is_key: bool) -> Option<Picture> {
        let mut picture = self.read_picture(data, is_key)?;
        if let Some(order) = &mut picture.display_order {
            picture.lacks_key = picture.lacks_reference
                && picture.start == Start::No
                && self.order.is_overtaken(*order);
            *order = self.order.next(*order, picture.start != Start::No || picture.lacks_key);
        }
        Some(picture)
    }

    fn read_picture(&mut self, data: &[u8], is_key: bool) -> Option<Picture> {
        let headers = &mut self.headers;
        match (&mut self.state, self.codec) {
            _ if data.is_empty() => None,
            (State::H264(stream), _) => stream.scan(headers, data),
            (State::Hevc(stream), _) => stream.scan(headers, data),
            (State::Av1(stream), _) => stream.scan(headers, data),
            (State::Mpeg(stream), codec) => stream.scan(codec, headers, data, is_key),
            (State::None, Codec::Vp8) => Some(vp8::scan(headers, data)),
            (State::None, Codec::Vp9) => Some(vp9::scan(headers, data)),
            (State::None, Codec::Mjpeg) => Some(jpeg::scan(headers, data)),
            // An unknown codec's groups may be open or closed, and it may have packets that change nothing.
            (State::None, _) => {
                Some(Picture { yields_frame: None, display_order: None, ..Picture::key_if(is_key) })
            }
        }
    }

    pub(crate) fn sequence(&self) -> Sequence {
        let Headers { sequence, peaks: [mastering, max_cll], .. } = self.headers;
        Sequence { colour: sequence.colour.with_peaks(mastering, max_cll), ..sequence }
    }

    /// A made-up picture that lets a decoder start at the latest one, if that begins a gradual refresh. It
    /// replaces one of the stream's headers.
    pub(crate) fn lead_in(&self) -> Option<Vec<u8>> {
        match &self.state {
            State::H264(stream) => stream.lead_in(),
            _ => None,
        }
    }

    /// Whether a header has changed since the last call.
    pub(crate) fn take_header_change(&mut self) -> bool {
        std::mem::take(&mut self.headers.has_changed)
    }

    /// The latest headers, for a decoder that has not seen them.
    pub(crate) fn stored_headers(&self) -> impl Iterator<Item = &u8> {
        self.headers.stored.values().flatten()
    }
}

/// The turn that a packet asks for, as MP4's matrix would have it.
pub(super) fn orientation(codec: Codec, packet: &[u8]) -> Option<[i32; 4]> {
    if codec == Codec::Mjpeg { jpeg::orientation(packet) } else { sei::orientation(codec, packet) }
}

/// The part of the pictures that is shown, if `unit` is a valid sequence parameter set of H.264 or HEVC.
pub(super) fn visible_in_parameter_set(codec: Codec, unit: &[u8]) -> Option<Rect> {
    match (codec, nal::Kind::of(codec, unit)) {
        (Codec::H264, nal::Kind::SequenceParameters) => h264::Sps::parse(unit)?.sequence.visible,
        (Codec::Hevc, nal::Kind::SequenceParameters) => hevc::Sps::parse(unit)?.sequence.visible,
        _ => None,
    }
}
