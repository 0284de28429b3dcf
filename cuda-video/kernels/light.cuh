// Changes of primaries and transfer. Light is linear, and 1 is the white of SDR.
#pragma once

#include "format.cuh"

// As src/video/tags.rs lists them.
enum Transfer { BT709, SRGB, LINEAR, PQ, HLG };

struct alignas(16) Recolouring {
    Matrix decode;  // to R, G, B and A from 0 to 1
    float primaries[3][3];
    int from, to;  // transfers
    int tone_mapped, clipped;
};

__forceinline__ float power(float base, float exponent) { return exp_2(log_2(base) * exponent); }

// Whether a job has this transfer, of those that a launch has a bit for.
__forceinline__ bool is(int in_launch, int transfer, Transfer which) {
    return in_launch == 1 << which || (in_launch >> which & 1 && transfer == which);
}

constexpr float WHITE_NITS = 203, PEAK_NITS = 1000, LN_2 = 0.69314718f;

// SMPTE ST 2084.
constexpr float PQ_M1 = 2610.0f / 16384, PQ_M2 = 2523.0f / 32, PQ_TOP = 10000 / WHITE_NITS;
constexpr float PQ_C1 = 107.0f / 128, PQ_C2 = 2413.0f / 128, PQ_C3 = 2392.0f / 128;

__forceinline__ float from_pq(float value) {
    // The root is so near 1 that a few terms give its distance from 1, and more exactly. Below the
    // clamp, the light is zero.
    const float x = log_2(fminf(fmaxf(value, 0x1p-21f), 1)) * (LN_2 / PQ_M2);
    const float rest = x * fmaf(x, fmaf(x, fmaf(x, 1.0f / 24, 1.0f / 6), 0.5f), 1);
    const float top = fmaxf(1 - PQ_C1 + rest, 0), bottom = fmaf(-PQ_C3, rest, PQ_C2 - PQ_C3);
    return PQ_TOP * exp_2((log_2(top) - log_2(bottom)) * (1 / PQ_M1));
}

__forceinline__ float to_pq(float light) {
    const float root = power(light * (1 / PQ_TOP), PQ_M1);
    return power(fmaf(PQ_C2, root, PQ_C1) * reciprocal(fmaf(PQ_C3, root, 1)), PQ_M2);
}

// BT.2100, on a display of PEAK_NITS.
constexpr float HLG_A = 0.17883277f, HLG_B = 0.28466892f, HLG_C = 0.55991073f, HLG_GAMMA = 1.2f;

// One row of a tile, as [pixel][R, G, B].
using Colours = float[TILE][3];

template <class Curve>
__forceinline__ void apply(Colours& colours, Curve curve) {
    UNROLL for (int i = 0; i < TILE * 3; i++) colours[i / 3][i % 3] = curve(colours[i / 3][i % 3]);
}

// Multiplies each colour by its luminance to this power, and by `gain`.
__forceinline__ void apply_system_gamma(Colours& colours, float exponent, float gain) {
    UNROLL for (auto& rgb : colours) {
        const float luminance = 0.2627f * rgb[0] + 0.6780f * rgb[1] + 0.0593f * rgb[2];
        const float scale = gain * power(fmaxf(luminance, 0x1p-100f), exponent);
        UNROLL for (float& value : rgb) value *= scale;
    }
}

__forceinline__ void to_light(int transfer, Colours& colours) {
    const int all = SPEC(SRC_TRANSFERS);
    if (is(all, transfer, BT709)) {
        apply(colours, [](float v) { return power(fmaxf(v, 0), 2.4f); });
    } else if (is(all, transfer, SRGB)) {
        apply(colours, [](float v) {
            const float curved = power(fmaf(v, 1 / 1.055f, 0.055f / 1.055f), 2.4f);
            return v <= 0.04045f ? fmaxf(v, 0) * (1 / 12.92f) : curved;
        });
    } else if (is(all, transfer, PQ)) {
        apply(colours, [](float v) { return from_pq(v); });
    } else if (is(all, transfer, HLG)) {
        apply(colours, [](float v) {
            v = fminf(fmaxf(v, 0), 2);
            const float curved = (exp_2((v - HLG_C) * (1 / (HLG_A * LN_2))) + HLG_B) * (1.0f / 12);
            return v <= 0.5f ? v * v * (1.0f / 3) : curved;
        });
        apply_system_gamma(colours, HLG_GAMMA - 1, PEAK_NITS / WHITE_NITS);
    }
}

