"""Times the decoding of a file by `cuda-video bench --decode` and by FFmpeg's NVDEC path."""

import argparse
import json
import subprocess
import threading
import time

SECONDS = 3


class Stream:
    """An FFmpeg that decodes the file over and over, and leaves the frames on the GPU."""

    def __init__(self, path: str) -> None:
        command = ["ffmpeg", "-nostdin", "-v", "error", "-progress", "-", "-stats_period", "0.05"]
        command += ["-hwaccel", "cuda", "-hwaccel_output_format", "cuda", "-stream_loop", "-1"]
        command += ["-i", f"file:{path}", "-an", "-f", "null", "-"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.latest = (0, 0.0)
        threading.Thread(target=self.follow, daemon=True).start()

    def follow(self) -> None:
        for line in self.process.stdout or []:
            if line.startswith("frame="):
                self.latest = (int(line[6:]), time.perf_counter())

    def has_started(self) -> bool:
        if self.process.poll() is not None:
            raise SystemExit("FFmpeg could not decode the file")
        return self.latest[0] > 1


def ffmpeg_rate(path: str, count: int) -> float:
    """All the streams' frames a second, once the last has started."""
    streams = [Stream(path) for _ in range(count)]
    try:
        while not all(stream.has_started() for stream in streams):
            time.sleep(0.05)
        before = [stream.latest for stream in streams]
        time.sleep(SECONDS)
        spans = zip(before, (stream.latest for stream in streams), strict=True)
        return sum((last - first) / (end - start) for (first, start), (last, end) in spans)
    finally:
        for stream in streams:
            stream.process.kill()
            stream.process.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--program", default="cuda-video")
    options = parser.parse_args()
    bench = [options.program, "bench", "--device=0", "--json", f"--decode={options.file}"]
    ours = json.loads(subprocess.check_output(bench))["frames_per_second"]
    for count, rate in ours.items():
        theirs = ffmpeg_rate(options.file, int(count))
        print(f"{count} at once: {rate:.0f} frames/s, and FFmpeg {theirs:.0f}")


if __name__ == "__main__":
    main()
