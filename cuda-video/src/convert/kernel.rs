//! Specialises the generic PTX for a pair of formats as it is loaded.
//!
//! A kernel for each pair would be megabytes. Instead each `SPEC_` name in the text is replaced with a
//! number, and the driver compiles what is left, and caches that on disk.

use std::sync::OnceLock;

use super::ptx::Template;
use super::{job, same_size, scale, scale_bytes};
use crate::video::Channel;
use crate::{Context, Error, Format, Kernel, Module, Result, Version};

const OLDEST_GPU: Version = Version { major: 7, minor: 5 };

/// Each kernel's name and PTX.
pub(super) const PROGRAMS: [(&str, &str); 3] = [
    ("cuda_video_same_size", include_str!("../../kernels/same_size.ptx")),
    ("cuda_video_scale", include_str!("../../kernels/scale.ptx")),
    ("cuda_video_scale_bytes", include_str!("../../kernels/scale_bytes.ptx")),
];
static TEMPLATES: [OnceLock<Template<'_>>; 3] = [const { OnceLock::new() }; 3];

/// Everything that a kernel is compiled for. No size or coefficient is among it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Specialisation {
    pub(super) formats: [Format; 2],
    pub(super) choices: Choices,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Choices {
    SameSize(same_size::Choices),
    Scale(scale::Choices),
    ScaleBytes(job::Choices),
}

impl Specialisation {
    pub(super) fn load(&self, context: &Context) -> Result<Kernel> {
        let capability = context.device().compute_capability()?;
        if capability < OLDEST_GPU {
            return Err(Error::unsupported(format!(
                "conversion needs compute capability {OLDEST_GPU} (Turing) or later, and this GPU has {capability}"
            )));
        }
        let (program, chosen) = match self.choices {
            Choices::SameSize(choices) => (0, choices.values()),
            Choices::Scale(choices) => (1, choices.values()),
            Choices::ScaleBytes(choices) => (2, scale_bytes::values(choices)),
        };
        let (entry, ptx) = PROGRAMS[program];
        let template = TEMPLATES[program].get_or_init(|| Template::new(ptx));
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
