//! The numbers by which ITU-T H.273 knows each colour tag.

use super::{Matrix, Primaries, Siting, Transfer};

/// A tag that ITU-T H.273 gives a number, as codecs and containers store it. The trait is sealed.
///
/// ```
/// use cuda_video::{Cicp, Transfer};
///
/// assert_eq!(Transfer::from_code(16), Some(Transfer::Pq));
/// assert_eq!(Transfer::Hlg.code(), Some(18));
/// ```
pub trait Cicp: sealed::Tag + Copy + PartialEq + 'static {
    /// Each code with its value. Where several codes mean one value, the first is the one written.
    const CODES: &[(u8, Self)];

    /// The value that `code` stands for. None if the code means "unspecified", or a value that this crate lacks.
    fn from_code(code: u8) -> Option<Self> {
        Self::CODES.iter().find(|entry| entry.0 == code).map(|entry| entry.1)
    }

    /// The code to store for this value in a bitstream or a container.
    fn code(self) -> Option<u8> {
        Self::CODES.iter().find(|entry| entry.1 == self).map(|entry| entry.0)
    }
}

mod sealed {
    pub trait Tag {}
    impl Tag for super::Primaries {}
    impl Tag for super::Transfer {}
    impl Tag for super::Matrix {}
    impl Tag for super::Siting {}
}

impl Cicp for Primaries {
    const CODES: &[(u8, Self)] = &[
        (1, Self::Bt709),
        (5, Self::Bt601Pal),
        (6, Self::Bt601Ntsc),
        (9, Self::Bt2020),
        (7, Self::Bt601Ntsc),
        (12, Self::P3),
    ];
}

impl Cicp for Transfer {
    const CODES: &[(u8, Self)] = &[
        (1, Self::Bt709),
        (8, Self::Linear),
        (13, Self::Srgb),
        (16, Self::Pq),
        (18, Self::Hlg),
        (6, Self::Bt709),
        (14, Self::Bt709),
        (15, Self::Bt709),
    ];
}

impl Cicp for Matrix {
    const CODES: &[(u8, Self)] = &[
        (1, Self::Bt709),
        (6, Self::Bt601),
        (5, Self::Bt601),
        (9, Self::Bt2020),
        (7, Self::Smpte240m),
        (4, Self::Fcc),
    ];
}

impl Cicp for Siting {
    const CODES: &[(u8, Self)] = &[(0, Self::Left), (1, Self::Center), (2, Self::TopLeft)];
}
