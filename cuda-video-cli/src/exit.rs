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
