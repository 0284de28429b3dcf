//! The scaler's figures that were found by timing, and not derived.

/// The planner's tuned constants. None changes a result, except that `lane_rows` decides the order of long sums.
pub(super) struct Tuning {
    /// The numbers of taps that a slot can be compiled for. A short list means few kernels to compile.
    pub(super) slot_taps: [i32; 8],
    /// The most vertical weights of one output that one lane computes.
    pub(super) lane_rows: u32,
    /// A filter with at most this many taps per lane is compiled both to gather and to scatter.
    pub(super) short_taps: i16,
    /// The planner trades resident blocks for more slots, down to this many blocks per multiprocessor.
    pub(super) fewest_blocks: u32,
    /// The most blocks that a multiprocessor is planned for.
    pub(super) most_blocks: u32,
    /// With less shared memory than this beside its turned tiles, a block's runs and chunks are too short.
    pub(super) least_block_bytes: u32,
    /// The registers that a lane needs besides its slots': a fixed number, then more for each grid and for each store.
    pub(super) base_registers: i32,
    pub(super) grid_registers: i32,
    pub(super) store_registers: i32,
    /// A lane has enough slots to amortise a row's fixed costs once they fill this many registers.
    pub(super) slot_registers: i32,
    /// The most slots in a kernel that changes light, as each slot then takes much code.
    pub(super) recoloured_slots: i32,
    /// The bytes of the source's row past which a strip is narrowed.
    pub(super) row_bytes: f32,
    /// The most cache lines that one iteration of the ring's copy loop takes from a row.
    pub(super) burst_lines: i32,
    /// log2 of the most rows in a chunk.
    pub(super) chunk_log: i16,
    /// The rows per chunk that a run's tables must leave room for. The tables can always have half a warp's memory.
    pub(super) least_chunk_rows: i32,
    /// What it costs to start a run, in source rows.
    pub(super) start_rows: f32,
    /// The most single launches that are taken to share the GPU.
    pub(super) overlapping_launches: usize,
}

/// The figures for Hopper. No other architecture has been timed, so all use these, within their own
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
