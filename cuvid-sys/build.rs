//! Generates the bindings, or takes the committed ones.

fn main() {
    cuda_sys_build::Bindings {
        sdk: cuda_sys_build::Sdk::NvCodec,
        headers: &["ffnvcodec/dynlink_cuviddec.h", "ffnvcodec/dynlink_nvcuvid.h"],
        foreign_header: Some("ffnvcodec/dynlink_cuda.h"),
        ..Default::default()
    }
    .build();
}
