//! The format table. Everything else that depends on a format is derived from its row.

use std::fmt;
use std::str::FromStr;

use Component::{A, B, Cb, Cr, G, R, X, Y};

use crate::{Error, Result};

/// What a sample measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Component {
    /// Luma.
    Y,
    /// Blue-difference chroma, also called U.
    Cb,
    /// Red-difference chroma, also called V.
    Cr,
    /// Red.
    R,
    /// Green.
    G,
    /// Blue.
    B,
    /// Alpha, not premultiplied.
    A,
    /// Padding, which is written as zero.
    X,
}

/// One format's row of the table.
struct Row {
    name: &'static str,
    ffmpeg_name: Option<&'static str>,
    planes: &'static [&'static [Component]],
    /// A bit for each component that some plane has.
    components: u8,
    subsampling: (u32, u32),
    storage_bits: u32,
    depth: u32,
    shift: u32,
    encoding: Encoding,
}

/// How a format's numbers are stored.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Encoding {
    /// As little-endian integers.
    Plain,
    Float,
    /// As the bit fields of a big-endian word.
    BigEndian,
    /// Three samples to a word, whichever pixels they belong to, in rows of whole [blocks](BLOCK).
    Blocks,
}

/// The pixels and the bytes of a block of v210.
const BLOCK: (u32, usize) = (48, 128);

/// Where a component's samples are stored.
#[derive(Clone, Copy)]
pub(crate) struct Channel {
    pub(crate) component: Component,
    pub(crate) plane: usize,
    /// The bytes in a row before the first sample.
    pub(crate) offset: usize,
    /// The bytes from one sample to the next.
    pub(crate) step: usize,
    /// The position of a sample's lowest bit in its word.
    pub(crate) shift: u32,
    pub(crate) depth: u32,
}

