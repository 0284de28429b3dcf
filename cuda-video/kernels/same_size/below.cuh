// Draws a tile of a layer over what the destination holds. The layer covers whole chroma samples.
#pragma once

#include "../common/blend.cuh"
#include "window.cuh"

// A sample of the channel that the choices name.
template <class T, class Sample>
__forceinline__ float in_channel(const T (&channels)[CHANNELS], int channel, Sample sample) {
    float value = sample(channels[0]);
    UNROLL for (int c = 1; c < CHANNELS; c++) value = by_sign(once(channel - c), sample(channels[c]), value);
    return value;
}

// A weight must be this large for its product with a denormal to be exact.
constexpr float ALPHA_LIFT = 0x1p100f;

// Multiplies the colours by alpha, to be filtered. All are whole codes on luma's grid.
__forceinline__ void weight_by_alpha(Window (&windows)[CHANNELS]) {
    UNROLL for (int i = 0; i < WINDOW * WINDOW; i++) {
        auto sample = [&](const Window& window) { return window.at[i / WINDOW][i % WINDOW]; };
        const float alpha =
            in_channel(windows, choices.colour.weighting_alpha, sample) * LIFT * ALPHA_LIFT;
        UNROLL for (int c = 0; c < CHANNELS; c++) {
            float& value = windows[c].at[i / WINDOW][i % WINDOW];
            value = by_sign(once(is_weighted(c) - 1), value * alpha, value);
        }
    }
}

// Undoes that, once they are on chroma's grid. Where there is no alpha, nothing is drawn.
__forceinline__ void divide_by_alpha(Tile (&tiles)[CHANNELS]) {
    UNROLL for (int i = 0; i < TILE * TILE; i++) {
        if (i % TILE >= TILE / 2) continue;
        const float alpha = in_channel(tiles, choices.colour.weighting_alpha,
                                       [&](const Tile& tile) { return tile[i]; });
        const float gain = reciprocal((alpha + LEAST_ALPHA) * ALPHA_LIFT);
        UNROLL for (int c = 0; c < CHANNELS; c++) {
            tiles[c][i] = by_sign(once(is_weighted(c) - 1), tiles[c][i] * gain, tiles[c][i]);
        }
    }
}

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
                below(row, column, c) = bit_field(from.units[row][column], from.bits[column], from.depth);
                codes(row, column, c) = tiles[c][i];
            }
        }
        for (int c : unrolled(dst.format.channels)) {
            const int sub_x = dst.grid_x(c).sub, sub_y = dst.grid_y(c).sub;
            for (int row : unrolled(TILE >> sub_y)) {
                for (int column : unrolled(TILE >> sub_x)) {
                    float alpha = 1, alpha_below = 0;
                    if (colour.src_alpha >= 0) {
                        alpha = __saturatef(alphas(row, column, is_chroma(c)) * how.alpha_gain);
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
