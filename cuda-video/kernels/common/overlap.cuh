// Lets a launch run beside those before it on its stream, where the host asks for that. See
// docs/ordering.md. Every thread of every kernel holds one of these from start to end.
#pragma once

#include "intrinsics.cuh"

class Overlap {
public:
    // The next launch may start once every block of this one has.
    Overlap() {
#ifdef __CUDACC__
        if (is_possible()) asm volatile("griddepcontrol.launch_dependents;");
#endif
    }

    // One thread outlasts the launch before, so that launches still end in their order, and an
    // event after this one stands for them all.
    ~Overlap() {
#ifdef __CUDACC__
        const bool is_first =
            (blockIdx.x | blockIdx.y | blockIdx.z | threadIdx.x | threadIdx.y) == 0;
        if (is_possible() && is_first) asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
    }

private:
    static bool is_possible() { return choices.gpu.architecture >= OVERLAP_ARCHITECTURE; }
};
