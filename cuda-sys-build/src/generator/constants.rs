//! The macros that bindgen leaves out or gets wrong: casts, other names for an enum's members, and `~0u`.

use std::collections::HashMap;

use quote::ToTokens;
use regex::Regex;
use syn::{ImplItem, Item, ItemConst};

use crate::Result;

/// Adds to `file` a constant for each such macro that `headers` define.
pub(super) fn complete(file: &mut syn::File, headers: &str) -> Result<()> {
    let definition = Regex::new(r"(?m)^#define[ \t]+(CU\w+)[ \t]+(\S+)")?;
    let cast = Regex::new(r"^\(\((\w+|void\*)\)(-?\w+)\)$")?;
    let enums = enums_by_member(file);
    for (_, [name, body]) in definition.captures_iter(headers).map(|found| found.extract()) {
        let (ty, value) = match cast.captures(body).map(|found| found.extract().1) {
            Some(["void*", value]) => ("*mut ::core::ffi::c_void", format!("{value} as _")),
            Some([ty, value]) => (ty, format!("{value} as _")),
            // bindgen takes this for -1.
            None if body == "(~0u)" => ("u32", "!0".to_owned()),
            None => match enums.get(body) {
                Some(ty) => (ty.as_str(), format!("{ty}::{body}")),
                None => continue,
            },
        };
        let constant: ItemConst = syn::parse_str(&format!("pub const {name}: {ty} = {value};"))?;
        file.items.retain(|item| !matches!(item, Item::Const(old) if old.ident == name));
        file.items.push(Item::Const(constant));
    }
    Ok(())
}

/// bindgen makes each member an associated constant of its enum.
fn enums_by_member(file: &syn::File) -> HashMap<String, String> {
    let mut enums = HashMap::new();
    for item in &file.items {
        let Item::Impl(block) = item else { continue };
        for item in &block.items {
            if let ImplItem::Const(member) = item {
                enums.insert(member.ident.to_string(), block.self_ty.to_token_stream().to_string());
            }
        }
    }
    enums
}
