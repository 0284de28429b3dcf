// Converts between frames of any two sizes, with separable filters whose weights the host
// tabulates.
//
// A warp makes a strip of TILE rows on one grid of the destination. For each source channel it
// filters down the columns from global memory into shared memory, then along the rows from there.
// Warps share nothing, so none waits for another.
#pragma once

#include "light.cuh"
#include "write.cuh"

// The source columns that a warp holds at once. The host narrows the strips to fit; only past a
// ratio of about 50 does a strip need several spans.
constexpr int SPAN = 256;
// The host pads every filter to a multiple of this many taps.
constexpr int TAPS_AT_ONCE = 2;
// Added to alpha where it weights colour, so that with no alpha at all the plain weights remain.
constexpr float LEAST_ALPHA = 0x1p-80f;

// Output i is the sum over t < taps of weights[t * stride + i] · input[first[i] + t]. Across,
// `first` never falls, or in a mirror image never rises.
struct Axis {
    u32 first, weights;  // byte offsets into the tables
    u32 stride;          // in bytes
    int taps;
};

struct Filter {
    Axis across, down;
};

struct Extent {
    u32 first, count;

    bool holds(u32 index) const { return index - first < count; }
};

// The work on one grid of the destination, along the source's axes.
struct Pass {
    int width, height;
    int strip_width, strips_across;
    Extent picture_across, picture_down;
    Filter from[2];  // the source's luma grid, and its chroma grid
};

struct Scaling {
    Conversion conversion;
    u64 tables;
    u32 luma_blocks;
    Pass passes[2];  // luma, and chroma if it is subsampled
    float padding[CHANNELS];
    Recolouring recolouring;
};

// The strip's TILE rows for each column of a span, and last a column of zeros. One place in nine is
// skipped, which spreads the threads' accesses over the banks at the usual ratios.
class Columns {
public:
    float4& operator[](u32 column) { return places[column + column / 8]; }

private:
    float4 places[SPAN + SPAN / 8 + 1];
};

struct Strip {
    int left, right, y;
    int x;  // of this thread's tile, which may lie past `right`
};

template <class Vector, class T>
__forceinline__ void load_four(u64 address, T (&values)[TILE]) {
    const auto v = load<Vector>(address);
    values[0] = v.x, values[1] = v.y, values[2] = v.z, values[3] = v.w;
}

// Filters TILE columns down to the strip's rows. `alpha` weights the samples if `weighted`.
__forceinline__ Tile filter_down(const Run& run, bool is_float, const Run& alpha, bool weighted,
                                 u64 tables, const Axis& axis, int y) {
    constexpr int ROWS = TAPS_AT_ONCE * TILE;
    int first[TILE];
    load_four<int4>(tables + (axis.first + 4 * y), first);
    u64 next_weights = tables + (axis.weights + 4 * y);
    Tile sums = {};
    NO_UNROLL for (int tap = 0; tap < axis.taps; tap += TAPS_AT_ONCE) {
        int rows[ROWS];
        UNROLL for (int r = 0; r < ROWS; r++) {
            rows[r] = min(first[r % TILE] + tap + r / TILE, run.last_row());
        }
        float samples[ROWS][TILE];
        const auto loaded = run.read<TILE>(rows, 0);
        UNROLL for (int i = 0; i < ROWS * TILE; i++) {
            samples[i / TILE][i % TILE] = loaded.denormal(i / TILE, i % TILE);
        }
        if (is_float) {
            UNROLL for (int i = 0; i < ROWS * TILE; i++) {
                samples[i / TILE][i % TILE] = loaded.scaled(i / TILE, i % TILE);
            }
        }
        if (weighted) {
            const auto alphas = alpha.read<TILE>(rows, 0);
            UNROLL for (int i = 0; i < ROWS * TILE; i++) {
                float& sample = samples[i / TILE][i % TILE];
                sample =
                    sample * LIFT * fmaf(alphas.denormal(i / TILE, i % TILE), LIFT, LEAST_ALPHA);
            }
        }
        UNROLL for (int t = 0; t < TAPS_AT_ONCE; t++, next_weights += axis.stride) {
            float weights[TILE];
            load_four<float4>(next_weights, weights);
            UNROLL for (int r = 0; r < TILE; r++) {
                const float weight = weighted ? weights[r] * (1 / LIFT) : weights[r];
                UNROLL for (int i = 0; i < TILE; i++) {
                    sums.at[r][i] = fmaf(weight, samples[t * TILE + r][i], sums.at[r][i]);
                }
            }
        }
    }
    return sums;
}

