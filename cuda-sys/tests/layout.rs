//! Every generated struct has the size, alignment and offsets that the C compiler gives it, and every
//! constant its value.

use cuda_sys::*;

/// Each as (description, Rust's value, C's value).
#[allow(clippy::unnecessary_cast)]
fn measures() -> Vec<(&'static str, usize, usize)> {
    include!(concat!(env!("OUT_DIR"), "/layout.rs"))
}

#[test]
fn semaphore_parameters_are_measured_down_to_each_member() {
    let measure = |what: &str| measures().iter().find(|measure| measure.0 == what).unwrap().1;
    for name in ["SIGNAL", "WAIT"].map(|kind| format!("CUDA_EXTERNAL_SEMAPHORE_{kind}_PARAMS_st")) {
        assert_eq!(measure(&format!("sizeof({name})")), 144);
        let members =
            ["params.fence.value", "params.nvSciSync.fence", "params.keyedMutex.key", "flags"];
        assert_eq!(
            members.map(|member| measure(&format!("offsetof({name}, {member})"))),
            [0, 8, 16, 72]
        );
    }
}

#[test]
fn structs_and_constants_match_the_c_compiler() {
    assert!(measures().iter().any(|(what, ..)| what.contains("CUDA_MEMCPY3D_st, dstPitch")));
    for (what, in_rust, in_c) in measures() {
        assert_eq!(in_rust, in_c, "{what}");
    }
}
