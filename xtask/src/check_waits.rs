//! Shows that the random programs can fail. In a copy of the workspace, each kind of wait is made to depend
//! on `CUDA_VIDEO_WITHOUT` not naming it. With `CUDA_VIDEO_TEST_DEVICE=gpu` they run on the GPU. The program
//! stays as `target/waits/suite`, for a GPU machine that has no Rust.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::cargo::Build;

const SWITCH: &str = "CUDA_VIDEO_WITHOUT";
const TEST: &str = "programs::random_programs_give_their_sequential_results";

/// A name, a file under `cuda-video/src/`, the code that waits, and the same with `KEPT` as a switch.
/// They are applied in this order.
const WAITS: [[&str; 4]; 15] = [
    [
        "read-after-write",
        "frame/fences.rs",
        "|_| !has_waited",
        "|_| !has_waited && (KEPT || access == Access::Write)",
    ],
    [
        "write-after-write",
        "frame/fences.rs",
        "|_| !has_waited",
        "|_| !has_waited && (KEPT || access == Access::Read)",
    ],
    [
        "write-after-read",
        "frame/fences.rs",
        "self.reads.iter().try_for_each(",
        "self.reads.iter().filter(|_| KEPT).try_for_each(",
    ],
    [
        "write-after-earlier-reads",
        "frame/fences.rs",
        "self.reads.iter().filter(",
        "self.reads.iter().rev().take(if KEPT { usize::MAX } else { 1 }).filter(",
    ],
    [
        "map-after-download",
        "frame/storage.rs",
        "Some((fence, Direction::Download)) = copy",
        "Some((fence, Direction::Download)) = copy.filter(|_| KEPT)",
    ],
    [
        "refill-after-copy",
        "frame/storage.rs",
        "Some((fence, _)) = &state.copy",
        "Some((fence, _)) = state.copy.as_ref().filter(|_| KEPT)",
    ],
    [
        "release-after-use",
        "frame/fences.rs",
        "self.all().for_each(",
        "self.all().filter(|_| KEPT).for_each(",
    ],
    [
        "ordered-free-after-use",
        "frame/storage.rs",
        "state.fences.hold_back(&queue, Access::Write)?;",
        "if KEPT { state.fences.hold_back(&queue, Access::Write)?; }",
    ],
    ["ordered-free-after-copy", "frame/storage.rs", "copy.wait()?;", "if KEPT { copy.wait()?; }"],
    [
        "use-after-ordered-allocation",
        "frame/storage.rs",
        "fences.add(&allocated, Access::Write);",
        "if KEPT { fences.add(&allocated, Access::Write); }",
    ],
    [
        "overlap-after-write",
        "frame/fences.rs",
        "|write| write.precedes(horizon)",
        "|write| !KEPT || write.precedes(horizon)",
    ],
    [
        "overlap-after-read",
        "frame/fences.rs",
        "|read| read.precedes(horizon)",
        "|read| !KEPT || read.precedes(horizon)",
    ],
    [
        "overlap-on-wrapped-memory",
        "frame/fences.rs",
        "self.write.as_ref().is_some_and(",
        "self.write.as_ref().map_or(!KEPT, ",
    ],
    [
        "overlap-after-release",
        "frame/storage.rs",
        "queue.interrupt();",
        "if KEPT { queue.interrupt(); }",
    ],
    [
        "end-in-order",
        "program/table.rs",
        "template.specialise(choices)",
        r#"template.specialise(choices).replace("griddepcontrol.wait;", if KEPT { "griddepcontrol.wait;" } else { "" })"#,
    ],
];

/// The random programs need only so many of those. The rest are left to the sequences.
const NEEDED_BY_PROGRAMS: usize = 12;

/// The waits that one sequence is written for, which must then fail too.
const SEQUENCES: [[&str; 2]; 6] = [
    ["overlap-after-write", "overlap::a_launch_does_not_overlap_the_write_of_its_source"],
    ["overlap-after-write", "overlap::a_launch_does_not_overlap_a_write_of_its_destination"],
    ["overlap-after-write", "overlap::a_conflict_is_seen_past_a_launch_that_overlaps"],
    ["overlap-after-read", "overlap::a_launch_does_not_overlap_a_read_of_its_destination"],
    [
        "overlap-on-wrapped-memory",
        "overlap::a_launch_does_not_overlap_the_work_from_before_its_memory_was_wrapped",
    ],
    [
        "overlap-after-release",
        "overlap::a_launch_does_not_overlap_the_work_on_memory_that_was_released_on_its_stream",
    ],
];

