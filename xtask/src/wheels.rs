//! NVIDIA's headers, NVRTC and `ptxas`, from its Python wheels, pinned by hash and kept under `target/`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Shell, cmd};

/// One CUDA release's runtime and NVRTC wheels for x86-64 Linux.
pub(crate) struct Release {
    pub(crate) version: &'static str,
    /// The wheels, in the syntax of pip's requirements files.
    requirements: &'static str,
    /// The folders inside the wheels that hold `include` and `lib`.
    roots: &'static [&'static str],
}

/// The oldest supported release, whose NVRTC compiles the committed PTX.
pub(crate) const CUDA_12_0: Release = Release {
    version: "12.0",
    requirements: "\
        nvidia-cuda-runtime-cu12==12.0.146 \
        --hash=sha256:18c038592af387684812fa712642aa9a26c12da80acb488b6709f7cced147f71\n\
        nvidia-cuda-nvrtc-cu12==12.0.140 \
        --hash=sha256:8e94e991d85c422de4da87bdc7472fdc1364367bd4aace7000b559cd33122071\n",
    roots: &["nvidia/cuda_runtime", "nvidia/cuda_nvrtc"],
};

/// The release that the committed bindings are generated from.
pub(crate) const CUDA_13_0: Release = Release {
    version: "13.0",
    requirements: "\
        nvidia-cuda-runtime==13.0.96 \
        --hash=sha256:7f82250d7782aa23b6cfe765ecc7db554bd3c2870c43f3d1821f1d18aebf0548\n\
        nvidia-cuda-nvrtc==13.0.88 \
        --hash=sha256:ad9b6d2ead2435f11cbb6868809d2adeeee302e9bb94bcf0539c7a40d80e8575\n",
    roots: &["nvidia/cu13"],
};

/// The newest that the wheels offer. `cuda-sys-build` trusts no toolkit beyond it.
pub(crate) const NEWEST: Release = Release {
    version: "13.5",
    requirements: "\
        nvidia-cuda-runtime==13.5.76 \
        --hash=sha256:9b23c3a1cfd00e47ab730c5f74c5ae75521feb803bf4e65b7870e8b6bbff5f13\n\
        nvidia-cuda-nvrtc==13.5.79 \
        --hash=sha256:6aa9dc4ff34175ec50027965859672e10adeab03aecf8b1cf67ca37b2764b313\n",
    roots: &["nvidia/cu13"],
};

/// Says so if the wheels have moved on from [`NEWEST`]. That is no failure: users' builds still work.
pub(crate) fn mention_a_newer_release(sh: &Shell) -> Result<()> {
    let listing = cmd!(sh, "python3 -m pip index versions nvidia-cuda-runtime");
    let listing = listing.quiet().ignore_stderr().ignore_status().read()?;
    if let Some(latest) = listing.lines().next()
        && !latest.contains(&format!("({}.", NEWEST.version))
    {
        eprintln!("note: {latest} is out; CONTRIBUTING.md says how to take it up");
    }
    Ok(())
}

impl Release {
    /// Returns a folder laid out as a toolkit is, with `include` and `lib`.
    pub(crate) fn fetch(&self, sh: &Shell) -> Result<PathBuf> {
        let toolkit = sh.current_dir().join("target/cuda").join(self.version);
        if toolkit.exists() {
            return Ok(toolkit);
        }
        eprintln!("downloading the headers and NVRTC of CUDA {}", self.version);
        let work = unpack(sh, &toolkit, self.requirements)?;
        let _dir = sh.push_dir(&work);
        for folder in ["include", "lib"] {
            let merged = sh.create_dir(format!("toolkit/{folder}"))?;
            for root in self.roots {
                for file in sh.read_dir(format!("unpacked/{root}/{folder}"))? {
                    if file.is_file() {
                        sh.copy_file(file, &merged)?;
                    }
                }
            }
        }
        std::fs::rename(work.join("toolkit"), &toolkit)?;
        sh.remove_path(&work)?;
        Ok(toolkit)
    }
}

/// Returns the path of CUDA 13.0's assembler, which knows every GPU that we support.
pub(crate) fn fetch_ptxas(sh: &Shell) -> Result<PathBuf> {
    const REQUIREMENT: &str = "nvidia-cuda-nvcc==13.0.88 \
        --hash=sha256:56fe502eb77625a12f25172caa3cdddb4e4c8ba2c8c17dba44b164761b380f03\n";
    let program = sh.current_dir().join("target/cuda/ptxas-13.0");
    if !program.exists() {
        eprintln!("downloading ptxas");
        let work = unpack(sh, &program, REQUIREMENT)?;
        let unpacked = work.join("unpacked/nvidia/cu13/bin/ptxas");
        cmd!(sh, "chmod +x {unpacked}").quiet().run()?;
        std::fs::rename(unpacked, &program)?;
        sh.remove_path(&work)?;
    }
    Ok(program)
}

/// Downloads wheels into a new folder beside `target`, unpacks them in its `unpacked`, and returns it.
fn unpack(sh: &Shell, target: &Path, requirements: &str) -> Result<PathBuf> {
    let work = PathBuf::from(format!("{}.partial", target.display()));
    sh.remove_path(&work)?;
    let _dir = sh.push_dir(sh.create_dir(&work)?);
    sh.write_file("requirements.txt", requirements)?;
    cmd!(sh, "python3 -m pip download --quiet --no-deps --only-binary=:all: --require-hashes")
        .args(
            ["manylinux1", "manylinux2010", "manylinux2014"]
                .map(|tag| format!("--platform={tag}_x86_64")),
        )
        .args(["--dest=wheels", "--requirement=requirements.txt"])
        .run()?;
    for wheel in sh.read_dir("wheels")? {
        cmd!(sh, "python3 -m zipfile --extract {wheel} unpacked").quiet().run()?;
    }
    Ok(work)
}
