//! Every generated struct has the size, alignment and offsets that the C compiler gives it, and every
//! constant its value.

use cuvid_sys::*;

/// Each as (description, Rust's value, C's value).
#[allow(clippy::unnecessary_cast)]
fn measures() -> Vec<(&'static str, usize, usize)> {
    include!(concat!(env!("OUT_DIR"), "/layout.rs"))
}

#[test]
fn structs_and_constants_match_the_c_compiler() {
    assert!(measures().iter().any(|(what, ..)| what.contains("CUVIDPROCPARAMS, output_stream")));
    for (what, in_rust, in_c) in measures() {
        assert_eq!(in_rust, in_c, "{what}");
    }
}
