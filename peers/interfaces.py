"""Times whole commands beside their nearest peers, start-up included, and prints one JSON report.

docs/reading-speed.md has the method. It needs 8 GB, and FFmpeg with x264, x265 and zscale.
"""

import argparse
import contextlib
import json
import multiprocessing
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import torch

FFMPEG = ["ffmpeg", "-nostdin", "-v", "error"]
# A command is run again, unless it takes this many seconds.
RUNS, LONG = 2, 3
# Each input's size and frames.
INPUTS = {"tiny": ("320x240", 30), "large": ("2560x1440", 300)}
X264 = "-c:v libx264 -preset veryfast -pix_fmt yuv420p -colorspace bt709"
PQ = "-color_primaries bt2020 -color_trc smpte2084 -colorspace bt2020nc"
# FFmpeg's options for each file that is made from the pattern, or from the one before it.
FILES = {
    "a.mp4": f"-f lavfi -i testsrc2=s={{size}}:r=30,noise=alls=4:allf=t -frames {{frames}} {X264}",
    "a.ts": "-i a.mp4 -c copy",
    "a.y4m": "-i a.mp4",
    "a-%04d.jpg": "-i a.mp4 -q:v 3",
    "logo.png": "-i a.mp4 -frames 1 -vf scale=96:64,format=rgba,colorchannelmixer=aa=0.5",
    "fields.ts": f"-i a.mp4 -vf setfield=tff -flags +ilme+ildct {X264}",
    "hdr.mkv": f"-i a.mp4 -c:v libx265 -preset ultrafast -pix_fmt yuv420p10le {PQ}",
    "prores.mov": "-i a.mp4 -c:v prores",
}
TONE_MAP = (
    "zscale=t=linear,format=gbrpf32le,zscale=p=bt709,tonemap=hable,"
    "zscale=t=bt709:m=bt709:r=tv,format=yuv420p"
)
SMALL = "-s 224x224 -sws_flags bilinear -pix_fmt gbrp -f rawvideo"
NULL = "-f yuv4mpegpipe -"
# The arguments of `cuda-video convert`, and FFmpeg's for the same.
COMMANDS = {
    "H.264 to a tensor": ("a.mp4 out/a.npy --size 224x224 --dtype u8", f"-i a.mp4 {SMALL} out/a"),
    "ProRes to a tensor": (
        "prores.mov out/a.npy --size 224x224 --dtype u8",
        f"-i prores.mov {SMALL} out/a",
    ),
    "A thumbnail a second": (
        "a.mp4 out/%04d.jpg --fps 1 --size 320x-2",
        "-i a.mp4 -vf fps=1,scale=320:-2 -q:v 3 out/%04d.jpg",
    ),
    "H.264 to PNG": ("a.mp4 out/%04d.png", "-i a.mp4 -compression_level 1 out/%04d.png"),
    "H.264 to JPEG": ("a.mp4 out/%04d.jpg", "-i a.mp4 -q:v 3 out/%04d.jpg"),
    "JPEG to Y4M": (
        "a-%04d.jpg - --format yuv420p",
        f"-i a-%04d.jpg -pix_fmt yuv420p {NULL}",
    ),
    "Y4M scaled, Lanczos": (
        "a.y4m - --size 1000x562 --filter lanczos",
        f"-i a.y4m -s 1000x562 -sws_flags lanczos {NULL}",
    ),
    "Deinterlacing": ("fields.ts - --deinterlace=field", f"-i fields.ts -vf yadif=1 {NULL}"),
    "An overlay": (
        "a.mp4 - --overlay logo.png@16,16",
        f"-i a.mp4 -i logo.png -filter_complex overlay=16:16 {NULL}",
    ),
    "Ten frames of a camera": ("{url} - --frames 10", f"-i {{url}} -frames 10 {NULL}"),
    "HDR to SDR": (
        "hdr.mkv - --format yuv420p --primaries bt709 --transfer bt709",
        f"-i hdr.mkv -vf {TONE_MAP} {NULL}",
    ),
}
# Each peer, our code and its own. They run with `torch` imported, and `url` and `shape` set.
PYTHON = {
    "16 frames to PyTorch": (
        "torchcodec",
        "import cuda_video as cv; v = cv.Video('a.mp4');"
        "torch.from_dlpack(v.read(range(0, len(v), len(v) // 16)[:16], width=224, height=224))",
        "from torchcodec.decoders import VideoDecoder; v = VideoDecoder('a.mp4', device='cuda');"
        "shrink(v.get_frames_at(list(range(0, len(v), len(v) // 16)[:16])).data)",
    ),
    "A clip from each of 16 files": (
        "torchcodec",
        "import cuda_video as cv; clips = cv.Clips(8, 2);"
        "loader = cv.Loader(['a.mp4'] * 16, clips, batch_size=4, width=224, height=224);"
        "[torch.from_dlpack(it) for it in loader]",
        "from torchcodec.decoders import VideoDecoder;"
        "videos = (VideoDecoder('a.mp4', device='cuda') for _ in range(16));"
        "[shrink(v[len(v) // 2 - 7 : len(v) // 2 + 8 : 2]) for v in videos]",
    ),
    "Converting an array": (
        "PyTorch",
        "import cuda_video as cv;"
        "torch.from_dlpack(cv.convert(pictures(shape), width=224, height=224))",
        "shrink(pictures(shape))",
    ),
    "A camera's first frame": (
        "OpenCV",
        "import cuda_video as cv; cameras = cv.Cameras(); cameras.add(url); cameras.wait(9);"
        "torch.from_dlpack(cameras.newest(width=224, height=224))",
        "import cv2; frame = cv2.VideoCapture(url).read()[1];"
        "shrink(torch.from_numpy(frame).cuda().permute(2, 0, 1)[None])",
    ),
}
# What both elements are given, and what they make.
ELEMENTS = {
    "NV12 to scaled RGBA": ("", "format=RGBA,width=1000,height=562"),
    "A quarter turn": ("video-direction=90r", "format=NV12"),
}
PIPELINE = (
    "gst-launch-1.0 -q videotestsrc pattern=black num-buffers={frames} "
    "! video/x-raw,format=NV12,width={width},height={height} ! cudaupload ! {element} "
    "! video/x-raw(memory:CUDAMemory),{caps} ! fakesink"
)


