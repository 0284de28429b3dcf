//! Code generation and GPU test runs: `cargo xtask --help`.

mod bridge_bundle;
mod cargo;
mod check_bindings;
mod check_waits;
mod codec_headers;
mod coverage;
mod dist;
mod ffmpeg;
mod generated;
mod gpu_bundle;
mod gpu_test;
mod regenerate_bindings;
mod regenerate_kernels;
mod regenerate_sample;
mod regenerate_speed;
mod wheel;
mod wheels;

use std::path::Path;

use clap::Parser;
use xshell::Shell;

use generated::Mode;

/// Code generation and GPU test runs for cuda-video.
#[derive(Parser)]
#[command(name = "cargo xtask", bin_name = "cargo xtask")]
enum Command {
    /// Rewrite the committed bindings from the CUDA 13.0 headers
    RegenerateBindings(Mode),
    /// Rewrite the committed PTX from the kernels' source, with NVRTC 12.0
    RegenerateKernels(Mode),
    /// Rewrite samples/bars.y4m
    RegenerateSample(Mode),
    /// Rewrite the charts and the tables of the manual and the README from the reports in docs/
    RegenerateSpeed(Mode),
    /// Build the bindings from the 12.0 headers, the 13.0 headers, the newest and none, and check them
    CheckBindings,
    /// Fetch the headers and NVRTC of CUDA 12.0, and print their folder
    OldestToolkit,
    /// Fetch the assembler of CUDA 13.0, and print its path
    Ptxas,
    /// Take out each kind of wait in turn, and check that the random programs then fail
    CheckWaits,
    /// Run the suite on this machine's GPU, and fail if there is none
    GpuTest {
        /// Arguments for the test programs, such as a name filter
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<String>,
    },
    /// Write target/gpu-bundle/, which runs the suite on a GPU machine that has no Rust
    GpuBundle,
    /// Write target/bridge-bundle/, which does the same for the GStreamer bridge and the integrations
    BridgeBundle,
    /// Build a small LGPL set of FFmpeg's libraries in target/ffmpeg/, and print that folder
    Ffmpeg,
    /// Write an archive of the program and its shell completions, in target/dist/
    Dist,
    /// Write the Python package's wheel, with FFmpeg's libraries, in target/dist/
    Wheel,
}

fn main() -> anyhow::Result<()> {
    let sh = Shell::new()?;
    sh.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(""));
    match Command::parse() {
        Command::RegenerateBindings(mode) => regenerate_bindings::run(&sh, mode),
        Command::RegenerateKernels(mode) => regenerate_kernels::run(&sh, mode),
        Command::RegenerateSample(mode) => regenerate_sample::run(&sh, mode),
        Command::RegenerateSpeed(mode) => regenerate_speed::run(&sh, mode),
        Command::CheckBindings => check_bindings::run(&sh),
        Command::OldestToolkit => {
            wheels::CUDA_12_0.fetch(&sh).map(|it| println!("{}", it.display()))
        }
        Command::Ptxas => wheels::fetch_ptxas(&sh).map(|it| println!("{}", it.display())),
        Command::CheckWaits => check_waits::run(&sh),
        Command::GpuTest { args } => gpu_test::run(&sh, &args),
        Command::GpuBundle => gpu_bundle::run(&sh).map(drop),
        Command::BridgeBundle => bridge_bundle::run(&sh),
        Command::Ffmpeg => ffmpeg::run(&sh),
        Command::Dist => dist::run(&sh),
        Command::Wheel => wheel::run(&sh),
    }
}
