//! The conversions that are timed.

use std::time::Instant;

use anyhow::Result;
use cuda_video::Format::{
    Bgra, I420, I420P10, Nv12, P010, Rgb, Rgba, Rgbp, RgbpF32, Uyvy, Y444, Yuy2,
};
use cuda_video::{
    ConvertOptions, Converter, Filter, Format, Frame, Layout, Matrix, Primaries, Rect, Rotation,
    Tags, Tensor, TensorInfo, Transfer, VideoInfo,
};

use super::Bench;

#[derive(Clone, Copy)]
pub(super) struct Case {
    from: (Format, u32, u32),
    to: (Format, u32, u32),
    filter: Filter,
    antialias: bool,
    rotation: Rotation,
    /// Whether the case tone-maps from PQ in BT.2020 to BT.709.
    tone_mapped: bool,
    /// How many random parts of each frame are taken in place of the whole.
    crops: Option<usize>,
    /// The corner and size of the one part that is taken.
    crop: Option<[u32; 4]>,
    /// Whether rows have no padding, and so start on any byte.
    packed: bool,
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
        antialias: true,
        crops: None,
        crop: None,
        packed: false,
    }
}

pub(super) const CASES: &[(&str, Case)] = &[
    ("nv12-rgba", case(Nv12, UHD, Rgba, UHD)),
    ("nv12-rgb", case(Nv12, UHD, Rgb, UHD)),
    ("rgb-nv12", case(Rgb, UHD, Nv12, UHD)),
    ("p010-nv12", case(P010, UHD, Nv12, UHD)),
    ("half-bilinear", case(Nv12, UHD, Nv12, HD)),
    ("half-lanczos", Case { filter: Filter::Lanczos, ..case(Nv12, UHD, Nv12, HD) }),
    ("tensor", case(Nv12, HD, RgbpF32, [640, 360])),
    ("tensor-2tap", Case { antialias: false, ..case(Nv12, HD, RgbpF32, [640, 360]) }),
    ("1080p-720p", case(Nv12, HD, Nv12, [1280, 720])),
    ("720p-4k", case(Nv12, [1280, 720], Nv12, UHD)),
    ("4k-224", case(Nv12, UHD, Rgb, [224, 224])),
    ("crops-224", Case { crops: Some(4), ..case(Nv12, HD, RgbpF32, [224, 224]) }),
    ("quarter-turn", Case { rotation: Rotation::Quarter, ..case(Nv12, UHD, Nv12, [2160, 3840]) }),
    ("p010-half", case(P010, UHD, P010, HD)),
    ("rgb-half", case(Rgb, UHD, Rgb, HD)),
    ("odd-crop", Case { crop: Some([3, 1, 3833, 2157]), ..case(Nv12, UHD, Nv12, HD) }),
    ("unaligned", Case { packed: true, ..case(Nv12, [3838, 2158], Nv12, [1918, 1078]) }),
    ("hdr-sdr", Case { tone_mapped: true, ..case(P010, UHD, Nv12, UHD) }),
];

const COMMON: [Format; 11] = [Nv12, I420, P010, I420P10, Yuy2, Uyvy, Y444, Rgb, Rgba, Bgra, Rgbp];

pub(super) fn pairs() -> impl Iterator<Item = (String, Case)> {
    let from_one =
        |from| COMMON.map(|to| (format!("{from}-{to}").to_lowercase(), case(from, UHD, to, UHD)));
    COMMON.into_iter().flat_map(from_one)
}

/// How many random jobs are timed unless some are named.
pub(super) const RANDOM_JOBS: u64 = 200;

/// A scaling job that nothing was tuned for: from 360p to 4K, by a ratio from 1/12 to 4, to at most 4K.
pub(super) fn random(seed: u64) -> (String, Case) {
    let random = &mut fastrand::Rng::with_seed(seed);
    let from = COMMON[random.usize(..COMMON.len())];
    let to = COMMON.get(random.usize(..=COMMON.len())).copied().unwrap_or(RgbpF32);
    let filter = Filter::ALL[random.usize(..Filter::ALL.len())];
    let height = [360, 480, 720, 1080, 1440, 2160][random.usize(..6)];
    let size = [height * 16 / 9, height];
    let (least, most) = (1.0 / 12.0, f64::min(4.0, 2160.0 / f64::from(height)));
    let ratio = least * (most / least).powf(random.f64());
    let scaled = size.map(|side| (f64::from(side) * ratio) as u32);
    let name = format!("{seed}:{from}-{height}p-{to}-{}p-{filter}", scaled[1]).to_lowercase();
    (name, Case { filter, ..case(from, size, to, scaled) })
}

