// A tile of one channel with a border of one sample, and the filter that resamples chroma in it.
#pragma once

#include "read.cuh"

constexpr int WINDOW = TILE + 2;

// A channel's samples as [row][column], from one before the tile to one after it.
struct Window {
    float at[WINDOW][WINDOW];
};

__forceinline__ float gain_of_samples() { return choices.biased ? 1 : LIFT; }

struct LoadedWindow {
    Loaded<WINDOW, 1> before, after;
    Loaded<WINDOW, TILE> inside;

    // A whole number of a channel on luma's grid, biased or denormal.
    float code(int row, int k) const {
        auto take = [&](const auto& from, int i) {
            return by_sign(once(choices.biased - 1), from.biased(row, i), from.denormal(row, i));
        };
        return k == 0 ? take(before, 0) : k > TILE ? take(after, 0) : take(inside, k - 1);
    }
};

// Places outside the plane hold finite values, which get no weight.
__forceinline__ LoadedWindow load_window(const Image& src, int channel, int pixel_x, int pixel_y,
                                         int pixel_before, int pixel_after) {
    const int sub_x = src.grid_x(channel).sub;
    const int count = TILE >> sub_x;
    const int x = pixel_x >> sub_x, y = pixel_y >> src.grid_y(channel).sub;
    const Reader reader(src, channel, x, count);
    int rows[WINDOW];
    UNROLL for (int r = 0; r < WINDOW; r++) {
        rows[r] = r == 0 ? max(y - 1, 0) : min(y + r - 1, reader.last_row());
    }

    return {Reader(src, channel, pixel_before >> sub_x, count).read<1>(rows, count - 1),
            Reader(src, channel, pixel_after >> sub_x, count).read<1>(rows, 0),
            reader.read<TILE>(rows, 0)};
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
    if (choices.biased) {
        fill([](const auto& from, int r, int i) { return from.biased(r, i); });
    } else if (src.format.is_float) {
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

// As a Filter from bytes on the luma grid to 4:2:0, in fewer instructions. It goes across first, in
// whole numbers, and takes all of an output's taps that share a word at once.
class Halver {
public:
    Halver(const Image& src, const Image& dst, int x, int y)
        : down({}, dst.grid_y(1), y, src.height, LIFT) {
        const int centred = dst.grid_x(1).centred;
        for_taps([&](int i, int k) {
            weights[i][k] = once(4 - abs(2 * (k - 1) - 4 * i - centred));
            gains[i] = 1 / (8 * CODE);
        });
        if (x == 0 || x + TILE >= src.width) {
            int sums[2] = {};
            for_taps([&](int i, int k) {
                sums[i] += weights[i][k] = u32(x + k - 1) < u32(src.width) ? weights[i][k] : 0;
            });
            UNROLL for (int i = 0; i < 2; i++) gains[i] = reciprocal(sums[i] * CODE);
        }
        used_taps = once(3 + centred);
    }

    // The samples of a row are `step` bytes apart.
    Tile operator()(const LoadedWindow& loaded, int step) const {
        auto word = [&](int r, int k) {
            return k == 0     ? loaded.before.units[r][0]
                   : k > TILE ? loaded.after.units[r][0]
                              : loaded.inside.units[r][k - 1];
        };
        auto bit = [&](int k) {
            return k == 0     ? loaded.before.bits[0]
                   : k > TILE ? loaded.after.bits[0]
                              : loaded.inside.bits[k - 1];
        };
        u32 sums[2][WINDOW] = {}, pending[2] = {};
        for_taps([&](int i, int k) {
            const int tap = k - 2 * i;
            if (tap >= used_taps) return;
            pending[i] += weights[i][k] << bit(k);
            if (tap < 3 && tap + 1 < used_taps && bit(k + 1) - bit(k) == 8 * step) return;
            UNROLL for (int r = 0; r < WINDOW; r++) {
                sums[i][r] = add_four_products(word(r, k), pending[i], sums[i][r]);
            }
            pending[i] = 0;
        });
        Tile tile = {};
        UNROLL for (int i = 0; i < 2; i++) {
            float column[TILE];
            down.apply([&](int r) { return __uint_as_float(sums[i][r]); }, column);
            UNROLL for (int r = 0; r < 2; r++) tile.at[r][i] = fmaf(column[r], gains[i], BIAS);
        }
        return tile;
    }

private:
    template <class Visit>
    static void for_taps(Visit visit) {
        UNROLL for (int i = 0; i < 8; i++) visit(i / 4, i / 4 * 2 + i % 4);
    }

    Tent down;
    int used_taps;
    int weights[2][WINDOW];
    float gains[2];
};
