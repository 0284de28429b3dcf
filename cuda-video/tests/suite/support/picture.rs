//! Pictures as planes of codes. The byte layouts are written out again here, from GStreamer's
//! definitions, so that a mistake in the library's table cannot hide.

use cuda_video::{Format, VideoInfo};
use half::f16;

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

/// How a format is stored.
#[derive(Clone, Copy)]
struct Storage {
    /// The planes' components; `x` is padding.
    order: &'static str,
    chroma: (usize, usize),
    number: Number,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Number {
    /// This many low bits of one or two bytes.
    Low(u32),
    /// This many high bits of two bytes.
    High(u32),
    /// 10, 10, 10 and 2 bits of a word, from the lowest.
    Fields,
    Half,
    Single,
}

fn storage(format: Format) -> Storage {
    use Number::{Fields, Half, High, Low, Single};

    let name = format.name();
    let (family, suffix) = name.split_once('_').unwrap_or((name, ""));
    let low = Low(suffix.strip_suffix("LE").and_then(|bits| bits.parse().ok()).unwrap_or(8));
    let float = if suffix == "F16" { Half } else { Single };
    let (order, chroma, number) = match family {
        "NV12" => ("Y UV", (2, 2), low),
        "NV21" => ("Y VU", (2, 2), low),
        "NV16" => ("Y UV", (2, 1), low),
        "NV24" => ("Y UV", (1, 1), low),
        "P010" | "P012" | "P016" => ("Y UV", (2, 2), High(family[2..].parse().unwrap())),
        "P210" | "P216" => ("Y UV", (2, 1), High(family[2..].parse().unwrap())),
        "I420" => ("Y U V", (2, 2), low),
        "YV12" => ("Y V U", (2, 2), low),
        "Y41B" => ("Y U V", (4, 1), low),
        "Y42B" | "I422" => ("Y U V", (2, 1), low),
        "Y444" if suffix.ends_with("MSB") => ("Y U V", (1, 1), High(suffix[..2].parse().unwrap())),
        "Y444" => ("Y U V", (1, 1), low),
        "A420" => ("Y U V A", (2, 2), low),
        "A444" => ("Y U V A", (1, 1), low),
        "YUY2" => ("YUYV", (2, 1), low),
        "UYVY" => ("UYVY", (2, 1), low),
        "YVYU" => ("YVYU", (2, 1), low),
        "v210" => ("UYVY", (2, 1), Fields),
        "r210" => ("BGRx", (1, 1), Fields),
        "RGB48" => ("RGB", (1, 1), Low(16)),
        "RGBA" if !suffix.is_empty() => ("RGBA", (1, 1), float),
        "Y210" => ("YUYV", (2, 1), High(10)),
        "Y410" => ("UYVA", (1, 1), Fields),
        "RGB10A2" => ("RGBA", (1, 1), Fields),
        "BGR10A2" => ("BGRA", (1, 1), Fields),
        "RGBA64" | "ARGB64" => (&family[..4], (1, 1), Low(16)),
        "RGB" if !suffix.is_empty() => ("RGB", (1, 1), float),
        "RGBP" => ("R G B", (1, 1), if suffix.is_empty() { low } else { float }),
        "BGRP" => ("B G R", (1, 1), low),
        "GBR" => ("G B R", (1, 1), low),
        "GBRA" => ("G B R A", (1, 1), low),
        "RGB" | "BGR" | "RGBA" | "BGRA" | "ARGB" | "ABGR" | "RGBx" | "BGRx" | "VUYA" => {
            (family, (1, 1), low)
        }
        _ => ("Y", (1, 1), Low(family.strip_prefix("GRAY").expect(name).parse().unwrap())),
    };
    Storage { order, chroma, number }
}

impl Number {
    /// The bits that a component takes up, the lowest of them that holds its value, and how many do.
    fn bits(self, name: char) -> (usize, u32, u32) {
        match self {
            Self::Low(bits) => (bits.next_multiple_of(8) as usize, 0, bits),
            Self::High(bits) => (16, 16 - bits, bits),
            Self::Fields if "Ax".contains(name) => (2, 0, 2),
            Self::Fields => (10, 0, 10),
            Self::Half => (16, 0, 16),
            Self::Single => (32, 0, 32),
        }
    }

    fn encode(self, code: f64) -> u64 {
        match self {
            Self::Half => f16::from_f64(code).to_bits().into(),
            Self::Single => (code as f32).to_bits().into(),
            _ => code as u64,
        }
    }

