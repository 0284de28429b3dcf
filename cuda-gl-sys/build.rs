//! Generates the bindings, or takes the committed ones.

fn main() {
    cuda_sys_build::Bindings {
        headers: &["cudaGLTypedefs.h"],
        stand_ins: Some("include"),
        allow: &["CUGLDeviceList", "CUGLmap_flags"],
        block_files: &[r".*[/\\]cuda\.h"],
        block_types: &["HGPUNV", "PFN_cuWGL.*"],
        ..Default::default()
    }
    .build();
}
