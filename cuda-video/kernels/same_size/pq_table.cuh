// The PQ curve as a table in the block's shared memory. It takes a quarter of the formula's
// instructions, and none of the logarithms and powers that bound it.
//
// The table has a line for each segment of the curve. Above 1 nit it is within 2 · 10^-5 of the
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
        ends[i] =
            __saturatef(fmaf(thread, float(EACH) / LAST_PQ_SEGMENT, (i - 0.5f) / LAST_PQ_SEGMENT));
        lights[i] = from_pq(ends[i]);
    }
    UNROLL for (int i = 0; i < EACH; i++) {
        const float slope = (lights[i + 1] - lights[i]) * reciprocal(ends[i + 1] - ends[i]);
        const u32 line = shared_start() + (thread * EACH + i) * sizeof(float2);
        store_shared(line, slope);
        // The chord lies above the curve by up to an eighth of the second difference. Lowering it
        // by half of that halves the error. The first and last threads leave theirs, as their end
        // segments are short.
        const int near = min(i, EACH - 2);
        const float bend = lights[near] - 2 * lights[near + 1] + lights[near + 2];
        const float lowered =
            fmaf(bend, thread == 0 || ends[EACH] == 1 ? 0 : -1.0f / 16, lights[i]);
        store_shared(line + sizeof(float), fmaf(-slope, ends[i], lowered));
    }
}

// As from_pq.
__forceinline__ float look_up_pq(float value) {
    value = __saturatef(value);
    // The sum's bits are ROUNDER's plus the segment's number, so one instruction makes them an
    // address.
    const u32 start = once(shared_start() - __float_as_int(ROUNDER) * u32(sizeof(float2)));
    const u32 bits = __float_as_int(fmaf(value, LAST_PQ_SEGMENT, ROUNDER));
    const float2 line = load_shared_pair(start + bits * u32(sizeof line));
    return fmaf(line.x, value, line.y);
}
