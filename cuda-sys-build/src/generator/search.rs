//! Finds installed headers, and tells their version.

use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use crate::sdk::variable;
use crate::{Result, Sdk};

struct Facts {
    /// The headers that a folder must hold, so that all the crates that use this SDK settle on the same folder. The
    /// first header defines the version.
    core_headers: &'static [&'static str],
    version_macro: &'static str,
    /// The versions that are known to work. `cargo xtask check-bindings` builds against the newest of these.
    tested: RangeInclusive<u32>,
}

impl Sdk {
    fn facts(self) -> Facts {
        match self {
            Self::Cuda => Facts {
                core_headers: &["cuda.h", "cudaTypedefs.h", "nvrtc.h"],
                version_macro: "CUDA_VERSION",
                tested: 12_000..=13_050,
            },
            Self::NvCodec => Facts {
                core_headers: &["ffnvcodec/dynlink_cuviddec.h"],
                version_macro: "NVDECAPI_MAJOR_VERSION",
                tested: 11..=13,
            },
        }
    }

    /// The first installed folder of headers, unless it is newer than any that was tested: its bindings
    /// might not compile, or might break the code that uses them.
    pub(crate) fn search(self) -> Option<PathBuf> {
        let (version, include) = self
            .candidates()
            .find_map(|include| Some((self.version_in(&include).ok()?, include)))?;
        self.facts().tested.contains(&version).then_some(include)
    }

    /// The version of the headers in `include`. Fails if the folder lacks the headers, or they are too old.
    pub(super) fn version_in(self, include: &Path) -> Result<u32> {
        let Facts { core_headers, version_macro: name, tested } = self.facts();
        if let Some(missing) = core_headers.iter().find(|name| !include.join(name).is_file()) {
            return Err(format!("it holds no {missing}").into());
        }
        // A toolkit that is upgraded in place keeps its path.
        let header = include.join(core_headers[0]);
        println!("cargo::rerun-if-changed={}", header.display());
        let version: u32 = fs::read_to_string(header)?
            .lines()
            .find_map(|line| line.strip_prefix("#define ")?.strip_prefix(name)?.trim().parse().ok())
            .ok_or_else(|| format!("its {} does not define {name}", core_headers[0]))?;
        if version < *tested.start() {
            return Err(format!("its {name} is {version}, below {}", tested.start()).into());
        }
        Ok(version)
    }

    fn candidates(self) -> Box<dyn Iterator<Item = PathBuf>> {
        match self {
            Self::Cuda => {
                let roots = ["CUDA_PATH", "CUDA_HOME"].into_iter().filter_map(variable);
                let usual = ["/usr/local/cuda/include", "/opt/cuda/include", "/usr/include"];
                let named = roots.map(|root| Path::new(&root).join("include"));
                Box::new(
                    named
                        .chain(cuda_packages().flat_map(folders_of))
                        .chain(usual.map(PathBuf::from)),
                )
            }
            Self::NvCodec => {
                let usual = ["/usr/local/include", "/usr/include"].map(PathBuf::from);
                Box::new(folders_of("ffnvcodec".to_owned()).into_iter().chain(usual))
            }
        }
    }
}

/// NVIDIA's packages put the version in the name (`cuda-12.4.pc`); distributions do not.
fn cuda_packages() -> impl Iterator<Item = String> {
    let versioned = [13, 12]
        .into_iter()
        .flat_map(|major| (0..10).rev().map(move |minor| format!("cuda-{major}.{minor}")));
    ["cuda".to_owned()].into_iter().chain(versioned)
}

fn folders_of(package: String) -> Vec<PathBuf> {
    let found = pkg_config::Config::new().cargo_metadata(false).env_metadata(true).probe(&package);
    found.map(|library| library.include_paths).unwrap_or_default()
}
