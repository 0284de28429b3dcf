//! A picture's ways to state its colour, as primaries and a transfer.
//!
//! The first that a PNG has counts: `cICP`, an ICC profile, `sRGB`, then `cHRM` and `gAMA`. A JPEG has only a profile.
//! What has no tag here is an error, unless the user says what to take it for.

use cuda_video::{Cicp, Primaries, Range, Tags, Transfer};
use moxcms::{Chromaticity, ColorPrimaries, ColorProfile, DataColorSpace, ToneReprCurve, XyY};

/// ITU-T H.273's code for a tag that is not given.
const UNSPECIFIED: u8 = 2;

/// Makers round chromaticities and adapt them to D50 in their own ways. BT.709 and the 625-line BT.601, the
/// nearest two that we know, differ by several times this.
const PRIMARIES_TOLERANCE: f64 = 0.003;
/// Of light, from 0 to 1: half an 8-bit code near white.
const CURVE_TOLERANCE: f32 = 0.004;

/// Maps a value to its light, both from 0 to 1.
type Curve = fn(f32) -> f32;

const CURVES: [(Transfer, Curve); 6] = [
    (Transfer::Srgb, |v| if v <= 0.04045 { v / 12.92 } else { ((v + 0.055) / 1.055).powf(2.4) }),
    // The PNG standard gives this power as the `gAMA` of an sRGB picture.
    (Transfer::Srgb, |v| v.powf(2.2)),
    (Transfer::Linear, |v| v),
    // Video is labelled with the display's curve, the camera's, or the power that is nearest to that.
    (Transfer::Bt709, |v| v.powf(2.4)),
    (Transfer::Bt709, |v| if v < 0.081 { v / 4.5 } else { ((v + 0.099) / 1.099).powf(1.0 / 0.45) }),
    (Transfer::Bt709, |v| v.powf(1.961)),
];

/// A tag if the picture has one, or else the name of the thing that states one which we lack.
type Stated<T> = Result<Option<T>, String>;

/// The picture's tags, but for those that the user `overrides`. If it states one that we lack, there is also
/// the reason why it cannot be converted.
pub(super) fn of_png(header: &png::Info<'_>, overrides: Tags) -> (Tags, Option<String>) {
    let (mut primaries, mut transfer) = stated_before_cicp(header);
    let codes = header.coding_independent_code_points;
    if let Some(codes) = codes {
        primaries = first_of(from_code(codes.color_primaries), primaries);
        transfer = first_of(from_code(codes.transfer_function), transfer);
    }
    let (tags, lacking) = overridden((primaries, transfer), overrides);
    let is_limited = codes.is_some_and(|codes| !codes.is_video_full_range_image);
    (Tags { range: Some(if is_limited { Range::Limited } else { Range::Full }), ..tags }, lacking)
}

/// As [`of_png`], with no range.
pub(super) fn of_jpeg(profile: Option<&[u8]>, overrides: Tags) -> (Tags, Option<String>) {
    overridden(profile.map_or((Ok(None), Ok(None)), from_profile), overrides)
}

fn overridden(
    (primaries, transfer): (Stated<Primaries>, Stated<Transfer>),
    overrides: Tags,
) -> (Tags, Option<String>) {
    let primaries = first_of(Ok(overrides.primaries), primaries);
    let transfer = first_of(Ok(overrides.transfer), transfer);
    let lacking = [("primaries", primaries.as_ref().err()), ("transfer", transfer.as_ref().err())];
    let lacking = lacking.into_iter().find_map(|(tag, source)| {
        Some(format!(
            "the {tag} of its {} cannot be converted: convert the picture to sRGB first, or give \
             --in-primaries and --in-transfer to say what to take it for",
            source?
        ))
    });
    let tags = Tags {
        primaries: primaries.unwrap_or_default(),
        transfer: transfer.unwrap_or_default(),
        ..Tags::default()
    };
    (tags, lacking)
}

/// The contents of a `cICP` chunk, unless there is nothing to say. It means no matrix, and full range.
pub(super) fn cicp_chunk(tags: Tags) -> Option<[u8; 4]> {
    let codes = [tags.primaries.and_then(Cicp::code), tags.transfer.and_then(Cicp::code)];
    let [primaries, transfer] = codes.map(|code| code.unwrap_or(UNSPECIFIED));
    (codes != [None; 2]).then_some([primaries, transfer, 0, 1])
}

