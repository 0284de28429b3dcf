//! Exchanges [`cuda_video`]'s frames with GStreamer's buffers of `memory:CUDAMemory`, with no copy, and
//! provides the `cudavideoconvertscale` element.
//!
//! It opens GStreamer's CUDA library, 1.24 or later, when that is first needed.
//!
//! ```no_run
//! use cuda_video::{Context, Converter, Frame};
//! use cuda_video_gst::{CudaContext, CudaStream};
//! use gst::prelude::*;
//!
//! # fn run(pipeline: gst::Pipeline, sample: gst::Sample, mut preview: Frame) -> anyhow::Result<()> {
//! let gpu = Context::primary(0)?;
//! let cuda = CudaContext::new(&gpu)?;
//! pipeline.set_context(&cuda.to_gst_context());
//! let (stream, converter) = (CudaStream::new(&cuda)?, Converter::new(&gpu));
//!
//! // For each sample from an appsink:
//! let info = cuda_video_gst::info_from_caps(sample.caps().unwrap())?;
//! let frame = cuda.import(sample.buffer_owned().unwrap(), info)?;
//! converter.convert(&stream, &frame, &mut preview)?;
//! let for_an_appsrc = stream.export(preview)?;
//! # Ok(())
//! # }
//! ```

mod caps;
mod context;
mod element;
mod exchange;
mod export;
mod import;
mod library;
mod pool;
mod stream;

pub use caps::{caps_from_info, info_from_caps};
pub use context::CudaContext;
pub use exchange::ElementContext;
pub use export::BufferAllocator;
pub use import::is_cuda_memory;
pub use pool::CudaBufferPool;
pub use stream::CudaStream;

use cuda_video::{Error, ErrorKind};

/// The caps feature of buffers in CUDA memory.
#[doc(alias = "GST_CAPS_FEATURE_MEMORY_CUDA_MEMORY")]
pub const CAPS_FEATURE: &str = "memory:CUDAMemory";

/// The type of their memory, and the name of its allocator.
#[doc(alias = "GST_CUDA_MEMORY_TYPE_NAME")]
pub const MEMORY_TYPE: &str = "gst.cuda.memory";

/// The type of the [`gst::Context`] through which a pipeline shares a CUDA context.
#[doc(alias = "GST_CUDA_CONTEXT_TYPE")]
pub const CONTEXT_TYPE: &str = "gst.cuda.context";

/// Makes `cudavideoconvertscale` known to this process, for a program that does not install the plugin.
///
/// # Errors
///
/// If GStreamer refuses to register the element.
pub fn register() -> Result<(), gst::glib::BoolError> {
    element::register(None)
}

#[allow(missing_docs, unreachable_pub, clippy::undocumented_unsafe_blocks)]
mod plugin {
    fn start(plugin: &gst::Plugin) -> Result<(), gst::glib::BoolError> {
        crate::element::register(Some(plugin))
    }

    gst::plugin_define!(
        cuda_video_gst,
        env!("CARGO_PKG_DESCRIPTION"),
        start,
        env!("CARGO_PKG_VERSION"),
        "MIT/X11",
        env!("CARGO_PKG_NAME"),
        env!("CARGO_PKG_NAME"),
        env!("CARGO_PKG_NAME")
    );
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}

fn unsupported(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unsupported, message)
}

/// The error for a failed call of GStreamer's, which gives no reason.
fn refused(action: &str) -> Error {
    Error::new(
        ErrorKind::Other,
        format!("GStreamer could not {action}; GST_DEBUG=cuda*:2 says why"),
    )
}
