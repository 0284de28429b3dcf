//! What the host and the kernels share, generated from `kernels/abi.h`.

#[allow(dead_code, non_camel_case_types, non_upper_case_globals, unreachable_pub, clippy::excessive_precision)]
#[rustfmt::skip]
mod generated;

pub(crate) use generated::*;
