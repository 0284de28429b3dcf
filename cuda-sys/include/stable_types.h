/* Types that keep one shape in Rust on every toolkit, so that code written against one builds against all. */
#pragma once

#include <cuda.h>

/**
 * From CUDA 13.2 on, `id` shares a union with a smaller struct. src/location.rs reaches that one.
 * <div rustbindgen replaces="CUmemLocation_st"></div>
 */
struct stable_CUmemLocation_st {
    CUmemLocationType type;
    int id;
};
