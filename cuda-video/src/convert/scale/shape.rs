//! Cuts a job into strips and runs that fit the GPU, and lays out their shared memory. None of this changes a result.

use super::tuning::TUNING;
use crate::program::Gpu;
use crate::program::abi::{
    Blend_OVERWRITE, GridChoices, GridPlan, LINE, MAX_SLOTS, PART_ROWS, Pass, PassChoices, SECTOR,
    STRIP_WARPS, ScaleChoices, ScaleJob, VECTOR, WARP,
};

const WORD: i32 = size_of::<u32>() as i32;
/// Threads are given registers in multiples of this.
const REGISTER_UNIT: i32 = 8;
/// At an edge, a slot may read this many bytes past the ring. Those taps have a weight of zero.
const SLACK: i32 = 64;

/// The shared memory and the warps that a launch's jobs can use.
pub(super) struct Budget {
    /// The dynamic shared memory of a block, if the planned number are to be resident.
    block_bytes: i32,
    /// The most dynamic shared memory that a block can have, however few are resident.
    pub(super) most_block_bytes: u32,
    /// Each job's share of the warps that run at once.
    warps: f32,
}

/// The runs and the shared memory that a job needs. A launch provides the maximum over its jobs.
#[derive(Clone, Copy, Default)]
pub(super) struct Needs {
    pub(super) runs: u32,
    /// The bytes of shared memory common to a block's warps, and in `warp_bytes` those of each warp.
    pub(super) block_bytes: u32,
    pub(super) warp_bytes: u32,
}

impl Needs {
    pub(super) fn or(self, other: Self) -> Self {
        Self {
            runs: self.runs.max(other.runs),
            block_bytes: self.block_bytes.max(other.block_bytes),
            warp_bytes: self.warp_bytes.max(other.warp_bytes),
        }
    }
}

impl Budget {
    /// Chooses the slots per lane and the blocks per multiprocessor. `choices` must have its `slot_taps` already.
    pub(super) fn new(choices: &mut ScaleChoices, gpu: Gpu, jobs: usize) -> Self {
        let fixed = size_of::<ScaleJob>().next_multiple_of(LINE as usize) as u32;
        let block_bytes = |blocks: u32| {
            (gpu.shared_bytes / blocks - Gpu::RESERVED_SHARED_BYTES - fixed).cast_signed()
        };
        // More blocks hide more latency, but leave each lane fewer slots to spread a row's fixed costs over.
        let turned = choices.passes.iter().map(|pass| turned_bytes(pass, choices.transposed)).max();
        let tiles = (STRIP_WARPS * WARP * turned.unwrap_or(0)).cast_unsigned();
        let mut blocks =
            (gpu.shared_bytes / (TUNING.least_block_bytes + tiles)).clamp(1, TUNING.most_blocks);
        while !choose_slots(choices, blocks, block_bytes(blocks)) && blocks > TUNING.fewest_blocks {
            blocks -= 1;
        }
        choices.gpu = gpu.choices(blocks);

        Self {
            block_bytes: block_bytes(blocks),
            most_block_bytes: gpu.block_shared_bytes - fixed,
            warps: (gpu.multiprocessors * blocks * STRIP_WARPS as u32) as f32 / jobs as f32,
        }
    }

    /// Cuts one job's passes into strips and runs, and returns what the job needs of the launch.
    pub(super) fn shape(&self, passes: &mut [Pass], choices: &ScaleChoices) -> Needs {
        let mut strips = 0;
        for (pass, chosen) in passes.iter_mut().zip(&choices.passes) {
            cut_strips(pass, chosen, choices);
            strips += pass.strips;
        }
        // Both passes get the same number of runs, so that blocks that read the same rows start together.
        let groups = self.best_groups(&passes[0], strips, choices.radius);
        let mut needs = Needs::default();
        for (pass, chosen) in passes.iter_mut().zip(&choices.passes) {
            self.cut_runs(pass, groups, chosen, choices);
            let field_rows = pass.rows.count.cast_unsigned().div_ceil(1 << pass.interlaced);
            needs = needs.or(Needs {
                runs: field_rows.div_ceil(pass.run_rows.cast_unsigned()) << pass.interlaced,
                block_bytes: pass.warps_at.cast_unsigned(),
                warp_bytes: pass.warp_bytes.cast_unsigned(),
            });
        }
        needs
    }

    /// How many blocks to have down a strip. Long runs amortise the cost of starting, but the GPU idles while the last
    /// ones end. The total loss is least for a run near the geometric mean of the starting cost and a warp's share of
    /// the work.
    fn best_groups(&self, pass: &Pass, strips: i32, radius: i32) -> i32 {
        // Costs are in source rows. Writing an output row costs about as much as reading a source row.
        let row = 1.0 + f32::max(pass.grids[0].rows_per_output, pass.grids[1].rows_per_output);
        let start = TUNING.start_rows + 2.0 * radius as f32 * row;
        let strip = pass.rows.count as f32 * row;
        let runs = (strip * self.warps / (start * strips as f32)).sqrt();
        ((runs / STRIP_WARPS as f32 + 0.5) as i32).max(1)
    }

