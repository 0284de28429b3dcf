// Makes a whole picture of one field, as docs/deinterlacing.md defines it.
//
// It looks only up and down, and back and on in time, so every plane is just rows of words. A
// thread makes a patch: it starts all the patch's loads, and then works through its columns of
// samples.

#include "../abi.h"
using Choices = DeinterlaceChoices;

#include "../common/intrinsics.cuh"
#include "../common/overlap.cuh"

enum Role { PREVIOUS, CURRENT, NEXT, DESTINATION };

constexpr int PATCH_BYTES = PATCH_WORDS * sizeof(u32);

// A patch's words in ROWS rows of one field.
template <int ROWS>
struct Field {
    u32 words[ROWS][PATCH_WORDS];
};

// The fields that make a patch, from the earliest. Each is centred on the patch's missing rows.
struct Fields {
    Field<PATCH_PAIRS + 1> two_before;
    Field<PATCH_PAIRS + 2> before;
    Field<PATCH_PAIRS + 3> own;
    Field<PATCH_PAIRS + 2> after;
    Field<PATCH_PAIRS + 1> two_after;
};

class Patch {
public:
    Patch(const FieldPlane& plane, int byte)
        : plane(plane),
          byte(byte),
          bytes(min(plane.row_bytes - byte, PATCH_BYTES)),
          is_whole(plane.is_aligned && bytes == PATCH_BYTES) {}

    // `missing` is the patch's first row that its field lacks.
    void load_fields(bool is_second, int missing, Fields& fields) const {
        auto load_all = [&](auto load_row) {
            auto from = [&](Role role) { return Rows{plane.bases[role], plane.pitches[role]}; };
            load_field(from(PREVIOUS), missing - 1, load_row, fields.two_before);
            load_field(is_second ? from(CURRENT) : from(PREVIOUS), missing - 2, load_row,
                       fields.before);
            load_field(from(CURRENT), missing - 3, load_row, fields.own);
            load_field(is_second ? from(NEXT) : from(CURRENT), missing - 2, load_row, fields.after);
            load_field(from(NEXT), missing - 1, load_row, fields.two_after);
        };
        if (is_whole) {
            load_all([](u64 address) { return load<u64>(address); });
        } else {
            load_all([&](u64 address) {
                u64 all = 0;
                NO_UNROLL for (int i = bytes - 1; i >= 0; i--) all =
                    all << 8 | load<u8>(address + i);
                return all;
            });
        }
    }

    void store_row(int row, const u32 (&words)[PATCH_WORDS]) const {
        if (row >= plane.rows) return;
        const u64 address =
            plane.bases[DESTINATION] + byte + wide_product(row, plane.pitches[DESTINATION]);
        if (is_whole) {
            // The mask proves the alignment to the driver's compiler, which then merges the stores.
            UNROLL for (int i = 0; i < PATCH_WORDS; i++)
                store((address & -u64(PATCH_BYTES)) + 4 * i, words[i]);
            return;
        }
        u64 all = u64(words[1]) << 32 | words[0];
        NO_UNROLL for (int i = 0; i < bytes; i++, all >>= 8) store(address + i, all, 1);
    }

private:
    struct Rows {
        u64 base;
        int pitch;
    };

    // Past either end, the field's nearest row stands in. A plane of one row has only that.
    template <int ROWS, class LoadRow>
    void load_field(Rows rows, int first, LoadRow load_row, Field<ROWS>& field) const {
        const int last = plane.rows - 1, parity = first & 1;
        const int highest = max(last - ((last ^ parity) & 1), 0);
        UNROLL for (int i = 0; i < ROWS; i++) {
            const int row = min(max(first + 2 * i, parity), highest);
            const u64 all = load_row(rows.base + byte + wide_product(row, rows.pitch));
            field.words[i][0] = all, field.words[i][1] = all >> 32;
        }
    }

    const FieldPlane& plane;
    const int byte, bytes;
    const bool is_whole;
};

