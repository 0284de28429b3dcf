//! Builds the Python package's wheel, which carries FFmpeg's libraries.

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::cargo::Build;
use crate::ffmpeg;

const MAX_BYTES: u64 = 20_000_000;
const TOOLS: [&str; 2] = ["maturin==1.9.*", "patchelf==0.17.*"];

pub(crate) fn run(sh: &Shell) -> Result<()> {
    let (ffmpeg, target) = (ffmpeg::build(sh)?, sh.current_dir().join("target"));
    let (tools, dist) = (target.join("wheel-tools"), sh.create_dir(target.join("dist"))?);
    if !tools.exists() {
        cmd!(sh, "python3 -m pip install --quiet --target {tools} {TOOLS...}").run()?;
    }
    let wheels = || -> Result<Vec<_>> {
        let files = sh.read_dir(&dist)?.into_iter();
        Ok(files.filter(|it| it.extension() == Some("whl".as_ref())).collect())
    };
    wheels()?.iter().try_for_each(|old| sh.remove_path(old))?;

    // The package takes in whatever is in its folder.
    let licences = sh.current_dir().join("cuda-video-py/python/cuda_video/licences");
    ffmpeg.copy_licences(sh, &licences.join("ffmpeg"))?;
    let check = cmd!(
        sh,
        "cargo check --locked --package=cuda-video-py --no-default-features --features=ffmpeg"
    );
    Build::run(check.env("FFMPEG_DIR", ffmpeg.folder()))?.copy_notices(sh, &licences)?;
    // maturin copies the libraries in under names of their own, so they can be loaded beside another FFmpeg.
    let built =
        cmd!(sh, "{tools}/bin/maturin build --release --strip --features=ffmpeg --out {dist}")
            .env("PATH", format!("{}/bin:{}", tools.display(), sh.var("PATH")?))
            .env("FFMPEG_DIR", ffmpeg.folder())
            .env("LD_LIBRARY_PATH", ffmpeg.folder().join("lib"))
            .run();
    sh.remove_path(licences)?;
    built?;

    let wheel = wheels()?.pop().context("maturin wrote no wheel")?;
    let bytes = wheel.metadata()?.len();
    ensure!(bytes < MAX_BYTES, "the wheel has {bytes} bytes, over its limit of {MAX_BYTES}");
    eprintln!("wrote {} ({:.1} MB)", wheel.display(), bytes as f64 / 1e6);
    Ok(())
}
