// As scale.cu, and changes primaries and transfer. It is apart so that the other loads sooner.

#include "scale.cuh"

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS, 5)
    cuda_video_recolour(const __grid_constant__ Scaling scaling) {
    convert_strip<true>(scaling);
}
