//! Generates the bindings, or takes the committed ones.

use cuda_sys_build::{Bindings, Functions, Table};

const GL: Table = Table {
    name: "GlApi",
    doc: "The CUDA driver's OpenGL functions. `cuWGLGetDevice` exists only on Windows.",
    functions: Functions::Typedefs,
    required: "cuGLGetDevices_v2 cuGraphicsGLRegisterBuffer cuGraphicsGLRegisterImage",
    absent: "CUresult::CUDA_ERROR_NOT_SUPPORTED",
};

fn main() {
    Bindings {
        headers: &["cudaGL.h", "cudaGLTypedefs.h", "wgl.h"],
        foreign_header: Some("cuda.h"),
        own_headers: Some("include"),
        tables: &[GL],
        ..Default::default()
    }
    .build();
}
