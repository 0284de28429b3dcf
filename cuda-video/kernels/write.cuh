// The end of every conversion: the matrix, the one rounding, and the stores into any format.
#pragma once

#include "read.cuh"

// A thread's place in one plane of the destination.
struct Place {
    int x, y;
    int columns, rows;  // 2 or TILE each; x is a multiple of `columns`
};

// A tile of a plane with at most MOST channels of two bytes, as it is stored.
template <int MOST>
struct Words {
    u32 at[TILE][2 * MOST];
};

// One channel of the destination, rounded but not yet clamped.
__forceinline__ void apply_matrix(const Conversion& conversion, int channel,
                                  const Tile (&src)[CHANNELS], int (&codes)[TILE][TILE]) {
    float sums[TILE * TILE];
    UNROLL for (int i = 0; i < TILE * TILE; i++) sums[i] = conversion.matrix[channel][CHANNELS];
    UNROLL for (int c = 0; c < CHANNELS; c++) {
        if (!depends_on(channel, c)) continue;
        UNROLL for (int i = 0; i < TILE * TILE; i++) {
            sums[i] = fmaf(conversion.matrix[channel][c], src[c].at[i / TILE][i % TILE], sums[i]);
        }
    }
    UNROLL for (int i = 0; i < TILE * TILE; i++) {
        codes[i / TILE][i % TILE] = __float2int_rn(sums[i]);
    }
}

// Interleaves the first `channels` channels, clamps them and packs them.
template <int MOST>
__forceinline__ Words<MOST> pack(const Format& format, int channels,
                                 const int (&codes)[MOST][TILE][TILE]) {
    int stored[TILE][TILE * MOST];
    UNROLL for (int n = MOST; n >= 1; n--) {
        const bool taken = n == MOST || once(channels) == n;
        UNROLL for (int i = 0; i < TILE * TILE * n; i++) {
            const int row = i % TILE, place = i / TILE;
            stored[row][place] = taken ? codes[place % n][row][place / n] : stored[row][place];
        }
    }
    Words<MOST> words = {};
    if (format.bytes == 1) {
        UNROLL for (int i = 0; i < TILE * MOST; i++) {
            const int* four = &stored[i / MOST][i % MOST * 4];
            words.at[i / MOST][i % MOST] = pack_bytes(four[0], four[1], four[2], four[3]);
        }
    } else {
        auto clamp = [&](int code) { return u32(max(min(code, (1 << format.depth) - 1), 0)); };
        UNROLL for (int i = 0; i < TILE * 2 * MOST; i++) {
            const int* two = &stored[i % TILE][i / TILE * 2];
            words.at[i % TILE][i / TILE] = (clamp(two[0]) + (clamp(two[1]) << 16)) << format.shift;
        }
    }
    return words;
}

template <int MOST>
__forceinline__ void store_whole(const Plane& plane, const Place& place, const Words<MOST>& words) {
    const int bytes = once(place.columns * plane.step);
    UNROLL for (int row = 0; row < TILE; row++) {
        if (row >= place.rows) break;
        const u64 start = plane.at(place.x, place.y) + wide_product(row, plane.pitch);
        if (bytes == 2) store(start, u16(words.at[row][0]));
        UNROLL for (int i = 0; i < 2 * MOST; i++) {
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
        UNROLL for (int i = 0; i < 2 * MOST; i++) {
            if (4 * i >= most) break;
            u32 word = words.at[row][i];
            NO_UNROLL for (int at = 4 * i; at < min(4 * i + 4, bytes); at++, word >>= 8) {
                store(start + at, u8(word));
            }
        }
    }
}

// Writes a tile of plane INDEX from the source's channels, resampled to that plane's grid. Nothing
// outside the plane is written, so row padding is left alone.
template <int INDEX>
__forceinline__ void write_plane(const Conversion& conversion, const Image& dst,
                                 const Tile (&src)[CHANNELS], const Place& place) {
    if (INDEX >= dst.format.planes) return;
    constexpr int MOST = INDEX == 0 ? CHANNELS : INDEX == 1 ? 2 : 1;
    int codes[MOST][TILE][TILE];
    UNROLL for (int c = 0; c < MOST; c++) apply_matrix(conversion, INDEX + c, src, codes[c]);
    const Words<MOST> words = pack(dst.format, dst.format.channels_in(INDEX), codes);

    const Plane plane = dst.plane(INDEX);
    if (dst.aligned && place.x + place.columns <= plane.width &&
        place.y + place.rows <= plane.height) {
        store_whole(plane, place, words);
    } else {
        store_bytewise(plane, place, words);
    }
}
