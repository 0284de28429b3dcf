import errno
import gc
import io
import pickle
import subprocess

import numpy
import pytest

import cuda_video
from cuda_video import Clips, Loader, Video


def test_the_index_needs_no_device(clip):
    video = Video(clip, device=99)
    assert (len(video), video.duration, video.fps) == (50, 2.0, 25.0)
    assert video.timestamps == pytest.approx([n / 25 for n in range(50)])


def test_each_way_of_asking_gives_the_right_frames(clip, device, numbers):
    video = Video(clip, device=device)
    assert (video.size, video.tags["matrix"]) == ((200, 150), "bt709")
    assert (video[-1].shape, numbers(video[-1]), numbers(video[numpy.int64(3)])) == (
        (3, 150, 200),
        49,
        3,
    )
    assert numbers(video[40:10:-10]) == [40, 30, 20]
    assert numbers(video[numpy.array([13, 2, 13])]) == [13, 2, 13]
    assert numbers(video.read_at([1.0, 0.079], width=8)) == [25, 1]
    many = [n * 7 % 50 for n in range(120)]
    assert numbers(video.read(many, width=4, height=4)) == many


def test_bytes_file_objects_and_pickles_give_the_same(clip, device, numbers):
    with open(clip, "rb") as file:
        assert numbers(Video(file, device=device).read([30], width=8)) == [30]
    for source in (str(clip), clip.read_bytes(), io.BytesIO(clip.read_bytes())):
        video = pickle.loads(pickle.dumps(Video(source, device=device)))
        assert numbers(video.read([30], width=8)) == [30]


@pytest.mark.parametrize(
    "reader_of",
    [Video, lambda file, device: Loader([file], Clips(1), width=8, height=8, device=device)],
)
def test_a_file_object_that_holds_its_own_reader_is_collected(clip, device, reader_of):
    class Upload(io.BytesIO):
        pass

    file = Upload(clip.read_bytes())
    file.reader = reader_of(file, device=device)
    del file
    gc.collect()
    assert not any(type(it) is Upload for it in gc.get_objects())


def test_a_file_object_that_failed_is_collected(clip, device):
    class Failing(io.BytesIO):
        is_broken = False

        def read(self, size):
            if self.is_broken:
                raise ConnectionError("gone")
            return super().read(size)

    file = Failing(clip.read_bytes())
    video, file.is_broken = Video(file, device=device), True
    with pytest.raises(cuda_video.InputError, match="ConnectionError: gone"):
        video.read([30], width=8, height=8)
    del file, video
    gc.collect()
    assert not any(type(it) is Failing for it in gc.get_objects())


@pytest.mark.parametrize("slots", [(), ("__weakref__",)])
def test_a_file_object_lives_as_long_as_what_reads_it(clip, device, numbers, slots):
    class Remote:
        __slots__ = ("read", "seek", "tell", *slots)

        def __init__(self):
            file = io.BytesIO(clip.read_bytes())
            self.read, self.seek, self.tell = file.read, file.seek, file.tell

    video = Video(Remote(), device=device)
    batches = iter(Loader((Remote() for _ in range(9)), Clips(1), width=8, height=8, device=device))
    gc.collect()
    assert numbers(video.read([30], width=8)) == [30]
    assert [batch.ids for batch in batches] == [[index] for index in range(9)]


def test_a_pickle_opens_the_same_file_through_a_link(clip, tmp_path, monkeypatch):
    (tmp_path / "link").symlink_to(clip.parent)
    monkeypatch.chdir(tmp_path)
    pickled = pickle.dumps(Video(f"link/../{clip.parent.name}/{clip.name}"))
    monkeypatch.chdir("/")
    assert len(pickle.loads(pickled)) == 50


def test_the_default_size_is_that_of_the_first_frame_that_is_asked_for(device):
    def stream(size):
        command = f"ffmpeg -v error -f lavfi -i testsrc2=s={size}:d=0.2 -f h264 -"
        return subprocess.run(command.split(), check=True, capture_output=True).stdout

    video = Video(stream("200x150") + stream("240x100"), device=device)
    sizes = [video[index].shape[1:] for index in (7, 2, 5, 4)]
    assert sizes == [(100, 240), (150, 200)] * 2 and video.size == (200, 150)
    assert video.read([7], crop=(230, 0, 10, 20)).shape == (1, 3, 20, 10)


