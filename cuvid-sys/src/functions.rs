//! The functions of NVDEC that are loaded.

use crate::bindings::*;

/// The name by which the system's loader finds NVDEC.
pub const CUVID_LIBRARY: &str = if cfg!(windows) { "nvcuvid.dll" } else { "libnvcuvid.so.1" };

cuda_sys::function_table! {
    /// NVDEC's parser and decoder.
    pub struct CuvidApi;

    required {
        cuvidGetDecoderCaps: tcuvidGetDecoderCaps,

        cuvidCreateVideoParser: tcuvidCreateVideoParser,
        cuvidParseVideoData: tcuvidParseVideoData,
        cuvidDestroyVideoParser: tcuvidDestroyVideoParser,

        cuvidCreateDecoder: tcuvidCreateDecoder,
        cuvidReconfigureDecoder: tcuvidReconfigureDecoder,
        cuvidDecodePicture: tcuvidDecodePicture,
        cuvidGetDecodeStatus: tcuvidGetDecodeStatus,
        cuvidMapVideoFrame64: tcuvidMapVideoFrame64,
        cuvidUnmapVideoFrame64: tcuvidUnmapVideoFrame64,
        cuvidDestroyDecoder: tcuvidDestroyDecoder,
    }

    optional {}
}
