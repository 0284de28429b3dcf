// Changes of primaries and transfer. Light is linear, and 1 is the white of SDR.
#pragma once

#include "image.cuh"

// As src/video/tags.rs lists them.
enum Transfer { BT709, SRGB, LINEAR, PQ, HLG };

struct Recolouring {
    float decode[CHANNELS][CHANNELS + 1];  // as a conversion's matrix, to R, G, B and A from 0 to 1
    float primaries[3][3];
};

constexpr float WHITE_NITS = 203, PEAK_NITS = 1000;

// SMPTE ST 2084.
constexpr float PQ_M1 = 2610.0f / 16384, PQ_M2 = 2523.0f / 32, PQ_TOP = 10000 / WHITE_NITS;
constexpr float PQ_C1 = 107.0f / 128, PQ_C2 = 2413.0f / 128, PQ_C3 = 2392.0f / 128;

__forceinline__ float from_pq(float value) {
    const float root = __powf(min(value, 1.0f), 1 / PQ_M2);
    return PQ_TOP * __powf(__fdividef(max(root - PQ_C1, 0.0f), PQ_C2 - PQ_C3 * root), 1 / PQ_M1);
}

__forceinline__ float to_pq(float light) {
    const float power = __powf(light * (1 / PQ_TOP), PQ_M1);
    return __powf(__fdividef(PQ_C1 + PQ_C2 * power, 1 + PQ_C3 * power), PQ_M2);
}

// BT.2100, on a display of PEAK_NITS.
constexpr float HLG_A = 0.17883277f, HLG_B = 0.28466892f, HLG_C = 0.55991073f, HLG_GAMMA = 1.2f;

// Multiplies all three by their luminance to this power, and by `gain`.
__forceinline__ void apply_system_gamma(float (&rgb)[3], float power, float gain) {
    const float luminance = 0.2627f * rgb[0] + 0.6780f * rgb[1] + 0.0593f * rgb[2];
    const float scale = gain * __powf(max(luminance, 0x1p-100f), power);
    UNROLL for (float& value : rgb) value *= scale;
}

__forceinline__ void to_light(int transfer, float (&rgb)[3]) {
    if (transfer == LINEAR) return;
    auto each = [&](auto curve) {
        UNROLL for (float& value : rgb) value = curve(max(value, 0.0f));
    };
    if (transfer == BT709) {
        each([](float v) { return __powf(v, 2.4f); });
    } else if (transfer == SRGB) {
        each([](float v) {
            return v <= 0.04045f ? v * (1 / 12.92f) : __powf((v + 0.055f) * (1 / 1.055f), 2.4f);
        });
    } else if (transfer == PQ) {
        each([](float v) { return from_pq(v); });
    } else {
        each([](float v) {
            return v <= 0.5f ? v * v * (1.0f / 3)
                             : (__expf((min(v, 2.0f) - HLG_C) * (1 / HLG_A)) + HLG_B) * (1.0f / 12);
        });
        apply_system_gamma(rgb, HLG_GAMMA - 1, PEAK_NITS / WHITE_NITS);
    }
}

__forceinline__ void from_light(int transfer, float (&rgb)[3]) {
    auto each = [&](auto curve) {
        UNROLL for (float& value : rgb) value = curve(value);
    };
    const float brightest = transfer == PQ ? PQ_TOP : transfer == HLG ? PEAK_NITS / WHITE_NITS : 1;
    if (SPEC(CLIPPED)) each([&](float v) { return min(max(v, 0.0f), brightest); });
    if (transfer == LINEAR) return;
    if (transfer == BT709) {
        each([](float v) { return __powf(v, 1 / 2.4f); });
    } else if (transfer == SRGB) {
        each([](float v) {
            return v <= 0.0031308f ? v * 12.92f : 1.055f * __powf(v, 1 / 2.4f) - 0.055f;
        });
    } else if (transfer == PQ) {
        each([](float v) { return to_pq(v); });
    } else {
        each([](float v) { return v * (WHITE_NITS / PEAK_NITS); });
        apply_system_gamma(rgb, 1 / HLG_GAMMA - 1, 1);
        each([](float v) {
            return v <= 1.0f / 12 ? __powf(3 * v, 0.5f) : HLG_A * __logf(12 * v - HLG_B) + HLG_C;
        });
    }
}

// The curve of BT.2390 from PEAK_NITS down to white. It is applied to the largest of the three, and
// the others keep their ratios to it.
__forceinline__ void tone_map(float (&rgb)[3]) {
    constexpr float PEAK = 0.7518271f, WHITE = 0.58068888f;  // in PQ
    constexpr float KNEE = 1.5f * WHITE - 0.5f * PEAK;
    const float largest = max(max(rgb[0], rgb[1]), rgb[2]), value = to_pq(max(largest, 0.0f));
    // With that knee, its Hermite spline comes to this cubic.
    const float rest = max(PEAK - value, 0.0f) * (1 / (PEAK - KNEE));
    const float scale = __fdividef(from_pq(WHITE - (WHITE - KNEE) * rest * rest * rest), largest);
    UNROLL for (float& light : rgb) light *= value > KNEE ? scale : 1;
}

// From the source's channels to R, G, B and A in the destination's primaries and transfer.
__forceinline__ void recolour(const Recolouring& how, Tile (&tiles)[CHANNELS]) {
    // The rows move up by one each turn, as registers cannot be indexed and unrolling is slow to
    // load.
    NO_UNROLL for (int row = 0; row < TILE; row++) {
        UNROLL for (int i = 0; i < TILE; i++) {
            float values[CHANNELS];
            UNROLL for (int to = 0; to < CHANNELS; to++) {
                values[to] = how.decode[to][CHANNELS];
                UNROLL for (int c = 0; c < CHANNELS; c++) {
                    values[to] = fmaf(how.decode[to][c], tiles[c].at[0][i], values[to]);
                }
            }
            float source[3] = {values[0], values[1], values[2]}, rgb[3] = {};
            to_light(SPEC(SRC_TRANSFER), source);
            UNROLL for (int k = 0; k < 9; k++) {
                rgb[k / 3] = fmaf(how.primaries[k / 3][k % 3], source[k % 3], rgb[k / 3]);
            }
            if (SPEC(TONE_MAPPED)) tone_map(rgb);
            from_light(SPEC(DST_TRANSFER), rgb);
            UNROLL for (int c = 0; c < CHANNELS; c++) {
                UNROLL for (int r = 1; r < TILE; r++) tiles[c].at[r - 1][i] = tiles[c].at[r][i];
                tiles[c].at[TILE - 1][i] = c < 3 ? rgb[c % 3] : values[c];
            }
        }
    }
}
