"""The files of the reading benchmark. Run by itself, it makes them in a folder.

Each repeats a few encoded seconds, so an hour of video takes seconds to make.
"""

import argparse
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

RATE = 30
FILES = 200
THUMBNAIL = 56
BT709 = "-colorspace bt709 -color_primaries bt709 -color_trc bt709 -color_range tv"


def x264(group: int) -> str:
    """With three B-frames to each P-frame."""
    structure = f"keyint={group}:min-keyint={group}:scenecut=0:bframes=3:b-adapt=0"
    return f"-c:v libx264 -preset veryfast -x264-params {structure}"


@dataclass(frozen=True)
class Clip:
    name: str
    size: str
    kilobits: int
    frames: int
    encoder: str = x264(60)
    period: int = 60  # the frames that are repeated
    group: int = 60  # from a key frame to one at which work can be cut

    def thumbnails(self, folder: Path) -> Path:
        """RGB bytes of one period, by which a frame can be told from the others."""
        return folder / f"{self.name}.rgb"

    def make(self, folder: Path) -> Path:
        seed, whole = folder / f"seed-{self.name}", folder / self.name
        if not seed.exists():
            source = f"testsrc2=s={self.size}:r={RATE},noise=alls=6:allf=t"
            rate = " ".join(f"-{it} {self.kilobits}k" for it in ("b:v", "maxrate", "bufsize"))
            options = f"-frames:v {self.period} -pix_fmt yuv420p {BT709} {rate} {self.encoder}"
            ffmpeg("-f", "lavfi", "-i", source, *options.split(), seed)
        if not whole.exists():
            shrink = f"format=rgb24,scale={THUMBNAIL}:{THUMBNAIL}:flags=area"
            ffmpeg("-i", seed, "-vf", shrink, "-f", "rawvideo", self.thumbnails(folder))
            repeats = str(self.frames // self.period - 1)
            ffmpeg("-stream_loop", repeats, "-i", seed, "-c", "copy", whole)
        return whole


def ffmpeg(*arguments: str | Path) -> None:
    """The last argument is the output, which appears only once it is whole."""
    output = Path(arguments[-1])
    partial = output.with_name(f"partial-{output.name}")
    words = [f"file:{it}" if isinstance(it, Path) else it for it in [*arguments[:-1], partial]]
    subprocess.run(["ffmpeg", "-nostdin", "-y", "-v", "error", *words], check=True)
    partial.replace(output)


X265 = "-c:v libx265 -preset fast -x265-params log-level=error:keyint=60"
VP9 = "-c:v libvpx-vp9 -g 60 -deadline realtime -cpu-used 8"
HD = Clip("720p.mp4", "1280x720", 2000, 300, period=300)
SMALL = Clip("small.mp4", "340x256", 400, 300, period=300)
SIZES = {"640x360": 700, "1920x1080": 4000, "720x1280": 2000}

# A set of one clip is one file. Any other is so many files, which take its clips in turn.
SETS = {
    "1080p": [Clip("1080p.mp4", "1920x1080", 4000, 3000, period=300)],
    "720p": [HD, HD],
    "small": [SMALL, SMALL],
    "hevc": [Clip("hevc.mp4", "1920x1080", 3000, 1800, X265, 120, 120)],
    "vp9": [Clip("vp9.webm", "1920x1080", 3000, 1800, VP9)],
    "4k": [Clip("4k.mp4", "3840x2160", 12000, 900)],
    "groups-of-2": [Clip("groups-of-2.mp4", "1920x1080", 8000, 1800, x264(2))],
    "groups-of-250": [Clip("groups-of-250.mp4", "1280x720", 2000, 3000, x264(250), 250, 250)],
    "hour": [Clip("hour.mp4", "640x360", 700, 3600 * RATE)],
    "mixed": [SMALL, HD, *(Clip(f"{it}.mp4", it, rate, 300) for it, rate in SIZES.items())],
}


def files_of(name: str, folder: Path) -> list[tuple[Path, Clip]]:
    """Makes what is missing."""
    clips = SETS[name]
    made = [(clip.make(folder), clip) for clip in clips]
    if len(made) == 1:
        return made
    files = []
    for number in range(FILES):
        original, clip = made[number % len(made)]
        copy = folder / f"{name}-{number}{original.suffix}"
        if not copy.exists():
            shutil.copyfile(original, copy)
        files.append((copy, clip))
    return files


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    target = parser.parse_args().folder
    target.mkdir(parents=True, exist_ok=True)
    for each in SETS:
        files_of(each, target)
