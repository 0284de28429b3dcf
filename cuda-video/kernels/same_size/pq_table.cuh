// The PQ curve as a table in the block's shared memory. It takes a quarter of the formula's
// instructions, and none of the logarithms and powers that bound it. src/convert/pq_table.rs makes
// it.
#pragma once

#include "../common/light.cuh"
#include "../common/shared_memory.cuh"

constexpr int PQ_TABLE_BYTES = PQ_SEGMENTS * sizeof(float2);

__forceinline__ int thread_in_block() { return threadIdx.y * WARP + threadIdx.x; }

// finish_copies and a barrier of the block must follow.
__forceinline__ void start_pq_table(u64 table) {
    UNROLL for (int done = 0; done < PQ_TABLE_BYTES; done += WARP * TILE_WARPS * VECTOR) {
        const u32 at = done + thread_in_block() * VECTOR;
        start_copy(shared_start() + at, table + at);
    }
    group_copies();
}

// As from_pq.
__forceinline__ float look_up_pq(float value) {
    value = __saturatef(value);
    // The sum's bits are ROUNDER's plus the segment's number, so one instruction makes them an
    // address.
    const u32 start = once(shared_start() - __float_as_int(ROUNDER) * u32(sizeof(float2)));
    const u32 bits = __float_as_int(fmaf(value, PQ_SEGMENTS - 1, ROUNDER));
    const float2 line = load_shared_pair(start + bits * u32(sizeof line));
    return fmaf(line.x, value, line.y);
}
