// A block's dynamic shared memory, by 32-bit addresses, and copies into it from global memory.
#pragma once

#include "intrinsics.cuh"

#ifdef __CUDACC__

extern __shared__ __align__(LINE)
u8 dynamic_shared[];

__forceinline__ u32 shared_start() { return __cvta_generic_to_shared(dynamic_shared); }

// These are volatile only to NVRTC. The driver's compiler still merges and drops them.
__forceinline__ u32 load_shared(u32 address) {
    u32 word;
    asm volatile("ld.shared.u32 %0, [%1];" : "=r"(word) : "r"(address));
    return word;
}

__forceinline__ float2 load_shared_pair(u32 address) {
    float2 pair;
    asm volatile("ld.shared.v2.f32 {%0, %1}, [%2];" : "=f"(pair.x), "=f"(pair.y) : "r"(address));
    return pair;
}

// Loads 1, 2 or 4 bytes.
__forceinline__ u32 load_shared(u32 address, int bytes) {
    u32 value;
    if (bytes == 1) asm volatile("ld.shared.u8 %0, [%1];" : "=r"(value) : "r"(address));
    else if (bytes == 2) asm volatile("ld.shared.u16 %0, [%1];" : "=r"(value) : "r"(address));
    else value = load_shared(address);
    return value;
}

__forceinline__ void store_shared(u32 address, u32 value, int bytes = 4) {
    if (bytes == 1) asm volatile("st.shared.u8 [%0], %1;" ::"r"(address), "r"(value));
    else if (bytes == 2) asm volatile("st.shared.u16 [%0], %1;" ::"r"(address), "r"(value));
    else asm volatile("st.shared.u32 [%0], %1;" ::"r"(address), "r"(value));
}

__forceinline__ void store_shared(u32 address, uint4 value) {
    asm volatile("st.shared.v4.u32 [%0], {%1, %2, %3, %4};" ::"r"(address), "r"(value.x),
                 "r"(value.y), "r"(value.z), "r"(value.w));
}

__forceinline__ void copy_async(u32 to, u64 from) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from));
}

__forceinline__ void commit_async() { asm volatile("cp.async.commit_group;"); }

template <int PENDING>
__forceinline__ void wait_async() {
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING));
}

#else

inline u32 shared_start() { return 0; }

inline u32 load_shared(u32 address, int bytes = 4) {
    u32 value = 0;
    std::memcpy(&value, cuda_emu::shared(address, bytes), bytes);
    return value;
}

inline float2 load_shared_pair(u32 address) {
    return *static_cast<float2*>(cuda_emu::shared(address, sizeof(float2)));
}

inline void store_shared(u32 address, u32 value, int bytes = 4) {
    std::memcpy(cuda_emu::shared(address, bytes), &value, bytes);
}

inline void store_shared(u32 address, uint4 value) {
    *static_cast<uint4*>(cuda_emu::shared(address, sizeof value)) = value;
}

#endif

__forceinline__ void store_shared(u32 address, float value) {
    store_shared(address, u32(__float_as_int(value)));
}

// Starts to copy a VECTOR between aligned addresses.
__forceinline__ void start_copy(u32 to, u64 from) {
#ifdef __CUDACC__
    if (choices.gpu.architecture >= ASYNC_COPY_ARCHITECTURE) return copy_async(to, from);
#endif
    store_shared(to, load<uint4>(from));
}

// Makes a group of the thread's copies since the last group.
__forceinline__ void group_copies() {
#ifdef __CUDACC__
    if (choices.gpu.architecture >= ASYNC_COPY_ARCHITECTURE) commit_async();
#endif
}

// Waits for all the thread's groups of copies, or with `but_newest` for all but one.
__forceinline__ void finish_copies([[maybe_unused]] bool but_newest) {
#ifdef __CUDACC__
    if (choices.gpu.architecture < ASYNC_COPY_ARCHITECTURE) return;
    if (but_newest) wait_async<1>();
    else wait_async<0>();
#endif
}
