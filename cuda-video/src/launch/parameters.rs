//! What a kernel receives for a frame or a tensor: the structs of `kernels/cuda_video.cuh`.

use crate::frame::Storage;
use crate::video::MAX_PLANES;
use crate::{Tensor, TensorLayout, VideoInfo};

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct PlaneParameter {
    data: u64,
    pitch: u32,
    size: [u32; 2],
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct FrameParameter {
    planes: [PlaneParameter; MAX_PLANES],
    size: [u32; 2],
}

impl FrameParameter {
    pub(super) fn new(storage: &Storage, info: VideoInfo) -> Self {
        let mut frame = Self { size: [info.width(), info.height()], ..Self::default() };
        for (index, plane) in storage.planes().enumerate() {
            frame.planes[index] = PlaneParameter {
                data: plane.address,
                pitch: plane.pitch as u32,
                size: info.plane_size(index).into(),
            };
        }
        frame
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct TensorParameter {
    data: u64,
    batch: u32,
    size: [u32; 2],
    /// The elements from one picture, channel, row and column to the next. They fit 32 bits, as a picture is under 2
    /// GiB.
    strides: [u32; 4],
}

impl TensorParameter {
    pub(super) fn new(tensor: &Tensor) -> Self {
        let info = tensor.info();
        let (width, pixels) = (info.width, info.width * info.height);
        Self {
            data: tensor.storage.address(),
            batch: info.batch as u32,
            size: [width, info.height],
            strides: match info.layout {
                TensorLayout::Nchw => [3 * pixels, pixels, width, 1],
                TensorLayout::Nhwc => [3 * pixels, 1, 3 * width, 3],
            },
        }
    }
}
