//! `cuda_video._native`: handles to the library's objects. The package's Python files give them their public form.
//!
//! Nothing here works or waits with the GIL, and the library's threads take it only to call a user's file object.

mod array;
mod cameras;
mod conversion;
mod convert;
mod device;
mod error;
mod loader;
mod source;
mod video;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        array::Array, cameras::Cameras, convert::convert, convert::input_stream, device::shut_down,
        loader::Epoch, loader::Loader, video::Video,
    };

    /// What FFmpeg would print, we report as exceptions.
    #[pymodule_init]
    fn silence_ffmpeg(_module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        // SAFETY: it sets a number.
        #[cfg(feature = "ffmpeg")]
        unsafe {
            ffmpeg_sys_next::av_log_set_level(ffmpeg_sys_next::AV_LOG_QUIET);
        }
        Ok(())
    }
}
