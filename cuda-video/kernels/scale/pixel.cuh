// One pixel of the destination: from resampled channels to its stored bits.
#pragma once

#include "../common/light.cuh"
#include "work.cuh"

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

    void encode(Samples& row, int slot, Stored& pixel) const {
        if (choices.colour.src_transfers) {
            recolour(job.recolouring, [](float value) { return from_pq(value); }, row, slot);
        }
        pack(pixel, [&](int c) {
            if (choices.keeps_codes) return float(row(slot, c));
            float sum = matrix(c, CHANNELS);
            for (int i : unrolled(CHANNELS)) {
                if (depends_on(c, i)) sum = fmaf(matrix(c, i), row(slot, i), sum);
            }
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
            pixel(first) += bits_of(code_of(c), c) << place;
        }
    }

    // The one rounding.
    u32 bits_of(float code, int c) const {
        const Format& dst = dst_format();
        if (dst.is_float) {
            if (choices.normalised) code = fmaf(code, gains(c), offsets(c));
            return dst.bytes == 2 ? to_half(code) : __float_as_int(code);
        }
        if (dst.bytes == 1) return to_byte(code);
        return min(__float2uint_rn(code), (1u << dst.depths[c]) - 1);
    }

    const ScaleJob& job;
    const PassChoices& pass;
    Registers<float, CHANNELS, CHANNELS + 1> matrix;
    Registers<float, CHANNELS> gains, offsets;
};
