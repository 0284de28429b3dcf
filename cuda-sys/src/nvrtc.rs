//! NVRTC's functions. It has no `PFN_*` types, so these follow the prototypes in `nvrtc.h`.

use std::ffi::{c_char, c_int};

use crate::bindings::{nvrtcProgram, nvrtcResult};

type GetSize = Option<unsafe extern "C" fn(nvrtcProgram, *mut usize) -> nvrtcResult>;
type GetBytes = Option<unsafe extern "C" fn(nvrtcProgram, *mut c_char) -> nvrtcResult>;
type Strings = *const *const c_char;
type CreateProgram = Option<
    unsafe extern "C" fn(
        program: *mut nvrtcProgram,
        source: *const c_char,
        name: *const c_char,
        header_count: c_int,
        headers: Strings,
        header_names: Strings,
    ) -> nvrtcResult,
>;

crate::function_table! {
    /// The functions of NVRTC, NVIDIA's run-time compiler.
    pub struct NvrtcApi;

    required {
        nvrtcVersion: Option<unsafe extern "C" fn(*mut c_int, *mut c_int) -> nvrtcResult>,
        nvrtcGetErrorString: Option<unsafe extern "C" fn(nvrtcResult) -> *const c_char>,
        nvrtcGetNumSupportedArchs: Option<unsafe extern "C" fn(*mut c_int) -> nvrtcResult>,
        nvrtcGetSupportedArchs: Option<unsafe extern "C" fn(*mut c_int) -> nvrtcResult>,
        nvrtcCreateProgram: CreateProgram,
        nvrtcDestroyProgram: Option<unsafe extern "C" fn(*mut nvrtcProgram) -> nvrtcResult>,
        nvrtcCompileProgram: Option<unsafe extern "C" fn(nvrtcProgram, c_int, Strings) -> nvrtcResult>,
        nvrtcGetProgramLogSize: GetSize,
        nvrtcGetProgramLog: GetBytes,
        nvrtcGetPTXSize: GetSize,
        nvrtcGetPTX: GetBytes,
        nvrtcGetCUBINSize: GetSize,
        nvrtcGetCUBIN: GetBytes,
    }

    optional {}
}
