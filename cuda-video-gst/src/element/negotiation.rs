//! Which caps the element offers, and which of those it picks: the nearest to its input.

use cuda_video::{Component, Format, Result, VideoInfo};
use gst::Fraction;
use gst::prelude::*;
use gst_video::VideoColorimetry;

use super::plan::{Shape, or_square};
use crate::caps::{self, FORMATS};
use crate::{CAPS_FEATURE, info_from_caps, invalid};

const ASPECT: &str = "pixel-aspect-ratio";

fn sides() -> gst::IntRange<i32> {
    gst::IntRange::new(1, VideoInfo::MAX_SIDE.cast_signed())
}

pub(super) fn template() -> gst::Caps {
    gst_video::VideoCapsBuilder::new()
        .features([CAPS_FEATURE])
        .format_list(FORMATS.iter().filter_map(|&format| caps::format_of(format).ok()))
        .field("width", sides())
        .field("height", sides())
        .build()
}

/// The caps that either pad can have when the other has `caps`.
pub(super) fn reachable(caps: &gst::Caps) -> gst::Caps {
    let mut reachable = caps.copy();
    for fields in reachable.make_mut().iter_mut() {
        fields.remove_fields(["format", "colorimetry", "chroma-site", ASPECT]);
        fields.set("width", sides());
        fields.set("height", sides());
    }
    reachable
}

/// Fixates `allowed` to the caps that are nearest to `input`.
pub(super) fn choose(
    input: &gst::Caps,
    allowed: gst::Caps,
    on_its_side: bool,
) -> Result<gst::Caps> {
    if !on_its_side && input.is_subset(&allowed) {
        return Ok(input.clone());
    }

    let (source, video) = (info_from_caps(input)?, caps::parse(input)?);
    let with_format = |format: Format| {
        let wanted = gst::Caps::builder("video/x-raw")
            .features([CAPS_FEATURE])
            .field("format", format.name());
        let narrowed = allowed.intersect_with_mode(&wanted.build(), gst::CapsIntersectMode::First);
        (!narrowed.is_empty()).then_some((format, narrowed))
    };
    let impossible = || invalid(format!("none of `{allowed}` can be made"));
    let candidates = FORMATS.iter().copied().filter_map(with_format);
    let (format, mut chosen) = candidates
        .min_by_key(|(format, _)| distance(source.format(), *format))
        .ok_or_else(impossible)?;
    chosen.truncate();
    let fields = chosen.make_mut().structure_mut(0).ok_or_else(impossible)?;
    let [width, height] = choose_size(fields, Shape::of(&video).turned(on_its_side));

    // Keep the input's primaries and transfer, even ones that only GStreamer knows.
    let result = VideoInfo::new(format, width, height)?.converted_from(source)?;
    let (codes, light) = (caps::colorimetry(result.tags()), caps::colorimetry_of(input, &video));
    let colour =
        VideoColorimetry::new(codes.range(), codes.matrix(), light.transfer(), light.primaries());
    let difference = |name: &str| {
        let other: VideoColorimetry = name.parse().ok()?;
        let new_light =
            (other.primaries() != colour.primaries(), other.transfer() != colour.transfer());
        Some((other.range() != colour.range(), other.matrix() != colour.matrix(), new_light))
    };
    let listed = fields.get::<gst::List>("colorimetry").unwrap_or_default();
    let listed = listed.iter().filter_map(|it| it.get::<String>().ok());
    let nearest = listed.filter(|it| difference(it).is_some()).min_by_key(|it| difference(it));
    let wanted = [
        ("colorimetry", nearest.or(Some(colour.to_string()))),
        ("chroma-site", caps::chroma_site(result)),
    ];
    for (name, value) in wanted {
        match value {
            Some(value) if fields.has_field(name) => drop(fields.fixate_field_str(name, &value)),
            value => fields.set_if_some(name, value),
        }
    }
    chosen.fixate();
    if info_from_caps(&chosen)?.tags().transfer != source.tags().transfer {
        let of_hdr = ["mastering-display-info", "content-light-level"];
        chosen.make_mut().iter_mut().for_each(|fields| fields.remove_fields(of_hdr));
    }
    Ok(chosen)
}

/// A sort key for converting `from` to `to`: first what is lost (alpha, then depth, then chroma), and then what is
/// needlessly changed.
fn distance(from: Format, to: Format) -> impl Ord {
    let [had_alpha, has_alpha] = [from, to].map(|it| it.has(Component::A));
    let [was_shared, is_shared] = [from, to].map(|it| it.subsampling().0 * it.subsampling().1);
    let lost = (
        had_alpha && !has_alpha,
        from.depth().saturating_sub(to.depth()),
        is_shared.saturating_sub(was_shared),
    );
    let changed =
        (from.is_rgb() != to.is_rgb(), to.depth(), was_shared.abs_diff(is_shared), has_alpha);
    (lost, changed, from != to)
}