// Adds to the tile at x its taps that lie in the span from `start`.
__forceinline__ void filter_across(Columns& columns, int start, u64 tables, const Axis& axis, int x,
                                   Tile& sums) {
    int first[TILE];
    load_four<int4>(tables + (axis.first + 4 * x), first);
    const int lowest = SPEC(MIRRORED) ? first[TILE - 1] : first[0];
    const int highest = SPEC(MIRRORED) ? first[0] : first[TILE - 1];
    const int end = min(axis.taps, start + SPAN - lowest);
    NO_UNROLL for (int tap = max(0, start - highest); tap < end; tap++) {
        float weights[TILE];
        load_four<float4>(tables + (axis.weights + tap * axis.stride + 4 * x), weights);
        UNROLL for (int i = 0; i < TILE; i++) {
            const float4 column = columns[min(u32(first[i] - start + tap), u32(SPAN))];
            const float rows[TILE] = {column.x, column.y, column.z, column.w};
            UNROLL for (int r = 0; r < TILE; r++) {
                sums.at[r][i] = fmaf(weights[i], rows[r], sums.at[r][i]);
            }
        }
    }
}

// With `on_chroma_grid`, alpha is taken at the first pixel of each chroma sample.
__forceinline__ Tile resample(const Image& src, int channel, int alpha_channel, bool on_chroma_grid,
                              u64 tables, const Filter& filter, const Strip& strip,
                              Columns& columns) {
    const bool weighted = alpha_channel >= 0 && alpha_channel != channel;
    const int alpha_or_any = once(max(alpha_channel, 0));
    Plane alphas = src.plane(alpha_or_any);
    if (on_chroma_grid) alphas = alphas.thinned(src.format.chroma_x.sub, src.format.chroma_y.sub);
    const Plane plane = channel == 3 && on_chroma_grid ? alphas : src.plane(channel);
    const u64 firsts = tables + filter.across.first;
    const int left = load<int>(firsts + 4 * strip.left),
              right = load<int>(firsts + 4 * (strip.right - 1));
    const int begin = (SPEC(MIRRORED) ? right : left) & -TILE;
    const int end = (SPEC(MIRRORED) ? left : right) + filter.across.taps;

    if (channel < src.format.planes) {
        const u64 rows = tables + (filter.down.first + 4 * strip.y);
        const int top = load<int>(rows),
                  bottom = load<int>(rows + 4 * (TILE - 1)) + filter.down.taps;
        prefetch_below(src.plane(channel), begin, top, end - begin, bottom - top);
    }

    Tile tile = {};
    NO_UNROLL for (int start = begin; start < end; start += SPAN) {
        NO_UNROLL for (int column = threadIdx.x * TILE; column < min(end - start, SPAN);
                       column += WARP * TILE) {
            const int x = (start + column) & -TILE;
            const Run run(src, plane, channel, x, TILE), alpha(src, alphas, alpha_or_any, x, TILE);
            const Tile sums = filter_down(run, channel < 3 && src.format.is_float, alpha, weighted,
                                          tables, filter.down, strip.y);
            float4* const places = &columns[column];
            UNROLL for (int i = 0; i < TILE; i++) {
                places[i] = {sums.at[0][i], sums.at[1][i], sums.at[2][i], sums.at[3][i]};
            }
        }
        __syncwarp();
        if (strip.x < strip.right) {
            filter_across(columns, start, tables, filter.across, strip.x, tile);
        }
        __syncwarp();
    }
    return tile;
}

