// All that the host and the kernels share. `cargo xtask regenerate-kernels` makes the Rust of it,
// which refuses a struct with implicit padding. docs/kernels.md defines the terms.
//
// Each kernel has its `Choices`, which are compiled in, and its `Job`, which is read as it runs.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

/// The threads that run in step.
constexpr int WARP = 32;
/// The bytes of the widest load, of the least that the caches move, and of one of their lines.
constexpr int VECTOR = 16, SECTOR = 32, LINE = 128;
/// The most channels of a format, and the most planes.
constexpr int CHANNELS = 4;

// ---- Launches ----

/// The GPU that a kernel is compiled for. Every kernel's choices start with this.
struct GpuChoices {
    /// Ten times the compute capability, as in `sm_75`.
    int architecture;
    /// The blocks that a multiprocessor must have registers for. Zero leaves that to the compiler.
    int blocks;
};

/// The first architecture that can copy to shared memory in the background.
constexpr int ASYNC_COPY_ARCHITECTURE = 80;
/// The first architecture that can start a launch before the last one ends.
constexpr int OVERLAP_ARCHITECTURE = 90;

/// Where a launch's jobs are, one for each `blockIdx.z`. Every kernel's parameter starts with this.
struct alignas(16) JobList {
    /// Zero if there is one job, which is in the parameter.
    u64 address;
    /// The bytes of each. The end of a job may be left off where the choices make no use of it.
    u64 stride;
};

// ---- Formats and colour ----

/// A pixel format. Its channels are in stored order, but with luma first if chroma is subsampled.
struct Format {
    int channels;
    /// 1 if packed, `channels` if planar, 2 if channels 1 and 2 share a plane.
    int planes;
    /// The bytes of one stored sample, or of the word whose bit fields are the samples.
    int bytes;
    int is_float;
    /// Whether the word of bit fields has its highest byte first.
    int is_big_endian;
    /// For each channel: the bytes from one sample to the next, and before a row's first.
    int steps[CHANNELS], offsets[CHANNELS];
    /// For each channel: the bits below a sample, and in it.
    int shifts[CHANNELS], depths[CHANNELS];
    /// log2 of the pixels for each sample of chroma.
    int sub_x, sub_y;
};

/// The planes of a frame.
struct alignas(16) Surface {
    u64 base[CHANNELS];
    /// Negative to turn the plane upside down.
    int pitch[CHANNELS];
};

/// A code's bits, taken as a float, are the denormal number code · 2^-149, so converting it takes
/// no instruction. The first filter's weights are multiplied by this, which makes it normal.
constexpr float LIFT = 0x1p126f;
/// What a code of one amounts to once it is lifted.
constexpr float CODE = 0x1p-23f;
/// A floating-point sample is multiplied by this, so that it too can be lifted.
constexpr float FLOAT_UNIT = 0x1p-40f;
/// A byte placed in this number's mantissa is normal at once, with no lifting. Sums then keep only
/// eight bits of fraction, too few for long filters or deep results.
constexpr float BIAS = 0x1p15f;

/// Output channel i is row i · (the input's channels, 1).
using Matrix = float[CHANNELS][CHANNELS + 1];

/// Transfer functions.
enum Transfer : int { BT709, SRGB, LINEAR, PQ, HLG };

/// The white of SDR, at which light is 1.
constexpr float WHITE_NITS = 203;
/// The constants of SMPTE ST 2084, and the light at its peak.
constexpr float PQ_M1 = 2610.0f / 16384, PQ_M2 = 2523.0f / 32, PQ_TOP = 10000 / WHITE_NITS;
constexpr float PQ_C1 = 107.0f / 128, PQ_C2 = 2413.0f / 128, PQ_C3 = 2392.0f / 128;

/// Light that is to be tone-mapped is scaled down by so many stops, which brings all of it below 1.
constexpr int HEADROOM_STOPS = 14;

/// The terms of the polynomial that stands for the tone curve.
constexpr int TONE_TERMS = 7;
/// How many of the last of those a result in bytes takes. The others are then zero.
constexpr int BYTE_TONE_TERMS = 5;

/// The curve of BT.2390 for one peak, from stops to stops. src/convert/tone_curve.rs fits it.
struct ToneCurve {
    /// Take the stops of light that has its headroom to x, which is 0 at the peak and 1 at the
    /// knee.
    float gain, offset;
    /// The result, in stops above white, is x times this polynomial of x. The highest term is
    /// first.
    float terms[TONE_TERMS];
};

