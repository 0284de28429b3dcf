// One pixel of the destination: from resampled channels to its stored bits.
#pragma once

#include "../common/light.cuh"
#include "below.cuh"

// Calls visit(channel) for the first channel of each of the pass's stores.
template <class Visit>
__forceinline__ void for_each_store(const PassChoices& pass, Visit visit) {
    for (int c : unrolled(CHANNELS)) {
        if (pass.store_bytes[c]) visit(c);
    }
}

// A pixel as it is stored. Each store's bits are under its first channel.
using Stored = Registers<u32, CHANNELS>;

// Keeps the job's matrix and normalisation in registers.
class Encoder {
public:
    Encoder(const ScaleJob& job, const PassChoices& pass) : job(job), pass(pass) {
        // Zero, but not known to be the same in all lanes. The compiler would otherwise keep both
        // constants of a multiply-add in the warp's own registers, of which it can read only one.
        const int zero = lane() / WARP;
        for (int c : unrolled(CHANNELS)) {
            for (int i : unrolled(CHANNELS)) matrix(c, i) = job.matrix[c][i];
            matrix(c, CHANNELS) = job.matrix[c + zero][CHANNELS];
            gains(c) = job.gains[c], offsets(c) = job.offsets[c + zero];
        }
    }

    void encode(Samples& row, const Below& below, int slot, Stored& pixel) const {
        if (choices.colour.src_transfers) {
            recolour(job.recolouring, [](float value) { return from_pq(value); }, row, slot);
        }
        const Mix mix = below.mix(row, slot);
        pack(pixel, [&](int c) {
            if (choices.keeps_codes) return float(row(slot, c));
            float sum = matrix(c, CHANNELS);
            for (int i : unrolled(CHANNELS)) {
                if (depends_on(c, i)) sum = fmaf(matrix(c, i), row(slot, i), sum);
            }
            if (choices.colour.blend)
                return mix(c, sum, below.code(slot, c), job.blending.black[c]);
            return choices.normalised ? __saturatef(sum) : sum;
        });
    }

    void encode_bar(Stored& pixel) const {
        pack(pixel, [&](int c) { return job.padding[c]; });
    }

private:
    // code_of(channel) is not yet rounded.
    template <class CodeOf>
    void pack(Stored& pixel, CodeOf code_of) const {
        const Format& dst = dst_format();
        int first = 0;
        for (int c : unrolled(CHANNELS)) {
            if (!(pass.channels >> c & 1)) continue;
            if (pass.store_bytes[c]) first = c, pixel(c) = 0;
            const int place = 8 * (dst.offsets[c] - dst.offsets[first]) + dst.shifts[c];
            const float code = code_of(c);
            pixel(first) += to_bits(choices.normalised ? fmaf(code, gains(c), offsets(c)) : code, c)
                            << place;
        }
        if (dst.is_big_endian) pixel(0) = in_byte_order(pixel(0), true);
    }

    const ScaleJob& job;
    const PassChoices& pass;
    Registers<float, CHANNELS, CHANNELS + 1> matrix;
    Registers<float, CHANNELS> gains, offsets;
};
