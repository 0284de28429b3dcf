"""The method of `cuda-video bench`, for libraries that work on PyTorch's memory and streams."""

import statistics
from collections.abc import Callable, Iterator
from itertools import pairwise

import torch

FRAMES = 64
WARM_UP_RUNS = 3
RUNS = 21

# Each case's name, and its seconds for one frame.
Times = Iterator[tuple[str, float]]


def frames(*shape: int) -> torch.Tensor:
    return torch.empty((FRAMES, *shape), dtype=torch.uint8, device="cuda").random_()


def seconds_a_frame(all_frames: Callable[[], object]) -> float:
    """The work goes on the current stream."""
    ends = [torch.cuda.Event(enable_timing=True) for _ in range(WARM_UP_RUNS + RUNS)]
    for end in ends:
        all_frames()
        end.record()
    torch.cuda.synchronize()
    runs = [a.elapsed_time(b) for a, b in pairwise(ends[WARM_UP_RUNS - 1 :])]
    return float(statistics.median(runs)) / 1000 / FRAMES
