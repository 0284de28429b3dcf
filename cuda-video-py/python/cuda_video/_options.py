"""The arguments that the classes share."""

import operator
import os
from collections.abc import Sequence, Sized
from numbers import Integral
from typing import Any, BinaryIO, Literal, NamedTuple, TypedDict, cast

from ._errors import ArgumentError

Source = str | os.PathLike[str] | bytes | bytearray | BinaryIO
Device = int | Literal["emulator"]
Damage = Literal["fail", "conceal"]

LARGEST_SIDE = 32_768


class Conversion(TypedDict, total=False):
    """The keywords that say what frames become. They apply to the upright frame."""

    width: int | None
    """With only one side, the other keeps the shape. With neither, it is the size as shown."""
    height: int | None
    crop: Sequence[int] | None
    """The x, y, width and height of the part to take."""
    fit: Literal["stretch", "contain", "cover"]
    """For a size of another shape. It is stretched by default."""
    pad: Sequence[int]
    """The red, green and blue of the bars of `contain`, from 0 to 255. Black by default."""
    filter: Literal["bilinear", "bicubic", "lanczos", "area", "nearest"]
    antialias: bool
    """On by default."""
    dtype: Literal["float32", "float16", "uint8"]
    """Floats run from 0 to 1, and `float32` is the default."""
    layout: Literal["nchw", "nhwc"]
    order: Literal["rgb", "bgr"]
    mean: Sequence[float]
    """Taken off a float's red, green and blue, which are then divided by `std`."""
    std: Sequence[float]


DEFAULTS: Conversion = {
    "width": None,
    "height": None,
    "crop": None,
    "fit": "stretch",
    "pad": (0, 0, 0),
    "filter": "bilinear",
    "antialias": True,
    "dtype": "float32",
    "layout": "nchw",
    "order": "rgb",
    "mean": (0.0, 0.0, 0.0),
    "std": (1.0, 1.0, 1.0),
}


class Opening(NamedTuple):
    """How a file is opened."""

    track: int | None
    damage: Damage


def with_defaults(given: Conversion) -> Conversion:
    """Checks the keywords, and fills in those that were not given."""
    if unknown := given.keys() - Conversion.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    stated = {name: value for name, value in given.items() if value is not None}
    whole: dict[str, Any] = {**DEFAULTS, **stated}
    for name in stated.keys() & {"width", "height"}:
        require_count(name, whole[name], 1, LARGEST_SIDE)
    for name, count in (("crop", 4), ("pad", 3), ("mean", 3), ("std", 3)):
        if (numbers := whole[name]) is not None:
            if not isinstance(numbers, Sized) or len(numbers) != count:
                raise ArgumentError(f"{name} is {count} numbers, not {numbers!r}")
            whole[name] = tuple(whole[name])
    for name, most in (("crop", LARGEST_SIDE), ("pad", 255)):
        for number in whole[name] or ():
            require_count(f"each part of {name}", number, 0, most)
    whole["antialias"] = flag("antialias", whole["antialias"])
    # NumPy's and PyTorch's types stand for their names.
    whole["dtype"] = getattr(whole["dtype"], "__name__", str(whole["dtype"])).removeprefix("torch.")
    return cast(Conversion, whole)


def require_count(name: str, value: object, least: int, most: int = 2**64 - 1) -> None:
    """Fails unless `value` is a whole number in that range."""
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise ArgumentError(f"{name} is a whole number from {least} to {most}, not {value!r}")


def flag(name: str, value: object) -> bool:
    """Fails unless `value` is true or false. So a probability is not taken for a switch."""
    if value not in (True, False):
        raise TypeError(f"{name} is True or False, not {value!r}")
    return bool(value)


def ordinal_of(device: Device) -> int | None:
    """A GPU's number, or `None` for the emulator."""
    if device == "emulator":
        return None
    if not isinstance(device, Integral) or device < 0:
        raise ArgumentError(f"a device is a GPU's number or 'emulator', not {device!r}")
    return operator.index(device)


def name_source(error: Exception, source: Source, fallback: str) -> None:
    """Puts the file's path, or else `fallback`, before the error's message."""
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else fallback
    error.args = (f"{name}: {error}",)
