"""Other libraries bring their own FFmpeg. Each decodes in one process with us, in either order."""

import importlib.util
import subprocess
import sys

import pytest

# Each gives the mean of frame 30, from 0 to 255.
THEIRS = {
    "av": "list(av.open(clip).decode())[30].to_ndarray(format='rgb24').mean()",
    "cv2": "[it.read()[1] for it in [cv2.VideoCapture(clip)] * 31][30].mean()",
    "torchcodec": "torchcodec.decoders.VideoDecoder(clip)[30].float().mean().item()",
}
OURS = "255 * numpy.asarray(cuda_video.Video(stream, device=device)[30]).mean()"


@pytest.mark.parametrize("library", THEIRS)
@pytest.mark.parametrize("order", [1, -1])
def test_both_give_the_same_frame(clip, device, tmp_path, library, order):
    if not importlib.util.find_spec(library):
        pytest.skip(f"{library} is not installed")
    # Only FFmpeg's libraries read a transport stream for us.
    stream = tmp_path / "clip.ts"
    subprocess.run(["ffmpeg", "-v", "error", "-i", clip, "-c", "copy", stream], check=True)
    lines = [f"import {library}; print({THEIRS[library]})", f"import cuda_video; print({OURS})"]
    start = f"import numpy; clip, stream, device = {str(clip)!r}, {str(stream)!r}, {device!r}"
    command = [sys.executable, "-c", "\n".join([start, *lines[::order], lines[0]])]
    means = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split()
    # Its luma is 120 codes of 219 above black.
    assert list(map(float, means)) == pytest.approx([120 * 255 / 219] * 3, abs=2)
