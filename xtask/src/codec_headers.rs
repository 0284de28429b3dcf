//! nv-codec-headers, from conda-forge, kept under `target/`.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

/// The committed bindings are generated from it.
pub(crate) const COMMITTED: &str = "12.2.72.0";
/// `cuda-sys-build` trusts none with a later major version.
pub(crate) const NEWEST: &str = "13.0.19.0";

/// Returns the folder that holds `ffnvcodec`, or says why there is none.
pub(crate) fn fetch(sh: &Shell, version: &str) -> Result<Option<PathBuf>> {
    let prefix = sh.current_dir().join(format!("target/nv-codec-headers/{version}"));
    let include = prefix.join("include");
    if !include.exists() {
        if cmd!(sh, "micromamba --version").quiet().read().is_err() {
            eprintln!("cuvid-sys is left out: fetching its headers needs micromamba");
            return Ok(None);
        }
        cmd!(sh, "micromamba create --yes --quiet --no-deps --prefix {prefix} --channel conda-forge ffnvcodec-headers={version}").run()?;
    }
    Ok(Some(include))
}
