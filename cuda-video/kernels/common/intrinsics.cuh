// What the kernels need beyond CUDA C++: inline PTX, each with its meaning on the emulator's host.
#pragma once

#include "specialise.cuh"

#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

// Added to a float, this leaves the nearest whole number in its low bits.
constexpr float ROUNDER = 0x1.8p23f;

// The specialiser puts the chosen number of blocks in place of the 1.
#define LAUNCH_BOUNDS(threads) __launch_bounds__(threads, 1)

#ifdef __CUDACC__

constexpr u32 ALL_LANES = ~0u;

// Hides a value from NVRTC. In code that is unrolled already, it would repeat arithmetic on choices
// at each use and turn each selection into a branch, and the PTX would be several times as long.
__forceinline__ int once(int value) {
    asm volatile("" : "+r"(value));
    return value;
}

// Hides where an address points.
__forceinline__ u64 opaque(u64 value) {
    asm("" : "+l"(value));
    return value;
}

// `yes` if `sign` is zero or more, else `no`.
__forceinline__ float by_sign(int sign, float yes, float no) {
    float value;
    asm("slct.f32.s32 %0, %1, %2, %3;" : "=f"(value) : "f"(yes), "f"(no), "r"(sign));
    return value;
}

// The shuffle changes nothing, but shows the compiler that all lanes have the same value.
__forceinline__ int warp_index() { return __shfl_sync(ALL_LANES, threadIdx.y, 0); }

// Past the warp's end, it is the lane's own.
__forceinline__ float from_later_lane(float value, int distance) {
    return __shfl_down_sync(ALL_LANES, value, distance);
}

// A bit for each lane in which it is true.
__forceinline__ u32 lanes_where(bool is_true) { return __ballot_sync(ALL_LANES, is_true); }

__forceinline__ int lowest_bit(u32 bits) { return __ffs(bits) - 1; }

// As __byte_perm, which would spend an instruction on masking the selector.
__forceinline__ u32 permute(u32 low, u32 high, int selector) {
    u32 word;
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(word) : "r"(low), "r"(high), "r"(selector));
    return word;
}

// The word that starts `bits`, modulo 32, into the two.
__forceinline__ u32 funnel_shift(u32 low, u32 high, int bits) {
    return __funnelshift_r(low, high, bits);
}

// The library's store functions are all ordered ones, which the driver's compiler does not merge.
// This stores the low 1, 2 or 4 bytes of a word.
__forceinline__ void store(u64 address, u32 word, int bytes = 4) {
    if (bytes == 1) asm volatile("st.global.u8 [%0], %1;" ::"l"(address), "r"(word));
    else if (bytes == 2) asm volatile("st.global.u16 [%0], %1;" ::"l"(address), "r"(word));
    else asm volatile("st.global.u32 [%0], %1;" ::"l"(address), "r"(word));
}

// Loads 1, 2 or 4 bytes that this launch may also write, which `load` must not be given.
__forceinline__ u32 load_written(u64 address, int bytes) {
    u32 word;
    if (bytes == 1) asm volatile("ld.global.u8 %0, [%1];" : "=r"(word) : "l"(address));
    else if (bytes == 2) asm volatile("ld.global.u16 %0, [%1];" : "=r"(word) : "l"(address));
    else asm volatile("ld.global.u32 %0, [%1];" : "=r"(word) : "l"(address));
    return word;
}

// Rounds to nearest, ties to even, and clamps.
__forceinline__ u32 to_byte(float value) {
    u32 byte;
    asm("cvt.rni.u8.f32 %0, %1;" : "=r"(byte) : "f"(value));
    return byte;
}

// The library's versions spend most of their instructions on denormals, which these take as zero.
__forceinline__ float log_2(float value) {
    asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
}
__forceinline__ float exp_2(float value) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
}
__forceinline__ float reciprocal(float value) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
}

__forceinline__ void prefetch_to_l2(u64 address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// NVRTC would widen both and multiply in 64 bits, after which equal addresses are no longer merged.
__forceinline__ i64 wide_product(int a, int b) {
    i64 product;
    asm("mul.wide.s32 %0, %1, %2;" : "=l"(product) : "r"(a), "r"(b));
    return product;
}

// The half-precision number in the low 16 bits.
__forceinline__ float from_half(u32 bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(u16(bits)));
    return value;
}

