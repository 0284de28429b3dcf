// How a pass is shared out: a strip of columns to each block, a run of rows to each warp, and a few
// slots to each lane.
#pragma once

#include "../common/format.cuh"

__forceinline__ int lane() { return threadIdx.x; }

// Sums over teams of `lanes` neighbouring lanes, in each of which this lane is number `member`.
// for_each(add) calls add on each value, to replace it. Only a team's first lane gets the whole
// sums.
template <class ForEach>
__forceinline__ void sum_over_team(int member, int lanes, ForEach for_each) {
    NO_UNROLL for (int distance = 1; distance < lanes; distance *= 2) {
        const float share = member + distance < lanes;
        for_each([&](float value) { return fmaf(from_later_lane(value, distance), share, value); });
    }
}

// A block's columns. Neighbouring lanes have neighbouring columns, so their loads from shared
// memory seldom conflict and their stores are contiguous. A column with more taps than a slot holds
// is split among several lanes, each with a segment of the taps.
struct Strip {
    int left, columns;
    int column_lanes;
    int slot_columns;  // from a lane's column in one slot to that in its next
    int lane_column;   // the lane's column in slot 0, from `left`
    int segment;

    Strip(const Pass& pass, int index) {
        left = pass.columns.first + index * pass.strip_columns;
        columns = min(pass.strip_columns, pass.columns.count - index * pass.strip_columns);
        column_lanes = 1, slot_columns = WARP, lane_column = lane(), segment = 0;
        if (!choices.split) return;
        column_lanes = pass.column_lanes;
        slot_columns = u32(WARP) / column_lanes;
        lane_column = u32(lane()) / column_lanes;
        segment = lane() - lane_column * column_lanes;
        // Lanes that are left over get a column that no strip has.
        if (lane_column >= slot_columns) lane_column = WARP * MAX_SLOTS;
    }

    int column(int slot) const { return lane_column + slot * slot_columns; }
    bool has_column(int slot) const { return column(slot) < columns; }
};

// A warp's rows, in the order in which the source's rows for them ascend.
struct Run {
    int first, step, count;

    // Of an interlaced picture, each two runs take the two fields of the same rows.
    Run(const Pass& pass, int index) {
        const int fields = pass.interlaced;
        const int start = ((index >> fields) * pass.run_rows << fields) + (index & fields);
        count = min(pass.run_rows, (pass.rows.count - start + fields) >> fields);
        first = pass.rows.first + start;
        step = 1 << fields;
        // A grid that is not read has an advance of zero.
        if ((pass.grids[0].down.advance | pass.grids[1].down.advance) < 0) {
            first += (count - 1) * step;
            step = -step;
        }
    }

    int row(int index) const { return first + index * step; }
};

// Which part of a long filter is being applied, on each axis.
struct Part {
    int across, down;

    bool is_first() const { return (across | down) == 0; }
};

// A lane's values in one row, by slot and channel.
using Samples = Registers<float, MAX_SLOTS, CHANNELS>;

// One grid of the source, as a pass reads it.
struct Source {
    const GridChoices& chosen;
    const GridPlan& plan;
    int index;  // 1 for subsampled chroma's
    int slots;

    // On chroma's grid, alpha is that of each sample's first pixel.
    bool skips_samples(int channel) const { return (index == 1) & (channel == 3); }

    // The bytes from one of the grid's samples to the next.
    int step(int channel) const {
        return src_format().steps[channel] << (skips_samples(channel) ? src_format().sub_x : 0);
    }

    template <class Visit>
    void for_each_channel(Visit visit) const {
        for (int channel : unrolled(CHANNELS)) {
            if (chosen.channels >> channel & 1) visit(channel);
        }
    }

    // Calls visit(slot, channel).
    template <class Visit>
    void for_each_sample(Visit visit) const {
        for (int slot : unrolled(slots)) {
            for_each_channel([&](int channel) { visit(slot, channel); });
        }
    }
};
