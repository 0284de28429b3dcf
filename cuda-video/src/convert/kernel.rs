//! Specialises the generic PTX for a pair of formats as it is loaded.
//!
//! A kernel for each pair would be megabytes. Instead each `SPEC_` name in the text is replaced with a
//! number, and the driver compiles what is left, and caches that on disk.

use std::sync::LazyLock;

use super::ptx::Template;
use super::{same_size, scale};
use crate::video::Channel;
use crate::{Context, Error, Format, Kernel, Module, Result, Version};

const OLDEST_GPU: Version = Version { major: 7, minor: 5 };

pub(super) const SAME_SIZE_PTX: &str = include_str!("../../kernels/same_size.ptx");
pub(super) const SCALE_PTX: &str = include_str!("../../kernels/scale.ptx");
static SAME_SIZE: LazyLock<Template<'_>> = LazyLock::new(|| Template::new(SAME_SIZE_PTX));
static SCALE: LazyLock<Template<'_>> = LazyLock::new(|| Template::new(SCALE_PTX));

/// Everything that a kernel is compiled for. No size or coefficient is among it, so changing those
/// compiles nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Specialisation {
    pub(super) formats: [Format; 2],
    pub(super) choices: Choices,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Choices {
    SameSize(same_size::Choices),
    Scale(scale::Choices),
}

impl Specialisation {
    pub(super) fn load(&self, context: &Context) -> Result<Kernel> {
        let capability = context.device().compute_capability()?;
        if capability < OLDEST_GPU {
            return Err(Error::unsupported(format!(
                "conversion needs compute capability {OLDEST_GPU} (Turing) or later, and this GPU has {capability}"
            )));
        }
        let (template, entry, chosen) = match self.choices {
            Choices::SameSize(choices) => (&SAME_SIZE, "cuda_video_same_size", choices.values()),
            Choices::Scale(choices) => (&SCALE, "cuda_video_scale", choices.values()),
        };
        let formats = ["SRC", "DST"].into_iter().zip(self.formats).flat_map(|(side, format)| {
            values_of(format).map(|(name, value)| (format!("{side}_{name}"), value.cast_signed()))
        });
        let values: Vec<_> = formats
            .chain(chosen.into_iter().map(|(name, value)| (name.to_owned(), value)))
            .collect();
        let text = template.specialise(&values).expect("every name in the PTX has a value");
        Module::from_ptx(context, &text)?.kernel(entry)
    }
}

fn values_of(format: Format) -> [(&'static str, u32); 10] {
    let bytes = |of: fn(Channel) -> u32| {
        format.channels().enumerate().map(|(index, it)| of(it) << (8 * index)).sum()
    };
    [
        ("CHANNELS", format.channels().count() as u32),
        ("PLANES", format.planes().len() as u32),
        ("BYTES", format.sample_bytes() as u32),
        ("FLOAT", format.is_float().into()),
        ("STEPS", bytes(|it| it.step as u32)),
        ("OFFSETS", bytes(|it| it.offset as u32)),
        ("SHIFTS", bytes(|it| it.shift)),
        ("DEPTHS", bytes(|it| it.depth)),
        ("SUB_X", format.subsampling().0.ilog2()),
        ("SUB_Y", format.subsampling().1.ilog2()),
    ]
}
