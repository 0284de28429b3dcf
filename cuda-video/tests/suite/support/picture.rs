//! Pictures as planes of codes. The byte layouts are written out again here, from GStreamer's
//! definitions, so that a mistake in the library's table cannot hide.

use cuda_video::{Format, VideoInfo};

/// One component's samples.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Plane {
    /// One of `YUVRGBA`.
    pub(crate) name: char,
    pub(crate) step: (usize, usize),
    pub(crate) width: usize,
    pub(crate) height: usize,
    pub(crate) codes: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Picture {
    pub(crate) info: VideoInfo,
    pub(crate) planes: Vec<Plane>,
}

/// The planes' components, the chroma subsampling, the bits, and their shift.
fn storage(format: Format) -> (&'static str, (usize, usize), u32, u32) {
    match format.name() {
        "NV12" => ("Y UV", (2, 2), 8, 0),
        "NV21" => ("Y VU", (2, 2), 8, 0),
        "I420" => ("Y U V", (2, 2), 8, 0),
        "YV12" => ("Y V U", (2, 2), 8, 0),
        "Y42B" => ("Y U V", (2, 1), 8, 0),
        "Y444" => ("Y U V", (1, 1), 8, 0),
        "I420_10LE" => ("Y U V", (2, 2), 10, 0),
        "Y444_10LE" => ("Y U V", (1, 1), 10, 0),
        "P010_10LE" => ("Y UV", (2, 2), 10, 6),
        "GRAY8" => ("Y", (1, 1), 8, 0),
        name @ ("RGB" | "BGR" | "RGBA" | "BGRA") => (name, (1, 1), 8, 0),
        name => panic!("the tests do not know {name}"),
    }
}

impl Picture {
    /// `code` gets a component's name, and a sample's column and row.
    pub(crate) fn from_fn(
        info: VideoInfo,
        mut code: impl FnMut(char, usize, usize) -> f64,
    ) -> Self {
        let (order, chroma, ..) = storage(info.format());
        let plane = |name| {
            let step = if "UV".contains(name) { chroma } else { (1, 1) };
            let (width, height) = (
                (info.width() as usize).div_ceil(step.0),
                (info.height() as usize).div_ceil(step.1),
            );
            let codes = (0..width * height).map(|i| code(name, i % width, i / width)).collect();
            Plane { name, step, width, height, codes }
        };
        Self { info, planes: order.chars().filter(|&name| name != ' ').map(plane).collect() }
    }

    /// Every code is as likely as any other, legal or not.
    pub(crate) fn noise(info: VideoInfo, random: &mut fastrand::Rng) -> Self {
        let codes = 1 << storage(info.format()).2;
        Self::from_fn(info, |_, _, _| random.u32(..codes).into())
    }

    pub(crate) fn bits(&self) -> u32 {
        storage(self.info.format()).2
    }

    pub(crate) fn plane(&self, name: char) -> Option<&Plane> {
        self.planes.iter().find(|plane| plane.name == name)
    }

    /// Each stored sample, in order, as (plane, index).
    fn samples(&self) -> Vec<(usize, usize)> {
        let mut samples = Vec::new();
        let mut first = 0;
        for group in storage(self.info.format()).0.split(' ') {
            let planes = first..first + group.len();
            samples.extend(
                (0..self.planes[first].codes.len())
                    .flat_map(|i| planes.clone().map(move |plane| (plane, i))),
            );
            first = planes.end;
        }
        samples
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let (.., bits, shift) = storage(self.info.format());
        let stored = self
            .samples()
            .into_iter()
            .map(|(plane, i)| (self.planes[plane].codes[i] as u16) << shift);
        stored
            .flat_map(|sample| sample.to_le_bytes().into_iter().take(bits.div_ceil(8) as usize))
            .collect()
    }

    /// Fails if a padding bit is set.
    pub(crate) fn from_bytes(info: VideoInfo, bytes: &[u8]) -> Self {
        let (.., bits, shift) = storage(info.format());
        let mut picture = Self::from_fn(info, |_, _, _| 0.0);
        let (samples, size) = (picture.samples(), bits.div_ceil(8) as usize);
        assert_eq!(bytes.len(), samples.len() * size);
        for ((plane, i), stored) in samples.into_iter().zip(bytes.chunks(size)) {
            let stored = stored.iter().rev().fold(0, |high, &byte| high << 8 | u32::from(byte));
            assert_eq!(stored & !(((1 << bits) - 1) << shift), 0, "padding bits are set");
            picture.planes[plane].codes[i] = (stored >> shift).into();
        }
        picture
    }
}
