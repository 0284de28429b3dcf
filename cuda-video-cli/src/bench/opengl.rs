//! 4K NV12 converted into an RGBA texture and drawn: on the GPU, and by way of the host.

use std::time::Instant;

use anyhow::Result;
use cuda_video::Format;
use cuda_video::gl::Headless;

use super::{Bench, Figures};
use crate::files::Size;
use crate::screen::Screen;

pub(super) fn measure(bench: &Bench) -> Result<Figures> {
    let Ok(headless) =
        Headless::new(bench.gpu.device()).inspect_err(|why| note!("OpenGL is not timed: {why}"))
    else {
        return Ok(Figures::new());
    };
    let info = bench.info((Format::Nv12, 3840, 2160))?;
    let (frames, size) = (
        bench.noise(info, bench.frames.min(8))?,
        Size { width: info.width(), height: info.height() },
    );

    let time = |interop: bool| -> Result<f64> {
        // SAFETY: the headless context is current, and outlives the screen.
        let mut screen = unsafe { Screen::new(&bench.gpu, |name| headless.proc_address(name)) }?;
        if !interop {
            screen.gl = screen.gl.without_interop();
        }
        screen.draw_offscreen(size)?;
        let draw = |frame| {
            let start = Instant::now();
            screen.draw(frame, size, size).map(|()| screen.finish()).map(|()| start.elapsed())
        };
        let mut times =
            frames.iter().cycle().take(2 * bench.runs).map(draw).collect::<Result<Vec<_>>>()?;
        times.sort();
        Ok(times[times.len() / 2].as_secs_f64() * 1e6)
    };
    let (direct, through_host) = (time(true)?, time(false)?);
    Ok(vec![
        ("interop_us", direct),
        ("through_host_us", through_host),
        ("speedup_times", through_host / direct),
    ])
}
