"""Files in, batches of clips out."""

import errno
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from . import _native
from ._batch import Batch
from ._errors import ArgumentError, DataError, InputError, UnsupportedError
from ._exit import running
from ._options import (
    Conversion,
    Damage,
    Device,
    Opening,
    Source,
    flag,
    name_source,
    ordinal_of,
    require_count,
    with_defaults,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack

FAULTS_OF_A_FILE = (DataError, InputError, UnsupportedError)
# The process is short of descriptors or threads, which is no fault of the file.
SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.EAGAIN)


@dataclass(frozen=True)
class Clips:
    """Which frames make each video's clip. A video that is too short repeats frames."""

    frames: int
    stride: int | None = None
    """With `None`, the video is cut into `frames` equal parts, and each gives one."""
    random: bool = False
    """Whether the clip, or each part's frame, lies anywhere. Otherwise it is in the middle."""


class Sampling(NamedTuple):
    """What the native loader takes."""

    frames: int
    stride: int | None
    random: bool
    batch_size: int
    random_crop: tuple[float, float] | None
    random_flip: bool
    shuffle: bool
    seed: int
    shard: tuple[int, int]
    drop_last: bool


class ClipBatch(Batch):
    """Clips, by clip, frame, and then the axes of a picture."""

    ids: list[int]
    """Each clip's place among the loader's files."""
    labels: list[Any]
    """Each clip's label, or its id if the loader has none."""
    frames: list[list[int]]
    """Each clip's frame indices."""


class Loader:
    """Batches with one clip from each file, decoded ahead by threads on all the GPU's engines.

    Each pass over it is an epoch. The same `seed` and `epoch` give the same batches.

    - `random_crop` is the least and the greatest area to take, as shares of the largest part
      that has the result's shape. `random_flip` mirrors half of the clips.
    - Each `rank` of `world_size` gets its own files. With `drop_last`, all get as many batches.
    - With `errors="skip"`, a bad file gives a warning and an entry in `skipped`, and its batch
      is one clip shorter. A batch with no clip is left out, or with `drop_last` gets one from
      the rank's first good file. A fault of the GPU, or a shortage, is raised.

    The other keywords are those of `Conversion`, of which `width` and `height` are required.
    """

    epoch: int
    """The number of the next pass. Set it to resume."""
    skipped: dict[int, Exception]
    """Why each file was skipped in the latest pass, by its place among the files."""

    def __init__(
        self,
        files: Iterable[Source],
        clips: Clips,
        *,
        batch_size: int = 1,
        labels: Iterable[Any] | None = None,
        shuffle: bool = False,
        seed: int = 0,
        random_crop: tuple[float, float] | None = None,
        random_flip: bool = False,
        rank: int = 0,
        world_size: int = 1,
        drop_last: bool = False,
        errors: Literal["raise", "skip"] = "raise",
        damage: Damage = "fail",
        device: Device = 0,
        **conversion: "Unpack[Conversion]",
    ) -> None:
        # A set's order differs between processes, so ranks would not agree on their shares.
        if isinstance(files, str | bytes | set | frozenset):
            raise TypeError(f"a loader takes a list of files, not a {type(files).__name__}")
        if isinstance(labels, Mapping | set | frozenset):
            raise TypeError(f"labels are a list in the files' order, not a {type(labels).__name__}")
        # This keeps file objects alive, as the native loader refers to them weakly.
        self._files = list(files)
        self._labels = range(len(self._files)) if labels is None else list(labels)
        if len(self._labels) != len(self._files):
            raise ArgumentError(
                f"there are {len(self._labels)} labels for {len(self._files)} files"
            )
        if random_crop is not None and not (
            isinstance(random_crop, Sized) and len(random_crop) == 2
        ):
            raise TypeError(f"random_crop is the least and the greatest area, not {random_crop!r}")
        if errors not in ("raise", "skip"):
            raise ArgumentError(f"errors is 'raise' or 'skip', not {errors!r}")
        if not isinstance(clips, Clips):
            raise TypeError(f"clips is a Clips, such as Clips(frames=16), not {clips!r}")
        counts = {"frames": clips.frames, "batch_size": batch_size, "world_size": world_size}
        if clips.stride is not None:
            counts["stride"] = clips.stride
        for name, value in (counts | {"seed": seed, "rank": rank}).items():
            require_count(name, value, int(name in counts))
        if drop_last and len(self._files) < batch_size * world_size:
            raise ArgumentError(f"drop_last leaves no batch of {len(self._files)} files")
        sampling = Sampling(
            clips.frames,
            clips.stride,
            flag("random", clips.random),
            batch_size,
            random_crop,
            flag("random_flip", random_flip),
            flag("shuffle", shuffle),
            seed,
            (rank, world_size),
            flag("drop_last", drop_last),
        )
        self._native = _native.Loader(
            self._files,
            Opening(None, damage),
            sampling,
            with_defaults(conversion),
            ordinal_of(device),
        )
        self._skips, self._keeps_step = errors == "skip", drop_last
        self.epoch, self.skipped = 0, {}

    def __len__(self) -> int:
        """The batches in an epoch, with any that are left out."""
        return len(self._native)

    def __iter__(self) -> Iterator[ClipBatch]:
        require_count("epoch", self.epoch, 0)
        epoch = self._native.epoch(self.epoch)
        running.add(epoch)
        self.epoch, self.skipped = self.epoch + 1, {}
        return self._batches(epoch)

    def _batches(self, epoch: _native.Epoch) -> Iterator[ClipBatch]:
        has_batches = False
        try:
            while item := epoch.next():
                outcome, ids, frames = item
                if isinstance(outcome, Exception):
                    self._fail(ids[0], outcome)
                    continue
                batch = ClipBatch(outcome)
                batch.ids, batch.frames = ids, frames
                batch.labels = [self._labels[index] for index in ids]
                has_batches = True
                yield batch
            if self._keeps_step and not has_batches:
                raise DataError("none of this rank's files is good, so it cannot keep in step")
        finally:
            epoch.close()

    def _fail(self, index: int, error: Exception) -> None:
        name_source(error, self._files[index], f"file {index}")
        is_shortage = isinstance(error, OSError) and error.errno in SHORTAGES
        if is_shortage or not (self._skips and isinstance(error, FAULTS_OF_A_FILE)):
            raise error
        self.skipped[index] = error
        warnings.warn(f"skipped {error}", stacklevel=3)
