//! Gathers the program, the tests and their scripts into a folder that needs only NVIDIA's driver.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::cargo::Build;
use crate::ffmpeg;

const MAX_BYTES: u64 = 44 << 20;
const NEEDS_RUST: &str = "compile_fail";

pub(crate) fn run(sh: &Shell) -> Result<PathBuf> {
    let packages = ["--package=cuda-sys", "--package=cuda-video", "--package=cuda-video-cli"];
    let ffmpeg = ffmpeg::build(sh)?;
    let targets = ["--bins", "--tests", "--examples"];
    let build = Build::run(ffmpeg.cargo_build(sh).args(packages).args(targets))?;

    let bundle = sh.current_dir().join("target/gpu-bundle");
    sh.remove_path(&bundle)?;
    ffmpeg.install(sh, &bundle, &bundle.join("licences"))?;
    let libraries = sh.read_dir(bundle.join("lib"))?;
    let mut bytes: u64 = libraries.iter().flat_map(|it| it.metadata()).map(|it| it.len()).sum();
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
