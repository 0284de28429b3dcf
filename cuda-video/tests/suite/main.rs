//! The library's suite. It runs on the emulator, or on GPU 0 with `CUDA_VIDEO_TEST_DEVICE=gpu`.

mod allocations;
mod batches;
mod capture;
mod colour;
mod containers;
mod contexts;
mod conversion;
mod deinterlacing;
mod descriptions;
mod dlpack;
#[cfg(unix)]
mod external;
mod faults;
mod ffmpeg;
mod formats;
mod frames;
mod geometry;
mod kernels;
mod layers;
mod light;
mod memory;
mod opengl;
mod overlap;
mod pools;
mod programs;
mod ptxas;
mod races;
mod shape;
#[cfg(unix)]
mod sharing;
mod sizes;
#[cfg(target_os = "linux")]
mod soak;
mod streams;
mod support;
mod tensors;
#[cfg(unix)]
mod vulkan;
