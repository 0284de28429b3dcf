//! Caps as descriptions of frames, and back.

use cuda_video::{Cicp, FieldOrder, Format, Matrix, Range, Ratio, Result, Siting, Tags, VideoInfo};
use gst_video::{
    VideoChromaSite, VideoColorMatrix, VideoColorPrimaries, VideoColorRange, VideoColorimetry,
    VideoContentLightLevel, VideoFieldOrder, VideoFormat, VideoInterlaceMode,
    VideoMasteringDisplayInfo, VideoTransferFunction,
};

use crate::{CAPS_FEATURE, invalid, unsupported};

/// The formats that GStreamer keeps in CUDA memory.
#[rustfmt::skip]
pub(crate) const FORMATS: &[Format] = {
    use Format::*;
    &[
        Nv12, P010, P012, P016, I420, Yv12, Nv21, I420P10, I420P12, Y42b, I422P10, I422P12, Yuy2, Uyvy,
        Y444, Y444P10, Y444P12, Y444P16, Vuya, Rgba, Bgra, Rgbx, Bgrx, Argb, Abgr, Argb64, Rgb, Bgr,
        Rgb10A2, Bgr10A2, Rgbp, Bgrp, Gbr, Gbr10, Gbr12, Gbr16, Gbra,
    ]
};

/// GStreamer states a mastering display's luminance in units of 0.0001 nits.
const UNITS_PER_NIT: f64 = 10_000.0;

const SITINGS: [(VideoChromaSite, Siting); 4] = [
    (VideoChromaSite::MPEG2, Siting::Left),
    (VideoChromaSite::JPEG, Siting::Center),
    (VideoChromaSite::COSITED, Siting::TopLeft),
    (VideoChromaSite::DV, Siting::TopLeft),
];

/// Describes the frames of fixed raw-video caps, in any kind of memory.
///
/// A matrix, range or siting that they leave out is GStreamer's default. Primaries and transfer are
/// taken only if the caps state them, and this crate knows them. Where they leave the field order open,
/// each imported frame gets it from its buffer.
///
/// # Errors
///
/// [`InvalidArgument`](cuda_video::ErrorKind::InvalidArgument) unless `caps` are fixed caps of raw video, within
/// [`VideoInfo`]'s limits. [`Unsupported`](cuda_video::ErrorKind::Unsupported) for a format, matrix, chroma site or
/// interlace mode that `cuda_video` lacks, or RGB with limited range.
#[doc(alias = "gst_video_info_from_caps")]
pub fn info_from_caps(caps: &gst::CapsRef) -> Result<VideoInfo> {
    let video = parse(caps)?;
    let colour = colorimetry_of(caps, &video);
    let format: Format = video
        .format()
        .to_str()
        .parse()
        .map_err(|_| unsupported(format!("the format {} is not supported", video.format())))?;
    let matrix = known::<Matrix>(colour.matrix().to_iso());
    if matrix.is_none() && video.is_yuv() && colour.matrix() != VideoColorMatrix::Unknown {
        return Err(unsupported(format!(
            "the colour matrix {:?} is not supported",
            colour.matrix()
        )));
    }
    let site = video.chroma_site();
    let siting = SITINGS.iter().find(|entry| entry.0 == site).map(|entry| entry.1);
    if siting.is_none() && !site.is_empty() && format.is_subsampled() {
        return Err(unsupported(format!("the chroma site {site} is not supported")));
    }
    let range = match colour.range() {
        VideoColorRange::Range0_255 => Some(Range::Full),
        VideoColorRange::Range16_235 => Some(Range::Limited),
        _ => None,
    };
    let field_order = match (video.interlace_mode(), video.field_order()) {
        (VideoInterlaceMode::Progressive, _) => Some(FieldOrder::Progressive),
        (VideoInterlaceMode::Mixed, _) => None,
        (VideoInterlaceMode::Interleaved, VideoFieldOrder::TopFieldFirst) => {
            Some(FieldOrder::TopFirst)
        }
        (VideoInterlaceMode::Interleaved, _) => Some(FieldOrder::BottomFirst),
        (mode, _) => {
            return Err(unsupported(format!("the interlace mode {mode} is not supported")));
        }
    };
    let (primaries, transfer) =
        (known(colour.primaries().to_iso()), known(colour.transfer().to_iso()));
    VideoInfo::new(format, video.width(), video.height())?.with_tags(Tags {
        matrix,
        range,
        siting,
        primaries,
        transfer,
        field_order,
        pixel_aspect: Ratio::new(
            video.par().numer().cast_unsigned(),
            video.par().denom().cast_unsigned(),
        ),
        mastering_peak: VideoMasteringDisplayInfo::from_caps(caps).ok().and_then(|it| {
            nits((f64::from(it.max_display_mastering_luminance()) / UNITS_PER_NIT).round() as u16)
        }),
        max_cll: VideoContentLightLevel::from_caps(caps)
            .ok()
            .and_then(|it| nits(it.max_content_light_level())),
    })
}

/// A luminance from caps, in which zero means unknown.
fn nits(stated: u16) -> Option<u16> {
    (stated > 0).then_some(stated)
}

