// Converts between frames of one size. Only chroma is resampled, by a factor of two at most, so
// each thread reads its tile and a border of one sample, and all the work stays in registers.

#include "light.cuh"
#include "window.cuh"
#include "write.cuh"

constexpr int WARPS_PER_BLOCK = 4;

// src/convert/abi.rs has the same structs.
struct Pair {
    Surface src, dst;
};

struct Conversion {
    Pair pair;  // the only one, unless `pairs` is set
    u64 pairs;  // an array, indexed by blockIdx.z
    int src_width, src_height, dst_width, dst_height;
    Matrix matrix;
    Recolouring recolouring;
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
    Pair pair = conversion.pair;
    if (conversion.pairs) {
        const u64 address = conversion.pairs + blockIdx.z * u32(sizeof(Pair));
        pair = {load_surface(address), load_surface(address + sizeof(Surface))};
    }
    const bool src_aligned = SPEC(SRC_ALIGNED), dst_aligned = SPEC(DST_ALIGNED);
    // The mask changes nothing, but it proves the alignment to the driver's compiler, which then
    // merges neighbouring words into loads and stores of up to 16 bytes.
    UNROLL for (int i = 0; i < 2 * CHANNELS; i++) {
        Surface& surface = i < CHANNELS ? pair.src : pair.dst;
        const int mask = (i < CHANNELS ? src_aligned : dst_aligned) ? -16 : -1;
        surface.base[i % CHANNELS] &= mask;
        surface.pitch[i % CHANNELS] = once(surface.pitch[i % CHANNELS] & mask);
    }
    return {{FORMAT(SRC), SPEC(SRC_CENTRED_X), SPEC(SRC_CENTRED_Y), pair.src, conversion.src_width,
             conversion.src_height, src_aligned},
            {FORMAT(DST), SPEC(DST_CENTRED_X), SPEC(DST_CENTRED_Y), pair.dst, conversion.dst_width,
             conversion.dst_height, dst_aligned}};
}

__forceinline__ void convert_tile(const Matrix& matrix, const Recolouring& recolouring,
                                  const Image& src, const Image& dst, int x, int y) {
    const int before = once(max(x - TILE, 0)), after = once(x + TILE < src.width ? x + TILE : x);
    LoadedWindow loaded[CHANNELS] = {};
    UNROLL for (int c = 0; c < CHANNELS; c++) {
        if (c < src.format.channels) loaded[c] = load_window(src, c, x, y, before, after);
    }
    // These branch at the edges, and the compiler moves little across a branch. Here, that starts
    // every load at once and unpacks each sample only when it is needed.
    const Filter chroma_to_luma(src, 1, dst, 0, x, y);
    const Filter luma_to_chroma(src, 0, dst, 1, x, y), chroma_to_chroma(src, 1, dst, 1, x, y);

    const Halver halver(src, dst, x, y);

    Window windows[CHANNELS];
    UNROLL for (int c = 0; c < CHANNELS; c++) windows[c] = unpack(src, c, loaded[c]);
    Tile on_luma[CHANNELS], on_chroma[CHANNELS];
    UNROLL for (int c = 0; c < CHANNELS; c++) {
        on_chroma[c] = on_luma[c] =
            is_chroma(c) ? chroma_to_luma(windows[c]) : unfiltered(windows[c], gain_of_samples());
    }
    if (dst.format.subsampled()) {
        UNROLL for (int c = 0; c < CHANNELS; c++) {
            if (is_chroma(c) && src.format.subsampled()) {
                on_chroma[c] = chroma_to_chroma(windows[c]);
            } else if (SPEC(BIASED) && !src.format.subsampled() && dst.format.sub_y) {
                on_chroma[c] = halver(loaded[c], src.format.step(c));
            } else {
                on_chroma[c] = luma_to_chroma(windows[c]);
            }
        }
    }

    if (SPEC(SRC_TRANSFERS)) {
        const int channels = src.format.channels;
        recolour(recolouring, channels, TILE, on_luma);
        if (dst.format.subsampled()) {
            recolour(recolouring, channels, once(TILE >> dst.format.sub_y), on_chroma);
        } else {
            UNROLL for (int c = 0; c < CHANNELS; c++) on_chroma[c] = on_luma[c];
        }
    }

    const Place luma = {x, y, TILE, TILE};
    if (dst.format.in_pairs()) return write_pairs(matrix, dst, on_luma, on_chroma, luma);
    const int sub_x = dst.format.sub_x, sub_y = dst.format.sub_y;
    const Place chroma = {x >> sub_x, y >> sub_y, TILE >> sub_x, TILE >> sub_y};
    write_plane<0>(matrix, dst, on_luma, luma);
    write_plane<1>(matrix, dst, on_chroma, chroma);
    write_plane<2>(matrix, dst, on_chroma, chroma);
    write_plane<3>(matrix, dst, on_luma, luma);
}

extern "C" __global__ void __launch_bounds__(WARP* WARPS_PER_BLOCK)
    cuda_video_same_size(const __grid_constant__ Conversion conversion) {
    constexpr int WIDTH = WARP * TILE, HEIGHT = WARPS_PER_BLOCK * TILE;
    const auto [src, dst] = images_of(conversion);
    const int left = blockIdx.x * WIDTH, x = left + threadIdx.x * TILE;
    const int top = blockIdx.y * HEIGHT, y = top + threadIdx.y * TILE;
    UNROLL for (int p = 0; p < CHANNELS; p++) {
        const int sub_x = src.grid_x(p).sub, sub_y = src.grid_y(p).sub;
        if (p < src.format.planes && p == int(threadIdx.y)) {
            prefetch_below(src.plane(p), left >> sub_x, top >> sub_y, WIDTH >> sub_x,
                           HEIGHT >> sub_y);
        }
    }
    if (x < dst.width && y < dst.height) {
        convert_tile(conversion.matrix, conversion.recolouring, src, dst, x, y);
    }
}
