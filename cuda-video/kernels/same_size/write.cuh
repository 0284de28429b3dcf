// Stores a thread's own tile.
#pragma once

#include "../common/shared_memory.cuh"
#include "image.cuh"
#include "pack.cuh"

// A thread's place in one plane of the destination.
struct Place {
    int x, y;
    int columns, rows;  // 2 or TILE each; x is a multiple of `columns`
};

template <int MOST>
__forceinline__ void store_whole(const Plane& plane, const Place& place, const Words<MOST>& words) {
    const int bytes = once(place.columns * plane.step);
    UNROLL for (int row = 0; row < TILE; row++) {
        if (row >= place.rows) break;
        const u64 start = plane.at(place.x, place.y) + wide_product(row, plane.pitch);
        if (bytes == 2) store(start, words.at[row][0], 2);
        UNROLL for (int i = 0; i < words.ACROSS; i++) {
            if (4 * i + 4 > bytes) break;
            store(start + 4 * i, words.at[row][i]);
        }
    }
}

// For a tile that the plane's edge cuts, or that is not aligned.
template <int MOST>
__forceinline__ void store_bytewise(const Plane& plane, const Place& place,
                                    const Words<MOST>& words) {
    const int most = once(place.columns * plane.step);
    const int bytes = min(place.columns, plane.width - place.x) * plane.step;
    UNROLL for (int row = 0; row < TILE; row++) {
        if (row >= place.rows || place.y + row >= plane.height) break;
        const u64 start = plane.at(place.x, place.y + row);
        UNROLL for (int i = 0; i < words.ACROSS; i++) {
            if (4 * i >= most) break;
            u32 word = words.at[row][i];
            NO_UNROLL for (int at = 4 * i; at < min(4 * i + 4, bytes); at++, word >>= 8) {
                store(start + at, word, 1);
            }
        }
    }
}

// Nothing outside the plane is written, so row padding is left alone.
template <int MOST>
__forceinline__ void store_tile(const Image& dst, const Plane& plane, const Place& place,
                                const Words<MOST>& words) {
    if (dst.aligned && place.x + place.columns <= plane.width &&
        place.y + place.rows <= plane.height) {
        store_whole(plane, place, words);
    } else {
        store_bytewise(plane, place, words);
    }
}

// The tile of its block that a thread stores when it is transposed, in the source's axes. A warp's
// lanes then lie along the destination's rows.
__forceinline__ int2 tile_stored() {
    const u32 thread = thread_in_block();
    return {int(thread / TILE_WARPS), int(thread % TILE_WARPS)};
}

// Gives the words of each tile to the thread that stores it.
template <int MOST>
__forceinline__ void hand_over(int rows, int row_bytes, Words<MOST>& words) {
    constexpr int WORD_STRIDE = TILE_WARPS * HANDOVER_PITCH * sizeof(u32);
    const u32 start = shared_start() + choices.has_pq_table * PQ_TABLE_BYTES;
    auto for_each_word = [&](int2 tile, auto visit) {
        const u32 address = start + (tile.y * HANDOVER_PITCH + tile.x) * sizeof(u32);
        UNROLL for (int i = 0; i < words.ACROSS; i++) {
            if (4 * i >= row_bytes) break;
            UNROLL for (int row = 0; row < TILE; row++) {
                if (row < rows) visit(address + (i * TILE + row) * WORD_STRIDE, words.at[row][i]);
            }
        }
    };
    for_each_word({int(threadIdx.x), int(threadIdx.y)},
                  [](u32 address, u32 word) { store_shared(address, word); });
    __syncthreads();
    for_each_word(tile_stored(), [](u32 address, u32& word) { word = load_shared(address); });
}

// Writes a tile of plane INDEX, from the destination's channels before they are rounded.
template <int INDEX>
__forceinline__ void write_plane(const Image& dst, const Tile (&tiles)[CHANNELS],
                                 const Place& place) {
    const Format& format = dst.format;
    if (INDEX >= format.planes) return;
    constexpr int MOST = most_channels_in(INDEX);
    int codes[MOST][TILE][TILE];
    UNROLL for (int c = 0; c < MOST; c++) { round_to_codes(format, tiles[INDEX + c], codes[c]); }
    auto words = pack(format, channels_in(format, INDEX), codes);
    const Plane plane = dst.plane(INDEX);
    if (choices.transposed) {
        // The last plane's words have been taken.
        if (INDEX > 0) __syncthreads();
        hand_over(place.rows, once(place.columns * plane.step), words);
    }
    store_tile(dst, plane, place, words);
}

// Pairs are stored as two channels would be: luma, and the two chromas by turns. At an odd width,
// the last pair's second luma sample repeats its first.
__forceinline__ void write_pairs(const Image& dst, const Tile (&tiles)[CHANNELS],
                                 const Place& place) {
    const Format& format = dst.format;
    int luma[TILE][TILE], chroma[2][TILE][TILE], codes[2][TILE][TILE];
    round_to_codes(format, tiles[0], luma);
    UNROLL for (int c = 0; c < 2; c++) { round_to_codes(format, tiles[1 + c], chroma[c]); }
    Plane plane = dst.plane(0);
    UNROLL for (int i = 1; i < TILE * TILE; i += 2) {
        int* const sample = &luma[i / TILE][i % TILE];
        if (place.x + i % TILE == plane.width) sample[0] = sample[-1];
    }
    plane.width += plane.width & 1;
    const bool luma_first = format.offsets[0] == 0;
    UNROLL for (int i = 0; i < TILE * TILE; i++) {
        const int row = i / TILE, column = i % TILE, either = chroma[column % 2][row][column / 2];
        codes[0][row][column] = luma_first ? luma[row][column] : either;
        codes[1][row][column] = luma_first ? either : luma[row][column];
    }
    store_tile(dst, plane, place, pack(format, 2, codes));
}
