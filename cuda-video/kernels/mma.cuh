// The tensor cores' instructions, for compute capability 8.0 and later, each with its meaning on
// the emulator's host.
//
// A warp adds to a 16×8 matrix the product of a 16×K one and a K×8 one. Lane 4g + t holds columns
// 2t and 2t + 1 of the sum's rows g and g + 8. Its words of the left factor are in rows g, g + 8,
// g, g + 8, and those of the right in column g. Along K, it has the t-th word of each half.
#pragma once

#include "intrinsics.cuh"

#ifdef __CUDACC__

#define MMA(shape_and_types, kind, sums, left, right)                      \
    asm("mma.sync.aligned." shape_and_types                                \
        " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
        : kind(sums[0]), kind(sums[1]), kind(sums[2]), kind(sums[3])       \
        : "r"(left.x), "r"(left.y), "r"(left.z), "r"(left.w), "r"(right.x), "r"(right.y))

// The right factor's bytes are unsigned.
template <bool SIGNED>
__forceinline__ void multiply_bytes(int (&sums)[4], uint4 left, uint2 right) {
    if (SIGNED) MMA("m16n8k32.row.col.s32.s8.u8.s32", "+r", sums, left, right);
    else MMA("m16n8k32.row.col.s32.u8.u8.s32", "+r", sums, left, right);
}

__forceinline__ void multiply_halves(float (&sums)[4], uint4 left, uint2 right) {
    MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f", sums, left, right);
}

// Both halves of a word, times 2^-11.
__forceinline__ u32 shifted_halves(u32 word) {
    asm("mul.f16x2 %0, %0, %1;" : "+r"(word) : "r"(0x10001000));
    return word;
}

#else

// number(word, i, is_left) is the i-th of a word's N numbers.
template <class Number, int N, class Sum, class Unpack>
void multiply(Sum (&sums)[4], uint4 left, uint2 right, Unpack number) {
    // Two sets take turns, so that one barrier is enough.
    __shared__ Number rows[2][16][8 * N], columns[2][8][8 * N];
    __shared__ bool turns[WARP];
    const int g = threadIdx.x / 4, t = threadIdx.x % 4, set = turns[threadIdx.x] ^= true;
    const u32 words[] = {left.x, left.y, left.z, left.w, right.x, right.y};
    for (int w = 0; w < 6; w++) {
        Number* const to = w < 4 ? &rows[set][g + w % 2 * 8][(w / 2 * 4 + t) * N]
                                 : &columns[set][g][(w % 2 * 4 + t) * N];
        for (int i = 0; i < N; i++) to[i] = number(words[w], i, w < 4);
    }
    __syncwarp();
    for (int i = 0; i < 4; i++) {
        const Number *const row = rows[set][g + i / 2 * 8], *const column =
                                                                columns[set][2 * t + i % 2];
        decltype(+Number()) sum = 0;
        for (int k = 0; k < 8 * N; k++) sum += row[k] * column[k];
        sums[i] += sum;
    }
}

template <bool SIGNED>
void multiply_bytes(int (&sums)[4], uint4 left, uint2 right) {
    multiply<short, 4>(sums, left, right, [](u32 word, int i, bool is_left) {
        return SIGNED && is_left ? static_cast<signed char>(word >> 8 * i) : u8(word >> 8 * i);
    });
}

// Each half is split in its integer and its power of two, as the host is slow with denormals.
inline double exact_half(u32 bits) {
    const int exponent = bits >> 10 & 31, size = (bits & 1023) + (exponent ? 1024 : 0);
    return (bits & 0x8000 ? -size : size) * double(1u << max(exponent, 1)) * 0x1p-25;
}

inline void multiply_halves(float (&sums)[4], uint4 left, uint2 right) {
    multiply<double, 2>(sums, left, right,
                        [](u32 word, int i, bool) { return exact_half(word >> 16 * i); });
}

inline u32 shifted_halves(u32 word) {
    return to_half(exact_half(word) * 0x1p-11) | to_half(exact_half(word >> 16) * 0x1p-11) << 16;
}

#endif
