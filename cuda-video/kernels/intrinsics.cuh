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
constexpr u32 ALL_LANES = ~0u;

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

__forceinline__ u64 once_wide(u64 value) {
    asm("" : "+l"(value));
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

__forceinline__ void store(u64 address, uint4 value) {
    asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(address), "r"(value.x),
                 "r"(value.y), "r"(value.z), "r"(value.w));
}

// The next three are predicated, as a branch for each load would keep the loads apart.
__forceinline__ void load_two_if(bool wanted, u64 address, u32* words) {
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %3, 0; @p ld.global.nc.v2.u32 {%0, %1}, [%2]; }"
                 : "+r"(words[0]), "+r"(words[1])
                 : "l"(address), "r"(u32(wanted)));
}
__forceinline__ void load_four_if(bool wanted, u64 address, u32* words) {
    asm volatile(
        "{ .reg .pred p; setp.ne.u32 p, %5, 0; @p ld.global.nc.v4.u32 {%0, %1, %2, %3}, [%4]; }"
        : "+r"(words[0]), "+r"(words[1]), "+r"(words[2]), "+r"(words[3])
        : "l"(address), "r"(u32(wanted)));
}
__forceinline__ u32 load_byte_if(bool wanted, u64 address) {
    u32 byte = 0;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.nc.u8 %0, [%1]; }"
                 : "+r"(byte)
                 : "l"(address), "r"(u32(wanted)));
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

__forceinline__ void prefetch_to_l2(bool wanted, u64 address) {
    asm volatile(
        "{ .reg .pred p; setp.ne.u32 p, %1, 0; @p prefetch.global.L2 [%0]; }" ::"l"(address),
        "r"(u32(wanted)));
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

// Adds to each value that of the lane whose number differs by the bit `distance`.
__forceinline__ void add_from_lane(int distance, float (&values)[4][4]) {
    UNROLL for (int i = 0; i < 16; i++) {
        values[i / 4][i % 4] += __shfl_xor_sync(ALL_LANES, values[i / 4][i % 4], distance);
    }
}

// Adds to `sum` the two signed halves of `weights`, each times one of the low two bytes, or the
// high.
__forceinline__ int add_two_products(u32 weights, u32 bytes, bool high, int sum) {
    if (high) asm("dp2a.hi.s32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(weights), "r"(bytes));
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

#define SPEC(name) CUDA_EMU_CONSTANT("SPEC_" #name)

inline int once(int value) { return value; }
inline u64 once_wide(u64 value) { return value; }

inline float by_sign(int sign, float yes, float no) { return sign >= 0 ? yes : no; }

template <class T>
void store(u64 address, T value) {
    __stwb(reinterpret_cast<T*>(address), value);
}

inline u32 load_byte_if(bool wanted, u64 address) {
    return wanted ? __ldg(reinterpret_cast<const u8*>(address)) : 0;
}

inline void load_two_if(bool wanted, u64 address, u32* words) {
    if (wanted) *reinterpret_cast<u64*>(words) = __ldg(reinterpret_cast<const u64*>(address));
}
inline void load_four_if(bool wanted, u64 address, u32* words) {
    if (wanted) {
        const uint4 four = __ldg(reinterpret_cast<const uint4*>(address));
        std::memcpy(words, &four, sizeof four);
    }
}

inline float log_2(float value) { return std::log2(value); }
inline float exp_2(float value) { return std::exp2(value); }
inline float reciprocal(float value) { return 1 / value; }

inline void prefetch_to_l2(bool wanted, u64 address) { load_byte_if(wanted, address); }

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

inline void add_from_lane(int distance, float (&values)[4][4]) {
    __shared__ float offered[WARP][4][4];
    std::memcpy(offered[threadIdx.x], values, sizeof values);
    __syncwarp();
    for (int i = 0; i < 16; i++) {
        values[i / 4][i % 4] += offered[threadIdx.x ^ distance][i / 4][i % 4];
    }
    __syncwarp();
}

inline int add_two_products(u32 weights, u32 bytes, bool high, int sum) {
    bytes >>= 16 * high;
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

// A word of up to four bytes, each `spread` after the last.
__forceinline__ u32 load_bytes(u64 address, int count, int spread) {
    u32 word = 0;
    UNROLL for (int i = 0; i < 4; i++) {
        word += load_byte_if(i < count, address + u32(i * spread)) << 8 * i;
    }
    return word;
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
