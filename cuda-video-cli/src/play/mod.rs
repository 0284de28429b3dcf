//! `cuda-video play`.

mod clock;
mod playback;
mod window;

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use cuda_video::gl::Headless;
use cuda_video::{Context, FieldRate, Format, Ratio, Tags, VideoInfo};

use crate::device::DeviceChoice;
use crate::files::{Clip, Input, Kind, Location, Output, Purpose, Sizing, Writing};
use crate::screen::Screen;
use crate::source::{Reading, SourceOptions};
use playback::Playback;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Compressed video, Y4M, a PNG or JPEG or a sequence of them (%04d.png), a raw .yuv, .rgb or .raw file, or - for standard input
    input: PathBuf,
    /// The window's size at first; by default the picture's. A side of -1 keeps the shape
    #[arg(long, value_name = "WxH", allow_hyphen_values = true)]
    size: Option<Sizing>,
    /// Open no window, and save what it would show: the first frame, or with --frames the last
    #[arg(long, value_name = "FILE.png")]
    screenshot: Option<PathBuf>,
    #[command(flatten)]
    source: SourceOptions,
}

pub(crate) fn run(options: &Options, choice: DeviceChoice) -> Result<()> {
    let is_live = options.screenshot.is_none();
    let reading = Reading {
        purpose: Purpose::Play,
        frames: (!is_live).then_some(std::num::NonZeroU64::MIN),
        deinterlace: Some(if is_live { FieldRate::Field } else { FieldRate::Frame }),
        is_live,
    };
    let (input, info) = options.source.open(&options.input, reading, choice)?;
    let clip = input.clip();
    let size = options.size.map_or(clip.display_size(), |size| size.for_clip(clip));
    let shown = VideoInfo::new(Format::Rgb, size.width, size.height)
        .context("bad --size")?
        .or_sdr(info)
        .converted_from(info)?;
    let Some(path) = &options.screenshot else {
        let gpu = choice.open()?.context()?;
        let location = Location::new(&options.input);
        let title = match location.url() {
            Some(_) => location.to_string(),
            None => options.input.file_name().unwrap_or_default().display().to_string(),
        };
        return window::play(
            gpu,
            Playback::new(input.shots(gpu, info)?, clip.rate),
            clip.display_size(),
            size,
            &title,
        );
    };

    let square = Tags { pixel_aspect: Some(Ratio::ONE), ..Tags::default() };
    let output = picture_file(path, Clip { info: shown, rate: None }.overridden(square)?, &input)?;
    let gpu = choice.open()?.context()?;
    let headless = Headless::new(gpu.device()).or_else(|_| Headless::any())?;
    // SAFETY: the headless context is current, and outlives the screen.
    let mut screen = unsafe { open_screen(gpu, |name| headless.proc_address(name)) }?;
    screen.draw_offscreen(size)?;
    for shot in input.shots(gpu, info)? {
        screen.draw(&shot?.frame, clip.display_size(), size)?;
    }
    output.write(1, &screen.pixels(size))?;
    output.finish().map(drop)
}

fn picture_file(path: &Path, clip: Clip, input: &Input) -> Result<Output> {
    let location = Some(Location::new(path)).filter(|location| location.kind == Kind::Png);
    Output::create(
        &location.context("--screenshot takes a .png file")?,
        clip,
        input,
        Writing::default(),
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
