//! The one routine that both writes a generated file and checks it.

use anyhow::{Result, ensure};
use xshell::Shell;

#[derive(Clone, Copy, clap::Args)]
pub(crate) struct Mode {
    /// Write nothing, and fail if a committed file is stale
    #[arg(long)]
    check: bool,
}

impl Mode {
    pub(crate) fn update(self, sh: &Shell, path: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        if sh.read_binary_file(path).is_ok_and(|committed| committed == contents.as_ref()) {
            eprintln!("{path} is up to date");
            return Ok(());
        }
        ensure!(!self.check, "{path} is stale: run this command again without --check");
        sh.write_file(path, contents)?;
        eprintln!("wrote {path}");
        Ok(())
    }
}
