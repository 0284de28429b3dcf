//! Writes a function table, as a call of `cuda_sys::api!` with two or three lines for each function.

use std::collections::BTreeSet;
use std::fmt::Write;

use quote::ToTokens;

use super::functions::{Function, Since};
use crate::{Result, Table};

impl Table {
    pub(super) fn write(&self, functions: &[Function]) -> Result<String> {
        let mut unseen: BTreeSet<_> = self.required.split_whitespace().collect();
        let (mut required, mut optional) = (String::new(), String::new());
        for function in functions {
            let is_required = unseen.remove(function.export.as_str());
            write_function(if is_required { &mut required } else { &mut optional }, function)?;
        }
        if let Some(missing) = unseen.first() {
            return Err(format!("it does not declare {missing}").into());
        }
        let Self { name, doc, absent, .. } = self;
        Ok(format!(
            "api! {{\n    /// {doc}\n    pub struct {name};\n    absent = {absent};\n    \
             required {{\n{required}    }}\n    optional {{\n{optional}    }}\n}}\n"
        ))
    }
}

fn write_function(out: &mut String, function: &Function) -> Result<()> {
    let Function { export, parameters, output, since, is_deprecated, .. } = function;
    let (version, caveat) = match since {
        Since::Exactly(version) => (version, ""),
        Since::AtLatest(version) => (version, " or earlier"),
    };
    writeln!(out, "        /// Since CUDA {}.{}{caveat}.", version / 1000, version % 1000 / 10)?;
    if *is_deprecated {
        writeln!(out, "        #[deprecated = \"NVIDIA has deprecated it\"]")?;
    }
    let parameters: Vec<_> =
        parameters.iter().map(|(name, ty)| format!("{name}: {}", source_of(ty))).collect();
    let (parameters, output) = (parameters.join(", "), source_of(output));
    Ok(writeln!(out, "        {export}({parameters}) {output}, since {version};")?)
}

/// Tokens print with a space between every two.
fn source_of(tokens: &impl ToTokens) -> String {
    let spaced = tokens.to_token_stream().to_string();
    spaced.replace(":: core :: ffi :: ", "::core::ffi::").replace("* ", "*")
}