template <bool RECOLOURED>
__forceinline__ void convert_strip(const Scaling& scaling) {
    const auto [src, dst] = images_of(scaling.conversion);
    const bool subsampled = dst.format.subsampled();
    const bool on_chroma = subsampled && blockIdx.x >= scaling.luma_blocks;
    const Pass& pass = scaling.passes[on_chroma];

    const u32 block = blockIdx.x - (on_chroma ? scaling.luma_blocks : 0);
    Strip strip;
    strip.left = block % pass.strips_across * pass.strip_width;
    strip.right = min(strip.left + pass.strip_width, pass.width);
    strip.x = (strip.left & -TILE) + threadIdx.x * TILE;
    strip.y = (block / pass.strips_across * WARPS_PER_BLOCK + threadIdx.y) * TILE;
    if (strip.y >= pass.height) return;

    __shared__ Columns shared[WARPS_PER_BLOCK];
    Columns& columns = shared[threadIdx.y];
    if (threadIdx.x == 0) columns[SPAN] = {};

    const int alpha = SPEC(WEIGHTING_ALPHA);  // a source channel, or -1
    const bool padded = SPEC(PADDED), transposed = SPEC(TRANSPOSED);
    const bool in_a_bar =
        padded && (u32(strip.y + TILE) <= pass.picture_down.first ||
                   u32(strip.y) >= pass.picture_down.first + pass.picture_down.count);
    // Subsampled chroma is weighted by other samples of alpha, so it has another sum of weights.
    // Negative weights could cancel that sum where a pixel is opaque, so they leave chroma plain.
    const bool own_sum = alpha >= 0 && src.format.subsampled();
    const bool plain_chroma = own_sum && SPEC(NEGATIVE_LOBES);
    Tile tiles[CHANNELS] = {};
    UNROLL for (int c = 0; c < CHANNELS; c++) {
        const bool for_luma = depends_on(0, c) || depends_on(3, c);
        const bool for_chroma = depends_on(1, c) || depends_on(2, c);
        if (in_a_bar) continue;
        const bool in_matrix = on_chroma ? for_chroma : for_luma || (for_chroma && !subsampled);
        if (RECOLOURED ? c < src.format.channels : c == alpha || in_matrix) {
            tiles[c] = resample(src, c, is_chroma(c) && plain_chroma ? -1 : alpha, is_chroma(c),
                                scaling.tables, pass.from[is_chroma(c)], strip, columns);
        }
    }
    const Tile chroma_sums = own_sum && !plain_chroma ? resample(src, 3, 3, true, scaling.tables,
                                                                 pass.from[1], strip, columns)
                                                      : Tile{};
    if (strip.x >= strip.right) return;

    if (alpha >= 0) {
        UNROLL for (int i = 0; i < TILE * TILE; i++) {
            float values[CHANNELS];
            UNROLL for (int c = 0; c < CHANNELS; c++) values[c] = tiles[c].at[i / TILE][i % TILE];
            const float sum = pick(values, CHANNELS, alpha);
            const float scale = __fdividef(1, sum + LEAST_ALPHA);
            const float chroma_scale =
                plain_chroma ? 1
                             : __fdividef(1, (own_sum ? chroma_sums.at[i / TILE][i % TILE] : sum) +
                                                 LEAST_ALPHA);
            UNROLL for (int c = 0; c < CHANNELS; c++) {
                if (c != alpha) {
                    tiles[c].at[i / TILE][i % TILE] *= is_chroma(c) ? chroma_scale : scale;
                }
            }
        }
    }

    if (RECOLOURED) recolour(scaling.recolouring, tiles);

    Place place = {transposed ? strip.y : strip.x,
                   transposed ? strip.x : strip.y,
                   TILE,
                   TILE,
                   0,
                   scaling.padding};
    if (padded) {
        // A row of the tile is a nibble, and a column is one bit of each.
        UNROLL for (int i = 0; i < TILE; i++) {
            const u32 row = 0xF << TILE * i, column = 0x1111 << i;
            if (!pass.picture_across.holds(strip.x + i)) place.bars |= transposed ? row : column;
            if (!pass.picture_down.holds(strip.y + i)) place.bars |= transposed ? column : row;
        }
    }
    if (transposed) {
        UNROLL for (int c = 0; c < CHANNELS; c++) {
            const Tile old = tiles[c];
            UNROLL for (int i = 0; i < TILE * TILE; i++) {
                tiles[c].at[i / TILE][i % TILE] = old.at[i % TILE][i / TILE];
            }
        }
    }
    const bool apart = dst.format.in_pairs();
    if (!on_chroma) {
        write_plane<0>(scaling.conversion, dst, tiles, place, apart);
        write_plane<3>(scaling.conversion, dst, tiles, place);
    }
    if (on_chroma || !subsampled) {
        write_plane<1>(scaling.conversion, dst, tiles, place, apart);
        write_plane<2>(scaling.conversion, dst, tiles, place, apart);
    }
}
