"""Times whole commands beside their nearest peers, start-up included, and prints one JSON report.

docs/reading-speed.md has the method. It needs 8 GB, and FFmpeg with x264, x265 and zscale.
"""

import argparse
import json
import shlex
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

# A command is run again, unless it takes this many seconds.
RUNS, LONG = 2, 3
# Each input's size and frames.
INPUTS = {"tiny": ("320x240", 30), "large": ("2560x1440", 300)}
X264 = "-c:v libx264 -preset veryfast -pix_fmt yuv420p -colorspace bt709"
PQ = "-color_primaries bt2020 -color_trc smpte2084 -colorspace bt2020nc"
# FFmpeg's options for each file that is made from the pattern, or from the one before it.
FILES = {
    "a.mp4": f"-f lavfi -i testsrc2=s={{size}}:r=30,noise=alls=4:allf=t -frames {{frames}} {X264}",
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
    "HDR to SDR": (
        "hdr.mkv - --format yuv420p --primaries bt709 --transfer bt709",
        f"-i hdr.mkv -vf {TONE_MAP} {NULL}",
    ),
}
# Each ends with the same 16 frames in PyTorch.
PYTHON = (
    "import torch, cuda_video; v = cuda_video.Video('a.mp4'); "
    "x = torch.from_dlpack(v.read(range(0, len(v), len(v) // 16)[:16], width=224, height=224))",
    "import torch; from torchcodec.decoders import VideoDecoder; "
    "v = VideoDecoder('a.mp4', device='cuda', seek_mode='approximate'); "
    "x = v.get_frames_at(list(range(0, len(v), len(v) // 16)[:16])).data; "
    "x = torch.nn.functional.interpolate(x / 255, 224, mode='bilinear', antialias=True)",
)
PIPELINE = (
    "gst-launch-1.0 -q videotestsrc pattern=black num-buffers={frames} "
    "! video/x-raw,format=NV12,width={width},height={height} ! cudaupload ! {element} "
    "! video/x-raw(memory:CUDAMemory),format=RGBA,width=1000,height=562 ! fakesink"
)


@dataclass
class Case:
    interface: str
    work: str
    peer: str
    ours: list[str]
    theirs: list[str]


def cases(program: str, ffmpeg: list[str], size: str, frames: int) -> list[Case]:
    found = [
        Case("Program", work, "FFmpeg", [program, "convert", *ours.split()], ffmpeg + its.split())
        for work, (ours, its) in COMMANDS.items()
    ]
    ours, theirs = ([sys.executable, "-c", f"{it}; torch.cuda.synchronize()"] for it in PYTHON)
    found.append(Case("Python", "16 frames to PyTorch", "torchcodec", ours, theirs))
    width, height = size.split("x")
    ours, theirs = (
        PIPELINE.format(frames=frames, width=width, height=height, element=it).split()
        for it in ("cudavideoconvertscale", "cudaconvertscale")
    )
    return [*found, Case("GStreamer", "NV12 to scaled RGBA", "cudaconvertscale", ours, theirs)]


def seconds_of(command: list[str], folder: Path) -> float | None:
    """The best of a few runs, as the first may compile kernels or read from the disk."""
    times = []
    for _ in range(RUNS):
        (folder / "out").mkdir()
        start = time.perf_counter()
        done = subprocess.run(
            command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
        times.append(time.perf_counter() - start)
        shutil.rmtree(folder / "out")
        if done.returncode:
            print(f"{shlex.join(command)} failed: {done.stderr[-500:]!r}", file=sys.stderr)
            return None
        if times[0] > LONG:
            break
    return round(min(times), 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the inputs are, or are to be made")
    parser.add_argument("--program", default="cuda-video", help="the cuda-video to time")
    parser.add_argument("--inputs-only", action="store_true", help="make them, and time nothing")
    arguments = parser.parse_args()
    ffmpeg = ["ffmpeg", "-nostdin", "-v", "error"]
    rows: dict[str, dict[str, object]] = {}
    for name, (size, frames) in INPUTS.items():
        folder = arguments.folder / name
        if not folder.exists():
            folder.mkdir(parents=True)
            for file, options in FILES.items():
                words = options.format(size=size, frames=frames).split()
                subprocess.run([*ffmpeg, *words, file], cwd=folder, check=True, capture_output=True)
        if arguments.inputs_only:
            continue
        for case in cases(arguments.program, ffmpeg, size, frames):
            row = rows.setdefault(case.work, {"interface": case.interface, "peer": case.peer})
            row[name] = [seconds_of(it, folder) for it in (case.ours, case.theirs)]
    print(json.dumps(rows, indent=2))


if __name__ == "__main__":
    main()
