// The end of every conversion: the matrix, the one rounding, and the stores into any format.
#pragma once

#include "read.cuh"

// A thread's place in one plane of the destination.
struct Place {
    int x, y;
    int columns, rows;               // 2 or TILE each; x is a multiple of `columns`
    u32 bars = 0;                    // a bit for each sample that lies outside the picture
    const float* padding = nullptr;  // the codes that those get
};

// A tile of a plane with at most MOST channels, as it is stored.
template <int MOST>
struct Words {
    // Floats are the widest samples, and come three to a pixel or one.
    static constexpr int ACROSS = MOST == CHANNELS ? 3 * TILE : TILE;
    u32 at[TILE][ACROSS];
};

// One channel of the destination: codes that are rounded but not yet clamped, or the bits of
// floats.
__forceinline__ void apply_matrix(const Conversion& conversion, const Format& format, int channel,
                                  const Place& place, const Tile (&src)[CHANNELS],
                                  int (&codes)[TILE][TILE]) {
    float sums[TILE * TILE];
    UNROLL for (int i = 0; i < TILE * TILE; i++) sums[i] = conversion.matrix[channel][CHANNELS];
    UNROLL for (int c = 0; c < CHANNELS; c++) {
        if (!depends_on(channel, c)) continue;
        UNROLL for (int i = 0; i < TILE * TILE; i++) {
            sums[i] = fmaf(conversion.matrix[channel][c], src[c].at[i / TILE][i % TILE], sums[i]);
        }
    }
    UNROLL for (int i = 0; i < TILE * TILE; i++) {
        if (place.bars >> i & 1) sums[i] = place.padding[channel];
        codes[i / TILE][i % TILE] =
            format.is_float ? __float_as_int(sums[i]) : __float2int_rn(sums[i]);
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
        return words;
    }
    auto pack_halves = [&](auto half) {
        UNROLL for (int i = 0; i < TILE * 2 * MOST; i++) {
            const int* two = &stored[i % TILE][i / TILE * 2];
            words.at[i % TILE][i / TILE] = half(two[0]) + (half(two[1]) << 16);
        }
    };
    if (format.bytes == 2 && format.is_float) {
        pack_halves([](int bits) { return to_half(__int_as_float(bits)); });
    } else if (format.bytes == 2) {
        const int most = once((1 << format.depth(0)) - 1), shift = format.shift(0);
        pack_halves([&](int code) { return u32(max(min(code, most), 0)) << shift; });
    } else if (format.is_float) {
        UNROLL for (int i = 0; i < TILE * words.ACROSS; i++) {
            words.at[i % TILE][i / TILE] = stored[i % TILE][i / TILE];
        }
    } else if constexpr (MOST == CHANNELS) {
        UNROLL for (int c = 0; c < CHANNELS; c++) {
            const int most = once((1 << format.depth(c)) - 1), shift = format.shift(c);
            UNROLL for (int i = 0; i < TILE * TILE; i++) {
                words.at[i / TILE][i % TILE] |= u32(max(min(codes[c][i / TILE][i % TILE], most), 0))
                                                << shift;
            }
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
        UNROLL for (int i = 0; i < words.ACROSS; i++) {
            if (4 * i + 4 > bytes) break;
            store(start + 4 * i, words.at[row][i]);
        }
    }
}

// For a tile that the plane's edge cuts, that is not aligned, or whose `size` bytes for each place
// lie among another tile's.
template <int MOST>
__forceinline__ void store_bytewise(const Plane& plane, const Place& place, int size,
                                    const Words<MOST>& words) {
    const int most = once(place.columns * size), gap = once(plane.step - size);
    const int bytes = min(place.columns, plane.width - place.x) * size;
    UNROLL for (int row = 0; row < TILE; row++) {
        if (row >= place.rows || place.y + row >= plane.height) break;
        const u64 start = plane.at(place.x, place.y + row);
        UNROLL for (int i = 0; i < words.ACROSS; i++) {
            if (4 * i >= most) break;
            u32 word = words.at[row][i];
            NO_UNROLL for (int at = 4 * i; at < min(4 * i + 4, bytes); at++, word >>= 8) {
                store(start + at + (at >> (size >> 1)) * gap, u8(word));
            }
        }
    }
}

// Nothing outside the plane is written, so row padding is left alone.
template <int MOST>
__forceinline__ void store_tile(const Image& dst, const Plane& plane, const Place& place, int size,
                                const Words<MOST>& words) {
    if (dst.aligned && size == plane.step && place.x + place.columns <= plane.width &&
        place.y + place.rows <= plane.height) {
        store_whole(plane, place, words);
    } else {
        store_bytewise(plane, place, size, words);
    }
}

// At an odd width, the last pair's second luma sample repeats its first.
__forceinline__ void complete_pairs(Plane& plane, int x, int (&luma)[TILE][TILE]) {
    UNROLL for (int i = 1; i < TILE * TILE; i += 2) {
        if (x + i % TILE == plane.width) luma[i / TILE][i % TILE] = luma[i / TILE][i % TILE - 1];
    }
    plane.width += plane.width & 1;
}

// Writes a tile of plane INDEX from the source's channels, resampled to that plane's grid. With
// `apart`, the format is in pairs, and each of its channels is written as if it were a plane.
template <int INDEX>
__forceinline__ void write_plane(const Conversion& conversion, const Image& dst,
                                 const Tile (&src)[CHANNELS], const Place& place,
                                 bool apart = false) {
    const Format& format = dst.format;
    if (INDEX >= (apart ? format.channels : format.planes)) return;
    constexpr int MOST = INDEX == 0 ? CHANNELS : INDEX == 1 ? 2 : 1;
    int codes[MOST][TILE][TILE];
    UNROLL for (int c = 0; c < MOST; c++) {
        apply_matrix(conversion, format, INDEX + c, place, src, codes[c]);
    }

    Plane plane = dst.plane(INDEX);
    if (apart) plane.base += format.offset(INDEX);
    if (apart && INDEX == 0) complete_pairs(plane, place.x, codes[0]);
    const Words<MOST> words = pack(format, apart ? 1 : format.channels_in(INDEX), codes);
    store_tile(dst, plane, place, once(apart ? format.bytes : plane.step), words);
}
