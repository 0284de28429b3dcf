//! Commits what the `-sys` crates' own build scripts generate, so both routes share one generator.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::cargo::Build;
use crate::codec_headers;
use crate::generated::Mode;
use crate::wheels::CUDA_13_0;

pub(crate) const PACKAGES: [&str; 2] = ["cuda-sys", "cuda-gl-sys"];

pub(crate) fn run(sh: &Shell, mode: Mode) -> Result<()> {
    let headers = CUDA_13_0.fetch(sh)?.join("include");
    let mut packages = PACKAGES.to_vec();
    let mut cargo = cmd!(sh, "cargo check").env("CUDA_SYS_HEADERS", headers);
    if let Some(headers) = codec_headers::fetch(sh, codec_headers::COMMITTED)? {
        packages.push("cuvid-sys");
        cargo = cargo.env("CUVID_SYS_HEADERS", headers);
    }
    let build = Build::run(cargo.args(packages.iter().map(|name| format!("--package={name}"))))?;
    for package in packages {
        let source = sh.read_file(build.bindings(package, "bindgen")?)?;
        mode.update(sh, &format!("{package}/src/generated.rs"), &source)?;
    }
    Ok(())
}
