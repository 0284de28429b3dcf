"""One file, and any of its frames."""

import operator
import os
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, SupportsIndex

from . import _native
from ._batch import Batch
from ._errors import ArgumentError, Error
from ._options import (
    Conversion,
    Damage,
    Device,
    Opening,
    Source,
    name_source,
    ordinal_of,
    require_count,
    with_defaults,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Video:
    """A video and its index. Frame `i` is exactly the one that comes after `i` others.

    `source` is a path, bytes, or a binary file object that can seek. Opening needs no GPU.
    Nothing else may use a file object meanwhile.
    `track` counts the video tracks from 0; by default it is the one that a player would take.
    A damaged frame is a `DataError`, or with `damage="conceal"` the decoder's guess.

    Threads can share it. It pickles as its path or its bytes.
    """

    def __init__(
        self,
        source: Source,
        *,
        device: Device = 0,
        track: int | None = None,
        damage: Damage = "fail",
    ) -> None:
        self._ordinal = ordinal_of(device)
        if track is not None:
            require_count("track", track, 0)
        kept = Path(source).absolute() if isinstance(source, str | os.PathLike) else source
        # This also keeps a file object alive, as the native video refers to it weakly.
        self._reopen = partial(Video, kept, device=device, track=track, damage=damage)
        try:
            self._native = _native.Video(source, Opening(track, damage))
        except Error as error:
            name_source(error, source, "the video")
            raise

    def __reduce__(self) -> tuple[Callable[[], "Video"], tuple[()]]:
        return self._reopen, ()

    def __len__(self) -> int:
        return len(self._native)

    def __repr__(self) -> str:
        return f"Video({len(self)} frames at {self.fps:.5g} a second)"

    @property
    def duration(self) -> float:
        """The seconds from its first frame to the end of its last."""
        return self._native.duration()

    @property
    def fps(self) -> float:
        """Frames a second: a usual rate if every frame's time fits it, and otherwise the mean."""
        return self._native.fps()

    @cached_property
    def timestamps(self) -> tuple[float, ...]:
        """When each frame is shown, in seconds. They start at zero and never fall."""
        return tuple(self._native.timestamps())

    @property
    def size(self) -> tuple[int, int]:
        """The width and height of the upright first frame, which is decoded for this."""
        return self._description[:2]

    @property
    def pixel_aspect(self) -> float:
        """The width of that frame's pixels over their height."""
        return self._description[2]

    @property
    def tags(self) -> dict[str, str]:
        """That frame's `format`, and what the file says of its colours and fields."""
        return dict(self._description[3])

    @cached_property
    def _description(self) -> tuple[int, int, float, dict[str, str]]:
        return self._native.describe(self._ordinal)

    def read(self, indices: Iterable[SupportsIndex], **conversion: "Unpack[Conversion]") -> Batch:
        """The frames with these indices, in any order and with any repeats.

        By default they are NCHW, RGB, and `float32` from 0 to 1, at the size at which the first
        of them is shown. See `Conversion`.
        """
        return self._read(indices, False, conversion)

    def read_at(self, seconds: Iterable[float], **conversion: "Unpack[Conversion]") -> Batch:
        """As `read`, for the frames that are on show at these times."""
        return self._read(self._native.indices_at(list(seconds)), False, conversion)

    def __getitem__(self, key: SupportsIndex | slice | Iterable[SupportsIndex]) -> Batch:
        """As `read` with its defaults. One index gives a picture with no axis for the frames."""
        if isinstance(key, slice):
            return self.read(range(len(self))[key])
        if isinstance(key, tuple):
            raise TypeError("a video has one axis; give several frames as a list")
        if isinstance(key, Iterable) and getattr(key, "ndim", 1) > 0:
            return self.read(key)
        return self._read([key], True, {})  # type: ignore[list-item]

    def __iter__(self) -> Iterator[Batch]:
        """Refused, as a frame at a time would decode each group again and again."""
        raise TypeError("read a video in slices, such as video[i : i + 32]")

    def _read(self, indices: Iterable[SupportsIndex], is_single: bool, given: Conversion) -> Batch:
        frames = range(len(self))
        listed = list(indices)
        if not listed:
            raise ArgumentError(f"a read takes one or more of the {len(frames)} frames, not none")
        if "bool" in str(getattr(listed[0], "dtype", type(listed[0]))):
            raise ArgumentError("a read takes the frames' indices, and no mask")
        wanted = list(map(operator.index, listed))
        if outside := [index for index in wanted if not -len(frames) <= index < len(frames)]:
            raise IndexError(f"there is no frame {outside[0]} among {len(frames)}")
        conversion = with_defaults(given)
        wanted = [frames[index] for index in wanted]
        return Batch(self._native.read(wanted, is_single, conversion, self._ordinal))
