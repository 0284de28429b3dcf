// Fills the tables in shared memory that a walk follows. One copy of this code serves every pass
// and grid, and its loops stay rolled, so that the driver compiles it quickly.
//
// The block has a table of slots for each grid. An entry has the slot's first input, its gain and
// its weights across, and each of those words lies beside those of the other lanes.
//
// Each warp has three more for each grid, which down.cuh explains:
//   outputs  how many rows the run takes; then for each output, how many more it needs than the one
//            before, and its gain
//   rows     for each row that is taken, its number, and the output that needs it first
//   weights  a window of them: for each row if it is scattered, else for each output
#pragma once

#include "../common/shared_memory.cuh"
#include "taps.cuh"
#include "work.cuh"

// From one word of a slot's entry to the next.
constexpr int WORD_STRIDE = WARP * sizeof(u32);
enum SlotWord { FIRST_INPUT, GAIN, WEIGHTS };

constexpr int OUTPUT_BYTES = sizeof(u32) + sizeof(float);

// An entry of the table of rows has the row in its low half.
constexpr int ROW_BITS = 16;

// The outputs that a row can reach, or the rows that an output can.
__forceinline__ int window() { return 2 * choices.radius; }

__forceinline__ int weight_words(const GridChoices& grid) {
    return grid.slot_taps >> choices.whole_weights;
}

// The address of the lane's entry for a slot.
__forceinline__ u32 slot_entry(const GridPlan& plan, int words, int slot) {
    return shared_start() + plan.slots_at + slot * (WEIGHTS + words) * WORD_STRIDE +
           lane() * sizeof(u32);
}

// The inputs that a strip takes in this part.
__forceinline__ Span inputs_of(const GridPlan& plan, const Strip& strip, Part part) {
    const Axis& axis = plan.across;
    const int right = strip.left + strip.columns - 1;
    Span span = {reached_by(axis, axis.advance < 0 ? right : strip.left).first,
                 reached_by(axis, axis.advance < 0 ? strip.left : right).last};
    // A strip with several parts across has one column.
    if (choices.in_parts && strip.columns == 1) {
        const int taps = plan.lane_taps * strip.column_lanes;
        span.first = min(span.first + part.across * taps, span.last);
        span.last = min(span.last, span.first + taps - 1);
    }
    return span;
}

// The block's warps have the same columns, so each works out some slots for all of them. A slot
// with no taps gets a first input of -1. A column's gain is with its first segment.
__forceinline__ void tabulate_slots(const GridPlan& plan, const Strip& strip, int slots, Part part,
                                    bool has_parts, float& total) {
    const Axis axis = plan.across;
    const bool whole = choices.whole_weights;
    const int lane_taps = plan.lane_taps, words = plan.weight_words;
    NO_UNROLL for (int slot = threadIdx.y; slot < slots; slot += blockDim.y) {
        const u32 entry = slot_entry(plan, words, slot), weights = entry + WEIGHTS * WORD_STRIDE;
        NO_UNROLL for (int i = 0; i < words; i++) store_shared(weights + i * WORD_STRIDE, 0u);
        Taps taps = {0, -1, 0};
        if (strip.has_column(slot)) taps = taps_of(axis, strip.left + strip.column(slot), whole);
        const int first =
            taps.first + (part.across * strip.column_lanes + strip.segment) * lane_taps;
        float sum = weigh(
            axis, taps, {first, first + lane_taps - 1}, whole, false, [&](u32 tap, float weight) {
                const u32 word = weights + (tap >> whole) * WORD_STRIDE;
                if (whole) store_shared(word + tap % 2 * 2, __float_as_int(weight + ROUNDER), 2);
                else store_shared(word, weight * LIFT);
            });
        sum_over_team(strip.segment, strip.column_lanes, [&](auto add) { sum = add(sum); });
        if (has_parts && strip.has_column(slot)) {
            if (part.is_first()) total = sum_of_weights(axis, taps, whole);
            sum = total;
        }
        store_shared(entry + FIRST_INPUT * WORD_STRIDE, u32(first <= taps.last ? first : -1));
        const float unit = (whole ? CODE : 1) * (choices.keeps_codes ? 1 / CODE : 1);
        store_shared(entry + GAIN * WORD_STRIDE, sum == 0 ? 0 : reciprocal(sum) * unit);
    }
}

