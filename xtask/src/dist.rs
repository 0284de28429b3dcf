//! Packs the program for this machine's platform, with FFmpeg's libraries, its shell completions and the licences.

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::cargo::Build;
use crate::ffmpeg;

/// Each shell, and the name that it looks for.
const COMPLETIONS: [(&str, &str); 4] = [
    ("bash", "cuda-video.bash"),
    ("zsh", "_cuda-video"),
    ("fish", "cuda-video.fish"),
    ("powershell", "_cuda-video.ps1"),
];

pub(crate) fn run(sh: &Shell) -> Result<()> {
    let ffmpeg = ffmpeg::build(sh)?;
    let build = Build::run(ffmpeg.cargo_build(sh).arg("--package=cuda-video-cli"))?;
    let (_, program) = build.executables("bin").next().context("no program was built")?;
    let name = format!(
        "cuda-video-{}-{}",
        env!("CARGO_PKG_VERSION"),
        cmd!(sh, "rustc --print=host-tuple").read()?
    );
    let folder = sh.current_dir().join("target/dist").join(&name);
    sh.remove_path(&folder)?;
    sh.create_dir(&folder)?;

    for file in [program, "README.md", "CHANGELOG.md", "LICENSE-MIT", "LICENSE-APACHE"] {
        sh.copy_file(file, &folder)?;
    }
    ffmpeg.install(sh, &folder, &folder.join("third-party/ffmpeg"))?;
    let program = folder.join("cuda-video");
    for (shell, file) in COMPLETIONS {
        sh.write_file(
            folder.join("completions").join(file),
            cmd!(sh, "{program} completions {shell}").output()?.stdout,
        )?;
    }
    build.copy_notices(sh, &folder.join("third-party"))?;
    cmd!(sh, "tar -C target/dist -czf target/dist/{name}.tar.gz {name}").run()?;
    Ok(sh.remove_path(folder)?)
}
