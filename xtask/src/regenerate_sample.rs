//! Draws the sample clip that the README converts: colour bars over a grey ramp, and a moving disc.

use anyhow::Result;
use xshell::Shell;

use crate::generated::Mode;

const WIDTH: usize = 128;
const HEIGHT: usize = 72;
const FRAMES: usize = 5;

/// The 75% bars of ITU-R BT.801, as limited-range BT.601 codes.
const BARS: [[u8; 3]; 8] = [
    [235, 128, 128],
    [162, 44, 142],
    [131, 156, 44],
    [112, 72, 58],
    [84, 184, 198],
    [65, 100, 212],
    [35, 212, 114],
    [16, 128, 128],
];

pub(crate) fn run(sh: &Shell, mode: Mode) -> Result<()> {
    let mut clip = format!(
        "YUV4MPEG2 W{WIDTH} H{HEIGHT} F5:1 Ip A1:1 C420paldv XCOLORRANGE=LIMITED XC=,,6,2\n"
    )
    .into_bytes();
    for frame in 0..FRAMES {
        clip.extend(b"FRAME\n");
        for (component, step) in [(0, 1), (1, 2), (2, 2)] {
            for y in (0..HEIGHT).step_by(step) {
                clip.extend((0..WIDTH).step_by(step).map(|x| pixel(frame, x, y)[component]));
            }
        }
    }
    mode.update(sh, "samples/bars.y4m", clip)
}

fn pixel(frame: usize, x: usize, y: usize) -> [u8; 3] {
    let disc = ((2 * frame + 1) * WIDTH / (2 * FRAMES), HEIGHT / 2);
    if x.abs_diff(disc.0).pow(2) + y.abs_diff(disc.1).pow(2) < 100 {
        [126, 128, 128]
    } else if y < HEIGHT * 3 / 4 {
        BARS[x * BARS.len() / WIDTH]
    } else {
        [(16 + 219 * x / (WIDTH - 1)) as u8, 128, 128]
    }
}
