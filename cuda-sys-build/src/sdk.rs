//! Finds the headers.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::Result;

/// A package of headers.
#[derive(Clone, Copy, Debug, Default)]
pub enum Sdk {
    /// The CUDA toolkit, 12.0 or later.
    #[default]
    Cuda,
    /// FFmpeg's nv-codec-headers, 11.1 or later.
    NvCodec,
}

struct Facts {
    /// Names the folder that holds the headers, or is `none` to take the committed bindings.
    variable: &'static str,
    /// Every folder must hold these, so that all the crates that use it settle on the same one. The
    /// first has the version.
    core_headers: &'static [&'static str],
    version_macro: &'static str,
    oldest_version: u32,
}

impl Sdk {
    fn facts(self) -> Facts {
        match self {
            Self::Cuda => Facts {
                variable: "CUDA_SYS_HEADERS",
                core_headers: &["cuda.h", "cudaTypedefs.h", "nvrtc.h"],
                version_macro: "CUDA_VERSION",
                oldest_version: 12_000,
            },
            Self::NvCodec => Facts {
                variable: "CUVID_SYS_HEADERS",
                core_headers: &["ffnvcodec/dynlink_cuviddec.h"],
                version_macro: "NVDECAPI_MAJOR_VERSION",
                oldest_version: 11,
            },
        }
    }

    /// Returns the first folder on which `generate` succeeds. One that the user named must work; one
    /// that was merely found is passed over.
    pub(crate) fn first_usable<T>(
        self,
        headers: &[&str],
        generate: impl Fn(&Path) -> Result<T>,
    ) -> Result<Option<(PathBuf, T)>> {
        let facts = self.facts();
        let attempt = |include: PathBuf| -> Result<_> {
            facts.check(&include, headers)?;
            generate(&include).map(|output| (include, output))
        };
        match variable(facts.variable) {
            Some(value) if value == "none" => Ok(None),
            Some(value) => attempt(PathBuf::from(&value)).map(Some).map_err(|why| {
                format!("{}={} cannot be used: {why}", facts.variable, value.display()).into()
            }),
            None if variable("DOCS_RS").is_some() => Ok(None),
            None => Ok(self.candidates().find_map(|include| attempt(include).ok())),
        }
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

impl Facts {
    fn check(&self, include: &Path, headers: &[&str]) -> Result<()> {
        let mut needed = self.core_headers.iter().chain(headers);
        if let Some(missing) = needed.find(|name| !include.join(name).is_file()) {
            return Err(format!("it holds no {missing}").into());
        }
        let (header, name, oldest) =
            (self.core_headers[0], self.version_macro, self.oldest_version);
        let version: u32 = fs::read_to_string(include.join(header))?
            .lines()
            .find_map(|line| line.strip_prefix("#define ")?.strip_prefix(name)?.trim().parse().ok())
            .ok_or_else(|| format!("its {header} does not define {name}"))?;
        if version < oldest {
            return Err(format!("its {name} is {version}, below {oldest}").into());
        }
        Ok(())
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

fn variable(name: &str) -> Option<OsString> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var_os(name)
}
