//! Ends the process.

use std::io::{self, Write};

/// Decoders that are reading ahead may still be inside the driver, which its own exit handlers would pull down. So
/// none of those is run.
pub(crate) fn exit(status: i32) -> ! {
    let _ = io::stdout().flush();
    // SAFETY: it only ends the process.
    #[cfg(unix)]
    unsafe {
        libc::_exit(status)
    }
    #[cfg(not(unix))]
    std::process::exit(status)
}

/// The error and its causes, as far as one of the library's, whose message covers its own source.
pub(crate) fn causes(
    error: &anyhow::Error,
) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    let ours = error.chain().position(|cause| cause.is::<cuda_video::Error>());
    error.chain().take(ours.map_or(usize::MAX, |place| place + 1))
}

pub(crate) fn report(error: &anyhow::Error) {
    note!("error: {}", causes(error).map(ToString::to_string).collect::<Vec<_>>().join(": "));
}