// Each team of lanes takes an output of the run, and each of its members a segment of the taps.
__forceinline__ void tabulate_run(const GridPlan& plan, u32 memory, const Run& run, Part part,
                                  bool has_parts, float& total) {
    const Axis axis = plan.down;
    const int fields = axis.interlaced, sparse_rows = plan.is_sparse ? plan.row_taps : 0;
    const bool scatters = plan.scatters;
    const u32 outputs = memory + plan.outputs_at, rows = memory + plan.rows_at;
    const u32 weights = memory + plan.weights_at;
    auto weight_at = [&](int entry, int j) { return weights + (entry * window() + j) * 4; };
    auto gain_at = [&](int output) { return outputs + (output + 1) * OUTPUT_BYTES + 4; };
    auto clear_weights = [&](int entry) {
        for (int j : unrolled(window())) store_shared(weight_at(entry, j), 0u);
    };

    // An output's taps in this part, which may be none.
    auto rows_of = [&](int output) {
        const Span all = reached_by(axis, run.row(output));
        if (!choices.in_parts) return all;
        const int first = all.first + (part.down * PART_ROWS << fields);
        return Span{first, min(all.last, first + ((PART_ROWS - 1) << fields))};
    };
    const int top = rows_of(0).first;
    // The rows that have been taken by the time that an output is made.
    auto taken_by = [&](int output) {
        const int contiguous = ((rows_of(output).last - top) >> fields) + 1;
        return sparse_rows ? (output + 1) * sparse_rows : max(contiguous, 0);
    };

    const int team_log = plan.output_lanes_log, lanes = 1 << team_log,
              member = lane() & (lanes - 1);
    const int member_rows = (min(plan.row_taps, PART_ROWS) + lanes - 1) >> team_log << fields;
    NO_UNROLL for (int done = 0; done < run.count; done += WARP >> team_log) {
        const int i = done + (lane() >> team_log);
        const bool exists = i < run.count;
        const Span span = rows_of(i);
        const int begin = i == 0 ? 0 : taken_by(i - 1), end = taken_by(i);
        NO_UNROLL for (int entry = begin + member; exists & (entry < end); entry += lanes) {
            const u32 row = max(span.last - ((end - 1 - entry) << fields), span.first);
            store_shared(rows + entry * 4, row | i << ROW_BITS);
            if (scatters) clear_weights(entry);
        }
        if (exists & !scatters) clear_weights(i);
        __syncwarp();

        Taps taps = {0, -1, 0};
        if (exists) taps = taps_of(axis, run.row(i), false);
        const int first = max(span.first, taps.first) + member * member_rows;
        const int back = (span.last - first) >> fields;
        const u32 entry = rows + (end - 1 - back) * 4;
        const u32 place = scatters ? weight_at(end - 1 - back, i) : weight_at(i, back);
        const int stride = scatters ? window() * 4 : -4;
        const Span own = {first, min(span.last, first + member_rows - 1)};
        float sum = weigh(axis, taps, own, false, false, [&](int n, float weight) {
            // A scattered row's window starts at the output that needs it first.
            const int start = scatters ? load_shared(entry + n * 4 + ROW_BITS / 8, 2) : 0;
            store_shared(place + n * stride - start * 4, weight);
        });
        sum_over_team(member, lanes, [&](auto add) { sum = add(sum); });
        if (!exists | (member > 0)) continue;
        if (has_parts) {
            if (part.is_first()) total = sum_of_weights(axis, taps, false);
            sum = total;
        }
        store_shared(outputs + (i + 1) * OUTPUT_BYTES, u32(end - begin));
        if (i == run.count - 1) store_shared(outputs, u32(end));
        store_shared(gain_at(i), reciprocal(sum));
    }

    // The gains go into the weights, a window to each lane.
    __syncwarp();
    if (run.count <= 0) return;
    const int entries = scatters ? load_shared(outputs) : run.count;
    NO_UNROLL for (int entry = lane(); entry < entries; entry += WARP) {
        const int first = scatters ? load_shared(rows + entry * 4) >> ROW_BITS : entry;
        Registers<float, 2 * MAX_RADIUS> scaled;
        for (int j : unrolled(window())) {
            const u32 gain = load_shared(gain_at(min(first + j * scatters, run.count - 1)));
            scaled(j) = __uint_as_float(load_shared(weight_at(entry, j))) * __uint_as_float(gain);
        }
        for (int j : unrolled(window())) store_shared(weight_at(entry, j), float(scaled(j)));
    }
}

// Fills the tables for each part in turn.
class Tables {
public:
    // A barrier of the block must follow.
    void fill(const Pass& pass, u32 memory, const Strip& strip, const Run& run, Part part) {
        NO_UNROLL for (const GridPlan& plan : pass.grids) {
            if (plan.lane_taps) {
                tabulate_slots(plan, strip, pass.slots, part,
                               choices.in_parts && pass.parts_across > 1, own.across);
                tabulate_run(plan, memory, run, part, choices.in_parts && pass.parts_down > 1,
                             own.down);
            }
            if (!choices.in_parts) continue;
            const Kept next = other;
            other = own, own = next;
        }
    }

private:
    // The sum of an output's weights takes a walk over all its taps, so later parts keep the
    // first's. Where there are several, a lane has only one column and one row to remember.
    struct Kept {
        float across, down;
    };

    Kept own = {}, other = {};  // for this grid, and the other
};
