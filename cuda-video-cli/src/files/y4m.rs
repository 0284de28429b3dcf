//! The header line of Y4M.
//!
//! Y4M has no tag for the matrix, primaries or transfer, and names the siting only for 8-bit 4:2:0.
//! They go in `XC=primaries,transfer,matrix,siting`, as H.273 numbers, empty if unknown. It is that
//! terse because FFmpeg before version 6 reads no header longer than 96 bytes. `XL` is the peak of HDR,
//! in nits.

use anyhow::{Context, Result, bail};
use cuda_video::{Cicp, FieldOrder, Format, Range, Ratio, Siting, Tags, Transfer, VideoInfo};

use super::Clip;

pub(super) const SIGNATURE: &str = "YUV4MPEG2";
pub(super) const FRAME: &str = "FRAME";
const LONGEST_HEADER: usize = 96;

/// The values of the `C` tag. The first for each format and siting is the one written.
const COLOUR_SPACES: &[(&str, Format, Option<Siting>)] = &[
    ("420jpeg", Format::I420, Some(Siting::Center)),
    ("420mpeg2", Format::I420, Some(Siting::Left)),
    ("420paldv", Format::I420, Some(Siting::TopLeft)),
    ("420", Format::I420, Some(Siting::Center)),
    ("422", Format::Y42b, None),
    ("444", Format::Y444, None),
    ("411", Format::Y41b, None),
    ("444alpha", Format::A444, None),
    ("420p9", Format::I420P9, None),
    ("420p10", Format::I420P10, None),
    ("420p12", Format::I420P12, None),
    ("420p14", Format::I420P14, None),
    ("420p16", Format::I420P16, None),
    ("422p9", Format::I422P9, None),
    ("422p10", Format::I422P10, None),
    ("422p12", Format::I422P12, None),
    ("422p14", Format::I422P14, None),
    ("422p16", Format::I422P16, None),
    ("444p9", Format::Y444P9, None),
    ("444p10", Format::Y444P10, None),
    ("444p12", Format::Y444P12, None),
    ("444p14", Format::Y444P14, None),
    ("444p16", Format::Y444P16, None),
    ("mono", Format::Gray8, None),
    ("mono9", Format::Gray9, None),
    ("mono10", Format::Gray10, None),
    ("mono12", Format::Gray12, None),
    ("mono16", Format::Gray16, None),
];

const FIELD_ORDERS: [(&str, FieldOrder); 3] =
    [("p", FieldOrder::Progressive), ("t", FieldOrder::TopFirst), ("b", FieldOrder::BottomFirst)];

pub(super) fn formats() -> impl Iterator<Item = Format> {
    Format::ALL
        .iter()
        .copied()
        .filter(|format| COLOUR_SPACES.iter().any(|space| space.1 == *format))
}

/// Parses what follows the signature.
pub(super) fn parse_header(line: &str) -> Result<Clip> {
    let (mut width, mut height, mut rate) = (None, None, None);
    let (mut space, mut tags) = ("420jpeg", Tags::default());
    for word in line.split_ascii_whitespace() {
        let Some((letter, value)) = word.split_at_checked(1) else { continue };
        let bad = || format!("the header has a bad value: `{}`", word.escape_debug());
        match letter {
            "W" => width = Some(value.parse().with_context(bad)?),
            "H" => height = Some(value.parse().with_context(bad)?),
            "F" => rate = parse_ratio(value).with_context(bad)?,
            "A" => tags.pixel_aspect = parse_ratio(value).with_context(bad)?,
            "C" => space = value,
            "I" if value == "?" => {}
            "I" if value == "m" => bail!("mixed interlacing (`Im`) is not supported"),
            "I" => {
                tags.field_order =
                    Some(FIELD_ORDERS.iter().find(|it| it.0 == value).with_context(bad)?.1)
            }
            "X" => match value.split_once('=') {
                Some(("COLORRANGE", range)) => tags.range = range.parse().ok(),
                Some(("C", codes)) => tags = parse_codes(codes).with_context(bad)?.or(tags),
                Some(("L", nits)) => tags.mastering_peak = nits.parse().ok(),
                _ => {}
            },
            _ => {}
        }
    }
    let Some(&(_, format, siting)) =
        COLOUR_SPACES.iter().find(|known| known.0.eq_ignore_ascii_case(space))
    else {
        let known: Vec<_> = COLOUR_SPACES.iter().map(|known| known.0).collect();
        bail!(
            "the colour space `C{}` is not supported; these are: {}",
            space.escape_debug(),
            known.join(", ")
        );
    };
    let (width, height) =
        width.zip(height).context("the header lacks the width (W) or the height (H)")?;
    let tags = Tags { siting: siting.or(tags.siting), ..tags };
    Ok(Clip { info: VideoInfo::new(format, width, height)?.with_tags(tags)?, rate })
}