__forceinline__ u32 to_half(float value) {
    u16 bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

// Adds to `sum` the two signed halves of `weights`, each times one of the low two bytes, or the
// high.
__forceinline__ int add_two_products(u32 weights, u32 bytes, bool is_high, int sum) {
    if (is_high) asm("dp2a.hi.s32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(weights), "r"(bytes));
    else asm("dp2a.lo.s32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(weights), "r"(bytes));
    return sum;
}

__forceinline__ u32 add_four_products(u32 bytes, u32 weights, u32 sum) {
    asm("dp4a.u32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(bytes), "r"(weights));
    return sum;
}

// Clamps four numbers to 0..255 and packs them, the first lowest.
__forceinline__ u32 pack_bytes(int a, int b, int c, int d) {
    u32 high, word;
    asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, 0;" : "=r"(high) : "r"(d), "r"(c));
    asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %3;" : "=r"(word) : "r"(b), "r"(a), "r"(high));
    return word;
}

#else

inline int once(int value) { return value; }
inline u64 opaque(u64 value) { return value; }

inline float by_sign(int sign, float yes, float no) { return sign >= 0 ? yes : no; }

inline void store(u64 address, u32 word, int bytes = 4) {
    if (bytes == 1) __stwb(reinterpret_cast<u8*>(address), u8(word));
    else if (bytes == 2) __stwb(reinterpret_cast<u16*>(address), u16(word));
    else __stwb(reinterpret_cast<u32*>(address), word);
}

inline u32 load_written(u64 address, int bytes) {
    if (bytes == 1) return __ldg(reinterpret_cast<const u8*>(address));
    if (bytes == 2) return __ldg(reinterpret_cast<const u16*>(address));
    return __ldg(reinterpret_cast<const u32*>(address));
}

inline u32 to_byte(float value) { return min(max(__float2int_rn(value), 0), 255); }

inline int warp_index() { return threadIdx.y; }

inline float from_later_lane(float value, int distance) {
    __shared__ float offered[WARP];
    offered[threadIdx.x] = value;
    __syncwarp();
    if (threadIdx.x + distance < WARP) value = offered[threadIdx.x + distance];
    __syncwarp();
    return value;
}

inline u32 lanes_where(bool is_true) {
    __shared__ bool votes[WARP][WARP];
    votes[threadIdx.y][threadIdx.x] = is_true;
    __syncwarp();
    u32 lanes = 0;
    for (int lane = 0; lane < WARP; lane++) lanes |= u32(votes[threadIdx.y][lane]) << lane;
    __syncwarp();
    return lanes;
}

inline int lowest_bit(u32 bits) {
    int bit = 0;
    while (!(bits >> bit & 1)) bit++;
    return bit;
}

inline u32 permute(u32 low, u32 high, int selector) { return __byte_perm(low, high, selector); }

inline u32 funnel_shift(u32 low, u32 high, int bits) {
    return (u64(high) << 32 | low) >> (bits & 31);
}

inline float log_2(float value) { return std::log2(value); }
inline float exp_2(float value) { return std::exp2(value); }
inline float reciprocal(float value) { return 1 / value; }

inline void prefetch_to_l2(u64 address) { __ldg(reinterpret_cast<const u8*>(address)); }

inline i64 wide_product(int a, int b) { return i64(a) * b; }

// Scaling by 2^112 moves between the two exponent biases, denormals included.
inline float from_half(u32 bits) {
    const u32 sign = (bits & 0x8000) << 16, rest = (bits & 0x7FFF) << 13;
    if (rest >= 0x7C00 << 13) return __uint_as_float(sign | 0x7F800000 | rest);
    return __uint_as_float(sign | rest) * 0x1p112f;
}

inline u32 to_half(float value) {
    const u32 bits = __float_as_int(value), sign = bits >> 16 & 0x8000;
    const int exponent = max(int(bits >> 23 & 0xFF) - 127, -14);
    const float units = __uint_as_float(bits & 0x7FFFFFFF) * __int_as_float((137 - exponent) << 23);
    return sign | min(((exponent + 14) << 10) + __float2int_rn(units), 0x7C00);
}

inline int add_two_products(u32 weights, u32 bytes, bool is_high, int sum) {
    bytes >>= 16 * is_high;
    return sum + short(weights) * u8(bytes) + short(weights >> 16) * u8(bytes >> 8);
}

inline u32 add_four_products(u32 bytes, u32 weights, u32 sum) {
    for (int i = 0; i < 32; i += 8) sum += u8(bytes >> i) * u8(weights >> i);
    return sum;
}

inline u32 pack_bytes(int a, int b, int c, int d) {
    auto byte = [](int value) { return u32(min(max(value, 0), 255)); };
    return byte(a) | byte(b) << 8 | byte(c) << 16 | byte(d) << 24;
}

#endif

template <class T>
__forceinline__ T load(u64 address) {
    return __ldg(reinterpret_cast<const T*>(address));
}

// PTX's own instruction for this always takes two of the GPU's, where one often does.
__forceinline__ u32 bit_field(u32 word, int first, int count) {
    const u32 byte = permute(word, 0, once(0x4440 | first >> 3));
    const u32 field = word >> first & once(~0u >> (32 - count));
    return count == 8 ? byte : field;
}

// Between a word as it is stored and the number that it stands for, either way.
__forceinline__ u32 in_byte_order(u32 word, bool is_big_endian) {
    return is_big_endian ? permute(word, 0, 0x0123) : word;
}

// The polynomial with these terms, the highest first.
template <int N>
__forceinline__ float polynomial(const float (&terms)[N], float x) {
    float sum = terms[0];
    UNROLL for (int i = 1; i < N; i++) sum = fmaf(sum, x, terms[i]);
    return sum;
}

// sum + weight · value, or just the sum if `sign` is negative.
__forceinline__ float add_term(int sign, float weight, float value, float sum) {
    return by_sign(sign, fmaf(weight, value, sum), sum);
}

// values[index], without forcing `values` out of registers. The index is below `count`.
template <class T>
__forceinline__ T pick(const T* values, int count, int index) {
    T value = values[0];
    UNROLL for (int i = 1; i < count; i++) value = index == i ? values[i] : value;
    return value;
}
