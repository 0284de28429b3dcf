//! Every generated struct has the size, alignment and offsets that the C compiler gives it.

use cuvid_sys::*;

const MEASURES: &[(&str, usize)] = &include!(concat!(env!("OUT_DIR"), "/layout.rs"));

unsafe extern "C" {
    /// The build script writes this array and `MEASURES` from one list.
    safe static cuvid_sys_layout: [usize; MEASURES.len()];
}

#[test]
fn structs_match_the_c_compiler() {
    assert!(MEASURES.iter().any(|(what, _)| what.contains("CUVIDPROCPARAMS, output_stream")));
    for ((what, in_rust), in_c) in MEASURES.iter().zip(cuvid_sys_layout) {
        assert_eq!(*in_rust, in_c, "{what}");
    }
}
