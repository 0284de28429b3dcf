//! Checks that the bindings leave out no name of the headers, going by the C preprocessor alone.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

const HEADERS: &str = "#include <cuda.h>\n#include <nvrtc.h>\n#include <cudaGL.h>\n";

/// `bindings` is the source that the two `-sys` crates generated from the headers in `include`.
pub(crate) fn require_complete(sh: &Shell, include: &Path, bindings: &str) -> Result<()> {
    let bound: BTreeSet<_> = words(bindings).collect();
    for mode in ["-UCUDA_API_PER_THREAD_DEFAULT_STREAM", "-DCUDA_API_PER_THREAD_DEFAULT_STREAM=1"] {
        let source = cmd!(sh, "cc -E -dD -P {mode} -I{include} -Icuda-gl-sys/include -x c -");
        let source = source.quiet().stdin(HEADERS).read()?;
        let names: BTreeSet<_> = source.lines().flat_map(names_in).collect();
        ensure!(names.contains("nvrtcVersion") && names.contains("CU_STREAM_LEGACY"));
        let missing: Vec<_> = names.difference(&bound).filter(|name| !is_exempt(name)).collect();
        ensure!(missing.is_empty(), "the bindings of {} lack {missing:?}", include.display());
    }
    Ok(())
}

/// CUDA's functions, types, enums' members and constants in a line of the preprocessor's output.
fn names_in(line: &str) -> impl Iterator<Item = &str> {
    let code = match line.split_whitespace().collect::<Vec<_>>()[..] {
        // A macro in lower case is another name for a function, and one with no body is a guard.
        ["#define", name, _, ..] if !name.starts_with("cu") => name,
        _ if line.starts_with('#') => "",
        _ => line,
    };
    words(code).filter(|word| ["cu", "CU", "nvrtc", "NVRTC"].iter().any(|it| word.starts_with(it)))
}

fn is_exempt(name: &str) -> bool {
    // The mode that was asked for, an inline wrapper of an export, a parameter that its `PFN_*` type
    // names otherwise, and structs inside a union, whose names in Rust start with the union's.
    ["CUDA_API_PER_THREAD_DEFAULT_STREAM", "cuGetProcAddress_v2_ptsz", "cudaVersion"]
        .contains(&name)
        || name.starts_with("CUstreamMemOp")
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
}