__forceinline__ void from_light(int transfer, bool clipped, Colours& colours) {
    const int all = SPEC(DST_TRANSFERS);
    if (is(all, transfer, BT709)) {
        apply(colours, [](float v) { return power(__saturatef(v), 1 / 2.4f); });
    } else if (is(all, transfer, SRGB)) {
        apply(colours, [](float v) {
            v = __saturatef(v);
            const float curved = fmaf(1.055f, power(v, 1 / 2.4f), -0.055f);
            return v <= 0.0031308f ? v * 12.92f : curved;
        });
    } else if (is(all, transfer, PQ)) {
        apply(colours, [](float v) { return to_pq(fminf(fmaxf(v, 0), PQ_TOP)); });
    } else if (is(all, transfer, HLG)) {
        apply(colours, [](float v) { return __saturatef(v * (WHITE_NITS / PEAK_NITS)); });
        apply_system_gamma(colours, 1 / HLG_GAMMA - 1, 1);
        apply(colours, [](float v) {
            const float curved = fmaf(HLG_A * LN_2, log_2(12 * v - HLG_B), HLG_C);
            return v <= 1.0f / 12 ? power(3 * v, 0.5f) : curved;
        });
    } else if (clipped) {
        apply(colours, [](float v) { return __saturatef(v); });
    }
}

// The curve of BT.2390 from PEAK_NITS down to white. It is applied to the largest of the three, and
// the others keep their ratios to it.
__forceinline__ void tone_map(float (&rgb)[3]) {
    // Between the knee and the peak, this is within 10^-5 of the curve, in stops below the peak.
    // The curve itself goes to PQ and back, which would take most of the kernel's time.
    constexpr float KNEE = 0.43269097f, PEAK = 2.3004484f;
    const float terms[] = {-0.00010301067f, 0.00058645742f, -0.00055444965f, 0.00071774828f,
                           -0.021063964f};
    const float largest = fmaxf(fmaxf(rgb[0], rgb[1]), rgb[2]), x = fmaxf(PEAK - log_2(largest), 0);
    float sum = 4.7388719e-6f;
    UNROLL for (float term : terms) sum = fmaf(sum, x, term);
    const float scale = largest > KNEE ? fmaf(sum * x, x * x, 1) * reciprocal(largest) : 1;
    UNROLL for (float& light : rgb) light *= scale;
}

// From the source's channels to R, G, B and A in the destination's primaries and transfer. Only the
// first `rows` rows of the tiles are of any use afterwards.
__forceinline__ void recolour(const Recolouring& how, int channels, int rows,
                              Tile (&tiles)[CHANNELS]) {
    // The rows move up by one each turn, as registers cannot be indexed and unrolling is slow to
    // load.
    NO_UNROLL for (int row = 0; row < rows; row++) {
        auto decoded = [&](int to, int i) {
            float sum = how.decode[to][CHANNELS];
            UNROLL for (int c = 0; c < CHANNELS; c++) {
                sum = add_term(channels - 1 - c, how.decode[to][c], tiles[c].at[0][i], sum);
            }
            return sum;
        };
        Colours source, colours = {};
        float alphas[TILE];
        UNROLL for (int i = 0; i < TILE; i++) {
            UNROLL for (int c = 0; c < 3; c++) source[i][c] = decoded(c, i);
            alphas[i] = decoded(3, i);
        }
        to_light(how.from, source);
        UNROLL for (int i = 0; i < TILE * 9; i++) {
            float& sum = colours[i / 9][i / 3 % 3];
            sum = fmaf(how.primaries[i / 3 % 3][i % 3], source[i / 9][i % 3], sum);
        }
        if (how.tone_mapped) {
            UNROLL for (auto& rgb : colours) tone_map(rgb);
        }
        from_light(how.to, how.clipped, colours);
        UNROLL for (int i = 0; i < TILE * CHANNELS; i++) {
            const int c = i / TILE, column = i % TILE;
            UNROLL for (int r = 1; r < TILE; r++) {
                tiles[c].at[r - 1][column] = tiles[c].at[r][column];
            }
            tiles[c].at[TILE - 1][column] = c < 3 ? colours[column][c % 3] : alphas[column];
        }
    }
    if (rows == TILE / 2) {
        UNROLL for (int i = 0; i < CHANNELS * TILE * TILE / 2; i++) {
            tiles[i % CHANNELS][i / CHANNELS] = tiles[i % CHANNELS][i / CHANNELS + TILE * TILE / 2];
        }
    }
}
