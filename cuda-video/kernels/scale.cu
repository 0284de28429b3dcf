// Converts with tabulated filters.

#include "scale.cuh"

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS, 5)
    cuda_video_scale(const __grid_constant__ Scaling scaling) {
    convert_strip<false>(scaling);
}
