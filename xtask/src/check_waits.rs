//! Shows that the random programs can fail: in a copy of the workspace, each kind of wait is taken out
//! in turn. With `CUDA_VIDEO_TEST_DEVICE=gpu` they run on the GPU. The programs that are built stay in
//! `target/waits/`, for a GPU machine that has no Rust.

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::cargo::Build;

const TEST: &str = "programs::random_programs_give_their_sequential_results";

/// A name, a file under `cuda-video/src/frame/`, the code that waits, and what replaces it.
const WAITS: [[&str; 4]; 10] = [
    [
        "read-after-write",
        "fences.rs",
        "|_| !has_waited",
        "|_| !has_waited && access == Access::Write",
    ],
    [
        "write-after-write",
        "fences.rs",
        "|_| !has_waited",
        "|_| !has_waited && access == Access::Read",
    ],
    [
        "write-after-read",
        "fences.rs",
        "self.reads.iter().try_for_each(",
        "self.reads.iter().take(0).try_for_each(",
    ],
    [
        "write-after-earlier-reads",
        "fences.rs",
        "self.reads.iter().try_for_each(",
        "self.reads.iter().rev().take(1).try_for_each(",
    ],
    [
        "map-after-download",
        "storage.rs",
        "Some((fence, Direction::Download)) = copy",
        "Some((fence, _)) = copy.filter(|_| false)",
    ],
    [
        "refill-after-copy",
        "storage.rs",
        "Some((fence, _)) = &state.copy",
        "Some((fence, _)) = state.copy.as_ref().filter(|_| false)",
    ],
    ["release-after-use", "fences.rs", "self.all().for_each(", "self.all().take(0).for_each("],
    ["ordered-free-after-use", "storage.rs", "state.fences.hold_back(&queue, Access::Write)?;", ""],
    ["ordered-free-after-copy", "storage.rs", "copy.wait()?;", "let _ = copy;"],
    [
        "use-after-ordered-allocation",
        "storage.rs",
        "fences.add(&allocated, Access::Write);",
        "let _ = (allocated, &mut fences);",
    ],
];

pub(crate) fn run(sh: &Shell) -> Result<()> {
    let output = sh.create_dir("target/waits")?;
    let copy = output.join("workspace");
    for file in cmd!(sh, "git ls-files --cached --others --exclude-standard").read()?.lines() {
        // A file that is left alone is not built again.
        if let Ok(contents) = sh.read_binary_file(file)
            && sh.read_binary_file(copy.join(file)).ok().as_ref() != Some(&contents)
        {
            sh.write_file(copy.join(file), contents)?;
        }
    }

    let _dir = sh.push_dir(&copy);
    let passes = |name: &str| -> Result<bool> {
        let build =
            Build::run(cmd!(sh, "cargo test --quiet --no-run --package=cuda-video --test=suite"))?;
        let (_, built) = build.executables("test").next().context("no test was built")?;
        let program = output.join(name);
        cmd!(sh, "strip -o {program} {built}").quiet().run()?;
        Ok(cmd!(sh, "{program} --exact {TEST}").ignore_status().output()?.status.success())
    };
    ensure!(passes("every-wait")?, "the programs fail even with every wait");
    for [name, file, wait, replacement] in WAITS {
        let path = format!("cuda-video/src/frame/{file}");
        let original = sh.read_file(&path)?;
        ensure!(original.matches(wait).count() == 1, "{path} does not hold `{wait}` exactly once");
        sh.write_file(&path, original.replace(wait, replacement))?;
        ensure!(!passes(&format!("no-{name}"))?, "the programs pass without the {name} wait");
        sh.write_file(&path, original)?;
        eprintln!("without the {name} wait, the programs fail");
    }
    Ok(())
}
