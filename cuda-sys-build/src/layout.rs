//! Has the C compiler measure every generated struct, for a test that compares it with rustc.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::Path;

use crate::{Bindings, Result};

/// bindgen names a type that has no name in C after its parent, with this in between.
const UNNAMED_TYPE: &str = "__bindgen_ty_";
const UNNAMED_FIELD: &str = "__bindgen_anon_";

/// bindgen's own fields, which stand for bit fields and padding.
const NOT_IN_C: [&str; 3] = ["_bitfield", "_bindgen", "__bindgen_padding"];

type Record = syn::FieldsNamed;

/// Compiles an array, `<crate>_layout`, of sizes, alignments and offsets, and writes `layout.rs`, an
/// array of the same measures as (description, Rust's value). It is C++, where a struct's tag and its
/// typedef are used alike.
pub(crate) fn build(spec: &Bindings, include: &Path, source: &str, out: &Path) -> Result<()> {
    let records = records(source)?;
    let (mut c, mut rust) = (String::new(), String::new());
    for (name, record) in records.iter().filter(|(name, _)| !name.contains(UNNAMED_TYPE)) {
        let mut measures = vec![
            (format!("sizeof({name})"), format!("size_of::<{name}>()")),
            (format!("alignof({name})"), format!("align_of::<{name}>()")),
        ];
        for path in field_paths(record, &records) {
            let c_path = path.iter().filter(|field| !field.starts_with(UNNAMED_FIELD));
            // bindgen appends an underscore to Rust's keywords.
            let c_path: Vec<_> = c_path.map(|field| field.trim_end_matches('_')).collect();
            measures.push((
                format!("offsetof({name}, {})", c_path.join(".")),
                format!("core::mem::offset_of!({name}, {})", path.join(".")),
            ));
        }
        for (in_c, in_rust) in measures {
            writeln!(c, "    {in_c},")?;
            writeln!(rust, "    ({in_c:?}, {in_rust}),")?;
        }
    }

    let includes = spec.includes();
    let symbol = format!("{}_layout", std::env::var("CARGO_PKG_NAME")?.replace('-', "_"));
    let c = format!(
        "#include <stddef.h>\n{includes}extern \"C\" const size_t {symbol}[] = {{\n{c}}};\n"
    );
    fs::write(out.join("layout.cpp"), c)?;
    fs::write(out.join("layout.rs"), format!("[\n{rust}]\n"))?;
    let mut compiler = cc::Build::new();
    compiler
        .file(out.join("layout.cpp"))
        .includes(spec.search_path(include))
        .cpp(true)
        .cpp_link_stdlib(None);
    Ok(compiler.try_compile(&symbol)?)
}

fn records(source: &str) -> Result<BTreeMap<String, Record>> {
    let records = syn::parse_file(source)?.items.into_iter().filter_map(|item| match item {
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
    Ok(records.filter(|(_, record)| is_complete(record)).collect())
}

/// Lists the fields of `record`, descending into types that C can reach only through it.
fn field_paths(record: &Record, records: &BTreeMap<String, Record>) -> Vec<Vec<String>> {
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
        match type_name.filter(|ty| ty.contains(UNNAMED_TYPE)).and_then(|ty| records.get(&ty)) {
            Some(inner) => paths.extend(
                field_paths(inner, records)
                    .into_iter()
                    .map(|rest| [vec![name.clone()], rest].concat()),
            ),
            None => paths.push(vec![name]),
        }
    }
    paths
}
