// Stores a block's band through shared memory, where its threads' own stores would be scattered:
// when it is turned on its side, cut by an edge, not aligned, or lies among another channel's
// samples.
#pragma once

#include "across.cuh"
#include "job.cuh"

// Those of a band: a tile for each warp.
constexpr int ROWS = WARPS * TILE;

// A band's rectangle in one plane of the destination.
struct Outlet {
    u64 start;
    int pitch;
    int columns, rows;
    int size;  // the bytes to store for each column
    int step;  // from one column to the next: more, if it lies among another channel's
};

// The tile byte (x, y) is the thread's own, if it `has_tile`.
template <int MOST>
__forceinline__ void store_band(const Format& format, const Outlet& outlet, bool has_tile, int x,
                                int y, const Words<MOST>& words, u8* staging) {
    constexpr u32 VECTOR = sizeof(uint4);
    // The host narrows the bands of the widest pixels to fit.
    const int longest = outlet.size > 8 ? COLUMNS / 2 : COLUMNS;
    const u32 row_bytes = once((SPEC(TRANSPOSED) ? ROWS : longest) * outlet.size);
    // The skew spreads tiles that lie one below the other over the banks.
    auto place = [&](u32 row, u32 byte) {
        return staging + (row * row_bytes + row / TILE * VECTOR + byte);
    };
    const u32 thread = thread_in_block();

    __syncthreads();
    if (has_tile) {
        UNROLL for (int i = 0; i < words.ACROSS; i++) {
            if (i >= outlet.size) break;
            UNROLL for (int r = 0; r < TILE; r++) {
                at<u32>(place(y, x * outlet.size) + r * row_bytes + 4 * i) = words.at[r][i];
            }
        }
    }
    __syncthreads();

    const u32 bytes = outlet.columns * outlet.size;
    const bool aligned =
        outlet.size == outlet.step && (u32(outlet.start) | outlet.pitch) % VECTOR == 0;
    const u32 whole = aligned ? bytes / VECTOR * VECTOR : 0;
    // Rounding a row's chunks up to a power of two saves a division.
    const int wide = once(32 - __clz(row_bytes / VECTOR - 1));
    const u32 column = (thread & ((1 << wide) - 1)) * VECTOR;
    NO_UNROLL for (int row = thread >> wide; (row < outlet.rows) & (column < whole);
                   row += THREADS >> wide) {
        store(outlet.start + column + wide_product(row, outlet.pitch),
              at<uint4>(place(row, column)));
    }
    const u32 stride = outlet.size == outlet.step ? format.bytes : outlet.step;
    NO_UNROLL for (int row = threadIdx.y; row < outlet.rows && whole < bytes; row += WARPS) {
        const u64 start = outlet.start + wide_product(row, outlet.pitch);
        NO_UNROLL for (u32 byte = whole + threadIdx.x * format.bytes; byte < bytes;
                       byte += WARP * format.bytes) {
            const u64 address = start + (byte >> (format.bytes >> 1)) * stride;
            if (format.bytes == 1) store(address, at<u8>(place(row, byte)));
            if (format.bytes == 2) store(address, at<u16>(place(row, byte)));
            if (format.bytes == 4) store(address, at<u32>(place(row, byte)));
        }
    }
    __syncthreads();
}
