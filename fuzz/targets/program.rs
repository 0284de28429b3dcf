//! The program's options, and Y4M. An input is a line of options, and then a Y4M file.

#![no_main]
#![allow(dead_code, unused_imports, reason = "only a part of the program is here")]

macro_rules! note {
    ($($text:tt)*) => { drop(format!($($text)*)) };
}

#[path = "../../cuda-video-cli/src/convert/mod.rs"]
mod convert;
#[path = "../../cuda-video-cli/src/device.rs"]
mod device;
#[path = "../../cuda-video-cli/src/exit.rs"]
mod exit;
#[path = "../../cuda-video-cli/src/files/mod.rs"]
mod files;
#[path = "../../cuda-video-cli/src/progress.rs"]
mod progress;
#[path = "../../cuda-video-cli/src/selection.rs"]
mod selection;
#[path = "../../cuda-video-cli/src/source.rs"]
mod source;

use std::path::Path;
use std::sync::LazyLock;

use clap::Parser;
use cuda_video::Context;

use device::DeviceChoice;
use files::{Input, Location, Opened, Output, Purpose, Writing};

/// A GPU that no machine has, so that `convert` stops after it has checked its options.
const NOWHERE: DeviceChoice = DeviceChoice::Gpu(u32::MAX);

#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: convert::Options,
}

static GPU: LazyLock<Context> = LazyLock::new(|| Context::emulated().unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (line, clip) =
        bytes.split_at(bytes.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1));
    let (line, folder) = (String::from_utf8_lossy(line), tempfile::tempdir().unwrap());
    let input = folder.path().join(if line.contains("--in-size") { "in.yuv" } else { "in.y4m" });
    let output = folder.path().join(if line.contains("--dtype") { "out.npy" } else { "out.y4m" });
    std::fs::write(&input, clip).unwrap();
    std::os::unix::fs::symlink("/dev/null", &output).unwrap();

    let names = [Path::new("convert"), &input, &output].map(|it| it.to_str().unwrap());
    if let Ok(Arguments { options }) =
        Arguments::try_parse_from(names.into_iter().chain(line.split_whitespace()))
    {
        // A word that is no option would be one more file, anywhere.
        assert!(options.files.len() > 2 || convert::run(&options, NOWHERE).is_err());
    }
    let _ = copy(&input, &output);
});

/// Reads the frames and writes them again, with no conversion.
fn copy(from: &Path, to: &Path) -> anyhow::Result<()> {
    let given = source::Description::default();
    let input = Input::new(
        Opened::new(&Location::new(from), &given, Default::default())?,
        &given,
        Purpose::Play,
        NOWHERE,
    )?;
    let clip = files::Clip { info: input.clip().info.guessed(), ..input.clip() };
    let output = Output::create(&Location::new(to), clip, &input, Writing::default())?;
    input
        .shots(&GPU, clip.info)?
        .zip(1..)
        .try_for_each(|(shot, number)| output.write(number, &shot?.frame.map_read()?))
}
