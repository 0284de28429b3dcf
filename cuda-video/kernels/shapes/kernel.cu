// Draws solid and outlined rectangles in their order, however they overlap.
//
// A warp owns a patch of the frame, and each lane a column of its cells: the pixels that share a
// chroma sample. The lanes test the shapes against the patch, one each. Only a warp that some shape
// touches loads its samples; it draws in registers, and stores the samples that were covered.

#include "../abi.h"
using Choices = ShapesChoices;

#include "../common/blend.cuh"
#include "../common/overlap.cuh"

// The widest cell, which is 4:1:1's.
constexpr int MAX_CELL_WIDTH = 4;

__forceinline__ int cell_width() { return 1 << dst_format().sub_x; }
__forceinline__ int cell_height() { return 1 << dst_format().sub_y; }

class Column {
public:
    // Its first pixel starts a cell.
    Column(const ShapesParameter& parameter, int left, int top)
        : parameter(parameter), left(left), top(top) {}

    void load() {
        for_each_sample([&](int row, int column, int c) {
            u32 stored = 0;
            if (exists(row, column)) {
                stored = load_sample(parameter.dst, c, sample_x(column, c), sample_y(row, c));
            }
            codes(row, column, c) = code_in(stored, c);
        });
    }

    void draw(const Shape& shape) {
        const u32 covered = pixels_in(shape.outer) & ~pixels_in(shape.inner);
        const u32 existing = pixels_in({0, 0, u16(parameter.width), u16(parameter.height)});
        touched |= covered;
        Registers<float, CHANNELS> colour;
        for (int c : unrolled(dst_format().channels)) {
            colour(c) = parameter.matrix[c][CHANNELS];
            for (int i : unrolled(CHANNELS)) {
                colour(c) =
                    fmaf(parameter.matrix[c][i], float(shape.colour >> 8 * i & 0xFF), colour(c));
            }
        }
        const float alpha = float(shape.colour >> 24) * (1.0f / 255);
        // The others need the alpha that was there, so it goes last.
        for (int is_alpha : unrolled(2)) {
            for_each_sample([&](int row, int column, int c) {
                const int channel = choices.colour.dst_alpha;
                if ((c == channel) != is_alpha) return;
                const u32 own = pixels_of(row, column, c);
                float share = covered & own ? shape.opacity : 0;
                if (is_shared(c)) {
                    share *= __fdividef(__popc(covered & own), max(__popc(existing & own), 1));
                }
                const Mix mix(shape.blend, alpha, share,
                              channel < 0 ? 0.0f : float(codes(row, column, channel)));
                const float black = parameter.matrix[c][CHANNELS];
                codes(row, column, c) = rounded(mix(c, colour(c), codes(row, column, c), black), c);
            });
        }
    }

    void store_touched() const {
        const Format& dst = dst_format();
        const bool has_bit_fields = dst.bytes == 4 && !dst.is_float;
        Registers<u32, 1> word;
        word(0) = 0;
        for_each_sample([&](int row, int column, int c) {
            const u32 bits = to_bits(codes(row, column, c), c) << dst.shifts[c];
            word(0) = has_bit_fields && c > 0 ? word(0) | bits : bits;
            if (has_bit_fields && c < dst.channels - 1) return;
            if (!(touched & pixels_of(row, column, c))) return;
            // At the foot of a frame, the second field's last row may have no chroma.
            if (choices.has_chroma_by_field && !exists(row, column)) return;
            const int x = sample_x(column, c);
            const u64 address = sample_address(parameter.dst, c, x, sample_y(row, c));
            store(address, in_byte_order(word(0), dst.is_big_endian), dst.bytes);
            // At an odd width, the last pair's second luma sample repeats its first.
            if (c == 0 && column == 0 && is_in_pairs(dst) && x == parameter.width - 1) {
                store(address + dst.steps[0], bits, dst.bytes);
            }
        });
    }

private:
    static bool is_shared(int channel) { return is_chroma(channel) && is_subsampled(dst_format()); }

