//! MPEG-1, MPEG-2, MPEG-4 part 2 and VC-1, in which a byte after each start code says what follows.

use memchr::memmem;

use super::bits::Bits;
use super::nal::START_CODE;
use super::{Headers, Picture, Start};
use crate::demux::Codec;
use crate::demux::colour::Colour;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Type {
    Intra,
    Predicted,
    Bidirectional,
    /// An MPEG-4 picture with `vop_coded` 0, which only moves the clock on.
    NotCoded,
}

enum Part {
    /// What a decoder needs before any picture.
    Sequence,
    Group {
        is_closed: bool,
    },
    /// MPEG-4's visual object.
    Colour(Colour),
    Picture(Type),
    Other,
}

#[derive(Default)]
pub(super) struct Stream {
    /// How many pictures there have been that others refer to.
    anchors: i64,
    /// Whether the B pictures after the last anchor refer to that one alone.
    is_closed: bool,
    /// The width of the time in an MPEG-4 picture's header.
    time_bits: Option<u32>,
}

impl Stream {
    pub(super) fn scan(
        &mut self,
        codec: Codec,
        headers: &mut Headers,
        data: &[u8],
        is_key: bool,
    ) -> Option<Picture> {
        let (mut has_sequence, mut group) = (false, None);
        let mut starts = memmem::find_iter(data, &START_CODE);
        let picture = starts.find_map(|start| {
            let after = &data[start + START_CODE.len()..];
            match part_of(codec, after, is_key) {
                Part::Sequence => {
                    has_sequence = true;
                    self.time_bits = time_bits(&after[1..]).filter(|_| codec == Codec::Mpeg4);
                }
                Part::Picture(_) if self.is_coded(&after[1..]) == Some(false) => {
                    return Some((start, Type::NotCoded));
                }
                Part::Group { is_closed } => group = Some((start, is_closed)),
                Part::Picture(kind) => return Some((start, kind)),
                Part::Colour(colour) => headers.sequence.colour = colour,
                Part::Other => {}
            }
            None
        });
        if has_sequence {
            let end = group.map(|it| it.0).or(picture.map(|it| it.0)).unwrap_or(data.len());
            headers.store((0, 0), [&[], &data[..end]]);
        }
        let (_, kind) = picture?;
        if kind == Type::NotCoded {
            return Some(Picture {
                order: 2 * self.anchors,
                yields_frame: Some(false),
                ..Picture::PLAIN
            });
        }
        let is_reference = kind != Type::Bidirectional;
        if is_reference {
            self.anchors += 1;
            self.is_closed = group.is_some_and(|(_, is_closed)| is_closed);
        }
        let can_start = kind == Type::Intra && !headers.stored.is_empty();
        Some(Picture {
            start: if can_start { Start::Recovery(0) } else { Start::No },
            order: 2 * self.anchors - i64::from(!is_reference && !self.is_closed),
            display_order: (codec != Codec::Vc1)
                .then_some(2 * self.anchors - i64::from(!is_reference)),
            is_reference,
            // A picture may be one field of a frame.
            yields_frame: None,
            ..Picture::PLAIN
        })
    }

    /// Reads an MPEG-4 picture's `vop_coded` (ISO/IEC 14496-2, 6.2.5). None in the other codecs.
    fn is_coded(&self, picture: &[u8]) -> Option<bool> {
        let (time_bits, mut bits) = (self.time_bits?, Bits::new(picture));
        bits.skip(2)?;
        while bits.flag()? {} // Whole seconds.
        bits.skip(time_bits + 2)?;
        bits.flag()
    }
}

/// `after` follows a start code. VC-1's pictures are not read, so the container says which `is_key`.
fn part_of(codec: Codec, after: &[u8], is_key: bool) -> Part {
    use Type::{Bidirectional, Intra, Predicted};

    match (codec, after) {
        (Codec::Mpeg1 | Codec::Mpeg2, [0xb3, ..]) => Part::Sequence,
        (Codec::Mpeg1 | Codec::Mpeg2, [0xb8, _, _, _, flags, ..]) => {
            Part::Group { is_closed: flags & 0x40 != 0 }
        }
        (Codec::Mpeg1 | Codec::Mpeg2, [0x00, _, bits, ..]) => Part::Picture(match bits >> 3 & 7 {
            1 => Intra,
            3 => Bidirectional,
            _ => Predicted,
        }),
        (Codec::Mpeg4, [0x20..=0x2f, ..]) => Part::Sequence,
        (Codec::Mpeg4, [0xb3, _, _, flags, ..]) => Part::Group { is_closed: flags & 0x20 != 0 },
        (Codec::Mpeg4, [0xb5, object @ ..]) => {
            Part::Colour(visual_colour(object).unwrap_or_default().with_siting(Some(0)))
        }
        (Codec::Mpeg4, [0xb6, bits, ..]) => {
            Part::Picture([Intra, Predicted, Bidirectional, Predicted][usize::from(bits >> 6)])
        }
        (Codec::Vc1, [0x0f, ..]) => Part::Sequence,
        (Codec::Vc1, [0x0d, ..]) => Part::Picture(if is_key { Intra } else { Predicted }),
        _ => Part::Other,
    }
}

/// The colour in MPEG-4's visual object (ISO/IEC 14496-2, 6.2.2), or None if it states none.
fn visual_colour(object: &[u8]) -> Option<Colour> {
    let mut bits = Bits::new(object);
    let has_version = bits.flag()?;
    bits.skip(7 * u32::from(has_version) + 4)?;
    bits.flag().filter(|&has_signal_type| has_signal_type)?;
    bits.skip(3)?;
    let (is_full, has_codes) = (bits.flag()?, bits.flag()?);
    let colour = if has_codes {
        Colour::from_codes(bits.number(8)?, bits.number(8)?, bits.number(8)?)
    } else {
        Colour::default()
    };
    Some(colour.with_range(Some(is_full)))
}

/// The width of `vop_time_increment`, from MPEG-4's video object layer (6.2.3), whose shape must be a rectangle.
fn time_bits(layer: &[u8]) -> Option<u32> {
    const EXPLICIT_ASPECT: u32 = 15;
    let mut bits = Bits::new(layer);
    bits.skip(9)?;
    if bits.flag()? {
        bits.skip(7)?; // The version and the priority.
    }
    if bits.number(4)? == EXPLICIT_ASPECT {
        bits.skip(16)?;
    }
    if bits.flag()? {
        bits.skip(3)?;
        if bits.flag()? {
            bits.skip(79)?; // The buffer model.
        }
    }
    bits.number(2).filter(|&shape| shape == 0)?;
    bits.skip(1)?;
    Some(bits.number(16)?.next_power_of_two().ilog2().max(1))
}
