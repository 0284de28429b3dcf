//! Conversion: a plan is worked out on the CPU once, and each use of it is one launch.

mod abi;
mod buffers;
mod cache;
mod converter;
mod filter;
mod kernel;
mod plan;
mod request;

pub use converter::Converter;
