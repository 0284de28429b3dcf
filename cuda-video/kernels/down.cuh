// The first half of a separable filter: down the columns, from global memory into shared memory.
#pragma once

#include "chunk.cuh"
#include "taps.cuh"

// The elements of a source row that a warp holds at once.
constexpr int SPAN = WARP * CHUNK;
// Added to alpha where it weights colour, so that with no alpha at all the plain weights remain.
constexpr float LEAST_ALPHA = 0x1p-80f;

// A warp's TILE rows for each element of a span, and last a column of zeros. One place in nine is
// skipped, which spreads the lanes over the banks at the usual ratios.
struct Columns {
    // The bytes for each element, on average.
    static constexpr int PITCH = sizeof(float4) * (CHUNK + 1) / CHUNK;

    // For an element times PITCH.
    float4& at(u32 scaled) {
        return *reinterpret_cast<float4*>(reinterpret_cast<u8*>(places) + (scaled & ~15));
    }

    float4 places[SPAN + SPAN / CHUNK + 1];
};

// One plane of the source, as a pass reads it.
struct alignas(16) Layer {
    u64 base;
    int pitch;
    int row_bytes;
    int step;      // the bytes of one group of samples
    int grid;      // 1 if it is on that of subsampled chroma
    int tiles;     // a bit for each that it feeds
    short spread;  // from one byte that is read to the next, and one row
    short weighted;
};

// A lane's chunk in any row of a layer.
class Shaft {
public:
    Shaft(const Layer& layer, u32 at)
        : spread(SPEC(THINNED) ? layer.spread : 1),
          valid(layer.row_bytes - at),
          pitch(layer.pitch),
          top(once_wide(layer.base + at * spread)) {}

    u64 in_row(int row) const { return top + wide_product(row * spread, pitch); }
    Chunk load(int size, int row) const { return load_chunk(size, in_row(row), valid, spread); }

private:
    int spread, valid, pitch;
    u64 top;
};

// Neighbouring outputs share most of their inputs, so a warp makes its rows in two pairs. Each half
// of it lists the inputs of one pair, this many at a time.
constexpr u32 LISTED = WARP / 2;

struct Input {
    int row;
    bool live;  // past the last, it repeats the last's row with no weight
    float weights[2];
};

__forceinline__ Input input_of(const Axis& axis, const Taps (&pair)[2], int index, bool whole) {
    const int first = min(pair[0].first, pair[1].first), last = max(pair[0].last, pair[1].last);
    const int before_gap = min(pair[0].last, pair[1].last);
    const int gap = max(max(pair[0].first, pair[1].first) - before_gap - 1, 0);
    const int row = first + index + (first + index > before_gap ? gap : 0);
    return {min(row, last),
            row <= last,
            {weight_of(axis, pair[0], row, whole), weight_of(axis, pair[1], row, whole)}};
}

// Both pairs' inputs. It lies where the columns will be.
struct List {
    int rows[WARP];
    union alignas(16) {
        float2 weights[WARP];
        u16 whole_weights[LISTED][2][2];  // for each two inputs and each output
    };
};

using Sums = float[TILE][CHUNK];

// Adds the inputs that have a bit in `live`. Bytes need no unpacking, and one instruction takes two
// rows of them. The sums are whole numbers meanwhile.
__forceinline__ void add_bytes(const Shaft& shaft, const List& list, u32 live, Sums& sums) {
    constexpr int AT_ONCE = 8;
    int done = 0;
    NO_UNROLL do {
        Chunk chunks[AT_ONCE][2];
        UNROLL for (int k = 0; k < AT_ONCE; k += 2) {
            UNROLL for (int pair = 0; pair < 2; pair++) {
                const int2 rows =
                    *reinterpret_cast<const int2*>(&list.rows[pair * LISTED + done + k]);
                chunks[k][pair] = chunks[k + 1][pair] = {};
                load_two_if(k == 0 || live >> k, shaft.in_row(rows.x), chunks[k][pair].words);
                load_two_if(k == 0 || live >> k, shaft.in_row(rows.y), chunks[k + 1][pair].words);
            }
        }
        UNROLL for (int k = 0; k < AT_ONCE; k += 2) {
            if (k > 0 && !(live >> k)) break;
            UNROLL for (int pair = 0; pair < 2; pair++) {
                const int2 weights = *reinterpret_cast<const int2*>(
                    list.whole_weights[(pair * LISTED + done + k) / 2]);
                UNROLL for (int i = 0; i < CHUNK; i++) {
                    const u32 woven =
                        __byte_perm(chunks[k][pair].words[i / 4], chunks[k + 1][pair].words[i / 4],
                                    i & 2 ? 0x7362 : 0x5140);
                    UNROLL for (int r = 0; r < 2; r++) {
                        float& sum = sums[2 * pair + r][i];
                        sum = __int_as_float(add_two_products(r ? weights.y : weights.x, woven,
                                                              i % 2, __float_as_int(sum)));
                    }
                }
            }
        }
        done += AT_ONCE;
    } while (live >>= AT_ONCE);
}

// Whether a trapezoid's sums of bytes stay below 2^24, so that their bits are floats already: see
// LIFT.
__forceinline__ bool has_short_sums(const Axis& axis) {
    return axis.lobe * axis.unit * (2 * axis.reach + axis.spacing) < 0x1p16f * axis.spacing;
}