/// A change of primaries and transfer.
struct alignas(16) Recolouring {
    /// From the source's channels to R, G, B and A, from 0 to 1.
    Matrix decode;
    float primaries[3][3];
    /// Each a `Transfer`.
    int from, to;
    /// 1 if HDR is tone-mapped, and `primaries` then includes 2^-HEADROOM_STOPS. Else 0.
    float tone_mapping;
    /// Whether linear light is clamped.
    int clipped;
    ToneCurve tone_curve;
    int unused[2];
};

/// How a layer meets what is below it.
enum Blend : int {
    /// Nothing is read of the destination.
    OVERWRITE,
    /// Alpha is one more channel, so only opacity and the layer's edges let anything through.
    REPLACE,
    STRAIGHT,
    PREMULTIPLIED
};

/// What a blend takes beyond its choices.
struct alignas(16) Blending {
    /// The destination's codes for black, towards which premultiplied colours are scaled.
    float black[CHANNELS];
    /// For each axis, how much of its first and its last chroma sample the layer covers.
    float coverage[2][2];
    float opacity;
    /// Take the source's alpha, as the kernel holds it, to the range 0 to 1. Only samples that hold
    /// `BIAS` have an offset.
    float alpha_gain, alpha_offset;
    int unused;
};

/// What is compiled in of the way from one format's codes to another's.
struct ColourChoices {
    Format src, dst;
    /// Bit `CHANNELS · row + column` is set if that entry of the matrix may be other than zero.
    int terms;
    /// The same for `Recolouring::decode`.
    int decode_terms;
    /// A bit for each `Transfer` that a job's source has, and its destination. Zero if light stays.
    int src_transfers, dst_transfers;
    /// A `Blend`.
    int blend;
    /// The channel of alpha before the last matrix, and after it. Each is -1 if there is none.
    int src_alpha, dst_alpha;
    /// The source's channel by which colours are weighted as they are resampled, or -1.
    int weighting_alpha;
};

// ---- same_size/ ----

/// A thread converts a square of pixels with this side.
constexpr int TILE = 4;
/// The warps of a block, which lie one below the other.
constexpr int TILE_WARPS = 8;
/// The segments in the table of the PQ curve, each of two floats. Segment i lies around the value
/// i / (PQ_SEGMENTS - 1).
constexpr int PQ_SEGMENTS = 1024;
/// The words in shared memory for each row of tiles that are handed over. The padding spreads a
/// column of them over the banks.
constexpr int HANDOVER_PITCH = WARP + WARP / TILE_WARPS;

struct SameSizeChoices {
    GpuChoices gpu;
    ColourChoices colour;
    /// Whether chroma lies at the centre of its pixels: across, and down.
    int src_centred[2], dst_centred[2];
    /// Whether every row starts on 16 bytes, and has room for whole tiles.
    int src_aligned, dst_aligned;
    /// Whether samples hold `BIAS`, and are not lifted.
    int biased;
    /// Whether the source's rows become columns. The destination's centring is then in the source's
    /// axes.
    int transposed;
    /// Whether PQ is looked up in a table, which is exact enough for a result in bytes.
    int has_pq_table;
};

struct SameSizeJob {
    Surface src, dst;
};

struct SameSizeParameter {
    JobList list;
    SameSizeJob job;
    Matrix matrix;
    Recolouring recolouring;
    Blending blending;
    int width, height;
    /// The address of the table of the PQ curve, if the choices have one.
    u64 pq_table;
};

// ---- scale/ ----
//
// Until the stores, across and down are the source's axes.

/// The most warps of a block, which share a strip.
constexpr int STRIP_WARPS = 4;
/// The most slots of a lane.
constexpr int MAX_SLOTS = 8;
/// The most taps of a slot.
constexpr int MAX_SLOT_TAPS = 24;
/// The most lobes on each side of a filter.
constexpr int MAX_RADIUS = 3;
/// The most rows that an output takes in one part.
constexpr int PART_ROWS = 192;
/// The width of the destination that a block of bars covers.
constexpr int BAR_COLUMNS = 256;

/// The shapes of filters.
enum Curve : int { TRAPEZOID, CATMULL_ROM, LANCZOS };

