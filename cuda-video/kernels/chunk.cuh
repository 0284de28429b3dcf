// A row of any plane as elements: the samples of all its channels, in the order in which they are
// stored. A chunk is eight of them.
#pragma once

#include "format.cuh"

constexpr int CHUNK = 8;

struct alignas(16) Chunk {
    u32 words[CHUNK];  // as many as the elements take
};

// Of elements of 2^`size` bytes. Unless the plane is aligned, only `valid` bytes are read, each
// `spread` after the last.
__forceinline__ Chunk load_chunk(int size, u64 address, int valid, int spread) {
    Chunk chunk = {};
    if (!SPEC(SRC_ALIGNED)) {
        UNROLL for (int i = 0; i < CHUNK; i++) {
            if (i % 2 == 0 && i >= 2 << size) break;
            chunk.words[i] = load_bytes(address + u32(4 * i * spread), valid - 4 * i, spread);
        }
    } else if (size == 0) {
        load_two_if(true, address, chunk.words);
    } else {
        load_four_if(true, address, chunk.words);
        if (size == 2) load_four_if(valid > 16, address + 16, chunk.words + 4);
    }
    return chunk;
}

class Elements {
public:
    explicit Elements(const Format& format) : is_float(format.is_float) {
        const bool bit_fields = format.bytes == 4 && !is_float;
        size = once(bit_fields ? 0 : format.bytes >> 1);
        UNROLL for (int i = 0; i < 4; i++) {
            first_bit[i] =
                once(bit_fields ? format.shift(i) : (8 * i << size) % 32 + format.shift(0));
            depth[i] = format.depth(bit_fields ? i : 0);
        }
    }

    // See LIFT and FLOAT_UNIT for the form that the values have.
    void unpack(const Chunk& chunk, float (&values)[CHUNK]) const {
        u32 fields[CHUNK];
        UNROLL for (int i = 0; i < CHUNK; i++) {
            const u32 word = size == 0   ? chunk.words[i / 4]
                             : size == 1 ? chunk.words[i / 2]
                                         : chunk.words[i];
            fields[i] = bit_field(word, first_bit[i % 4], depth[i % 4]);
            values[i] = __uint_as_float(fields[i]);
        }
        if (is_float) {
            UNROLL for (int i = 0; i < CHUNK; i++) values[i] = scaled_float(fields[i], depth[0]);
        }
    }

    // log2 of an element's bytes. The four fields of a word count as one each.
    int size;

private:
    bool is_float;
    int first_bit[4], depth[4];
};
