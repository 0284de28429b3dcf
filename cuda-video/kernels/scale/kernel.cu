// Converts between frames of any two sizes, with any filter, geometry and change of colour.
//
// A warp walks down a run of one strip. Source rows pass through its ring once; each is filtered
// across, then down, and each finished row is recoloured, rounded and stored. docs/kernels.md has
// the diagram.

#include "../abi.h"
using Choices = ScaleChoices;

#include "../common/overlap.cuh"
#include "output.cuh"
#include "resampler.cuh"

// Walks down the run, for one part of the filter.
__forceinline__ void walk(const ScaleJob& job, int index, u32 memory, const Strip& strip,
                          const Run& run, Part part, bool is_last_part, Totals& totals) {
    const Pass& pass = job.passes[index];
    const PassChoices& chosen = choices.passes[index];
    auto source = [&](int grid) {
        return Source{chosen.grids[grid], pass.grids[grid], grid, chosen.slots};
    };
    int newest = 0;
    Resampler luma(source(0), job.src, memory, strip, part, newest);
    Resampler chroma(source(1), job.src, memory, strip, part, newest);
    const Encoder encoder(job, chosen);
    Output output(job.dst, pass, chosen, memory, strip, run);
    NO_UNROLL for (int left = run.count; left > 0; left--) {
        Below below(job, index, strip, run.row(run.count - left));
        Samples row;
        luma.make_row(totals, is_last_part, row);
        chroma.make_row(totals, is_last_part, row);
        if (!is_last_part) continue;
        for (int slot : unrolled(chosen.slots)) {
            Stored pixel;
            encoder.encode(row, below, slot, pixel);
            output.put(slot, pixel);
        }
        output.end_row(left == 1);
    }
}

__forceinline__ int passes() { return 1 + is_subsampled(dst_format()); }

__forceinline__ void scale_strip(const ScaleJob& job, int pass_index, int strip_index) {
    const Pass& pass = job.passes[pass_index];
    const int first_run = blockIdx.y * blockDim.y, warp = warp_index();
    // The grid has room for the job with the most runs.
    if (Run(pass, first_run).count <= 0) return;
    const Strip strip(pass, strip_index);
    const Run run(pass, first_run + warp);
    const u32 memory = shared_start() + pass.warps_at + warp * pass.warp_bytes;

    Tables tables;
    Totals totals;
    for (Part part = {};;) {
        const bool ends_across = part.across == pass.parts_across - 1;
        const bool is_last =
            !choices.in_parts || (ends_across & (part.down == pass.parts_down - 1));
        tables.fill(pass, memory, strip, run, part);
        __syncthreads();
        for (int index : unrolled(passes())) {
            // Seeing them equal, NVRTC would index the choices by the one that is not known yet.
            if (once(index) == pass_index && run.count > 0) {
                walk(job, index, memory, strip, run, part, is_last, totals);
            }
        }
        if (is_last) return;
        part = ends_across ? Part{0, part.down + 1} : Part{part.across + 1, part.down};
        __syncthreads();
    }
}

// Copies the block's job to shared memory, and ends with a barrier.
__forceinline__ void fetch_job(const ScaleParameter& parameter, ScaleJob& job) {
    const JobList list = parameter.list;
    const u32 bytes = list.stride;
    NO_UNROLL for (u32 i = threadIdx.y * WARP + lane(); i < bytes / VECTOR;
                   i += blockDim.y * WARP) {
        // Read as a constant, the parameter would serve one lane at a time.
        const auto own = reinterpret_cast<const uint4*>(opaque(u64(&parameter.job)));
        reinterpret_cast<uint4*>(&job)[i] =
            list.address ? load<uint4>(list.address + blockIdx.z * bytes + i * VECTOR) : own[i];
    }
    __syncthreads();
}

// Along blockIdx.x lie the strips of each pass, and then the bars. So the blocks that read the same
// rows of the source start together, and find them in L2.
extern "C" __global__ void LAUNCH_BOUNDS(WARP* STRIP_WARPS)
    cuda_video_scale(const __grid_constant__ ScaleParameter parameter) {
    const Overlap overlap;
    __shared__ ScaleJob job;
    fetch_job(parameter, job);
    int pass = 0, index = blockIdx.x;
    if (passes() == 2 && index >= job.passes[0].strips) pass = 1, index -= job.passes[0].strips;
    if (index < job.passes[pass].strips) return scale_strip(job, pass, index);
    index -= job.passes[pass].strips;
    for (int each : unrolled(passes()))
        fill_bars(job, job.passes[each], choices.passes[each], index);
}
