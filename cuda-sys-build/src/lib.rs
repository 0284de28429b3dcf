//! The build script that the `-sys` crates share: bindgen over the headers where they can
//! be used, and the committed output of the same generator where they cannot.

#[cfg(feature = "bindgen")]
mod generator;
mod sdk;

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs, process};

use sdk::Choice;
pub use sdk::Sdk;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const COMMITTED: &str = "src/generated.rs";

/// What one `-sys` crate binds.
#[derive(Debug, Default)]
pub struct Bindings {
    /// Where the headers come from.
    pub sdk: Sdk,
    /// The headers whose every type and constant is bound.
    pub headers: &'static [&'static str],
    /// A header that they need, and that another crate binds.
    pub foreign_header: Option<&'static str>,
    /// A folder of the crate's own headers, which is searched first.
    pub own_headers: Option<&'static str>,
    /// The function tables to generate.
    pub tables: &'static [Table],
}

/// A struct with a field and a method for each function of one library.
#[derive(Debug)]
pub struct Table {
    /// The struct's name.
    pub name: &'static str,
    /// The struct's documentation.
    pub doc: &'static str,
    /// Where its functions are declared.
    pub functions: Functions,
    /// The exports without which the table does not load, separated by white space. The others' fields
    /// are `Option`s, so a change to this list breaks users' code.
    pub required: &'static str,
    /// The status that a method returns when the library lacks its export.
    pub absent: &'static str,
}

/// How the headers declare a library's functions.
#[derive(Debug)]
pub enum Functions {
    /// As `PFN_*` types, whose names hold the version of CUDA that brought each.
    Typedefs,
    /// As prototypes, which say nothing of versions.
    Prototypes {
        /// What each function's name starts with.
        prefix: &'static str,
        /// Each `CUDA_VERSION`, with the functions that it brought, separated by white space.
        history: &'static [(u32, &'static str)],
    },
}

impl Bindings {
    /// Writes `$OUT_DIR/bindings.rs`, and sets `BINDINGS_ROUTE` to `bindgen` or `committed` for the
    /// compiler. Ends the process with a message if the headers named by the user cannot be used.
    pub fn build(&self) {
        if let Err(error) = self.try_build() {
            eprintln!("error: {error}");
            process::exit(1);
        }
    }

    fn try_build(&self) -> Result<()> {
        for path in [COMMITTED].into_iter().chain(self.own_headers) {
            println!("cargo::rerun-if-changed={path}");
        }
        let generated = match self.sdk.choice() {
            Choice::Committed => None,
            Choice::Named { variable, include } => {
                Some(self.generate(&include).map_err(|why| {
                    format!("{variable}={} cannot be used: {why}", include.display())
                })?)
            }
            // Headers that were merely found must never fail the build.
            #[cfg(feature = "bindgen")]
            Choice::Search => self.sdk.search().and_then(|include| self.generate(&include).ok()),
        };
        let (route, source) = match generated {
            Some(source) => ("bindgen", source),
            None => ("committed", fs::read_to_string(COMMITTED)?),
        };
        println!("cargo::rustc-env=BINDINGS_ROUTE={route}");
        Ok(fs::write(out_dir()?.join("bindings.rs"), source)?)
    }

    #[cfg(not(feature = "bindgen"))]
    fn generate(&self, _: &std::path::Path) -> Result<String> {
        Err("the `bindgen` feature is off".into())
    }
}

fn out_dir() -> Result<PathBuf> {
    Ok(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?.into())
}
