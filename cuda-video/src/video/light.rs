//! What a change of primaries or transfer involves.

use super::{Primaries, Transfer, VideoInfo};

type Matrix3 = [[f64; 3]; 3];

const IDENTITY: Matrix3 = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
/// The peak of HLG's reference display, in nits. PQ that states no peak is given this one too.
const USUAL_PEAK: u16 = 1000;
const D65: [f64; 2] = [0.3127, 0.3290];

/// A change of primaries or transfer, which this crate calls a change of *light*.
#[derive(Clone, Copy)]
pub(crate) struct Recolouring {
    /// The source's transfer, then the destination's.
    pub(crate) transfers: [Transfer; 2],
    /// The matrix from the source's linear R, G and B to the destination's.
    pub(crate) primaries: Matrix3,
    /// The nits that become white, if light is tone-mapped.
    pub(crate) peak: Option<u16>,
    /// Whether light is kept between black and the brightest that the destination holds.
    pub(crate) clipped: bool,
}

impl Recolouring {
    pub(crate) const NONE: Self =
        Self { transfers: [Transfer::Linear; 2], primaries: IDENTITY, peak: None, clipped: false };

    /// None if neither the primaries nor the transfer change. `dst` comes from [`VideoInfo::converted_from`].
    pub(crate) fn between(src: &VideoInfo, dst: &VideoInfo) -> Option<Self> {
        let (from, to) = (src.tags(), dst.tags());
        let change = from.primaries.zip(to.primaries).filter(|(from, to)| from != to);
        let transfers = [from.transfer?, to.transfer?];
        let clipped = transfers[1] != Transfer::Linear || !dst.format().is_float();
        (change.is_some() || transfers[0] != transfers[1]).then(|| Self {
            transfers,
            primaries: change
                .map_or(IDENTITY, |(from, to)| product(inverse(to_xyz(to)), to_xyz(from))),
            peak: (transfers[0].is_hdr() && !transfers[1].is_hdr() && clipped).then(|| {
                from.peak().filter(|_| transfers[0] == Transfer::Pq).unwrap_or(USUAL_PEAK)
            }),
            clipped,
        })
    }
}

impl Primaries {
    /// The CIE x and y of red, green, blue and white, from ITU-T H.273.
    pub fn chromaticities(self) -> [[f64; 2]; 4] {
        match self {
            Self::Bt601Ntsc => [[0.630, 0.340], [0.310, 0.595], [0.155, 0.070], D65],
            Self::Bt601Pal => [[0.640, 0.330], [0.290, 0.600], [0.150, 0.060], D65],
            Self::Bt709 => [[0.640, 0.330], [0.300, 0.600], [0.150, 0.060], D65],
            Self::Bt2020 => [[0.708, 0.292], [0.170, 0.797], [0.131, 0.046], D65],
            Self::P3 => [[0.680, 0.320], [0.265, 0.690], [0.150, 0.060], D65],
        }
    }
}

/// The matrix from linear RGB to CIE XYZ. Each primary is a column, scaled so that the three add up to white.
fn to_xyz(primaries: Primaries) -> Matrix3 {
    let xyz = |[x, y]: [f64; 2]| [x / y, 1.0, (1.0 - x - y) / y];
    let [columns @ .., white] = primaries.chromaticities().map(xyz);
    let unscaled = matrix(|row, column| columns[column][row]);
    let scales = product(inverse(unscaled), matrix(|row, _| white[row]));
    matrix(|row, column| unscaled[row][column] * scales[column][0])
}

fn matrix(entry: impl Fn(usize, usize) -> f64) -> Matrix3 {
    [0, 1, 2].map(|row| [0, 1, 2].map(|column| entry(row, column)))
}

fn product(a: Matrix3, b: Matrix3) -> Matrix3 {
    matrix(|row, column| (0..3).map(|k| a[row][k] * b[k][column]).sum())
}

fn inverse(m: Matrix3) -> Matrix3 {
    let at = |row: usize, column: usize| m[row % 3][column % 3];
    let adjugate =
        matrix(|j, i| at(i + 1, j + 1) * at(i + 2, j + 2) - at(i + 1, j + 2) * at(i + 2, j + 1));
    let determinant = product(m, adjugate)[0][0];
    matrix(|row, column| adjugate[row][column] / determinant)
}
