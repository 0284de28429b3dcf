// A block's weights, laid out as the tensor cores take them.
//
// Outputs come in pairs, and inputs in groups: 16 across and 4 down, which is what one lane holds.
// A pair has weights for the few groups from its first tap. For any other, a lane reads a group of
// zeros.
#pragma once

#include "job.cuh"

// The most outputs across a block, and down it.
constexpr int WIDEST = 128, TALLEST = 256;
constexpr int TABLE_BYTES = 32 << 10;
// log2 of the inputs in a group.
constexpr int ACROSS = 4, DOWN = 2;

// Across, a weight is a whole number, and each of its two bytes is multiplied apart. Down, it is
// the sum of two half-precision numbers, and has this gain so that neither is denormal.
constexpr float DOWN_GAIN = 0x1p14f;

// A pair's group has parts of 16 bytes: across, the low bytes in two and then the high; down, the
// larger halves and then the smaller.
struct alignas(16) Table {
    int start, group_pitch, part_pitch;
    int groups;

    // Of a pair's group, counted from its first.
    u32 place(int pair, u32 group) const {
        return start + pair * 16 + min(group, u32(groups)) * group_pitch;
    }
};

// What comes in twos is for the source's two grids.
struct Tables {
    alignas(16) u8 bytes[TABLE_BYTES];
    // The inputs that each pair reaches: the columns', and then the rows'.
    alignas(8) Span reached[2][(WIDEST + TALLEST) / 2];
    alignas(16) float column_gains[2][WIDEST];

    void clear() {
        UNROLL for (int done = 0; done < TABLE_BYTES; done += THREADS * 16) {
            at<uint4>(bytes + done + thread_in_block() * 16) = {};
        }
    }

    // Enters `output` as the block's column or row `index`. A column's gain is multiplied by
    // `gain`.
    void enter(int grid, bool is_row, int index, const Axis axis, int output, const Table table,
               float gain) {
        Span own;
        const Taps taps = taps_of(axis, output, !is_row, own);
        const Span other = reached_by(axis, output ^ 1);
        // A pair at an edge may lack one field, which the pairs before it have.
        const Span both = {max(min(own.first, other.first) - axis.odd, axis.lowest),
                           min(max(own.last, other.last) + axis.odd, axis.highest)};
        const int which = index % 2;
        if (which == 0) reached[grid][(is_row * WIDEST + index) / 2] = both;
        if (!is_row) column_gains[grid][index] = taps.gain * gain;

        const int size = is_row ? DOWN : ACROSS;
        NO_UNROLL for (int input = taps.first; input <= taps.last; input++) {
            const float weight = weight_of(axis, taps, input, !is_row);
            u8* const group =
                bytes + table.place(index / 2, (input >> size) - (both.first >> size));
            if (is_row) {
                const int word =
                    SPEC(TRANSPOSED) ? 2 * which + (input >> 1 & 1) : (input & 2) + which;
                u8* const half = group + 4 * word + 2 * (input & 1);
                const float scaled = weight * taps.gain * DOWN_GAIN;
                const u32 larger = to_half(scaled);
                at<u16>(half) = larger;
                at<u16>(half + table.part_pitch) = to_half(scaled - from_half(larger));
            } else {
                u8* const byte = group + (input >> 3 & 1) * table.part_pitch + 2 * (input & 4) +
                                 4 * which + (input & 3);
                const int whole = __float_as_int(weight + ROUNDER);
                byte[0] = whole, byte[2 * table.part_pitch] = whole >> 8;
            }
        }
    }
};