    // Calls visit(row, column, channel) with each sample's first pixel.
    template <class Visit>
    static void for_each_sample(Visit visit) {
        for (int row : unrolled(SHAPE_ROWS)) {
            for (int column : unrolled(cell_width())) {
                for (int c : unrolled(dst_format().channels)) {
                    const bool starts_cell = (column | (row & (cell_height() - 1))) == 0;
                    if (starts_cell || !is_shared(c)) visit(row, column, c);
                }
            }
        }
    }

    // A set of the column's pixels has a nibble for each row, and in that a bit for each pixel.
    static u32 pixels_from(int first_row, int rows, int first_column, int columns) {
        const u32 in_row = ((1 << columns) - 1) << first_column;
        return u32(0x11111111ull >> (32 - 4 * rows) << 4 * first_row) * in_row;
    }

    static u32 pixels_of(int row, int column, int c) {
        if (is_shared(c) && choices.has_chroma_by_field) {
            const int first = (row & ~3) + (row >> 1 & 1);
            return pixels_from(first, 1, 0, cell_width()) * 0x101;
        }
        return is_shared(c) ? pixels_from(row, cell_height(), 0, cell_width())
                            : pixels_from(row, 1, column, 1);
    }

    u32 pixels_in(Bounds bounds) const {
        auto down = [&](int y) { return min(max(y - top, 0), SHAPE_ROWS); };
        auto across = [&](int x) { return min(max(x - left, 0), cell_width()); };
        const int row = down(bounds.top), column = across(bounds.left);
        return pixels_from(row, down(bounds.bottom) - row, column, across(bounds.right) - column);
    }

    bool exists(int row, int column) const {
        return (left + column < parameter.width) & (top + row < parameter.height);
    }

    int sample_x(int column, int c) const {
        return (left + column) >> (is_chroma(c) ? dst_format().sub_x : 0);
    }
    int sample_y(int row, int c) const {
        return (top + row) >> (is_chroma(c) ? dst_format().sub_y : 0);
    }

    // What the code would be if it were stored and loaded, so that launches may part anywhere.
    static float rounded(float code, int c) {
        if (dst_format().is_float) return dst_format().bytes == 2 ? from_half(to_half(code)) : code;
        return fminf(fmaxf(code, 0), top_code(c)) + ROUNDER - ROUNDER;
    }

    const ShapesParameter& parameter;
    const int left, top;
    u32 touched = 0;
    Registers<float, SHAPE_ROWS, MAX_CELL_WIDTH, CHANNELS> codes;
};

__forceinline__ bool touches(const Shape& shape, int left, int top, int right, int bottom) {
    const Bounds outer = shape.outer, inner = shape.inner;
    const bool meets =
        (outer.left < right) & (left < outer.right) & (outer.top < bottom) & (top < outer.bottom);
    const bool is_in_hole = (inner.left <= left) & (right <= inner.right) & (inner.top <= top) &
                            (bottom <= inner.bottom);
    return meets & !is_in_hole;
}

extern "C" __global__ void LAUNCH_BOUNDS(WARP* SHAPE_WARPS)
    cuda_video_shapes(const __grid_constant__ ShapesParameter parameter) {
    const Overlap overlap;
    const int lane = threadIdx.x, width = WARP * cell_width();
    const int left = parameter.left + blockIdx.x * width;
    const int top = parameter.top + (blockIdx.y * SHAPE_WARPS + warp_index()) * SHAPE_ROWS;
    // Read as constants, the shapes would serve one lane at a time.
    const auto shapes = reinterpret_cast<const Shape*>(opaque(u64(parameter.shapes)));
    Column column(parameter, left + lane * cell_width(), top);
    bool is_loaded = false;
    NO_UNROLL for (int first = 0; first < parameter.count; first += WARP) {
        const Shape& own = shapes[first + lane];
        u32 found = lanes_where(touches(own, left, top, left + width, top + SHAPE_ROWS));
        if (found && !is_loaded) column.load(), is_loaded = true;
        NO_UNROLL for (; found; found &= found - 1) column.draw(shapes[first + lowest_bit(found)]);
    }
    if (is_loaded) column.store_touched();
}
