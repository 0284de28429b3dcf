//! Gathers the program, the tests and their scripts into a folder that needs only NVIDIA's driver.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::cargo::Build;

const MAX_BYTES: u64 = 30 << 20;
const NEEDS_RUST: &str = "compile_fail";

pub(crate) fn run(sh: &Shell) -> Result<PathBuf> {
    let packages = ["--package=cuda-sys", "--package=cuda-video", "--package=cuda-video-cli"];
    let build =
        Build::run(cmd!(sh, "cargo build --release {packages...} --bins --tests --examples"))?;

    let bundle = sh.current_dir().join("target/gpu-bundle");
    sh.remove_path(&bundle)?;
    let mut bytes = 0;
    for (kind, folder) in [("bin", ""), ("test", "tests"), ("example", "examples")] {
        for (name, executable) in build.executables(kind).filter(|(name, _)| *name != NEEDS_RUST) {
            let mut stripped = sh.create_dir(bundle.join(folder))?.join(name);
            cmd!(sh, "strip -o {stripped} {executable}").quiet().run()?;
            // Each example has its own copy of the kernels, which would take the bundle past its limit.
            if kind == "example" {
                cmd!(sh, "gzip {stripped}").quiet().run()?;
                stripped.set_extension("gz");
            }
            bytes += stripped.metadata()?.len();
        }
    }
    sh.copy_file("ci/gpu-run", bundle.join("run"))?;
    sh.copy_file("ci/gpu-sanitize", bundle.join("sanitize"))?;

    let size = format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20));
    ensure!(bytes < MAX_BYTES, "the bundle is {size}, over its limit of {} MiB", MAX_BYTES >> 20);
    eprintln!("wrote {} ({size})", bundle.display());
    Ok(bundle)
}
