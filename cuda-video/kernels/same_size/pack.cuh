// The end of every conversion: the matrix, the one rounding, and the words of any format.
#pragma once

#include "tile.cuh"

constexpr int most_channels_in(int plane) { return plane == 0 ? CHANNELS : plane == 1 ? 2 : 1; }

// A tile of a plane with at most MOST channels, as it is stored.
template <int MOST>
struct Words {
    // Three floats are the widest pixel.
    static constexpr int ACROSS = MOST == CHANNELS ? 3 * TILE : TILE;
    u32 at[TILE][ACROSS];
};

// One channel of the destination, before it is rounded.
__forceinline__ Tile apply_matrix(const Matrix& matrix, int channel, const Tile (&src)[CHANNELS]) {
    Tile sums;
    UNROLL for (int i = 0; i < TILE * TILE; i++) sums[i] = matrix[channel][CHANNELS];
    UNROLL for (int c = 0; c < CHANNELS; c++) {
        if (!depends_on(channel, c)) continue;
        UNROLL for (int i = 0; i < TILE * TILE; i++) {
            sums[i] = fmaf(matrix[channel][c], src[c][i], sums[i]);
        }
    }
    return sums;
}

// Codes that are not yet clamped, or the bits of floats.
__forceinline__ void round_to_codes(const Format& format, const Tile& tile,
                                    int (&codes)[TILE][TILE]) {
    UNROLL for (int i = 0; i < TILE * TILE; i++) {
        codes[i / TILE][i % TILE] =
            format.is_float ? __float_as_int(tile[i]) : __float2int_rn(tile[i]);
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
        const int most = once((1 << format.depths[0]) - 1), shift = format.shifts[0];
        pack_halves([&](int code) { return u32(max(min(code, most), 0)) << shift; });
    } else if (format.is_float) {
        UNROLL for (int i = 0; i < TILE * words.ACROSS; i++) {
            words.at[i % TILE][i / TILE] = stored[i % TILE][i / TILE];
        }
    } else if constexpr (MOST == CHANNELS) {
        UNROLL for (int c = 0; c < CHANNELS; c++) {
            const int most = once((1 << format.depths[c]) - 1), shift = format.shifts[c];
            UNROLL for (int i = 0; i < TILE * TILE; i++) {
                words.at[i / TILE][i % TILE] |= u32(max(min(codes[c][i / TILE][i % TILE], most), 0))
                                                << shift;
            }
        }
        UNROLL for (int i = 0; i < TILE * TILE; i++) {
            u32& word = words.at[i / TILE][i % TILE];
            word = in_byte_order(word, format.is_big_endian);
        }
    }
    return words;
}
