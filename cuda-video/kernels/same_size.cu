// Converts between frames of one size. Only chroma is resampled, by a factor of two at most, so
// each thread reads its tile and a border of one sample, and all the work stays in registers.

#include "write.cuh"

constexpr int WINDOW = TILE + 2;

// A channel's samples as [row][column], from one before the tile to one after it.
struct Window {
    float at[WINDOW][WINDOW];
};

__forceinline__ float gain_of_samples() { return SPEC(BIASED) ? 1 : LIFT; }

struct LoadedWindow {
    Loaded<WINDOW, 1> before, after;
    Loaded<WINDOW, TILE> inside;
};

// Places outside the plane hold finite values, which get no weight.
__forceinline__ LoadedWindow load_window(const Image& src, int channel, int pixel_x, int pixel_y,
                                         int pixel_before, int pixel_after) {
    const int sub_x = src.grid_x(channel).sub;
    const int count = TILE >> sub_x;
    const int x = pixel_x >> sub_x, y = pixel_y >> src.grid_y(channel).sub;
    const Run run(src, channel, x, count);
    int rows[WINDOW];
    UNROLL for (int r = 0; r < WINDOW; r++) {
        rows[r] = r == 0 ? max(y - 1, 0) : min(y + r - 1, run.last_row());
    }

    return {Run(src, channel, pixel_before >> sub_x, count).read<1>(rows, count - 1),
            Run(src, channel, pixel_after >> sub_x, count).read<1>(rows, 0),
            run.read<TILE>(rows, 0)};
}

__forceinline__ Window unpack(const Image& src, int channel, const LoadedWindow& loaded) {
    Window window;
    auto fill = [&](auto sample) {
        UNROLL for (int r = 0; r < WINDOW; r++) {
            window.at[r][0] = sample(loaded.before, r, 0);
            window.at[r][WINDOW - 1] = sample(loaded.after, r, 0);
            UNROLL for (int i = 0; i < TILE; i++) window.at[r][i + 1] = sample(loaded.inside, r, i);
            if (src.grid_x(channel).sub) window.at[r][TILE / 2 + 1] = window.at[r][WINDOW - 1];
        }
    };
    if (SPEC(BIASED)) {
        fill([](const auto& from, int r, int i) { return from.biased(r, i); });
    } else if (channel < 3 && src.format.is_float) {
        fill([](const auto& from, int r, int i) { return from.scaled(r, i); });
    } else {
        fill([](const auto& from, int r, int i) { return from.denormal(r, i); });
    }
    return window;
}

// The bilinear filter from one grid to another, along one axis of a window.
class Tent {
public:
    // `pixel` is where the tile starts and `pixels` the frame's size. Weights sum to `gain`.
    Tent(Grid from, Grid to, int pixel, int pixels, float gain) : gain(gain) {
        // Distances are in half pixels, which makes them whole.
        const int radius = 2 << max(from.sub, to.sub), total = radius * radius >> (1 + from.sub);
        const int first = (pixel >> from.sub) - 1, count = ((pixels - 1) >> from.sub) + 1;
        const float unit = __int_as_float(__float_as_int(gain) -
                                          ((1 + 2 * max(from.sub, to.sub) - from.sub) << 23));
        for_taps([&](int i, int k) {
            const int distance =
                ((k - 1) * (2 << from.sub) + from.centred) - (i * (2 << to.sub) + to.centred);
            const int height = once(radius - abs(distance));
            used[i][k] = once(height - 1);
            if (k == i + 1 || (i == 2 && k == 2)) sole[i][k] = once(height - total);
            weights[i][k] = height * unit;
        });
        // At the plane's edge, the taps that remain share the weight of those that fall outside.
        if (first < 0 || first + (TILE >> from.sub) + 1 >= count) {
            float sums[TILE] = {};
            for_taps([&](int i, int k) {
                if (u32(first + k) >= u32(count)) weights[i][k] = 0;
                sums[i] = by_sign(used[i][k], sums[i] + weights[i][k], sums[i]);
            });
            for_taps([&](int i, int k) { weights[i][k] *= __fdividef(gain, sums[i]); });
        }
    }

