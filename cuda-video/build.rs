//! Notes FFmpeg's version, and with the `emulator` feature compiles the kernels' source for the host.

fn main() {
    println!("cargo::rerun-if-changed=kernels");
    for version in ["ffmpeg_6_1", "ffmpeg_7_1"] {
        println!("cargo::rustc-check-cfg=cfg({version})");
        let is_reached = std::env::var(format!("DEP_FFMPEG_{}", version.to_uppercase()));
        if is_reached.is_ok_and(|answer| answer == "true") {
            println!("cargo::rustc-cfg={version}");
        }
    }
    // The GPU bundle has FFmpeg's libraries beside its folders of tests and examples. Dependents are not affected.
    if cfg!(feature = "ffmpeg")
        && std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|it| it == "linux")
    {
        println!("cargo::rustc-link-arg=-Wl,--disable-new-dtags,-rpath,$ORIGIN/../lib");
    }
    #[cfg(feature = "emulator")]
    compile_kernels_for_the_host();
}

#[cfg(feature = "emulator")]
fn compile_kernels_for_the_host() {
    use std::{env, fs, path::PathBuf};

    let variable = |name| PathBuf::from(env::var_os(name).expect(name));
    let header = variable("DEP_CUDA_EMU_INCLUDE");
    println!("cargo::rerun-if-changed={}", header.display());

    let mut build = cc::Build::new();
    let folders = fs::read_dir("kernels").expect("the kernels are there").flatten();
    for folder in folders.filter(|it| it.path().join("kernel.cu").exists()) {
        let kernel = folder.file_name().to_string_lossy().into_owned();
        // The namespace keeps each kernel's helpers apart from the other's.
        let source = format!(
            "#include <cuda_emu.h>\nnamespace {{\n#include \"{kernel}/kernel.cu\"\n}}\nCUDA_EMU_KERNEL(cuda_video_{kernel}, Choices);\n"
        );
        let path = variable("OUT_DIR").join(&kernel).with_extension("cpp");
        fs::write(&path, source).expect("OUT_DIR is writable");
        build.file(path);
    }
    build.cpp(true).std("c++17").include(header).include("kernels");
    // The kernels use nothing of the C++ library, and are too slow to test unoptimised.
    build.cpp_link_stdlib(None).flag_if_supported("-fno-exceptions").opt_level(2).debug(false);
    build.flag_if_supported("-fno-strict-aliasing").flag_if_supported("-Wno-unknown-pragmas");
    build.compile("emulated_kernels");
}
