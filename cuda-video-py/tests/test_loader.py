import io
import os
import resource

import numpy
import pytest

import cuda_video
from cuda_video import Clips, Loader

SIZE = {"width": 8, "height": 6}


def test_labels_and_indices_stay_with_their_clips(clip, device, numbers):
    clips = Clips(frames=3, stride=4, random=True)
    loader = Loader(
        [clip] * 5, clips, batch_size=2, labels="abcde", shuffle=True, device=device, **SIZE
    )
    batches = list(loader)
    assert [batch.shape for batch in batches] == [(2, 3, 3, 6, 8)] * 2 + [(1, 3, 3, 6, 8)]
    assert len(loader) == 3 and sorted(id for batch in batches for id in batch.ids) == [
        0,
        1,
        2,
        3,
        4,
    ]
    for batch in batches:
        assert numbers(batch) == batch.frames and (numpy.diff(batch.frames) == 4).all()
        assert batch.labels == ["abcde"[id] for id in batch.ids]


def test_the_seed_and_the_epoch_decide_and_ranks_share_out(clip, device):
    def make(**options):
        clips = Clips(4, random=True)
        return Loader(
            [clip] * 6, clips, shuffle=True, random_crop=(0.5, 1), device=device, **SIZE, **options
        )

    def choices(loader):
        return [(batch.ids, batch.frames) for batch in loader]

    loader = make(seed=1)
    first, second = choices(loader), choices(loader)
    loader.epoch = 1
    assert first != second == choices(loader) and first != choices(make(seed=2))
    assert choices(make(seed=1, rank=1, world_size=3)) == first[1::3]


def test_a_bad_file_is_raised_or_skipped(clip, device, numbers):
    files = [clip, "missing.mp4", b"not a video", clip.read_bytes()]
    with pytest.raises(FileNotFoundError, match="missing.mp4"):
        list(Loader(files, Clips(1), device=device, **SIZE))
    loader = Loader(files, Clips(1), batch_size=4, errors="skip", device=device, **SIZE)
    with pytest.warns(UserWarning, match="skipped (missing.mp4|file 2)"):
        (batch,) = loader
    assert (batch.ids, numbers(batch), list(loader.skipped)) == ([0, 3], [[25], [25]], [1, 2])
    with pytest.warns(UserWarning), pytest.raises(cuda_video.DataError, match="keep in step"):
        list(Loader(files[1:3], Clips(1), errors="skip", drop_last=True, device=device, **SIZE))
    with pytest.raises(cuda_video.ArgumentError, match="crop"):
        list(Loader([clip], Clips(1), errors="skip", crop=(0, 0, 999, 9), device=device, **SIZE))


def test_one_file_object_may_come_many_times(clip, device, numbers):
    files = [io.BytesIO(clip.read_bytes())] * 24
    assert [numbers(batch) for batch in Loader(files, Clips(1), device=device, **SIZE)] == [
        [[25]]
    ] * 24


def test_a_shortage_is_no_fault_of_a_file(clip, device):
    class Starved(io.BytesIO):
        def read(self, _):
            raise MemoryError

    with pytest.raises(MemoryError):
        list(Loader([Starved()], Clips(1), errors="skip", device=device, **SIZE))
    loader = Loader([clip], Clips(1), errors="skip", device=device, **SIZE)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
    try:
        with pytest.raises(OSError, match="Too many open files"):
            list(loader)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_paths_outlast_a_change_of_directory(clip, device, numbers, monkeypatch):
    monkeypatch.chdir(clip.parent)
    loader = Loader([clip.name], Clips(1), device=device, **SIZE)
    os.chdir("/")
    assert [numbers(batch) for batch in loader] == [[[25]]]


@pytest.mark.parametrize(
    ("keywords", "kind", "why"),
    [
        ({"files": {"a.mp4"}}, TypeError, "not a set"),
        ({"labels": {"a.mp4": 5}}, TypeError, "not a dict"),
        ({"clips": Clips(2, stride=-1)}, ValueError, "stride is a whole number"),
        ({"random_flip": 0.5}, TypeError, "random_flip is True or False"),
        ({"random_crop": 0.5}, TypeError, "the least and the greatest"),
    ],
)
def test_a_wrong_argument_is_named(keywords, kind, why):
    with pytest.raises(kind, match=why):
        Loader(**{"files": ["a.mp4"], "clips": Clips(1)} | keywords, **SIZE)
