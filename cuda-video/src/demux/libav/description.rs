//! What libavformat says about a video stream.

use ffmpeg_sys_next::{self as av, AVPacketSideDataType as SideData};

use crate::demux::colour::Colour;
use crate::demux::{Parsed, Track};
use crate::libav::{self, ratio_of};

pub(super) fn parameters(stream: &av::AVStream) -> &av::AVCodecParameters {
    // SAFETY: every stream owns its parameters.
    unsafe { &*stream.codecpar }
}

/// Whether the stream is video, and not cover art.
pub(super) fn is_video(stream: &av::AVStream) -> bool {
    parameters(stream).codec_type == av::AVMediaType::AVMEDIA_TYPE_VIDEO
        && stream.disposition & av::AV_DISPOSITION_ATTACHED_PIC == 0
}

/// Whether the stream is video of a codec that needs nothing from its container but its packets and its extra data.
pub(super) fn is_self_described(stream: &av::AVStream) -> bool {
    use av::AVCodecID::{AV_CODEC_ID_H264, AV_CODEC_ID_HEVC, AV_CODEC_ID_MJPEG};
    matches!(parameters(stream).codec_id, AV_CODEC_ID_H264 | AV_CODEC_ID_HEVC | AV_CODEC_ID_MJPEG)
}

pub(super) fn colour(stream: &av::AVStream) -> Colour {
    let it = parameters(stream);
    let colour = libav::colour_of(
        (&it.color_primaries, &it.color_trc, &it.color_space),
        it.color_range,
        it.chroma_location,
    )
    .with_peaks(mastering_peak(stream), max_cll(stream));
    // An `AVDOVIDecoderConfigurationRecord` has a byte for each field.
    match *side_data(stream, SideData::AV_PKT_DATA_DOVI_CONF) {
        [_, _, profile, _, _, _, _, compatibility, ..] => {
            colour.with_dolby_vision(profile, compatibility)
        }
        _ => colour,
    }
}

/// The peak in nits, from an `AVMasteringDisplayMetadata`: ten ratios, of which the peak is the last, and two flags.
fn mastering_peak(stream: &av::AVStream) -> Option<f64> {
    let words = side_data(stream, SideData::AV_PKT_DATA_MASTERING_DISPLAY_METADATA).as_chunks().0;
    let [.., top, bottom, _, has_luminance] = words.first_chunk::<22>()?.map(i32::from_ne_bytes);
    (has_luminance != 0).then(|| f64::from(top) / f64::from(bottom))
}

/// MaxCLL in nits, which is the first field of an `AVContentLightMetadata`.
fn max_cll(stream: &av::AVStream) -> Option<f64> {
    let record = side_data(stream, SideData::AV_PKT_DATA_CONTENT_LIGHT_LEVEL).first_chunk()?;
    Some(u32::from_ne_bytes(*record).into())
}

pub(super) fn track(stream: &av::AVStream) -> Track {
    let parameters = parameters(stream);
    // SAFETY: `avcodec_get_name` gives a constant for any ID.
    let codec = libav::codec_named(unsafe {
        libav::static_name(av::avcodec_get_name(parameters.codec_id))
    });
    let [width, height] =
        [parameters.width, parameters.height].map(|side| side.try_into().unwrap_or(0));
    // SAFETY: the stream owns its dictionary, which may be null.
    let alpha =
        unsafe { av::av_dict_get(stream.metadata, c"alpha_mode".as_ptr(), std::ptr::null(), 0) };
    let track = Track {
        frame_rate: ratio_of(stream.avg_frame_rate).or(ratio_of(stream.r_frame_rate)),
        pixel_aspect: ratio_of(stream.sample_aspect_ratio),
        packets: stream.nb_frames.try_into().ok().filter(|&count| count > 0),
        is_default: stream.disposition & av::AV_DISPOSITION_DEFAULT != 0,
        has_separate_alpha: !alpha.is_null(),
        ..Track::new(codec, width, height)
    };
    #[cfg(ffmpeg_7_1)]
    if let Some(margins) =
        side_data(stream, SideData::AV_PKT_DATA_FRAME_CROPPING).first_chunk::<16>()
    {
        let [top, bottom, left, right] = bytemuck::cast::<_, [u32; 4]>(*margins).map(u32::from_le);
        return track.with_margins([left, top, right, bottom].map(u64::from));
    }
    track
}

pub(super) fn turned(track: Track, stream: &av::AVStream) -> Parsed<Track> {
    let Some(matrix) = side_data(stream, SideData::AV_PKT_DATA_DISPLAYMATRIX).first_chunk::<20>()
    else {
        return Ok(track);
    };
    let [a, b, _, c, d] = bytemuck::cast::<_, [i32; 5]>(*matrix);
    track.with_matrix([a, b, c, d])
}

#[cfg(ffmpeg_6_1)]
fn side_data(stream: &av::AVStream, kind: SideData) -> &[u8] {
    let parameters = parameters(stream);
    // SAFETY: the parameters own that many entries, and their data.
    unsafe {
        let entry = av::av_packet_side_data_get(
            parameters.coded_side_data,
            parameters.nb_coded_side_data,
            kind,
        );
        entry.as_ref().map_or(&[], |entry| libav::bytes(entry.data, entry.size))
    }
}

#[cfg(not(ffmpeg_6_1))]
fn side_data(stream: &av::AVStream, kind: SideData) -> &[u8] {
    let mut len = 0;
    // SAFETY: the stream owns the data.
    unsafe { libav::bytes(av::av_stream_get_side_data(stream, kind, &mut len), len) }
}
