"""CV-CUDA, a batch at a time."""

from collections.abc import Iterator
from functools import partial

import cvcuda
import torch

from method import FRAMES, Times, frames, seconds_a_frame

Job = Iterator[partial[object]]


def name() -> str:
    return f"CV-CUDA {cvcuda.__version__}"


def images(width: int, height: int, channels: int) -> cvcuda.Tensor:
    return cvcuda.as_tensor(frames(height, width, channels), "NHWC")


def nv12(width: int, height: int) -> cvcuda.Tensor:
    return images(width, height * 3 // 2, 1)


def to_rgb(channels: int) -> Job:
    code = getattr(cvcuda.ColorConversion, f"YUV2{'RGBA'[:channels]}_NV12")
    yield partial(cvcuda.cvtcolor_into, images(3840, 2160, channels), nv12(3840, 2160), code)


def from_rgb() -> Job:
    how = cvcuda.ColorConversion.RGB2YUV_NV12, cvcuda.ColorSpec.BT709
    yield partial(cvcuda.advcvtcolor_into, nv12(3840, 2160), images(3840, 2160, 3), *how)


def smoothed(result: cvcuda.Tensor, source: cvcuda.Tensor) -> Job:
    linear = cvcuda.Interp.LINEAR
    yield partial(cvcuda.hq_resize_into, result, source, antialias=True, interpolation=linear)


def lanczos(result: cvcuda.Tensor, source: cvcuda.Tensor) -> Job:
    yield partial(cvcuda.pillowresize_into, result, source, cvcuda.Format.U8, cvcuda.Interp.LANCZOS)


def to_tensor(antialias: bool) -> Job:
    rgb, last_filter = images(1920, 1080, 3), cvcuda.Interp.LINEAR
    how = cvcuda.ColorConversion.YUV2RGB_NV12, cvcuda.ColorSpec.BT709
    yield partial(cvcuda.advcvtcolor_into, rgb, nv12(1920, 1080), *how)
    if antialias:
        large, rgb, last_filter = rgb, images(640, 360, 3), cvcuda.Interp.NEAREST
        yield from smoothed(rgb, large)
    tensor = cvcuda.as_tensor(torch.empty((FRAMES, 3, 360, 640), device="cuda"), "NCHW")
    fused = cvcuda.resize_crop_convert_reformat_into
    yield partial(fused, tensor, rgb, (640, 360), last_filter, (0, 0), scale=1 / 255)


def timed(job: Job) -> float:
    with torch.cuda.stream(torch.cuda.Stream()):
        calls, stream = list(job), cvcuda.as_stream(torch.cuda.current_stream())
        return seconds_a_frame(lambda: [call(stream=stream) for call in calls])


def times() -> Times:
    yield "nv12-rgba", timed(to_rgb(4))
    yield "nv12-rgb", timed(to_rgb(3))
    yield "rgb-nv12", timed(from_rgb())
    yield "half-bilinear", timed(smoothed(nv12(1920, 1080), nv12(3840, 2160)))
    yield "half-lanczos", timed(lanczos(nv12(1920, 1080), nv12(3840, 2160)))
    yield "tensor", timed(to_tensor(antialias=True))
    yield "tensor-2tap", timed(to_tensor(antialias=False))