/// A zero in either place means unknown.
fn parse_ratio(text: &str) -> Option<Option<Ratio>> {
    let (top, bottom) = text.split_once(':')?;
    Some(Ratio::new(top.parse().ok()?, bottom.parse().ok()?))
}

fn parse_codes(text: &str) -> Option<Tags> {
    fn one<T: Cicp>(text: &str) -> Option<Option<T>> {
        if text.is_empty() { Some(None) } else { T::from_code(text.parse().ok()?).map(Some) }
    }
    let [primaries, transfer, matrix, siting] = text.split(',').collect::<Vec<_>>()[..] else {
        return None;
    };
    let (primaries, transfer, matrix, siting) =
        (one(primaries)?, one(transfer)?, one(matrix)?, one(siting)?);
    Some(Tags { primaries, transfer, matrix, siting, ..Tags::default() })
}

/// The whole first line. The clip's format is one of [`formats`]. If an exact aspect would make the
/// line too long for FFmpeg, it is approximated.
pub(super) fn header(clip: &Clip) -> String {
    let with_terms_up_to = |most| {
        let terms = clip.info.tags().pixel_aspect.map(Ratio::terms);
        line(clip, terms.map(|(wide, tall)| Ratio::nearest(wide.into(), tall.into(), most)))
    };
    let mut lines = [u32::MAX, 99_999].into_iter().map(with_terms_up_to);
    lines.find(|line| line.len() <= LONGEST_HEADER).unwrap_or_else(|| with_terms_up_to(999))
}

fn line(&Clip { info, rate }: &Clip, aspect: Option<Ratio>) -> String {
    let tags = info.tags();
    let holds = |space: &&(_, _, Option<_>)| {
        space.1 == info.format() && (space.2.is_none() || space.2 == tags.siting)
    };
    let space = COLOUR_SPACES.iter().find(holds).expect("the format was checked").0;
    let order = FIELD_ORDERS
        .iter()
        .find(|order| Some(order.1) == tags.field_order)
        .map_or("?", |order| order.0);
    let range = if tags.range == Some(Range::Full) { "FULL" } else { "LIMITED" };
    let [rate, aspect] =
        [rate, aspect].map(|ratio| ratio.map_or("0:0".to_owned(), |ratio| ratio.to_string()));
    let codes = [
        tags.primaries.and_then(Cicp::code),
        tags.transfer.and_then(Cicp::code),
        tags.matrix.and_then(Cicp::code),
        tags.siting.and_then(Cicp::code),
    ];
    let codes = codes.map(|code| code.map(|code| code.to_string()).unwrap_or_default()).join(",");
    let peak = tags
        .peak()
        .filter(|_| tags.transfer == Some(Transfer::Pq))
        .map(|nits| format!(" XL={nits}"))
        .unwrap_or_default();
    let (width, height) = (info.width(), info.height());
    format!(
        "{SIGNATURE} W{width} H{height} F{rate} I{order} A{aspect} C{space} XCOLORRANGE={range} XC={codes}{peak}\n"
    )
}
