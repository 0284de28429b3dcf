//! Loading NVDEC, and asking what the GPU can decode.

use std::sync::OnceLock;

use cuvid_sys::{CUVID_LIBRARY, CUVIDDECODECAPS, CuvidApi, cudaVideoChromaFormat, cudaVideoCodec};

use crate::demux::Codec;
use crate::sync::Mutex;
use crate::{Context, Error, Result};

/// The key of the cache of limits: a device's ordinal, a codec, a chroma format and a bit depth.
type Question = (u32, Codec, cudaVideoChromaFormat, u32);

/// NVDEC's functions, and a context of the driver that they belong to.
#[derive(Clone)]
pub(super) struct Nvdec {
    pub(super) api: &'static CuvidApi,
    pub(super) context: Context,
}

impl Nvdec {
    pub(super) fn load(context: &Context) -> Result<Self> {
        static API: OnceLock<CuvidApi> = OnceLock::new();
        let api = match API.get() {
            Some(api) => api,
            None => {
                // SAFETY: the library of that name is NVIDIA's.
                let api = unsafe { CuvidApi::open(CUVID_LIBRARY) }.map_err(|error| {
                    Error::unsupported(format!(
                        "decoding needs NVDEC, a part of NVIDIA's driver: {error}. Install it; in \
                         a container, put `video` in NVIDIA_DRIVER_CAPABILITIES"
                    ))
                })?;
                API.get_or_init(|| api)
            }
        };
        if !context.driver().is_system() {
            return Err(Error::unsupported("decoding needs NVDEC, which is not emulated"));
        }
        Ok(Self { api, context: context.clone() })
    }

    /// The GPU's limits for `codec` in 8-bit 4:2:0.
    pub(super) fn usual_limits(&self, codec: Codec) -> Result<CUVIDDECODECAPS> {
        self.limits(codec, cudaVideoChromaFormat::cudaVideoChromaFormat_420, 8, &codec.to_string())
    }

    /// The GPU's limits for a kind of video. Fails if the GPU cannot decode that kind, which the error calls `what`.
    pub(super) fn limits(
        &self,
        codec: Codec,
        chroma: cudaVideoChromaFormat,
        depth: u32,
        what: &str,
    ) -> Result<CUVIDDECODECAPS> {
        // Asking takes some milliseconds, in which other threads' decoders stand still.
        static KNOWN: Mutex<Vec<(Question, CUVIDDECODECAPS)>> = Mutex::new(Vec::new());

        let (question, mut known) =
            ((self.context.device().ordinal(), codec, chroma, depth), KNOWN.lock());
        let limits = match known.iter().find(|it| it.0 == question) {
            Some(&(_, limits)) => limits,
            None => {
                let mut limits = CUVIDDECODECAPS {
                    eCodecType: self.raw_codec(codec)?,
                    eChromaFormat: chroma,
                    nBitDepthMinus8: depth - 8,
                    ..Default::default()
                };
                // SAFETY: the call only fills in the struct.
                self.context.make_room_for(|| unsafe {
                    cuvid!(self.context.enter()?, self.api, cuvidGetDecoderCaps(&mut limits))
                })?;
                known.push((question, limits));
                limits
            }
        };
        if limits.bIsSupported == 0 { Err(self.cannot_decode(what)) } else { Ok(limits) }
    }

    pub(super) fn raw_codec(&self, codec: Codec) -> Result<cudaVideoCodec> {
        Ok(match codec {
            Codec::H264 => cudaVideoCodec::cudaVideoCodec_H264,
            Codec::Hevc => cudaVideoCodec::cudaVideoCodec_HEVC,
            Codec::Vp8 => cudaVideoCodec::cudaVideoCodec_VP8,
            Codec::Vp9 => cudaVideoCodec::cudaVideoCodec_VP9,
            Codec::Av1 => cudaVideoCodec::cudaVideoCodec_AV1,
            Codec::Mpeg1 => cudaVideoCodec::cudaVideoCodec_MPEG1,
            Codec::Mpeg2 => cudaVideoCodec::cudaVideoCodec_MPEG2,
            Codec::Mpeg4 => cudaVideoCodec::cudaVideoCodec_MPEG4,
            Codec::Vc1 => cudaVideoCodec::cudaVideoCodec_VC1,
            Codec::Mjpeg => cudaVideoCodec::cudaVideoCodec_JPEG,
            Codec::Other(name) => return Err(self.cannot_decode(name)),
        })
    }

    pub(super) fn cannot_decode(&self, what: &str) -> Error {
        match self.context.device().name() {
            Ok(name) => Error::unsupported(format!("the {name} cannot decode {what}")),
            Err(error) => error,
        }
    }
}
