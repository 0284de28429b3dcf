//! Specialises the generic PTX for a pair of formats as it is loaded.
//!
//! A kernel for each pair would be megabytes. Instead each `SPEC_` name in the text is replaced with a
//! number, and the driver's compiler, which caches its output on disk, drops the code that is not needed.

use super::filter::Grid;
use crate::video::Channel;
use crate::{Context, Error, Kernel, Module, Result, Version, VideoInfo};

const OLDEST_GPU: Version = Version { major: 7, minor: 5 };
const PREFIX: &str = "SPEC_";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Program {
    SameSize,
    Scale,
    Recolour,
}

impl Program {
    pub(super) fn ptx(self) -> &'static str {
        match self {
            Self::SameSize => include_str!("../../kernels/same_size.ptx"),
            Self::Scale => include_str!("../../kernels/scale.ptx"),
            Self::Recolour => include_str!("../../kernels/recolour.ptx"),
        }
    }

    fn entry(self) -> &'static str {
        match self {
            Self::SameSize => "cuda_video_same_size",
            Self::Scale => "cuda_video_scale",
            Self::Recolour => "cuda_video_recolour",
        }
    }
}

/// Everything that a kernel is compiled for. No size or coefficient is among it, so changing those
/// compiles nothing.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Specialisation {
    program: Program,
    values: Vec<(String, i32)>,
}

impl Specialisation {
    pub(super) fn new(program: Program, src: &VideoInfo, dst: &VideoInfo) -> Self {
        let mut this = Self { program, values: Vec::new() };
        for (side, info) in [("SRC", src), ("DST", dst)] {
            let format = info.format();
            // The scaling kernel has the siting in its tables.
            let [across, down] = Grid::chroma(info)
                .map(|grid| Grid { centred: grid.centred && program == Program::SameSize, ..grid });
            let bytes = |of: fn(Channel) -> u32| {
                format.channels().enumerate().map(|(index, it)| of(it) << (8 * index)).sum()
            };
            for (name, value) in [
                ("CHANNELS", format.channels().count() as u32),
                ("PLANES", format.planes().len() as u32),
                ("BYTES", format.sample_bytes() as u32),
                ("FLOAT", format.is_float().into()),
                ("STEPS", bytes(|it| it.step as u32)),
                ("OFFSETS", bytes(|it| it.offset as u32)),
                ("SHIFTS", bytes(|it| it.shift)),
                ("DEPTHS", bytes(|it| it.depth)),
                ("SUB_X", across.step.ilog2()),
                ("CENTRED_X", across.centred.into()),
                ("SUB_Y", down.step.ilog2()),
                ("CENTRED_Y", down.centred.into()),
            ] {
                this.set(&format!("{side}_{name}"), value.cast_signed());
            }
        }
        this
    }

    pub(super) fn set(&mut self, name: &str, value: i32) {
        self.values.push((name.to_owned(), value));
    }

    pub(super) fn load(&self, context: &Context) -> Result<Kernel> {
        let capability = context.device().compute_capability()?;
        if capability < OLDEST_GPU {
            return Err(Error::unsupported(format!(
                "conversion needs compute capability {OLDEST_GPU} (Turing) or later, and this GPU has {capability}"
            )));
        }
        let text = self.text().expect("the plan gives a value to every name in the PTX");
        Module::from_ptx(context, &text)?.kernel(self.program.entry())
    }

    /// The first line lists the values, for a reader of the driver's log or of a profile.
    fn text(&self) -> Option<String> {
        let listed: String =
            self.values.iter().map(|(name, value)| format!(" {PREFIX}{name}={value}")).collect();
        let mut pieces = self.program.ptx().split(PREFIX);
        let mut text = format!("//{listed}\n{}", pieces.next()?);
        for piece in pieces {
            let (name, rest) = piece.split_at(piece.find(';')?);
            text += &self.values.iter().find(|(known, _)| known == name)?.1.to_string();
            text += rest;
        }
        Some(text)
    }
}
