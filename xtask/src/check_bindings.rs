//! Builds the workspace by each route to its bindings, and by each way of finding the headers.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xshell::{Cmd, Shell, cmd};

use crate::cargo::Build;
use crate::regenerate_bindings::PACKAGES;
use crate::wheels::{self, CUDA_12_0, CUDA_13_0, NEWEST};
use crate::{codec_headers, coverage};

const EVERYTHING: &[&str] = &["--workspace", "--all-targets"];
const BINDINGS: &[&str] = &["--package=cuda-sys", "--package=cuda-gl-sys"];

pub(crate) fn run(sh: &Shell) -> Result<()> {
    for release in [CUDA_12_0, CUDA_13_0, NEWEST] {
        eprintln!("CUDA {}, found through CUDA_PATH", release.version);
        let toolkit = release.fetch(sh)?;
        let bindings = build(sh, check(sh, EVERYTHING).env("CUDA_PATH", &toolkit), "bindgen")?;
        coverage::require_complete(sh, &toolkit.join("include"), &bindings)?;
        check_layout(sh, "cuda-sys").env("CUDA_SYS_HEADERS", toolkit.join("include")).run()?;
    }
    wheels::mention_a_newer_release(sh)?;
    let toolkit = NEWEST.fetch(sh)?;
    for version in [codec_headers::COMMITTED, codec_headers::NEWEST] {
        if let Some(headers) = codec_headers::fetch(sh, version)? {
            check_layout(sh, "cuvid-sys")
                .env("CUDA_SYS_HEADERS", toolkit.join("include"))
                .env("CUVID_SYS_HEADERS", &headers)
                .run()?;
            let library = ["--package=cuda-video", "--features=decode"];
            check(sh, &library).env("CUVID_SYS_HEADERS", headers).run()?;
        }
    }

    eprintln!("a toolkit found through pkg-config");
    let package = format!(
        "Name: cuda\nDescription:\nVersion: 0\nCflags: -I\"{}/include\"\n",
        toolkit.display()
    );
    let packages = toolkit.join("pkgconfig");
    sh.write_file(packages.join(format!("cuda-{}.pc", NEWEST.version)), package)?;
    build(sh, check(sh, BINDINGS).env("PKG_CONFIG_PATH", packages), "bindgen")?;

    eprintln!("a toolkit that is newer than any tested, found and then named");
    let future = next_release(sh, &toolkit)?;
    build(sh, check(sh, BINDINGS).env("CUDA_PATH", &future), "committed")?;
    build(sh, check(sh, BINDINGS).env("CUDA_SYS_HEADERS", future.join("include")), "bindgen")?;

    eprintln!("headers but no libclang");
    let no_libclang = check(sh, BINDINGS).env("LIBCLANG_PATH", toolkit.join("include"));
    build(sh, no_libclang.env("CUDA_PATH", &toolkit), "committed")?;

    eprintln!("a wrong CUDA_SYS_HEADERS");
    let refusal = check(sh, BINDINGS).env("CUDA_SYS_HEADERS", &toolkit);
    let refusal = refusal.ignore_status().read_stderr()?;
    ensure!(refusal.contains("cannot be used: it holds no cuda.h"), "not refused:\n{refusal}");

    eprintln!("headers, with bindgen turned off");
    let off = check(sh, BINDINGS).arg("--no-default-features");
    build(sh, off.env("CUDA_PATH", &toolkit), "committed")?;
    let users = ["--package=cuda-video-cli", "--package=cuda-video-gst"];
    let tree = cmd!(sh, "cargo tree {users...} --no-default-features --edges=no-dev").read()?;
    ensure!(tree.contains("cuda-sys-build") && !tree.contains("bindgen"), "{tree}");

    eprintln!("no headers");
    let none = check(sh, EVERYTHING).env("CUDA_SYS_HEADERS", "none");
    build(sh, none.env("CUVID_SYS_HEADERS", "none"), "committed").map(drop)
}

/// `cargo check`, with none of the caller's own choice of toolkit.
fn check<'a>(sh: &'a Shell, scope: &[&str]) -> Cmd<'a> {
    let cargo = cmd!(sh, "cargo check {scope...}");
    ["CUDA_SYS_HEADERS", "CUDA_PATH", "CUDA_HOME"].iter().fold(cargo, Cmd::env_remove)
}

fn check_layout<'a>(sh: &'a Shell, package: &str) -> Cmd<'a> {
    cmd!(sh, "cargo test --package={package} --features=layout-check --test=layout")
}

/// Returns the source of both crates' bindings, which must have come by `route`.
fn build(sh: &Shell, cargo: Cmd<'_>, route: &str) -> Result<String> {
    let build = Build::run(cargo)?;
    PACKAGES.iter().map(|package| Ok(sh.read_file(build.bindings(package, route)?)?)).collect()
}

/// A copy of the toolkit's headers that claims the next minor version.
fn next_release(sh: &Shell, toolkit: &Path) -> Result<PathBuf> {
    let next = toolkit.with_file_name("next");
    let include = sh.create_dir(next.join("include"))?;
    for header in sh.read_dir(toolkit.join("include"))? {
        sh.copy_file(header, &include)?;
    }
    let (major, minor) = NEWEST.version.split_once('.').unwrap_or_default();
    let version = 1000 * major.parse::<u32>()? + 10 * minor.parse::<u32>()?;
    let [old, new] = [version, version + 10].map(|it| format!("#define CUDA_VERSION {it}"));
    let header = include.join("cuda.h");
    sh.write_file(&header, sh.read_file(&header)?.replace(&old, &new))?;
    Ok(next)
}
