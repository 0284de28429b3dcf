//! The table of kernels. Each is a folder of `kernels/`, and a row here.

use std::marker::PhantomData;
use std::sync::OnceLock;

use super::abi;
use super::specialiser::Template;
use crate::driver::{Context, Version};
use crate::error::{Error, Result};
use crate::launch::{Kernel, Module};

/// A kernel that is compiled for choices `C` and launched with a parameter `P`.
pub(crate) struct Program<C, P> {
    pub(super) entry: &'static str,
    ptx: &'static str,
    oldest_gpu: Version,
    template: OnceLock<Template<'static>>,
    types: PhantomData<fn(C, P)>,
}

macro_rules! programs {
    ($($name:ident: $folder:literal, $choices:ident, $parameter:ident, from $major:literal, $minor:literal;)*) => {
        $(pub(crate) static $name: Program<abi::$choices, abi::$parameter> = Program {
            entry: concat!("cuda_video_", $folder),
            ptx: include_str!(concat!("../../kernels/", $folder, "/kernel.ptx")),
            oldest_gpu: Version { major: $major, minor: $minor },
            template: OnceLock::new(),
            types: PhantomData,
        };)*

        /// The same kernels, which the build script has compiled for the host.
        #[cfg(feature = "emulator")]
        pub(crate) static EMULATED: &[&cuda_emu::Kernel] = &[$({
            unsafe extern "C" {
                #[link_name = concat!("emulated_cuda_video_", $folder)]
                safe static $name: cuda_emu::Kernel;
            }
            &$name
        }),*];
    };
}

// The name, the folder, the types of its choices and parameter, and the oldest compute capability.
programs! {
    SAME_SIZE: "same_size", SameSizeChoices, SameSizeParameter, from 7, 5;
    SCALE: "scale", ScaleChoices, ScaleParameter, from 7, 5;
    SHAPES: "shapes", ShapesChoices, ShapesParameter, from 7, 5;
    V210: "v210", V210Choices, V210Parameter, from 7, 5;
    DEINTERLACE: "deinterlace", DeinterlaceChoices, DeinterlaceParameter, from 7, 5;
}

impl<C, P> Program<C, P> {
    /// Specialises the PTX for `choices`, the 32-bit words of a `C`, and has the driver compile and load it.
    pub(super) fn load(&self, context: &Context, choices: &[i32]) -> Result<Kernel> {
        let (capability, oldest) = (context.device().compute_capability()?, self.oldest_gpu);
        if capability < oldest {
            return Err(Error::unsupported(format!(
                "this needs compute capability {oldest} or later, and the GPU has {capability}"
            )));
        }
        let template = self.template.get_or_init(|| Template::new(self.ptx));
        let kernel =
            Module::from_ptx(context, &template.specialise(choices))?.kernel(self.entry)?;
        kernel.allow_shared_memory(kernel.max_shared_memory()?).map(|()| kernel)
    }
}
