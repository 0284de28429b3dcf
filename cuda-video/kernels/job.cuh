// What the two scalers have in common: the description of a job, a block's share of it, and the way
// from resampled channels to the destination's words. src/convert/abi.rs has the same structs.
//
// Until the stores, across and down are the source's axes.
#pragma once

#include "pack.cuh"
#include "taps.cuh"

constexpr int WARPS = 4, THREADS = WARP * WARPS;

__forceinline__ u32 thread_in_block() { return threadIdx.y * WARP + threadIdx.x; }

template <class T>
__forceinline__ T& at(u8* bytes) {
    return *reinterpret_cast<T*>(bytes);
}

struct Extent {
    int first, count;

    bool holds(int from, int length) const {
        return (from >= first) & (from + length <= first + count);
    }
    bool meets(int from, int length) const {
        return (from < first + count) & (first < from + length);
    }
};

// The work on one grid of the destination.
struct alignas(16) Pass {
    Extent picture_across, picture_down;  // the rest is bars
    int width, height;
    int block_width, block_height;
    u32 blocks_across, blocks;
    int grids;        // a bit for each of the source's that it reads: luma, and subsampled chroma
    Axis axes[2][2];  // from each grid; across, and down
};

struct Output {
    Surface surface;
    Matrix matrix;
    float padding[CHANNELS];
    float gains[CHANNELS], offsets[CHANNELS];  // of a tensor, once it is clamped
};

template <class Own>
struct Job {
    Output output;
    Pass passes[2];  // luma, and chroma if it is subsampled
    Own own;
};

template <class Own>
struct Launch {
    Job<Own> job;  // the only one, unless `jobs` is set
    u64 jobs;      // an array, indexed by blockIdx.z

    // Ends with a barrier.
    void fetch(Job<Own>& shared) const {
        constexpr u32 PARTS = sizeof job / sizeof(uint4);
        static_assert(PARTS <= THREADS);
        const u32 thread = thread_in_block();
        if (thread < PARTS) {
            // Read as a constant, the parameter would serve one lane at a time.
            uint4 part = reinterpret_cast<const uint4*>(once_wide(u64(&job)))[thread];
            if (jobs) part = load<uint4>(jobs + (blockIdx.z * PARTS + thread) * u32(sizeof part));
            reinterpret_cast<uint4*>(&shared)[thread] = part;
        }
        __syncthreads();
    }
};

// A block's rectangle. Chroma's blocks have more to do, so they go first.
struct Share {
    bool on_chroma;
    bool exists;  // a job may need fewer blocks than others of its launch
    int left, top, width, height;
    bool has_bars;

    explicit Share(const Pass (&passes)[2]) {
        const u32 chroma_blocks = FORMAT(DST).subsampled() ? passes[1].blocks : 0;
        on_chroma = blockIdx.x < chroma_blocks;
        const Pass& pass = passes[on_chroma];
        const u32 index = blockIdx.x - (on_chroma ? 0 : chroma_blocks);
        exists = index < pass.blocks;
        left = index % pass.blocks_across * pass.block_width;
        top = index / pass.blocks_across * pass.block_height;
        width = min(pass.block_width, pass.width - left);
        height = min(pass.block_height, pass.height - top);
        has_bars = !(pass.picture_across.holds(left, width) & pass.picture_down.holds(top, height));
    }
};

// A tile of the destination's `channels` channels from INDEX. place(row, column) says where each of
// its samples is in the pass.
template <int INDEX, class Place>
__forceinline__ Words<most_channels_in(INDEX)> encode(const Output& output, int channels,
                                                      const Tile (&tiles)[CHANNELS],
                                                      const Pass& pass, bool has_bars,
                                                      Place place) {
    constexpr int MOST = most_channels_in(INDEX);
    Tile values[MOST];
    UNROLL for (int c = 0; c < MOST; c++) values[c] = apply_matrix(output.matrix, INDEX + c, tiles);
    auto each = [&](auto change) {
        UNROLL for (int i = 0; i < MOST * TILE * TILE; i++) {
            change(values[i % MOST][i / MOST], INDEX + i % MOST, i / MOST);
        }
    };
    if (SPEC(NORMALISED)) each([](float& value, int, int) { value = __saturatef(value); });
    if (has_bars) {
        each([&](float& value, int channel, int i) {
            const int2 where = place(i / TILE, i % TILE);
            if (!(pass.picture_across.holds(where.x, 1) & pass.picture_down.holds(where.y, 1))) {
                value = output.padding[channel];
            }
        });
    }
    if (SPEC(NORMALISED)) {
        each([&](float& value, int channel, int) {
            value = fmaf(value, output.gains[channel], output.offsets[channel]);
        });
    }
    int codes[MOST][TILE][TILE];
    UNROLL for (int c = 0; c < MOST; c++) round_to_codes(FORMAT(DST), values[c], codes[c]);
    return pack(FORMAT(DST), channels, codes);
}
