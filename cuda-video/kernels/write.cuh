// Stores a thread's own tile.
#pragma once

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
        if (bytes == 2) store(start, u16(words.at[row][0]));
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
                store(start + at, u8(word));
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

// Writes a tile of plane INDEX from the source's channels, resampled to that plane's grid.
template <int INDEX>
__forceinline__ void write_plane(const Matrix& matrix, const Image& dst,
                                 const Tile (&src)[CHANNELS], const Place& place) {
    const Format& format = dst.format;
    if (INDEX >= format.planes) return;
    constexpr int MOST = most_channels_in(INDEX);
    int codes[MOST][TILE][TILE];
    UNROLL for (int c = 0; c < MOST; c++) {
        round_to_codes(format, apply_matrix(matrix, INDEX + c, src), codes[c]);
    }
    store_tile(dst, dst.plane(INDEX), place, pack(format, format.channels_in(INDEX), codes));
}

// Pairs are stored as two channels would be: luma, and the two chromas by turns. At an odd width,
// the last pair's second luma sample repeats its first.
__forceinline__ void write_pairs(const Matrix& matrix, const Image& dst,
                                 const Tile (&on_luma)[CHANNELS], const Tile (&on_chroma)[CHANNELS],
                                 const Place& place) {
    const Format& format = dst.format;
    int luma[TILE][TILE], chroma[2][TILE][TILE], codes[2][TILE][TILE];
    round_to_codes(format, apply_matrix(matrix, 0, on_luma), luma);
    UNROLL for (int c = 0; c < 2; c++) {
        round_to_codes(format, apply_matrix(matrix, 1 + c, on_chroma), chroma[c]);
    }
    Plane plane = dst.plane(0);
    UNROLL for (int i = 1; i < TILE * TILE; i += 2) {
        int* const sample = &luma[i / TILE][i % TILE];
        if (place.x + i % TILE == plane.width) sample[0] = sample[-1];
    }
    plane.width += plane.width & 1;
    const bool luma_first = format.offset(0) == 0;
    UNROLL for (int i = 0; i < TILE * TILE; i++) {
        const int row = i / TILE, column = i % TILE, either = chroma[column % 2][row][column / 2];
        codes[0][row][column] = luma_first ? luma[row][column] : either;
        codes[1][row][column] = luma_first ? either : luma[row][column];
    }
    store_tile(dst, plane, place, pack(format, 2, codes));
}
