//! What our uses of libavformat and libavcodec share: ownership, errors, names and colours.

use std::ffi::{CStr, c_char, c_int};
use std::ops::{Deref, DerefMut};
use std::ptr::{NonNull, from_ref};

use ffmpeg_sys_next as av;

use crate::demux::colour::Colour;
use crate::demux::{Codec, ratio};
use crate::error::{Error, ErrorKind, Result};

pub(crate) const AGAIN: c_int = av::AVERROR(av::EAGAIN);
const NO_MEMORY: c_int = av::AVERROR(av::ENOMEM);

/// FFmpeg's name for each codec that we know by more than its name.
const CODECS: [(Codec, &str); 10] = [
    (Codec::H264, "h264"),
    (Codec::Hevc, "hevc"),
    (Codec::Vp8, "vp8"),
    (Codec::Vp9, "vp9"),
    (Codec::Av1, "av1"),
    (Codec::Mpeg1, "mpeg1video"),
    (Codec::Mpeg2, "mpeg2video"),
    (Codec::Mpeg4, "mpeg4"),
    (Codec::Vc1, "vc1"),
    (Codec::Mjpeg, "mjpeg"),
];

pub(crate) type Parameters = av::AVCodecParameters;

/// One of FFmpeg's objects, and the function that frees it.
pub(crate) struct Owned<T> {
    object: NonNull<T>,
    free: unsafe extern "C" fn(*mut *mut T),
}

// SAFETY: FFmpeg's objects belong to no thread.
unsafe impl<T> Send for Owned<T> {}
// SAFETY: the object is changed only through `&mut`.
unsafe impl<T> Sync for Owned<T> {}

impl<T> Owned<T> {
    /// # Safety
    ///
    /// `object` is null, or else is the caller's alone and is freed by `free`.
    pub(crate) unsafe fn new(
        object: *mut T,
        free: unsafe extern "C" fn(*mut *mut T),
    ) -> Result<Self> {
        NonNull::new(object).map(|object| Self { object, free }).ok_or_else(no_memory)
    }

    /// The pointer to pass to FFmpeg's functions, which may keep it.
    pub(crate) fn as_mut_ptr(&mut self) -> *mut T {
        self.object.as_ptr()
    }
}

impl<T> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the object is alive. FFmpeg's own threads write only to copies of their own.
        unsafe { self.object.as_ref() }
    }
}

impl<T> DerefMut for Owned<T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the object is alive, and ours alone.
        unsafe { self.object.as_mut() }
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: by the contract of `new`, and the object is not used again.
        unsafe { (self.free)(&mut self.object.as_ptr()) }
    }
}

pub(crate) fn new_packet() -> Result<Owned<av::AVPacket>> {
    // SAFETY: the two functions are a pair.
    unsafe { Owned::new(av::av_packet_alloc(), av::av_packet_free) }
}

pub(crate) fn new_frame() -> Result<Owned<av::AVFrame>> {
    // SAFETY: the two functions are a pair.
    unsafe { Owned::new(av::av_frame_alloc(), av::av_frame_free) }
}

/// `what` says what failed, if `status` is an error.
pub(crate) fn check(status: c_int, what: &str) -> Result<()> {
    if status < 0 { Err(error(status, what)) } else { Ok(()) }
}

pub(crate) fn no_memory() -> Error {
    error(NO_MEMORY, "FFmpeg")
}

fn error(status: c_int, what: &str) -> Error {
    let mut text = [0; av::AV_ERROR_MAX_STRING_SIZE];
    // SAFETY: `av_strerror` writes a string that ends within the buffer, even for a status that it does not know.
    let reason = unsafe {
        av::av_strerror(status, text.as_mut_ptr(), text.len());
        CStr::from_ptr(text.as_ptr()).to_string_lossy()
    };
    let kind = match status {
        NO_MEMORY => ErrorKind::OutOfMemory,
        av::AVERROR_PATCHWELCOME => ErrorKind::Unsupported,
        _ if status == av::AVERROR(av::ENOSYS) => ErrorKind::Unsupported,
        _ => ErrorKind::InvalidData,
    };
    Error::new(kind, format!("{what}: {reason}"))
}

/// # Safety
///
/// `name` is a string in one of FFmpeg's constant tables.
pub(crate) unsafe fn static_name(name: *const c_char) -> &'static str {
    // SAFETY: by this function's contract.
    unsafe { CStr::from_ptr(name) }.to_str().unwrap_or_default()
}

/// # Safety
///
/// `len` bytes at `data` stay as they are for `'a`, or `data` is null.
pub(crate) unsafe fn bytes<'a>(data: *const u8, len: impl TryInto<usize>) -> &'a [u8] {
    match len.try_into() {
        // SAFETY: by this function's contract.
        Ok(len) if !data.is_null() => unsafe { std::slice::from_raw_parts(data, len) },
        _ => &[],
    }
}

pub(crate) fn codec_named(name: &'static str) -> Codec {
    CODECS.iter().find(|it| it.1 == name).map_or(Codec::Other(name), |it| it.0)
}

pub(crate) fn name_of(codec: Codec) -> &'static str {
    match codec {
        Codec::Other(name) => name,
        _ => CODECS.iter().find(|it| it.0 == codec).map_or("", |it| it.1),
    }
}

pub(crate) fn ratio_of(value: av::AVRational) -> Option<(u32, u32)> {
    ratio(value.num.try_into().ok()?, value.den.try_into().ok()?)
}

/// Converts FFmpeg's colour fields. It numbers primaries, transfers and matrices as H.273 does.
pub(crate) fn colour_of(
    (primaries, transfer, matrix): (
        &av::AVColorPrimaries,
        &av::AVColorTransferCharacteristic,
        &av::AVColorSpace,
    ),
    range: av::AVColorRange,
    siting: av::AVChromaLocation,
) -> Colour {
    let codes: [*const u32; 3] =
        [from_ref(primaries).cast(), from_ref(transfer).cast(), from_ref(matrix).cast()];
    // SAFETY: each is a C enum. They are read as numbers, as a file can put any there.
    let [primaries, transfer, matrix] = codes.map(|code| unsafe { code.read() });
    let is_stated = range != av::AVColorRange::AVCOL_RANGE_UNSPECIFIED;
    Colour::from_codes(primaries, transfer, matrix)
        .with_range(is_stated.then_some(range == av::AVColorRange::AVCOL_RANGE_JPEG))
        .with_siting((siting as u32).checked_sub(1))
}

/// Whether the container gives the order of the fields, or has extra data from which libavcodec may take it.
pub(crate) fn may_state_fields(parameters: &Parameters) -> bool {
    parameters.field_order != av::AVFieldOrder::AV_FIELD_UNKNOWN || parameters.extradata_size > 0
}
