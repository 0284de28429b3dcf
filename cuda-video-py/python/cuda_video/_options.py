"""The arguments that the classes share."""

import os
from collections.abc import Sequence
from typing import BinaryIO, Literal, NamedTuple, TypedDict

from ._errors import ArgumentError

Source = str | os.PathLike[str] | bytes | bytearray | BinaryIO
Device = int | Literal["emulator"]
Damage = Literal["fail", "conceal"]


class Conversion(TypedDict, total=False):
    """The keywords that say what frames become. They apply to the upright frame."""

    width: int
    """With only one side, the other keeps the shape. With neither, it is the size as shown."""
    height: int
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
    """Fills in all but the size."""
    if unknown := given.keys() - Conversion.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    return DEFAULTS | given


def with_size(given: Conversion) -> Conversion:
    """As `with_defaults`, where the frames of several sources go into one batch."""
    if not {"width", "height"} <= given.keys():
        raise TypeError("a batch from several sources needs a width and a height")
    return with_defaults(given)


def ordinal_of(device: Device) -> int | None:
    """A GPU's number, or `None` for the emulator."""
    if device == "emulator":
        return None
    if not isinstance(device, int) or device < 0:
        raise ArgumentError(f"a device is a GPU's number or 'emulator', not {device!r}")
    return device


def named(error: Exception, source: Source, fallback: str) -> Exception:
    """The same error, with the file's path or else `fallback` before its message."""
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else fallback
    return type(error)(f"{name}: {error}")
