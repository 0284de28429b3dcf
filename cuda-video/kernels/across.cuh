// The second half of a separable filter: along the rows, from shared memory into a lane's tile.
#pragma once

#include "down.cuh"

// The most outputs across a block.
constexpr int COLUMNS = WARP * TILE;
// The weights that a block keeps. The host narrows it to fit; only past a ratio of about 50 are
// they worked out at each use.
constexpr int KEPT_WEIGHTS = 1536;

// Each field apart, so that a lane takes those of its tile in one load.
struct alignas(16) ColumnTaps {
    int first[COLUMNS], count[COLUMNS];
    float distance[COLUMNS], gain[COLUMNS];

    void set(u32 x, const Taps& taps) {
        first[x] = taps.first, count[x] = taps.last - taps.first + 1;
        distance[x] = taps.distance, gain[x] = taps.gain;
    }
    Taps get(u32 x) const { return {first[x], first[x] + count[x] - 1, distance[x], gain[x]}; }
};

// Where a tile's channel lies among its layer's elements.
struct alignas(16) Feed {
    int step, offset;
    int grid;
    int weights;  // where its grid's are kept, as [tap][column]; negative if they are not
};

// A narrow block leaves lanes with no tile. They take turns at the taps of those that have one.
struct Crew {
    int tiles;  // log2 of the lanes that are kept for tiles

    u32 x() const { return (threadIdx.x & ((1 << tiles) - 1)) * TILE; }
    int turn() const { return threadIdx.x >> tiles; }
    int turns() const { return WARP >> tiles; }

    void gather(Tile& sums) const {
        NO_UNROLL for (int distance = 1 << tiles; distance < WARP; distance *= 2) {
            add_from_lane(distance, sums.at);
        }
    }
};

// Adds to the lane's tile its taps among the elements that `columns` holds, from `start`. The block
// is `width` wide, and `whole` if all its taps lie in that span.
__forceinline__ void filter_across(const Feed& feed, int start, bool whole, const Axis& axis,
                                   const ColumnTaps& taps, const float* kept, int width, Crew crew,
                                   Columns& columns, Tile& sums) {
    const u32 x = crew.x();
    const int4 firsts = *reinterpret_cast<const int4*>(&taps.first[x]);
    const int4 counts = *reinterpret_cast<const int4*>(&taps.count[x]);
    int elements[TILE] = {firsts.x, firsts.y, firsts.z, firsts.w};
    UNROLL for (int& element : elements) element = element * feed.step + (feed.offset - start);
    int tap = crew.turn(), end = max(max(counts.x, counts.y), max(counts.z, counts.w));
    if (!whole) {
        const int lowest = min(min(elements[0], elements[1]), min(elements[2], elements[3]));
        const int highest = max(max(elements[0], elements[1]), max(elements[2], elements[3]));
        tap += u32(max(-highest, 0)) / feed.step;
        end = min(end, int(u32(max(SPAN - lowest, 0)) / feed.step) + 1);
    }
    auto add = [&](int i, u32 place, float weight) {
        const float4 column = columns.at(min(place, u32(SPAN * Columns::PITCH)));
        const float rows[TILE] = {column.x, column.y, column.z, column.w};
        UNROLL for (int r = 0; r < TILE; r++) sums.at[r][i] = fmaf(weight, rows[r], sums.at[r][i]);
    };
    if (feed.weights >= 0) {
        u32 places[TILE];
        UNROLL for (int i = 0; i < TILE; i++) {
            places[i] = (elements[i] + tap * feed.step) * Columns::PITCH;
        }
        const int step = feed.step * crew.turns() * Columns::PITCH;
        const int last = feed.weights + end * width;
        NO_UNROLL for (int next = feed.weights + tap * width + x; next < last;
                       next += width * crew.turns()) {
            const float4 weights = *reinterpret_cast<const float4*>(kept + next);
            add(0, places[0], weights.x), add(1, places[1], weights.y);
            add(2, places[2], weights.z), add(3, places[3], weights.w);
            UNROLL for (u32& place : places) place = once(place + step);
        }
        return;
    }
    NO_UNROLL for (; tap < end; tap += crew.turns()) {
        NO_UNROLL for (int column = 0; column < TILE; column++) {
            const Taps own = taps.get(x + column);
            const float weight = weight_of(axis, own, own.first + tap) * own.gain;
            const u32 place =
                ((own.first + tap) * feed.step + feed.offset - start) * Columns::PITCH;
            UNROLL for (int i = 0; i < TILE; i++) add(i, place, i == column ? weight : 0);
        }
    }
}
