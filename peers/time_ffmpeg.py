"""FFmpeg's scale_cuda and yadif_cuda, on frames that are already on the GPU."""

import subprocess
import time
from collections.abc import Iterator

FEW, MANY = 500, 10_500


def name() -> str:
    banner = subprocess.run(["ffmpeg", "-version"], capture_output=True, text=True, check=True)
    return f"FFmpeg {banner.stdout.split()[2]}"


def timed(source: str, cuda_filter: str, size: str = "3840x2160", many: int = MANY) -> float:
    """The start takes seconds and varies, so the time is that between two reports of progress."""
    chain = f"testsrc2=s={size},format={source},trim=end_frame=64,hwupload_cuda,loop=-1:64"
    command = ["ffmpeg", "-nostdin", "-v", "error", "-progress", "-", "-stats_period", "0.05"]
    command += ["-filter_complex", f"{chain},{cuda_filter}", "-frames:v", str(many)]
    with subprocess.Popen([*command, "-f", "null", "-"], stdout=subprocess.PIPE, text=True) as run:
        counts = (int(line[6:]) for line in run.stdout or [] if line.startswith("frame="))
        reports = [(count, time.perf_counter()) for count in counts if FEW < count < many]
    (first, start), (last, end) = reports[0], reports[-1]
    return (end - start) / (last - first)


def times() -> Iterator[tuple[str, float]]:
    yield "p010-nv12", timed("p010le", "scale_cuda=format=nv12")
    yield "half-bilinear", timed("nv12", "scale_cuda=w=1920:h=1080:interp_algo=bilinear")
    yield "half-lanczos", timed("nv12", "scale_cuda=w=1920:h=1080:interp_algo=lanczos")
    yield "deinterlacing", timed("nv12", "yadif_cuda=parity=tff", "1920x1080", 3 * MANY)
