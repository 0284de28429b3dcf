//! The conversions that are timed.

use anyhow::Result;
use cuda_video::Format::{Nv12, P010, Rgb, Rgba};
use cuda_video::{Converter, Format, Frame};

use super::Bench;

pub(super) struct Case {
    pub(super) name: &'static str,
    from: (Format, u32, u32),
    to: (Format, u32, u32),
}

pub(super) const CASES: &[Case] = &[
    Case { name: "nv12-rgba", from: (Nv12, 3840, 2160), to: (Rgba, 3840, 2160) },
    Case { name: "nv12-rgb", from: (Nv12, 3840, 2160), to: (Rgb, 3840, 2160) },
    Case { name: "rgb-nv12", from: (Rgb, 3840, 2160), to: (Nv12, 3840, 2160) },
    Case { name: "p010-nv12", from: (P010, 3840, 2160), to: (Nv12, 3840, 2160) },
    Case { name: "half-bilinear", from: (Nv12, 3840, 2160), to: (Nv12, 1920, 1080) },
];

/// For one frame: the bytes read and written, and the seconds taken.
pub(super) struct Times {
    pub(super) bytes: usize,
    pub(super) batch: f64,
    pub(super) single: f64,
}

impl Case {
    pub(super) fn time(&self, bench: &Bench) -> Result<Times> {
        let (from, to) = (bench.info(self.from)?, bench.info(self.to)?);
        let sources = bench.noise(from, bench.frames)?;
        let mut results =
            sources.iter().map(|_| Frame::new(&bench.gpu, to)).collect::<Result<Vec<_>, _>>()?;
        let (converter, stream) = (Converter::new(&bench.gpu), &bench.stream);

        let batch =
            bench.median(|| converter.convert_batch(stream, sources.iter().zip(&mut results)))?;
        let single = bench.median(|| {
            sources
                .iter()
                .zip(&mut results)
                .try_for_each(|(source, result)| converter.convert(stream, source, result))
        })?;
        let frames = bench.frames as f64;
        Ok(Times {
            bytes: from.packed_size() + to.packed_size(),
            batch: batch / frames,
            single: single / frames,
        })
    }
}
