// The filter down a run, which takes each source row once, already filtered across.
//
// A filter that is widened has many taps, but a row reaches only a window of 2 · radius outputs. So
// the row is scattered: added to their sums. Any other filter has only that many taps, so the
// latest rows are kept, and each output gathers from them. Either way, each sample has a window of
// registers.
#pragma once

#include "across.cuh"

class Down {
public:
    Down(const Source& source, u32 memory)
        : source(source),
          scatters(source.chosen.can_scatter &&
                   (!source.chosen.can_gather || source.plan.scatters)),
          next_count(memory + source.plan.outputs_at + OUTPUT_BYTES),
          next_weights(memory + source.plan.weights_at),
          coming(load_shared(next_count)) {
        for (int j : unrolled(window())) {
            source.for_each_sample([&](int slot, int c) { samples(j, slot, c) = 0; });
        }
    }

    // Makes the run's next row, in codes times CODE: see LIFT.
    void make_row(Across& across, Samples& results) {
        // Tables are read well before their use, as a warp has little else to do meanwhile.
        int count = coming;
        coming = load_shared(next_count += OUTPUT_BYTES);
        Weights weights;
        Samples row;
        // The gains across apply to the rows or to the outputs, whichever are fewer.
        if (!scatters) {
            take_weights(weights);
            NO_UNROLL for (; count > 0; count--) {
                across.filter_next(row);
                across.apply_gains(row);
                keep(row);
            }
            return gather(weights, results);
        }
        if (count == 0) {
            // At the bottom edge, several outputs can end on one row.
            for (int j : unrolled(window())) weights(j) = 0;
            source.for_each_sample([&](int slot, int c) { row(slot, c) = 0; });
        } else {
            NO_UNROLL for (;;) {
                take_weights(weights);
                across.filter_next(row);
                if (--count == 0) break;
                scatter(weights, row);
            }
        }
        scatter_and_finish(weights, row, results);
        across.apply_gains(results);
    }

private:
    using Weights = Registers<float, 2 * MAX_RADIUS>;

    void take_weights(Weights& weights) {
        for (int pair : unrolled(choices.radius)) {
            const float2 two = load_shared_pair(next_weights + pair * sizeof two);
            weights(2 * pair) = two.x, weights(2 * pair + 1) = two.y;
        }
        next_weights += window() * sizeof(float);
    }

    // Calls visit(j, slot, channel) for each of the window's samples.
    template <class Visit>
    void for_window(Visit visit) const {
        for (int j : unrolled(window())) {
            source.for_each_sample([&](int slot, int c) { visit(j, slot, c); });
        }
    }

    // Scattering, sample j of the window is the sum so far of the output j after the next.
    void scatter(const Weights& weights, const Samples& row) {
        for_window([&](int j, int slot, int c) {
            samples(j, slot, c) = fmaf(weights(j), row(slot, c), samples(j, slot, c));
        });
    }

    // The next output's last row also moves the sums along, so that no instruction only copies.
    void scatter_and_finish(const Weights& weights, const Samples& row, Samples& results) {
        for_window([&](int j, int slot, int c) {
            const float sum = fmaf(weights(j), row(slot, c), samples(j, slot, c));
            if (j == 0) results(slot, c) = sum;
            else samples(j - 1, slot, c) = sum;
            if (j == window() - 1) samples(j, slot, c) = 0;
        });
    }

    // Gathering, sample j of the window is the row j before the latest.
    void keep(const Samples& row) {
        for_window([&](int from_oldest, int slot, int c) {
            const int j = window() - 1 - from_oldest;
            if (j == 0) samples(j, slot, c) = row(slot, c);
            else samples(j, slot, c) = samples(j - 1, slot, c);
        });
    }

    void gather(const Weights& weights, Samples& results) const {
        for_window([&](int j, int slot, int c) {
            if (j == 0) results(slot, c) = weights(j) * samples(j, slot, c);
            else results(slot, c) = fmaf(weights(j), samples(j, slot, c), results(slot, c));
        });
    }

    const Source source;
    const bool scatters;
    u32 next_count, next_weights;  // addresses in the tables
    int coming;                    // the next output's count
    Registers<float, 2 * MAX_RADIUS, MAX_SLOTS, CHANNELS> samples;
};
