//! Filling a function table reports what is missing, and the table names each revision rightly.

use std::ffi::{CStr, c_void};
use std::ptr;

use cuda_sys::*;

extern "C" fn never_called() {}

fn table_without(missing: &CStr) -> Result<DriverApi, LoadError> {
    let resolve = |name: &CStr| match name == missing {
        true => ptr::null(),
        false => never_called as *const c_void,
    };
    // SAFETY: no function of the table is called.
    unsafe { DriverApi::from_fn(resolve) }
}

#[test]
fn a_missing_required_export_is_named() {
    let error = table_without(c"cuStreamGetId").unwrap_err();
    assert_eq!(error, LoadError::MissingSymbol("cuStreamGetId"));
}

#[test]
fn a_missing_optional_export_is_none_and_its_method_fails() {
    let cuda = table_without(c"cuGraphLaunch").unwrap();
    assert!(cuda.cuGraphLaunch.is_none() && cuda.cuDeviceGetUuid_v2.is_some());
    // SAFETY: there is no function to call.
    let status = unsafe { cuda.cuGraphLaunch(ptr::null_mut(), ptr::null_mut()) };
    assert_eq!(status, CUresult::CUDA_ERROR_NOT_SUPPORTED);
}

#[test]
fn a_missing_library_is_named() {
    // SAFETY: there is no such library.
    let error = unsafe { DriverApi::open("no-such-cuda-driver") }.unwrap_err();
    assert!(error.to_string().starts_with("cannot find no-such-cuda-driver: "), "{error}");
}

#[test]
fn nothing_newer_than_driver_525_is_required() {
    for (name, since) in DriverApi::VERSIONS {
        assert!(*since <= 12_000 || DriverApi::OPTIONAL.contains(name), "{name}");
    }
}

#[test]
fn each_revision_has_its_own_export_and_version() {
    for revision in [
        ("cuCtxCreate_v2", 3020),
        ("cuCtxCreate_v3", 11_040),
        ("cuTexRefSetAddress2D_v3", 4010),
        ("cuMemcpyHtoD_v2_ptds", 7000),
        ("cuStreamWriteValue32_ptsz", 8000),
        ("cuStreamWriteValue32_v2_ptsz", 11_070),
    ] {
        assert!(DriverApi::VERSIONS.contains(&revision), "{revision:?}");
    }
}

#[test]
fn a_location_has_the_same_fields_with_every_toolkit() {
    let mut location =
        CUmemLocation { type_: CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, id: -1 };
    location.set_localized(1, 2);
    assert_eq!((location.id.to_ne_bytes(), location.localized()), ([1, 2, 0, 0], (1, 2)));
}

/// The exports that `library` lacks, of those that its version should have.
fn missing_from(library: &str, exports: &[(&'static str, u32)], version: i32) -> Vec<&'static str> {
    // SAFETY: the callers have opened it already.
    let find = unsafe { open_library(library.as_ref()) }.unwrap();
    let expected = exports.iter().filter(|(_, since)| *since <= version.cast_unsigned());
    let is_missing = |name: &&str| find(&std::ffi::CString::new(*name).unwrap()).is_null();
    expected.map(|(name, _)| *name).filter(is_missing).collect()
}

#[test]
#[ignore = "needs a GPU"]
fn the_driver_has_every_function_up_to_its_version() {
    let mut version = 0;
    // SAFETY: that is NVIDIA's driver, and the call only writes its result.
    unsafe { DriverApi::open(DRIVER_LIBRARY).unwrap().cuDriverGetVersion(&mut version) };
    assert!(version >= 12_000);
    assert_eq!(missing_from(DRIVER_LIBRARY, DriverApi::VERSIONS, version), [""; 0]);
}

mod nvrtc {
    use super::*;

    #[test]
    #[ignore = "needs NVRTC"]
    fn has_every_function_up_to_its_version() {
        let named = std::env::var("CUDA_VIDEO_NVRTC").unwrap_or("libnvrtc.so.13".into());
        let (mut major, mut minor) = (0, 0);
        // SAFETY: those are NVRTC, and the call only writes its results.
        let library = [named.as_str(), "/usr/local/cuda/lib64/libnvrtc.so", "libnvrtc.so.12"]
            .into_iter()
            .find(|name| unsafe {
                NvrtcApi::open(name).map(|nvrtc| nvrtc.nvrtcVersion(&mut major, &mut minor)).is_ok()
            });
        let version = 1000 * major + 10 * minor;
        assert_eq!(missing_from(library.unwrap(), NvrtcApi::VERSIONS, version), [""; 0]);
    }
}
