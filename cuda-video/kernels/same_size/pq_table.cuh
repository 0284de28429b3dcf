// The PQ curve as a table in the block's shared memory. It takes a third of the formula's instructions,
// and none of the logarithms and powers that bound it.
//
// The table has a chord for each segment of the curve. Above 1 nit it is within 4 · 10^-5 of the
// light, and near black within 0.06 of an 8-bit code.
#pragma once

#include "../common/light.cuh"
#include "../common/shared_memory.cuh"

// Segment i lies around the value i / LAST_PQ_SEGMENT.
constexpr int LAST_PQ_SEGMENT = PQ_SEGMENTS - 1;

// A barrier of the block must follow.
__forceinline__ void fill_pq_table(int thread) {
    constexpr int EACH = PQ_SEGMENTS / (WARP * TILE_WARPS);
    float ends[EACH + 1], lights[EACH + 1];
    UNROLL for (int i = 0; i <= EACH; i++) {
        ends[i] = __saturatef(fmaf(thread, float(EACH) / LAST_PQ_SEGMENT, (i - 0.5f) / LAST_PQ_SEGMENT));
        lights[i] = from_pq(ends[i]);
    }
    UNROLL for (int i = 0; i < EACH; i++) {
        const float slope = (lights[i + 1] - lights[i]) * reciprocal(ends[i + 1] - ends[i]);
        const u32 chord = shared_start() + (thread * EACH + i) * sizeof(float2);
        store_shared(chord, slope);
        store_shared(chord + sizeof(float), fmaf(-slope, ends[i], lights[i]));
    }
}

// As from_pq.
__forceinline__ float look_up_pq(float value) {
    value = __saturatef(value);
    // The sum's bits are ROUNDER's plus the segment's number, so one instruction makes them an address.
    const u32 start = once(shared_start() - __float_as_int(ROUNDER) * u32(sizeof(float2)));
    const u32 bits = __float_as_int(fmaf(value, LAST_PQ_SEGMENT, ROUNDER));
    const float2 chord = load_shared_pair(start + bits * u32(sizeof chord));
    return fmaf(chord.x, value, chord.y);
}