/// The emulator runs no PTX, so this one fails only on a GPU.
const SEQUENCE_ON_GPU: [&str; 2] =
    ["end-in-order", "overlap::a_launch_that_overlaps_does_not_end_first"];

pub(crate) fn run(sh: &Shell) -> Result<()> {
    let (target, output) = (sh.current_dir().join("target"), sh.create_dir("target/waits")?);
    let (copy, program) = (output.join("workspace"), output.join("suite"));
    let listed = cmd!(sh, "git ls-files --cached --others --exclude-standard").read()?;
    // A deleted file may still be listed.
    let mut files: BTreeMap<_, _> =
        listed.lines().filter_map(|file| Some((file, sh.read_binary_file(file).ok()?))).collect();
    for [name, file, wait, switched] in WAITS {
        let path = format!("cuda-video/src/{file}");
        let bytes = files.get_mut(&*path).with_context(|| format!("there is no {path}"))?;
        let (code, kept) = (
            str::from_utf8(bytes)?,
            format!("std::env::var({SWITCH:?}).as_deref().ne(&Ok({name:?}))"),
        );
        ensure!(code.matches(wait).count() == 1, "{path} does not hold `{wait}` exactly once");
        *bytes = code.replace(wait, &switched.replace("KEPT", &kept)).into_bytes();
    }
    // Another version keeps what is built of the copy apart from the real crates.
    let (version, manifest) =
        (concat!("\nversion = \"", env!("CARGO_PKG_VERSION")), sh.read_file("Cargo.toml")?);
    ensure!(manifest.contains(version), "Cargo.toml states no version");
    files.insert("Cargo.toml", manifest.replace(version, &format!("{version}+waits")).into_bytes());
    // A module that has moved since the last run would be found twice.
    let earlier = output.join("files");
    for gone in
        sh.read_file(&earlier).unwrap_or_default().lines().filter(|it| !files.contains_key(it))
    {
        sh.remove_path(copy.join(gone))?;
    }
    sh.write_file(earlier, &listed)?;
    for (file, bytes) in files {
        // A file that is left alone is not built again.
        if sh.read_binary_file(copy.join(file)).ok().as_ref() != Some(&bytes) {
            sh.write_file(copy.join(file), bytes)?;
        }
    }

    let _dir = sh.push_dir(&copy);
    // With the whole workspace's features, the dependencies are those that the tests have built.
    // The `dev` profile skips optimising, which would take longer than these few tests.
    let build = Build::run(cmd!(
        sh,
        "cargo test --quiet --no-run --profile=dev --workspace --test=suite --target-dir={target}"
    ))?;
    let (_, built) = build.executables("test").next().context("no test was built")?;
    cmd!(sh, "strip -o {program} {built}").quiet().run()?;
    let passes_without = |name, test| -> Result<bool> {
        Ok(cmd!(sh, "{program} --exact {test}")
            .env(SWITCH, name)
            .ignore_status()
            .output()?
            .status
            .success())
    };
    ensure!(passes_without("nothing", TEST)?, "the programs fail even with every wait");
    for [name, ..] in &WAITS[..NEEDED_BY_PROGRAMS] {
        ensure!(!passes_without(name, TEST)?, "the programs pass without the {name} wait");
        eprintln!("without the {name} wait, the programs fail");
    }
    let is_on_gpu = sh.var("CUDA_VIDEO_TEST_DEVICE").is_ok_and(|it| it == "gpu");
    for [name, test] in SEQUENCES.into_iter().chain(is_on_gpu.then_some(SEQUENCE_ON_GPU)) {
        ensure!(!passes_without(name, test)?, "{test} passes without the {name} wait");
        eprintln!("without the {name} wait, {test} fails");
    }
    Ok(())
}
