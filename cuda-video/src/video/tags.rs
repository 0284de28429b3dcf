//! What a frame's samples mean, as a few independent enums and numbers.

use super::Ratio;

macro_rules! tag {
    ($(#[$doc:meta])* $type:ident, $what:literal { $($(#[$variant_doc:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $type {
            $($(#[$variant_doc])* $variant,)*
        }

        impl $type {
            /// Every value.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The value's name, as `Display` writes it and `FromStr` parses it.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl std::str::FromStr for $type {
            type Err = crate::Error;

            fn from_str(name: &str) -> crate::Result<Self> {
                let found = Self::ALL.iter().copied().find(|it| it.name().eq_ignore_ascii_case(name));
                found.ok_or_else(|| crate::video::unknown_name($what, name, [$($name),*].into_iter()))
            }
        }
    };
}
pub(crate) use tag;

tag! {
    /// How luma and chroma derive from red, green and blue.
    Matrix, "matrix" {
        /// ITU-R BT.601: standard definition, and JPEG.
        Bt601 = "bt601",
        /// ITU-R BT.709: high definition.
        Bt709 = "bt709",
        /// ITU-R BT.2020, non-constant luminance.
        Bt2020 = "bt2020",
        /// SMPTE 240M: early high definition.
        Smpte240m = "smpte240m",
        /// The US FCC's matrix for NTSC, of 1953.
        Fcc = "fcc",
    }
}

tag! {
    /// Which codes span black to white.
    Range, "range" {
        /// At 8 bits, 16 to 235 for luma and 16 to 240 for chroma.
        Limited = "limited",
        /// Every code: 0 to 255 at 8 bits.
        Full = "full",
    }
}

tag! {
    /// Where a subsampled chroma sample lies among the pixels that share it.
    Siting, "siting" {
        /// On the left column, and halfway down: MPEG-2, H.264 and HEVC.
        Left = "left",
        /// At the centre of the pixels: JPEG and MPEG-1.
        Center = "center",
        /// On the top left pixel: BT.2020.
        TopLeft = "top-left",
    }
}

tag! {
    /// The colours of red, green, blue and white.
    Primaries, "primaries" {
        /// BT.601 for 525 lines (SMPTE 170M).
        Bt601Ntsc = "bt601-525",
        /// BT.601 for 625 lines (BT.470 B and G).
        Bt601Pal = "bt601-625",
        /// BT.709 and sRGB.
        Bt709 = "bt709",
        /// BT.2020 and BT.2100.
        Bt2020 = "bt2020",
        /// Display P3, with a D65 white.
        P3 = "p3",
    }
}

tag! {
    /// How values relate to light.
    Transfer, "transfer" {
        /// BT.709, which BT.601 and BT.2020 share, as a BT.1886 display shows it.
        Bt709 = "bt709",
        /// IEC 61966-2-1.
        Srgb = "srgb",
        /// Proportional to light.
        Linear = "linear",
        /// The perceptual quantiser of SMPTE ST 2084.
        Pq = "pq",
        /// Hybrid log-gamma, of BT.2100.
        Hlg = "hlg",
    }
}

impl Transfer {
    /// Whether this transfer encodes light brighter than SDR's white, as PQ and HLG do.
    pub fn is_hdr(self) -> bool {
        matches!(self, Self::Pq | Self::Hlg)
    }
}

tag! {
    /// Whether the rows are one picture, or two fields that must not be blended.
    FieldOrder, "field order" {
        /// One picture.
        Progressive = "progressive",
        /// Two fields, the even rows first.
        TopFirst = "top-first",
        /// Two fields, the odd rows first.
        BottomFirst = "bottom-first",
    }
}

/// A frame's tags. `None` means not given: a source's tag is then [guessed](crate::VideoInfo::guessed),
/// and a destination's is [taken from the source](crate::VideoInfo::converted_from).
///
/// ```
/// use cuda_video::{Format, Matrix, Range, Tags, VideoInfo};
///
/// let given = Tags { range: Some(Range::Full), ..Tags::default() };
/// let tags = VideoInfo::new(Format::Nv12, 64, 48)?.with_tags(given)?.guessed().tags();
/// assert_eq!((tags.range, tags.matrix, tags.transfer), (Some(Range::Full), Some(Matrix::Bt601), None));
/// # Ok::<(), cuda_video::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[doc(alias = "GstVideoColorimetry")]
pub struct Tags {
    /// The matrix between RGB and YUV. An RGB frame has none.
    pub matrix: Option<Matrix>,
    /// Which codes span black to white. RGB is always full range.
    pub range: Option<Range>,
    /// Where subsampled chroma lies. An RGB frame has no siting.
    pub siting: Option<Siting>,
    /// The colour primaries, which are never guessed.
    pub primaries: Option<Primaries>,
    /// The transfer function, which is never guessed.
    pub transfer: Option<Transfer>,
    /// Whether the frame is interlaced, and which field is first. Progressive unless given.
    pub field_order: Option<FieldOrder>,
    /// A pixel's width over its height. If a source has none, a [`Fit`](crate::Fit) takes its pixels as square, and the
    /// conversion gives the destination none either.
    #[doc(alias = "sar", alias = "pixel-aspect-ratio")]
    pub pixel_aspect: Option<Ratio>,
    /// The brightest light of the display on which HDR was mastered, in nits.
    pub mastering_peak: Option<u16>,
    /// MaxCLL: the brightest light in the HDR content, in nits.
    pub max_cll: Option<u16>,
}

impl Tags {
    /// The valid range of a [`peak`](Self::peak), in nits.
    pub const PEAKS: std::ops::RangeInclusive<u16> = 50..=10_000;

    /// These tags, with those not given taken from `other`.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self {
            matrix: self.matrix.or(other.matrix),
            range: self.range.or(other.range),
            siting: self.siting.or(other.siting),
            primaries: self.primaries.or(other.primaries),
            transfer: self.transfer.or(other.transfer),
            field_order: self.field_order.or(other.field_order),
            pixel_aspect: self.pixel_aspect.or(other.pixel_aspect),
            mastering_peak: self.mastering_peak.or(other.mastering_peak),
            max_cll: self.max_cll.or(other.max_cll),
        }
    }

    /// The peak from which PQ is tone-mapped, in nits: the lower of the mastering peak and MaxCLL. A value outside
    /// [`PEAKS`](Self::PEAKS) counts as not given: zero means unknown, and some writers mistake the unit.
    pub fn peak(self) -> Option<u16> {
        [self.mastering_peak, self.max_cll]
            .into_iter()
            .flatten()
            .filter(|it| Self::PEAKS.contains(it))
            .min()
    }

    /// These tags with both the mastering peak and MaxCLL set to `nits`, which thus decides the [`peak`](Self::peak).
    #[must_use]
    pub fn with_peak(self, nits: Option<u16>) -> Self {
        Self { mastering_peak: nits, max_cll: nits, ..self }
    }

    /// Whether the field order is given, and is not progressive.
    pub fn is_interlaced(self) -> bool {
        self.field_order.is_some_and(|order| order != FieldOrder::Progressive)
    }

    /// The tags that a format's name implies: full range for FFmpeg's `yuvj420p` and its kin, and else none.
    pub fn of_format_name(name: &str) -> Self {
        let range = super::format::without_j(name).map(|_| Range::Full);
        Self { range, ..Self::default() }
    }

    /// These tags with `source`'s mastering peak and MaxCLL, if it has a valid peak: they describe its pixels.
    pub(super) fn with_peaks_of(self, source: Self) -> Self {
        let Self { mastering_peak, max_cll, .. } =
            if source.peak().is_some() { source } else { self };
        Self { mastering_peak, max_cll, ..self }
    }
}
