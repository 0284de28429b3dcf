//! `cuda-video play`.

mod clock;
mod window;

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use anyhow::{Context as _, Result};
use cuda_video::gl::Headless;
use cuda_video::{Context, Format, Frame, VideoInfo};

use crate::device::DeviceChoice;
use crate::files::{Clip, Input, Kind, Leftovers, Location, Output, Size};
use crate::screen::Screen;
use crate::source::SourceOptions;

const FRAMES_AHEAD: usize = 4;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The window's size at first; by default the picture's
    #[arg(long, value_name = "WxH")]
    size: Option<Size>,
    /// Open no window, and save what it would show: the first frame, or with --frames the last
    #[arg(long, value_name = "FILE.png")]
    screenshot: Option<PathBuf>,
    #[command(flatten)]
    source: SourceOptions,
}

pub(crate) fn run(options: &Options, choice: DeviceChoice) -> Result<()> {
    let frames = options.screenshot.as_ref().map(|_| std::num::NonZeroU64::MIN);
    let (input, info) = options.source.open(frames, true, choice)?;
    let clip = input.clip();
    let size = options.size.unwrap_or(clip.display_size());
    let shown = VideoInfo::new(Format::Rgb, size.width, size.height)
        .context("bad --size")?
        .or_sdr(info)
        .converted_from(info)?;
    let Some(path) = &options.screenshot else {
        let gpu = choice.open()?.device.primary_context()?;
        let title = options.source.input.file_name().unwrap_or_default().display().to_string();
        return window::play(&gpu, read_ahead(&gpu, input, info)?, clip, size, &title);
    };

    let mut output = picture_file(path, Clip { info: shown, rate: None, aspect: None }, &input)?;
    let gpu = choice.open()?.device.primary_context()?;
    let headless = Headless::new(gpu.device()).or_else(|_| Headless::any())?;
    // SAFETY: the headless context is current, and outlives the screen.
    let mut screen = unsafe { open_screen(&gpu, |name| headless.proc_address(name)) }?;
    screen.draw_offscreen(size)?;
    for frame in read_ahead(&gpu, input, info)? {
        screen.draw(&frame?, clip.display_size(), size)?;
    }
    output.write(&screen.pixels(size))?;
    output.finish().map(drop)
}

fn picture_file(path: &Path, clip: Clip, input: &Input) -> Result<Output> {
    let location = Some(Location::new(path)).filter(|location| location.kind == Kind::Png);
    Output::create(
        &location.context("--screenshot takes a .png file")?,
        clip,
        input,
        Leftovers::Refuse,
    )
    .with_context(|| format!("cannot write {}", path.display()))
}

/// # Safety
///
/// As for [`Screen::new`].
unsafe fn open_screen(
    gpu: &Context,
    load: impl Fn(&std::ffi::CStr) -> *const std::ffi::c_void,
) -> Result<Screen> {
    // SAFETY: by this function's contract.
    let screen = unsafe { Screen::new(gpu, load) }?;
    if let Err(why) = screen.gl.probe() {
        note!("frames go through the host: {why}");
    }
    Ok(screen)
}

/// Reads on a thread, a few frames ahead.
fn read_ahead(gpu: &Context, input: Input, info: VideoInfo) -> Result<Receiver<Result<Frame>>> {
    let sources = input.frames(gpu, info, FRAMES_AHEAD)?;
    let (sender, frames) = mpsc::sync_channel(FRAMES_AHEAD);
    thread::spawn(move || {
        for frame in sources {
            if frame.is_err() | sender.send(frame).is_err() {
                break;
            }
        }
    });
    Ok(frames)
}
