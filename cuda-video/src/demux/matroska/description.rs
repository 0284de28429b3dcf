//! What a `TrackEntry` says.

use mkv_element::prelude::{self as mkv, Projection, TrackEntry, Video};

use crate::demux::colour::{Colour, DOLBY_VISION_RECORDS};
use crate::demux::framing::Framing;
use crate::demux::track::ODD_TURN;
use crate::demux::{Codec, NO_VIDEO, Parsed, Track, for_ffmpeg, ratio, unsupported};
use crate::video::{Flip, Rotation};

pub(super) const NANOSECONDS: u32 = 1_000_000_000;

pub(super) fn codec(entry: &TrackEntry) -> Codec {
    match &*entry.codec_id {
        "V_MPEG4/ISO/AVC" => Codec::H264,
        "V_MPEGH/ISO/HEVC" => Codec::Hevc,
        "V_MPEG2" => Codec::Mpeg2,
        "V_VP8" => Codec::Vp8,
        "V_VP9" => Codec::Vp9,
        "V_AV1" => Codec::Av1,
        "V_MJPEG" => Codec::Mjpeg,
        _ => Codec::Other("unknown"),
    }
}

/// `private` is the entry's `CodecPrivate`, with any compression undone.
pub(super) fn framing(entry: &TrackEntry, private: &[u8]) -> Parsed<Framing> {
    match codec(entry) {
        Codec::Other(_) => {
            Err(for_ffmpeg(format_args!("the codec `{}`", entry.codec_id.escape_debug())))
        }
        codec => Framing::new(codec, private),
    }
}

/// Describes the entry's track, except for its [`orientation`].
pub(super) fn track(entry: &TrackEntry) -> Parsed<Track> {
    let video = entry.video.as_ref().ok_or(NO_VIDEO)?;
    let (width, height) = ((*video.pixel_width).try_into()?, (*video.pixel_height).try_into()?);
    let Video { pixel_crop_left, pixel_crop_top, pixel_crop_right, pixel_crop_bottom, .. } = video;
    let margins = [**pixel_crop_left, **pixel_crop_top, **pixel_crop_right, **pixel_crop_bottom];
    let track = Track::new(codec(entry), width, height).with_margins(margins);
    let shown = track.crop.map_or((width, height), |crop| (crop.width, crop.height));
    let stated = video.colour.as_ref().map(colour).unwrap_or_default();
    Ok(Track {
        frame_rate: entry.default_duration.and_then(|it| frame_rate(*it)),
        pixel_aspect: pixel_aspect(video, shown),
        is_default: *entry.flag_default != 0 && *entry.flag_enabled != 0,
        has_separate_alpha: *video.alpha_mode != 0,
        ..track.with_colour(stated.with_dolby_vision_record(dolby_vision_record(entry)))
    })
}

/// Empty if the entry has none.
fn dolby_vision_record(entry: &TrackEntry) -> &[u8] {
    let kinds = DOLBY_VISION_RECORDS.map(|name| u64::from(u32::from_be_bytes(*name)));
    let mapping =
        entry.block_addition_mapping.iter().find(|it| kinds.contains(&*it.block_add_id_type));
    mapping.and_then(|it| it.block_add_id_extra_data.as_ref()).map_or(&[], |record| &record[..])
}

fn colour(colour: &mkv::Colour) -> Colour {
    // On each axis, 1 means that chroma is sited on a luma sample, and 2 that it is between two.
    let siting = match (*colour.chroma_siting_horz, *colour.chroma_siting_vert) {
        (1, 2) => Some(0),
        (2, 2) => Some(1),
        (1, 1) => Some(2),
        (2, 1) => Some(3),
        _ => None,
    };
    Colour::from_codes(
        *colour.primaries,
        *colour.transfer_characteristics,
        *colour.matrix_coefficients,
    )
    .with_range(matches!(*colour.range, 1 | 2).then_some(*colour.range == 2))
    .with_siting(siting)
    .with_peaks(
        colour.mastering_metadata.as_ref().and_then(|it| Some(*it.luminance_max?)),
        colour.max_cll.map(|nits| *nits as f64),
    )
}

/// A flat picture is mirrored by half a turn of yaw, and then rolled anticlockwise.
pub(super) fn orientation(entry: &TrackEntry) -> Parsed<(Rotation, Option<Flip>)> {
    let projection = entry.video.as_ref().and_then(|video| video.projection.as_ref());
    let Some(Projection {
        projection_pose_yaw, projection_pose_pitch, projection_pose_roll, ..
    }) = projection.filter(|it| *it.projection_type == 0)
    else {
        return Ok((Rotation::None, None));
    };
    let (yaw, pitch, roll) =
        (**projection_pose_yaw, **projection_pose_pitch, **projection_pose_roll);
    let is_mirrored = yaw.abs() == 180.0;
    let quarters = (if is_mirrored { roll } else { -roll } / 90.0).rem_euclid(4.0);
    match Rotation::ALL.get(quarters as usize) {
        Some(&rotation)
            if quarters.fract() == 0.0 && pitch == 0.0 && (is_mirrored || yaw == 0.0) =>
        {
            Ok((rotation, is_mirrored.then_some(Flip::Horizontal)))
        }
        _ => Err(unsupported(ODD_TURN)),
    }
}

/// The rate for a frame's duration. That is rounded to nanoseconds, so whole and NTSC rates are tried first.
fn frame_rate(nanoseconds: u64) -> Option<(u32, u32)> {
    let exact = |seconds: u64| {
        let span = seconds * u64::from(NANOSECONDS);
        let frames = (span + nanoseconds / 2).checked_div(nanoseconds)?;
        ratio(frames, seconds).filter(|_| (span / frames).abs_diff(nanoseconds) <= 1)
    };
    exact(1).or_else(|| exact(1001)).or_else(|| ratio(NANOSECONDS.into(), nanoseconds))
}

/// The display size is that of the part that is `shown`.
fn pixel_aspect(video: &Video, shown: (u32, u32)) -> Option<(u32, u32)> {
    let (wide, tall) = (*video.display_width?, *video.display_height?);
    ratio(wide.checked_mul(shown.1.into())?, tall.checked_mul(shown.0.into())?)
}
