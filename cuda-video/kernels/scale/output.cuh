// Stores pixels: a run's rows, straight or turned on their side, and the bars around the picture.
#pragma once

#include "../common/shared_memory.cuh"
#include "pixel.cuh"

// A pass's grid of the destination, in the destination's own axes. A store is known by its first
// channel.
class Canvas {
public:
    Canvas(const Surface& surface, const Pass& pass, const PassChoices& chosen)
        : width(choices.transposed ? pass.height : pass.width), chosen(chosen) {
        for_each_store(chosen, [&](int c) {
            bases(c) = surface.base[plane_of(dst_format(), c)] + dst_format().offsets[c];
            pitches(c) = surface.pitch[plane_of(dst_format(), c)];
        });
    }

    u64 address(int c, int x, int y) const { return bases(c) + across(c, x) + down(c, y); }
    u32 across(int c, int columns) const { return columns * dst_format().steps[c]; }
    i64 down(int c, int rows) const { return wide_product(rows, pitches(c)); }

    // `address` is in column `x`.
    void put(int c, u64 address, int x, u32 word) const {
        store(address, word, chosen.store_bytes[c]);
        // At an odd width, the last pair's second luma sample repeats its first.
        if (c == 0 && is_in_pairs(dst_format()) && (x == width - 1) & (width & 1)) {
            store(address + across(c, 1), word, chosen.store_bytes[c]);
        }
    }

    const int width;

private:
    const PassChoices& chosen;
    Registers<u64, CHANNELS> bases;
    Registers<int, CHANNELS> pitches;
};

// Stores a run. Turned, a row of the run is a column of the destination, and its stores would be
// scattered. So the rows collect in a tile of the warp's memory, which holds a short piece of the
// destination's row for each of the strip's columns.
class Output {
public:
    Output(const Surface& surface, const Pass& pass, const PassChoices& chosen, u32 memory,
           const Strip& strip, const Run& run)
        : canvas(surface, pass, chosen),
          chosen(chosen),
          strip(strip),
          step(run.step),
          row(run.first),
          tile_from(run.first) {
        for (int slot : unrolled(chosen.slots)) {
            stored_slots |= (strip.has_column(slot) & (strip.segment == 0)) << slot;
        }
        stored_slots = once(stored_slots);
        u32 tile = memory + pass.turn_at;
        for_each_store(chosen, [&](int c) {
            addresses(c) = canvas.address(c, strip.left + strip.column(0), row);
            tiles(c) = tile;
            tile += pass.strip_columns * tile_pitch(c);
        });
    }

    void put(int slot, const Stored& pixel) const {
        const int columns = slot * strip.slot_columns;
        if (!(stored_slots & 1 << slot)) return;
        for_each_store(chosen, [&](int c) {
            if (choices.transposed) {
                const int size = chosen.store_bytes[c];
                const u32 piece = tiles(c) + strip.column(0) * tile_pitch(c);
                const u32 place = piece + (row & (chosen.tile_rows - 1)) * size;
                store_shared(place + columns * tile_pitch(c), pixel(c), size);
            } else {
                const int x = strip.left + strip.column(slot);
                canvas.put(c, addresses(c) + canvas.across(c, columns), x, pixel(c));
            }
        });
    }

    void end_row(bool is_last) {
        const int next = row + step;
        if (!choices.transposed) {
            for_each_store(chosen, [&](int c) { addresses(c) += canvas.down(c, step); });
        } else if (is_last | ((row ^ next) >= chosen.tile_rows)) {
            __syncwarp();
            for_each_store(chosen,
                           [&](int c) { flush(c, min(tile_from, row), max(tile_from, row)); });
            __syncwarp();
            tile_from = next;
        }
        row = next;
    }

private:
    // An odd number of words, so that the lanes' columns lie in different banks.
    int tile_pitch(int c) const { return chosen.tile_rows * chosen.store_bytes[c] + sizeof(u32); }

    // Stores the run's rows from `first` to `last`, which are in one tile.
    void flush(int c, int first, int last) const {
        const u32 size = chosen.store_bytes[c], start = first & -chosen.tile_rows;
        auto copy = [&](u32 bytes, auto put) {
            // Each lane has the same place in each piece that it takes.
            const u32 lanes = chosen.tile_rows * size / bytes, byte = lane() % lanes * bytes;
            const int x = start + byte / size, stride = WARP / lanes;
            int column = x >= first && x <= last ? lane() / lanes : strip.columns;
            u32 from = tiles(c) + column * tile_pitch(c) + byte;
            u64 to = canvas.address(c, x, strip.left + column);
            NO_UNROLL for (; column < strip.columns; column += stride) {
                put(to, x, load_shared(from, bytes));
                from += stride * tile_pitch(c), to += canvas.down(c, stride);
            }
        };
        const bool is_dense = choices.dst_aligned && size == u32(dst_format().steps[c]);
        if (is_dense && last - first == chosen.tile_rows - 1) {
            copy(sizeof(u32), [](u64 to, int, u32 word) { store(to, word); });
        } else {
            copy(size, [&](u64 to, int x, u32 word) { canvas.put(c, to, x, word); });
        }
    }

    const Canvas canvas;
    const PassChoices& chosen;
    const Strip& strip;
    int stored_slots = 0;  // a bit for each in which the lane has a whole column
    const int step;
    int row;
    int tile_from;                       // the first row that went into the tile
    Registers<u64, CHANNELS> addresses;  // of the lane's first column in `row`
    Registers<u32, CHANNELS> tiles;
};

// Fills what the picture leaves of the target's `index`-th BAR_COLUMNS. The launch's warps take
// turns at the rows.
__forceinline__ void fill_bars(const ScaleJob& job, const Pass& pass, const PassChoices& chosen,
                               int index) {
    const bool transposed = choices.transposed;
    const Extent columns = transposed ? pass.rows : pass.columns;
    const Extent rows = transposed ? pass.columns : pass.rows;
    const Canvas canvas(job.dst, pass, chosen);
    Stored bar;
    Encoder(job, chosen).encode_bar(bar);
    const int left = index * BAR_COLUMNS, right = min(left + BAR_COLUMNS, canvas.width);
    const bool has_side = left < columns.first || right > columns.first + columns.count;
    const int height = transposed ? pass.width : pass.height;
    NO_UNROLL for (int y = blockIdx.y * blockDim.y + threadIdx.y; y < height;
                   y += gridDim.y * blockDim.y) {
        const bool in_rows = u32(y - rows.first) < u32(rows.count);
        if (in_rows & !has_side) continue;
        NO_UNROLL for (int x = left + lane(); x < right; x += WARP) {
            if (in_rows & (u32(x - columns.first) < u32(columns.count))) continue;
            for_each_store(chosen,
                           [&](int c) { canvas.put(c, canvas.address(c, x, y), x, bar(c)); });
        }
    }
}
