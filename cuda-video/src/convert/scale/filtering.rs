//! How a job's filters are applied. This decides the order of its sums, so it depends on nothing but the job, and a
//! batch gives the same bits as single calls.

use super::tuning::TUNING;
use crate::convert::axis::{Fields, Grid, Resampling};
use crate::convert::task::Task;
use crate::program::abi::{Extent, MAX_SLOT_TAPS, PART_ROWS, Pass, ScaleChoices, WARP};

/// Gives the passes their extents and axes, and makes room for their taps in `choices`.
pub(super) fn plan(task: &Task<'_>, passes: &mut [Pass], choices: &mut ScaleChoices) {
    let hows = [task.resampling(0), task.resampling(1)];
    let (from, to) = (Grid::all(&task.src.info), Grid::all(&task.dst.info));
    // From here on, the axes are the source's.
    let (transposed, area) = (task.mapping.transposed, task.area.turned(task.mapping.transposed));
    for ((pass, &[across, down]), chosen) in passes.iter_mut().zip(&to).zip(&mut choices.passes) {
        let to = if transposed { [down, across] } else { [across, down] };
        (pass.width, pass.columns) = outputs(task, &hows[0], to[0], area.width);
        (pass.height, pass.rows) = outputs(task, &hows[1], to[1], area.height);
        pass.interlaced = matches!(hows[1].fields, Some(Fields::Both { .. })).into();

        let (mut taps_across, mut most_rows) = ([0; 2], 1);
        for (index, grid) in pass.grids.iter_mut().enumerate() {
            if chosen.grids[index].channels != 0 {
                grid.across = hows[0].axis(from[index][0], to[0], choices.whole_weights != 0);
                grid.down = hows[1].axis(from[index][1], to[1], false);
                let rows = grid.down.taps();
                let (scatters, ratio) =
                    (rows > 2 * choices.radius.cast_unsigned(), grid.down.ratio());
                (grid.scatters, grid.is_sparse) =
                    (scatters.into(), (!scatters && ratio > rows as f32).into());
                (grid.row_taps, grid.rows_per_output) =
                    (rows.cast_signed(), ratio.min(rows as f32));
                grid.output_lanes_log = rows
                    .min(PART_ROWS as u32)
                    .div_ceil(TUNING.lane_rows)
                    .next_power_of_two()
                    .ilog2()
                    .cast_signed();
                (taps_across[index], most_rows) = (
                    grid.across.taps().min(grid.across.inputs()),
                    most_rows.max(rows.min(grid.down.inputs())),
                );
            }
        }

        let slots = taps_across[0].max(taps_across[1]).div_ceil(MAX_SLOT_TAPS as u32).max(1);
        let lanes = slots.min(WARP as u32);
        let parts = slots.div_ceil(WARP as u32);
        (pass.column_lanes, pass.parts_across) = (lanes.cast_signed(), parts.cast_signed());
        pass.parts_down = most_rows.div_ceil(PART_ROWS as u32).cast_signed();
        choices.split |= i32::from(lanes > 1);
        choices.in_parts |= i32::from(pass.parts_across * pass.parts_down > 1);
        for ((grid, taps), chosen) in pass.grids.iter_mut().zip(taps_across).zip(&mut chosen.grids)
        {
            if taps > 0 {
                grid.lane_taps =
                    if slots == 1 { taps } else { taps.div_ceil(lanes * parts) } as i16;
                let room = TUNING.slot_taps.into_iter().find(|&room| room >= grid.lane_taps.into());
                chosen.slot_taps =
                    chosen.slot_taps.max(room.expect("the taps were shared out to fit"));
                // Short filters take little code, so compile both gather and scatter: a crop of a new shape then needs
                // no new kernel.
                let has_both = grid.lane_taps <= TUNING.short_taps;
                chosen.can_gather |= i32::from(has_both || grid.scatters == 0);
                chosen.can_scatter |= i32::from(has_both || grid.scatters != 0);
            }
        }
    }
}

/// How many samples of `grid` cover the area's `pixels` along one axis, and which of those the picture covers.
#[inline(always)]
fn outputs(task: &Task<'_>, how: &Resampling, grid: Grid, pixels: u32) -> (i32, Extent) {
    let all = grid.samples(pixels).cast_signed();
    // A blended layer covers at least a part of every chroma sample in its area.
    if task.is_blended() && grid.step > 1 {
        return (all, Extent { first: 0, count: all });
    }
    let (start, len) = how.to;
    let end = grid.samples(len.wrapping_add_signed(start).min(pixels)).cast_signed();
    let first = grid.sample_of(start.max(0).cast_unsigned()).cast_signed();
    (all, Extent { first, count: end - first })
}
