"""PyTorch, JAX and CuPy on a real GPU. Each delays its stream, so that a missing wait shows."""

import gc
import os

import numpy
import pytest

from cuda_video import Video, convert

pytestmark = pytest.mark.skipif(
    os.environ.get("CUDA_VIDEO_TEST_DEVICE") != "gpu", reason="needs a GPU and the three libraries"
)
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

# About 200 ms of the GPU's cycles.
DELAY = 400_000_000
SIZE = {"width": 64, "height": 48}


def overwrite_spare_batches(video):
    for _ in range(4):
        numpy.asarray(video.read([49, 49], **SIZE))


def test_all_three_read_the_same_memory(clip, numbers):
    import cupy
    import jax.dlpack
    import torch

    batch = Video(clip).read([3, 30], **SIZE)
    arrays = torch.from_dlpack(batch), jax.dlpack.from_dlpack(batch), cupy.from_dlpack(batch)
    assert arrays[0].data_ptr() == arrays[1].unsafe_buffer_pointer() == arrays[2].data.ptr
    assert numbers(arrays[0].cpu()) == numbers(arrays[1]) == numbers(arrays[2].get()) == [3, 30]


@pytest.mark.parametrize("delay", [0, DELAY])
def test_nothing_waits_between_pytorchs_pictures_and_its_model(delay):
    """The run with no delay compiles the kernels, which would outlast the delay."""
    import torch

    camera, model = torch.cuda.Stream(), torch.cuda.Stream()
    noise = torch.randint(256, (4, 720, 1280, 3), dtype=torch.uint8, device="cuda")
    pictures, seen = torch.zeros_like(noise), torch.zeros((4, 3, 224, 224), device="cuda")
    blank = torch.zeros_like(noise)
    torch.cuda.synchronize()
    with torch.cuda.stream(camera):
        torch.cuda._sleep(delay)
        pictures.copy_(noise)
        batch = convert(pictures, width=224, height=224)
        pictures.zero_()
    with torch.cuda.stream(model):
        theirs = torch.from_dlpack(batch)
        early = theirs.clone()
        torch.cuda._sleep(2 * delay)
        seen.copy_(theirs)
    del batch, theirs
    assert not (delay and camera.query()), "the CPU waited for the GPU"
    for _ in range(4):
        convert(blank, width=224, height=224)
    torch.cuda.synchronize()

    expected = torch.nn.functional.interpolate(
        noise.permute(0, 3, 1, 2) / 255, (224, 224), mode="bilinear", antialias=True
    )
    for result in early, seen:
        torch.testing.assert_close(result, expected, rtol=0, atol=1 / 4096)


def test_a_read_on_a_stream_that_was_never_named_comes_before_reuse(clip, numbers):
    import torch

    video, side = Video(clip), torch.cuda.Stream()
    overwrite_spare_batches(video)
    theirs = torch.from_dlpack(video.read([3, 30], **SIZE))
    seen = torch.zeros_like(theirs)
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        torch.cuda._sleep(DELAY)
        seen.copy_(theirs)
    del theirs
    overwrite_spare_batches(video)
    side.synchronize()
    assert numbers(seen.cpu()) == [3, 30]


def test_a_download_and_a_second_consumer_see_a_write_in_place(clip, numbers):
    import torch

    batch = Video(clip).read([3, 10], **SIZE)
    assert numbers(batch) == [3, 10]
    theirs = torch.from_dlpack(batch)
    torch.cuda._sleep(DELAY)
    theirs.mul_(2)
    assert numbers(batch) == [6, 20]
    convert(batch, width=8)
    torch.cuda._sleep(DELAY)
    theirs.mul_(2)
    assert numbers(convert(batch, width=8)) == [12, 40]


def test_cupys_array_outlives_its_stream(clip, numbers):
    import cupy

    video = Video(clip)
    with cupy.cuda.Stream(non_blocking=True):
        theirs = cupy.from_dlpack(video.read([3, 30], **SIZE))
        copy = theirs.copy()
    gc.collect()
    del theirs
    overwrite_spare_batches(video)
    assert numbers(copy.get()) == numbers(convert(copy, width=8)) == [3, 30]


def test_jax_may_let_go_before_it_has_read(clip, numbers):
    import jax.dlpack

    @jax.jit
    def late_copy(array, ballast):
        ballast = jax.lax.fori_loop(0, 100, lambda _, it: it @ it, ballast)
        return array + ballast[0, 0]

    video, ballast = Video(clip), jax.numpy.zeros((8192, 8192))
    for _ in range(2):
        copy = late_copy(jax.dlpack.from_dlpack(video.read([3, 30], **SIZE)), ballast)
        overwrite_spare_batches(video)
        assert numbers(copy) == numbers(convert(copy, width=8)) == [3, 30]


def test_a_loaded_model_can_be_captured_in_a_graph(clip, numbers):
    import torch

    from cuda_video import Clips, Loader

    graph, static = None, torch.zeros((2, 1, 3, 48, 64), device="cuda")
    for batch in Loader([clip] * 40, Clips(1, random=True), batch_size=2, **SIZE):
        static.copy_(torch.from_dlpack(batch))
        if graph is None:
            with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
                result = static.clone()
        graph.replay()
        assert numbers(result.cpu()) == batch.frames
