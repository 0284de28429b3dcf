// Which inputs make an output, and with what weights, along one axis. Working this out here, and
// not in tables on the host, makes a new size or crop as cheap as the last one.
#pragma once

#include "intrinsics.cuh"

// Positions count half pixels of both frames at once. So every distance is a whole number, which a
// float holds exactly, and a weight that should be zero is.
struct alignas(16) Axis {
    float spacing;        // from one input to the next
    float reach;          // nothing further away has any weight
    float lobe;           // the width of one; for a trapezoid, its height
    int odd;              // 1 if an output takes only the inputs of its own field
    int lowest, highest;  // the inputs that may be read
    int ahead;            // down: the inputs from one band of a warp to its next
    float unit;           // weights that are to be whole are multiplied by this, and rounded
    u32 centre;           // of output 0, from input `origin`
    int advance;          // from one output to the next
    int origin;           // lies far enough before the inputs that positions are positive
    int field;            // of output 0
    int before, after;    // from a centre, the distances that round down to its first and last tap
    int first_output, last_output;  // the others repeat these
};

struct Span {
    int first, last;
};

struct alignas(16) Taps {
    int first, last;
    float distance;  // of the first from the output
    float gain;      // makes the weights add up to one
};

// sin(πx) / πx for |x| ≤ ½, by its series.
__forceinline__ float sinc(float x) {
    constexpr double PI = 3.141592653589793;
    constexpr double T1 = -PI * PI / 6, T2 = T1 * -PI * PI / 20, T3 = T2 * -PI * PI / 42;
    constexpr double T4 = T3 * -PI * PI / 72, T5 = T4 * -PI * PI / 110;
    const float terms[] = {float(T4), float(T3), float(T2), float(T1), 1};
    float sum = float(T5);
    UNROLL for (float term : terms) sum = fmaf(sum, x * x, term);
    return sum;
}

// Each curve is written in the distance to its nearest zero, to be accurate there too.
__forceinline__ float curve(const Axis& axis, float distance) {
    const float away = fabsf(distance), left = axis.reach - away;
    if (SPEC(LOBES) == 1) return fminf(left, axis.lobe);

    const float unit = reciprocal(axis.lobe), x = away * unit;
    if (away == 0) return 1;
    if (SPEC(LOBES) == 2) {
        const float inner = fmaf(fmaf(-1.5f, x, 1), x, 1), outer = left * unit;
        return (axis.lobe - away) * unit * (x < 1 ? inner : 0.5f * outer * outer);
    }
    const float zero = x < 0.5f ? 0 : x < 1.5f ? 1 : x < 2.5f ? 2 : 3;
    const float near = fmaf(-zero, axis.lobe, away) * unit;
    const float window = fminf(away, left) * unit * (1.0f / 3);
    const float size = 3 * near * window * reciprocal(x * x) * sinc(near) * sinc(window);
    return zero == 1 || zero == 3 ? -size : size;
}

// Added to a float, this leaves the nearest whole number in its low bits.
constexpr float ROUNDER = 0x1.8p23f;

// Before the gain. With `whole`, it is a whole number of 16 bits.
__forceinline__ float weight_at(const Axis& axis, float distance, bool whole) {
    const float weight = curve(axis, distance);
    return whole ? fmaf(weight, axis.unit, ROUNDER) - ROUNDER : weight;
}

// Zero for an input that is not among the taps.
__forceinline__ float weight_of(const Axis& axis, const Taps& taps, int input, bool whole = false) {
    const int tap = input - taps.first;
    const float weight = weight_at(axis, fmaf(float(tap), axis.spacing, taps.distance), whole);
    return by_sign(tap | (taps.last - input) | -(tap & axis.odd), weight, 0);
}

// From input `origin`.
__forceinline__ u32 centre_of(const Axis& axis, int& output) {
    output = min(max(output, axis.first_output), axis.last_output);
    return axis.centre + u32(output) * axis.advance;
}

// The inputs within reach, whose ends move steadily with the output.
__forceinline__ Span reached_by(const Axis& axis, int output) {
    const u32 centre = centre_of(axis, output), spacing = axis.spacing;
    const int field = axis.field + output;
    auto up = [&](int input) { return input + ((input ^ field) & axis.odd); };
    auto down = [&](int input) { return input - ((input ^ field) & axis.odd); };
    auto kept = [&](int input) { return min(max(input, up(axis.lowest)), down(axis.highest)); };
    return {kept(up(axis.origin + int((centre - axis.before) / spacing))),
            kept(down(axis.origin + int((centre + axis.after) / spacing)))};
}

__forceinline__ Taps taps_of(const Axis& axis, int output, bool whole, Span& reached) {
    reached = reached_by(axis, output);
    const u32 centre = centre_of(axis, output), spacing = axis.spacing;
    const float distance = int(u32(reached.first - axis.origin) * spacing - centre);
    double sum = 0;
    NO_UNROLL for (int tap = 0; tap <= reached.last - reached.first; tap += 1 + axis.odd) {
        sum += weight_at(axis, fmaf(float(tap), axis.spacing, distance), whole);
    }
    if (reached.last > reached.first && float(sum) > 0) {
        return {reached.first, reached.last, distance, reciprocal(float(sum))};
    }
    // One input, at a distance where a float's weight is exactly one. Only past an edge is there a
    // choice.
    const int nearest = distance < 0 ? reached.last : reached.first;
    const float fixed = SPEC(LOBES) == 1 && !whole ? axis.reach - 1 : 0;
    return {nearest, nearest, fixed, reciprocal(weight_at(axis, fixed, whole))};
}