/// The caps of frames like `info` in CUDA memory, with their [guessed](VideoInfo::guessed) tags. The frame rate is
/// variable; set that field if you know better. Of `mastering-display-info` and `content-light-level`, only the peak
/// luminance is filled in, and the rest is zero.
///
/// # Errors
///
/// [`Unsupported`](cuda_video::ErrorKind::Unsupported) if GStreamer cannot start, or lacks the format.
#[doc(alias = "gst_video_info_to_caps")]
pub fn caps_from_info(info: VideoInfo) -> Result<gst::Caps> {
    gst::init().map_err(|why| unsupported(format!("cannot start GStreamer: {why}")))?;
    let tags = info.guessed().tags();
    let (wide, tall) = tags.pixel_aspect.unwrap_or(Ratio::ONE).terms();
    let display = |nits| format!("0:0:0:0:0:0:0:0:{}:0", f64::from(nits) * UNITS_PER_NIT);
    let mut fields = gst::Structure::builder("video/x-raw")
        .field("format", format_of(info.format())?.to_str())
        .field("width", info.width().cast_signed())
        .field("height", info.height().cast_signed())
        .field("pixel-aspect-ratio", gst::Fraction::new(wide.cast_signed(), tall.cast_signed()))
        .field("framerate", gst::Fraction::new(0, 1))
        .field("colorimetry", colorimetry(tags).to_string())
        .field_if_some("mastering-display-info", tags.mastering_peak.map(display))
        .field_if_some("content-light-level", tags.max_cll.map(|nits| format!("{nits}:0")))
        .field_if_some("chroma-site", chroma_site(info.guessed()))
        .build();
    let order = match tags.field_order {
        Some(FieldOrder::TopFirst) => Some("top-field-first"),
        Some(FieldOrder::BottomFirst) => Some("bottom-field-first"),
        _ => None,
    };
    fields.set("interlace-mode", order.map_or("progressive", |_| "interleaved"));
    fields.set_if_some("field-order", order);
    Ok(gst::Caps::builder_full()
        .structure_with_features(fields, [CAPS_FEATURE].into_iter().collect())
        .build())
}

pub(crate) fn parse(caps: &gst::CapsRef) -> Result<gst_video::VideoInfo> {
    let is_raw = caps.is_fixed() && caps.iter().all(|fields| fields.has_name("video/x-raw"));
    let video = is_raw.then(|| gst_video::VideoInfo::from_caps(caps).ok()).flatten();
    video.ok_or_else(|| invalid(format!("`{caps}` are not the fixed caps of raw video")))
}

/// The colorimetry that the caps state, with GStreamer's default for a missing range or matrix. GStreamer's own parser
/// guesses the primaries and transfer from the size, and throws everything away if the matrix is missing.
pub(crate) fn colorimetry_of(
    caps: &gst::CapsRef,
    video: &gst_video::VideoInfo,
) -> VideoColorimetry {
    let (transfer, primaries) = (VideoTransferFunction::Unknown, VideoColorPrimaries::Unknown);
    let usual = video.colorimetry();
    let stated = caps.structure(0).and_then(|it| it.get::<&str>("colorimetry").ok()?.parse().ok());
    let stated =
        stated.unwrap_or(VideoColorimetry::new(usual.range(), usual.matrix(), transfer, primaries));
    let range = Some(stated.range()).filter(|&it| it != VideoColorRange::Unknown);
    let matrix =
        Some(stated.matrix()).filter(|&it| it != VideoColorMatrix::Unknown && !video.is_rgb());
    VideoColorimetry::new(
        range.unwrap_or(usual.range()),
        matrix.unwrap_or(usual.matrix()),
        stated.transfer(),
        stated.primaries(),
    )
}

/// GStreamer's colorimetry for `tags`, which must come from [`VideoInfo::guessed`]: a missing matrix is taken to mean
/// RGB.
pub(crate) fn colorimetry(tags: Tags) -> VideoColorimetry {
    const UNSPECIFIED: u8 = 2;
    let code = |code: Option<u8>| code.unwrap_or(UNSPECIFIED).into();
    VideoColorimetry::new(
        match tags.range {
            Some(Range::Limited) => VideoColorRange::Range16_235,
            _ => VideoColorRange::Range0_255,
        },
        tags.matrix.map_or(VideoColorMatrix::Rgb, |it| VideoColorMatrix::from_iso(code(it.code()))),
        VideoTransferFunction::from_iso(code(tags.transfer.and_then(Cicp::code))),
        VideoColorPrimaries::from_iso(code(tags.primaries.and_then(Cicp::code))),
    )
}

pub(crate) fn chroma_site(info: VideoInfo) -> Option<String> {
    let siting = info.tags().siting.filter(|_| info.format().is_subsampled())?;
    SITINGS.iter().find(|entry| entry.1 == siting).map(|entry| entry.0.to_string())
}

pub(crate) fn format_of(format: Format) -> Result<VideoFormat> {
    match VideoFormat::from_string(format.name()) {
        VideoFormat::Unknown => Err(unsupported(format!("this GStreamer has no format {format}"))),
        known => Ok(known),
    }
}

fn known<T: Cicp>(code: u32) -> Option<T> {
    T::from_code(code.try_into().ok()?)
}
