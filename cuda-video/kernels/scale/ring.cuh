// Brings a strip's part of the source's rows into a warp's shared memory. The ring has two halves:
// the warp reads one chunk of rows while the next arrives.
#pragma once

#include "tables.cuh"

// The byte of a plane's row at which its copy starts, for inputs from `first` that are `step`
// apart.
__forceinline__ int ring_origin(int first, int step) { return first * step & -SECTOR; }

// How far one row is into the ring, for each of the planes that are read.
struct RingRow {
    Registers<u32, CHANNELS> starts;
    // Copies are aligned, so in a source that is not, so many bytes come before the origin.
    Registers<int, CHANNELS> skews;
};

class Ring {
public:
    // Starts on the first of the rows in the warp's table. Of each, `inputs` are wanted. `newest`
    // says which grid's ring last started a copy.
    Ring(const Source& source, const Surface& surface, u32 memory, Span inputs, int& newest)
        : source(source), newest(newest) {
        if (!source.chosen.channels) return;
        const GridPlan& plan = source.plan;
        const int chunk_log = plan.chunk_log;
        plane_bytes = plan.plane_bytes, row_bytes = plan.row_bytes;
        chunk_entries = sizeof(u32) << chunk_log;

        // Each team of lanes takes a row. Where a chunk has too few, they share the rows' bursts.
        const u32 team = u32(lane()) / TEAM, row = team & ((1 << chunk_log) - 1);
        const int byte = (team >> chunk_log) * burst() + u32(lane()) % TEAM * VECTOR;
        stride = max(TEAMS >> chunk_log, 1) * burst();
        own_place = memory + plan.ring_at + row * row_bytes + byte;
        const Format& src = src_format();
        source.for_each_channel([&](int c) {
            const int place = source.chosen.plane_places[c], plane = plane_of(src, c);
            const int start = ring_origin(inputs.first, source.step(c)) + byte;
            starts(place) = surface.base[plane] + start;
            pitches(place) = surface.pitch[plane];
            row_shifts(place) = source.skips_samples(c) ? src.sub_y : 0;
            lengths(place) = inputs.last * source.step(c) + src.steps[c] - start;
        });

        filling = 0;
        half_bytes = row_bytes << chunk_log;
        reading = unread = 0;
        next_read = memory + plan.rows_at;
        next_copied = next_read + row * sizeof(u32);
        table_end = next_read + load_shared(memory + plan.outputs_at) * sizeof(u32);
        copy_chunk();
    }

    void next_row(RingRow& row) {
        if (unread == 0) {
            // A thread's copies finish in order, so it need not wait for the other ring's latest.
            finish_copies(newest != source.index);
            __syncwarp();
            reading = filling, unread = chunk_entries;
            filling = once(half_bytes - filling);
            copy_chunk();
        }
        for (int place : unrolled(source.chosen.planes)) {
            row.starts(place) = reading + place * plane_bytes;
            if (!choices.src_aligned) row.skews(place) = start_in(place, next_read) % VECTOR;
        }
        reading += row_bytes, next_read += sizeof(u32), unread -= sizeof(u32);
    }

private:
    // A team's copies cover one line of the cache.
    static constexpr int TEAM = LINE / VECTOR, TEAMS = WARP / TEAM;

    // The bytes of a row that a team copies in one turn of its loop.
    int burst() const { return source.chosen.burst_lines * LINE; }

    static int row_at(u32 entry) { return load_shared(entry, ROW_BITS / 8); }

    // The address of the lane's first bytes of a plane, in the row at that entry of the table.
    u64 start_in(int place, u32 entry) const {
        return starts(place) + wide_product(row_at(entry) << row_shifts(place), pitches(place));
    }

    // Whether a plane's memory may end less than a VECTOR after the row at that entry. Its pitch
    // can have either sign, so that may be at the top.
    bool may_end_after(int place, u32 entry) const {
        const Axis& down = source.plan.down;
        const int rows = min(row_at(entry) - down.lowest, down.highest - row_at(entry));
        return rows * min(abs(int(pitches(place))), VECTOR) < VECTOR;
    }

    void copy_chunk() {
        const u32 end = min(next_copied + chunk_entries, table_end);
        u32 row = filling + own_place;
        NO_UNROLL for (u32 entry = next_copied; entry < end; entry += TEAMS * sizeof(u32)) {
            for (int place : unrolled(source.chosen.planes)) {
                copy_row(row + place * plane_bytes, start_in(place, entry), lengths(place),
                         !choices.src_aligned && may_end_after(place, entry));
            }
            row += TEAMS * row_bytes;
        }
        group_copies();
        next_copied = once(next_copied) + chunk_entries;
        newest = source.index;
    }

    // With `is_exact`, nothing is read past the `left` bytes.
    void copy_row(u32 to, u64 from, int left, bool is_exact) const {
        if (!choices.src_aligned) left += from % VECTOR, from -= from % VECTOR;
        if (is_exact) return copy_row_exactly(to, from, left);
        NO_UNROLL do {
            for (int line : unrolled(source.chosen.burst_lines)) {
                const int at = line * LINE;
                if (at < left) start_copy(to + at, from + at);
            }
            to += stride, from += stride, left -= stride;
        }
        while (left > 0);
    }

    // The vector in which the row ends is copied bytewise. Few rows need this, so it is kept short.
    void copy_row_exactly(u32 to, u64 from, int left) const {
        NO_UNROLL for (int at = 0, line = 0; at < left;) {
            if (at + VECTOR > left) {
                NO_UNROLL for (; at < left; at++) store_shared(to + at, load<u8>(from + at), 1);
                return;
            }
            start_copy(to + at, from + at);
            at += LINE;
            if (++line == source.chosen.burst_lines) line = 0, at += stride - burst();
        }
    }

    const Source source;
    int& newest;
    int plane_bytes, row_bytes, half_bytes;
    // The lane's share of each plane's rows, and where in a half of the ring it goes.
    Registers<u64, CHANNELS> starts;
    Registers<int, CHANNELS> pitches, lengths;
    Registers<int, CHANNELS> row_shifts;  // log2 of the plane's rows for each of the grid's
    u32 stride, own_place;
    // From the start of the ring: the next row to read, and the half that is being filled.
    u32 reading, filling;
    // Addresses in the table of rows.
    u32 next_read, next_copied, table_end;
    // The bytes of a chunk's entries in that table, and of those whose rows are yet to be read.
    u32 chunk_entries, unread;
};
