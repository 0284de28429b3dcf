// Draws one sample of a layer over the one below it, as docs/pixels.md defines that.
#pragma once

#include "format.cuh"

// Where a sample of the destination is stored. x and y count its own channel's samples.
__forceinline__ u64 sample_address(const Surface& surface, int channel, int x, int y) {
    const Format& dst = dst_format();
    const int plane = plane_of(dst, channel);
    return surface.base[plane] + u32(dst.offsets[channel] + x * dst.steps[channel]) +
           wide_product(y, surface.pitch[plane]);
}

// What is stored there, which is a whole word if the format has bit fields.
__forceinline__ u32 load_sample(const Surface& surface, int channel, int x, int y) {
    return load_written(sample_address(surface, channel, x, y), dst_format().bytes);
}

__forceinline__ float code_in(u32 stored, int channel) {
    const Format& dst = dst_format();
    const u32 word = in_byte_order(stored, dst.is_big_endian);
    return from_bits(bit_field(word, dst.shifts[channel], dst.depths[channel]), channel);
}

// The greatest code, or white in floats.
__forceinline__ float top_code(int channel) {
    return dst_format().is_float ? 1 : (1 << dst_format().depths[channel]) - 1;
}

// How the launch's layers blend once their light has changed, which leaves colours straight.
__forceinline__ int chosen_blend() {
    const int blend = choices.colour.blend;
    return blend == PREMULTIPLIED && choices.colour.src_transfers ? STRAIGHT : blend;
}

// The shares of a layer and of what is below, at one place.
class Mix {
public:
    Mix() = default;

    // `alpha` is the layer's own, from 0 to 1. `share` is its opacity times how much of the sample
    // it covers. `alpha_below` is a code, and is unused unless the destination has alpha.
    Mix(int blend, float alpha, float share, float alpha_below) : blend(blend) {
        hidden = weight = blend == REPLACE ? share : alpha * share;
        excess = share - hidden;
        const int channel = choices.colour.dst_alpha;
        if (channel < 0 || blend == REPLACE) return;
        // The destination's colours are straight, so each counts by its part of the new alpha.
        const float showing = __saturatef(alpha_below * reciprocal(top_code(channel)));
        const float total = fmaf(showing, 1 - hidden, hidden);
        const float gain = total > 0 ? reciprocal(total) : 0;
        weight *= gain, excess *= gain;
    }

    // The channel's new code, not yet rounded, from those of the layer, what is below, and black.
    float operator()(int channel, float layer, float below, float black) const {
        if (channel == choices.colour.dst_alpha && blend != REPLACE) {
            return fmaf(top_code(channel) - below, hidden, below);
        }
        if (!dst_format().is_float) layer = fminf(fmaxf(layer, 0), top_code(channel));
        // In floats, a difference could lose the layer beside something much brighter.
        const float mixed = dst_format().is_float ? fmaf(layer, weight, below * (1 - weight))
                                                  : fmaf(layer - below, weight, below);
        return blend == PREMULTIPLIED ? fmaf(layer - black, excess, mixed) : mixed;
    }

private:
    int blend;
    float hidden;  // how much of what is below the layer hides
    float weight;  // of a straight colour
    float excess;  // what a premultiplied colour, which holds its alpha already, has beyond that
};
