// The filter across a row. A lane keeps its slots' weights in registers for a whole run.
#pragma once

#include "ring.cuh"

// Takes a sample of alpha to the size that it has as a weight: its code times CODE.
__forceinline__ float alpha_lift() { return src_format().is_float ? CODE / FLOAT_UNIT : LIFT; }

class Across {
public:
    // Starts the ring, and takes the weights. The strip takes `inputs`.
    Across(const Source& source, const Surface& surface, u32 memory, Span inputs, int segment,
           int& newest)
        : source(source), ring(source, surface, memory, inputs, newest) {
        if (!source.chosen.channels) return;
        const int words = weight_words(source.chosen);
        for (int slot : unrolled(source.slots)) {
            const u32 entry = slot_entry(source.plan, words, slot);
            const int first =
                max(int(load_shared(entry + FIRST_INPUT * WORD_STRIDE)), inputs.first);
            gains(slot) = __uint_as_float(load_shared(entry + GAIN * WORD_STRIDE - 4 * segment));
            for (int i : unrolled(words)) {
                weights(slot, i) = load_shared(entry + (WEIGHTS + i) * WORD_STRIDE);
            }
            source.for_each_channel([&](int c) {
                const int byte = memory + source.plan.ring_at + first * source.step(c) -
                                 ring_origin(inputs.first, source.step(c));
                first_words(slot, c) = byte & -4;
                first_bits(slot, c) = weaves_as_it_loads(c) ? WEAVE + byte % 4u * 0x1111 : byte * 8;
            });
        }
    }

    // Filters the ring's next row. The sums are yet to get their gains.
    void filter_next(Samples& sums) {
        RingRow row;
        ring.next_row(row);
        for (int slot : unrolled(source.slots)) {
            Segments segments;
            load_segments(row, slot, segments);
            source.for_each_channel([&](int c) {
                sums(slot, c) = choices.whole_weights ? float(sum_of_bytes(segments, slot, c))
                                                      : sum_of_floats(segments, slot, c);
            });
        }
    }

    void apply_gains(Samples& sums) const {
        source.for_each_sample([&](int slot, int c) { sums(slot, c) *= gains(slot); });
    }

private:
    // Three floats are the widest pixel.
    static constexpr int MAX_WORDS = 3 * MAX_SLOT_TAPS;

    // For each plane, the words of a slot's samples, from the first's very first byte.
    using Segments = Registers<u32, CHANNELS, MAX_WORDS>;

    // The selector that takes bytes 0, 2, 1 and 3.
    static constexpr int WEAVE = 0x3120;

    // In a plane of two channels of bytes, one permutation both finds the samples and weaves them.
    bool weaves_as_it_loads(int c) const {
        return choices.whole_weights && choices.src_aligned && source.step(c) == 2;
    }

    void load_segments(const RingRow& row, int slot, Segments& segments) const {
        int loaded = 0;
        source.for_each_channel([&](int c) {
            const int place = source.chosen.plane_places[c], step = source.step(c);
            if (place < loaded) return;
            loaded++;
            int bits = first_bits(slot, c), word = first_words(slot, c);
            if (!choices.src_aligned) bits += row.skews(place) * 8, word = bits >> 3 & -4;
            const u32 address = row.starts(place) + word;
            const bool starts_on_word = choices.src_aligned && step % 4 == 0;
            u32 low = load_shared(address);
            for (int i : unrolled((source.chosen.slot_taps * step + 3) / 4)) {
                const u32 high = load_shared(address + 4 * i + 4);
                segments(place, i) = starts_on_word          ? low
                                     : weaves_as_it_loads(c) ? permute(low, high, bits)
                                                             : funnel_shift(low, high, bits);
                low = high;
            }
        });
    }

    // One instruction takes two taps, once their bytes are side by side.
    int sum_of_bytes(const Segments& segments, int slot, int c) const {
        const int place = source.chosen.plane_places[c];
        const int step = source.step(c), offset = src_format().offsets[c];
        int sum = 0;
        for (int pair : unrolled(source.chosen.slot_taps / 2)) {
            const u32 byte = 2 * pair * step;
            u32 bytes = segments(place, byte / 4);
            if (step > 1 && !weaves_as_it_loads(c)) {
                // Two channels share this permutation, one in each half of its result.
                const int first = byte % 4 + (offset & ~1);
                const int selector = (first * 0x1111 + step * 0x1010 + 0x1100) & 0x7777;
                bytes = permute(bytes, segments(place, byte / 4 + (step > 2)), selector);
            }
            const bool is_high = (step == 1 ? pair : offset) % 2;
            sum = add_two_products(weights(slot, pair), bytes, is_high, sum);
        }
        return sum;
    }

    // See LIFT and FLOAT_UNIT for the form that it has.
    float sample(const Segments& segments, int c, int tap) const {
        const Format& src = src_format();
        const u32 byte = tap * source.step(c) + src.offsets[c];
        const u32 word =
            in_byte_order(segments(source.chosen.plane_places[c], byte / 4), src.is_big_endian);
        const u32 field = bit_field(word, byte % 4 * 8 + src.shifts[c], src.depths[c]);
        return src.is_float ? scaled_float(field, src.depths[c]) : __uint_as_float(field);
    }

    float sum_of_floats(const Segments& segments, int slot, int c) const {
        float sum = -0.0f;
        for (int tap : unrolled(source.chosen.slot_taps)) {
            float weight = __uint_as_float(weights(slot, tap));
            if (is_weighted(c)) {
                const float alpha = sample(segments, choices.colour.weighting_alpha, tap);
                weight *= fmaf(alpha, alpha_lift(), LEAST_ALPHA);
            }
            sum = fmaf(weight, sample(segments, c, tap), sum);
        }
        return sum;
    }

    const Source source;
    Ring ring;
    // Where each slot's samples start in a plane's row in the ring: the word, and the bit or
    // selector.
    Registers<int, MAX_SLOTS, CHANNELS> first_words, first_bits;
    Registers<u32, MAX_SLOTS, MAX_SLOT_TAPS> weights;
    Registers<float, MAX_SLOTS> gains;
};
