//! Has the C++ compiler measure every generated struct and constant, for a test that compares it with rustc,
//! and check that each export has the signature that its table gives it.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::Path;

use super::functions::Function;
use crate::{Bindings, Result, out_dir};

const UNNAMED_FIELD: &str = "__bindgen_anon_";

/// bindgen's own fields, which stand for bit fields and padding.
const NOT_IN_C: [&str; 3] = ["_bitfield", "_bindgen", "__bindgen_padding"];

type Record = syn::FieldsNamed;

/// Writes `layout.rs`: an expression that lists sizes, alignments, offsets and constants, each as
/// (description, Rust's value, C's value). C's come from C++, where a struct's tag and its typedef are
/// used alike.
pub(super) fn build(
    spec: &Bindings,
    include: &Path,
    file: &syn::File,
    functions: &[Function],
) -> Result<()> {
    let (records, out) = (records(file), out_dir()?);
    let mut measures = Vec::new();
    let is_outermost = |name| !records.keys().any(|parent| is_nested(name, parent));
    for (name, record) in records.iter().filter(|(name, _)| is_outermost(name)) {
        measures.extend([
            (format!("sizeof({name})"), format!("size_of::<{name}>()")),
            (format!("alignof({name})"), format!("align_of::<{name}>()")),
        ]);
        for path in field_paths(name, record, &records) {
            let c_path = path.iter().filter(|field| !field.starts_with(UNNAMED_FIELD));
            let c_path: Vec<_> = c_path.map(|field| name_in_c(field)).collect();
            measures.push((
                format!("offsetof({name}, {})", c_path.join(".")),
                format!("core::mem::offset_of!({name}, {})", path.join(".")),
            ));
        }
    }
    measures.extend(file.items.iter().filter_map(value_of));
    let (mut c, mut rust) = (String::new(), String::new());
    for (index, (in_c, in_rust)) in measures.iter().enumerate() {
        writeln!(c, "    (size_t){in_c},")?;
        writeln!(rust, "    ({in_c:?}, {in_rust}, IN_C[{index}]),")?;
    }

    let includes = spec.includes();
    let symbol = format!("{}_layout", std::env::var("CARGO_PKG_NAME")?.replace('-', "_"));
    let c = format!(
        "#include <stddef.h>\n{includes}extern \"C\" const size_t {symbol}[] = {{\n{c}}};\n"
    );
    fs::write(out.join("layout.cpp"), c)?;
    let array = format!("#[link_name = {symbol:?}] safe static IN_C: [usize; {}];", measures.len());
    fs::write(
        out.join("layout.rs"),
        format!("{{ unsafe extern \"C\" {{ {array} }} vec![\n{rust}] }}"),
    )?;
    fs::write(out.join("signatures.cpp"), signatures(&includes, functions))?;
    let mut compiler = cc::Build::new();
    compiler
        .files(["layout.cpp", "signatures.cpp"].map(|name| out.join(name)))
        .includes(spec.search_path(include))
        .cpp(true)
        .cpp_link_stdlib(None);
    Ok(compiler.try_compile(&symbol)?)
}

/// A macro's value in C and in Rust. An enum's member is a newtype, with the number inside it.
fn value_of(item: &syn::Item) -> Option<(String, String)> {
    let syn::Item::Const(constant) = item else { return None };
    // The headers undefine their helpers, which have no such prefix.
    let name = Some(constant.ident.to_string())
        .filter(|it| it.starts_with("CU") || it.starts_with("NV"))?;
    let inside = if matches!(*constant.expr, syn::Expr::Path(_)) { ".0" } else { "" };
    let in_rust = format!("{name}{inside} as usize");
    Some((name, in_rust))
}

/// The headers' internal mode declares the older revisions too, under their export names.
fn signatures(includes: &str, functions: &[Function]) -> String {
    let assertions = functions.iter().filter_map(|Function { export, typedef, .. }| {
        let typedef = typedef.as_ref()?;
        Some(format!("static_assert(std::is_same<decltype(&{export}), {typedef}>::value, \"\");\n"))
    });
    let assertions: String = assertions.collect();
    format!("#include <type_traits>\n#define __CUDA_API_VERSION_INTERNAL\n{includes}{assertions}")
}

fn records(file: &syn::File) -> BTreeMap<String, Record> {
    let records = file.items.iter().cloned().filter_map(|item| match item {
        syn::Item::Struct(syn::ItemStruct {
            ident, fields: syn::Fields::Named(fields), ..
        }) => Some((ident.to_string(), fields)),
        syn::Item::Union(syn::ItemUnion { ident, fields, .. }) => Some((ident.to_string(), fields)),
        _ => None,
    });
    // An opaque handle has one private field, and no size in C.
    let is_complete = |record: &Record| {
        record.named.iter().all(|field| matches!(field.vis, syn::Visibility::Public(_)))
    };
    records.filter(|(_, record)| is_complete(record)).collect()
}

/// bindgen names a type that is declared inside another after that one.
fn is_nested(name: &str, parent: &str) -> bool {
    name.strip_prefix(parent).is_some_and(|rest| rest.starts_with('_'))
}

/// bindgen appends an underscore to Rust's keywords.
fn name_in_c(field: &str) -> &str {
    let is_keyword = |word: &&str| syn::parse_str::<syn::Ident>(word).is_err();
    field.strip_suffix('_').filter(is_keyword).unwrap_or(field)
}

/// Lists the fields of `record`, descending into the types that are declared inside `outermost`.
fn field_paths(
    outermost: &str,
    record: &Record,
    records: &BTreeMap<String, Record>,
) -> Vec<Vec<String>> {
    let mut paths = Vec::new();
    for field in &record.named {
        let name = field.ident.as_ref().map(ToString::to_string).unwrap_or_default();
        if NOT_IN_C.iter().any(|prefix| name.starts_with(prefix)) {
            continue;
        }
        let type_name = match &field.ty {
            syn::Type::Path(ty) => ty.path.get_ident().map(ToString::to_string),
            _ => None,
        };
        match type_name.filter(|ty| is_nested(ty, outermost)).and_then(|ty| records.get(&ty)) {
            Some(inner) => paths.extend(
                field_paths(outermost, inner, records)
                    .into_iter()
                    .map(|rest| [vec![name.clone()], rest].concat()),
            ),
            None => paths.push(vec![name]),
        }
    }
    paths
}