fn first_of<T>(first: Stated<T>, second: Stated<T>) -> Stated<T> {
    if matches!(first, Ok(None)) { second } else { first }
}

/// By the chunks that are older than `cICP`.
fn stated_before_cicp(header: &png::Info<'_>) -> (Stated<Primaries>, Stated<Transfer>) {
    if let Some(profile) = &header.icc_profile {
        return from_profile(profile);
    }
    if header.srgb.is_some() {
        return (Ok(Some(Primaries::Bt709)), Ok(Some(Transfer::Srgb)));
    }
    let primaries = header.chrm_chunk.map(|it| {
        let points = [it.red, it.green, it.blue, it.white];
        let points = points.map(|(x, y)| [x, y].map(|value| f64::from(value.into_value())));
        primaries_where(|known| are_near(&known.chromaticities(), &points))
            .ok_or_else(|| "cHRM chunk".to_owned())
    });
    let transfer = header.gama_chunk.map(|gamma| {
        let power = gamma.into_value().recip();
        transfer_of(|value| value.powf(power))
            .ok_or_else(|| format!("gAMA chunk, a power of {power:.2},"))
    });
    (primaries.transpose(), transfer.transpose())
}

fn from_code<T: Cicp>(code: u8) -> Stated<T> {
    match T::from_code(code) {
        None if code != UNSPECIFIED => Err(format!("cICP chunk, code {code},")),
        tag => Ok(tag),
    }
}

fn from_profile(bytes: &[u8]) -> (Stated<Primaries>, Stated<Transfer>) {
    let unknown = || "ICC profile".to_owned();
    // The curves of a profile that connects through Lab give lightness, not light.
    let profile =
        ColorProfile::new_from_slice(bytes).ok().filter(|it| it.pcs == DataColorSpace::Xyz);
    let Some(profile) = profile else {
        return (Err(unknown()), Err(unknown()));
    };
    // HDR's curves are only in these codes.
    if let Some(codes) = profile.cicp
        && let primaries @ Ok(Some(_)) = from_code(codes.color_primaries as u8)
        && let transfer @ Ok(Some(_)) = from_code(codes.transfer_characteristics as u8)
    {
        return (primaries, transfer);
    }
    let transfer_in = |curve: &Option<ToneReprCurve>| {
        let curve = curve.as_ref()?.make_linear_evaluator().ok()?;
        transfer_of(|value| curve.evaluate_value(value))
    };
    if profile.color_space == DataColorSpace::Gray {
        return (Ok(None), transfer_in(&profile.gray_trc).map(Some).ok_or_else(unknown));
    }
    let [red, green, blue] =
        [&profile.red_trc, &profile.green_trc, &profile.blue_trc].map(transfer_in);
    let transfer = red.filter(|_| red == green && red == blue);
    let colorants = profile.colorant_matrix().v;
    let primaries = primaries_where(|known| are_near(&colorants_of(known), &colorants));
    (primaries.map(Some).ok_or_else(unknown), transfer.map(Some).ok_or_else(unknown))
}

/// As a profile holds them: in XYZ, adapted to a D50 white.
fn colorants_of(primaries: Primaries) -> [[f64; 3]; 3] {
    let [points @ .., [x, y]] = primaries.chromaticities();
    let [red, green, blue] = points.map(|[x, y]| Chromaticity::new(x as f32, y as f32));
    ColorProfile::colorants_matrix(XyY::new(x, y, 1.0), ColorPrimaries { red, green, blue }).v
}

fn primaries_where(matches: impl Fn(Primaries) -> bool) -> Option<Primaries> {
    Primaries::ALL.iter().copied().find(|&known| matches(known))
}

fn are_near<const N: usize>(a: &[[f64; N]], b: &[[f64; N]]) -> bool {
    let mut pairs = a.as_flattened().iter().zip(b.as_flattened());
    pairs.all(|(a, b)| (a - b).abs() <= PRIMARIES_TOLERANCE)
}

fn transfer_of(curve: impl Fn(f32) -> f32) -> Option<Transfer> {
    let values = (0..=32u8).map(|step| f32::from(step) / 32.0);
    let is_near =
        |known: Curve| values.clone().all(|v| (known(v) - curve(v)).abs() <= CURVE_TOLERANCE);
    CURVES.iter().find(|(_, known)| is_near(*known)).map(|(transfer, _)| *transfer)
}