    /// Makes `groups` blocks down each strip, or more if their tables would be too long.
    fn cut_runs(&self, pass: &mut Pass, groups: i32, chosen: &PassChoices, choices: &ScaleChoices) {
        let (mut block, mut warp) = (Memory(0), Memory(0));
        let window_bytes = 2 * choices.radius * WORD;
        // The tables' bytes for each output, and for the rows that a run shares with the next.
        let (mut each, mut shared) = (1.0, 0);
        for (grid, chosen_grid) in read(&mut pass.grids, chosen) {
            grid.weight_words = (chosen_grid.slot_taps >> choices.whole_weights) as i16;
            grid.slots_at =
                block.take(chosen.slots * (2 + i32::from(grid.weight_words)) * WARP * WORD);
            let [row, output] =
                if grid.scatters == 0 { [0, window_bytes] } else { [window_bytes, 0] };
            each += (WORD + row) as f32 * grid.rows_per_output + (2 * WORD + output) as f32;
            shared += (WORD + row) * grid.row_taps;
        }
        (pass.warps_at, pass.slots) = (block.0, chosen.slots as i16);
        pass.turn_at = warp.take(pass.strip_columns * turned_bytes(chosen, choices.transposed));
        let budget = ((self.block_bytes - block.0) / STRIP_WARPS - SLACK).max(2 * warp.0);

        // A run has at least as many rows of its own as it shares.
        let rings =
            2 * TUNING.least_chunk_rows * (pass.grids[0].row_bytes + pass.grids[1].row_bytes);
        let room = (budget - warp.0 - rings).max((budget - warp.0) / 2);
        let longest = ((room - shared).max(shared) as f32 / each) as i32;
        let groups = groups.max(ceiling(pass.rows.count, longest.max(1) * STRIP_WARPS));
        let has_parts = pass.parts_across * pass.parts_down > 1;
        pass.run_rows = if has_parts { 1 } else { ceiling(pass.rows.count, groups * STRIP_WARPS) };
        // Whole tiles are the faster to store.
        if choices.transposed != 0 {
            let nearest = (pass.run_rows + chosen.tile_rows / 2).min(longest) & -chosen.tile_rows;
            pass.run_rows = if nearest > 0 { nearest } else { pass.run_rows };
        }

        let most_rows = f32::max(pass.grids[0].rows_per_output, pass.grids[1].rows_per_output);
        // The bytes of both halves of the rings, for each row in a chunk.
        let mut ring_bytes = 1;
        for (grid, _) in read(&mut pass.grids, chosen) {
            let outputs = pass.run_rows;
            let rows = grid.row_taps.min(PART_ROWS)
                + (grid.rows_per_output * (outputs - 1) as f32) as i32
                + 2;
            grid.outputs_at = warp.take((outputs + 2) * 2 * WORD);
            grid.rows_at = warp.take(rows * WORD);
            grid.weights_at =
                warp.take(window_bytes * if grid.scatters == 0 { outputs } else { rows });
            // A grid with half the rows has chunks of half as many.
            grid.chunk_log = -i16::from(2.0 * grid.rows_per_output <= most_rows);
            ring_bytes += grid.row_bytes << (1 + grid.chunk_log);
        }
        let chunk_log = ((budget - warp.0) / ring_bytes).max(1).ilog2() as i16;
        for (grid, _) in read(&mut pass.grids, chosen) {
            grid.chunk_log = (grid.chunk_log + chunk_log).clamp(0, TUNING.chunk_log);
            grid.ring_at = warp.take((2 * grid.row_bytes) << grid.chunk_log);
        }
        warp.take(SLACK);
        pass.warp_bytes = warp.0;
    }
}

