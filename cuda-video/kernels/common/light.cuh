// Changes of primaries and transfer. Light is linear, and 1 is the white of SDR.
//
// A multiprocessor does only 16 logarithms or powers a clock, so the curves are arranged to need
// few.
#pragma once

#include "format.cuh"

using Rgb = float[3];

__forceinline__ float power(float base, float exponent) { return exp_2(log_2(base) * exponent); }

// Whether a job has this transfer, of those that its launch has a bit for.
__forceinline__ bool is(int in_launch, int transfer, Transfer which) {
    return in_launch == 1 << which || (in_launch >> which & 1 && transfer == which);
}

constexpr float HLG_NITS = 1000, LN_2 = 0.69314718f;

__forceinline__ float from_pq(float value) {
    // The root is so near 1 that a few terms give its distance from 1, and more exactly. Below the
    // clamp, the light is zero.
    const float x = log_2(fminf(fmaxf(value, 0x1p-21f), 1)) * (LN_2 / PQ_M2);
    const float rest = x * polynomial({1.0f / 24, 1.0f / 6, 0.5f, 1.0f}, x);
    const float top = fmaxf(1 - PQ_C1 + rest, 0), bottom = fmaf(-PQ_C3, rest, PQ_C2 - PQ_C3);
    return PQ_TOP * exp_2((log_2(top) - log_2(bottom)) * (1 / PQ_M1));
}

__forceinline__ float to_pq(float light) {
    const float root = power(light * (1 / PQ_TOP), PQ_M1);
    return power(fmaf(PQ_C2, root, PQ_C1) * reciprocal(fmaf(PQ_C3, root, 1)), PQ_M2);
}

// BT.2100, on a display of HLG_NITS.
constexpr float HLG_A = 0.17883277f, HLG_B = 0.28466892f, HLG_C = 0.55991073f, HLG_GAMMA = 1.2f;

template <class Function>
__forceinline__ void apply(Rgb& rgb, Function curve) {
    UNROLL for (float& value : rgb) value = curve(value);
}

// Multiplies a colour by its luminance to this power, and by `gain`.
__forceinline__ void apply_system_gamma(Rgb& rgb, float exponent, float gain) {
    const float luminance = 0.2627f * rgb[0] + 0.6780f * rgb[1] + 0.0593f * rgb[2];
    const float scale = gain * power(fmaxf(luminance, 0x1p-100f), exponent);
    UNROLL for (float& value : rgb) value *= scale;
}

template <class FromPq>
__forceinline__ void to_light(int transfer, FromPq from_pq, Rgb& rgb) {
    const int all = choices.colour.src_transfers;
    if (is(all, transfer, BT709)) {
        apply(rgb, [](float v) { return power(fmaxf(v, 0), 2.4f); });
    } else if (is(all, transfer, SRGB)) {
        apply(rgb, [](float v) {
            const float curved = power(fmaf(v, 1 / 1.055f, 0.055f / 1.055f), 2.4f);
            return v <= 0.04045f ? fmaxf(v, 0) * (1 / 12.92f) : curved;
        });
    } else if (is(all, transfer, PQ)) {
        apply(rgb, from_pq);
    } else if (is(all, transfer, HLG)) {
        apply(rgb, [](float v) {
            v = fminf(fmaxf(v, 0), 2);
            const float curved = (exp_2((v - HLG_C) * (1 / (HLG_A * LN_2))) + HLG_B) * (1.0f / 12);
            return v <= 0.5f ? v * v * (1.0f / 3) : curved;
        });
        apply_system_gamma(rgb, HLG_GAMMA - 1, HLG_NITS / WHITE_NITS);
    }
}