# Does something once in the current folder, and gives its seconds.
Timer = Callable[[], float]


def command(words: list[str]) -> Timer:
    def run() -> float:
        start = time.perf_counter()
        subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
        return time.perf_counter() - start

    return run


def shrink(frames: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.interpolate(frames / 255, 224, mode="bilinear", antialias=True)


def pictures(shape: tuple[int, ...]) -> torch.Tensor:
    return torch.zeros(shape, dtype=torch.uint8, device="cuda")


def execute(code: str, names: dict[str, object]) -> float:
    start = time.perf_counter()
    exec(code, globals() | names)
    torch.cuda.synchronize()
    return time.perf_counter() - start


def python(code: str, **names: object) -> Timer:
    """In a new process, which has imported PyTorch and has not started CUDA."""

    def run() -> float:
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
            return process.submit(execute, code, names).result()

    return run


def serve(stream: bytes) -> str:
    """A camera on loopback, which sends each client the whole stream at once. Returns its URL."""
    listener = socket.create_server(("127.0.0.1", 0))

    def answer() -> None:
        while True:
            with listener.accept()[0] as client, contextlib.suppress(OSError):
                client.sendall(stream)

    threading.Thread(target=answer, daemon=True).start()
    return f"tcp://127.0.0.1:{listener.getsockname()[1]}"


def cases(program: str, size: str, frames: int) -> Iterator[tuple[str, str, str, list[Timer]]]:
    """Each one's interface, work and peer, with our timer and the peer's."""
    url, (width, height) = serve(Path("a.ts").read_bytes()), map(int, size.split("x"))
    for work, sides in COMMANDS.items():
        ours, theirs = (it.format(url=url).split() for it in sides)
        timers = [command([program, "convert", *ours]), command([*FFMPEG, *theirs])]
        yield "Program", work, "FFmpeg", timers
    for work, (peer, *codes) in PYTHON.items():
        shape = frames, 3, height, width
        yield "Python", work, peer, [python(it, url=url, shape=shape) for it in codes]
    for work, (properties, caps) in ELEMENTS.items():
        line = partial(PIPELINE.format, frames=frames, width=width, height=height, caps=caps)
        elements = (f"{it} {properties}" for it in ("cudavideoconvertscale", "cudaconvertscale"))
        timers = [command(line(element=it).split()) for it in elements]
        yield "GStreamer", work, "cudaconvertscale", timers


def best_of(timer: Timer) -> float | None:
    """The first run may compile kernels or read from the disk. None if it fails."""
    times: list[float] = []
    while len(times) < RUNS and sum(times) < LONG:
        os.mkdir("out")
        try:
            times.append(timer())
        except Exception as error:
            print(repr(error), getattr(error, "stderr", ""), file=sys.stderr)
            return None
        finally:
            shutil.rmtree("out")
    return round(min(times), 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the inputs are, or are to be made")
    parser.add_argument("--program", default="cuda-video", help="its name, or its whole path")
    parser.add_argument("--inputs-only", action="store_true", help="make them, and time nothing")
    arguments = parser.parse_args()
    rows: dict[str, dict[str, object]] = {}
    root = arguments.folder.resolve()
    for name, (size, frames) in INPUTS.items():
        is_new = not (root / name).exists()
        os.makedirs(root / name, exist_ok=True)
        os.chdir(root / name)
        for file, options in FILES.items() if is_new else ():
            command([*FFMPEG, *options.format(size=size, frames=frames).split(), file])()
        if arguments.inputs_only:
            continue
        for interface, work, peer, timers in cases(arguments.program, size, frames):
            row = rows.setdefault(work, {"interface": interface, "peer": peer})
            row[name] = [best_of(it) for it in timers]
    print(json.dumps(rows, indent=2))


if __name__ == "__main__":
    main()
