//! Makes a test of each piece of Rust in the manual.

#![cfg(doctest)]

#[doc = include_str!("../README.md")]
mod readme {}

#[doc = include_str!("bindings.md")]
mod bindings {}

#[doc = include_str!("bridges.md")]
mod bridges {}

#[doc = include_str!("cameras.md")]
mod cameras {}

#[doc = include_str!("decoding.md")]
mod decoding {}

#[doc = include_str!("deinterlacing.md")]
mod deinterlacing {}

#[doc = include_str!("layers.md")]
mod layers {}

#[doc = include_str!("reading.md")]
mod reading {}

#[doc = include_str!("sharing.md")]
mod sharing {}

#[doc = include_str!("without-a-gpu.md")]
mod without_a_gpu {}
