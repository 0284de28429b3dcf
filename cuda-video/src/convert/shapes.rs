//! Plans and queues launches of `kernels/shapes/`.

use bytemuck::Zeroable;

use super::colours;
use super::task::{Mixing, Side};
use crate::driver::{LaunchSize, Queue};
use crate::error::Result;
use crate::frame::Access;
use crate::program::abi::{
    self, Bounds, SHAPE_ROWS, SHAPE_WARPS, ShapesChoices, ShapesParameter, WARP,
};
use crate::program::{Launcher, Plan, SHAPES};
use crate::video::{CodeMatrix, Rect};

/// The pixels of `outer` that are not in `inner`. Both lie in the destination.
pub(super) struct Shape {
    pub(super) outer: Rect,
    pub(super) inner: Rect,
    pub(super) colour: [u8; 4],
    pub(super) mixing: Mixing,
}

/// Draws `shapes` in order on `canvas`, which the caller has borrowed exclusively.
pub(super) fn draw<'s>(
    launcher: &Launcher,
    queue: &Queue<'_>,
    canvas: Side<'_>,
    shapes: impl Iterator<Item = &'s Shape>,
) -> Result<()> {
    let (info, mut shapes) = (canvas.info, shapes.peekable());
    while let Some(first) = shapes.peek() {
        let mut parameter = ShapesParameter::zeroed();
        let mut all = first.outer;
        for (place, shape) in parameter.shapes.iter_mut().zip(&mut shapes) {
            *place = abi::Shape {
                outer: bounds(shape.outer),
                inner: bounds(shape.inner),
                colour: u32::from_le_bytes(shape.colour),
                opacity: shape.mixing.opacity,
                blend: shape.mixing.mode(),
            };
            (all, parameter.count) = (all.joined(shape.outer), parameter.count + 1);
        }
        let all = all.on_whole_samples(info);
        [parameter.left, parameter.top, parameter.width, parameter.height] =
            [all.x, all.y, info.width(), info.height()].map(u32::cast_signed);
        parameter.dst = canvas.surface;
        parameter.matrix = CodeMatrix::from_rgba(&info).0.map(|row| row.map(|it| it as f32));

        let across = WARP as u32 * info.format().subsampling().0;
        let down = (SHAPE_WARPS * SHAPE_ROWS) as u32;
        let mut plan = Plan {
            program: &SHAPES,
            choices: ShapesChoices {
                gpu: launcher.gpu()?.choices(0),
                colour: colours::of_formats([info.format(); 2]),
                has_chroma_by_field: info.has_chroma_by_field().into(),
            },
            parameter,
            jobs: |_, _: &mut _| (),
            job_bytes: 0,
            size: LaunchSize {
                grid: [all.width.div_ceil(across), all.height.div_ceil(down), 1],
                block: [WARP, SHAPE_WARPS, 1].map(i32::cast_unsigned),
                shared_bytes: 0,
            },
        };
        // SAFETY: the kernel uses only the canvas's samples, each from one thread, and the caller has borrowed it.
        unsafe {
            launcher.launch(queue, &mut plan, [(canvas.storage, Access::Write)].into_iter())
        }?;
    }
    Ok(())
}

/// A rectangle's edges, as the kernel takes them. Every coordinate in a frame fits in 16 bits.
fn bounds(Rect { x, y, width, height }: Rect) -> Bounds {
    let [left, top, right, bottom] = [x, y, x + width, y + height].map(|edge| edge as u16);
    Bounds { left, top, right, bottom }
}
