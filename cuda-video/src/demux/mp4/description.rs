//! How a track's samples are coded and oriented.

use mp4_atom::{Decode, FourCC, Pasp, Visual, VpcC};

use super::boxes::Span;
use crate::demux::colour::{Colour, DOLBY_VISION_RECORDS};
use crate::demux::framing::Framing;
use crate::demux::peaks::{AOM_UNIT, ST_2086_UNIT, mastering_peak, max_cll};
use crate::demux::{Codec, Parsed, Reader, Track, for_ffmpeg, ratio, unsupported};

/// The size of the fixed fields that come before a visual sample entry's boxes.
const FIELD_BYTES: u64 = 78;

/// Parses one entry of the `stsd` box. It has no framing unless its codec is one of ours.
pub(super) fn describe(
    reader: &mut Reader,
    kind: FourCC,
    entry: Span,
) -> Parsed<(Track, Parsed<Framing>)> {
    let boxes = entry.after(FIELD_BYTES);
    let mut body = |kind: &[u8; 4]| boxes.require(reader, kind)?.bytes(reader);
    let (codec, config) = match kind.as_ref() {
        // The codes that start with `d` are Dolby Vision's, around an ordinary stream.
        b"avc1" | b"avc3" | b"dva1" | b"dvav" => (Codec::H264, body(b"avcC")),
        b"hvc1" | b"hev1" | b"dvh1" | b"dvhe" => (Codec::Hevc, body(b"hvcC")),
        b"av01" | b"dav1" => (Codec::Av1, Ok(body(b"av1C").unwrap_or_default())),
        b"vp08" => (Codec::Vp8, Ok(Vec::new())),
        b"vp09" => (Codec::Vp9, Ok(Vec::new())),
        b"m2v1" | [b'x', b'd', ..] | [b'h', b'd', b'v', _] => (Codec::Mpeg2, Ok(Vec::new())),
        b"mp4v" if body(b"esds").is_ok_and(|it| matches!(object_type(&it), Some(0x60..=0x65))) => {
            (Codec::Mpeg2, Ok(Vec::new()))
        }
        b"jpeg" => (Codec::Mjpeg, Err(for_ffmpeg(Codec::Mjpeg))),
        b"encv" => (Codec::Other("encrypted"), Err(unsupported("an encrypted track"))),
        other => {
            let error = for_ffmpeg(format_args!("the codec `{}`", other.escape_ascii()));
            (Codec::Other("unknown"), Err(error))
        }
    };
    let Visual { width, height, .. } = Visual::decode(&mut &entry.bytes(reader)?[..])?;
    let mut track = Track::new(codec, width.into(), height.into());
    // The boxes of other codecs' entries may start elsewhere.
    if config.is_ok() {
        let aspect = boxes.child::<Pasp>(reader)?;
        track.pixel_aspect = aspect.and_then(|it| ratio(it.h_spacing.into(), it.v_spacing.into()));
        track = track.with_colour(colour(reader, boxes)?);
        if let Some(aperture) = boxes.find(reader, b"clap")? {
            track =
                track.with_margins(margins(&aperture.bytes(reader)?, &track).unwrap_or_default());
        }
    }
    Ok((track, config.and_then(|config| Framing::new(codec, &config))))
}

fn colour(reader: &mut Reader, boxes: Span) -> Parsed<Colour> {
    let mut colour = Colour::default();
    // An error is ignored: the draft version of `vpcC` does not parse, and the stream has the matrix and the range too.
    if let Ok(Some(config)) = boxes.child::<VpcC>(reader) {
        let VpcC { color_primaries, transfer_characteristics, matrix_coefficients, .. } = config;
        colour = Colour::from_codes(color_primaries, transfer_characteristics, matrix_coefficients)
            .with_range(Some(config.video_full_range_flag));
    }
    let mut rest = boxes;
    while let Some(body) = rest.next_of(reader, b"colr")? {
        colour = colour_in(&body.bytes(reader)?).or(colour);
    }
    let mut record = |kind: &[u8; 4], header_bytes| -> Parsed<_> {
        let body = boxes.find(reader, kind)?.map(|body| body.after(header_bytes).bytes(reader));
        Ok(body.transpose()?.unwrap_or_default())
    };
    for kind in DOLBY_VISION_RECORDS {
        colour = colour.with_dolby_vision_record(&record(kind, 0)?);
    }
    // VP9 has boxes of its own, which start with a version and flags.
    let mastering = mastering_peak(&record(b"mdcv", 0)?, ST_2086_UNIT)
        .or(mastering_peak(&record(b"SmDm", 4)?, AOM_UNIT));
    Ok(colour
        .with_peaks(mastering, max_cll(&record(b"clli", 0)?).or(max_cll(&record(b"CoLL", 4)?))))
}

/// The left, top, right and bottom margins, from a `clap` box. The box has a width, a height, and the offsets of their
/// centre, each as a fraction.
fn margins(aperture: &[u8], track: &Track) -> Option<[u64; 4]> {
    let words: [_; 8] = *aperture.as_chunks().0.first_chunk()?;
    let [width, height, across, down] = [0, 2, 4, 6].map(|index| {
        let [top, bottom] = [words[index], words[index + 1]].map(i32::from_be_bytes);
        f64::from(top) / f64::from(bottom)
    });
    let [(left, right), (top, bottom)] =
        [(track.width, width, across), (track.height, height, down)].map(
            |(side, shown, offset)| {
                let spare = f64::from(side) - shown.round();
                let before = (spare / 2.0 + offset).floor();
                (before as u64, (spare - before) as u64)
            },
        );
    Some([left, top, right, bottom])
}

/// Which of MPEG's codecs an `esds` box names. That byte opens the second of two nested descriptors.
fn object_type(body: &[u8]) -> Option<u8> {
    // A descriptor has a tag, and then a length whose last byte is under 128.
    fn contents(descriptor: &[u8]) -> Option<&[u8]> {
        descriptor.get(descriptor.iter().skip(1).position(|&byte| byte < 128)? + 2..)
    }
    contents(contents(body.get(4..)?)?.get(3..)?)?.first().copied()
}

/// The colour in a `colr` box. QuickTime's form has no range, and some phones leave it out of ISO's.
fn colour_in(body: &[u8]) -> Colour {
    let &[b'n', b'c', b'l', form, 0, primaries, 0, transfer, 0, matrix, ref rest @ ..] = body
    else {
        return Colour::default();
    };
    let is_full = rest.first().filter(|_| form == b'x').map(|flags| flags >> 7 == 1);
    Colour::from_codes(primaries, transfer, matrix).with_range(is_full)
}
