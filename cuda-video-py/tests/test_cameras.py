import socket
import subprocess

import pytest

import cuda_video

SIZE = {"width": 8, "height": 6}


def test_the_newest_frame_comes_with_its_source_and_time(clip, device, numbers):
    command = [
        "ffmpeg",
        "-v",
        "error",
        "-i",
        clip,
        *"-c copy -f mpegts -copyts -muxdelay 0 -".split(),
    ]
    stream = subprocess.run(command, check=True, capture_output=True).stdout
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        cuda_video.Cameras(device=device) as cameras,
    ):
        server.settimeout(60)
        source = cameras.add(f"tcp://127.0.0.1:{server.getsockname()[1]}", timeout=60)
        with server.accept()[0] as client:
            assert not cameras.wait(0) and cameras.newest(**SIZE) is None
            client.sendall(stream)
            assert cameras.wait(60)
            batch = cameras.newest(**SIZE)
            # The muxer delays the stream by its two B-frames.
            assert numbers(batch) == [round(batch.timestamps[0] * 25) - 2]
            assert (batch.sources, batch.shape) == ((source,), (1, 3, 6, 8)) and batch.ages[0] > 0
            assert cameras.status()[source].state == "playing"
            assert cameras.remove(source) and cameras.status() == {}
        with pytest.raises(cuda_video.ArgumentError) as refusal:
            cameras.add("rtsp://admin:s3c/ret@camera")
        assert "s3c" not in str(refusal.value)
    with pytest.raises(cuda_video.ArgumentError, match="closed"):
        cameras.wait()
