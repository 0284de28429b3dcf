//! Generates the bindings, or takes the committed ones.

use cuda_sys_build::{Bindings, Functions, Table};

const DRIVER: Table = Table {
    name: "DriverApi",
    doc: "The CUDA driver's functions. Every driver from 525 on has those whose fields are not `Option`s.",
    functions: Functions::Typedefs,
    required: include_str!("required.txt"),
    absent: "CUresult::CUDA_ERROR_NOT_SUPPORTED",
};

const NVRTC: Table = Table {
    name: "NvrtcApi",
    doc: "The functions of NVRTC, NVIDIA's run-time compiler.",
    functions: Functions::Prototypes { prefix: "nvrtc", history: NVRTC_HISTORY },
    required: "nvrtcVersion nvrtcGetErrorString nvrtcGetNumSupportedArchs nvrtcGetSupportedArchs
        nvrtcCreateProgram nvrtcDestroyProgram nvrtcCompileProgram nvrtcGetProgramLogSize
        nvrtcGetProgramLog nvrtcGetPTXSize nvrtcGetPTX nvrtcGetCUBINSize nvrtcGetCUBIN",
    absent: "nvrtcResult::NVRTC_ERROR_INTERNAL_ERROR",
};

/// The first release whose `nvrtc.h` has each function, from the oldest that is supported.
const NVRTC_HISTORY: &[(u32, &str)] = &[
    (
        12_000,
        "nvrtcVersion nvrtcGetErrorString nvrtcGetNumSupportedArchs nvrtcGetSupportedArchs
        nvrtcCreateProgram nvrtcDestroyProgram nvrtcCompileProgram nvrtcGetProgramLogSize
        nvrtcGetProgramLog nvrtcGetPTXSize nvrtcGetPTX nvrtcGetCUBINSize nvrtcGetCUBIN
        nvrtcGetNVVMSize nvrtcGetNVVM nvrtcGetLTOIRSize nvrtcGetLTOIR nvrtcGetOptiXIRSize
        nvrtcGetOptiXIR nvrtcAddNameExpression nvrtcGetLoweredName",
    ),
    (
        12_080,
        "nvrtcGetPCHHeapSize nvrtcSetPCHHeapSize nvrtcGetPCHCreateStatus
        nvrtcGetPCHHeapSizeRequired nvrtcSetFlowCallback",
    ),
    (13_020, "nvrtcGetTileIRSize nvrtcGetTileIR"),
    (13_030, "nvrtcInstallBundledHeaders nvrtcGetBundledHeadersInfo nvrtcRemoveBundledHeaders"),
];

fn main() {
    Bindings {
        headers: &["cuda.h", "cudaTypedefs.h", "nvrtc.h", "stable_types.h"],
        own_headers: Some("include"),
        tables: &[DRIVER, NVRTC],
        ..Default::default()
    }
    .build();
}
