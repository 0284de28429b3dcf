// Formats, as the kernels see them. They know none by name: the host describes the two of a launch,
// and puts the order of their components into the matrix.
#pragma once

#include "intrinsics.cuh"

__forceinline__ const Format& src_format() { return choices.colour.src; }
__forceinline__ const Format& dst_format() { return choices.colour.dst; }

__forceinline__ bool is_subsampled(const Format& format) { return format.sub_x | format.sub_y; }

// Whether one plane holds pairs of pixels, each two luma samples and one of each chroma.
__forceinline__ bool is_in_pairs(const Format& format) {
    return format.planes == 1 && format.sub_x;
}

__forceinline__ int plane_of(const Format& format, int channel) {
    return min(channel, format.planes - 1);
}

__forceinline__ int channels_in(const Format& format, int plane) {
    return plane == format.planes - 1 ? format.channels - plane : 1;
}

// Planes and channels 1 and 2 are the ones that can be subsampled.
constexpr bool is_chroma(int index) { return index == 1 || index == 2; }

// Whether the source's channel is weighted by alpha as it is resampled.
__forceinline__ bool is_weighted(int channel) {
    return choices.colour.weighting_alpha >= 0 && choices.colour.weighting_alpha != channel;
}

// Added to alpha where it weights colour, so that with no alpha at all the plain weights remain.
constexpr float LEAST_ALPHA = 0x1p-80f;

// A floating-point sample is clamped to this.
constexpr float LARGEST_FLOAT = 0x1p30f;

// A floating-point sample times FLOAT_UNIT. Row padding may hold a NaN, which would spread despite
// a weight of zero.
__forceinline__ float scaled_float(u32 bits, int depth) {
    const float value = by_sign(16 - depth, from_half(bits), __uint_as_float(bits));
    const float clamped = min(max(value, -LARGEST_FLOAT), LARGEST_FLOAT) * FLOAT_UNIT;
    return value == value ? clamped : 0;
}

// The one rounding: a code of the destination as its channel's bits, not yet shifted.
__forceinline__ u32 to_bits(float code, int channel) {
    const Format& dst = dst_format();
    if (dst.is_float) return dst.bytes == 2 ? to_half(code) : __float_as_int(code);
    if (dst.bytes == 1) return to_byte(code);
    return min(__float2uint_rn(code), (1u << dst.depths[channel]) - 1);
}

// The code that such bits stand for. Adding and subtracting is faster than converting.
__forceinline__ float from_bits(u32 bits, int channel) {
    const Format& dst = dst_format();
    if (dst.is_float) return scaled_float(bits, dst.depths[channel]) * (1 / FLOAT_UNIT);
    return __uint_as_float(bits | __float_as_int(0x1p23f)) - 0x1p23f;
}

// Whether that entry of the matrix may be other than zero.
__forceinline__ bool depends_on(int dst_channel, int src_channel) {
    return choices.colour.terms >> (dst_channel * CHANNELS + src_channel) & 1;
}