// Adds one column's missing samples to `made`. Samples are denormal until they are lifted: see
// LIFT.
__forceinline__ void make_column(const Fields& fields, int word, int sample, bool is_alone,
                                 Registers<u32, PATCH_PAIRS, PATCH_WORDS>& made) {
    auto at = [&](const auto& field, int row) {
        const u32 all = in_byte_order(field.words[row][word], choices.is_big_endian);
        return __uint_as_float(bit_field(all, choices.shifts[sample], choices.depths[sample]));
    };
    float own[PATCH_PAIRS + 3], sums[PATCH_PAIRS + 2], changes[PATCH_PAIRS + 1];
    UNROLL for (int i = 0; i < PATCH_PAIRS + 3; i++) own[i] = at(fields.own, i) * LIFT;
    UNROLL for (int i = 0; i < PATCH_PAIRS + 2; i++) {
        sums[i] = at(fields.before, i) + at(fields.after, i);
    }
    UNROLL for (int i = 0; i < PATCH_PAIRS + 1; i++) {
        changes[i] = fabsf(fmaf(at(fields.two_before, i), LIFT, -own[i + 1])) +
                     fabsf(fmaf(at(fields.two_after, i), LIFT, -own[i + 1]));
    }
    // A frame that is alone takes nothing from its other field. A motion that dwarfs any detail
    // gives the spatial guess all the weight.
    const float sharpening = is_alone ? 0 : LIFT / 32, least_motion = is_alone ? 0x1p10f : 0;
    UNROLL for (int i = 0; i < PATCH_PAIRS; i++) {
        const float above = own[i + 1], below = own[i + 2], inner = above + below;
        const float bend = inner - (own[i] + own[i + 3]);
        const float sharpness = fmaf(2, sums[i + 1], -sums[i]) - sums[i + 2];
        const float cubic = fmaf(sharpness, sharpening, fmaf(bend, 1.0f / 16, 0.5f * inner));
        const float spatial = fminf(fmaxf(cubic, fminf(above, below)), fmaxf(above, below));
        const float temporal = sums[i + 1] * (LIFT / 2);

        // Both are four times their definitions.
        const float change = fabsf(at(fields.before, i + 1) - at(fields.after, i + 1));
        const float motion =
            fmaf(2, fmaf(change, 2 * LIFT, changes[i] + changes[i + 1]), least_motion);
        const float detail = fmaf(2, fabsf(above - below), fabsf(bend));
        const float squared = motion * motion;
        const float share = squared * reciprocal(fmaf(detail, detail, squared) + 0x1p-100f);
        const float mixed = fmaf(share, spatial - temporal, temporal);
        const u32 code = __float_as_int(mixed + ROUNDER * CODE) - __float_as_int(ROUNDER * CODE);
        made(i, word) += code << choices.shifts[sample];
    }
}

extern "C" __global__ void LAUNCH_BOUNDS(FIELD_THREADS)
    cuda_video_deinterlace(const __grid_constant__ DeinterlaceParameter parameter) {
    const Overlap overlap;
    const JobList list = parameter.list;
    const auto& job = *reinterpret_cast<const DeinterlaceJob*>(
        list.address ? list.address + blockIdx.z * list.stride : opaque(u64(&parameter.job)));
    int index = 0;
    UNROLL for (int p = 1; p < CHANNELS; p++) index +=
        p < job.planes && blockIdx.x >= job.plane[p].first_block;
    const FieldPlane plane = job.plane[index];

    const u32 across = u32(plane.row_bytes + PATCH_BYTES - 1) / PATCH_BYTES;
    const u32 thread = (blockIdx.x - plane.first_block) * FIELD_THREADS + threadIdx.x;
    const u32 band = thread / across;
    if (band * 2 * PATCH_PAIRS >= u32(plane.rows)) return;
    const int top = band * 2 * PATCH_PAIRS, kept = top + job.kept, missing = kept ^ 1;
    const Patch patch(plane, (thread - band * across) * PATCH_BYTES);
    const bool is_alone = job.is_alone;
    Fields fields;
    patch.load_fields(job.is_second, missing, fields);

    Registers<u32, PATCH_PAIRS, PATCH_WORDS> made;
    UNROLL for (int word = 0; word < PATCH_WORDS; word++) {
        UNROLL for (int i = 0; i < PATCH_PAIRS; i++) made(i, word) = 0;
        for (int sample : unrolled(choices.samples))
            make_column(fields, word, sample, is_alone, made);
    }
    u32 used_bits = 0;
    UNROLL for (int i = 0; i < CHANNELS; i++) used_bits |= ((1u << choices.depths[i]) - 1)
                                                           << choices.shifts[i];
    used_bits = in_byte_order(used_bits, choices.is_big_endian);
    UNROLL for (int i = 0; i < PATCH_PAIRS; i++) {
        u32 copied[PATCH_WORDS], mixed[PATCH_WORDS];
        UNROLL for (int word = 0; word < PATCH_WORDS; word++) {
            const auto& own = fields.own.words;
            copied[word] = (kept < missing ? own[i + 1][word] : own[i + 2][word]) & used_bits;
            mixed[word] = in_byte_order(made(i, word), choices.is_big_endian);
        }
        patch.store_row(kept + 2 * i, copied);
        patch.store_row(missing + 2 * i, mixed);
    }
}
