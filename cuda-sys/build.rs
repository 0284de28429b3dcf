//! Generates the bindings, or takes the committed ones.

fn main() {
    cuda_sys_build::Bindings {
        headers: &["cuda.h", "cudaTypedefs.h", "nvrtc.h"],
        allow: &[
            "CUDA_VERSION",
            "CUdevice(ptr)?",
            "CUDA_MEMCPY2D",
            "CU(ctx|event|stream)_flags",
            "CU_MEMHOSTALLOC_.*",
            "CUgraphics(Resource|RegisterFlags|MapResourceFlags)",
            "nvrtc(Result|Program)",
        ],
        ..Default::default()
    }
    .build();
}
