//! Filling a function table reports what is missing.

use std::ffi::{CStr, c_void};
use std::ptr;

use cuda_sys::{DriverApi, LoadError};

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
fn a_missing_optional_export_is_none() {
    assert!(table_without(c"cuDeviceGetUuid_v2").unwrap().cuDeviceGetUuid_v2.is_none());
    assert!(table_without(c"").unwrap().cuDeviceGetUuid_v2.is_some());
}

#[test]
fn a_missing_library_is_named() {
    // SAFETY: there is no such library.
    let error = unsafe { DriverApi::open("no-such-cuda-driver") }.unwrap_err();
    assert!(error.to_string().starts_with("cannot find no-such-cuda-driver: "), "{error}");
}
