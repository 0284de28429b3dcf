//! Tells dependants' build scripts where `cuda_emu.h` is, as `DEP_CUDA_EMU_INCLUDE`.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=include={}/include", env!("CARGO_MANIFEST_DIR"));
}
