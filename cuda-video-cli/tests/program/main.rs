//! The program as a user runs it: on the emulator, or on GPU 0 with `CUDA_VIDEO_TEST_DEVICE=gpu`.

mod arrays;
mod compressed;
mod conversion;
mod failures;
mod ffmpeg;
#[cfg(target_os = "linux")]
mod memory;
mod outputs;
mod picture_colour;
mod pictures;
mod play;
mod reports;
mod selection;
mod several;
mod support;
mod y4m;