/// Fixates the size in `fields`. It keeps the display aspect ratio with whatever is free: the width, the height, and
/// last the pixel aspect ratio.
fn choose_size(fields: &mut gst::StructureRef, source: Shape) -> [u32; 2] {
    let is_free = |name| !fields.has_field_with_type(name, gst::glib::Type::I32);
    let width_leads = !is_free("width");
    let allowed_aspects = fields.value(ASPECT).ok().cloned();
    let choose_aspect = |fields: &mut gst::StructureRef, wanted: Fraction| {
        fields.set_value(ASPECT, allowed_aspects.clone().unwrap_or_else(|| wanted.to_send_value()));
        fields.fixate_field_nearest_fraction(ASPECT, wanted);
        or_square(fields.get(ASPECT).unwrap_or(wanted))
    };
    // Returns the side, and whether the caps forced it to differ from `wanted`.
    let choose_side = |fields: &mut gst::StructureRef, name, wanted: f64| {
        let wanted = (wanted.round() as i32).max(1);
        fields.fixate_field_nearest_int(name, wanted);
        let side = fields.get(name).unwrap_or(wanted);
        (side.cast_unsigned(), side != wanted)
    };

    let pixel = choose_aspect(fields, source.pixel);
    let ratio = source.ratio() * f64::from(pixel.denom()) / f64::from(pixel.numer());
    let width = match width_leads {
        true => 0.0,
        false => {
            ratio * f64::from(choose_side(&mut fields.to_owned(), "height", source.height.into()).0)
        }
    };
    let (width, _) = choose_side(fields, "width", width);
    let (height, is_distorted) = choose_side(fields, "height", f64::from(width) / ratio);
    if is_distorted {
        let [across, down] = source.display().map(u128::from);
        choose_aspect(fields, fraction(across * u128::from(height), down * u128::from(width)));
    }
    [width, height]
}

/// Reduces `top / bottom`, and approximates it if its terms do not fit in an `i32`.
fn fraction(top: u128, bottom: u128) -> Fraction {
    let (mut divisor, mut rest) = (top, bottom);
    while rest != 0 {
        (divisor, rest) = (rest, divisor % rest);
    }
    let divisor = divisor * (top.max(bottom) / divisor).div_ceil(i32::MAX as u128);
    let [top, bottom] = [top, bottom].map(|part| (part / divisor).max(1) as i32);
    Fraction::new(top, bottom)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks the fields of `expected` in what is chosen for `input` when downstream asks for `wanted`.
    #[track_caller]
    fn check(input: &str, wanted: &str, on_its_side: bool, expected: &str) {
        gst::init().unwrap();
        let [input, wanted, expected] = [input, wanted, expected].map(|fields| {
            format!("video/x-raw({CAPS_FEATURE}){fields}").parse::<gst::Caps>().unwrap()
        });
        let allowed = wanted.intersect(&reachable(&input)).intersect(&template());
        let chosen = choose(&input, allowed, on_its_side).unwrap();
        assert!(chosen.is_fixed() && chosen.is_subset(&expected), "{chosen}");
    }

    const HD: &str = ",format=NV12,width=1920,height=1080,framerate=30/1,colorimetry=bt709";

    #[test]
    fn what_is_free_stays_as_it_was() {
        check(HD, "", false, HD);
        let unknown = ",format=NV12,width=64,height=64,framerate=30/1,colorimetry=smpte240m";
        check(unknown, "", false, unknown);
        check(HD, ",format={RGBA,NV12}", false, HD);
        check(HD, "", true, ",format=NV12,width=1080,height=1920,colorimetry=bt709");
    }

    #[test]
    fn the_picture_keeps_its_shape() {
        check(HD, ",width=640", false, ",height=360,pixel-aspect-ratio=1/1");
        check(HD, ",width=640,pixel-aspect-ratio=0/1", false, ",height=360");
        check(HD, ",height=360", false, ",width=640,pixel-aspect-ratio=1/1");
        check(HD, ",width=[1,1280],height=[1,1280]", false, ",width=1280,height=720");
        check(HD, ",width=[1,4000],height=[1,540]", false, ",width=960,height=540");
        check(HD, ",width=720,height=576", false, ",pixel-aspect-ratio=64/45");
        check(HD, ",width=640,height=640,pixel-aspect-ratio=1/1", false, ",pixel-aspect-ratio=1/1");
        let pal = ",format=I420,width=720,height=576,pixel-aspect-ratio=16/15,framerate=25/1";
        check(pal, ",pixel-aspect-ratio=1/1", false, ",width=768,height=576");
        check(pal, "", true, ",width=576,height=720,pixel-aspect-ratio=15/16");
    }

    #[test]
    fn the_format_that_loses_least_is_taken() {
        check(HD, ",format={RGBA,Y444,I420}", false, ",format=I420");
        let deep = ",format=P010_10LE,width=64,height=64,framerate=30/1";
        check(deep, ",format={NV12,Y444_16LE,RGBA}", false, ",format=Y444_16LE");
        let clear = ",format=RGBA,width=64,height=64,framerate=30/1";
        check(clear, ",format={RGB,VUYA}", false, ",format=VUYA");
    }

    #[test]
    fn colours_are_stated_and_not_guessed_again() {
        let untagged = ",format=NV12,width=1920,height=1080,framerate=30/1";
        check(untagged, ",width=640", false, ",colorimetry=(string)2:3:0:0,chroma-site=mpeg2");
        check(HD, ",width=640,colorimetry={bt601,bt709}", false, ",colorimetry=bt709");
        check(untagged, ",width=640,colorimetry={bt601,bt709}", false, ",colorimetry=bt709");
        let no_matrix = format!("{untagged},colorimetry=(string)1:0:14:7");
        check(&no_matrix, ",width=640", false, ",colorimetry=(string)1:3:14:7");
        check(HD, ",format=RGBA", false, ",colorimetry=(string)1:1:5:1");
    }
}
