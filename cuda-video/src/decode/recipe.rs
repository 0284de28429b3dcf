//! Chooses and makes a decoder's engine.

use super::engine::Engine;
use super::nvdec::Hardware;
#[cfg(feature = "ffmpeg")]
use super::software::{Setup, Software};
use super::{Backend, Codec, DecoderOptions};
use crate::{Context, Error, ErrorKind, Result};

/// What an engine is made from.
pub(super) struct Recipe {
    pub(super) context: Context,
    pub(super) codec: Codec,
    pub(super) options: DecoderOptions,
    /// The only one that may be used.
    pub(super) forced: Option<Backend>,
    #[cfg(feature = "ffmpeg")]
    pub(super) setup: Setup,
}

impl Recipe {
    pub(super) fn new(
        context: &Context,
        codec: Codec,
        options: DecoderOptions,
        forced: Option<Backend>,
    ) -> Self {
        Self {
            context: context.clone(),
            codec,
            options,
            forced,
            #[cfg(feature = "ffmpeg")]
            setup: Setup::default(),
        }
    }

    pub(super) fn engine(&self, backend: Backend) -> Result<Box<dyn Engine>> {
        let Self { context, codec, options: DecoderOptions { low_latency, .. }, .. } = self;
        match backend {
            Backend::Gpu => Ok(Box::new(Hardware::new(context, *codec, *low_latency)?)),
            #[cfg(feature = "ffmpeg")]
            Backend::Cpu => {
                Ok(Box::new(Software::new(context, *codec, *low_latency, &self.setup)?))
            }
            #[cfg(not(feature = "ffmpeg"))]
            Backend::Cpu => {
                Err(Error::unsupported("to decode on the CPU, build with the `ffmpeg` feature"))
            }
        }
    }

    /// The CPU's engine, if it may take over after the `refusal` of `backend`.
    pub(super) fn fallback(&self, backend: Backend, refusal: Error) -> Result<Box<dyn Engine>> {
        if backend == Backend::Cpu
            || self.forced.is_some()
            || refusal.kind() != ErrorKind::Unsupported
        {
            return Err(refusal);
        }
        tracing::debug!("decoding on the CPU, as {refusal}");
        self.engine(Backend::Cpu)
            .map_err(|error| Error::new(error.kind(), format!("{refusal}; {error}")))
    }
}
