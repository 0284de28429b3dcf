//! Lists a library's functions, each under the name that the library exports.
//!
//! The plain names in `cuda.h` are macros that move between toolkits: `cuCtxCreate` is `cuCtxCreate_v2`
//! in 12.0 and `cuCtxCreate_v4` in 13.0. The `PFN_*` types never move, and every revision keeps its own.

use std::collections::{BTreeSet, HashSet};

use quote::ToTokens;
use regex::Regex;
use syn::{FnArg, ForeignItem, GenericArgument, Item, PathArguments, ReturnType, Type};

use crate::{Functions, Result};

/// Matches a `PFN_*` type's name: the function's base name, the version that brought this revision of it, and a suffix
/// for the form whose default stream is the thread's own.
const TYPEDEF: &str = r"\bPFN_(\w+?)_v(\d{4,})(_ptds|_ptsz|)\b";
const DEPRECATED: &str = r#"DEPRECATED\w*(?:\("[^"]*"\))?\s+\w+\s+(?:CUDAAPI\s+)?(\w+)\s*\("#;

pub(super) struct Function {
    pub(super) export: String,
    /// The name of its `PFN_*` type, if it has one.
    #[cfg_attr(not(feature = "layout-check"), expect(dead_code))]
    pub(super) typedef: Option<String>,
    /// Each parameter's name and type.
    pub(super) parameters: Vec<(String, Type)>,
    pub(super) output: ReturnType,
    pub(super) since: Since,
    pub(super) is_deprecated: bool,
}

/// The `CUDA_VERSION` that brought a function.
#[derive(Clone, Copy)]
pub(super) enum Since {
    Exactly(u32),
    AtLatest(u32),
}

impl Functions {
    /// `file` is bindgen's output for `headers`, which are those of the release `toolkit`.
    pub(super) fn find(
        &self,
        file: &syn::File,
        headers: &str,
        toolkit: u32,
    ) -> Result<Vec<Function>> {
        let deprecated: HashSet<_> = Regex::new(DEPRECATED)?
            .captures_iter(headers)
            .map(|found| found.extract::<1>().1[0])
            .collect();
        let mut functions = match *self {
            Self::Typedefs => from_typedefs(file, headers, &deprecated)?,
            Self::Prototypes { prefix, history } => {
                from_prototypes(file, prefix, &deprecated, |name| since(name, history, toolkit))
            }
        };
        functions.sort_by(|a, b| a.export.cmp(&b.export));
        Ok(functions)
    }
}

fn from_typedefs(
    file: &syn::File,
    headers: &str,
    deprecated: &HashSet<&str>,
) -> Result<Vec<Function>> {
    let pattern = Regex::new(TYPEDEF)?;
    // The revisions are read from the headers' text, as the revisions that the preprocessor hides still count towards
    // `_v2` and `_v3`.
    let mut revisions = BTreeSet::new();
    for (_, [base, version, suffix]) in pattern.captures_iter(headers).map(|it| it.extract()) {
        if suffix.is_empty() {
            revisions.insert((base, version.parse::<u32>()?));
        }
    }

    let mut functions = Vec::new();
    for item in &file.items {
        let Item::Type(alias) = item else { continue };
        let typedef = alias.ident.to_string();
        let Some((_, [base, version, suffix])) = pattern.captures(&typedef).map(|it| it.extract())
        else {
            continue;
        };
        let version = version.parse()?;
        let export = match revisions.range((base, 0)..=(base, version)).count() {
            0 | 1 => format!("{base}{suffix}"),
            revision => format!("{base}_v{revision}{suffix}"),
        };
        let signature = pointee(&alias.ty).ok_or_else(|| format!("{typedef} is no function"))?;
        let parameters = signature.inputs.iter().enumerate().map(|(index, input)| {
            let name = input.name.as_ref().map_or(format!("arg{index}"), |it| it.0.to_string());
            (name, input.ty.clone())
        });
        functions.push(Function {
            export,
            parameters: parameters.collect(),
            output: signature.output.clone(),
            since: Since::Exactly(version),
            is_deprecated: deprecated.contains(base),
            typedef: Some(typedef),
        });
    }
    Ok(functions)
}

/// The signature in an `Option<unsafe extern "C" fn(..)>`.
fn pointee(ty: &Type) -> Option<&syn::TypeFnPtr> {
    let Type::Path(option) = ty else { return None };
    let PathArguments::AngleBracketed(generics) = &option.path.segments.last()?.arguments else {
        return None;
    };
    match generics.args.first()? {
        GenericArgument::Type(Type::FnPtr(signature)) => Some(signature),
        _ => None,
    }
}

fn from_prototypes(
    file: &syn::File,
    prefix: &str,
    deprecated: &HashSet<&str>,
    since: impl Fn(&str) -> Since,
) -> Vec<Function> {
    let declarations = file.items.iter().flat_map(|item| match item {
        Item::ForeignMod(block) => &block.items[..],
        _ => &[],
    });
    let function = |declaration: &ForeignItem| {
        let ForeignItem::Fn(prototype) = declaration else { return None };
        let export = Some(prototype.sig.ident.to_string()).filter(|it| it.starts_with(prefix))?;
        let parameters = prototype.sig.inputs.iter().filter_map(|input| match input {
            FnArg::Typed(it) => Some((it.pat.to_token_stream().to_string(), (*it.ty).clone())),
            FnArg::Receiver(_) => None,
        });
        Some(Function {
            typedef: None,
            parameters: parameters.collect(),
            output: prototype.sig.output.clone(),
            since: since(&export),
            is_deprecated: deprecated.contains(export.as_str()),
            export,
        })
    };
    declarations.filter_map(function).collect()
}

/// The version that brought the function `name`. The history's first entry also holds older functions, and a function
/// that it does not list is no newer than `toolkit`.
fn since(name: &str, history: &[(u32, &str)], toolkit: u32) -> Since {
    match history.iter().position(|(_, names)| names.split_whitespace().any(|it| it == name)) {
        Some(0) => Since::AtLatest(history[0].0),
        Some(index) => Since::Exactly(history[index].0),
        None => Since::AtLatest(toolkit),
    }
}
