// Repacks v210 as Y210, or back. The two have the same samples, but v210's lie at no fixed step, so
// the other kernels work on a Y210 copy.
//
// v210 has Cb, Y, Cr, Y for each pair of pixels, three samples to a word from the lowest bits up.
// Y210 has Y, Cb, Y, Cr, in the high bits of each half of a word.

#include "../abi.h"
using Choices = V210Choices;

#include "../common/intrinsics.cuh"
#include "../common/overlap.cuh"

constexpr int DEPTH = 10, PAIRS = 3, SAMPLES = 4 * PAIRS;
constexpr int V210_WORDS = SAMPLES / 3, Y210_WORDS = SAMPLES / 2;

extern "C" __global__ void LAUNCH_BOUNDS(V210_THREADS)
    cuda_video_v210(const __grid_constant__ V210Parameter parameter) {
    const Overlap overlap;
    const int group = blockIdx.x * V210_THREADS + threadIdx.x;
    if (group >= parameter.groups) return;
    auto start = [&](const Surface& surface, int words) {
        return surface.base[0] + wide_product(blockIdx.y, surface.pitch[0]) + 4 * words * group;
    };
    const u64 v210 = start(parameter.v210, V210_WORDS), y210 = start(parameter.y210, Y210_WORDS);
    auto exists = [&](int y210_word) { return PAIRS * group + y210_word / 2 < parameter.pairs; };

    u32 packed[V210_WORDS] = {}, plain[Y210_WORDS] = {};
    if (choices.packs) {
        UNROLL for (int i = 0; i < Y210_WORDS; i++) plain[i] =
            exists(i) ? load<u32>(y210 + 4 * i) : 0;
    } else {
        UNROLL for (int i = 0; i < V210_WORDS; i++) packed[i] = load<u32>(v210 + 4 * i);
    }
    UNROLL for (int i = 0; i < SAMPLES; i++) {
        const int packed_bit = i % 3 * DEPTH, plain_bit = (i % 2 ? 16 : 32) - DEPTH;
        constexpr u32 MASK = (1 << DEPTH) - 1;
        if (choices.packs) packed[i / 3] |= (plain[i / 2] >> plain_bit & MASK) << packed_bit;
        else plain[i / 2] |= (packed[i / 3] >> packed_bit & MASK) << plain_bit;
    }
    if (choices.packs) {
        UNROLL for (int i = 0; i < V210_WORDS; i++) store(v210 + 4 * i, packed[i]);
    } else {
        UNROLL for (int i = 0; i < Y210_WORDS; i++) {
            if (exists(i)) store(y210 + 4 * i, plain[i]);
        }
    }
}
