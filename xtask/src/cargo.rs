//! Runs Cargo and reads what it built.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::{Cmd, Shell};

/// The messages of one Cargo run.
pub(crate) struct Build(Vec<Value>);

impl Build {
    pub(crate) fn run(cargo: Cmd<'_>) -> Result<Self> {
        eprintln!("$ {cargo}");
        let output = Command::from(cargo.arg("--message-format=json-render-diagnostics"))
            .stderr(Stdio::inherit())
            .output()?;
        ensure!(output.status.success(), "cargo failed");
        let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
        Ok(Self(messages.collect::<Result<_, _>>()?))
    }

    /// The bindings that a `-sys` crate's build script wrote, which must have come by `route`.
    pub(crate) fn bindings(&self, package: &str, route: &str) -> Result<PathBuf> {
        let id = format!("/{package}#");
        let script = self
            .of_kind("build-script-executed")
            .find(|message| message["package_id"].as_str().is_some_and(|it| it.contains(&id)))
            .with_context(|| format!("the build script of {package} did not run"))?;
        let variables = script["env"].as_array().context("no variables in Cargo's message")?;
        ensure!(
            variables.contains(&serde_json::json!(["BINDINGS_ROUTE", route])),
            "{package} did not take the route `{route}`: {variables:?}"
        );
        let out_dir = script["out_dir"].as_str().context("no out_dir in Cargo's message")?;
        Ok(PathBuf::from(out_dir).join("bindings.rs"))
    }

    /// The programs that were built, of the given kind of target: `bin`, `test` or `example`.
    pub(crate) fn executables(&self, kind: &str) -> impl Iterator<Item = (&str, &str)> {
        self.of_kind("compiler-artifact")
            .filter(move |message| message["target"]["kind"][0] == kind)
            .filter(move |message| message["profile"]["test"] == (kind == "test"))
            .filter_map(|message| {
                message["target"]["name"].as_str().zip(message["executable"].as_str())
            })
    }

    /// Copies the licences of each package that came from a registry to a folder of its name in `folder`.
    pub(crate) fn copy_notices(&self, sh: &Shell, folder: &Path) -> Result<()> {
        for package in self.dependencies() {
            let notices = sh.create_dir(folder.join(package.file_name().unwrap_or_default()))?;
            for file in sh.read_dir(package)?.into_iter().filter(|file| file.is_file()) {
                let name = file.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
                if ["LICEN", "COPY", "NOTICE"].iter().any(|start| name.starts_with(start)) {
                    sh.copy_file(file, &notices)?;
                }
            }
        }
        Ok(())
    }

    fn dependencies(&self) -> BTreeSet<&Path> {
        self.of_kind("compiler-artifact")
            .filter(|message| {
                message["package_id"].as_str().is_some_and(|id| !id.starts_with("path+"))
            })
            .filter_map(|message| Path::new(message["manifest_path"].as_str()?).parent())
            .collect()
    }

    fn of_kind(&self, reason: &str) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(move |message| message["reason"] == reason)
    }
}
