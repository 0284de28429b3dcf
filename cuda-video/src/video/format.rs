//! The format table. Everything else that depends on a format is derived from its row.

use std::fmt;
use std::str::FromStr;

use Component::{A, B, Cb, Cr, G, R, Y};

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
}

struct Row {
    name: &'static str,
    ffmpeg_name: Option<&'static str>,
    planes: &'static [&'static [Component]],
    subsampling: (u32, u32),
    storage_bits: u32,
    depth: u32,
    shift: u32,
}

macro_rules! formats {
    ($(
        $(#[$doc:meta])*
        $variant:ident: $name:literal $($ffmpeg:literal)?, $([$($component:ident)+])+,
        $across:literal x $down:literal, $depth:literal of $storage:literal $(<< $shift:literal)?;
    )*) => {
        /// A pixel format. Samples of two bytes are little-endian.
        ///
        /// It parses from GStreamer's name or FFmpeg's, in any letter case:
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
            subsampling: ($across, $down),
            storage_bits: $storage,
            depth: $depth,
            shift: [$($shift,)? 0][0],
        }),*];
    };
}

// Names, planes, chroma subsampling, then real bits of storage bits, and their shift.
formats! {
    /// 4:2:0, a luma plane and a plane of Cb, Cr pairs.
    Nv12: "NV12" "nv12", [Y] [Cb Cr], 2 x 2, 8 of 8;
    /// 4:2:0, a luma plane and a plane of Cr, Cb pairs.
    Nv21: "NV21" "nv21", [Y] [Cr Cb], 2 x 2, 8 of 8;
    /// 4:2:0, planar.
    I420: "I420" "yuv420p", [Y] [Cb] [Cr], 2 x 2, 8 of 8;
    /// 4:2:0, planar, with Cr before Cb.
    Yv12: "YV12", [Y] [Cr] [Cb], 2 x 2, 8 of 8;
    /// 4:2:2, planar.
    Y42b: "Y42B" "yuv422p", [Y] [Cb] [Cr], 2 x 1, 8 of 8;
    /// 4:4:4, planar.
    Y444: "Y444" "yuv444p", [Y] [Cb] [Cr], 1 x 1, 8 of 8;
    /// 4:2:0, planar, in the low 10 bits of 16.
    I420P10: "I420_10LE" "yuv420p10le", [Y] [Cb] [Cr], 2 x 2, 10 of 16;
    /// 4:4:4, planar, in the low 10 bits of 16.
    Y444P10: "Y444_10LE" "yuv444p10le", [Y] [Cb] [Cr], 1 x 1, 10 of 16;
    /// As NV12, in the high 10 bits of 16.
    P010: "P010_10LE" "p010le", [Y] [Cb Cr], 2 x 2, 10 of 16 << 6;
    /// Luma alone.
    Gray8: "GRAY8" "gray", [Y], 1 x 1, 8 of 8;
    /// Bytes R, G, B.
    Rgb: "RGB" "rgb24", [R G B], 1 x 1, 8 of 8;
    /// Bytes B, G, R.
    Bgr: "BGR" "bgr24", [B G R], 1 x 1, 8 of 8;
    /// Bytes R, G, B, A.
    Rgba: "RGBA" "rgba", [R G B A], 1 x 1, 8 of 8;
    /// Bytes B, G, R, A.
    Bgra: "BGRA" "bgra", [B G R A], 1 x 1, 8 of 8;
}

impl Format {
    fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    /// GStreamer's name.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// FFmpeg's name, if it has this format.
    pub fn ffmpeg_name(self) -> Option<&'static str> {
        self.row().ffmpeg_name
    }

    /// For each plane, the components that it interleaves, in order.
    pub fn planes(self) -> &'static [&'static [Component]] {
        self.row().planes
    }

    /// How many pixels, across and down, share one chroma sample.
    pub fn subsampling(self) -> (u32, u32) {
        self.row().subsampling
    }

    /// The bits of a sample that hold its value.
    pub fn depth(self) -> u32 {
        self.row().depth
    }

    /// The bytes in which a sample is stored.
    pub fn sample_bytes(self) -> usize {
        self.row().storage_bits as usize / 8
    }

    /// Whether the format stores `component`.
    pub fn has(self, component: Component) -> bool {
        self.channels().any(|it| it == component)
    }

    /// Whether colour is stored as red, green and blue, and not as luma and perhaps chroma.
    pub fn is_rgb(self) -> bool {
        self.has(R)
    }

    /// The zero bits below a stored sample.
    pub(crate) fn shift(self) -> u32 {
        self.row().shift
    }

    /// The components in the order in which they are stored.
    pub(crate) fn channels(self) -> impl Iterator<Item = Component> {
        self.planes().iter().copied().flatten().copied()
    }

    /// How many pixels, across and down, share one sample of `plane`.
    pub(crate) fn plane_subsampling(self, plane: usize) -> (u32, u32) {
        if matches!(self.planes()[plane][0], Cb | Cr) { self.subsampling() } else { (1, 1) }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let is_named = |format: &Self| {
            // FFmpeg also takes its names without the byte order.
            let native = format.ffmpeg_name().and_then(|name| name.strip_suffix("le"));
            let names = [Some(format.name()), format.ffmpeg_name(), native];
            names.into_iter().flatten().any(|known| known.eq_ignore_ascii_case(name))
        };
        let mut all = Self::ALL.iter().copied();
        let names = all.clone().map(Self::name);
        all.find(is_named).ok_or_else(|| super::unknown_name("format", name, names))
    }
}
