import mmap

import numpy
import pytest

from cuda_video import ArgumentError, Video, convert

NO_RESERVE = 0x4000
NOISE = numpy.random.default_rng(0).integers(256, size=(2, 5, 6, 8, 3), dtype=numpy.uint8)


def halved(pictures):
    """Channels first, and each two by two pixels averaged."""
    first = numpy.moveaxis(pictures, -1, -3) / 255
    return first.reshape(*first.shape[:-2], 3, 2, 4, 2).mean((-3, -1))


@pytest.mark.parametrize(
    ("arrange", "format"),
    [
        (lambda it: it, None),
        (lambda it: numpy.moveaxis(it, -1, -3), None),
        (lambda it: numpy.moveaxis(it, -1, -3).copy(), None),
        (lambda it: numpy.pad(it, [(0, 0)] * 3 + [(1, 2), (0, 0)])[..., 1:-2, :], None),
        (lambda it: numpy.pad(it, [(0, 0)] * 4 + [(0, 1)]), None),
        (lambda it: it * numpy.uint16(257), None),
        (lambda it: numpy.moveaxis(it / numpy.float32(255), -1, -3).copy(), None),
        (lambda it: it / numpy.float32(255), "rgb"),
        (lambda it: it[..., ::-1].copy(), "bgr"),
        (lambda it: numpy.moveaxis(it[..., ::-1] / numpy.float32(255), -1, -3).copy(), "bgr"),
        (lambda it: numpy.moveaxis(it * numpy.uint16(257), -1, -3).copy(), None),
    ],
)
def test_each_arrangement_gives_the_same_and_keeps_its_leading_axes(device, arrange, format):
    batch = convert(arrange(NOISE), format=format, width=4, filter="area", device=device)
    assert batch.shape == (2, 5, 3, 3, 4)
    assert numpy.asarray(batch) == pytest.approx(halved(NOISE), abs=1e-3)


def test_a_list_may_differ_in_size_and_one_picture_has_no_batch_axis(device):
    picture, size = NOISE[0, 0], {"width": 4, "height": 3, "filter": "area", "device": device}
    both = convert([picture, picture.repeat(2, 0).repeat(2, 1)], **size)
    assert numpy.asarray(both) == pytest.approx(numpy.stack([halved(picture)] * 2), abs=1e-3)
    assert convert(picture, **size).shape == (3, 3, 4)


def test_nv12_follows_its_tags(device):
    # Red in BT.709 and in BT.601, by the standards' equations.
    for matrix, (luma, cb) in {"bt709": (63, 102), "bt601": (81, 90)}.items():
        red = numpy.array([[luma] * 2] * 2 + [[cb, 240]], numpy.uint8)
        batch = convert(red, format="nv12", tags={"matrix": matrix}, layout="nhwc", device=device)
        assert numpy.asarray(batch)[1, 1] == pytest.approx([1, 0, 0], abs=0.005)


def test_a_view_costs_only_its_own_pixels(device):
    # Its span is more than the emulator has, and only a few pages of it are touched.
    whole = numpy.frombuffer(mmap.mmap(-1, 12 << 30, mmap.MAP_PRIVATE | NO_RESERVE), numpy.uint8)
    view = whole.reshape(-1, 1024, 1024, 3)[::4000, :2, :2]
    view[1] = 255
    assert (
        numpy.asarray(convert(view, width=1, device=device)).ravel().tolist() == [0] * 3 + [1] * 3
    )


def test_a_batch_converts_again(clip, device, numbers):
    batch = Video(clip, device=device).read([4, 40], width=20, dtype="float16")
    assert numbers(convert(batch, width=5, device=device)) == [4, 40]


def test_what_cannot_be_read_is_named(device):
    for pictures, keywords, kind, why in [
        (NOISE[..., ::-1], {}, ArgumentError, "runs backwards"),
        (NOISE[:, :, :, ::2], {}, ArgumentError, "make it contiguous"),
        (NOISE / 255, {}, ArgumentError, "float16 or float32: it is float64"),
        (NOISE[:, :, :, ::2, :2], {}, ArgumentError, "RGBA pictures: it is"),
        (NOISE[:0], {}, ArgumentError, "is empty"),
        (NOISE[0, 0, :3].copy(), {}, ArgumentError, "first or last"),
        (NOISE, {"tags": {"gamma": "2.2"}}, ArgumentError, "no tag 'gamma'"),
        (NOISE, {"tags": {"format": "bgr"}}, ArgumentError, "give `format` too"),
        (NOISE, {"format": "rgb48"}, ArgumentError, "holds no RGB48"),
        ([], {}, ArgumentError, "no pictures"),
        ([[1, 2, 3]], {}, TypeError, "DLPack"),
    ]:
        with pytest.raises(kind, match=why):
            convert(pictures, device=device, **keywords)