def test_an_input_error_keeps_its_cause():
    class Broken(io.BytesIO):
        def read(self, _):
            raise TimeoutError

    with pytest.raises(cuda_video.InputError) as broken:
        Video(Broken())
    with pytest.raises(FileNotFoundError) as missing:
        Video("missing.mp4")
    assert isinstance(broken.value.__cause__, TimeoutError) and missing.value.errno == errno.ENOENT


def test_the_conversion_has_its_keywords(clip, device):
    video = Video(clip, device=device)
    assert video.read([0], height=30).shape == (1, 3, 30, 40)
    assert video.read([0], crop=(10, 10, 20, 40), width=5).shape == (1, 3, 10, 5)
    boxed = video.read(
        [25],
        width=8,
        height=8,
        fit="contain",
        pad=(1, 2, 3),
        dtype="uint8",
        layout="nhwc",
        order="bgr",
    )
    # 100 codes of 219 are 116 of 255.
    assert numpy.asarray(boxed)[0, [0, 4], 0].tolist() == [[3, 2, 1], [116] * 3]
    normal = video.read(
        [0], width=1, height=1, dtype=numpy.float16, mean=(0.5, 1, 0), std=(0.25, 1, 1)
    )
    assert numpy.asarray(normal).ravel().tolist() == [-2, -1, 0]


@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8"])
@pytest.mark.parametrize("version", [None, (1, 0)])
def test_dlpack_of_either_version_outlives_its_batch(clip, dtype, version):
    batch = Video(clip, device="emulator").read([7, 9], width=3, height=5, dtype=dtype)

    class Producer:
        capsule = batch.__dlpack__(max_version=version)

        def __dlpack__(self, **_):
            return self.capsule

    expected = numpy.asarray(batch)
    del batch
    taken = numpy.from_dlpack(Producer())
    assert taken.dtype == dtype and numpy.array_equal(taken, expected)


def test_errors_have_types_and_name_their_cause(clip, device):
    video = Video(clip, device=device)

    class Broken(io.BytesIO):
        def read(self, _):
            raise RuntimeError("unplugged")

    class Interrupted(io.BytesIO):
        def read(self, _):
            raise KeyboardInterrupt

    for call, kind, why in [
        (lambda: Video("missing.mp4"), FileNotFoundError, "missing.mp4"),
        (lambda: Video(b"not a video"), cuda_video.DataError, "the video: it is not"),
        (lambda: Video(Broken()), cuda_video.InputError, "unplugged"),
        (lambda: Video(clip, device="cpu"), cuda_video.ArgumentError, "'cpu'"),
        (lambda: Video(clip, track=-1), cuda_video.ArgumentError, "track is a whole number"),
        (lambda: Video(clip, damage="skip"), cuda_video.ArgumentError, "'fail' or 'conceal'"),
        (lambda: video.read([0], antialias=0.5), TypeError, "antialias is True or False"),
        (lambda: video[50], IndexError, "no frame 50"),
        (lambda: video.read_at([2.5]), ValueError, "ends at 2.000"),
        (lambda: video.read_at([-1]), ValueError, "-1"),
        (lambda: video.read([]), ValueError, "one or more"),
        (lambda: video[numpy.array([False, True])], ValueError, "no mask"),
        (lambda: video[0, 1], TypeError, "one axis"),
        (lambda: video.read([0], width=-1), ValueError, "width is a whole number"),
        (lambda: video.read([0], crop=(-1, 0, 4, 4)), ValueError, "each part of crop"),
        (lambda: video.read([0], pad=(300, 0, 0)), ValueError, "to 255"),
        (lambda: video.read([0], mean=0.5), ValueError, "mean is 3 numbers"),
        (lambda: Video(Interrupted()), KeyboardInterrupt, None),
        (lambda: video.read([0], fit="fill"), ValueError, "cover"),
        (lambda: video.read([0], widht=8), TypeError, "widht"),
    ]:
        with pytest.raises(kind, match=why):
            call()
