//! The packages of headers, and the user's say in which are read.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

/// A package of headers.
#[derive(Clone, Copy, Debug, Default)]
pub enum Sdk {
    /// The CUDA toolkit, 12.0 or later.
    #[default]
    Cuda,
    /// FFmpeg's nv-codec-headers, 11.1 or later.
    NvCodec,
}

/// Where the bindings are to come from.
pub(crate) enum Choice {
    Committed,
    /// The folder of headers that the user named in an environment variable.
    Named {
        variable: &'static str,
        include: PathBuf,
    },
    /// Installed headers, if any can be used.
    #[cfg(feature = "bindgen")]
    Search,
}

impl Sdk {
    pub(crate) fn choice(self) -> Choice {
        let name = match self {
            Self::Cuda => "CUDA_SYS_HEADERS",
            Self::NvCodec => "CUVID_SYS_HEADERS",
        };
        match variable(name) {
            Some(value) if value != "none" => {
                Choice::Named { variable: name, include: value.into() }
            }
            #[cfg(feature = "bindgen")]
            None if variable("DOCS_RS").is_none() => Choice::Search,
            _ => Choice::Committed,
        }
    }
}

/// Reads an environment variable, and has Cargo build again when it changes.
pub(crate) fn variable(name: &str) -> Option<OsString> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var_os(name)
}
