// Draws a tile of a layer over what the destination holds. The layer covers whole chroma samples.
#pragma once

#include "../common/blend.cuh"
#include "window.cuh"

// A sample of the channel that the choices name.
template <class T, class Sample>
__forceinline__ float in_channel(const T (&channels)[CHANNELS], int channel, Sample sample) {
    float value = sample(channels[0]);
    UNROLL for (int c = 1; c < CHANNELS; c++) value =
        by_sign(once(channel - c), sample(channels[c]), value);
    return value;
}

// A weight of alpha is its code times this. Unbiased samples are denormal, and this lifts their
// products to the middle of the normal range, where they keep all their bits.
__forceinline__ float alpha_unit() { return choices.biased ? 1 : 0x1p77f; }

// Added to a sum of alphas, in codes, so that a clear pixel's colour is 0 and not 0 / 0.
constexpr float LEAST_TOTAL = 0x1p-40f;

// As a Filter from luma's grid to chroma's, for all the channels, with the colours weighted by
// alpha. It goes across first and unpacks a row at a time, which needs far fewer registers.
class WeightedFilter {
public:
    WeightedFilter(const Image& src, const Image& dst, int x, int y)
        : across({}, dst.grid_x(1), x, src.width, 1), down({}, dst.grid_y(1), y, src.height, 1) {}

    // The samples are whole codes. Where there is no alpha, nothing will be drawn.
    void operator()(const LoadedWindow (&loaded)[CHANNELS], Tile (&tiles)[CHANNELS]) const {
        const int channel = choices.colour.weighting_alpha;
        float rows[CHANNELS][WINDOW][TILE];
        UNROLL for (int r = 0; r < WINDOW; r++) {
            float samples[WINDOW][CHANNELS];
            UNROLL for (int k = 0; k < WINDOW; k++) {
                UNROLL for (int c = 0; c < CHANNELS; c++) samples[k][c] = loaded[c].code(r, k);
                const float alpha = in_channel(samples[k], channel, [](float it) { return it; });
                const float weight = by_sign(once(choices.biased - 1), alpha - BIAS,
                                             alpha * LIFT * (alpha_unit() / CODE));
                UNROLL for (int c = 0; c < CHANNELS; c++) {
                    samples[k][c] =
                        by_sign(once(is_weighted(c) - 1), samples[k][c] * weight, weight);
                }
            }
            UNROLL for (int c = 0; c < CHANNELS; c++) {
                across.apply([&](int k) { return samples[k][c]; }, rows[c][r]);
            }
        }
        UNROLL for (int column = 0; column < TILE / 2; column++) {
            float sums[CHANNELS][TILE];
            UNROLL for (int c = 0; c < CHANNELS; c++) {
                down.apply([&](int r) { return rows[c][r][column]; }, sums[c]);
            }
            UNROLL for (int r = 0; r < TILE; r++) {
                const float total = in_channel(sums, channel, [&](auto& it) { return it[r]; });
                const float gain =
                    reciprocal(total + LEAST_TOTAL * alpha_unit()) * gain_of_samples();
                const float alpha = choices.biased ? total + BIAS : total * (CODE / alpha_unit());
                UNROLL for (int c = 0; c < CHANNELS; c++) {
                    tiles[c].at[r][column] =
                        by_sign(once(is_weighted(c) - 1), sums[c][r] * gain, alpha);
                }
            }
        }
    }

private:
    Tent across, down;
};

class Below {
public:
    // Starts the loads, if the launch blends.
    Below(const Image& dst, int x, int y) : dst(dst) {
        if (!choices.colour.blend) return;
        UNROLL for (int c = 0; c < CHANNELS; c++) {
            if (c >= dst.format.channels) break;
            const int sub_x = dst.grid_x(c).sub, top = y >> dst.grid_y(c).sub;
            const Reader reader(dst, c, x >> sub_x, TILE >> sub_x);
            // Rows that the tile lacks repeat its first, so that no other thread's are read.
            int rows[TILE];
            UNROLL for (int r = 0; r < TILE; r++) {
                rows[r] = r < TILE >> dst.grid_y(c).sub ? min(top + r, reader.last_row()) : top;
            }
            loaded[c] = reader.read<TILE, true>(rows, 0);
        }
    }

    // `on_luma` and `on_chroma` are the layer before the last matrix, and `tiles` after it.
    void blend(const Blending& how, const Tile (&on_luma)[CHANNELS],
               const Tile (&on_chroma)[CHANNELS], Tile (&tiles)[CHANNELS]) const {
        Registers<u32, TILE, TILE, CHANNELS> below;
        Registers<float, TILE, TILE, CHANNELS> codes;
        Registers<float, TILE, TILE, 2> alphas;
        const ColourChoices& colour = choices.colour;
        UNROLL for (int i = 0; i < TILE * TILE; i++) {
            const int row = i / TILE, column = i % TILE;
            auto sample = [&](const Tile& tile) { return tile[i]; };
            alphas(row, column, 0) = in_channel(on_luma, colour.src_alpha, sample);
            alphas(row, column, 1) = in_channel(on_chroma, colour.src_alpha, sample);
            UNROLL for (int c = 0; c < CHANNELS; c++) {
                const auto& from = loaded[c];
                below(row, column, c) =
                    bit_field(from.units[row][column], from.bits[column], from.depth);
                codes(row, column, c) = tiles[c][i];
            }
        }
        for (int c : unrolled(dst.format.channels)) {
            const int sub_x = dst.grid_x(c).sub, sub_y = dst.grid_y(c).sub;
            for (int row : unrolled(TILE >> sub_y)) {
                for (int column : unrolled(TILE >> sub_x)) {
                    float alpha = 1, alpha_below = 0;
                    if (colour.src_alpha >= 0) {
                        const float held = alphas(row, column, is_chroma(c));
                        alpha = __saturatef(fmaf(held, how.alpha_gain, how.alpha_offset));
                    }
                    if (colour.dst_alpha >= 0) {
                        const u32 bits = below(row << sub_y, column << sub_x, colour.dst_alpha);
                        alpha_below = from_bits(bits, colour.dst_alpha);
                    }
                    const Mix mix(chosen_blend(), alpha, how.opacity, alpha_below);
                    codes(row, column, c) = mix(c, codes(row, column, c),
                                                from_bits(below(row, column, c), c), how.black[c]);
                }
            }
        }
        UNROLL for (int i = 0; i < TILE * TILE * CHANNELS; i++) {
            tiles[i % CHANNELS][i / CHANNELS] =
                codes(i / CHANNELS / TILE, i / CHANNELS % TILE, i % CHANNELS);
        }
    }

private:
    const Image& dst;
    Loaded<TILE, TILE> loaded[CHANNELS] = {};
};
