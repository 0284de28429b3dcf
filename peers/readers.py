"""How each other library fetches frames. Each thread has a reader of its own."""

import ctypes
import os
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from itertools import batched
from pathlib import Path
from typing import Any

import torch

# So many frames are fetched at a time. On the CPU, fewer stay in its cache.
GPU_BATCH, CPU_BATCH = 20, 4

# Gives batches of bytes in NCHW. It runs with its thread's stream current.
Reader = Callable[[Path, Sequence[int]], Iterator[torch.Tensor]]


def is_consecutive(indices: Sequence[int]) -> bool:
    return len(indices) > GPU_BATCH and list(indices) == list(range(indices[0], indices[-1] + 1))


def torchcodec(threads: int, device: str = "cuda") -> Reader:
    from torchcodec import decoders

    decoders.set_nvdec_cache_capacity(64)
    on_gpu = device == "cuda"
    cores = 1 if on_gpu else max(1, len(os.sched_getaffinity(0)) // threads)

    def read(path: Path, indices: Sequence[int]) -> Iterator[torch.Tensor]:
        # Its default, "exact", would first scan the whole file.
        video = decoders.VideoDecoder(
            path, device=device, seek_mode="approximate", num_ffmpeg_threads=cores
        )
        for some in batched(indices, GPU_BATCH if on_gpu else CPU_BATCH):
            yield video.get_frames_at(list(some)).data

    return read


def torchcodec_on_cpu(threads: int) -> Reader:
    return torchcodec(threads, "cpu")


class PyNv:
    """PyNvVideoCodec, whose decoder is kept from file to file."""

    def __init__(self, _threads: int) -> None:
        self.decoder: Any = None

    def __call__(self, path: Path, indices: Sequence[int]) -> Iterator[torch.Tensor]:
        import PyNvVideoCodec

        if self.decoder is None:
            context = ctypes.c_void_p()
            ctypes.CDLL("libcuda.so.1").cuCtxGetCurrent(ctypes.byref(context))
            decoder = self.decoder = PyNvVideoCodec.SimpleDecoder(
                str(path),
                cuda_context=context.value,
                cuda_stream=torch.cuda.current_stream().cuda_stream,
                output_color_type=PyNvVideoCodec.OutputColorType.RGBP,
            )
        else:
            decoder = self.decoder
            decoder.reconfigure_decoder(str(path))
        if is_consecutive(indices):
            decoder.seek_to_index(indices[0])
            batches = (decoder.get_batch_frames(len(it)) for it in batched(indices, GPU_BATCH))
        else:
            batches = (decoder.get_batch_frames_by_index(list(it)) for it in [indices])
        for frames in batches:
            yield torch.stack([torch.from_dlpack(frame) for frame in frames])


# Each one's package, what its name ends in, and how a reader is made for one of so many threads.
LIBRARIES: dict[str, tuple[str, str, Callable[[int], Reader]]] = {
    "pynv": ("PyNvVideoCodec", "", PyNv),
    "torchcodec": ("torchcodec", "", torchcodec),
    "torchcodec-cpu": ("torchcodec", " on the CPU", torchcodec_on_cpu),
}


def name_of(library: str) -> str:
    package, ending, _ = LIBRARIES[library]
    return f"{package} {version(package).partition('+')[0]}{ending}"