    fn decode(self, bits: u64) -> f64 {
        match self {
            Self::Half => f16::from_bits(bits as u16).into(),
            Self::Single => f32::from_bits(bits as u32).into(),
            _ => bits as f64,
        }
    }
}

/// Where one sample is stored.
struct Slot {
    plane: usize,
    index: usize,
    first_bit: usize,
    bits: u32,
}

impl Picture {
    /// `code` gets a component's name, and a sample's column and row.
    pub(crate) fn from_fn(
        info: VideoInfo,
        mut code: impl FnMut(char, usize, usize) -> f64,
    ) -> Self {
        let Storage { order, chroma, .. } = storage(info.format());
        let plane = |name| {
            let step = if "UV".contains(name) { chroma } else { (1, 1) };
            let (width, height) = (
                (info.width() as usize).div_ceil(step.0),
                (info.height() as usize).div_ceil(step.1),
            );
            let codes = (0..width * height).map(|i| code(name, i % width, i / width)).collect();
            Plane { name, step, width, height, codes }
        };
        Self {
            info,
            planes: "YUVRGBA".chars().filter(|&name| order.contains(name)).map(plane).collect(),
        }
    }

    /// Every code is as likely as any other, legal or not. Floats run a little past black and white.
    pub(crate) fn noise(info: VideoInfo, random: &mut fastrand::Rng) -> Self {
        let number = storage(info.format()).number;
        Self::from_fn(info, |name, _, _| match number {
            Number::Half | Number::Single if name == 'A' => {
                number.decode(number.encode(random.f64()))
            }
            Number::Half | Number::Single => number.decode(number.encode(1.2 * random.f64() - 0.1)),
            _ => random.u32(..1 << number.bits(name).2).into(),
        })
    }

    pub(crate) fn number(&self) -> Number {
        storage(self.info.format()).number
    }

    /// None for floats.
    pub(crate) fn bits(&self, name: char) -> Option<u32> {
        let number = self.number();
        (!matches!(number, Number::Half | Number::Single)).then_some(number.bits(name).2)
    }

    pub(crate) fn plane(&self, name: char) -> Option<&Plane> {
        self.planes.iter().find(|plane| plane.name == name)
    }

    /// Each stored sample, and the bytes that they all take. An odd row of pairs repeats its last luma.
    fn slots(&self) -> (Vec<Slot>, usize) {
        let Storage { order, number, .. } = storage(self.info.format());
        let (mut slots, mut position) = (Vec::new(), 0);
        for group in order.split(' ') {
            let held = self.planes.iter().filter(|plane| group.contains(plane.name));
            let Plane { width, height, .. } = *held.min_by_key(|plane| plane.width).unwrap();
            for (cell, (place, name)) in
                (0..width * height).flat_map(|cell| group.char_indices().map(move |it| (cell, it)))
            {
                let (taken, shift, bits) = number.bits(name);
                if let Some(plane) = self.planes.iter().position(|plane| plane.name == name) {
                    let column = cell % width * group.matches(name).count()
                        + group[..place].matches(name).count();
                    let samples = self.planes[plane].width;
                    let index = cell / width * samples + column.min(samples - 1);
                    slots.push(Slot { plane, index, first_bit: position + shift as usize, bits });
                }
                position += taken;
                // v210 has three samples to a word, and rows of whole 128 bytes.
                if self.info.format() == Format::V210 {
                    let ends_row = place == 3 && cell % width == width - 1;
                    let unit = if ends_row {
                        128 * 8
                    } else if position % 32 == 30 {
                        32
                    } else {
                        1
                    };
                    position = position.next_multiple_of(unit);
                }
            }
        }
        (slots, position / 8)
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let ((slots, len), number) = (self.slots(), self.number());
        let mut bytes = vec![0; len];
        for Slot { plane, index, first_bit, .. } in slots {
            let bits = number.encode(self.planes[plane].codes[index]) << (first_bit % 8);
            bytes[first_bit / 8..]
                .iter_mut()
                .zip(bits.to_le_bytes())
                .for_each(|(byte, ours)| *byte |= ours);
        }
        self.in_byte_order(bytes)
    }

    /// Between the stored order and little-endian, either way.
    fn in_byte_order(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        if self.info.format() == Format::R210 {
            bytes.chunks_mut(4).for_each(<[u8]>::reverse);
        }
        bytes
    }

    /// Fails if a padding bit is set.
    pub(crate) fn from_bytes(info: VideoInfo, bytes: &[u8]) -> Self {
        let mut picture = Self::from_fn(info, |_, _, _| 0.0);
        let (number, ordered) = (picture.number(), picture.in_byte_order(bytes.to_vec()));
        for Slot { plane, index, first_bit, bits } in picture.slots().0 {
            let word = ordered[first_bit / 8..]
                .iter()
                .take(4)
                .rev()
                .fold(0, |high, &byte| high << 8 | u64::from(byte));
            picture.planes[plane].codes[index] =
                number.decode(word >> (first_bit % 8) & ((1 << bits) - 1));
        }
        assert!(picture.to_bytes() == bytes, "{info} has the wrong length or padding");
        picture
    }
}
