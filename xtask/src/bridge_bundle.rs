//! Gathers the GStreamer bridge's tests and the integrations into a folder for a GPU machine with no Rust.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::cargo::Build;

pub(crate) fn run(sh: &Shell) -> Result<()> {
    let cargo = || cmd!(sh, "cargo build --release --target-dir=target");
    let gstreamer = Build::run(cargo().args([
        "--package=cuda-video-gst",
        "--lib",
        "--test=bridge",
        "--examples",
    ]))?;
    let integrations = Build::run(cargo().arg("--manifest-path=integrations/Cargo.toml"))?;

    let bundle = sh.current_dir().join("target/bridge-bundle");
    sh.remove_path(&bundle)?;
    sh.create_dir(bundle.join("plugins"))?;
    let programs = gstreamer.executables("test").chain(gstreamer.executables("example"));
    let plugin = [("plugins/libcuda_video_gst.so", "target/release/libcuda_video_gst.so")];
    for (name, built) in programs.chain(integrations.executables("bin")).chain(plugin) {
        let stripped = bundle.join(name);
        cmd!(sh, "strip -o {stripped} {built}").quiet().run()?;
    }
    sh.copy_file("ci/gpu-run-bridges", bundle.join("run"))?;
    eprintln!("wrote {}", bundle.display());
    Ok(())
}