// log2 of the gain that takes the largest of the three along the tone curve, and undoes their
// headroom. It takes their logarithms, which the output's curve needs too.
__forceinline__ float tone_mapping_stops(const ToneCurve& curve, const Rgb& logs) {
    const float largest = fmaxf(fmaxf(logs[0], logs[1]), logs[2]);
    const float x = __saturatef(fmaf(largest, curve.gain, curve.offset));
    constexpr int FIRST_OF_BYTES = TONE_TERMS - BYTE_TONE_TERMS;
    float sum = curve.terms[0];
    UNROLL for (int i = 1; i < TONE_TERMS; i++) {
        sum = fmaf(sum, x, curve.terms[i]);
        if (i == FIRST_OF_BYTES && dst_format().bytes == 1) sum = curve.terms[i];
    }
    return fminf(fmaf(sum, x, -largest), HEADROOM_STOPS);
}

__forceinline__ void from_light(const Recolouring& how, Rgb& rgb) {
    const int all = choices.colour.dst_transfers, transfer = how.to;
    Rgb logs;
    UNROLL for (int c = 0; c < 3; c++) logs[c] = log_2(__saturatef(rgb[c]));
    const bool may_be_hdr = choices.colour.src_transfers & (1 << PQ | 1 << HLG);
    const float stops = may_be_hdr ? tone_mapping_stops(how.tone_curve, logs) : 0;
    // Light from 0 to 1, tone-mapped if it is to be and else clipped; and that to the power of 1
    // / 2.4.
    auto mapped = [&](float light) {
        return __saturatef(may_be_hdr ? light * exp_2(stops * how.tone_mapping) : light);
    };
    auto mapped_root = [&](int c) {
        return exp_2(fmaf(logs[c], 1 / 2.4f, stops * (how.tone_mapping * (1 / 2.4f))));
    };

    if (is(all, transfer, BT709)) {
        UNROLL for (int c = 0; c < 3; c++) rgb[c] = mapped_root(c);
    } else if (is(all, transfer, SRGB)) {
        UNROLL for (int c = 0; c < 3; c++) {
            const float light = mapped(rgb[c]), curved = fmaf(1.055f, mapped_root(c), -0.055f);
            rgb[c] = light <= 0.0031308f ? light * 12.92f : curved;
        }
    } else if (is(all, transfer, PQ)) {
        apply(rgb, [](float v) { return to_pq(fminf(fmaxf(v, 0), PQ_TOP)); });
    } else if (is(all, transfer, HLG)) {
        apply(rgb, [](float v) { return __saturatef(v * (WHITE_NITS / HLG_NITS)); });
        apply_system_gamma(rgb, 1 / HLG_GAMMA - 1, 1);
        apply(rgb, [](float v) {
            const float curved = fmaf(HLG_A * LN_2, log_2(12 * v - HLG_B), HLG_C);
            return v <= 1.0f / 12 ? power(3 * v, 0.5f) : curved;
        });
    } else if (how.clipped) {
        apply(rgb, mapped);
    }
}

// Takes one of the pixels from the source's channels to R, G, B and A, in the destination's
// primaries and transfer. Premultiplied colours come out straight.
template <class FromPq, class Pixels>
__forceinline__ void recolour(const Recolouring& how, FromPq from_pq, Pixels& pixels, int index) {
    auto decoded = [&](int to) {
        float sum = how.decode[to][CHANNELS];
        UNROLL for (int c = 0; c < CHANNELS; c++) {
            if (choices.colour.decode_terms >> (to * CHANNELS + c) & 1) {
                sum = fmaf(how.decode[to][c], pixels(index, c), sum);
            }
        }
        return sum;
    };
    Rgb source = {decoded(0), decoded(1), decoded(2)}, rgb;
    pixels(index, 3) = decoded(3);
    if (choices.colour.blend == PREMULTIPLIED) {
        const float gain = reciprocal(fmaxf(pixels(index, 3), 0x1p-20f));
        UNROLL for (float& value : source) value *= gain;
    }
    to_light(how.from, from_pq, source);
    UNROLL for (int c = 0; c < 3; c++) {
        const float (&row)[3] = how.primaries[c];
        rgb[c] = fmaf(row[2], source[2], fmaf(row[1], source[1], row[0] * source[0]));
    }
    from_light(how, rgb);
    UNROLL for (int c = 0; c < 3; c++) pixels(index, c) = rgb[c];
}
