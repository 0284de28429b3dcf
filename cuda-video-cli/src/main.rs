//! The `cuda-video` program.

/// Prints a line to standard error.
macro_rules! note {
    ($($text:tt)*) => { $crate::progress::note(format_args!($($text)*)) };
}

mod bench;
mod convert;
mod describe;
mod device;
mod exit;
mod files;
mod info;
mod play;
mod progress;
mod screen;
mod selection;
mod source;

use std::env;
use std::io::{self, Write};

use clap::{CommandFactory, Parser, Subcommand};

use device::DeviceChoice;
use exit::{causes, report};

/// Converts and scales video on an NVIDIA GPU.
#[derive(Parser)]
#[command(name = "cuda-video", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,

    /// `auto` takes GPU 0, or the emulator if NVIDIA's driver is not installed
    #[arg(long, global = true, default_value = "auto", value_name = "auto|emulator|N")]
    device: DeviceChoice,
}

#[derive(Subcommand)]
enum Command {
    /// Describe the driver, the GPUs and this build, or else a clip
    Info(info::Options),
    /// Convert clips' format, size and colour
    Convert(Box<convert::Options>),
    /// Show a clip in a window: space pauses, the arrows seek, Escape quits
    Play(Box<play::Options>),
    /// Time conversions against the GPU's memory rate
    Bench(bench::Options),
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
}

fn main() {
    let Arguments { command, device } = Arguments::try_parse().unwrap_or_else(|it| refuse(&it));
    // SAFETY: it sets a number. What FFmpeg would print, we report as errors and as damage.
    #[cfg(feature = "ffmpeg")]
    unsafe {
        ffmpeg_sys_next::av_log_set_level(ffmpeg_sys_next::AV_LOG_QUIET);
    }
    // Each of CUDA's eight queues to the GPU takes about 20 ms to make, and one clip needs few.
    const QUEUES: &str = "CUDA_DEVICE_MAX_CONNECTIONS";
    if matches!(&command, Command::Convert(options) if options.files_at_once() == 1)
        && env::var_os(QUEUES).is_none()
    {
        // SAFETY: no other thread has started.
        unsafe { env::set_var(QUEUES, "2") };
    }
    let result = match command {
        Command::Info(options) => info::run(&options, device),
        Command::Convert(options) => convert::run(&options, device),
        Command::Play(options) => play::run(&options, device),
        Command::Bench(options) => bench::run(&options, device),
        Command::Completions { shell } => print_completions(shell),
    };
    let status = match result {
        Ok(()) => 0,
        // Whoever was reading has had enough, as with `| head`.
        Err(error) if causes(&error).filter_map(|it| it.downcast_ref()).any(is_closed_pipe) => 0,
        Err(error) => {
            error.downcast_ref::<clap::Error>().inspect(|usage| usage.exit());
            report(&error);
            1
        }
    };
    exit::exit(status)
}

/// Prints a usage error and exits. It may quote an argument, and so a URL's password.
fn refuse(error: &clap::Error) -> ! {
    let whole = error.to_string();
    let shown = env::args_os().fold(whole.clone(), |text, argument| {
        let argument = argument.to_string_lossy();
        match argument.split_once("://") {
            Some((_, rest)) if !rest.is_empty() => text.replace(&format!("://{rest}"), "://…"),
            _ => text,
        }
    });
    if shown == whole {
        error.exit();
    }
    note!("{}", shown.trim_end());
    exit::exit(error.exit_code())
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "cuda-video", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}