/// Gives each lane as many slots as fit, with `blocks` blocks resident and `block_bytes` of shared memory for each.
/// Returns whether the slots are enough to amortise a row's fixed costs.
fn choose_slots(choices: &mut ScaleChoices, blocks: u32, block_bytes: i32) -> bool {
    let registers =
        (Gpu::REGISTERS / (blocks * (WARP * STRIP_WARPS) as u32)).cast_signed() & -REGISTER_UNIT;
    let most = if choices.colour.src_transfers == 0 { MAX_SLOTS } else { TUNING.recoloured_slots };
    let window = 2 * choices.radius;
    // A slot's part of a row, at the greatest ratio that it has room for.
    let row_bytes =
        |grid: &GridChoices| WARP * grid.widest_step * grid.slot_taps.max(window) / window;
    let mut are_enough = true;
    for pass in choices.passes.iter_mut().filter(|pass| pass.channels != 0) {
        let stores = pass.store_bytes.iter().filter(|&&bytes| bytes != 0).count() as i32;
        let (mut each, mut free) =
            (0, registers - TUNING.base_registers - stores * TUNING.store_registers);
        let mut slot_bytes = STRIP_WARPS * WARP * turned_bytes(pass, choices.transposed);
        for grid in pass.grids.iter().filter(|grid| grid.channels != 0) {
            // A slot's registers hold its weights, position and gain, and for each channel a window and the current
            // row.
            let words = (grid.slot_taps >> choices.whole_weights) + 2;
            each += words
                + (window + 1 + 2 * choices.in_parts) * grid.channels.count_ones().cast_signed();
            free -= TUNING.grid_registers;
            slot_bytes += words * WARP * WORD + STRIP_WARPS * 2 * grid.planes * row_bytes(grid);
        }
        // A blend also holds the destination's old samples for each slot.
        each += i32::from(choices.colour.blend != Blend_OVERWRITE)
            * pass.channels.count_ones().cast_signed();
        // Up to a half of the memory is for the runs' tables.
        let fitting = (free / each.max(1)).min(block_bytes / 2 / slot_bytes.max(1));
        pass.slots = fitting.clamp(1, most);
        are_enough &= fitting >= most || fitting * each >= TUNING.slot_registers;
        for grid in &mut pass.grids {
            grid.burst_lines = (pass.slots * row_bytes(grid) / LINE + 1).min(TUNING.burst_lines);
        }
    }
    are_enough
}

/// The bytes of the turned tile for each column.
fn turned_bytes(pass: &PassChoices, transposed: i32) -> i32 {
    let stores = pass.store_bytes.iter().filter(|&&bytes| bytes != 0 && transposed != 0);
    stores.map(|bytes| pass.tile_rows * bytes + WORD).sum()
}

/// Cuts a pass into strips, each of as many slots' columns as the ring has room for, and sizes the ring's rows.
fn cut_strips(pass: &mut Pass, chosen: &PassChoices, choices: &ScaleChoices) {
    let (mut ratios, mut column_bytes) = ([0.0; 2], 0.0);
    for ((grid, chosen), ratio) in read(&mut pass.grids, chosen).zip(&mut ratios) {
        *ratio = grid.across.ratio();
        column_bytes += *ratio * (chosen.widest_step * chosen.planes) as f32;
    }
    let (slot_columns, fitting) =
        (WARP / pass.column_lanes, (TUNING.row_bytes / column_bytes) as i32);
    pass.strip_columns = match pass.parts_across {
        1 if fitting >= chosen.slots * slot_columns => chosen.slots * slot_columns,
        // Only a filter that skips samples can reach far with so few taps.
        1 if fitting < slot_columns && pass.column_lanes == 1 => fitting.max(1),
        1 => (fitting / slot_columns).max(1) * slot_columns,
        _ => 1,
    };
    pass.strips = ceiling(pass.columns.count, pass.strip_columns);

    // A row starts up to a sector before its first sample, and a slot's last load is of the word after its samples.
    let margins = SECTOR + if choices.src_aligned == 0 { VECTOR } else { 0 } + WORD;
    for ((grid, chosen), ratio) in read(&mut pass.grids, chosen).zip(ratios) {
        let last_column = (ratio * (pass.strip_columns - 1) as f32) as i32 + 2;
        let samples =
            last_column + (pass.column_lanes - 1) * i32::from(grid.lane_taps) + chosen.slot_taps;
        grid.plane_bytes = in_sectors(samples * chosen.widest_step + margins);
        grid.row_bytes = grid.plane_bytes * chosen.planes;
    }
}

/// The grids that a pass reads.
fn read<'a>(
    grids: &'a mut [GridPlan; 2],
    chosen: &'a PassChoices,
) -> impl Iterator<Item = (&'a mut GridPlan, &'a GridChoices)> {
    grids.iter_mut().zip(&chosen.grids).filter(|it| it.1.channels != 0)
}

fn ceiling(count: i32, divisor: i32) -> i32 {
    count.cast_unsigned().div_ceil(divisor.cast_unsigned()).cast_signed()
}

/// Rounds up to whole sectors. A copy that is aligned differently in global and shared memory fetches each sector
/// twice.
fn in_sectors(bytes: i32) -> i32 {
    (bytes + SECTOR - 1) & -SECTOR
}

/// A bump allocator of shared memory, which holds the bytes given out so far.
struct Memory(i32);

impl Memory {
    /// Reserves `bytes`, rounded up to whole sectors, and returns their offset.
    fn take(&mut self, bytes: i32) -> i32 {
        let end = self.0 + in_sectors(bytes);
        std::mem::replace(&mut self.0, end)
    }
}
