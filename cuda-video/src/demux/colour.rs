//! What a container or a stream says about colour, including what we have no tag for.

use crate::error::{Error, Result};
use crate::video::{Cicp, Component, Format, Range, Ratio, Tags, Transfer};

/// Colour tags, with any stated values that we have no tag for. A missing matrix or siting is guessed, and a picture
/// with no primaries or transfer is shown as it is. So a stated value that we do not support must not look missing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Colour {
    pub(crate) tags: Tags,
    pub(crate) unknown: Unknown,
}

/// Stated values that we have no tag for, as ITU-T H.273 numbers them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Unknown {
    matrix: Option<u8>,
    siting: Option<u8>,
    primaries: Option<u8>,
    transfer: Option<u8>,
}

/// The names of Dolby Vision's configuration record, in MP4 and in Matroska. Which one is used depends on the profile.
pub(crate) const DOLBY_VISION_RECORDS: [&[u8; 4]; 3] = [b"dvcC", b"dvvC", b"dvwC"];
/// H.273's matrix for Dolby Vision's own colour space.
const IPT_C2: u8 = 15;
const UNKNOWN_MATRICES: [(u8, &str); 9] = [
    (8, "YCgCo"),
    (10, "BT.2020 constant luminance"),
    (11, "SMPTE ST 2085"),
    (12, "chromaticity-derived"),
    (13, "chromaticity-derived constant luminance"),
    (14, "ICtCp"),
    (IPT_C2, "IPT-C2 (Dolby Vision)"),
    (16, "YCgCo-Re"),
    (17, "YCgCo-Ro"),
];
const UNKNOWN_SITINGS: [(u8, &str); 3] = [(3, "top"), (4, "bottom-left"), (5, "bottom")];
/// Primaries that are not red, green and blue at all.
const ALIEN_PRIMARIES: [(u8, &str); 1] = [(10, "CIE XYZ")];
/// Primaries of SDR that players show as it is. Only tone mapping must convert them.
const ORDINARY_PRIMARIES: [(u8, &str); 4] =
    [(4, "BT.470 M"), (8, "generic film"), (11, "DCI-P3"), (22, "EBU 3213")];
/// Transfers that are far from an ordinary screen's. The others that we lack are close to BT.709's.
const UNKNOWN_TRANSFERS: [(u8, &str); 3] =
    [(9, "logarithmic 100:1"), (10, "logarithmic 316:1"), (17, "SMPTE ST 428")];

