//! The conversions that are timed.

use anyhow::Result;
use cuda_video::Format::{Bgra, I420, I420P10, Nv12, P010, Rgb, Rgba, Rgbp, Uyvy, Y444, Yuy2};
use cuda_video::{
    ConvertOptions, Converter, Filter, Format, Frame, Matrix, Primaries, Rotation, Tags, Transfer,
};

use super::Bench;

#[derive(Clone, Copy)]
pub(super) struct Case {
    from: (Format, u32, u32),
    to: (Format, u32, u32),
    filter: Filter,
    rotation: Rotation,
    /// From PQ in BT.2020 to BT.709.
    tone_mapped: bool,
}

const UHD: [u32; 2] = [3840, 2160];
const HD: [u32; 2] = [1920, 1080];

const fn case(from: Format, [a, b]: [u32; 2], to: Format, [c, d]: [u32; 2]) -> Case {
    Case {
        from: (from, a, b),
        to: (to, c, d),
        filter: Filter::Bilinear,
        rotation: Rotation::None,
        tone_mapped: false,
    }
}

pub(super) const CASES: &[(&str, Case)] = &[
    ("nv12-rgba", case(Nv12, UHD, Rgba, UHD)),
    ("nv12-rgb", case(Nv12, UHD, Rgb, UHD)),
    ("rgb-nv12", case(Rgb, UHD, Nv12, UHD)),
    ("p010-nv12", case(P010, UHD, Nv12, UHD)),
    ("half-bilinear", case(Nv12, UHD, Nv12, HD)),
    ("half-lanczos", Case { filter: Filter::Lanczos, ..case(Nv12, UHD, Nv12, HD) }),
    ("1080p-720p", case(Nv12, HD, Nv12, [1280, 720])),
    ("720p-4k", case(Nv12, [1280, 720], Nv12, UHD)),
    ("4k-224", case(Nv12, UHD, Rgb, [224, 224])),
    ("quarter-turn", Case { rotation: Rotation::Quarter, ..case(Nv12, UHD, Nv12, [2160, 3840]) }),
    ("hdr-sdr", Case { tone_mapped: true, ..case(P010, UHD, Nv12, UHD) }),
];

pub(super) fn pairs() -> impl Iterator<Item = (String, Case)> {
    const COMMON: [Format; 11] =
        [Nv12, I420, P010, I420P10, Yuy2, Uyvy, Y444, Rgb, Rgba, Bgra, Rgbp];
    let from_one =
        |from| COMMON.map(|to| (format!("{from}-{to}").to_lowercase(), case(from, UHD, to, UHD)));
    COMMON.into_iter().flat_map(from_one)
}

/// For one frame: the bytes read and written, and the seconds taken.
pub(super) struct Times {
    pub(super) bytes: usize,
    pub(super) batch: f64,
    pub(super) single: f64,
}

impl Case {
    pub(super) fn time(&self, bench: &Bench) -> Result<Times> {
        let (mut from, mut to) = (bench.info(self.from)?, bench.info(self.to)?);
        if self.tone_mapped {
            let tags = |matrix, primaries, transfer| Tags {
                matrix: Some(matrix),
                primaries: Some(primaries),
                transfer: Some(transfer),
                ..Tags::default()
            };
            from = from.with_tags(tags(Matrix::Bt2020, Primaries::Bt2020, Transfer::Pq))?;
            to = to.with_tags(tags(Matrix::Bt709, Primaries::Bt709, Transfer::Bt709))?;
        }
        let sources = bench.noise(from, bench.frames)?;
        let mut results =
            sources.iter().map(|_| Frame::new(&bench.gpu, to)).collect::<Result<Vec<_>, _>>()?;
        let (converter, stream) = (Converter::new(&bench.gpu), &bench.stream);
        let options =
            &ConvertOptions { filter: self.filter, rotation: self.rotation, ..Default::default() };

        let batch = bench.median(|| {
            converter
                .convert_batch_with(stream, sources.iter().zip(&mut results), options)
                .map(drop)
        })?;
        let single = bench.median(|| {
            sources.iter().zip(&mut results).try_for_each(|(source, result)| {
                converter.convert_with(stream, source, result, options).map(drop)
            })
        })?;
        let frames = bench.frames as f64;
        Ok(Times {
            bytes: from.packed_size() + to.packed_size(),
            batch: batch / frames,
            single: single / frames,
        })
    }
}
