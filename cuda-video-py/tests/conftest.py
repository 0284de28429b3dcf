"""The tests run on the emulator, or on GPU 0 with CUDA_VIDEO_TEST_DEVICE=gpu."""

import os
import subprocess

import numpy
import pytest


@pytest.fixture(scope="session")
def device():
    return 0 if os.environ.get("CUDA_VIDEO_TEST_DEVICE") == "gpu" else "emulator"


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """50 frames of 200x150 at 25 a second, with B-frames. Frame n is a grey of luma 16 + 4n."""
    path = tmp_path_factory.mktemp("clips") / "ramp.mp4"
    scene = "nullsrc=s=200x150:d=2,geq=16+4*N:128:128,format=yuv420p"
    encoding = "-c:v libx264 -qp 4 -g 12 -bf 2 -sc_threshold 0 -colorspace bt709".split()
    subprocess.run(
        ["ffmpeg", "-v", "error", "-f", "lavfi", "-i", scene, *encoding, path], check=True
    )
    return path


@pytest.fixture(scope="session")
def numbers():
    """Finds which frames of that clip a batch holds, by BT.709's range of 219 codes."""
    return lambda batch: (numpy.asarray(batch).mean((-3, -2, -1)) * 219 / 4).round().tolist()
