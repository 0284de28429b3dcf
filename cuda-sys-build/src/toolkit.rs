//! Finds the CUDA toolkit's headers.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::Result;

/// Names the folder that holds the headers, or is `none` to take the committed bindings.
const EXPLICIT: &str = "CUDA_SYS_HEADERS";
const OLDEST_VERSION: u32 = 12_000;
/// Every folder must hold these, so that all the `-sys` crates settle on the same toolkit.
const CORE_HEADERS: [&str; 3] = ["cuda.h", "cudaTypedefs.h", "nvrtc.h"];

pub(crate) struct Toolkit {
    pub(crate) include: PathBuf,
}

impl Toolkit {
    fn open(include: PathBuf, headers: &[&str]) -> Result<Self> {
        let mut needed = CORE_HEADERS.iter().chain(headers);
        if let Some(missing) = needed.find(|name| !include.join(name).is_file()) {
            return Err(format!("it holds no {missing}").into());
        }
        let version: u32 = fs::read_to_string(include.join("cuda.h"))?
            .lines()
            .find_map(|line| line.strip_prefix("#define CUDA_VERSION")?.trim().parse().ok())
            .ok_or("its cuda.h does not define CUDA_VERSION")?;
        if version < OLDEST_VERSION {
            return Err(format!("its CUDA_VERSION is {version}, below {OLDEST_VERSION}").into());
        }
        Ok(Self { include })
    }
}

/// Returns the first toolkit on which `generate` succeeds. A folder that the user named must work;
/// one that was merely found is passed over.
pub(crate) fn first_usable<T>(
    headers: &[&str],
    generate: impl Fn(&Toolkit) -> Result<T>,
) -> Result<Option<(Toolkit, T)>> {
    let attempt = |include| -> Result<_> {
        let toolkit = Toolkit::open(include, headers)?;
        let output = generate(&toolkit)?;
        Ok((toolkit, output))
    };
    match variable(EXPLICIT) {
        Some(value) if value == "none" => Ok(None),
        Some(value) => attempt(PathBuf::from(&value))
            .map(Some)
            .map_err(|why| format!("{EXPLICIT}={} cannot be used: {why}", value.display()).into()),
        None if variable("DOCS_RS").is_some() => Ok(None),
        None => Ok(candidates().find_map(|include| attempt(include).ok())),
    }
}

fn candidates() -> impl Iterator<Item = PathBuf> {
    let roots = ["CUDA_PATH", "CUDA_HOME"].into_iter().filter_map(variable);
    let usual = ["/usr/local/cuda/include", "/opt/cuda/include", "/usr/include"];
    roots
        .map(|root| Path::new(&root).join("include"))
        .chain(pkg_config_folders())
        .chain(usual.map(PathBuf::from))
}

/// NVIDIA's packages put the version in the name (`cuda-12.4.pc`); distributions do not.
fn pkg_config_folders() -> impl Iterator<Item = PathBuf> {
    let versioned = [13, 12]
        .into_iter()
        .flat_map(|major| (0..10).rev().map(move |minor| format!("cuda-{major}.{minor}")));
    ["cuda".to_owned()].into_iter().chain(versioned).flat_map(|name| {
        let found = pkg_config::Config::new().cargo_metadata(false).env_metadata(true).probe(&name);
        found.map(|library| library.include_paths).unwrap_or_default()
    })
}

fn variable(name: &str) -> Option<OsString> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var_os(name)
}
