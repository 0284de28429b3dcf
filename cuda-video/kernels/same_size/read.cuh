// Reads one channel of any format. Channels that share a plane ask for the same words, and the
// driver's compiler merges those loads.
#pragma once

#include "image.cuh"

// Samples that have been loaded but not yet taken out of their words, which needs more registers.
template <int ROWS, int N>
struct Loaded {
    u32 units[ROWS][N];
    int bits[N];  // where each sample starts in its unit
    int depth;

    // See LIFT.
    float denormal(int row, int i) const {
        return __uint_as_float(bit_field(units[row][i], bits[i], depth));
    }

    // See FLOAT_UNIT.
    float scaled(int row, int i) const {
        return scaled_float(bit_field(units[row][i], bits[i], depth), depth);
    }

    // See BIAS. The samples are bytes.
    float biased(int row, int i) const {
        return __uint_as_float(
            __byte_perm(__float_as_int(BIAS), units[row][i], 0x3040 + 2 * bits[i]));
    }
};

// `count` samples of one channel from column x, in any row. x is a multiple of `count` inside the
// plane. Samples past the row's end are arbitrary.
class Reader {
public:
    Reader(const Image& image, int channel, int x, int count) : plane(image.plane(channel)), x(x) {
        last = image.aligned ? count - 1 : min(count - 1, plane.width - 1 - x);
        const Format& format = image.format;
        offset = format.offsets[channel];
        unit = once(!image.aligned ? format.bytes : count * plane.step % 4 == 0 ? 4 : 2);
        shift = format.shifts[channel];
        depth = format.depths[channel];
        is_big_endian = format.is_big_endian;
    }

    int last_row() const { return plane.height - 1; }

    // Loads N samples of each of the rows, from place `first` of the reader. The destination's are
    // WRITTEN.
    template <int N, bool WRITTEN = false, int ROWS>
    Loaded<ROWS, N> read(const int (&rows)[ROWS], int first) const {
        Loaded<ROWS, N> loaded;
        loaded.depth = depth;
        u32 bytes[N];
        UNROLL for (int i = 0; i < N; i++) {
            bytes[i] = once(min(first + i, last) * plane.step + offset);
            loaded.bits[i] = once(8 * (bytes[i] & (unit - 1)) + shift);
        }
        auto load_all = [&](auto type) {
            UNROLL for (int r = 0; r < ROWS; r++) {
                const u64 start = plane.at(x, rows[r]);
                UNROLL for (int i = 0; i < N; i++) {
                    const u64 address = start + (bytes[i] & -unit);
                    loaded.units[r][i] = WRITTEN ? load_written(address, sizeof type)
                                                 : load<decltype(type)>(address);
                }
            }
        };
        if (unit == 4) load_all(u32{});
        else if (unit == 2) load_all(u16{});
        else load_all(u8{});
        if (is_big_endian) {
            UNROLL for (auto& row : loaded.units) {
                UNROLL for (u32& word : row) word = in_byte_order(word, true);
            }
        }
        return loaded;
    }

private:
    Plane plane;
    int x;
    int last;    // the last place that may be read
    int offset;  // of the channel within a pixel, in bytes
    int unit;    // the bytes that one load takes
    int shift, depth;
    bool is_big_endian;
};

// Has the warp ask for the rectangle that lies some way below this one, a row to each lane, so
// that a later block finds it in L2. Registers limit the loads that can be in flight, and those
// alone do not cover the memory's latency.
__forceinline__ void prefetch_below(const Plane& plane, int x, int y, int width, int height) {
    constexpr int ROWS_AHEAD = 192;
    const int row = threadIdx.x;
    if (row >= height || y + ROWS_AHEAD + row >= plane.height) return;
    const u64 start = plane.at(x, y + ROWS_AHEAD + row);
    const u32 bytes = min(width, plane.width - x) * plane.step;
    NO_UNROLL for (u32 at = 0; at < bytes; at += LINE) prefetch_to_l2(start + at);
}
