"""Times cuda-video and other libraries from files to a tensor, and prints one JSON report.

The workloads are those of `cuda-video bench --read`. docs/reading-speed.md has the method.
"""

import argparse
import itertools
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import torch

import clips
import readers

SIDE, MOST_FRAMES, SPARSE_FRAMES = 224, 3000, 32
CLIP_FRAMES, CLIP_STRIDE, CLIP_SHIFT = 16, 4, 97
# The sets that are also timed with one thread, with lent cores, and on the CPU.
MAIN_SETS = ["1080p", "720p", "small"]
THREADS = 16
SECONDS = 1.0
# A plain call is slow, so it gets a part of the work, and its time is scaled.
PLAIN_DIVISOR = {"whole-file": 5, "clips": 10}


@dataclass
class Part:
    """What one thread takes at a time."""

    path: Path
    clip: clips.Clip
    indices: Sequence[int]


def workloads(files: list[tuple[Path, clips.Clip]], threads: int) -> dict[str, list[Part]]:
    """None of these libraries spreads one file over the engines, so that is done by hand."""
    if len(files) > 1:
        span = (CLIP_FRAMES - 1) * CLIP_STRIDE
        starts = [n * CLIP_SHIFT % (clip.frames - span) for n, (_, clip) in enumerate(files)]
        indices = [range(start, start + span + 1, CLIP_STRIDE) for start in starts]
        return {"clips": [Part(*file, it) for file, it in zip(files, indices, strict=True)]}
    [(path, clip)] = files
    groups = min(clip.frames, MOST_FRAMES) // clip.group
    cuts = sorted({groups * part // threads * clip.group for part in range(threads + 1)})
    sparse = [it * (clip.frames - 1) // (SPARSE_FRAMES - 1) for it in range(SPARSE_FRAMES)]
    selections: dict[str, list[Sequence[int]]] = {
        "whole-file": [range(start, end) for start, end in zip(cuts, cuts[1:], strict=False)],
        "sparse": [sparse[thread::threads] for thread in range(threads)],
        "first-frame": [[clip.frames // 2 + 30]],
    }
    return {name: [Part(path, clip, it) for it in all_] for name, all_ in selections.items()}


class Crew:
    """Threads that each have a stream and a reader, and take the next part when they are free."""

    def __init__(self, library: str, threads: int) -> None:
        self.pool = ThreadPoolExecutor(threads)
        self.free: SimpleQueue[tuple[torch.cuda.Stream, readers.Reader]] = SimpleQueue()
        for _ in range(threads):
            self.free.put((torch.cuda.Stream(), readers.LIBRARIES[library][2](threads)))

    def fill(self, part: Part, pictures: torch.Tensor) -> None:
        stream, reader = self.free.get()
        try:
            with torch.cuda.stream(stream):
                stream.synchronize()  # It also makes the context current.
                for frames in reader(part.path, part.indices):
                    # On the CPU bytes are the cheapest to scale, and the GPU takes only floats.
                    frames = frames.float() if frames.is_cuda else frames
                    small = torch.nn.functional.interpolate(frames, SIDE, mode="bilinear")
                    torch.div(small.cuda(), 255, out=pictures[: len(small)])
                    pictures = pictures[len(small) :]
        finally:
            self.free.put((stream, reader))

    def time(self, parts: list[Part], tensors: list[torch.Tensor]) -> float:
        start = time.perf_counter()
        list(self.pool.map(self.fill, parts, tensors))
        torch.cuda.synchronize()
        return time.perf_counter() - start


def count_wrong(part: Part, pictures: torch.Tensor) -> int:
    """A picture is wrong if it is more like another frame's thumbnail than like its own."""
    data = bytearray(part.clip.thumbnails(part.path.parent).read_bytes())
    known = torch.frombuffer(data, dtype=torch.uint8).cuda().view(part.clip.period, -1) / 255
    shrunk = torch.nn.functional.adaptive_avg_pool2d(pictures, clips.THUMBNAIL)
    likest = torch.cdist(shrunk.permute(0, 2, 3, 1).flatten(1), known).argmin(1).tolist()
    return sum(
        it != index % part.clip.period for it, index in zip(likest, part.indices, strict=True)
    )


def time_library(library: str, name: str, folder: Path) -> Iterator[tuple[str, str, float, int]]:
    """Gives each workload's name, how it was run, its seconds, and its wrong frames."""
    files = clips.files_of(name, folder)
    has_plain = name in MAIN_SETS and library != "torchcodec-cpu"
    for way, threads in [("threaded", THREADS), ("plain", 1)]:
        crew = Crew(library, threads)
        for workload, parts in workloads(files, threads).items():
            is_alone = workload == "first-frame"
            if (way == "threaded" and is_alone) or (
                way == "plain" and not has_plain and not is_alone
            ):
                continue
            divisor = PLAIN_DIVISOR.get(workload, 1) if way == "plain" else 1
            if len(parts) == 1:
                parts[0].indices = parts[0].indices[: len(parts[0].indices) // divisor]
            parts = parts[: max(1, len(parts) // divisor)]
            tensors = [torch.zeros(len(it.indices), 3, SIDE, SIDE, device="cuda") for it in parts]
            crew.time(parts, tensors)
            times = [crew.time(parts, tensors)]
            while sum(times) < SECONDS:
                times.append(crew.time(parts, tensors))
            wrong = sum(map(count_wrong, parts, tensors))
            yield workload, way, round(divisor * statistics.median(times), 5), wrong


def time_package(name: str, folder: Path) -> Iterator[tuple[str, float, int]]:
    """Gives each workload's name, its seconds through cuda_video, and its wrong frames."""
    import cuda_video

    files = clips.files_of(name, folder)
    seeds = itertools.count()
    size: cuda_video.Conversion = {"width": SIDE, "height": SIDE}

    def read(part: Part) -> Iterator[tuple[Part, torch.Tensor]]:
        yield part, torch.from_dlpack(cuda_video.Video(part.path).read(part.indices, **size))

    def load(_: Part) -> Iterator[tuple[Part, torch.Tensor]]:
        """Its clips start at random, where the others' starts are spread evenly."""
        each = cuda_video.Clips(CLIP_FRAMES, CLIP_STRIDE, random=True)
        paths = [path for path, _ in files]
        for batch in cuda_video.Loader(paths, each, batch_size=32, seed=next(seeds), **size):
            parts = map(lambda id, frames: Part(*files[id], frames), batch.ids, batch.frames)
            yield from zip(parts, torch.from_dlpack(batch), strict=True)

    for workload, parts in workloads(files, 1).items():
        call = load if workload == "clips" else read
        wrong = sum(count_wrong(*result) for result in call(parts[0]))
        # The first half warms up. Each seed gives other work, so clips need more runs.
        times: list[float] = []
        while sum(times) < (6 if workload == "clips" else 2) * SECONDS:
            start = time.perf_counter()
            deque(call(parts[0]), maxlen=0)
            torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
        yield workload, round(statistics.median(times[len(times) // 2 :]), 5), wrong


def output_of(*command: str | Path) -> Any:  # noqa: ANN401
    return json.loads(
        subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=120).stdout
    )


def collect(timer: Callable[..., Iterator[Any]], *arguments: object) -> list[Any]:
    torch.set_num_threads(1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return list(timer(*arguments))


def apart(timer: Callable[..., Iterator[Any]], *arguments: object) -> list[Any]:
    """Runs it in a new process, as the libraries bring different copies of FFmpeg."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(collect, timer, *arguments).result()


def time_set(name: str, folder: Path, program: str) -> dict[str, Any]:
    paths = [path for path, _ in clips.files_of(name, folder)]
    bench = [program, "bench", "--device=0", "--json"]
    report: dict[str, Any] = output_of(*bench, "--read", *paths)
    for workload, seconds, wrong in apart(time_package, name, folder):
        assert not wrong, f"cuda_video gave {wrong} wrong frames in {workload} of {name}"
        report[workload]["seconds_in_python"] = seconds
    if name in MAIN_SETS:
        lent = output_of(*bench, f"--cpu-cores={len(os.sched_getaffinity(0))}", "--read", *paths)
        for workload, times in lent.items():
            report[workload]["seconds_with_cores"] = times["seconds"]
    for library in readers.LIBRARIES:
        if library == "torchcodec-cpu" and name not in MAIN_SETS:
            continue
        try:
            results = apart(time_library, library, name, folder)
        except Exception as error:
            print(f"{library} failed on {name}: {error}", file=sys.stderr)
            for times in report.values():
                times.setdefault("failed", []).append(library)
            continue
        for workload, way, seconds, wrong in results:
            report[workload].setdefault(way, {})[readers.name_of(library)] = seconds
            if wrong:
                report[workload].setdefault("wrong_frames", {})[readers.name_of(library)] = wrong
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the clips are, or are to be made")
    parser.add_argument("sets", nargs="*", help=f"by default all of {', '.join(clips.SETS)}")
    parser.add_argument("--program", default="cuda-video", help="the cuda-video to time")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    sets = {
        it: time_set(it, arguments.folder, arguments.program) for it in arguments.sets or clips.SETS
    }
    print(json.dumps({"gpu": torch.cuda.get_device_name(), "sets": sets}, indent=2))


if __name__ == "__main__":
    main()