macro_rules! formats {
    ($(
        $(#[$doc:meta])*
        $variant:ident: $name:literal $($ffmpeg:literal)?, $([$($component:ident)+])+,
        $across:literal x $down:literal, $depth:literal of $storage:literal $(<< $shift:literal)? $(as $stored:ident)?;
    )*) => {
        /// A pixel format. Samples and words of several bytes are little-endian, except in r210.
        ///
        /// It parses from GStreamer's name or FFmpeg's, in any letter case. FFmpeg's `yuvj` names also imply a
        /// [range](crate::Tags::of_format_name).
        ///
        /// ```
        /// # use cuda_video::Format;
        /// assert_eq!("yuv420p".parse::<Format>()?, Format::I420);
        /// assert_eq!(Format::P010.to_string(), "P010_10LE");
        /// # Ok::<(), cuda_video::Error>(())
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[doc(alias = "GstVideoFormat", alias = "AVPixelFormat")]
        #[non_exhaustive]
        pub enum Format {
            $($(#[$doc])* $variant,)*
        }

        impl Format {
            /// Every format.
            pub const ALL: &[Self] = &[$(Self::$variant),*];
        }

        static ROWS: &[Row] = &[$(Row {
            name: $name,
            ffmpeg_name: [$(Some($ffmpeg),)? None][0],
            planes: &[$(&[$($component),+]),+],
            components: 0 $($(| 1 << $component as u8)+)+,
            subsampling: ($across, $down),
            storage_bits: $storage,
            depth: $depth,
            shift: [$($shift,)? 0][0],
            encoding: [$(Encoding::$stored,)? Encoding::Plain][0],
        }),*];
    };
}

// Each row has GStreamer's name and FFmpeg's, each plane's components, the chroma subsampling, and `depth of
// storage_bits << shift`. Integer samples "of 32" are the bit fields of one word.
formats! {
    /// 4:2:0, a luma plane and a plane of Cb, Cr pairs.
    Nv12: "NV12" "nv12", [Y] [Cb Cr], 2 x 2, 8 of 8;
    /// 4:2:0, a luma plane and a plane of Cr, Cb pairs.
    Nv21: "NV21" "nv21", [Y] [Cr Cb], 2 x 2, 8 of 8;
    /// As NV12, but 4:2:2.
    Nv16: "NV16" "nv16", [Y] [Cb Cr], 2 x 1, 8 of 8;
    /// As NV12, but 4:4:4.
    Nv24: "NV24" "nv24", [Y] [Cb Cr], 1 x 1, 8 of 8;
    /// As NV12, in the high 10 bits of 16.
    P010: "P010_10LE" "p010le", [Y] [Cb Cr], 2 x 2, 10 of 16 << 6;
    /// As NV12, in the high 12 bits of 16.
    P012: "P012_LE" "p012le", [Y] [Cb Cr], 2 x 2, 12 of 16 << 4;
    /// As NV12, in 16 bits.
    P016: "P016_LE" "p016le", [Y] [Cb Cr], 2 x 2, 16 of 16;
    /// As NV16, in the high 10 bits of 16.
    P210: "P210" "p210le", [Y] [Cb Cr], 2 x 1, 10 of 16 << 6;
    /// As NV16, in 16 bits.
    P216: "P216" "p216le", [Y] [Cb Cr], 2 x 1, 16 of 16;
    /// 4:2:0, planar.
    I420: "I420" "yuv420p", [Y] [Cb] [Cr], 2 x 2, 8 of 8;
    /// 4:2:0, planar, with Cr before Cb.
    Yv12: "YV12", [Y] [Cr] [Cb], 2 x 2, 8 of 8;
    /// 4:1:1, planar.
    Y41b: "Y41B" "yuv411p", [Y] [Cb] [Cr], 4 x 1, 8 of 8;
    /// 4:2:2, planar.
    Y42b: "Y42B" "yuv422p", [Y] [Cb] [Cr], 2 x 1, 8 of 8;
    /// 4:4:4, planar.
    Y444: "Y444" "yuv444p", [Y] [Cb] [Cr], 1 x 1, 8 of 8;
    /// 4:2:0, planar, in the low 9 bits of 16.
    I420P9: "I420_9LE" "yuv420p9le", [Y] [Cb] [Cr], 2 x 2, 9 of 16;
    /// 4:2:0, planar, in the low 10 bits of 16.
    I420P10: "I420_10LE" "yuv420p10le", [Y] [Cb] [Cr], 2 x 2, 10 of 16;
    /// 4:2:0, planar, in the low 12 bits of 16.
    I420P12: "I420_12LE" "yuv420p12le", [Y] [Cb] [Cr], 2 x 2, 12 of 16;
    /// 4:2:0, planar, in the low 14 bits of 16.
    I420P14: "I420_14LE" "yuv420p14le", [Y] [Cb] [Cr], 2 x 2, 14 of 16;
    /// 4:2:0, planar, in 16 bits.
    I420P16: "I420_16LE" "yuv420p16le", [Y] [Cb] [Cr], 2 x 2, 16 of 16;
    /// 4:2:2, planar, in the low 9 bits of 16.
    I422P9: "I422_9LE" "yuv422p9le", [Y] [Cb] [Cr], 2 x 1, 9 of 16;
    /// 4:2:2, planar, in the low 10 bits of 16.
    I422P10: "I422_10LE" "yuv422p10le", [Y] [Cb] [Cr], 2 x 1, 10 of 16;
    /// 4:2:2, planar, in the low 12 bits of 16.
    I422P12: "I422_12LE" "yuv422p12le", [Y] [Cb] [Cr], 2 x 1, 12 of 16;
    /// 4:2:2, planar, in the low 14 bits of 16.
    I422P14: "I422_14LE" "yuv422p14le", [Y] [Cb] [Cr], 2 x 1, 14 of 16;
    /// 4:2:2, planar, in 16 bits.
    I422P16: "I422_16LE" "yuv422p16le", [Y] [Cb] [Cr], 2 x 1, 16 of 16;
    /// 4:4:4, planar, in the low 9 bits of 16.
    Y444P9: "Y444_9LE" "yuv444p9le", [Y] [Cb] [Cr], 1 x 1, 9 of 16;
    /// 4:4:4, planar, in the low 10 bits of 16.
    Y444P10: "Y444_10LE" "yuv444p10le", [Y] [Cb] [Cr], 1 x 1, 10 of 16;
    /// 4:4:4, planar, in the low 12 bits of 16.
    Y444P12: "Y444_12LE" "yuv444p12le", [Y] [Cb] [Cr], 1 x 1, 12 of 16;
    /// 4:4:4, planar, in the low 14 bits of 16.
    Y444P14: "Y444_14LE" "yuv444p14le", [Y] [Cb] [Cr], 1 x 1, 14 of 16;
    /// 4:4:4, planar, in 16 bits.
    Y444P16: "Y444_16LE" "yuv444p16le", [Y] [Cb] [Cr], 1 x 1, 16 of 16;
    /// As Y444, in the high 10 bits of 16, as NVDEC writes it.
    Y444Msb10: "Y444_10MSB" "yuv444p10msble", [Y] [Cb] [Cr], 1 x 1, 10 of 16 << 6;
    /// As Y444, in the high 12 bits of 16.
    Y444Msb12: "Y444_12MSB" "yuv444p12msble", [Y] [Cb] [Cr], 1 x 1, 12 of 16 << 4;
    /// As I420, and a plane of alpha.
    A420: "A420" "yuva420p", [Y] [Cb] [Cr] [A], 2 x 2, 8 of 8;
    /// As Y444, and a plane of alpha.
    A444: "A444" "yuva444p", [Y] [Cb] [Cr] [A], 1 x 1, 8 of 8;
    /// As A444, in 16 bits.
    A444P16: "A444_16LE" "yuva444p16le", [Y] [Cb] [Cr] [A], 1 x 1, 16 of 16;
    /// 4:2:2, bytes Y, Cb, Y, Cr for each two pixels.
    Yuy2: "YUY2" "yuyv422", [Y Cb Y Cr], 2 x 1, 8 of 8;
    /// 4:2:2, bytes Cb, Y, Cr, Y for each two pixels.
    Uyvy: "UYVY" "uyvy422", [Cb Y Cr Y], 2 x 1, 8 of 8;
    /// As YUY2, in the high 10 bits of 16.
    Y210: "Y210" "y210le", [Y Cb Y Cr], 2 x 1, 10 of 16 << 6;
    /// 4:4:4, bytes Cr, Cb, Y, A.
    Vuya: "VUYA" "vuya", [Cr Cb Y A], 1 x 1, 8 of 8;
    /// 4:4:4, a word with 10 bits each of Cb, Y and Cr from the lowest up, and 2 of alpha.
    Y410: "Y410", [Cb Y Cr A], 1 x 1, 10 of 32;
    /// Luma alone.
    Gray8: "GRAY8" "gray", [Y], 1 x 1, 8 of 8;
    /// Luma alone, in the low 9 bits of 16.
    Gray9: "GRAY9_LE16" "gray9le", [Y], 1 x 1, 9 of 16;
    /// Luma alone, in the low 10 bits of 16.
    Gray10: "GRAY10_LE16" "gray10le", [Y], 1 x 1, 10 of 16;
    /// Luma alone, in the low 12 bits of 16.
    Gray12: "GRAY12_LE16" "gray12le", [Y], 1 x 1, 12 of 16;
    /// Luma alone, in 16 bits.
    Gray16: "GRAY16_LE" "gray16le", [Y], 1 x 1, 16 of 16;
    /// Bytes R, G, B.
    Rgb: "RGB" "rgb24", [R G B], 1 x 1, 8 of 8;
    /// Bytes B, G, R.
    Bgr: "BGR" "bgr24", [B G R], 1 x 1, 8 of 8;
    /// Bytes R, G, B, A.
    Rgba: "RGBA" "rgba", [R G B A], 1 x 1, 8 of 8;
    /// Bytes B, G, R, A.
    Bgra: "BGRA" "bgra", [B G R A], 1 x 1, 8 of 8;
    /// Bytes A, R, G, B.
    Argb: "ARGB" "argb", [A R G B], 1 x 1, 8 of 8;
    /// Bytes A, B, G, R.
    Abgr: "ABGR" "abgr", [A B G R], 1 x 1, 8 of 8;
    /// Bytes R, G, B, and padding.
    Rgbx: "RGBx" "rgb0", [R G B X], 1 x 1, 8 of 8;
    /// Bytes B, G, R, and padding.
    Bgrx: "BGRx" "bgr0", [B G R X], 1 x 1, 8 of 8;
    /// R, G, B, A, in 16 bits each.
    Rgba64: "RGBA64_LE" "rgba64le", [R G B A], 1 x 1, 16 of 16;
    /// A, R, G, B, in 16 bits each.
    Argb64: "ARGB64", [A R G B], 1 x 1, 16 of 16;
    /// A word with 10 bits each of R, G and B from the lowest up, and 2 of alpha.
    Rgb10A2: "RGB10A2_LE", [R G B A], 1 x 1, 10 of 32;
    /// A word with 10 bits each of B, G and R from the lowest up, and 2 of alpha.
    Bgr10A2: "BGR10A2_LE", [B G R A], 1 x 1, 10 of 32;
    /// Planes R, G, B.
    Rgbp: "RGBP", [R] [G] [B], 1 x 1, 8 of 8;
    /// Planes B, G, R.
    Bgrp: "BGRP", [B] [G] [R], 1 x 1, 8 of 8;
    /// Planes G, B, R.
    Gbr: "GBR" "gbrp", [G] [B] [R], 1 x 1, 8 of 8;
    /// Planes G, B, R, in the low 10 bits of 16.
    Gbr10: "GBR_10LE" "gbrp10le", [G] [B] [R], 1 x 1, 10 of 16;
    /// Planes G, B, R, in the low 12 bits of 16.
    Gbr12: "GBR_12LE" "gbrp12le", [G] [B] [R], 1 x 1, 12 of 16;
    /// Planes G, B, R, in 16 bits.
    Gbr16: "GBR_16LE" "gbrp16le", [G] [B] [R], 1 x 1, 16 of 16;
    /// Planes G, B, R, A.
    Gbra: "GBRA" "gbrap", [G] [B] [R] [A], 1 x 1, 8 of 8;
    /// R, G, B, as half-precision numbers.
    RgbF16: "RGB_F16" "rgbf16le", [R G B], 1 x 1, 16 of 16 as Float;
    /// Planes R, G, B, of half-precision numbers.
    RgbpF16: "RGBP_F16", [R] [G] [B], 1 x 1, 16 of 16 as Float;
    /// R, G, B, as single-precision numbers.
    RgbF32: "RGB_F32" "rgbf32le", [R G B], 1 x 1, 32 of 32 as Float;
    /// Planes R, G, B, of single-precision numbers.
    RgbpF32: "RGBP_F32", [R] [G] [B], 1 x 1, 32 of 32 as Float;
    /// R, G, B, A, as half-precision numbers.
    RgbaF16: "RGBA_F16" "rgbaf16le", [R G B A], 1 x 1, 16 of 16 as Float;
    /// R, G, B, in 16 bits each.
    Rgb48: "RGB48" "rgb48le", [R G B], 1 x 1, 16 of 16;
    /// A big-endian word with 10 bits each of B, G and R from the lowest up, and 2 of padding.
    R210: "r210", [B G R X], 1 x 1, 10 of 32 as BigEndian;
    /// 4:2:2, bytes Y, Cr, Y, Cb for each two pixels.
    Yvyu: "YVYU" "yvyu422", [Y Cr Y Cb], 2 x 1, 8 of 8;
    /// 4:2:2, as SDI cards give it: Cb, Y, Cr, Y for each two pixels, in 10 bits each and three to a word. A row
    /// has 128 bytes for each 48 pixels, or part of 48.
    V210: "v210", [Cb Y Cr Y], 2 x 1, 10 of 32 as Blocks;
}

impl Format {
    fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    /// GStreamer's name for the format, or a name in the same style if GStreamer lacks the format.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// FFmpeg's name, if it has this format.
    pub fn ffmpeg_name(self) -> Option<&'static str> {
        self.row().ffmpeg_name
    }

    /// For each plane, the components that it interleaves, in order. Bit fields start with the lowest.
    pub fn planes(self) -> &'static [&'static [Component]] {
        self.row().planes
    }

    /// How many pixels, across and down, share one chroma sample.
    pub fn subsampling(self) -> (u32, u32) {
        self.row().subsampling
    }

    /// The bits of a sample that hold its value. Alpha that shares a word has only the two left over.
    pub fn depth(self) -> u32 {
        self.row().depth
    }

    /// The bytes in which a sample is stored, or of the word that a pixel's samples share.
    pub fn sample_bytes(self) -> usize {
        self.row().storage_bits as usize / 8
    }

    /// Whether the format stores `component`.
    pub fn has(self, component: Component) -> bool {
        self.row().components >> component as u8 & 1 != 0
    }

    /// Whether colour is stored as red, green and blue, and not as luma and perhaps chroma.
    pub fn is_rgb(self) -> bool {
        self.has(R)
    }

    /// Whether samples are floating-point numbers, with black at 0 and white at 1.
    pub fn is_float(self) -> bool {
        self.row().encoding == Encoding::Float
    }

    pub(crate) fn has_alpha(self) -> bool {
        self.has(A)
    }

    pub(crate) fn is_big_endian(self) -> bool {
        self.row().encoding == Encoding::BigEndian
    }

    /// The `(shift, depth)` of each sample in a 32-bit word, in bits. Only for integer formats.
    pub(crate) fn samples_in_word(self) -> impl Iterator<Item = (u32, u32)> {
        let Row { storage_bits, depth, shift, .. } = *self.row();
        let (stride, count) = match self.has_bit_fields() {
            true => (depth, 3 + u32::from(self.has_alpha())),
            false => (storage_bits, 32 / storage_bits),
        };
        (0..count)
            .map(move |place| place * stride + shift)
            .map(move |low| (low, depth.min(32 - low)))
    }

    /// Whether pixels share chroma samples.
    pub fn is_subsampled(self) -> bool {
        self.subsampling() != (1, 1)
    }

    /// Whether one plane holds pairs of pixels, each two luma samples and one of each chroma.
    pub(crate) fn is_in_pairs(self) -> bool {
        self.is_subsampled() && self.planes().len() == 1
    }

    pub(crate) fn has_bit_fields(self) -> bool {
        self.row().storage_bits == 32 && !self.is_float()
    }

    /// The channels in stored order, but with luma first if chroma is subsampled. v210's samples lie at no fixed step,
    /// so only the order and depth of its channels are valid.
    pub(crate) fn channels(self) -> impl Iterator<Item = Channel> {
        let stored = self.planes().iter().enumerate().flat_map(move |(plane, components)| {
            let firsts = components
                .iter()
                .enumerate()
                .filter(|(place, it)| !components[..*place].contains(it));
            firsts.map(move |(place, &component)| {
                let repeats = components.iter().filter(|&&it| it == component).count();
                let (step, depth) = (self.group_bytes(plane) / repeats, self.depth());
                if self.has_bit_fields() {
                    let shift = place as u32 * depth;
                    return Channel {
                        component,
                        plane,
                        offset: 0,
                        step,
                        shift,
                        depth: depth.min(32 - shift),
                    };
                }
                Channel {
                    component,
                    plane,
                    offset: place * self.sample_bytes(),
                    step,
                    shift: self.row().shift,
                    depth,
                }
            })
        });
        let leads = move |channel: &Channel| channel.component == Y && self.is_subsampled();
        stored.clone().filter(leads).chain(stored.filter(move |channel| !leads(channel)))
    }

    /// The bytes of a *group*, the unit that a row of `plane` repeats: RGBA's pixel, NV12's Cb, Cr pair, v210's block.
    #[inline]
    pub(crate) fn group_bytes(self, plane: usize) -> usize {
        if self.row().encoding == Encoding::Blocks {
            return BLOCK.1;
        }
        self.sample_bytes() * if self.has_bit_fields() { 1 } else { self.planes()[plane].len() }
    }

    /// How many pixels, across and down, share one [group](Self::group_bytes) of `plane`.
    pub(crate) fn plane_subsampling(self, plane: usize) -> (u32, u32) {
        if self.row().encoding == Encoding::Blocks {
            return (BLOCK.0, 1);
        }
        let has_chroma = self.planes()[plane].iter().any(|it| matches!(it, Cb | Cr));
        if has_chroma { self.subsampling() } else { (1, 1) }
    }

    /// The number of channels that `plane` has as a texture or an image.
    pub(crate) fn texel_channels(self, plane: usize) -> Result<usize> {
        if self.is_float() || self.has_bit_fields() {
            return Err(Error::unsupported(format!(
                "a texture or an image holds whole numbers of one or two bytes, and {self} does not"
            )));
        }
        let components = self.planes().get(plane);
        components
            .map(|it| it.len())
            .ok_or_else(|| Error::invalid(format!("{self} has no plane {plane}")))
    }
}

/// Turns one of FFmpeg's full-range names, such as `yuvj420p`, into the plain one, `yuv420p`. None for any other name.
pub(super) fn without_j(name: &str) -> Option<String> {
    name.to_ascii_lowercase().strip_prefix("yuvj").map(|rest| format!("yuv{rest}"))
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let plain = without_j(name);
        let sought = plain.as_deref().unwrap_or(name);
        let is_named = |format: &Self| {
            // FFmpeg also takes its names without the byte order.
            let native = format.ffmpeg_name().and_then(|name| name.strip_suffix("le"));
            let names = [Some(format.name()), format.ffmpeg_name(), native];
            names.into_iter().flatten().any(|known| known.eq_ignore_ascii_case(sought))
        };
        let mut all = Self::ALL.iter().copied();
        let names = all.clone().map(Self::name);
        all.find(is_named).ok_or_else(|| super::unknown_name("format", name, names))
    }
}
