// How the host describes formats and frames.
//
// The kernels know no format by name. They see up to four channels in the order in which they are
// stored, but with luma first if chroma is subsampled; the host puts the order into the matrix.
#pragma once

#include "intrinsics.cuh"

constexpr int CHANNELS = 4;

// Each thread writes a tile of this many samples on a side.
constexpr int TILE = 4;

struct Format {
    int channels;
    int planes;    // 1 if packed, `channels` if planar, 2 if channels 1 and 2 share a plane
    int bytes;     // of one stored sample, or of the word whose bit fields are the samples
    int is_float;  // of `bytes` bytes
    u32 steps, offsets, shifts, depths;  // a byte for each channel
    int sub_x, sub_y;                    // log2 of the pixels for each sample of chroma

    // The bytes from one sample to the next, and before the first.
    int step(int channel) const { return once(steps >> 8 * channel & 0xFF); }
    int offset(int channel) const { return once(offsets >> 8 * channel & 0xFF); }
    // The bits below a sample, and in it.
    int shift(int channel) const { return once(shifts >> 8 * channel & 0xFF); }
    int depth(int channel) const { return once(depths >> 8 * channel & 0xFF); }

    bool subsampled() const { return sub_x | sub_y; }
    // Whether one plane holds pairs of pixels, each two luma samples and one of each chroma.
    bool in_pairs() const { return planes == 1 && sub_x; }
    int plane_of(int channel) const { return min(channel, planes - 1); }
    int channels_in(int plane) const { return plane == planes - 1 ? channels - plane : 1; }
};

#define FORMAT(side)                                                                        \
    Format {                                                                                \
        SPEC(side##_CHANNELS), SPEC(side##_PLANES), SPEC(side##_BYTES), SPEC(side##_FLOAT), \
            u32(SPEC(side##_STEPS)), u32(SPEC(side##_OFFSETS)), u32(SPEC(side##_SHIFTS)),   \
            u32(SPEC(side##_DEPTHS)), SPEC(side##_SUB_X), SPEC(side##_SUB_Y)                \
    }

// Planes and channels 1 and 2 are the ones that can be subsampled.
constexpr bool is_chroma(int index) { return index == 1 || index == 2; }

struct alignas(16) Surface {
    u64 base[CHANNELS];
    int pitch[CHANNELS];  // negative to turn the plane upside down
};

// Destination channel i is row i · (the source's channels as a `Tile` has them, 1).
using Matrix = float[CHANNELS][CHANNELS + 1];

// Converting a code to a float takes no instruction: its bits, taken as a float, are the denormal
// number code · 2^-149. The first filter's weights are multiplied by LIFT, which makes it normal.
constexpr float LIFT = 0x1p126f, CODE = 0x1p-23f;

// A floating-point sample is clamped to this, and scaled so that it too can be lifted.
constexpr float LARGEST_FLOAT = 0x1p30f, FLOAT_UNIT = 0x1p-40f;

// Row padding may hold a NaN, which would spread despite a weight of zero.
__forceinline__ float scaled_float(u32 bits, int depth) {
    const float value = by_sign(16 - depth, from_half(bits), __uint_as_float(bits));
    return value == value ? min(max(value, -LARGEST_FLOAT), LARGEST_FLOAT) * FLOAT_UNIT : 0;
}

// A byte placed in the mantissa of BIAS is a normal number at once, which saves that multiplication
// where there is no filter. The sum keeps only eight bits of fraction, too few for long filters
// or deep results.
constexpr float BIAS = 0x1p15f;

// Samples as [row][column]: codes times 2^-23 if they were lifted, or plus BIAS.
struct Tile {
    float at[TILE][TILE];

    float& operator[](int i) { return at[i / TILE][i % TILE]; }
    float operator[](int i) const { return at[i / TILE][i % TILE]; }
};

// One bit for each matrix entry that is not zero, a nibble to a row.
__forceinline__ bool depends_on(int dst_channel, int src_channel) {
    return SPEC(TERMS) >> (dst_channel * CHANNELS + src_channel) & 1;
}