/// For one frame: the bytes read and written, and the seconds taken.
pub(super) struct Times {
    pub(super) bytes: usize,
    pub(super) batch: f64,
    pub(super) single: f64,
    /// The seconds taken by the first call, which compiles the kernel.
    pub(super) first: f64,
}

impl Case {
    pub(super) fn time(&self, bench: &Bench) -> Result<Times> {
        let (mut from, mut to) = (bench.info(self.from)?, bench.info(self.to)?);
        let new_frame = |info| match self.packed {
            true => Frame::with_layout(&bench.gpu, info, Layout::packed(info)),
            false => Frame::new(&bench.gpu, info),
        };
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
        let frames = bench
            .noise_in((0..bench.frames).map(|_| new_frame(from)).collect::<Result<_, _>>()?)?;
        let random = &mut fastrand::Rng::with_seed(0);
        let each =
            frames.iter().flat_map(|frame| std::iter::repeat_n(frame, self.crops.unwrap_or(1)));
        let sources: Vec<_> =
            each.map(|frame| (frame, self.part_of(from, bench.shrink, random))).collect();

        let (converter, stream) = (Converter::new(&bench.gpu), &bench.stream);
        let Self { filter, antialias, rotation, .. } = *self;
        let options = &ConvertOptions { filter, antialias, rotation, ..Default::default() };
        let (mut results, mut tensors) = (Vec::new(), Vec::new());
        if to.format().is_float() {
            for batch in std::iter::once(sources.len()).chain(sources.iter().map(|_| 1)) {
                tensors.push(Tensor::new(
                    &bench.gpu,
                    TensorInfo::new(batch, to.width(), to.height()),
                )?);
            }
        } else {
            results = sources.iter().map(|_| new_frame(to)).collect::<Result<_, _>>()?;
        }
        // Converts all the sources in a batch, or only the one with this index.
        let mut convert = |only: Option<usize>| match (only, &mut tensors[..]) {
            (None, []) => converter
                .convert_batch_with(stream, sources.iter().copied().zip(&mut results), options)
                .map(drop),
            (Some(i), []) => {
                let options = ConvertOptions { crop: Some(sources[i].1), ..*options };
                converter.convert_with(stream, sources[i].0, &mut results[i], &options).map(drop)
            }
            (None, [all, ..]) => {
                converter.convert_to_tensor(stream, sources.iter().copied(), all, options).map(drop)
            }
            (Some(i), [_, each @ ..]) => {
                converter.convert_to_tensor(stream, [sources[i]], &mut each[i], options).map(drop)
            }
        };

        let start = Instant::now();
        convert(Some(0)).and_then(|()| stream.synchronize())?;
        let first = start.elapsed().as_secs_f64();
        let batch = bench.median(|| convert(None))?;
        let single = bench.median(|| (0..sources.len()).try_for_each(|i| convert(Some(i))))?;

        let read = sources.iter().map(|(_, part)| {
            VideoInfo::new(from.format(), part.width, part.height).map(|it| it.packed_size())
        });
        let count = sources.len();
        Ok(Times {
            bytes: read.sum::<Result<usize, _>>()? / count + to.packed_size(),
            batch: batch / count as f64,
            single: single / count as f64,
            first,
        })
    }

    /// The part of `frame` to convert. A random crop's sides are from a twentieth of the frame's height to a half, as a
    /// detector's boxes are.
    fn part_of(&self, frame: VideoInfo, shrink: u32, random: &mut fastrand::Rng) -> Rect {
        if let Some([x, y, width, height]) = self.crop.map(|it| it.map(|side| side / shrink)) {
            return Rect { x, y, width, height };
        }
        let whole = [frame.width(), frame.height()];
        let [(x, width), (y, height)] = whole.map(|side| {
            let len = self.crops.map_or(side, |_| random.u32(whole[1].div_ceil(20)..=whole[1] / 2));
            (random.u32(0..=side - len), len)
        });
        Rect { x, y, width, height }
    }
}
