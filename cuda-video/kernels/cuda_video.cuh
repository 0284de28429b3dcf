// What a user's kernel receives for a frame or a tensor. src/launch/parameters.rs has the same
// structs.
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

// A batch of pictures with three channels each.
struct Tensor {
    void* data;
    int batch, width, height;
    int picture_stride, channel_stride, row_stride, column_stride;  // in elements

    // One number, in NCHW and NHWC alike. T is the tensor's data type: float, unsigned char, or a
    // type of two bytes for f16. Channels count in the order in which they are stored.
    template <class T>
    __device__ T& at(int picture, int channel, int y, int x) const {
        const int within = channel * channel_stride + y * row_stride + x * column_stride;
        return static_cast<T*>(data)[static_cast<long long>(picture) * picture_stride + within];
    }
};

}  // namespace cuda_video
