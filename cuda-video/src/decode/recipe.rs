//! Chooses and makes a decoder's engine.

use super::engine::Engine;
use super::nvdec::Hardware;
#[cfg(feature = "ffmpeg")]
use super::software::{Setup, Software};
use super::{Backend, Codec, Demuxer};
use crate::demux::colour::Colour;
use crate::demux::headers::jpeg::Framing;
use crate::frame::Supply;
use crate::{Context, Error, ErrorKind, Result, Tags};

/// What a decoder must know of its stream.
#[derive(Clone)]
pub(crate) struct Recipe {
    pub(crate) codec: Codec,
    /// The caller's tags, and the container's where the caller gave none. They override the stream's.
    pub(super) colour: Colour,
    /// The only backend that may be used, if the caller chose one.
    pub(crate) forced: Option<Backend>,
    /// Whether an index has chosen the pictures that are shown, so that no rule of the stream's drops any.
    pub(crate) is_indexed: bool,
    /// How many threads libavcodec uses. Zero means one for each core.
    pub(crate) cpu_threads: usize,
    /// How to tell that a packet is cut off, if the codec is MJPEG.
    pub(super) jpeg_framing: Option<Framing>,
    #[cfg(feature = "ffmpeg")]
    pub(super) setup: Setup,
}

/// What a decoder works with, whatever its stream.
#[derive(Clone)]
pub(crate) struct Resources {
    pub(super) context: Context,
    pub(crate) supply: Supply,
    /// The frames through which libavcodec's pixels are uploaded. They keep their pinned memory, which is slow to
    /// allocate.
    #[cfg_attr(not(feature = "ffmpeg"), expect(dead_code))]
    pub(super) staging: Supply,
    pub(super) low_latency: bool,
    /// NVDEC gets room for pictures of this size, even if the first are smaller.
    pub(crate) least_size: (u32, u32),
}

/// Engines that have been made and are not in use, by [`Backend`].
pub(super) type Spares = [Option<Box<dyn Engine>>; 2];

impl Resources {
    pub(crate) fn new(context: &Context, low_latency: bool) -> Self {
        Self {
            context: context.clone(),
            supply: Supply::new(context),
            staging: Supply::new(context),
            low_latency,
            least_size: (0, 0),
        }
    }
}

impl Recipe {
    pub(crate) fn new(codec: Codec, tags: Tags, forced: Option<Backend>) -> Self {
        Self {
            codec,
            colour: tags.into(),
            forced,
            is_indexed: false,
            cpu_threads: 0,
            jpeg_framing: (codec == Codec::Mjpeg).then(Framing::default),
            #[cfg(feature = "ffmpeg")]
            setup: Setup::default(),
        }
    }

    pub(crate) fn for_track(
        demuxer: &Demuxer,
        tags: Tags,
        forced: Option<Backend>,
    ) -> Result<Self> {
        #[cfg(feature = "ffmpeg")]
        let tags = Tags { field_order: tags.field_order.or(demuxer.field_order), ..tags };
        let plain = Self::new(demuxer.track().codec, tags, forced);
        Ok(Self {
            colour: plain
                .colour
                .or(demuxer.track().colour().with_aspect(demuxer.track().pixel_aspect)),
            jpeg_framing: demuxer.jpeg_framing,
            #[cfg(feature = "ffmpeg")]
            setup: Setup::of(demuxer)?,
            ..plain
        })
    }

    /// Whether an engine that was made by `other` can decode this stream too.
    pub(super) fn can_reuse(&self, other: &Self, backend: Backend) -> bool {
        #[cfg(feature = "ffmpeg")]
        if backend == Backend::Cpu && self.setup != other.setup {
            return false;
        }
        self.codec == other.codec
            && (backend == Backend::Gpu || self.cpu_threads == other.cpu_threads)
    }

    /// Whether the CPU gives the same frames as NVDEC, bit for bit.
    pub(crate) fn is_alike_on_the_cpu(&self) -> bool {
        #[cfg(feature = "ffmpeg")]
        if matches!(self.codec, Codec::H264 | Codec::Hevc | Codec::Vp8 | Codec::Vp9) {
            return super::software::has_decoder(self.codec);
        }
        false
    }

    /// The engine to start with.
    pub(super) fn engine(
        &self,
        resources: &Resources,
        spares: &mut Spares,
    ) -> Result<(Backend, Box<dyn Engine>)> {
        let wanted = self.forced.unwrap_or(Backend::Gpu);
        match self.engine_on(wanted, resources, spares) {
            Ok(engine) => Ok((wanted, engine)),
            Err(refusal) => Ok((Backend::Cpu, self.fallback(wanted, refusal, resources, spares)?)),
        }
    }

    /// The CPU's engine, if it may take over after the `refusal` of `backend`.
    pub(super) fn fallback(
        &self,
        backend: Backend,
        refusal: Error,
        resources: &Resources,
        spares: &mut Spares,
    ) -> Result<Box<dyn Engine>> {
        if backend == Backend::Cpu
            || self.forced.is_some()
            || refusal.kind() != ErrorKind::Unsupported
        {
            return Err(refusal);
        }
        tracing::debug!("decoding on the CPU, as {refusal}");
        self.engine_on(Backend::Cpu, resources, spares).map_err(|error| error.after(&refusal))
    }

    fn engine_on(
        &self,
        backend: Backend,
        resources: &Resources,
        spares: &mut Spares,
    ) -> Result<Box<dyn Engine>> {
        match (spares[backend as usize].take(), backend) {
            (Some(spare), _) => Ok(spare),
            (None, Backend::Gpu) => Ok(Box::new(Hardware::new(resources, self.codec)?)),
            #[cfg(feature = "ffmpeg")]
            (None, Backend::Cpu) => Ok(Box::new(Software::new(resources, self)?)),
            #[cfg(not(feature = "ffmpeg"))]
            (None, Backend::Cpu) => {
                Err(Error::unsupported("to decode on the CPU, build with the `ffmpeg` feature"))
            }
        }
    }
}
