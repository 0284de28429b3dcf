// Which inputs make an output, and with what weights, along one axis. Working this out here, and
// not in tables on the host, makes a new size or crop as cheap as the last one.
#pragma once

#include "../common/intrinsics.cuh"

// A range of inputs, with both its ends.
struct Span {
    int first, last;
};

// An output's inputs.
struct Taps {
    int first, last;
    float distance;  // of the first from the output
};

// Each curve has a factor for each of its zeros, to be accurate near them and exact on them.
__forceinline__ float curve(const Axis& axis, float distance) {
    const float away = fabsf(distance), left = float(axis.reach) - away;
    if (choices.curve == TRAPEZOID) return fminf(left, axis.lobe);

    const float per_lobe = reciprocal(axis.lobe), x = away * per_lobe;
    const float to_first = (axis.lobe - away) * per_lobe, to_last = left * per_lobe;
    if (choices.curve == CATMULL_ROM) {
        return to_first * (x < 1 ? fmaf(fmaf(-1.5f, x, 1), x, 1) : 0.5f * to_last * to_last);
    }
    // sinc(x) · sinc(x/3) is (1 - x²)(4 - x²)(9 - x²)² times a smooth function. This is the minimax
    // polynomial of that in 9 - x², within 2 · 10^-7 of it.
    const float outer = to_last * (3 + x), to_second = fmaf(2, axis.lobe, -away) * per_lobe;
    const float smooth =
        polynomial({1.1204086e-12f, -2.68510826e-14f, 4.15012489e-10f, 5.63371123e-9f,
                    9.55659389e-8f, 1.06227456e-6f, 8.21110019e-6f, 3.79369096e-5f, 7.71605068e-5f},
                   outer);
    return to_first * to_second * fmaf(x, x + 3, 2) * (outer * outer * smooth);
}

// Calls visit(n, weight) for the n-th tap within `span`, which starts in their field, and returns
// the sum of those weights. With `whole`, they are rounded to whole numbers. With `is_long`,
// the sum is exact enough for any number of them.
template <class Visit>
__forceinline__ float weigh(const Axis axis, const Taps& taps, Span span, bool whole, bool is_long,
                            Visit visit) {
    const int last = min(span.last, taps.last),
              count = ((last - span.first) >> axis.interlaced) + 1;
    const float stride = axis.spacing << axis.interlaced;
    float distance = fmaf(float(span.first - taps.first), float(axis.spacing), taps.distance);
    float sum = 0, excess = 0;
    NO_UNROLL for (int n = 0; n < count; n++, distance += stride) {
        float weight = curve(axis, distance);
        if (whole) weight = fmaf(weight, axis.unit, ROUNDER) - ROUNDER;
        else if (choices.curve == TRAPEZOID) weight *= axis.unit;
        if (taps.first == taps.last) weight = 1;
        visit(n, weight);
        if (is_long) {
            // Kahan's summation, as there may be thousands.
            const float before = sum;
            sum += weight - excess;
            excess = (sum - before) - (weight - excess);
        } else {
            sum += weight;
        }
    }
    return sum;
}

__forceinline__ float sum_of_weights(const Axis& axis, const Taps& taps, bool whole) {
    return weigh(axis, taps, {taps.first, taps.last}, whole, true, [](int, float) {});
}

__forceinline__ u32 centre_of(const Axis& axis, int output) {
    return axis.centre + u32(output) * axis.advance;
}

// The last input at or before a position. The product falls short of the quotient by less than one.
__forceinline__ int input_at(const Axis& axis, u32 position) {
    const u32 estimate = __umulhi(position, axis.inverse);
    return axis.origin + estimate + (position - estimate * axis.spacing >= axis.spacing);
}

// The inputs within reach, or the nearest if none is. Both ends move steadily with the output.
__forceinline__ Span reached_by(const Axis& axis, int output) {
    const u32 centre = centre_of(axis, output);
    const int field = axis.field + (output & axis.alternates);
    auto next_in_field = [&](int input) { return input + ((input ^ field) & axis.interlaced); };
    auto last_in_field = [&](int input) { return input - ((input ^ field) & axis.interlaced); };
    auto kept = [&](int input) {
        return min(max(input, next_in_field(axis.lowest)), last_in_field(axis.highest));
    };
    return {kept(next_in_field(input_at(axis, centre - axis.reach) + 1)),
            kept(last_in_field(input_at(axis, centre + axis.reach - 1 + axis.closed)))};
}

__forceinline__ Taps taps_of(const Axis& axis, int output, bool whole) {
    const Span reached = reached_by(axis, output);
    const float distance =
        int(u32(reached.first - axis.origin) * axis.spacing - centre_of(axis, output));
    const Taps taps = {reached.first, reached.last, distance};
    if (choices.curve == TRAPEZOID) return taps;
    // Well past an edge, negative lobes can leave no weight. The nearest input is then the one tap.
    const float to_last = fmaf(float(taps.last - taps.first), float(axis.spacing), distance);
    if (fmaxf(distance, -to_last) < 0.5f * axis.lobe || sum_of_weights(axis, taps, whole) > 0)
        return taps;
    const int nearest = distance < 0 ? taps.last : taps.first;
    return {nearest, nearest, 0};
}
