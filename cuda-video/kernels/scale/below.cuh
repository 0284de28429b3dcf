// What a lane's columns of one row hold before a layer is drawn on them.
#pragma once

#include "../common/blend.cuh"
#include "work.cuh"

// It does nothing unless the launch blends. A blended layer has no bars, so it fills its passes.
class Below {
public:
    // Starts the loads, which the making of the row then hides.
    Below(const ScaleJob& job, int index, const Strip& strip, int row)
        : job(job), index(index), strip(strip), row(row) {
        if (!choices.colour.blend) return;
        const Format& dst = dst_format();
        const PassChoices& chosen = choices.passes[index];
        for (int slot : unrolled(chosen.slots)) {
            const int column = strip.left + strip.column(slot);
            const int x = choices.transposed ? row : column, y = choices.transposed ? column : row;
            const bool is_stored = strip.has_column(slot) & (strip.segment == 0);
            for (int c : unrolled(CHANNELS)) {
                stored(slot, c) = 0;
                if (chosen.channels >> c & 1) {
                    if (is_stored) stored(slot, c) = load_sample(job.dst, c, x, y);
                } else if (c == choices.colour.dst_alpha && is_stored) {
                    // Chroma has the alpha of its first pixel, which a later launch will change.
                    stored(slot, c) = load_sample(job.dst, c, x << dst.sub_x, y << dst.sub_y);
                }
            }
        }
    }

    float code(int slot, int channel) const { return code_in(stored(slot, channel), channel); }

    // `layer` has yet to go through the last matrix.
    Mix mix(const Samples& layer, int slot) const {
        const ColourChoices& colour = choices.colour;
        if (!colour.blend) return {};
        float alpha = 1, alpha_below = 0, share = job.blending.opacity;
        if (colour.src_alpha >= 0 && colour.blend != REPLACE) {
            alpha = __saturatef(layer(slot, colour.src_alpha) * job.blending.alpha_gain);
        }
        if (colour.dst_alpha >= 0) alpha_below = code(slot, colour.dst_alpha);
        if (index == 1) {
            const Pass& pass = job.passes[1];
            share *= coverage(0, strip.left + strip.column(slot), pass.width) *
                     coverage(1, row, pass.height);
        }
        return Mix(chosen_blend(), alpha, share, alpha_below);
    }

private:
    // How much the layer covers of one of the `count` chroma samples along an axis.
    float coverage(int axis, int sample, int count) const {
        const float (&ends)[2] = job.blending.coverage[axis];
        return sample == 0 ? ends[0] : sample == count - 1 ? ends[1] : 1;
    }

    const ScaleJob& job;
    const int index;  // of the pass
    const Strip& strip;
    const int row;
    Registers<u32, MAX_SLOTS, CHANNELS> stored;
};
