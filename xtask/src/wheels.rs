//! NVIDIA's headers and NVRTC, from its Python wheels, pinned by hash and kept under `target/`.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

/// One CUDA release's runtime and NVRTC wheels for x86-64 Linux.
pub(crate) struct Release {
    pub(crate) version: &'static str,
    /// In the syntax of pip's requirements files.
    requirements: &'static str,
    /// The folders inside the wheels that hold `include` and `lib`.
    roots: &'static [&'static str],
}

/// The oldest supported release, from which every committed file is generated.
pub(crate) const CUDA_12_0: Release = Release {
    version: "12.0",
    requirements: "\
        nvidia-cuda-runtime-cu12==12.0.146 \
        --hash=sha256:18c038592af387684812fa712642aa9a26c12da80acb488b6709f7cced147f71\n\
        nvidia-cuda-nvrtc-cu12==12.0.140 \
        --hash=sha256:8e94e991d85c422de4da87bdc7472fdc1364367bd4aace7000b559cd33122071\n",
    roots: &["nvidia/cuda_runtime", "nvidia/cuda_nvrtc"],
};

pub(crate) const CUDA_13_0: Release = Release {
    version: "13.0",
    requirements: "\
        nvidia-cuda-runtime==13.0.96 \
        --hash=sha256:7f82250d7782aa23b6cfe765ecc7db554bd3c2870c43f3d1821f1d18aebf0548\n\
        nvidia-cuda-nvrtc==13.0.88 \
        --hash=sha256:ad9b6d2ead2435f11cbb6868809d2adeeee302e9bb94bcf0539c7a40d80e8575\n",
    roots: &["nvidia/cu13"],
};

impl Release {
    /// Returns a folder laid out as a toolkit is, with `include` and `lib`.
    pub(crate) fn fetch(&self, sh: &Shell) -> Result<PathBuf> {
        let toolkit = sh.current_dir().join("target/cuda").join(self.version);
        if toolkit.exists() {
            return Ok(toolkit);
        }
        eprintln!("downloading the headers and NVRTC of CUDA {}", self.version);
        let work = toolkit.with_file_name(format!("{}.partial", self.version));
        sh.remove_path(&work)?;
        let _dir = sh.push_dir(sh.create_dir(&work)?);
        sh.write_file("requirements.txt", self.requirements)?;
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
