// What the kernels need beyond CUDA C++: inline PTX, each with its meaning on the emulator's host.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

constexpr int WARP = 32;

#ifdef __CUDACC__

// A value that is fixed when the PTX is loaded: the host replaces the name with a number, and the
// driver's compiler then drops every branch that the number rules out. Arrays stay in registers
// only if their indices are known before that, so index them by unrolled loops and never by a SPEC.
#define SPEC(name)                                        \
    [] {                                                  \
        int value;                                        \
        asm("mov.u32 %0, SPEC_" #name ";" : "=r"(value)); \
        return value;                                     \
    }()

// The next two hide SPEC arithmetic from NVRTC, which would repeat it at each use and turn each
// choice into a branch. The PTX would be several times as long, and as slow to load.
__forceinline__ int once(int value) {
    asm volatile("" : "+r"(value));
    return value;
}

// `yes` if `sign` is zero or more, else `no`.
__forceinline__ float by_sign(int sign, float yes, float no) {
    float value;
    asm("slct.f32.s32 %0, %1, %2, %3;" : "=f"(value) : "f"(yes), "f"(no), "r"(sign));
    return value;
}

// The library's store functions are all ordered ones, which the driver's compiler does not merge.
__forceinline__ void store(u64 address, u8 value) {
    asm volatile("st.global.u8 [%0], %1;" ::"l"(address), "r"(u32(value)));
}
__forceinline__ void store(u64 address, u16 value) {
    asm volatile("st.global.u16 [%0], %1;" ::"l"(address), "h"(value));
}
__forceinline__ void store(u64 address, u32 value) {
    asm volatile("st.global.u32 [%0], %1;" ::"l"(address), "r"(value));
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

__forceinline__ u32 bit_field(u32 word, int first, int count) {
    u32 field;
    asm("bfe.u32 %0, %1, %2, %3;" : "=r"(field) : "r"(word), "r"(first), "r"(count));
    return field;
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

// Clamps four numbers to 0..255 and packs them, the first lowest.
__forceinline__ u32 pack_bytes(int a, int b, int c, int d) {
    u32 high, word;
    asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, 0;" : "=r"(high) : "r"(d), "r"(c));
    asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %3;" : "=r"(word) : "r"(b), "r"(a), "r"(high));
    return word;
}

#else

#define SPEC(name) CUDA_EMU_CONSTANT("SPEC_" #name)

inline int once(int value) { return value; }

inline float by_sign(int sign, float yes, float no) { return sign >= 0 ? yes : no; }

template <class T>
void store(u64 address, T value) {
    __stwb(reinterpret_cast<T*>(address), value);
}

inline void prefetch_to_l2(u64 address) { __ldg(reinterpret_cast<const u8*>(address)); }

inline i64 wide_product(int a, int b) { return i64(a) * b; }

inline u32 bit_field(u32 word, int first, int count) {
    return word >> first & ((1ull << count) - 1);
}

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

inline u32 pack_bytes(int a, int b, int c, int d) {
    auto byte = [](int value) { return u32(min(max(value, 0), 255)); };
    return byte(a) | byte(b) << 8 | byte(c) << 16 | byte(d) << 24;
}

#endif

template <class T>
__forceinline__ T load(u64 address) {
    return __ldg(reinterpret_cast<const T*>(address));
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
