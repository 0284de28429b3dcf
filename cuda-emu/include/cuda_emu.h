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
struct alignas(8) int2 {
    int x, y;
};
struct alignas(8) float2 {
    float x, y;
};
struct alignas(16) ulonglong2 {
    unsigned long long x, y;
};

namespace cuda_emu {

// Both structs are mirrored in src/kernel.rs.
struct Thread {
    uint3 thread_index, block_index, block_size, grid_size;
    const int* constants;
    unsigned char* shared;
    std::size_t shared_bytes;
    bool (*may_access)(const Thread*, std::uint64_t address, std::size_t bytes, bool write);
    void (*fault)(const Thread*, const char* what);
    void (*wait)(const Thread*, bool for_block);
};

struct Kernel {
    const char* name;
    std::size_t parameter_bytes, constant_bytes;
    void (*run)(const Thread*, const void* parameter);
};

inline thread_local const Thread* current;

inline void wait(bool for_block) {
    const Thread* self = current;
    self->wait(self, for_block);
    current = self;
}

// The numbers on the first line of the loaded PTX, as in "// 75 -2", which are the words of a T.
template <class T>
const T* constants() {
    return reinterpret_cast<const T*>(current->constants);
}

// Up to 16 bytes of the block's dynamic shared memory, whose addresses start at zero.
inline void* shared(unsigned address, std::size_t bytes) {
    if (address % bytes == 0 && address + bytes <= current->shared_bytes) {
        return current->shared + address;
    }
    current->fault(current, "an access to shared memory is misaligned or out of bounds");
    static thread_local uint4 nowhere;
    return &nowhere;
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

// Defines `emulated_<kernel>`, for Emulator::add_kernel. The kernel takes one parameter, by value,
// and its constants have the type `Constants`.
#define CUDA_EMU_KERNEL(kernel, Constants)                             \
    extern "C" const cuda_emu::Kernel emulated_##kernel = {            \
        #kernel, cuda_emu::parameter_bytes(kernel), sizeof(Constants), \
        [](const cuda_emu::Thread* thread, const void* bytes) {        \
            cuda_emu::run(kernel, thread, bytes);                      \
        }}

#define __global__
#define __grid_constant__
#define __launch_bounds__(...)
#undef __forceinline__
#define __forceinline__ inline
// A block runs to its end on one host thread before the next block starts.
#define __shared__ static thread_local
#define threadIdx (cuda_emu::current->thread_index)
#define blockIdx (cuda_emu::current->block_index)
#define blockDim (cuda_emu::current->block_size)
#define gridDim (cuda_emu::current->grid_size)

inline void __syncthreads() { cuda_emu::wait(true); }
inline void __syncwarp() { cuda_emu::wait(false); }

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

inline unsigned __umulhi(unsigned a, unsigned b) { return std::uint64_t(a) * b >> 32; }

inline int __popc(unsigned bits) { return bits ? 1 + __popc(bits & (bits - 1)) : 0; }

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
inline unsigned __float2uint_rn(float value) { return max(__float2int_rn(value), 0); }
inline float __int_as_float(int bits) { return cuda_emu::same_bits<float>(bits); }
inline float __uint_as_float(unsigned bits) { return cuda_emu::same_bits<float>(bits); }
inline int __float_as_int(float value) { return cuda_emu::same_bits<int>(value); }