/// Where one grid's outputs lie among another's inputs, along one axis.
///
/// Positions count half pixels of both frames at once. So every distance is a whole number, which a
/// float holds exactly, and a weight that should be zero is.
struct alignas(16) Axis {
    /// From one input to the next.
    u32 spacing;
    /// (2^32 - 1) / `spacing`, rounded down.
    u32 inverse;
    /// No input further from an output has any weight.
    u32 reach;
    /// The width of one lobe. For a trapezoid, its height.
    float lobe;
    /// Scales the curve: to 16 bits for whole weights, and else to at most 1.
    float unit;
    /// The position of output 0, from input `origin`.
    u32 centre;
    /// From one output to the next. Negative if the axis is reversed.
    int advance;
    /// An input far enough before the first that positions are positive.
    int origin;
    /// The first and last inputs that may be read.
    int lowest, highest;
    /// 1 if an output takes only the inputs of one field.
    short interlaced;
    /// 1 if outputs then take the two fields by turns. Else all take the same.
    short alternates;
    /// The field that output 0 takes.
    u16 field;
    /// 1 if the input at the very end of an output's reach is a tap, as for a tie of nearest.
    u16 closed;
};

/// What is compiled in of how a pass reads one grid of the source.
struct GridChoices {
    /// A bit for each channel that is read. On chroma's grid, channel 3 is the alpha of each
    /// sample's first pixel.
    int channels;
    /// The planes that hold those.
    int planes;
    /// For each channel, its plane's place among those that are read.
    int plane_places[CHANNELS];
    /// The most bytes from one sample to the next in any of those planes.
    int widest_step;
    /// The taps that a slot has room for. Even.
    int slot_taps;
    /// Whether there is code for jobs that gather, and for those that scatter.
    int can_gather, can_scatter;
    /// How many lines of 128 bytes one turn of the ring's loop copies from a row.
    int burst_lines;
};

struct PassChoices {
    /// A bit for each channel of the destination that it makes.
    int channels;
    /// For each of those, the bytes of the store that starts with it, or zero if it joins the store
    /// of the channel before.
    int store_bytes[CHANNELS];
    /// The rows of a turned tile. A power of two.
    int tile_rows;
    /// The slots of a lane.
    int slots;
    GridChoices grids[2];
};

struct ScaleChoices {
    GpuChoices gpu;
    ColourChoices colour;
    /// A `Curve`, and its lobes on each side.
    int curve, radius;
    /// Whether the weights across are whole numbers of 16 bits, and the samples bytes.
    int whole_weights;
    /// Whether the source's rows start on 16 bytes, and can be read 16 at a time.
    int src_aligned;
    /// Whether the destination is turned, and its rows start on 4 bytes.
    int dst_aligned;
    int transposed;
    /// Whether every job's codes stay as they are, so that there is no matrix to apply.
    int keeps_codes;
    /// Whether results are clamped and normalised, as a tensor's are.
    int normalised;
    /// Whether any job shares a column's taps among several lanes.
    int split;
    /// Whether any job's filter is too long to apply in one part.
    int in_parts;
    /// Luma's, and chroma's if the destination's is subsampled.
    PassChoices passes[2];
};

/// How a pass reads one grid of the source. Each `_at` counts bytes of shared memory.
struct alignas(16) GridPlan {
    Axis across, down;
    /// The rows that are taken for each output, on average, and the most that one has as taps.
    float rows_per_output;
    int row_taps;
    /// The taps of a column that each of its lanes takes. Zero if the grid is not read.
    short lane_taps;
    /// The words of a slot's weights, as the choices have it.
    short weight_words;
    /// log2 of the rows in each half of the ring.
    short chunk_log;
    /// Whether each row is added to the outputs that it reaches. Else outputs gather their rows.
    u8 scatters;
    /// Whether rows between outputs are skipped.
    u8 is_sparse;
    /// The room in the ring for a row of one plane, and of all.
    int plane_bytes, row_bytes;
    /// From the start of the block's memory: the table of slots.
    int slots_at;
    /// From the start of a warp's memory: the ring, and the run's three tables.
    int ring_at, outputs_at, rows_at, weights_at;
    /// log2 of the lanes that share the working out of each output's weights down.
    int output_lanes_log;
};

/// A range of outputs.
struct Extent {
    int first, count;
};

