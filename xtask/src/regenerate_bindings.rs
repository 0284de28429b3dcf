//! Commits what the `-sys` crates' own build scripts generate, so both routes share one generator.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::cargo::Build;
use crate::generated::Mode;
use crate::wheels::CUDA_12_0;

pub(crate) const PACKAGES: [&str; 2] = ["cuda-sys", "cuda-gl-sys"];

pub(crate) fn run(sh: &Shell, mode: Mode) -> Result<()> {
    let headers = CUDA_12_0.fetch(sh)?.join("include");
    let packages = PACKAGES.map(|name| format!("--package={name}"));
    let build = Build::run(cmd!(sh, "cargo check {packages...}").env("CUDA_SYS_HEADERS", headers))?;
    for package in PACKAGES {
        let source = sh.read_file(build.bindings(package, "bindgen")?)?;
        mode.update(sh, &format!("{package}/src/generated.rs"), &source)?;
    }
    Ok(())
}
