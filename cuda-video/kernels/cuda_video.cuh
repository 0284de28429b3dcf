// What a user's kernel receives for a frame. src/launch/arguments.rs has the same structs.
#pragma once

namespace cuda_video {

struct Plane {
    unsigned char* data;
    int pitch;          // bytes from one row to the next
    int width, height;  // in samples of one component; YUY2 and its kin count pairs of pixels

    // Row y, as elements of T: uchar4 for RGBA, uchar2 for the chroma of NV12.
    template <class T>
    __device__ T* row(int y) const {
        return reinterpret_cast<T*>(data + static_cast<long long>(y) * pitch);
    }
};

struct Frame {
    Plane planes[4];  // those that the format lacks are zero
    int width, height;
};

}  // namespace cuda_video
