// Converts between frames of one size. Only chroma is resampled, by a factor of two at most, so
// each thread reads its tile and a border of one sample, and all the work stays in registers.

#include "../abi.h"
using Choices = SameSizeChoices;

#include "../common/overlap.cuh"
#include "below.cuh"
#include "write.cuh"

struct Images {
    Image src, dst;
};

__forceinline__ Surface load_surface(u64 address) {
    const auto low = load<ulonglong2>(address), high = load<ulonglong2>(address + 16);
    const auto pitch = load<int4>(address + 32);
    return {{low.x, low.y, high.x, high.y}, {pitch.x, pitch.y, pitch.z, pitch.w}};
}

// The pair of frames that this block works on.
__forceinline__ Images images_of(const SameSizeParameter& parameter) {
    SameSizeJob pair = parameter.job;
    if (parameter.list.address) {
        const u64 address = parameter.list.address + blockIdx.z * u32(sizeof pair);
        pair = {load_surface(address), load_surface(address + sizeof(Surface))};
    }
    const bool src_aligned = choices.src_aligned, dst_aligned = choices.dst_aligned;
    // The mask changes nothing, but it proves the alignment to the driver's compiler, which then
    // merges neighbouring words into loads and stores of up to 16 bytes.
    UNROLL for (int i = 0; i < 2 * CHANNELS; i++) {
        Surface& surface = i < CHANNELS ? pair.src : pair.dst;
        const int mask = (i < CHANNELS ? src_aligned : dst_aligned) ? -16 : -1;
        surface.base[i % CHANNELS] &= mask;
        surface.pitch[i % CHANNELS] = once(surface.pitch[i % CHANNELS] & mask);
    }
    return {{src_format(), choices.src_centred[0], choices.src_centred[1], pair.src,
             parameter.width, parameter.height, src_aligned},
            {dst_format(), choices.dst_centred[0], choices.dst_centred[1], pair.dst,
             choices.transposed ? parameter.height : parameter.width,
             choices.transposed ? parameter.width : parameter.height, dst_aligned}};
}

__forceinline__ void convert_tile(const SameSizeParameter& parameter, const Image& src,
                                  const Image& dst, int x, int y, int2 to) {
    const int before = once(max(x - TILE, 0)), after = once(x + TILE < src.width ? x + TILE : x);
    LoadedWindow loaded[CHANNELS] = {};
    UNROLL for (int c = 0; c < CHANNELS; c++) {
        if (c < src.format.channels) loaded[c] = load_window(src, c, x, y, before, after);
    }
    const Below below(dst, x, y);
    if (choices.has_pq_table) {
        finish_copies(false);
        __syncthreads();
    }
    // These branch at the edges, and the compiler moves little across a branch. Here, that starts
    // every load at once and unpacks each sample only when it is needed.
    const Filter chroma_to_luma(src, 1, dst, 0, x, y);
    const Filter luma_to_chroma(src, 0, dst, 1, x, y), chroma_to_chroma(src, 1, dst, 1, x, y);

    const Halver halver(src, dst, x, y);

    const bool is_weighted = choices.colour.weighting_alpha >= 0;
    Tile weighted[CHANNELS] = {};
    if (is_weighted && is_subsampled(dst.format)) WeightedFilter(src, dst, x, y)(loaded, weighted);

    Window windows[CHANNELS];
    UNROLL for (int c = 0; c < CHANNELS; c++) windows[c] = unpack(src, c, loaded[c]);
    Tile on_luma[CHANNELS], on_chroma[CHANNELS];
    UNROLL for (int c = 0; c < CHANNELS; c++) {
        on_chroma[c] = on_luma[c] =
            is_chroma(c) ? chroma_to_luma(windows[c]) : unfiltered(windows[c], gain_of_samples());
    }
    if (is_subsampled(dst.format)) {
        UNROLL for (int c = 0; c < CHANNELS; c++) {
            if (is_weighted) {
                on_chroma[c] = weighted[c];
            } else if (is_chroma(c) && is_subsampled(src.format)) {
                on_chroma[c] = chroma_to_chroma(windows[c]);
            } else if (choices.biased && !is_subsampled(src.format) && dst.format.sub_y) {
                on_chroma[c] = halver(loaded[c], src.format.steps[c]);
            } else {
                on_chroma[c] = luma_to_chroma(windows[c]);
            }
        }
    }

    if (choices.colour.src_transfers) {
        recolour_tile(parameter.recolouring, TILE, TILE, on_luma);
        if (is_subsampled(dst.format)) {
            recolour_tile(parameter.recolouring, TILE >> dst.format.sub_x, TILE >> dst.format.sub_y,
                          on_chroma);
        } else {
            UNROLL for (int c = 0; c < CHANNELS; c++) on_chroma[c] = on_luma[c];
        }
    }

    Tile tiles[CHANNELS];
    UNROLL for (int c = 0; c < CHANNELS; c++) {
        tiles[c] = apply_matrix(parameter.matrix, c, is_chroma(c) ? on_chroma : on_luma);
    }
    if (choices.colour.blend) below.blend(parameter.blending, on_luma, on_chroma, tiles);
    if (choices.transposed) {
        UNROLL for (Tile& tile : tiles) transpose(tile);
    }
    const Place luma = {to.x, to.y, TILE, TILE};
    if (is_in_pairs(dst.format)) return write_pairs(dst, tiles, luma);
    const int sub_x = dst.format.sub_x, sub_y = dst.format.sub_y;
    const Place chroma = {to.x >> sub_x, to.y >> sub_y, TILE >> sub_x, TILE >> sub_y};
    write_plane<0>(dst, tiles, luma);
    write_plane<1>(dst, tiles, chroma);
    write_plane<2>(dst, tiles, chroma);
    write_plane<3>(dst, tiles, luma);
}

extern "C" __global__ void LAUNCH_BOUNDS(WARP* TILE_WARPS)
    cuda_video_same_size(const __grid_constant__ SameSizeParameter parameter) {
    const Overlap overlap;
    constexpr int WIDTH = WARP * TILE, HEIGHT = TILE_WARPS * TILE;
    if (choices.has_pq_table) start_pq_table(parameter.pq_table);
    const auto [src, dst] = images_of(parameter);
    const int left = blockIdx.x * WIDTH, top = blockIdx.y * HEIGHT;
    auto prefetch = [&](const Image& image, int first_warp) {
        UNROLL for (int p = 0; p < CHANNELS; p++) {
            const int sub_x = image.grid_x(p).sub, sub_y = image.grid_y(p).sub;
            if (p < image.format.planes && first_warp + p == int(threadIdx.y)) {
                prefetch_below(image.plane(p), left >> sub_x, top >> sub_y, WIDTH >> sub_x,
                               HEIGHT >> sub_y);
            }
        }
    };
    prefetch(src, 0);
    if (choices.colour.blend) prefetch(dst, CHANNELS);
    int x = left + threadIdx.x * TILE, y = top + threadIdx.y * TILE;
    int2 to = {x, y};
    if (choices.transposed) to = {top + tile_stored().y * TILE, left + tile_stored().x * TILE};
    if (choices.transposed || choices.has_pq_table) {
        // Threads outside the frame still have a part in those, and store nothing.
        x = min(x, (src.width - 1) & -TILE), y = min(y, (src.height - 1) & -TILE);
    } else if (x >= src.width || y >= src.height) {
        return;
    }
    convert_tile(parameter, src, dst, x, y, to);
}
