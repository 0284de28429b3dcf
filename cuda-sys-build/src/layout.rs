//! Has the C compiler measure every generated struct, for a test that compares it with rustc.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::Path;

use crate::toolkit::Toolkit;
use crate::{Bindings, Result};

/// bindgen names a type that has no name in C after its parent, with this in between.
const UNNAMED_TYPE: &str = "__bindgen_ty_";
const UNNAMED_FIELD: &str = "__bindgen_anon_";

struct Record {
    keyword: &'static str,
    fields: syn::FieldsNamed,
}

/// Compiles a C array, `c_layout`, of sizes, alignments and offsets, and writes `layout.rs`, an
/// array of the same measures as (description, Rust's value).
pub(crate) fn build(spec: &Bindings, toolkit: &Toolkit, source: &str, out: &Path) -> Result<()> {
    let records = records(source)?;
    let (mut c, mut rust) = (String::new(), String::new());
    for (name, record) in records.iter().filter(|(name, _)| !name.contains(UNNAMED_TYPE)) {
        let c_type = format!("{} {name}", record.keyword);
        let mut measures = vec![
            (format!("sizeof({c_type})"), format!("size_of::<{name}>()")),
            (format!("_Alignof({c_type})"), format!("align_of::<{name}>()")),
        ];
        for path in field_paths(record, &records) {
            let c_path = path.iter().filter(|field| !field.starts_with(UNNAMED_FIELD));
            // bindgen appends an underscore to Rust's keywords.
            let c_path: Vec<_> = c_path.map(|field| field.trim_end_matches('_')).collect();
            measures.push((
                format!("offsetof({c_type}, {})", c_path.join(".")),
                format!("core::mem::offset_of!({name}, {})", path.join(".")),
            ));
        }
        for (in_c, in_rust) in measures {
            writeln!(c, "    {in_c},")?;
            writeln!(rust, "    ({in_c:?}, {in_rust}),")?;
        }
    }

    let includes = spec.includes();
    let c = format!("#include <stddef.h>\n{includes}const size_t c_layout[] = {{\n{c}}};\n");
    fs::write(out.join("layout.c"), c)?;
    fs::write(out.join("layout.rs"), format!("[\n{rust}]\n"))?;
    let mut compiler = cc::Build::new();
    compiler.file(out.join("layout.c")).includes(spec.search_path(toolkit)).std("c11");
    Ok(compiler.try_compile("layout")?)
}

fn records(source: &str) -> Result<BTreeMap<String, Record>> {
    let records = syn::parse_file(source)?.items.into_iter().filter_map(|item| match item {
        syn::Item::Struct(syn::ItemStruct {
            ident, fields: syn::Fields::Named(fields), ..
        }) => Some((ident.to_string(), Record { keyword: "struct", fields })),
        syn::Item::Union(syn::ItemUnion { ident, fields, .. }) => {
            Some((ident.to_string(), Record { keyword: "union", fields }))
        }
        _ => None,
    });
    // An opaque handle has one private field, and no size in C.
    let is_complete = |record: &Record| {
        record.fields.named.iter().all(|field| matches!(field.vis, syn::Visibility::Public(_)))
    };
    Ok(records.filter(|(_, record)| is_complete(record)).collect())
}

/// Lists the fields of `record`, descending into types that C can reach only through it.
fn field_paths(record: &Record, records: &BTreeMap<String, Record>) -> Vec<Vec<String>> {
    let mut paths = Vec::new();
    for field in &record.fields.named {
        let name = field.ident.as_ref().map(ToString::to_string).unwrap_or_default();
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