    // The outputs, from sample(k) for the places k of the window.
    template <class Sample>
    void apply(Sample sample, float (&outputs)[TILE]) const {
        UNROLL for (int i = 0; i < TILE; i++) outputs[i] = 0;
        for_taps([&](int i, int k) {
            outputs[i] = add_term(used[i][k], weights[i][k], sample(k), outputs[i]);
        });
        // An output that lies on a sample, and needs no other, is that sample.
        UNROLL for (int i = 0; i < TILE; i++) {
            outputs[i] = by_sign(sole[i][i + 1], sample(i + 1) * gain, outputs[i]);
        }
        outputs[2] = by_sign(sole[2][2], sample(2) * gain, outputs[2]);
    }

private:
    // Visits each output i and place k that some pair of grids connects.
    template <class Visit>
    static void for_taps(Visit visit) {
        UNROLL for (int i = 0; i < TILE; i++) {
            UNROLL for (int k = 0; k < WINDOW; k++) {
                if (k >= (i + 1) / 2 && k <= (i == 0 ? 3 : i == 1 ? 5 : 4)) visit(i, k);
            }
        }
    }

    float gain;
    int used[TILE][WINDOW], sole[TILE][WINDOW];
    float weights[TILE][WINDOW];
};

// From the grid of the source's channel `from` to that of the destination's plane `to`.
class Filter {
public:
    Filter(const Image& src, int from, const Image& dst, int to, int x, int y)
        : down(src.grid_y(from), dst.grid_y(to), y, src.height, gain_of_samples()),
          across(src.grid_x(from), dst.grid_x(to), x, src.width, 1) {}

    Tile operator()(const Window& window) const {
        float columns[WINDOW][TILE];
        UNROLL for (int k = 0; k < WINDOW; k++) {
            down.apply([&](int r) { return window.at[r][k]; }, columns[k]);
        }
        Tile tile;
        UNROLL for (int r = 0; r < TILE; r++) {
            across.apply([&](int k) { return columns[k][r]; }, tile.at[r]);
        }
        return tile;
    }

private:
    Tent down, across;
};

__forceinline__ Tile unfiltered(const Window& window, float gain) {
    Tile tile;
    UNROLL for (int i = 0; i < TILE * TILE; i++) {
        tile.at[i / TILE][i % TILE] = window.at[i / TILE + 1][i % TILE + 1] * gain;
    }
    return tile;
}

// Pairs are stored as two channels would be: luma, and the two chromas by turns.
__forceinline__ void write_pairs(const Conversion& conversion, const Image& dst,
                                 const Tile (&on_luma)[CHANNELS], const Tile (&on_chroma)[CHANNELS],
                                 const Place& place) {
    const Format& format = dst.format;
    int luma[TILE][TILE], chroma[2][TILE][TILE], codes[2][TILE][TILE];
    apply_matrix(conversion, format, 0, place, on_luma, luma);
    UNROLL for (int c = 0; c < 2; c++) {
        apply_matrix(conversion, format, 1 + c, place, on_chroma, chroma[c]);
    }
    Plane plane = dst.plane(0);
    complete_pairs(plane, place.x, luma);
    const bool luma_first = format.offset(0) == 0;
    UNROLL for (int i = 0; i < TILE * TILE; i++) {
        const int row = i / TILE, column = i % TILE, either = chroma[column % 2][row][column / 2];
        codes[0][row][column] = luma_first ? luma[row][column] : either;
        codes[1][row][column] = luma_first ? either : luma[row][column];
    }
    store_tile(dst, plane, place, plane.step, pack(format, 2, codes));
}

__forceinline__ void convert_tile(const Conversion& conversion, const Image& src, const Image& dst,
                                  int x, int y) {
    const int before = once(max(x - TILE, 0)), after = once(x + TILE < src.width ? x + TILE : x);
    LoadedWindow loaded[CHANNELS] = {};
    UNROLL for (int c = 0; c < CHANNELS; c++) {
        if (c < src.format.channels) loaded[c] = load_window(src, c, x, y, before, after);
    }
    // These branch at the edges, and the compiler moves little across a branch. Here, that starts
    // every load at once and unpacks each sample only when it is needed.
    const Filter chroma_to_luma(src, 1, dst, 0, x, y);
    const Filter luma_to_chroma(src, 0, dst, 1, x, y), chroma_to_chroma(src, 1, dst, 1, x, y);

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
            } else {
                on_chroma[c] = luma_to_chroma(windows[c]);
            }
        }
    }

    const Place luma = {x, y, TILE, TILE};
    if (dst.format.in_pairs()) return write_pairs(conversion, dst, on_luma, on_chroma, luma);
    const int sub_x = dst.format.chroma_x.sub, sub_y = dst.format.chroma_y.sub;
    const Place chroma = {x >> sub_x, y >> sub_y, TILE >> sub_x, TILE >> sub_y};
    write_plane<0>(conversion, dst, on_luma, luma);
    write_plane<1>(conversion, dst, on_chroma, chroma);
    write_plane<2>(conversion, dst, on_chroma, chroma);
    write_plane<3>(conversion, dst, on_luma, luma);
}

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS)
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
    if (x < dst.width && y < dst.height) convert_tile(conversion, src, dst, x, y);
}
