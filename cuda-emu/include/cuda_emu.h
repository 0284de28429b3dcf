// Gives CUDA C++ a meaning on the host, so that a kernel's own source runs in the emulator.
// Include the kernel after this, and export it with CUDA_EMU_KERNEL.
//
// Global memory must be reached through __ldg and __stwb, which the emulator checks.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>

struct uint3 {
    unsigned x, y, z;
};
struct alignas(16) uint4 {
    unsigned x, y, z, w;
};
struct alignas(16) int4 {
    int x, y, z, w;
};
struct alignas(8) uint2 {
    unsigned x, y;
};
struct alignas(8) int2 {
    int x, y;
};
struct alignas(8) float2 {
    float x, y;
};
struct alignas(16) float4 {
    float x, y, z, w;
};
struct alignas(16) ulonglong2 {
    unsigned long long x, y;
};

namespace cuda_emu {

// Both structs are mirrored in src/kernel.rs.
struct Thread {
    uint3 thread_index, block_index;
    std::uint64_t launch_id;
    bool (*may_access)(const Thread*, std::uint64_t address, std::size_t bytes, bool write);
    int (*constant)(const Thread*, const char* name);
    unsigned (*wait)(const Thread*, bool for_block, bool vote);
};

struct Kernel {
    const char* name;
    std::size_t parameter_bytes;
    void (*run)(const Thread*, const void* parameter);
};

inline thread_local const Thread* current;

inline unsigned wait(bool for_block, bool vote) {
    const Thread* self = current;
    const unsigned votes = self->wait(self, for_block, vote);
    current = self;
    return votes;
}

template <class To, class From>
To same_bits(From from) {
    To to;
    std::memcpy(&to, &from, sizeof to);
    return to;
}

template <class Parameter>
constexpr std::size_t parameter_bytes(void (*)(Parameter)) {
    return sizeof(Parameter);
}

template <class Parameter>
void run(void (*kernel)(Parameter), const Thread* thread, const void* bytes) {
    Parameter parameter;
    std::memcpy(&parameter, bytes, sizeof parameter);
    current = thread;
    kernel(parameter);
}

}  // namespace cuda_emu

// Defines `emulated_<kernel>`, for Emulator::add_kernel. The kernel takes one parameter, by value.
#define CUDA_EMU_KERNEL(kernel)                                 \
    extern "C" const cuda_emu::Kernel emulated_##kernel = {     \
        #kernel, cuda_emu::parameter_bytes(kernel),             \
        [](const cuda_emu::Thread* thread, const void* bytes) { \
            cuda_emu::run(kernel, thread, bytes);               \
        }}

// The value that the first line of the loaded PTX gives to `name`, as in "// A=1 B=-2".
#define CUDA_EMU_CONSTANT(name)                                           \
    [] {                                                                  \
        static thread_local std::uint64_t launch_id;                      \
        static thread_local int value;                                    \
        if (launch_id != cuda_emu::current->launch_id) {                  \
            launch_id = cuda_emu::current->launch_id;                     \
            value = cuda_emu::current->constant(cuda_emu::current, name); \
        }                                                                 \
        return value;                                                     \
    }()

#define __global__
#define __grid_constant__
#define __launch_bounds__(...)
#undef __forceinline__
#define __forceinline__ inline
// A block runs to its end on one host thread before the next block starts.
#define __shared__ static thread_local
#define threadIdx (cuda_emu::current->thread_index)
#define blockIdx (cuda_emu::current->block_index)

inline void __syncthreads() { cuda_emu::wait(true, false); }
inline void __syncwarp() { cuda_emu::wait(false, false); }
inline unsigned __ballot_sync(unsigned, bool vote) { return cuda_emu::wait(false, vote); }

template <class T>
T __ldg(const T* pointer) {
    const auto address = reinterpret_cast<std::uintptr_t>(pointer);
    return cuda_emu::current->may_access(cuda_emu::current, address, sizeof(T), false) ? *pointer
                                                                                       : T{};
}

template <class T>
void __stwb(T* pointer, T value) {
    const auto address = reinterpret_cast<std::uintptr_t>(pointer);
    if (cuda_emu::current->may_access(cuda_emu::current, address, sizeof(T), true))
        *pointer = value;
}

template <class T>
T min(T a, T b) {
    return b < a ? b : a;
}
template <class T>
T max(T a, T b) {
    return a < b ? b : a;
}
#define abs(value) max<int>(value, -(value))

inline int __clz(unsigned value) { return value ? __builtin_clz(value) : 32; }

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
    const std::uint64_t bytes = std::uint64_t(high) << 32 | low;
    unsigned word = 0;
    for (int i = 0; i < 4; i++)
        word |= unsigned(bytes >> 8 * (selector >> 4 * i & 7) & 0xFF) << 8 * i;
    return word;
}

// The product is exact in a double, and this needs no fused instruction of the host.
#define fmaf(a, b, c) float(double(a) * double(b) + double(c))
#define fabsf std::fabs
// As on the GPU, a NaN loses to a number.
inline float fminf_(float a, float b) { return a < b || b != b ? a : b; }
inline float fmaxf_(float a, float b) { return a > b || b != b ? a : b; }
#define fminf fminf_
#define fmaxf fmaxf_
inline float __saturatef(float value) { return fminf(fmaxf(value, 0), 1); }
inline float __fdividef(float a, float b) { return a / b; }
// Adding 1.5 · 2^52 leaves no room for a fraction, so it rounds to nearest, ties to even.
inline int __float2int_rn(float value) {
    if (!(value > -0x1p31f && value < 0x1p31f))
        return value > 0 ? INT32_MAX : value < 0 ? INT32_MIN : 0;
    return int(cuda_emu::same_bits<std::uint64_t>(value + 0x1.8p52));
}
inline float __int_as_float(int bits) { return cuda_emu::same_bits<float>(bits); }
inline float __uint_as_float(unsigned bits) { return cuda_emu::same_bits<float>(bits); }
inline int __float_as_int(float value) { return cuda_emu::same_bits<int>(value); }
