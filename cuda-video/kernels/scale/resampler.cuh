// Resamples the channels on one grid of the source, for one part of a warp's run. It does nothing
// if the pass needs none of them.
#pragma once

#include "down.cuh"

// The sums of the parts so far, by grid, slot and channel. There may be thousands of parts, too
// many for a float to stay exact enough.
using Totals = Registers<double, 2, MAX_SLOTS, CHANNELS>;

class Resampler {
public:
    // Follows the filling of the tables. `newest` is shared by the warp's two rings.
    Resampler(const Source& source, const Surface& surface, u32 memory, const Strip& strip,
              Part part, int& newest)
        : source(source),
          strip(strip),
          part(part),
          across(source, surface, memory, inputs_of(source.plan, strip, part), strip.segment,
                 newest),
          down(source, memory) {}

    // Puts its channels of the run's next row into `results`. They are complete in the last part.
    void make_row(Totals& totals, bool is_last_part, Samples& results) {
        if (!source.chosen.channels) return;
        Samples sums;
        down.make_row(across, sums);
        join_segments(sums);
        source.for_each_sample([&](int slot, int c) {
            if (!choices.in_parts) return;
            double total = sums(slot, c);
            if (!part.is_first()) total += totals(source.index, slot, c);
            if (!is_last_part) totals(source.index, slot, c) = total;
            sums(slot, c) = total;
        });
        source.for_each_sample([&](int slot, int c) {
            if (source.skips_samples(c)) return;
            results(slot, c) = sums(slot, c);
            if (is_weighted(c)) {
                const float unit = src_format().is_float ? CODE / FLOAT_UNIT / LIFT : 1;
                const float alpha = sums(slot, choices.colour.weighting_alpha);
                results(slot, c) *= reciprocal(fmaf(alpha, unit, LEAST_ALPHA));
            }
        });
    }

private:
    // Leaves each column's sum in the lane with its first segment.
    void join_segments(Samples& sums) const {
        sum_over_team(strip.segment, strip.column_lanes, [&](auto add) {
            source.for_each_sample([&](int slot, int c) { sums(slot, c) = add(sums(slot, c)); });
        });
    }

    const Source source;
    const Strip& strip;
    const Part part;
    Across across;
    Down down;
};