fn name_in(names: &[(u8, &'static str)], code: u8) -> Option<&'static str> {
    names.iter().find(|(known, _)| *known == code).map(|(_, name)| *name)
}

impl Colour {
    /// The colour that H.273's code points describe.
    pub(crate) fn from_codes<Code: TryInto<u8>>(
        primaries: Code,
        transfer: Code,
        matrix: Code,
    ) -> Self {
        let [primaries, transfer, matrix] =
            [primaries, transfer, matrix].map(|it| it.try_into().ok());
        let tags = Tags {
            primaries: primaries.and_then(Cicp::from_code),
            transfer: transfer.and_then(Cicp::from_code),
            matrix: matrix.and_then(Cicp::from_code),
            ..Tags::default()
        };
        let matrix = matrix.filter(|&code| name_in(&UNKNOWN_MATRICES, code).is_some());
        let primaries = primaries.filter(|&code| {
            name_in(&ALIEN_PRIMARIES, code).or(name_in(&ORDINARY_PRIMARIES, code)).is_some()
        });
        let transfer = transfer.filter(|&code| name_in(&UNKNOWN_TRANSFERS, code).is_some());
        Self { tags, unknown: Unknown { matrix, siting: None, primaries, transfer } }
    }

    pub(crate) fn with_range(mut self, is_full: Option<bool>) -> Self {
        self.tags.range = is_full.map(|is_full| if is_full { Range::Full } else { Range::Limited });
        self
    }

    /// Sets the chroma siting from H.273's code point.
    pub(crate) fn with_siting(mut self, code: Option<u32>) -> Self {
        let code = code.and_then(|code| u8::try_from(code).ok());
        self.tags.siting = code.and_then(Cicp::from_code);
        self.unknown.siting = code.filter(|&code| name_in(&UNKNOWN_SITINGS, code).is_some());
        self
    }

    /// Sets the pixel aspect ratio from a pixel's width and height.
    pub(crate) fn with_aspect(mut self, shape: Option<(u32, u32)>) -> Self {
        self.tags.pixel_aspect = shape.and_then(|(wide, tall)| Ratio::new(wide, tall));
        self
    }

    /// Sets the mastering display's peak and MaxCLL, in nits. Zero means unknown.
    pub(crate) fn with_peaks(mut self, mastering: Option<f64>, max_cll: Option<f64>) -> Self {
        [self.tags.mastering_peak, self.tags.max_cll] =
            [mastering, max_cll].map(|nits| Some(nits?.round() as u16).filter(|&nits| nits > 0));
        self
    }

    /// Takes Dolby Vision's profile, and the ID of what its base layer is compatible with. Often only these say that
    /// the samples are no ordinary YUV.
    pub(crate) fn with_dolby_vision(mut self, profile: u8, compatibility: u8) -> Self {
        if matches!((profile, compatibility), (5, _) | (10 | 20, 0)) {
            (self.tags.matrix, self.unknown.matrix) = (None, Some(IPT_C2));
        }
        self
    }

    /// As [`with_dolby_vision`](Self::with_dolby_vision), from the body of one of the [`DOLBY_VISION_RECORDS`].
    pub(crate) fn with_dolby_vision_record(self, record: &[u8]) -> Self {
        let &[_, _, profile, _, compatibility, ..] = record else { return self };
        self.with_dolby_vision(profile >> 1, compatibility >> 4)
    }

    /// Takes each value from `self` if that states it, and otherwise from `other`.
    pub(crate) fn or(self, other: Self) -> Self {
        let mut both = Self { tags: self.tags.or(other.tags), unknown: other.unknown };
        if self.tags.matrix.is_some() || self.unknown.matrix.is_some() {
            (both.tags.matrix, both.unknown.matrix) = (self.tags.matrix, self.unknown.matrix);
        }
        if self.tags.siting.is_some() || self.unknown.siting.is_some() {
            (both.tags.siting, both.unknown.siting) = (self.tags.siting, self.unknown.siting);
        }
        // Primaries or a transfer that we have, wherever they are stated, take the place of those that we lack.
        both.unknown.primaries = self
            .unknown
            .primaries
            .or(other.unknown.primaries)
            .filter(|_| both.tags.primaries.is_none());
        both.unknown.transfer = self
            .unknown
            .transfer
            .or(other.unknown.transfer)
            .filter(|_| both.tags.transfer.is_none());
        both
    }

    /// The tags of a frame in `format`. Fails if its colours would be wrong without a value that we do not support.
    pub(crate) fn tags_for(self, format: Format) -> Result<Tags> {
        let Unknown { matrix, siting, primaries, transfer } = self.unknown;
        let is_hdr = self.tags.transfer.is_some_and(Transfer::is_hdr);
        for (tag, code, names, matters) in [
            ("matrix", matrix, &UNKNOWN_MATRICES[..], format.has(Component::Cb)),
            ("siting", siting, &UNKNOWN_SITINGS, format.subsampling().1 > 1),
            ("primaries", primaries, &ALIEN_PRIMARIES, true),
            ("primaries", primaries, &ORDINARY_PRIMARIES, is_hdr),
            ("transfer", transfer, &UNKNOWN_TRANSFERS, true),
        ] {
            if let Some(name) = code.filter(|_| matters).and_then(|code| name_in(names, code)) {
                let is = if tag == "primaries" { "are" } else { "is" };
                return Err(Error::unsupported(format!(
                    "the {name} {tag} {is} not supported; to take the samples for another, override the {tag}"
                )));
            }
        }
        // Writers put YUV's usual range on RGB, whose codecs use all the codes.
        Ok(Tags { range: self.tags.range.filter(|_| !format.is_rgb()), ..self.tags })
    }
}

impl From<Tags> for Colour {
    fn from(tags: Tags) -> Self {
        Self { tags, ..Self::default() }
    }
}
