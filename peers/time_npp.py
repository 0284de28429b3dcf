"""NPP, a frame at a time. The calls are replayed from a graph, so that Python costs it nothing."""

import os
from collections.abc import Callable
from ctypes import CDLL, POINTER, Structure, c_float, c_int, c_size_t, c_void_p
from functools import cache

import torch

from method import FRAMES, Times, frames, seconds_a_frame

# From NppiInterpolationMode.
LINEAR, AREA, LANCZOS = 2, 8, 16


class Size(Structure):
    _fields_ = (("width", c_int), ("height", c_int))


class Rect(Structure):
    _fields_ = (("x", c_int), ("y", c_int), ("size", Size))


class StreamContext(Structure):
    _fields_ = (
        ("stream", c_void_p),
        ("device_and_limits", c_int * 4),
        ("shared_memory", c_size_t),
        ("capability_and_flags", c_int * 4),
    )


@cache
def library(part: str) -> CDLL:
    return CDLL(f"{os.environ.get('CUDA_PATH', '/usr/local/cuda')}/lib64/libnpp{part}.so")


def name() -> str:
    get_version = library("c").nppGetLibVersion
    get_version.restype = POINTER(c_int)
    return "NPP {}.{}".format(*get_version()[:2])


def call(part: str, function: str, *arguments: object) -> None:
    gpu = torch.cuda.get_device_properties(0)
    limits = (0, gpu.multi_processor_count, gpu.max_threads_per_multi_processor, 1024)
    non_blocking = 1
    stream = torch.cuda.current_stream().cuda_stream
    context = StreamContext(stream, limits, 48 << 10, (gpu.major, gpu.minor, non_blocking, 0))
    if status := getattr(library(part), f"nppi{function}_Ctx")(*arguments, context):
        raise RuntimeError(f"{function} returned {status}")


def rows(image: torch.Tensor) -> tuple[c_void_p, int]:
    return c_void_p(image.data_ptr()), image.stride(0) * image.element_size()


def addresses(*planes: torch.Tensor) -> object:
    return (c_void_p * len(planes))(*(plane.data_ptr() for plane in planes))


def size_of(image: torch.Tensor) -> Size:
    return Size(image.shape[1], image.shape[0])


def decode(nv12: torch.Tensor, rgb: torch.Tensor) -> None:
    planes = addresses(nv12, nv12[rgb.shape[0] :])
    call("icc", "NV12ToRGB_709CSC_8u_P2C3R", planes, nv12.stride(0), *rows(rgb), size_of(rgb))


def encode(rgb: torch.Tensor, *i420: torch.Tensor) -> None:
    pitches = (c_int * 3)(*(plane.stride(0) for plane in i420))
    call("icc", "RGBToYUV420_8u_C3P3R", *rows(rgb), addresses(*i420), pitches, size_of(rgb))


def resize(source: torch.Tensor, result: torch.Tensor, mode: int) -> None:
    a, b = ((*rows(it), size_of(it), Rect(0, 0, size_of(it))) for it in (source, result))
    call("ig", f"Resize_8u_C{source.shape[2]}R", *a, *b, mode)


def i420_frames(width: int, height: int) -> list[torch.Tensor]:
    return [frames(height // step, width // step, 1) for step in (1, 2, 2)]


def timed(one_frame: Callable[..., None], *batches: torch.Tensor) -> float:
    graph = torch.cuda.CUDAGraph()
    one_frame(*(batch[0] for batch in batches))
    with torch.cuda.graph(graph):
        for images in zip(*batches, strict=True):
            one_frame(*images)
    return seconds_a_frame(graph.replay)


def halved(mode: int) -> float:
    def halve(*planes: torch.Tensor) -> None:
        for source, result in zip(planes[:3], planes[3:], strict=True):
            resize(source, result, mode)

    return timed(halve, *i420_frames(3840, 2160), *i420_frames(1920, 1080))


def to_tensor(mode: int) -> float:
    large, small = frames(1080, 1920, 3)[0], frames(360, 640, 3)[0]
    floats, size = small.float(), size_of(small)

    def convert(nv12: torch.Tensor, planes: torch.Tensor) -> None:
        decode(nv12, large)
        resize(large, small, mode)
        call("idei", "Convert_8u32f_C3R", *rows(small), *rows(floats), size)
        call("ial", "DivC_32f_C3IR", (c_float * 3)(255, 255, 255), *rows(floats), size)
        call("idei", "Copy_32f_C3P3R", *rows(floats), addresses(*planes), rows(planes[0])[1], size)

    return timed(convert, frames(1620, 1920), torch.empty((FRAMES, 3, 360, 640), device="cuda"))


def times() -> Times:
    yield "nv12-rgb", timed(decode, frames(3240, 3840), frames(2160, 3840, 3))
    yield "rgb-nv12", timed(encode, frames(2160, 3840, 3), *i420_frames(3840, 2160))
    yield "half-bilinear", halved(AREA)
    yield "half-lanczos", halved(LANCZOS)
    yield "tensor", to_tensor(AREA)
    yield "tensor-2tap", to_tensor(LINEAR)
