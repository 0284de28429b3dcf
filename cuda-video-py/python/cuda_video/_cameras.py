"""Live sources, and their newest frames."""

import math
import time
from typing import TYPE_CHECKING, Literal, NamedTuple

from . import _native
from ._batch import Batch
from ._exit import running
from ._options import Conversion, Device, ordinal_of, with_defaults

if TYPE_CHECKING:
    from typing_extensions import Unpack


class LiveBatch(Batch):
    """The newest picture of each of some sources."""

    sources: tuple[int, ...]
    """Each picture's source, as `Cameras.add` numbered it."""
    timestamps: tuple[float | None, ...]
    """Each picture's time in its stream, in seconds. It may start again with each connection."""
    ages: tuple[float, ...]
    """The seconds from each picture's arrival to the making of this batch."""


class SourceStatus(NamedTuple):
    """A source's state, its last error, and its counts since it was added."""

    state: str
    """`connecting`, `playing`, `waiting` or `ended`."""
    error: str | None
    decoded: int
    dropped: int
    """The frames that a newer one replaced before they were read."""
    damaged: int
    reconnected: int


class Cameras:
    """Live sources. A slow reader misses frames, and a source that fails is opened again.

    Threads can share it. Leaving a `with` block closes it.
    """

    def __init__(self, *, device: Device = 0) -> None:
        self._native = _native.Cameras(ordinal_of(device))
        running.add(self._native)

    def add(self, url: str, *, transport: Literal["tcp", "udp"] = "tcp", timeout: float = 5) -> int:
        """Starts an `rtsp`, `tcp`, `udp` or `http` URL, and returns its number at once.

        `transport` is RTSP's. Opening, and then each picture, may take `timeout` seconds.
        """
        return self._native.add(url, transport, timeout)

    def remove(self, source: int) -> bool:
        """Stops a source, and returns whether it was there."""
        return source >= 0 and self._native.remove(source)

    def status(self) -> dict[int, SourceStatus]:
        """Each source's, by its number."""
        return {
            source: SourceStatus(state, error, *counts)
            for source, state, error, counts in self._native.status()
        }

    def wait(self, timeout: float = math.inf) -> bool:
        """Sleeps until some source has a new frame, or for so many seconds. Says if one has."""
        end = time.monotonic() + timeout
        while not self._native.wait(end - time.monotonic()):
            if not time.monotonic() < end:
                return False
        return True

    def newest(
        self, *, only_new: bool = True, **conversion: "Unpack[Conversion]"
    ) -> LiveBatch | None:
        """The sources' newest frames, or `None` if there are none. It needs a width and a height.

        Without `only_new`, it also has the frames that an earlier call gave.
        """
        found = self._native.newest(only_new, with_defaults(conversion))
        if found is None:
            return None
        batch = LiveBatch(found[0])
        batch.sources, batch.timestamps, batch.ages = zip(*found[1], strict=True)
        return batch

    def close(self) -> None:
        """Stops all the sources. Batches that you hold stay whole."""
        self._native.close()

    def __enter__(self) -> "Cameras":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
