// How the host describes a conversion. src/convert/abi.rs has the same structs.
//
// The kernels know no format by name. They see up to four channels in the order in which they are
// stored, but with luma first if chroma is subsampled; the host puts the order into the matrix.
#pragma once

#include "intrinsics.cuh"

constexpr int CHANNELS = 4;

// Each thread writes a tile of this many samples on a side.
constexpr int TILE = 4;
constexpr int WARPS_PER_BLOCK = 4;
constexpr int BLOCK_THREADS = WARP * WARPS_PER_BLOCK;

// The grid on which a channel's samples lie, along one axis.
struct Grid {
    int sub;      // log2 of the pixels for each sample
    int centred;  // whether a sample lies at the centre of those pixels, not on the first
};

struct Format {
    int channels;
    int planes;    // 1 if packed, `channels` if planar, 2 if channels 1 and 2 share a plane
    int bytes;     // of one stored sample, or of the word whose bit fields are the samples
    int is_float;  // of `bytes` bytes
    u32 steps, offsets, shifts, depths;  // a byte for each channel
    Grid chroma_x, chroma_y;

    // The bytes from one sample to the next, and before the first.
    int step(int channel) const { return once(steps >> 8 * channel & 0xFF); }
    int offset(int channel) const { return once(offsets >> 8 * channel & 0xFF); }
    // The bits below a sample, and in it.
    int shift(int channel) const { return once(shifts >> 8 * channel & 0xFF); }
    int depth(int channel) const { return once(depths >> 8 * channel & 0xFF); }

    bool subsampled() const { return chroma_x.sub | chroma_y.sub; }
    // Whether one plane holds pairs of pixels, each two luma samples and one of each chroma.
    bool in_pairs() const { return planes == 1 && chroma_x.sub; }
    int plane_of(int channel) const { return min(channel, planes - 1); }
    int channels_in(int plane) const { return plane == planes - 1 ? channels - plane : 1; }
};

#define FORMAT(side)                                                                        \
    Format {                                                                                \
        SPEC(side##_CHANNELS), SPEC(side##_PLANES), SPEC(side##_BYTES), SPEC(side##_FLOAT), \
            u32(SPEC(side##_STEPS)), u32(SPEC(side##_OFFSETS)), u32(SPEC(side##_SHIFTS)),   \
            u32(SPEC(side##_DEPTHS)), {SPEC(side##_SUB_X), SPEC(side##_CENTRED_X)},         \
            {SPEC(side##_SUB_Y), SPEC(side##_CENTRED_Y)},                                   \
    }

// Planes and channels 1 and 2 are the ones that can be subsampled.
constexpr bool is_chroma(int index) { return index == 1 || index == 2; }

struct alignas(16) Surface {
    u64 base[CHANNELS];
    int pitch[CHANNELS];  // negative to turn the plane upside down
};

struct Job {
    Surface src, dst;
};

struct Conversion {
    Job job;   // the only one, unless `jobs` is set
    u64 jobs;  // an array, indexed by blockIdx.z
    int src_width, src_height, dst_width, dst_height;
    // Destination channel i is matrix[i] · (source channels as a `Tile` has them, 1).
    float matrix[CHANNELS][CHANNELS + 1];
};

struct Plane {
    u64 base;
    int pitch;
    int width, height;
    int step;  // bytes from one sample of a channel to the next

    u64 at(int x, int y) const { return base + u32(x * step) + wide_product(y, pitch); }

    // The first sample of each cell of this size, given as log2.
    Plane thinned(int sub_x, int sub_y) const {
        return {base, pitch * (1 << sub_y), ((width - 1) >> sub_x) + 1, ((height - 1) >> sub_y) + 1,
                once(step << sub_x)};
    }
};

struct Image {
    Format format;
    Surface surface;
    int width, height;
    // Every row starts on 16 bytes and can be read in whole tiles.
    bool aligned;

    Grid grid_x(int index) const { return is_chroma(index) ? format.chroma_x : Grid{}; }
    Grid grid_y(int index) const { return is_chroma(index) ? format.chroma_y : Grid{}; }

    // The plane that holds a channel, measured in its samples.
    Plane plane(int channel) const {
        const int index = once(format.plane_of(channel));
        return {pick(surface.base, CHANNELS, index), pick(surface.pitch, CHANNELS, index),
                ((width - 1) >> grid_x(channel).sub) + 1, ((height - 1) >> grid_y(channel).sub) + 1,
                format.step(channel)};
    }
};

struct Images {
    Image src, dst;
};

__forceinline__ Surface load_surface(u64 address) {
    const auto low = load<ulonglong2>(address), high = load<ulonglong2>(address + 16);
    const auto pitch = load<int4>(address + 32);
    return {{low.x, low.y, high.x, high.y}, {pitch.x, pitch.y, pitch.z, pitch.w}};
}

// The pair of frames that this block works on.
__forceinline__ Images images_of(const Conversion& conversion) {
    Job job = conversion.job;
    if (conversion.jobs) {
        const u64 address = conversion.jobs + blockIdx.z * u32(sizeof(Job));
        job = {load_surface(address), load_surface(address + sizeof(Surface))};
    }
    const bool src_aligned = SPEC(SRC_ALIGNED), dst_aligned = SPEC(DST_ALIGNED);
    // The mask changes nothing, but it proves the alignment to the driver's compiler, which then
    // merges neighbouring words into loads and stores of up to 16 bytes.
    UNROLL for (int i = 0; i < 2 * CHANNELS; i++) {
        Surface& surface = i < CHANNELS ? job.src : job.dst;
        const int mask = (i < CHANNELS ? src_aligned : dst_aligned) ? -16 : -1;
        surface.base[i % CHANNELS] &= mask;
        surface.pitch[i % CHANNELS] = once(surface.pitch[i % CHANNELS] & mask);
    }
    return {{FORMAT(SRC), job.src, conversion.src_width, conversion.src_height, src_aligned},
            {FORMAT(DST), job.dst, conversion.dst_width, conversion.dst_height, dst_aligned}};
}

// Converting a code to a float takes no instruction: its bits, taken as a float, are the denormal
// number code · 2^-149. The first filter's weights are multiplied by LIFT, which makes it normal.
constexpr float LIFT = 0x1p126f;

// A floating-point sample is clamped to this, and scaled so that it too can be lifted.
constexpr float LARGEST_FLOAT = 0x1p30f, FLOAT_UNIT = 0x1p-40f;

// A byte placed in the mantissa of BIAS is a normal number at once, which saves that multiplication
// where there is no filter. The sum keeps only eight bits of fraction, too few for long filters
// or deep results.
constexpr float BIAS = 0x1p15f;

// Samples as [row][column]: codes times 2^-23 if they were lifted, or plus BIAS.
struct Tile {
    float at[TILE][TILE];
};

// One bit for each matrix entry that is not zero, a nibble to a row.
__forceinline__ bool depends_on(int dst_channel, int src_channel) {
    return SPEC(TERMS) >> (dst_channel * CHANNELS + src_channel) & 1;
}