/// The work on one grid of the destination.
struct alignas(16) Pass {
    /// The outputs that the picture covers. The rest of the target is bars.
    Extent columns, rows;
    /// The size of the target.
    int width, height;
    int strips, strip_columns;
    int run_rows;
    /// The lanes that share each column.
    int column_lanes;
    /// The parts in which the filter is applied, on each axis.
    int parts_across, parts_down;
    /// From the start of the block's memory: the first warp's, and the size of each.
    int warps_at, warp_bytes;
    /// From the start of a warp's memory: its turned tile.
    int turn_at;
    /// 1 if each run makes rows of only one field.
    short interlaced;
    /// The slots of a lane, as the choices have it.
    short slots;
    /// From luma's grid of the source, and from subsampled chroma's.
    GridPlan grids[2];
};

struct ScaleJob {
    Surface src, dst;
    Matrix matrix;
    /// The codes of the bars.
    float padding[CHANNELS];
    /// A tensor's normalisation, which follows its clamping.
    float gains[CHANNELS], offsets[CHANNELS];
    Pass passes[2];
    Blending blending;
    Recolouring recolouring;
};

struct ScaleParameter {
    JobList list;
    ScaleJob job;
};

// ---- shapes/ ----

/// The most shapes of one launch. They fill most of a parameter's 4 KiB.
constexpr int MAX_SHAPES = 128;
/// The warps of a block, which lie one below the other, and the rows of pixels that each draws.
constexpr int SHAPE_WARPS = 4, SHAPE_ROWS = 8;

/// The pixels from `left` and `top` up to, but not including, `right` and `bottom`.
struct Bounds {
    u16 left, top, right, bottom;
};

/// The pixels of `outer` that are not in `inner`, in one colour.
struct Shape {
    Bounds outer, inner;
    /// R, G, B and A, from the lowest byte up.
    u32 colour;
    float opacity;
    /// A `Blend`.
    int blend;
};

struct ShapesChoices {
    GpuChoices gpu;
    /// Only the destination's side is used.
    ColourChoices colour;
    /// Whether each chroma sample belongs to two rows of one field, as in interlaced 4:2:0.
    int has_chroma_by_field;
};

struct ShapesParameter {
    JobList list;
    Surface dst;
    /// From a colour's bytes to the destination's codes.
    Matrix matrix;
    /// The pixel at the launch's corner, which starts a chroma sample.
    int left, top;
    int width, height;
    int count;
    int unused[3];
    Shape shapes[MAX_SHAPES];
};

// ---- deinterlace/ ----

/// The threads of a block.
constexpr int FIELD_THREADS = 128;
/// A thread makes a patch of so many words across, and so many pairs of rows down.
constexpr int PATCH_WORDS = 2, PATCH_PAIRS = 4;

/// The kernel knows a format only as the samples in each 32-bit word.
struct DeinterlaceChoices {
    GpuChoices gpu;
    int samples;
    /// For each: the bits below it, and in it.
    int shifts[CHANNELS], depths[CHANNELS];
    int is_big_endian;
};

/// One plane of each frame that a job uses.
struct alignas(16) FieldPlane {
    /// The previous, current and next frames' first rows, and the destination's.
    u64 bases[4];
    int pitches[4];
    int row_bytes, rows;
    /// The first block, along blockIdx.x, that works on it.
    u32 first_block;
    /// 1 if every row of the four starts on a patch's bytes.
    int is_aligned;
};

struct alignas(16) DeinterlaceJob {
    /// The parity of the current frame's rows that are kept.
    int kept;
    /// 1 if those are its later field.
    int is_second;
    /// 1 if there is no other frame, so that nothing can be known to be still.
    int is_alone;
    int planes;
    FieldPlane plane[CHANNELS];
};

struct DeinterlaceParameter {
    JobList list;
    DeinterlaceJob job;
};

// ---- v210/ ----

/// The threads of a block, each of which takes six pixels of a row.
constexpr int V210_THREADS = 64;

struct V210Choices {
    GpuChoices gpu;
    /// 1 from Y210 to v210, and 0 the other way.
    int packs;
};

struct V210Parameter {
    JobList list;
    Surface v210, y210;
    /// In a row: the pairs of pixels, and v210's groups of six pixels, with those that only pad it.
    int pairs, groups;
    int unused[2];
};
