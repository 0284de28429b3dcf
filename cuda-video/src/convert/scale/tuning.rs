//! The scaler's figures that were found by timing, and not derived.

/// None of these changes a result, except that `lane_rows` decides the order of long sums.
pub(super) struct Tuning {
    /// The room for taps that a slot can be compiled with. Having few makes few kernels.
    pub(super) slot_taps: [i32; 8],
    /// The most of an output's weights down that one lane works out.
    pub(super) lane_rows: u32,
    /// A filter with no more taps for a lane is compiled both to gather and to scatter.
    pub(super) short_taps: i16,
    /// A multiprocessor gives up blocks for more slots until it has this many.
    pub(super) fewest_blocks: u32,
    /// The most blocks that a multiprocessor is planned for.
    pub(super) most_blocks: u32,
    /// With less shared memory than this beside its turned tiles, a block's runs and chunks are too short.
    pub(super) least_block_bytes: u32,
    /// The registers that a lane needs besides its slots': in any case, for each grid, and for each store.
    pub(super) base_registers: i32,
    pub(super) grid_registers: i32,
    pub(super) store_registers: i32,
    /// Slots that fill so many registers are enough to spread a row's fixed costs.
    pub(super) slot_registers: i32,
    /// The most slots where light changes, which takes much code for each.
    pub(super) recoloured_slots: i32,
    /// The bytes of the source's row past which a strip is narrowed.
    pub(super) row_bytes: f32,
    /// The most lines that one turn of the ring's loop copies.
    pub(super) burst_lines: i32,
    /// log2 of the most rows in a chunk.
    pub(super) chunk_log: i16,
    /// A run's tables may take a warp's memory until chunks have this many rows, and half of it in any case.
    pub(super) least_chunk_rows: i32,
    /// What it costs to start a run, in source rows.
    pub(super) start_rows: f32,
    /// How many single launches are taken to share the GPU, where they can overlap.
    pub(super) overlapping_launches: usize,
}

/// Timed on Hopper. No other architecture has been, so they all take these, within their own
/// [limits](crate::program::Gpu).
pub(super) const TUNING: Tuning = Tuning {
    slot_taps: [2, 4, 6, 8, 12, 16, 20, crate::program::abi::MAX_SLOT_TAPS],
    lane_rows: 12,
    short_taps: 8,
    fewest_blocks: 3,
    most_blocks: 5,
    least_block_bytes: 16 << 10,
    base_registers: 12,
    grid_registers: 12,
    store_registers: 4,
    slot_registers: 58,
    recoloured_slots: 2,
    row_bytes: 2048.0,
    burst_lines: 5,
    chunk_log: 3,
    least_chunk_rows: 2,
    start_rows: 20.0,
    overlapping_launches: 10,
};
