//! The program as a user runs it: on the emulator, or on GPU 0 with `CUDA_VIDEO_TEST_DEVICE=gpu`.

mod arrays;
mod compressed;
mod conversion;
mod failures;
mod ffmpeg;
mod fields;
mod jpeg;
#[cfg(target_os = "linux")]
mod memory;
mod outputs;
mod overlays;
mod picture_colour;
mod pictures;
mod play;
mod reports;
mod selection;
mod several;
mod shape_and_light;
mod support;
mod y4m;