// Multiplies colour by alpha, which is in `alphas` unless the format is `packed`.
__forceinline__ void weight_by_alpha(const Elements& elements, bool packed, const Chunk& alphas,
                                     float (&values)[CHUNK]) {
    float apart[CHUNK];
    elements.unpack(alphas, apart);
    const bool alpha_first = SPEC(WEIGHTING_ALPHA) == 0;
    UNROLL for (int pixel = 0; pixel < CHUNK; pixel += 4) {
        const float own = alpha_first ? values[pixel] : values[pixel + 3];
        UNROLL for (int c = 0; c < 4; c++) {
            const bool is_alpha = packed && (alpha_first ? c == 0 : c == 3);
            const float alpha = fmaf(packed ? own : apart[pixel + c], LIFT, LEAST_ALPHA);
            values[pixel + c] = values[pixel + c] * LIFT * (is_alpha ? 1 : alpha);
        }
    }
}

// As add_bytes, for any elements.
__forceinline__ void add_elements(const Elements& elements, const Shaft& shaft, bool weighted,
                                  bool packed, const Shaft& alphas, const List& list, u32 live,
                                  Sums& sums) {
    constexpr int AT_ONCE = 2;
    int done = 0;
    NO_UNROLL do {
        Chunk chunks[2 * AT_ONCE] = {}, alpha_chunks[2 * AT_ONCE] = {};
        auto index = [&](int slot) { return slot % 2 * LISTED + done + slot / 2; };
        UNROLL for (int slot = 0; slot < 2 * AT_ONCE; slot++) {
            chunks[slot] = shaft.load(elements.size, list.rows[index(slot)]);
            if (weighted && !packed) {
                alpha_chunks[slot] = alphas.load(elements.size, list.rows[index(slot)]);
            }
        }
        UNROLL for (int slot = 0; slot < 2 * AT_ONCE; slot++) {
            const float2 weights = list.weights[index(slot)];
            float values[CHUNK];
            elements.unpack(chunks[slot], values);
            if (weighted) weight_by_alpha(elements, packed, alpha_chunks[slot], values);
            UNROLL for (int i = 0; i < 2 * CHUNK; i++) {
                float& sum = sums[slot % 2 * 2 + i % 2][i / 2];
                sum = fmaf(i % 2 ? weights.y : weights.x, values[i / 2], sum);
            }
        }
        done += AT_ONCE;
    } while (live >>= AT_ONCE);
}

// Has the input of the warp's next band ready in L2. Registers limit the loads in flight, and those
// alone do not cover the memory's latency.
__forceinline__ void prefetch(const Layer& layer, u32 start, u32 end, const Axis& axis,
                              const Input& input, int size) {
    constexpr u32 LINE = 128;
    const int row = min(max(input.row + axis.ahead, axis.lowest), axis.highest);
    const u64 address = layer.base + start + wide_product(row, layer.pitch);
    UNROLL for (u32 line = 0; line < SPAN * 4; line += LINE) {
        if (line >= u32(SPAN << size)) break;
        prefetch_to_l2(input.live && line < end - start, address + line);
    }
}

// Fills `columns` from the layer's bytes between `start` and `end`, for the rows with these taps.
__forceinline__ void filter_down(const Format& format, const Layer layer, const Layer& alphas,
                                 u32 start, u32 end, const Axis axis, const Taps* rows,
                                 Columns& columns) {
    const Elements elements(format);
    const bool packed = format.planes == 1, whole = SPEC(WHOLE_WEIGHTS);
    const bool weighted = SPEC(WEIGHTING_ALPHA) >= 0 && (packed || layer.weighted);
    const u32 lane = threadIdx.x, bytes = CHUNK << elements.size;
    const u32 at = min(start + lane * bytes, (end - 1) & -bytes);
    const Shaft shaft(layer, at), alpha_shaft(alphas, at);
    List& list = reinterpret_cast<List&>(columns);

    Sums sums = {};
    NO_UNROLL for (int index = lane % LISTED;; index += LISTED) {
        const Taps pair[2] = {rows[lane / LISTED * 2], rows[lane / LISTED * 2 + 1]};
        const Input input = input_of(axis, pair, index, whole);
        __syncwarp();
        list.rows[lane] = input.row;
        if (whole) {
            UNROLL for (int r = 0; r < 2; r++) {
                list.whole_weights[lane / 2][r][lane % 2] =
                    __float_as_int(input.weights[r] + ROUNDER);
            }
        } else {
            const float lift = weighted ? 1 : LIFT;
            list.weights[lane] = {input.weights[0] * pair[0].gain * lift,
                                  input.weights[1] * pair[1].gain * lift};
        }
        const u32 lanes = __ballot_sync(ALL_LANES, input.live),
                  live = (lanes | lanes >> LISTED) & 0xFFFF;
        __syncwarp();
        prefetch(layer, start, end, axis, input, elements.size);
        if (whole) add_bytes(shaft, list, live, sums);
        else add_elements(elements, shaft, weighted, packed, alpha_shaft, list, live, sums);
        if (live != 0xFFFF) break;
    }
    if (whole && SPEC(LOBES) == 1 && has_short_sums(axis)) {
        UNROLL for (int i = 0; i < TILE * CHUNK; i++) {
            sums[i / CHUNK][i % CHUNK] *= rows[i / CHUNK].gain * LIFT;
        }
    } else if (whole) {
        UNROLL for (int i = 0; i < TILE * CHUNK; i++) {
            float& sum = sums[i / CHUNK][i % CHUNK];
            sum = float(__float_as_int(sum)) * (rows[i / CHUNK].gain * CODE);
        }
    }

    __syncwarp();
    float4* const places = &columns.places[lane * (CHUNK + 1)];
    UNROLL for (int i = 0; i < CHUNK; i++) {
        places[i] = {sums[0][i], sums[1][i], sums[2][i], sums[3][i]};
    }
    if (lane == 0) columns.at(SPAN * Columns::PITCH) = {};
    __syncwarp();
}
